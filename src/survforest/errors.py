"""What the package raises and warns."""

import inspect
import warnings


class InputError(ValueError):
    """The data, formula, setting or file cannot be used. The message names the cause."""


class DataWarning(UserWarning):
    """The result stands, but something in the data deserves a look."""


def warn(message: str) -> None:
    """Give a DataWarning that points at the caller's own line, however deep it arose."""
    frame, depth = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("survforest."):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, DataWarning, stacklevel=depth)
