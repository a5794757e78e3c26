"""What the package raises and warns."""


class InputError(ValueError):
    """The data, formula, setting or file cannot be used. The message names the cause."""


class DataWarning(UserWarning):
    """The result stands, but something in the data deserves a look."""
