"""What a contender is asked to do. Peers' environments import this, so it needs only NumPy."""

import functools
import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

LEAF_ROWS = 15


@dataclass(frozen=True)
class Rows:
    """A table. The columns of `outcome` are time, status, entry and patient."""

    outcome: np.ndarray
    x: np.ndarray

    def take(self, rows: np.ndarray | slice, predictors: slice = slice(None)) -> "Rows":
        return Rows(self.outcome[rows], self.x[rows, predictors])

    @property
    def time(self) -> np.ndarray:
        return self.outcome[:, 0]

    @property
    def status(self) -> np.ndarray:
        """0 for a censored row, otherwise the cause."""
        return self.outcome[:, 1].astype(int)

    @property
    def event(self) -> np.ndarray:
        return self.status > 0

    @property
    def entry(self) -> np.ndarray | None:
        return self.outcome[:, 2] if self.outcome[:, 2].any() else None

    @property
    def patient(self) -> np.ndarray | None:
        return None if self.entry is None else self.outcome[:, 3].astype(int)

    @property
    def has_causes(self) -> bool:
        return self.status.max() > 1

    def times(self, count: int) -> np.ndarray:
        """Evenly spaced times over the middle 80% of the events."""
        return np.linspace(*np.quantile(self.time[self.event], [0.1, 0.9]), count)

    def write(self, path: Path) -> None:
        """Write doubles, which R reads too: the shape of `x`, then both parts row by row."""
        with path.open("wb") as file:
            for part in (self.x.shape, self.outcome, self.x):
                np.ascontiguousarray(part, dtype=float).tofile(file)

    @classmethod
    def read(cls, path: Path) -> "Rows":
        numbers = np.fromfile(path)
        n_rows = int(numbers[0])
        return cls(*(part.reshape(n_rows, -1) for part in np.split(numbers[2:], [4 * n_rows])))


@dataclass(frozen=True)
class Job:
    """The table, sizes and task options of one contender."""

    folder: str
    trees: int
    threads: int
    options: dict[str, Any] = field(default_factory=dict, compare=False)

    @functools.cached_property
    def train(self) -> Rows:
        return Rows.read(Path(self.folder, "train"))

    @functools.cached_property
    def test(self) -> Rows:
        return Rows.read(Path(self.folder, "test"))

    @property
    def mtry(self) -> int:
        return math.ceil(math.sqrt(self.train.x.shape[1]))

    def new_rows(self) -> np.ndarray:
        """The held-out predictors, repeated or cut to the option `rows`."""
        return self.test.x[np.arange(self.options["rows"]) % len(self.test.x)]

    def made_up_curves(self) -> tuple[np.ndarray, np.ndarray]:
        """Times, and survival at them from the first predictor, for timing a metric."""
        times = self.train.times(self.options["times"])
        return times, np.exp(-np.outer(np.exp(self.train.x[:, 0]), times))


class Task(NamedTuple):
    """`run` is timed. `describe` turns its result into figures, and predictions to be scored."""

    run: Callable[[], Any]
    describe: Callable[[Any], dict[str, Any]] = lambda result: {}


def fitted_once(fit: Callable[[Job], Task]) -> Callable[[Job], Any]:
    """Share one forest, and its warm-up twin, among the tasks that only use a forest."""
    return functools.lru_cache(2)(lambda job: fit(Job(job.folder, job.trees, job.threads)).run())


def to_json(value: Any) -> str:
    return json.dumps(value, default=lambda array: np.asarray(array).tolist())
