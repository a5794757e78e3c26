"""Two public cohorts that ship with the package. CREDITS.md names their sources."""

from importlib.resources import files

import pandas as pd

from survforest.errors import InputError

EXAMPLE_FORMULAS = {
    "pbc": "Surv(time, status == 2) ~ . - id",
    "veteran": "Surv(time, status) ~ .",
}


def load_pbc() -> pd.DataFrame:
    """Return the Mayo Clinic's 418 patients with primary biliary cirrhosis.

    `time` counts days. `status` is 2 for death, 1 for a transplant and 0 for censoring.
    """
    return load_example("pbc")


def load_veteran() -> pd.DataFrame:
    """Return the 137 patients of the Veterans' Administration's lung cancer trial.

    `time` counts days. `status` is 1 for death and 0 for censoring.
    """
    return load_example("veteran")


def load_example(name: str) -> pd.DataFrame:
    """Return the example table called `name`, a key of EXAMPLE_FORMULAS."""
    if name not in EXAMPLE_FORMULAS:
        raise InputError(f"There is no example {name!r}. Choose {' or '.join(EXAMPLE_FORMULAS)}.")
    with files(__name__).joinpath(f"{name}.csv").open("rb") as stream:
        return pd.read_csv(stream)
