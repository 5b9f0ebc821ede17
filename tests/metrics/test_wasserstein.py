from itertools import permutations

import numpy as np
import ot
import pytest
from scipy.spatial.distance import cdist

from wdmm_cli import Bags, pairwise_distances
from wdmm_cli.errors import InputError
from wdmm_cli.metrics.wasserstein import Wasserstein

both_powers = pytest.mark.parametrize("p", [1, 2])
both_solvers = pytest.mark.parametrize("n_features", [1, 2, 3])

CLOUDS = {
    "normal": lambda rng, shape: rng.normal(size=shape) * rng.uniform(0.3, 2, shape[1]) + rng.normal(size=shape[1]),
    "lattice": lambda rng, shape: rng.integers(3, size=shape).astype(float),
    "clusters": lambda rng, shape: rng.normal(0, 5, (3, shape[1]))[rng.integers(3, size=shape[0])] + rng.random(shape),
    "heavy tails": lambda rng, shape: rng.standard_t(1.5, shape),
}


def reference(rows, cols, p):
    def emd(x, a, y, b):
        return ot.emd2(a.copy(), b.copy(), cdist(x, y) ** p, numItermax=10**8) ** (1 / p)

    sides = [list(zip(bags, bags.split(bags.weights), strict=True)) for bags in (rows, cols)]
    return np.array([[emd(*row, *col) for col in sides[1]] for row in sides[0]])


def distance(x, y, weights=None, **params):
    return pairwise_distances(Bags([x, y], weights), **params)[0, 1]


def on_axis(values, n_features):
    return np.outer(values, np.eye(n_features)[-1])


@both_powers
@pytest.mark.parametrize("n_features", [1, 2, 3, 20, 128])
@pytest.mark.parametrize("cloud", CLOUDS)
def test_agrees_with_pot(cloud, n_features, p):
    rng = np.random.default_rng(n_features)
    sizes = [1, 1, 2, 7, 7, 7, 30, 30, 30, 30, 45, 130, 130]
    weights = [rng.integers(1, 5, size) if index % 4 == 1 else None for index, size in enumerate(sizes)]
    bags = Bags([CLOUDS[cloud](rng, (size, n_features)) for size in sizes], weights)
    expected = reference(bags, bags, p)
    np.fill_diagonal(expected, 0)
    np.testing.assert_allclose(pairwise_distances(bags, p=p), expected, rtol=1e-9, atol=0)
    np.testing.assert_allclose(pairwise_distances(bags[3:9], bags[6:], p=p), expected[3:9, 6:], rtol=1e-9, atol=0)


@both_powers
@pytest.mark.parametrize("cloud", CLOUDS)
def test_larger_bags_agree_with_pot(cloud, p):
    rng = np.random.default_rng(0)
    rows, cols = (Bags([CLOUDS[cloud](rng, (size, 2)) for size in sizes]) for sizes in ([400], [400, 530, 5]))
    np.testing.assert_allclose(pairwise_distances(rows, cols, p=p), reference(rows, cols, p), rtol=1e-9)


@both_powers
def test_histograms_agree_with_pot_whatever_they_meet(p):
    rng = np.random.default_rng(0)
    counts = np.vstack([rng.poisson(1.0, (4, 60)), np.arange(60) < 20, np.arange(60) % 3 == 0])
    histograms, others = (Bags.from_histograms(rng.normal(size=(60, 128)), counts) for _ in range(2))
    for cols in (histograms[::-1], others, Bags([rng.normal(size=(9, 128))])):
        found = pairwise_distances(histograms, cols, p=p)
        np.testing.assert_allclose(found**p, reference(histograms, cols, p) ** p, rtol=1e-9, atol=1e-12)


@both_powers
@both_solvers
@pytest.mark.parametrize("far", [1e4, 1e9, 1e40])
def test_far_outlier_in_every_order(far, n_features, p):
    rows = [on_axis(order, n_features) for order in permutations([0, 1, 2, far])]
    col = on_axis([1, 2, 3, far], n_features)
    found = pairwise_distances(rows, [col, col[::-1], np.repeat(col, 5, axis=0)], p=p)
    np.testing.assert_allclose(found**p, 0.75, rtol=1e-10)


@both_powers
@pytest.mark.parametrize("sizes", [(40, 40), (150, 150), (40, 60)])
def test_a_shared_outlier_only_dilutes_the_rest(sizes, p):
    rng = np.random.default_rng(0)
    x, y = (rng.normal(size=(size, 2)) for size in sizes)
    spoilt = [rng.permutation(np.vstack([bag, np.full((len(bag) // 10, 2), 1e9)])) for bag in (x, y)]
    assert distance(*spoilt, p=p) ** p == pytest.approx(distance(x, y, p=p) ** p / 1.1, rel=1e-9)


@both_solvers
def test_a_far_point_of_tiny_weight_counts(n_features):
    x, y = on_axis([0, 1, 1e12], n_features), on_axis([0, 1], n_features)
    for first, second, weights in ((x, y, [[1, 1, 2e-20], None]), (y, x, [None, [1, 1, 2e-20]])):
        assert distance(first, second, weights) == pytest.approx(100, rel=1e-9)


@both_powers
@both_solvers
def test_offset_and_scale_cost_no_digits(n_features, p):
    rng = np.random.default_rng(0)
    bags = [rng.integers(1000, size=(size, n_features)) / 256 for size in (21, 21, 33)]
    plain = pairwise_distances(bags, p=p)
    np.testing.assert_allclose(pairwise_distances([bag + 1e9 for bag in bags], p=p), plain, rtol=1e-12)
    for scale in (1e-100, 1e-7, 1e90):
        np.testing.assert_allclose(pairwise_distances([bag * scale for bag in bags], p=p), plain * scale, rtol=1e-12)


@both_powers
@pytest.mark.parametrize("size", [12, 200])
def test_nearly_equal_bags_keep_their_digits(size, p):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(size, 3))
    y, mass = x + rng.normal(0, 1e-9, x.shape), rng.random(size)
    for weights in (np.ones(size), mass):
        expected = np.average(np.linalg.norm(x - y, axis=1) ** p, weights=weights) ** (1 / p)
        assert distance(x, y[::-1], [weights, weights[::-1]], p=p) == pytest.approx(expected, rel=1e-9, abs=0)
        assert distance(x, x[::-1], [weights, weights[::-1]], p=p) == 0


@both_powers
@pytest.mark.parametrize(("direction", "shift"), [([1], [1]), ([0.6, 0.8], [0.6, 0.8]), ([1, 0], [0.6, 0.8])])
def test_long_bags_on_a_line_need_no_matrix(direction, shift, p):
    x = np.outer(np.random.default_rng(0).permutation(60_000), direction)
    bags = Bags([x, x[::-1] + shift])
    assert Wasserstein(p=p).pair_bytes(bags, bags) == 0
    assert pairwise_distances(bags, p=p)[0, 1] == pytest.approx(1, rel=1e-9)


def test_a_large_pair_is_solved_to_the_end():
    x, y = np.random.default_rng(0).normal(size=(2, 4000, 10))
    assert distance(x, y) ** 2 == pytest.approx(3.151312, abs=1e-6)


def test_a_pair_too_large_for_memory_is_refused():
    with pytest.raises(InputError, match="GB for bags of 200,000"):
        pairwise_distances(np.random.default_rng(0).normal(size=(2, 200_000, 2)))


def test_location_splits_off_for_squared_cost_only():
    bags = Bags(np.random.default_rng(0).normal(size=(4, 9, 2)))
    gaps = cdist(*[Wasserstein().positions(bags)] * 2, "sqeuclidean")
    shapes = pairwise_distances(bags, location=0) ** 2
    np.testing.assert_allclose(pairwise_distances(bags, location=0.3) ** 2, 0.3 * gaps + shapes, rtol=1e-12)
    assert Wasserstein(p=1).positions(bags) is None


@pytest.mark.parametrize("p", [0, 3, 1.5, "two", None])
def test_other_powers_are_refused(p):
    with pytest.raises(InputError, match="Give 1 or 2"):
        Wasserstein(p=p)
