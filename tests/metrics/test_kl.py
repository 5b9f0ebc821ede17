import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from tests.metrics import naive
from tests.metrics.samples import random_bags
from wdmm_cli.bags import Bags
from wdmm_cli.errors import ConvergenceError, InputError
from wdmm_cli.metrics.kl import KL
from wdmm_cli.metrics.solvers import density_ratio
from wdmm_cli.pairwise.distances import pairwise_distances


@pytest.mark.parametrize("bandwidth", [0.05, 1, 30])
@pytest.mark.parametrize("reg", [10, 0.01, 1e-3])
def test_equals_an_optimiser_across_batches(bandwidth, reg):
    rows, cols = random_bags([12] * 70, 2), random_bags([15], 2, weighted=True, seed=1)
    metric = KL(bandwidth=bandwidth, reg=reg)
    expected = naive.matrix(metric, rows[::23], cols)
    assert_allclose(pairwise_distances(rows, cols, metric)[::23], expected, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("bandwidth", [0.3, 3, 30])
def test_converges_at_a_tiny_reg(bandwidth):
    values = pairwise_distances(random_bags([30] * 8, 2, weighted=True), metric="kl", bandwidth=bandwidth, reg=1e-5)
    assert (values + np.eye(8) > 0).all()


def test_an_unconverged_pair_is_an_error(monkeypatch):
    monkeypatch.setattr(density_ratio, "MAX_STEPS", 2)
    with pytest.raises(ConvergenceError):
        pairwise_distances(random_bags([10, 10], 2), metric="kl")


def test_a_reg_lost_in_rounding_is_refused():
    with pytest.raises(InputError, match="at least"):
        KL(reg=1e-9)


def test_candidates_keep_what_was_given():
    bags = random_bags([10] * 5, 2)
    assert len(set(KL().candidates(bags))) == 4
    assert [metric.reg for metric in KL(reg=0.5).candidates(bags)] == [0.5, 0.5]


@pytest.mark.parametrize(
    ("name", "size", "params"), [("kl", 1500, {"bandwidth": 1, "reg": 1e-3}), ("kl-knn", 20_000, {})]
)
def test_approaches_the_divergence_of_row_from_column(name, size, params):
    rng = np.random.default_rng(0)
    narrow, wide = rng.normal(0, 1, size), rng.normal(0, 2, size)
    exact = np.log(2) + 1 / 8 - 1 / 2  # 0.32, and 0.81 the other way
    assert pairwise_distances([narrow], [wide], name, **params)[0, 0] == pytest.approx(exact, abs=0.05)


@pytest.mark.parametrize("n_features", [2, 40])
@pytest.mark.parametrize("k", [1, 5])
def test_kl_knn_is_the_published_formula(n_features, k):
    x, y = random_bags([500, 70], n_features)
    y = y + 1
    ratios = np.sort(cdist(x, y))[:, k - 1] / np.sort(cdist(x, x))[:, k]
    expected = n_features * np.log(ratios).mean() + np.log(70 / 499)
    assert pairwise_distances([x], [y], "kl-knn", k=k)[0, 0] == pytest.approx(expected, rel=1e-10)


def test_kl_knn_is_exact_on_shared_points():
    bags = Bags.from_histograms([0, 1], [[1, 1], [1, 3]])
    assert pairwise_distances(bags, metric="kl-knn")[0, 1] == pytest.approx(np.log(4 / 3) / 2)


def test_a_negative_estimate_becomes_zero():
    points = np.arange(10.0)
    assert pairwise_distances([points], [points + 0.01], "kl-knn", k=1)[0, 0] == 0
