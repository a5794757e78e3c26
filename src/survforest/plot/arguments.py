"""Checks of what a plot is given."""

from typing import Any

import pandas as pd

from survforest.data.settings import whole_number
from survforest.errors import InputError

_MOST_ROWS = 300


def table_from(maker: str, table: Any, *columns: str) -> pd.DataFrame:
    """Return `table` if it has rows, and the columns that the call `maker` gives."""
    if not isinstance(table, pd.DataFrame) or not set(columns) <= set(table.columns):
        raise wrong_input(f"the table from {maker}", table)
    if table.empty:
        raise InputError(f"The table from {maker} has no rows, so there is nothing to draw.")
    return table


def wrong_input(wanted: str, given: Any) -> InputError:
    return InputError(f"This plot takes {wanted}, which the {type(given).__name__} given is not.")


def row_limit(top: Any) -> int:
    return whole_number("top", top, 1, _MOST_ROWS)
