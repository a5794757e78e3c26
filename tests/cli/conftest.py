import io
import warnings
from typing import NamedTuple

import pandas as pd
import pytest

from survforest.cli import run


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def table(self, **options):
        with warnings.catch_warnings(action="ignore"):  # from pandas 3.1 it is the only precision
            return pd.read_csv(io.StringIO(self.out), float_precision="round_trip", **options)


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run `survforest ARGUMENTS` in this process, in an empty folder, and check its status."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        result = Result(run([str(argument) for argument in arguments]), *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return call
