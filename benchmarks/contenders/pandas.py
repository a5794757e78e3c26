"""Baselines that need no survival package."""

import subprocess
import sys

import pandas as pd

from benchmarks.contenders.files import csv_of
from benchmarks.job import Job, Task


def impute(job: Job) -> Task:
    frame = pd.DataFrame(job.train.x)
    return Task(lambda: frame.fillna(frame.median()), lambda filled: {"filled": filled})


def read_csv(job: Job) -> Task:
    path = csv_of(job)
    return Task(lambda: pd.read_csv(path), lambda frame: {"cells": frame.size})


def imports(job: Job) -> Task:
    command = [sys.executable, "-c", "import pandas, numba, sklearn.base"]
    return Task(lambda: subprocess.run(command, check=True))
