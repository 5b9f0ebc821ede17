import pytest

from wdmm_cli.datasets.toys import make_toy


@pytest.fixture(scope="session")
def cov():
    return make_toy("toy-cov", 390, 30, seed=1)


@pytest.fixture(scope="session")
def mean():
    return make_toy("toy-mean", 160, 8, seed=1)
