"""Filling the matrix of predictors. Training and prediction both come through here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survforest.data.columns import Labels, quiet_floats
from survforest.data.formula.evaluator import DATE_READINGS, Evaluator
from survforest.data.formula.expression import Name, title
from survforest.data.limits import require_memory
from survforest.data.predictor import Predictor
from survforest.data.wording import listing
from survforest.dtypes import Bools, Floats

# A bare column of numbers goes by its name alone, which keeps tables of thousands quick.
Source = str | Predictor


def fill_matrix(evaluator: Evaluator, sources: Sequence[Source]) -> Floats:
    """Return a new rows × sources matrix in Fortran order, of finite numbers and NaN."""
    table = evaluator.table
    require_memory(
        8 * len(table) * len(sources),
        f"A table of {len(table):,} rows and {len(sources):,} predictors",
        "Use fewer rows or predictors at a time.",
    )
    x = np.empty((len(table), len(sources)), order="F")
    positions, targets = [], []
    position_of, units = table.positions, table.units
    if evaluator.spellings:
        respelt = {name: position_of[found] for name, found in evaluator.spellings.items()}
        position_of = position_of | respelt
    dates = {name for name, reading in evaluator.readings.items() if reading in DATE_READINGS}
    for target, source in enumerate(sources):
        if isinstance(source, str):
            position = position_of[source]
            if units[position] and source not in dates:
                positions.append(position)
                targets.append(target)
            else:
                x[:, target] = evaluator.numbers(Name(source)).values
        elif source.kind == "number":
            x[:, target] = evaluator.numbers(source.expression).values
        else:
            x[:, target] = evaluator.codes(source.expression, source.levels)
    table.copy_numbers(positions, x, targets)
    quiet_floats(x, out=x)
    if (infinite := np.isinf(x)).any():
        target = int(infinite.any(axis=0).argmax())
        source = sources[target]
        evaluator.refuse_infinity(source if isinstance(source, str) else source.name, x[:, target])
    return x


@dataclass(frozen=True)
class Encoded:
    """New rows as the model reads them."""

    x: Floats
    index: pd.Index
    predictors: tuple[Predictor, ...]
    unseen: dict[str, Labels]  # by column, the cells that are no level of the training table

    def unseen_message(self) -> str:
        found = [
            f"{listing([repr(level[:60]) for level in labels.names], 5)} in column {name!r}"
            for name, labels in self.unseen.items()
        ]
        return f"Levels that training never saw are treated as missing: {'; '.join(found)}."

    def notes(self) -> list[str]:
        """Return, for each row, what was missing, unseen or outside the training range."""
        missing: dict[int, list[str]] = {}
        unseen: dict[int, list[str]] = {}
        outside: dict[int, list[str]] = {}
        for name, labels in self.unseen.items():
            for row in _where(labels.codes >= 0):
                unseen.setdefault(row, []).append(f"{name} = {labels.names[labels.codes[row]]}")
        gaps = np.isnan(self.x)
        low, high = np.array([(p.low, p.high) for p in self.predictors]).reshape(-1, 2).T
        beyond = (self.x < low) | (self.x > high)
        for position in _where(gaps.any(axis=0) | beyond.any(axis=0)):
            predictor, absent = self.predictors[position], gaps[:, position]
            for name in (title(predictor.expression), *predictor.columns):
                if name in self.unseen:
                    absent = absent & (self.unseen[name].codes < 0)
            for row in _where(absent):
                missing.setdefault(row, []).append(predictor.name)
            span = f"{predictor.show(predictor.low)} to {predictor.show(predictor.high)}"
            for row in _where(beyond[:, position]):
                value = predictor.show(self.x[row, position])
                outside.setdefault(row, []).append(f"{predictor.name} = {value} ({span})")

        kinds = {"missing": missing, "unseen level": unseen, "outside the training range": outside}
        notes = [""] * len(self.x)
        for row in missing.keys() | unseen.keys() | outside.keys():
            found = [f"{kind}: {listing(of[row], 20)}" for kind, of in kinds.items() if row in of]
            notes[row] = "; ".join(found)
        return notes


def _where(mask: Bools) -> list[int]:
    rows: list[int] = np.flatnonzero(mask).tolist()
    return rows
