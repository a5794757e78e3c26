import subprocess
import sys

import numpy as np
import pytest

from survforest import jit
from survforest.jit import lanes

PROGRAM = """
import pathlib, survforest.jit.cache
survforest.jit.cache._SOURCE_ROOT = pathlib.Path.cwd()
import survforest_top
print(survforest_top.answer())
"""


def test_the_cache_sees_an_edit_to_a_callee_in_another_file(tmp_path):
    (tmp_path / "survforest_top.py").write_text(
        "from survforest.jit import kernel\nfrom survforest_low import low\n"
        "@kernel\ndef answer():\n    return low()\n"
    )

    def run(value):
        (tmp_path / "survforest_low.py").write_text(
            f"from survforest.jit import inlined\n@inlined\ndef low():\n    return {value}\n"
        )
        command = [sys.executable, "-B", "-c", PROGRAM]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        return int(done.stdout), "compiling" in done.stderr

    assert [run(1), run(1), run(2)] == [(1, True), (1, False), (2, True)]


def test_lanes_are_bounds_checked_when_numba_is_asked_to():
    import numba

    @jit.inlined
    def doubled(values):
        return values + values

    @numba.njit(boundscheck=True)
    def sum_from(values, start):
        return lanes.total(doubled(lanes.load(values, start)))

    assert sum_from(np.arange(10.0), 2) == 2 * sum(range(2, 10))
    for start in (-1, 3):
        with pytest.raises(IndexError):
            sum_from(np.arange(10.0), start)
