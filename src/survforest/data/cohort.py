"""A table made ready for fitting: checked once, and held as arrays."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from survforest.data.columns import Column, read_column
from survforest.data.encoding import Encoded
from survforest.data.formula.evaluator import Evaluator
from survforest.data.formula.expression import columns_of
from survforest.data.formula.parser import parse_formula
from survforest.data.formula.terms import Term, read_outcome_formula, read_terms
from survforest.data.learning import learn_predictors
from survforest.data.outcome import Outcome, as_outcome
from survforest.data.predictor import Predictor
from survforest.data.response import evaluate_outcome, read_groups, read_weights
from survforest.data.schema import Schema
from survforest.data.status import refuse_overlaps
from survforest.data.table import Table
from survforest.data.wording import listing
from survforest.dtypes import Array, Floats, Ints
from survforest.errors import InputError

_FEWEST_TIMES_TO_SPOT_A_LEAK = 20


@dataclass(frozen=True)
class Cohort:
    """Every row of the table, usable or not. Models decide which to leave out."""

    x: Floats  # rows × predictors in Fortran order, private and writable; NaN is missing
    outcome: Outcome
    schema: Schema
    weights: Floats | None
    groups: Ints | None
    index: pd.Index
    notes: tuple[str, ...] = ()  # sentences for the summary

    def __len__(self) -> int:
        return len(self.outcome)

    def patients(self) -> Ints:
        """Return each row's group, numbered from 0 with no gaps. Without groups, a row is one."""
        if self.groups is None:
            return np.arange(len(self))
        return np.unique(self.groups, return_inverse=True)[1]

    def take(self, rows: Array | slice) -> "Cohort":
        """Return a copy of the rows given by positions, a mask or a slice, with the same schema."""
        if isinstance(rows, slice) or np.asarray(rows).dtype == bool:
            rows = np.arange(len(self))[rows]
        return Cohort(
            self.x.T.take(rows, axis=1).T,
            self.outcome.take(rows),
            self.schema,
            None if self.weights is None else self.weights[rows],
            None if self.groups is None else self.groups[rows],
            self.index.take(rows),
            self.notes,
        )


def cohort_from_xy(X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Cohort:
    """Return the cohort of a table of predictors, or None for none, and an outcome array."""
    outcome = as_outcome(y)
    table = Table(np.empty((len(outcome), 0)) if X is None else X)
    _require_length(len(table), len(outcome), "y")
    weights = None if sample_weight is None else _beside(table, sample_weight, "sample_weight")
    if groups is not None:
        groups = read_groups(_beside(table, groups, "groups"), "groups", table.index)
    label = f"status = {' or '.join(outcome.causes)}" if outcome.causes else "event = True"
    _require_events(outcome, label)

    evaluator = Evaluator(table)
    predictors, x = learn_predictors(evaluator, list(zip(table.names)), (), groups, keep_empty=True)
    if table.named:
        _refuse_time_among(predictors, x, outcome.time)
    schema = Schema(
        predictors,
        event_label=label,
        causes=outcome.causes,
        readings=evaluator.readings,
        inputs=tuple(table.names),
        named=table.named,
    )
    return _assemble(evaluator, x, outcome, schema, weights, groups)


def cohort_from_formula(
    formula: str, data: Any, *, groups: str | None = None, weights: str | None = None
) -> Cohort:
    """Return the cohort that a formula describes. `groups` and `weights` name columns."""
    left, right = parse_formula(formula)
    table = Table(data)
    response = read_outcome_formula(left, table)
    groups, weights = _column_name(table, groups, "groups"), _column_name(table, weights, "weights")
    reserved = {*response.columns, groups, weights}
    terms, named = read_terms(right, table, [name for name in table.names if name not in reserved])
    _refuse_outcome_among(terms, set(response.columns))

    evaluator = Evaluator(table)
    outcome, label = evaluate_outcome(response, evaluator)
    _require_events(outcome, label)
    codes = None if groups is None else read_groups(evaluator.column(groups), groups, table.index)
    predictors, x = learn_predictors(evaluator, terms, named, codes, keep_empty=False)
    schema = Schema(
        predictors, formula, label, outcome.causes, response, groups, weights, evaluator.readings
    )
    weight_column = None if weights is None else evaluator.column(weights)
    return _assemble(evaluator, x, outcome, schema, weight_column, codes)


def outcome_to_score(schema: Schema, data: Any, y: Any, n_rows: int) -> Outcome:
    """Return the outcome of new rows, with the training causes' codes: `y`, or the table's own."""
    outcome = schema.encode_outcome(data) if y is None else as_outcome(y).with_causes(schema.causes)
    if outcome is None:
        columns = listing(map(repr, schema.outcome_columns))
        advice = f"It needs the columns {columns}, or else give" if columns else "Give"
        raise InputError(f"The table has no outcome to score against. {advice} y=sf.Surv(...).")
    _require_length(n_rows, len(outcome), "y")
    return outcome


def cohort_to_score(
    schema: Schema, data: Any, rows: Encoded, y: Any = None, groups: Any = None, weights: Any = None
) -> Cohort:
    """Return the cohort of new `rows`, encoded from `data`.

    `groups` and `weights` are column names or lists, and default to the training columns.
    """
    outcome, index = outcome_to_score(schema, data, y, len(rows.x)), rows.index
    if groups is None:
        groups = schema.encode_groups(data)
    else:
        groups = read_groups(_named_or_beside(data, groups, "groups"), "groups", index)
    if weights is None:
        weights = schema.encode_weights(data)
    else:
        weights = read_weights(_named_or_beside(data, weights, "weights"), "weights", index)
    if outcome.entry is not None and groups is not None:
        refuse_overlaps(outcome.entry, outcome.time, groups, index)
    return Cohort(rows.x, outcome, schema, weights, groups, index)


def _assemble(
    evaluator: Evaluator,
    x: Floats,
    outcome: Outcome,
    schema: Schema,
    weight_column: Column | None,
    groups: Ints | None,
) -> Cohort:
    index = evaluator.table.index
    weights = None
    if weight_column is not None:
        weights = read_weights(weight_column, schema.weight_column or "sample_weight", index)
    if outcome.entry is not None and groups is not None:
        refuse_overlaps(outcome.entry, outcome.time, groups, index)
    return Cohort(x, outcome, schema, weights, groups, index, tuple(evaluator.notes))


def _beside(table: Table, values: Any, name: str) -> Column:
    column = read_column(values, name)
    _require_length(len(table), len(column), name)
    return column


def _named_or_beside(data: Any, values: Any, name: str) -> Column:
    table = Table(data)
    if isinstance(values, str):
        return table.column(table.find(values))
    return _beside(table, values, name)


def _require_length(n_rows: int, length: int, name: str) -> None:
    if length != n_rows:
        raise InputError(f"X has {n_rows:,} rows but {name} has {length:,}. They must match.")


def _column_name(table: Table, name: str | None, role: str) -> str | None:
    if name is not None and not isinstance(name, str):
        raise InputError(f"With a formula, {role} is the name of a column. Add it to the table.")
    return None if name is None else table.find(name)


def _require_events(outcome: Outcome, label: str) -> None:
    if not (outcome.event & outcome.known).any():
        raise InputError(
            f"There are no events: none of the {len(outcome):,} rows has both a time and {label}. "
            "Check which value of the status is the event."
        )


def _refuse_outcome_among(terms: list[Term], outcome_columns: set[str]) -> None:
    used = set(chain.from_iterable(terms))
    computed = [variable.expression for variable in used if not isinstance(variable, str)]
    used.update(*map(columns_of, computed))
    if leaked := outcome_columns.intersection(used):
        raise InputError(
            f"{min(leaked)!r} is part of the outcome, so it cannot also be a predictor. "
            "Remove it from the right of ~."
        )


def _refuse_time_among(predictors: tuple[Predictor, ...], x: Floats, time: Floats) -> None:
    row = int(np.argmax(~np.isnan(time)))
    for position in np.flatnonzero(x[row] == time[row]):
        same = np.array_equal(x[:, position], time, equal_nan=True)
        if same and len(np.unique(time)) >= _FEWEST_TIMES_TO_SPOT_A_LEAK:
            raise InputError(
                f"Column {predictors[position].name!r} of X equals the time in y, so it cannot "
                "be a predictor. Drop the outcome's columns from X."
            )
