"""Work past a limit is refused before the memory is taken."""

import gzip
import tracemalloc
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pytest

import survforest as sf
from survforest.data.files import source
from tests.models.every_model import MODELS, make

AVAILABLE = 40e6
REFUSAL = r"would need [\d,.]+ [MG]B, but the limit is 20 MB, half of the memory available\. \w"


@pytest.fixture
def refused(monkeypatch):
    """Return a check that a call is refused on a small machine, having allocated little."""

    def check(call, *arguments, **options):
        monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=AVAILABLE))
        tracemalloc.start()
        try:
            with pytest.raises(sf.InputError, match=REFUSAL):
                call(*arguments, **options)
            assert tracemalloc.get_traced_memory()[1] < AVAILABLE / 10
        finally:
            tracemalloc.stop()

    return check


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    columns = {"x": rng.normal(size=8000), "site": rng.integers(450, size=8000)}
    return pd.DataFrame({**columns, "time": rng.exponential(size=8000), "status": 1})


@pytest.mark.parametrize("name", MODELS)
def test_curves(name, table, refused):
    model = sf.fit(make(name), "Surv(time, status) ~ x", table.head(500))
    for method in ("survival", "incidence", "cumulative_hazard", "survival_function"):
        refused(getattr(model, f"predict_{method}"), table)


@pytest.mark.parametrize("model", [sf.CoxPH(), sf.CoxPH(penalty=1), sf.AFT()], ids=str)
def test_a_design_matrix(model, table, refused):
    refused(sf.fit, model, "Surv(time, status) ~ factor(site)", table)


def test_proximity_and_trees(table, refused):
    refused(sf.proximity, sf.rsf("Surv(time, status) ~ x", table, ntree=2))
    refused(sf.rsf, "Surv(time, status) ~ x", table)


@pytest.mark.parametrize("start", [b"a,b\n", b"<stata_dta>", b"ARROW1\0", b"RDX3\nX\n"])
def test_a_large_file_is_refused_unread(start, tmp_path, refused):
    import pyarrow.ipc  # noqa: F401  # so that the imports' own memory is not counted
    import pyreadstat  # noqa: F401
    import rdata  # noqa: F401

    (tmp_path / "t").write_bytes(start + b"1,2\n" * 2_000_000)
    refused(sf.read_table, tmp_path / "t")


def test_compressed_text_is_refused_without_unpacking_it_all(tmp_path, refused, monkeypatch):
    monkeypatch.setattr(source, "_STEP", 1 << 20)
    packed = gzip.compress(b"a,b\n" + b"1,2\n" * 4_000_000)
    (tmp_path / "t").write_bytes(packed[:-100])  # reading to the end would find it cut short
    refused(sf.read_table, tmp_path / "t")


def test_a_stray_cell_in_the_far_corner_of_a_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["a", "b"])
    book.active["XFD1048576"] = 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(sf.InputError, match="stray cell"):
        sf.read_table(tmp_path / "t.xlsx")
