"""Run one race: prepare everyone, time them in turn, then score what they made."""

import contextlib
import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from benchmarks import tables
from benchmarks.plan import OURS, Contender, Race
from benchmarks.pool import NotInstalled, Pool
from benchmarks.process import Capped, Failed, Process
from benchmarks.scoring import score

LONG_CAP = 1800.0  # for our own runs, which are never cut short to save time
UNTIMED_CAP = 180.0
SHORTEST_CAP = 5.0
LONGEST_RERUN = 60.0  # a run that compiled is done again, unless it is long beside the compiling


@dataclass(frozen=True)
class Settings:
    threads: int = 1
    cap: float = 30.0
    patience: float = 25.0
    runs: int = 5
    budget: float = 3.0


@dataclass
class Result:
    label: str
    runs: list[float] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)
    capped: bool = False  # then figures["seconds"] is a lower bound
    failed: bool = False
    note: str = ""


@dataclass
class _Lane:
    contender: Contender
    table: str
    result: Result
    process: Process | None = None
    resident_before: int = 0


def run_race(race: Race, pool: Pool, settings: Settings) -> list[Result]:
    if race.memory:
        pool.end_processes()
    lanes = [_Lane(each, each.table or race.table, Result(each.label)) for each in race.contenders]
    requests = [_request(lane, race, pool, settings) for lane in lanes]
    with ThreadPoolExecutor() as threads:  # nothing is being timed yet
        list(threads.map(lambda lane, request: _prepare(lane, pool, request), lanes, requests))
    for _ in range(settings.runs):
        for lane in lanes:
            runs = lane.result.runs
            if lane.process and (not runs or sum(runs) + runs[-1] <= settings.budget):
                _time(lane, race, _cap(lane, lanes[0], race, settings))
    with ThreadPoolExecutor() as threads:
        list(threads.map(_describe, [lane for lane in lanes if lane.process]))
    if race.memory:
        pool.end_processes()
    return [lane.result for lane in lanes]


def _request(lane: _Lane, race: Race, pool: Pool, settings: Settings) -> dict:
    table = tables.load(lane.table)
    options = race.options | lane.contender.options
    job = {
        "folder": pool.share(lane.table, table),
        "trees": race.trees,
        "threads": lane.contender.threads or settings.threads,
        "options": options,
    }
    small = {
        "folder": pool.share_corner(lane.table, table),
        "trees": min(race.trees, 10),
        "options": options | {"rows": min(options.get("rows", 1), 20)},
    }
    warm_up = job | small if race.warm_up else None
    return {"task": lane.contender.task or race.task, "job": job, "warm_up": warm_up}


def _cap(lane: _Lane, pacer: _Lane, race: Race, settings: Settings) -> float:
    if lane.contender.package == OURS:
        return LONG_CAP
    if race.peer_cap:
        return race.peer_cap
    if pacer.contender.package != OURS or not pacer.result.runs:
        return settings.cap
    return min(settings.cap, max(SHORTEST_CAP, settings.patience * max(pacer.result.runs)))


@contextlib.contextmanager
def _noting_trouble(lane: _Lane, stage: str) -> Iterator[None]:
    """Take a contender out of the race, with the reason, and let the others go on."""
    try:
        yield
    except NotInstalled as reason:
        lane.process, lane.result.note = None, f"skipped: {reason}"
    except Capped as reason:
        lane.process, lane.result.note = None, f"{reason} while {stage}"
    except Failed as reason:
        lane.process, lane.result.note = None, f"failed while {stage}:\n{reason}"
        lane.result.failed = True


def _prepare(lane: _Lane, pool: Pool, request: dict) -> None:
    with _noting_trouble(lane, "preparing"):
        contender = lane.contender
        lane.process = pool.process(contender.label, contender.package, request["job"]["threads"])
        lane.process.ask("prepare", UNTIMED_CAP, **request)
        lane.resident_before = lane.process.resident_bytes()


def _time(lane: _Lane, race: Race, cap: float) -> None:
    result = lane.result
    with _noting_trouble(lane, "running"):
        try:
            reply = lane.process.ask("run", cap)
            if reply.get("compiled") and reply["seconds"] < LONGEST_RERUN:
                reply = lane.process.ask("run", cap)
        except Capped as stop:
            if not result.runs:
                result.capped, result.figures["seconds"] = True, stop.seconds
            raise
        if race.memory and not result.runs and (peak := lane.process.peak_bytes()):
            result.figures["peak MB"] = peak / 1e6
            result.figures["added MB"] = max(peak - lane.resident_before, 0) / 1e6
        result.runs.append(reply["seconds"])
        result.figures["seconds"] = statistics.median(result.runs)


def _describe(lane: _Lane) -> None:
    with _noting_trouble(lane, "predicting"):
        described = lane.process.ask("describe", UNTIMED_CAP)
        try:
            lane.result.figures |= score(described, tables.load(lane.table))
        except (TypeError, ValueError) as error:
            raise Failed(f"the predictions could not be scored: {error}") from error
