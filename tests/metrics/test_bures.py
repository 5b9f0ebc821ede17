import numpy as np
import ot
import pytest
from numpy.testing import assert_allclose

from tests.metrics import naive
from tests.metrics.samples import changed, random_bags
from wdmm_cli.metrics.bures import Bures
from wdmm_cli.metrics.solvers.nuclear import nuclear_norms
from wdmm_cli.pairwise.distances import pairwise_distances


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (5, 3), (4, 4), (13, 14), (50, 50)])
def test_nuclear_norm(shape):
    rng = np.random.default_rng(0)
    full = rng.normal(size=shape)
    graded, low_rank = full * np.logspace(0, -30, shape[1]), np.outer(full[:, 0], full[0])
    matrices = [full, graded, graded[::-1, ::-1], low_rank, 0 * full, np.eye(*shape), np.eye(*shape, 1), 1e-30 * full]
    norms = nuclear_norms(np.hstack(matrices), np.array([0, shape[0]]), shape[1] * np.arange(9), upper=False)
    assert_allclose(norms[0], [np.linalg.norm(matrix, "nuc") for matrix in matrices], rtol=3e-14)


@pytest.mark.parametrize("n_features", [2, 3, 50])
def test_equals_pot(n_features):
    bags = random_bags([200] * 12, n_features)
    covariances = np.array([np.cov(bag.T, bias=True) for bag in bags])
    expected = ot.gaussian.bures_wasserstein_distance(bags.means[0], bags.means[-1], covariances[0], covariances[-1])
    distances = pairwise_distances(bags, metric="bures")
    assert distances[0, -1] == pytest.approx(expected, rel=1e-10)
    assert_allclose(distances[9:, :2], naive.matrix(Bures(), bags[9:], bags[:2]), rtol=1e-10)


@pytest.mark.parametrize("name", ["bures", "moments"])
@pytest.mark.parametrize(("size", "n_features"), [(30, 2), (30, 6), (4, 6)])
def test_a_slight_stretch_is_measured(name, size, n_features):
    bags = random_bags([size], n_features).relocated(0)
    stretched = changed(bags, lambda x, a: (x * (1 + 1e-8), a))
    expected = 1e-8 * np.sqrt(bags.variances.sum())
    assert pairwise_distances(bags, stretched, name)[0, 0] == pytest.approx(expected, rel=1e-5)
