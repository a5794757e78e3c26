"""Computing a formula's expressions on a table, the same way in training and afterwards."""

from collections.abc import Callable, Mapping
from typing import Literal

import numpy as np

from survforest.data import cells
from survforest.data.columns import MISSING_TEXT, Column, Labels, Numbers, Unit, as_labels
from survforest.data.dates import read_dates
from survforest.data.formula.expression import (
    COMPARISONS,
    Call,
    Expression,
    Indicator,
    Name,
    Number,
    Operation,
    Text,
    number_text,
    quote_name,
    spell,
    title,
)
from survforest.data.levels import match_levels, merge_spellings
from survforest.data.table import Table
from survforest.data.wording import place
from survforest.dtypes import Array, Bools, Floats
from survforest.errors import InputError

DATE_READINGS = ("date", "dmy", "mdy")
READINGS = ("text", "boolean", "days", *DATE_READINGS)
LAST_DAY = 3_000_000  # past the year 9999, and far inside NumPy's range

_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "-": np.negative,
    "!": lambda values: 1 - np.abs(np.sign(values)),
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
}
_OPERATORS: dict[str, Callable[[Array, Array], Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "&": np.logical_and,
    "|": np.logical_or,
}
_MILLISECONDS_A_DAY = 86_400_000


class Evaluator:
    """Reads columns and computes expressions, in one of three modes.

    "fit" decides from each whole column what it holds, and records that in `readings`.
    "predict" follows `readings`, so that no row depends on the others. "score" reads another
    cohort's outcome, which may be spelt in its own way and need not hold every status.
    `spellings` maps the expressions' column names to the table's, where they differ.
    """

    def __init__(
        self,
        table: Table,
        mode: Literal["fit", "predict", "score"] = "fit",
        readings: Mapping[str, str] | None = None,
        spellings: Mapping[str, str] | None = None,
    ) -> None:
        self.table = table
        self.mode = mode
        self.readings = dict(readings or {})
        self.spellings = spellings or {}
        self.notes: dict[str, None] = {}
        self.unseen: dict[str, Labels] = {}  # by column, the cells that match no level
        self._columns: dict[str, Column] = {}
        self._numbers: dict[tuple[str, str | None], Numbers] = {}
        self._codes: dict[tuple[Expression, tuple[str, ...]], Floats] = {}

    def column(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = self.table.column(self.spellings.get(name, name))
        return self._columns[name]

    def value(self, node: Expression) -> Column:
        """Return the node's values, leaving text as text."""
        if isinstance(node, Name):
            return self.column(node.name)
        if isinstance(node, Call) and node.function == "tolower":
            labels = self.labels(node.arguments[0])
            lowered = labels.renamed([name.strip().lower() for name in labels.names])
            return Labels(lowered.codes, lowered.names)
        return self.numbers(node)

    def labels(self, node: Expression, levels: tuple[str, ...] = ()) -> Labels:
        """Return the node's values as text. In new rows, NA is no gap if it is among `levels`."""
        if self.mode == "predict" and isinstance(node, Name) and MISSING_TEXT.intersection(levels):
            return as_labels(self.table.column(self.spellings.get(node.name, node.name), levels))
        return as_labels(self.value(node))

    def codes(self, node: Expression, levels: tuple[str, ...]) -> Floats:
        """Return each row's position in `levels`, or NaN, and record the unseen cells."""
        if (node, levels) not in self._codes:
            labels = self.labels(node, levels)
            codes = match_levels(labels.names, levels)
            if -1 in codes:
                pairs = zip(labels.names, codes, strict=True)
                unseen = labels.renamed([name if code < 0 else None for name, code in pairs])
                self.unseen[title(node)] = unseen
            self._codes[node, levels] = labels.spread([c if c >= 0 else np.nan for c in codes])
        return self._codes[node, levels]

    def numbers(self, node: Expression, advice: str = "") -> Numbers:
        """Return one finite number or NaN a row. `advice` ends the error about a text cell."""
        if isinstance(node, Name):
            return self._column_numbers(node.name, None, advice)
        with np.errstate(all="ignore"):
            result = self._compute(node)
        return Numbers(np.broadcast_to(result.values, len(self.table)), result.unit)

    def refuse_infinity(self, name: str, values: Floats) -> None:
        if (infinite := np.isinf(values)).any():
            row = int(infinite.argmax())
            raise InputError(
                f"Column {name!r} has {values[row]} at {place(self.table.index, row)}. "
                "Replace it with a finite number, or empty the cell if the value is unknown."
            )

    def _column_numbers(self, name: str, order: str | None, advice: str = "") -> Numbers:
        if (name, order) in self._numbers:
            return self._numbers[name, order]
        column, trained = self.column(name), self.readings.get(name)
        following = self.mode == "predict"
        shown = None
        if isinstance(column, Labels):
            if order or (
                trained in DATE_READINGS if following else cells.content_of(column) == "date"
            ):
                column, shown = self._dates(name, column, order)
            else:
                truths = trained == "boolean" if following else cells.all_truths(column)
                index = self.table.index
                column = cells.read_numbers(column, name, index, truths=truths, advice=advice)
        self.refuse_infinity(name, column.values)
        if order or self.mode != "fit":
            column = self._as_expected(name, column, "date" if order else trained)
        if self.mode == "fit" and column.unit != "number":
            self.readings[name] = shown or column.unit
        self._numbers[name, order] = column
        return column

    def _dates(self, name: str, labels: Labels, stated: str | None) -> tuple[Numbers, str | None]:
        known = self.readings.get(name) if self.readings.get(name) in ("dmy", "mdy") else None
        days, order = read_dates(
            labels.names,
            name,
            lambda code: cells.cite(labels, code, self.table.index),
            stated=stated,
            trained=known if self.mode == "predict" else None,
            usual=known,
        )
        if order:
            first = "day" if order == "dmy" else "month"
            self.notes[f"The dates in {name!r} were read with the {first} first."] = None
        return Numbers(labels.spread(days), "date"), order

    def _as_expected(self, name: str, column: Numbers, reading: str | None) -> Numbers:
        expected = "dates" if reading in DATE_READINGS else "numbers"
        found = "dates" if column.unit == "date" else "numbers"
        if column.unit == "days" and reading != "days":  # training may have counted years
            found = "durations"
        if found == expected:
            return column
        if (present := ~np.isnan(column.values)).any():
            raise InputError(
                f"Column {name!r} must hold {expected}, but has {found}, starting at "
                f"{place(self.table.index, int(present.argmax()))}. Convert it to {expected}."
            )
        return Numbers(column.values, "date" if expected == "dates" else "number")

    def _compute(self, node: Expression) -> Numbers:
        match node:
            case Name(name):
                return self._column_numbers(name, None)
            case Number(value):
                return Numbers(np.array(value))
            case Indicator(operand, level, levels):
                codes = self.codes(operand, levels)
                return Numbers(np.where(np.isnan(codes), np.nan, codes == levels.index(level)))
            case Call("dmy" | "mdy" as order, (Name(name),)):
                return self._column_numbers(name, order)
            case Call(function, (operand,)) if function in _FUNCTIONS:
                return self._apply(node, function, self._compute(operand))
            case Operation(("==" | "!=" as test,), (operand, Text(text))):
                equal = self.equals(operand, text)
                return Numbers(equal if test == "==" else 1 - equal, "boolean")
            case Operation(("==" | "!=",) as operators, (Name(name), Number(value))):
                advice = f'To compare text, write {quote_name(name)} == "{number_text(value)}".'
                column = self._column_numbers(name, None, advice)
                return self._combine(node, operators[0], column, Numbers(np.array(value)))
            case Operation(operators, operands):
                result = self._compute(operands[0])
                for operator, operand in zip(operators, operands[1:], strict=True):
                    result = self._combine(node, operator, result, self._compute(operand))
                return result
        raise InputError(
            f"{spell(node)[:80]} does not give numbers. dmy() and mdy() take a column, and "
            "tolower() is a predictor or stands beside == or !=."
        )

    def equals(self, node: Expression, text: str) -> Floats:
        """Return 1 where the node is `text` in any spelling, 0 where not, and NaN where missing."""
        labels = self.labels(node, (text,))
        codes = match_levels(labels.names, [text])
        if self.mode != "predict":
            merged = merge_spellings(labels)[0]
            advice = "To keep them apart, make it a categorical column."
            cells.refuse_case_clash(merged, title(node), self.table.index, advice)
            if self.mode == "fit" and 0 not in codes:
                raise cells.never_occurs(text, title(node), merged)
            if isinstance(node, Name) and isinstance(self.column(node.name), Labels):
                self.readings.setdefault(node.name, "text")
        return labels.spread([code == 0 for code in codes])

    def _apply(self, node: Expression, function: str, operand: Numbers) -> Numbers:
        if operand.unit == "date":
            raise _date_arithmetic(node)
        # NumPy may round a strided column differently from a contiguous one.
        result = _FUNCTIONS[function](np.ascontiguousarray(operand.values))
        undefined = ~np.isfinite(result) & ~np.isnan(operand.values)
        self._refuse_undefined(node, undefined, f"{function}({{}})", operand.values)
        return Numbers(result, "boolean" if function == "!" else "number")

    def _combine(self, node: Expression, operator: str, left: Numbers, right: Numbers) -> Numbers:
        unit = _unit_of(node, operator, left.unit == "date", right.unit == "date")
        a, b = left.values, right.values
        result = _OPERATORS[operator](a, b)
        missing = np.isnan(a) | np.isnan(b)
        if operator == "&":  # one side can settle & and | alone
            missing &= (a != 0) & (b != 0)
        elif operator == "|":
            missing &= ~((np.abs(a) > 0) | (np.abs(b) > 0))
        defined = np.abs(result) <= LAST_DAY if unit == "date" else np.isfinite(result)
        self._refuse_undefined(node, ~(defined | missing), f"{{}} {operator} {{}}", a, b)
        if unit == "days":  # so that equal spans between times of day tie exactly
            result = np.rint(result * _MILLISECONDS_A_DAY) / _MILLISECONDS_A_DAY
        return Numbers(np.where(missing, np.nan, result), unit)

    def _refuse_undefined(self, node: Expression, bad: Bools, form: str, *inputs: Floats) -> None:
        if not bad.any():
            return
        row = int(bad.argmax())
        shown = (number_text(np.broadcast_to(values, len(self.table))[row]) for values in inputs)
        zeros = " log1p() takes zeros." if form.startswith("log(") else ""
        raise InputError(
            f"{spell(node)[:80]} has no finite value at {place(self.table.index, row)}, where it "
            f"needs {form.format(*shown)}. Correct the cell or change the term.{zeros}"
        )


def _unit_of(node: Expression, operator: str, left_date: bool, right_date: bool) -> Unit:
    if not (left_date or right_date):
        return "boolean" if operator in (*COMPARISONS, "&", "|") else "number"
    if left_date and right_date:
        if operator == "-" or operator in COMPARISONS:
            return "days" if operator == "-" else "boolean"
    elif operator == "+" or (operator == "-" and left_date):
        return "date"
    raise _date_arithmetic(node)


def _date_arithmetic(node: Expression) -> InputError:
    return InputError(
        f"{spell(node)[:80]} treats a date as a number. Subtract one date from another to get days."
    )
