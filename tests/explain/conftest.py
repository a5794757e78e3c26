import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def mixed():
    """Return a maker of small tables with every kind of predictor, gaps and tied times."""

    def make(seed, n=70, missing=0.15):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(
            {
                "a": rng.normal(size=n),
                "b": rng.integers(0, 3, n).astype(float),
                "c": rng.choice(list("pqrst"), n),
                "d": pd.Categorical(rng.choice(list("xyz"), n), list("zyx"), ordered=True),
                "e": 10.0 * rng.integers(0, 40, n),
            }
        )
        time = np.ceil(20 * rng.exponential(np.exp(-table.a - (table.c == "p"))))
        gaps = rng.random(table.shape) < missing
        gaps[gaps.all(axis=1), 0] = False
        return table.mask(gaps).assign(time=time, status=(rng.random(n) < 0.75).astype(int))

    return make
