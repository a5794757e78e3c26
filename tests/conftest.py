import json
from pathlib import Path

import pandas as pd
import pytest

import survforest as sf

REFERENCE = Path(__file__).parent / "reference"


@pytest.fixture(scope="session")
def reference():
    """Return a reader of R's values: reference("veteran")."""
    return lambda name: json.loads((REFERENCE / f"{name}.json").read_text(encoding="utf-8"))


@pytest.fixture
def pbc():
    return sf.datasets.load_pbc()


@pytest.fixture
def pbc312():
    return pd.read_csv(REFERENCE / "pbc312.csv")


@pytest.fixture
def veteran():
    return sf.datasets.load_veteran()
