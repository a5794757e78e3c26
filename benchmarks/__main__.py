"""Time survforest beside the peers that are installed. docs/benchmark.md gives the method."""

import argparse
import contextlib
import dataclasses
import importlib.metadata
import os
import platform
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks import markdown, tables
from benchmarks.job import to_json
from benchmarks.plan import Race
from benchmarks.pool import Pool
from benchmarks.process import HERE, Interpreters
from benchmarks.runner import Settings, run_race
from benchmarks.suites import SUITES
from benchmarks.verdicts import judge

SETTING_HELP = {
    "threads": "threads for each contender",
    "cap": "seconds after which a peer is stopped",
    "patience": "stop a peer sooner, once it has taken this many times our time",
    "runs": "most timed runs of a contender",
    "budget": "seconds within which a contender's further runs must fit",
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="+", choices=[*SUITES, "all"], metavar="SUITE", help="%(choices)s")
    add("--race", nargs="+", help="only races whose name holds one of these")
    add("--table", nargs="+", choices=tables.TABLES, metavar="TABLE", help="%(choices)s")
    add("--contender", nargs="+", metavar="PACKAGE", help="only these, such as survforest rftvc")
    add("--without", nargs="+", default=[], metavar="PACKAGE", help="leave these out")
    add("--trees", type=int, help="in place of each race's own number, for a quick trial")
    add("--list", action="store_true", help="name the races and stop")
    for name, default in dataclasses.asdict(Settings()).items():
        add(
            f"--{name}",
            type=type(default),
            default=default,
            help=f"{SETTING_HELP[name]} ({default})",
        )
    add("--rscript", default=os.getenv("BENCH_RSCRIPT", "Rscript"), help="or set BENCH_RSCRIPT")
    add(
        "--comprisk-python",
        default=os.getenv("BENCH_COMPRISK_PYTHON", sys.executable),
        help="or set BENCH_COMPRISK_PYTHON",
    )
    add("--output", type=Path, default=HERE / "results" / time.strftime("%Y%m%d-%H%M%S.json"))
    return parser


def _chosen(options: argparse.Namespace) -> Iterator[tuple[str, Race]]:
    for suite in SUITES if "all" in options.suites else options.suites:
        for race in SUITES[suite]:
            contenders = tuple(
                each
                for each in race.contenders
                if each.package in (options.contender or [each.package])
                and each.package not in options.without
            )
            named = any(part in race.name for part in options.race or [""])
            if contenders and named and race.table in (options.table or [race.table]):
                trees = race.trees and (options.trees or race.trees)
                yield suite, dataclasses.replace(race, contenders=contenders, trees=trees)


def _machine() -> str:
    cpu_info = Path("/proc/cpuinfo").read_text() if psutil.LINUX else ""
    processor = [*re.findall(r"model name\s*: (.*)", cpu_info), platform.machine()][0]
    libraries = [f"{name} {importlib.metadata.version(name)}" for name in ("numpy", "numba")]
    return (
        f"{processor}, {os.cpu_count()} logical cores, "
        f"{psutil.virtual_memory().total / 1e9:.0f} GB, {platform.system()}, "
        f"Python {platform.python_version()}, {', '.join(libraries)}"
    )


def _heading(suite: str, race: Race) -> str:
    n_rows, n_predictors = tables.load(race.table).train.x.shape
    trees = f", {race.trees} trees" if race.trees else ""
    return f"### {suite}: {race.name} ({race.table}, {n_rows:,} × {n_predictors:,}{trees})\n"


def main(arguments: list[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    races = list(_chosen(options))
    if not races:
        parser.error("no race matches; --list names the races of a suite")
    if options.list:
        for suite, race in races:
            labels = ", ".join(each.label for each in race.contenders)
            print(f"{suite}: {race.name} ({race.table}): {labels}")
        return 0

    settings = Settings(**{name: getattr(options, name) for name in SETTING_HELP})
    record = {"machine": _machine(), "settings": vars(settings), "races": []}
    print(f"{record['machine']}. Threads: {settings.threads}.\n", flush=True)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    verdicts, failed = [], False
    with contextlib.closing(Pool(Interpreters(options.rscript, options.comprisk_python))) as pool:
        for suite, race in races:
            print(_heading(suite, race), flush=True)
            start = time.perf_counter()
            results = run_race(race, pool, settings)
            judged = [(f"{suite}: {race.name}", judge(goal, results)) for goal in race.goals]
            verdicts += judged
            print(markdown.results_table(results), flush=True)
            if judged:
                print(markdown.verdicts_table(judged), flush=True)
            for result in results:
                if result.failed:
                    failed = True
                    print(result.label, result.note, file=sys.stderr)
            record["versions"] = pool.versions
            record["races"].append(
                {
                    "suite": suite,
                    "race": race.name,
                    "table": race.table,
                    "trees": race.trees,
                    "wall_seconds": time.perf_counter() - start,
                    "results": [vars(result) for result in results],
                    "verdicts": [vars(verdict) for _, verdict in judged],
                }
            )
            options.output.write_text(to_json(record))
    if verdicts and len(races) > 1:
        print(f"### All targets\n\n{markdown.verdicts_table(verdicts)}")
    print("Versions:", ", ".join(" ".join(pair) for pair in sorted(pool.versions.items())))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
