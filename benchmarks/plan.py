"""The vocabulary in which suites are declared."""

from dataclasses import dataclass, field
from typing import Any

OURS = "survforest"


@dataclass(frozen=True)
class Contender:
    """A package at a task. Whatever is left as None comes from the race."""

    label: str
    package: str = OURS
    task: str | None = None
    table: str | None = None
    threads: int | None = None
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Goal:
    """The least `measure` among the labels in `top`, divided by that of `bottom` if given."""

    top: tuple[str, ...]
    bottom: str | None = OURS
    at_least: float | None = None
    at_most: float | None = None
    measure: str = "seconds"


@dataclass(frozen=True)
class Race:
    """One piece of work, done by each contender in turn. The first contender sets the pace."""

    name: str
    task: str
    table: str
    trees: int = 0
    contenders: tuple[Contender, ...] = (Contender(OURS),)
    goals: tuple[Goal, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    memory: bool = False  # start new processes, so that their peak belongs to this race
    warm_up: bool = True
    peer_cap: float | None = None  # seconds, in place of the usual cap


def ours_beside(*packages: str) -> tuple[Contender, ...]:
    return tuple(Contender(package, package) for package in (OURS, *packages))
