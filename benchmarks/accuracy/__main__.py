"""Score survforest beside its peers on public tables. docs/accuracy.md gives the method."""

import argparse
import contextlib
import itertools
import math
import os
import sys
import time
from pathlib import Path

from benchmarks.accuracy import tables
from benchmarks.accuracy.predictions import OURS, PEERS, Predictions
from benchmarks.process import HERE, Capped, Failed

UNFINISHED = 3


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    add = parser.add_argument
    published, contenders = [*tables.HELD_OUT, *tables.DEVELOPMENT], [*OURS, *PEERS]
    every_table = [*published, *tables.FURTHER_DEVELOPMENT]
    add("--table", nargs="+", choices=every_table, default=published, metavar="TABLE")
    add("--contender", nargs="+", choices=contenders, default=contenders)
    add("--seconds", type=float, default=math.inf, help="start no fit after this long")
    add("--no-scores", action="store_true", help="keep the predictions and print nothing")
    add("--rscript", default=os.getenv("BENCH_RSCRIPT", "Rscript"), help="or set BENCH_RSCRIPT")
    add(
        "--folder",
        type=Path,
        default=HERE / "results" / "accuracy",
        help="where predictions are kept; delete a contender's folder there to fit it again",
    )
    return parser


def main(arguments: list[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    deadline, failures = time.monotonic() + options.seconds, 0
    with contextlib.closing(Predictions(options.folder, options.rscript)) as predictions:
        fits = itertools.product(options.table, options.contender, range(tables.FOLDS))
        for table, contender, fold in fits:
            if predictions.path(table, contender, fold).exists():
                continue
            if time.monotonic() > deadline:
                print(f"Stopped at {table}. Run it again to go on.", file=sys.stderr)
                return UNFINISHED
            try:
                predictions.make(table, tables.load(table), contender, fold)
            except (Failed, Capped) as error:
                print(f"{contender} failed on {table}, fold {fold}: {error}", file=sys.stderr)
                failures += 1
        if not failures and not options.no_scores:
            from benchmarks.accuracy.scores import report

            print(report(predictions, options.table, options.contender))
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
