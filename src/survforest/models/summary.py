"""A model's summary, for a terminal and for a notebook."""

import math
import numbers
import textwrap
from dataclasses import dataclass, field
from html import escape
from typing import Any

import pandas as pd

_WIDTH = 96


@dataclass(frozen=True, repr=False)
class Summary:
    """A title, labelled facts, named tables and notes. `summary[label]` gives a fact or table."""

    title: str
    facts: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __getitem__(self, label: str) -> Any:
        return self.tables[label] if label in self.tables else self.facts[label]

    def __contains__(self, label: str) -> bool:
        return label in self.tables or label in self.facts

    def __repr__(self) -> str:
        width = max(map(len, self.facts), default=0)
        lines = [self.title, ""]
        for label, value in self.facts.items():
            lines.append(_wrapped(format_value(value), f"  {label:<{width}}  "))
        for caption, table in self.tables.items():
            text = format_table(table).rename(index=_printable).map(_printable).to_string()
            lines += ["", _printable(caption), textwrap.indent(text, "  ")]
        if self.notes:
            lines += ["", "Notes", *(_wrapped(note, "  - ") for note in self.notes)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        left = 'style="text-align:left"'
        facts = "".join(
            f"<tr><th {left}>{escape(label)}</th><td {left}>{escape(format_value(value))}</td></tr>"
            for label, value in self.facts.items()
        )
        parts = [f"<h4>{escape(self.title)}</h4><table>{facts}</table>"]
        for caption, table in self.tables.items():
            parts.append(f"<h5>{escape(caption)}</h5>{format_table(table).to_html(border=0)}")
        if self.notes:
            parts.append(f"<ul>{''.join(f'<li>{escape(note)}</li>' for note in self.notes)}</ul>")
        # These classes keep a notebook from reading dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def format_value(value: Any) -> str:
    """Write a number with about four significant digits, and anything else as it is."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        return str(value)
    if math.isnan(value):
        return "-"
    if isinstance(value, numbers.Integral) or 1e4 <= abs(float(value)) < 1e9:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def format_p(p: float) -> str:
    """Write a p-value as journals do."""
    if math.isnan(p):
        return "-"
    return "<0.0001" if p < 1e-4 else f"{p:.4f}" if p < 0.01 else f"{p:.3f}"


def p_clause(p: float) -> str:
    """Write "p = 0.012" or "p < 0.0001"."""
    text = format_p(p)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def format_interval(value: float, lower: float, upper: float, form: str) -> str:
    """Write "value (lower to upper)", or the value alone where it has no interval."""
    return f"{value:{form}}" + ("" if math.isnan(lower) else f" ({lower:{form}} to {upper:{form}})")


def format_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table's cells as text. A column named `p` holds p-values."""
    cells = {
        name: [(format_p if name == "p" else format_value)(value) for value in column]
        for name, column in table.items()
    }
    return pd.DataFrame(cells, index=table.index).rename_axis(index=[None] * table.index.nlevels)


def _wrapped(text: str, lead: str) -> str:
    lead = _printable(lead)
    return textwrap.fill(
        _printable(text) or "-",
        max(_WIDTH, len(lead) + 40),
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_on_hyphens=False,
        break_long_words=False,
    )


def _printable(text: Any) -> str:
    """Keep control characters in a user's names from acting on the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))
