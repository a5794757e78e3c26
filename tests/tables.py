"""Formulas for the example tables, and a way to spoil one cell."""

EVERY_COLUMN = "Surv(time, status) ~ ."
PBC_DEATH = "Surv(time, status == 2) ~ . - id"


def with_cell(table, column, value):
    changed = table.astype({column: object if isinstance(value, str) else float})
    changed.loc[5, column] = value  # line 7 of a CSV file
    return changed
