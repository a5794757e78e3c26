"""What a parsed formula asks of a table: its outcome, and its terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from survforest.data.formula.expression import (
    FUNCTIONS,
    Call,
    Expression,
    Name,
    Number,
    Operation,
    Text,
    columns_of,
    number_text,
    quote_name,
    quote_value,
    spell,
)
from survforest.data.formula.parser import DOT
from survforest.data.table import Table
from survforest.errors import InputError

MAX_KNOTS = 20
MAX_PRODUCTS = 100_000


@dataclass(frozen=True)
class OutcomeFormula:
    """The arguments of Surv(). `censored` is the status of a censored row, among causes."""

    time: Expression
    status: Expression
    entry: Expression | None = None
    censored: str | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        parts = [part for part in (self.entry, self.time, self.status) if part is not None]
        return tuple(dict.fromkeys(name for part in parts for name in columns_of(part)))


@dataclass(frozen=True)
class Variable:
    """Anything on the right of ~ that is more than a bare column."""

    name: str
    expression: Expression
    kind: Literal["factor", "ordered"] | None = None  # None leaves it to the values
    levels: tuple[str, ...] = ()
    knots: int | tuple[float, ...] | None = None


Term = tuple[str | Variable, ...]  # several make an interaction; a str is a bare column
_Terms = dict[frozenset[str | Variable], Term]


def spell_outcome(
    time: str, status: str, event: str | None, censored: str | None, entry: str | None
) -> str:
    """Return the left of ~ for these columns and values, whatever their names hold."""
    if event is not None and censored is not None:
        raise InputError(
            "Name the one event (--event), or the censored value among competing risks "
            "(--censored), but not both."
        )
    arguments = [quote_name(name) for name in (entry, time, status) if name is not None]
    if event is not None:
        arguments[-1] += f" == {quote_value(event)}"
    if censored is not None:
        arguments.append(f"censored={quote_value(censored)}")
    return f"Surv({', '.join(arguments)})"


def read_outcome_formula(node: Expression, table: Table) -> OutcomeFormula:
    """Return the left of ~, with its columns spelt as the table spells them."""
    usage = (
        "The left of ~ must be Surv(time, status) or Surv(entry, exit, status). Name the event "
        "as in status == 2, or declare competing risks with censored=0."
    )
    if not (isinstance(node, Call) and node.function in ("Surv", "Survrsf")):
        raise InputError(usage)
    named = dict(node.keywords)
    if len(named) < len(node.keywords):
        raise InputError(usage)
    censored = _literal(named.pop("censored"), "censored=") if "censored" in named else None
    parts = [named.pop("entry")] if "entry" in named else []
    parts += [named.pop("time")] if "time" in named else []
    parts += node.arguments
    parts += [named.pop(key) for key in ("time2", "event") if key in named]
    if named or len(parts) not in (2, 3):
        raise InputError(usage)
    *entry, time, status = (_bind(part, table) for part in parts)
    return OutcomeFormula(time, status, entry[0] if entry else None, censored)


def read_terms(node: Expression, table: Table, dot: Sequence[str]) -> tuple[list[Term], set[str]]:
    """Return the right of ~ in R's order, and the columns that it names. `.` stands for `dot`."""
    expander = _Expander(table, dot)
    return sorted(expander.expand(node).values(), key=len), expander.named


class _Expander:
    def __init__(self, table: Table, dot: Sequence[str]) -> None:
        self.table = table
        self.dot = dot
        self.named: set[str] = set()
        self.budget = 20 * (MAX_PRODUCTS + len(dot))  # terms handled, so that no formula hangs

    def expand(self, node: Expression) -> _Terms:
        match node:
            case Name(name):
                column = self.table.find(name)
                self.named.add(column)
                return {frozenset([column]): (column,)}
            case Number(value) if value in (-1, 0, 1):  # the intercept, which no model lacks
                return {}
            case Call(".", ()):
                self.spend(len(self.dot))
                return {frozenset([column]): (column,) for column in self.dot}
            case Call("-"):
                raise InputError(f"Put {spell(node)} after the terms that it is removed from.")
            case Call(function) if function != "!":
                variable = _variable(node, self.table)
                return {frozenset([variable]): (variable,)}
            case Operation(("^",), (base, Number(power))) if power in range(2, 10):
                crossed = single = self.expand(base)
                if len(single) > 1:
                    for _ in range(int(power) - 1):
                        crossed = crossed | self.cross(crossed, single)
                    return crossed
            case Operation(operators, operands) if set(operators) <= {"+", "-", "*", ":"}:
                terms = self.expand(operands[0])
                for operator, operand in zip(operators, operands[1:], strict=True):
                    terms = self.combine(terms, operator, self.expand(operand))
                return terms
            case Text(text):
                raise InputError(f"Write the column as {quote_name(text)}, without quotes.")
        raise InputError(
            f"{spell(node)[:80]} is not a term. On the right of ~, arithmetic and comparisons "
            "go inside I(), as in I(age^2)."
        )

    def combine(self, terms: _Terms, operator: str, others: _Terms) -> _Terms:
        if operator == ":":
            return self.cross(terms, others)
        if operator == "*":
            others = others | self.cross(terms, others)
        for key, term in others.items():
            if operator == "-":
                terms.pop(key, None)
            else:
                terms.setdefault(key, term)
        return terms

    def cross(self, left: _Terms, right: _Terms) -> _Terms:
        if len(left) * len(right) > MAX_PRODUCTS:
            raise too_many_products()
        self.spend(len(right) * sum(map(len, left)) + len(left) * sum(map(len, right)))
        crossed: _Terms = {}
        for first in left.values():
            for second in right.values():
                term = tuple(dict.fromkeys(first + second))
                crossed.setdefault(frozenset(term), term)
        return crossed

    def spend(self, n_terms: int) -> None:
        self.budget -= n_terms
        if self.budget < 0:
            raise too_many_products()


def too_many_products() -> InputError:
    return InputError(
        f"The formula expands to more than {MAX_PRODUCTS:,} terms. Cross fewer columns: "
        "a forest finds interactions without being given them."
    )


def _variable(node: Call, table: Table) -> Variable:
    if node.function not in ("factor", "ordered", "rcs"):
        expression = _bind(node, table)
        name = f"I({spell(expression)})" if node.function == "I" else spell(expression)
        return Variable(name, expression)
    keyword = "knots" if node.function == "rcs" else "levels"
    options = [*node.arguments[1:], *(value for _, value in node.keywords)]
    if not node.arguments or len(options) > 1 or any(key != keyword for key, _ in node.keywords):
        raise InputError(f"{node.function}() takes a column and, optionally, its {keyword}.")
    expression = _bind(node.arguments[0], table)
    if node.function == "rcs":
        name = expression.name if isinstance(expression, Name) else spell(expression)
        return Variable(name, expression, knots=_knots(options[0]) if options else 5)
    levels = tuple(_literal(item, "A level") for option in options for item in _items(option))
    kind: Literal["factor", "ordered"] = "factor" if node.function == "factor" else "ordered"
    return Variable(f"{kind}({spell(expression)})", expression, kind, levels)


def _knots(node: Expression) -> int | tuple[float, ...]:
    if isinstance(node, Number) and node.value in range(3, MAX_KNOTS + 1):
        return int(node.value)
    items = _items(node)
    positions = sorted({item.value for item in items if isinstance(item, Number)})
    if len(positions) == len(items) and 3 <= len(items) <= MAX_KNOTS:
        return tuple(positions)
    raise InputError(
        f"rcs() takes 3 to {MAX_KNOTS} knots: their number, as in rcs(age, 4), or their "
        "positions, as in rcs(age, c(40, 50, 65))."
    )


def _items(node: Expression) -> tuple[Expression, ...]:
    match node:
        case Call("c", items, ()):
            return items
    return (node,)


def _literal(node: Expression, what: str) -> str:
    if isinstance(node, Number):
        return number_text(node.value)
    if isinstance(node, Text):
        return node.value
    raise InputError(f"{what} must be a number or text in quotes, not {spell(node)[:80]}.")


def _bind(node: Expression, table: Table) -> Expression:
    """Return arithmetic that holds only known functions and the table's own column names."""
    match node:
        case Name(name):
            return Name(table.find(name))
        case Number():
            return node
        case Call("I", (operand,), ()):
            return _bind(operand, table)
        case Call(function, (operand,), ()) if function in FUNCTIONS:
            return Call(function, (_bind(operand, table),))
        case Operation(("%in%",), (Name() as column, listed)):
            tests = [_bind(Operation(("==",), (column, item)), table) for item in _items(listed)]
            return Operation(("|",) * (len(tests) - 1), tuple(tests)) if tests[1:] else tests[0]
        case Operation(("==" | "!=",) as operators, (operand, Text() as text)) | Operation(
            ("==" | "!=",) as operators, (Text() as text, operand)
        ):
            return Operation(operators, (_bind(operand, table), text))
        case Operation(("==" | "!=",), (_, Name(name))) if table.lookup(name) is None:
            raise table.absent(name, f"If it is a value, put it in quotes: {quote_value(name)}.")
        case Operation(operators, operands) if operators[0] not in (":", "%in%"):
            return Operation(operators, tuple(_bind(operand, table) for operand in operands))
        case Call(function) if node != DOT and function not in ("factor", "ordered", "rcs"):
            raise InputError(
                f"The formula cannot use {spell(node)[:80]}. Its functions are I, "
                f"{', '.join(filter(str.isalpha, FUNCTIONS))} and log1p, which take one argument, "
                "and factor, ordered and rcs. If this is a column's name, put it in backticks."
            )
    raise InputError(f"{spell(node)[:80]} cannot be used inside arithmetic or a function.")
