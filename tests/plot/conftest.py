import pytest

import survforest as sf
from tests.tables import EVERY_COLUMN


@pytest.fixture(scope="package")
def lung():
    return sf.datasets.load_veteran()


@pytest.fixture(scope="package")
def forest(lung):
    return sf.rsf(EVERY_COLUMN, lung, ntree=40, random_state=1)


@pytest.fixture(scope="package")
def competing():
    formula = "Surv(time, status, censored=0) ~ age + bili + chol"
    return sf.rsf(formula, sf.datasets.load_pbc(), ntree=30, random_state=1)


@pytest.fixture(scope="package")
def compared(lung):
    models = {"_ridge": sf.CoxPH(penalty=500.0), "Cox": sf.CoxPH()}
    return sf.compare(
        models, EVERY_COLUMN, lung, folds=3, repeats=1, times=[30, 90], random_state=1
    )
