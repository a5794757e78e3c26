"""A job's training rows as a frame and as a CSV file."""

import os
from pathlib import Path

import pandas as pd

from benchmarks.job import Job


def frame_of(job: Job) -> pd.DataFrame:
    frame = pd.DataFrame(job.train.x).add_prefix("x")
    return frame.assign(time=job.train.time, status=job.train.status)


def csv_of(job: Job) -> Path:
    import pyarrow
    import pyarrow.csv

    path = Path(job.folder, "table.csv")
    if not path.exists():
        # Contenders prepare at once. Arrow writes a million rows many times faster than pandas.
        draft = path.with_suffix(f".{os.getpid()}")
        frame = frame_of(job)
        rounded = frame.round(4).assign(time=frame["time"])
        pyarrow.csv.write_csv(pyarrow.Table.from_pandas(rounded), draft)
        draft.replace(path)
    return path
