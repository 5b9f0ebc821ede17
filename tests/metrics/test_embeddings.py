"""The metrics that make each bag one vector, and the all-pairs kernels under them."""

import numpy as np
import ot
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from tests.metrics import naive
from tests.metrics.samples import changed, random_bags, random_histograms
from wdmm_cli.bags import Bags
from wdmm_cli.errors import InputError
from wdmm_cli.metrics.codebook import fit_codebook, nearest
from wdmm_cli.metrics.covariances import covariances
from wdmm_cli.metrics.embedding import euclidean
from wdmm_cli.metrics.sliced import Sliced, directions
from wdmm_cli.metrics.solvers.manhattan import manhattan
from wdmm_cli.metrics.solvers.simd.sorting import sort_columns
from wdmm_cli.pairwise.distances import pairwise_distances


def test_euclidean_keeps_near_pairs_accurate():
    rng = np.random.default_rng(0)
    base = rng.normal(size=(4, 50))
    rows = 1e3 + np.vstack([base + gap * rng.normal(size=base.shape) for gap in (0, 0, 1e-11, 1e-6, 1e-2, 1)])
    assert_allclose(euclidean(rows, rows), cdist(rows, rows), rtol=1e-10)
    assert_allclose(euclidean(rows[:5], rows), cdist(rows[:5], rows), rtol=1e-10)


@pytest.mark.parametrize(("n_rows", "n_cols", "n_coordinates"), [(1, 1, 1), (7, 101, 1100), (50, 2, 5)])
def test_manhattan(n_rows, n_cols, n_coordinates):
    rng = np.random.default_rng(0)
    rows, cols = rng.normal(size=(n_rows, n_coordinates)), rng.normal(size=(n_cols, n_coordinates))
    assert_allclose(manhattan(rows, cols), cdist(rows, cols, "cityblock"), rtol=1e-13)
    assert_allclose(np.triu(manhattan(cols, cols)), np.triu(cdist(cols, cols, "cityblock")), rtol=1e-13)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("n_features", [2, 5])
def test_sliced_equals_pot_when_sizes_divide_the_quantiles(p, n_features):
    bags, lines = random_bags([20, 50], n_features), directions(n_features, 100, 0)
    expected = ot.sliced_wasserstein_distance(bags[0], bags[1], p=p, projections=lines.T)
    assert pairwise_distances(bags, metric="sliced", p=p)[0, 1] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize(
    "cols",
    [
        random_bags([30, 30], 3),
        random_bags([7, 7], 3),
        random_bags([5000, 333], 3),
        random_bags([5000, 128], 3, weighted=True),
        random_histograms(2, 200, 3),
        random_histograms(2, 200, 3, filled=0.05),
    ],
    ids=["same bins", "other bins", "long", "long and weighted", "histograms", "sparse histograms"],
)
def test_every_route_to_the_quantiles(p, cols):
    rows, metric = random_bags([30, 30], 3, seed=1), Sliced(p=p, n_directions=20, n_quantiles=41)
    assert_allclose(pairwise_distances(rows, cols, metric), naive.matrix(metric, rows, cols), rtol=1e-10)


@pytest.mark.parametrize(("n_features", "count"), [(2, 7), (5, 100), (50, 100)])
def test_directions_are_a_tight_frame(n_features, count):
    lines = directions(n_features, count, 3)
    assert_allclose(lines.T @ lines / count, np.eye(n_features) / n_features, atol=1e-14)


@pytest.mark.parametrize("shape", [(5, 12), (12, 12), (40, 12)])
@pytest.mark.parametrize("least", [1, 1e-3, 1e-7, 1e-12, 0])
def test_roots_of_covariances_keep_their_digits_however_flat_the_bag(shape, least):
    rng = np.random.default_rng(0)
    spreads = np.r_[np.ones(2), np.geomspace(1e-2, 1, 10) * least]
    bags = rng.normal(size=(6, *shape)) * spreads @ np.linalg.qr(rng.normal(size=(12, 12)))[0]
    _, sizes, axes = np.linalg.svd((bags - bags.mean(axis=1, keepdims=True)) / np.sqrt(shape[0]), full_matrices=False)
    (batch,) = covariances(Bags(bags))
    assert_allclose(batch.roots(), axes.transpose(0, 2, 1) @ (sizes[..., None] * axes), rtol=0, atol=2e-12)


def test_sliced_candidates():
    bags = random_bags([3], 2)
    assert [metric.p for metric in Sliced().candidates(bags)] == [2, 1]
    assert [metric.p for metric in Sliced(p=1).candidates(bags)] == [1]


def test_vectors_too_large_are_refused():
    with pytest.raises(InputError, match="Lower n_directions"):
        Sliced(n_directions=100_000).prepare(random_bags([3, 4] * 50, 2))
    with pytest.raises(InputError, match="Use bures"):
        pairwise_distances(random_bags([2, 2], 50_000), metric="moments")


def test_histograms_are_compared_bin_by_bin():
    bags = Bags.from_histograms(np.arange(300), np.eye(300)[:2] + 3 * np.eye(300)[1:3])
    assert pairwise_distances(bags, metric="tv")[0, 1] == pytest.approx(0.75)
    assert pairwise_distances(bags, metric="hellinger")[0, 1] == pytest.approx(np.sqrt(1 - np.sqrt(3) / 4))


def test_the_codebook_finds_clusters_beside_an_outlier():
    centres = np.array([[0.0, 0], [10, 0], [0, 10], [1e12, 0]])
    clouds = centres[:3, None] + np.random.default_rng(0).normal(0, 0.1, (3, 500, 2))
    codebook = fit_codebook(Bags([*clouds, centres[3:]]), 4)
    assert cdist(centres, codebook).min(axis=1).max() < 0.1


def test_a_sampled_codebook_ignores_order():
    bags = random_bags([400] * 5, 3)
    assert_array_equal(fit_codebook(changed(bags[::-1], lambda x, a: (x[::-1], a)), 5), fit_codebook(bags, 5))


def test_a_tie_goes_to_the_first_codeword():
    codebook = 0.1 * np.arange(0.0, 40, 2)[:, None]
    assert_array_equal(nearest(codebook[:-1] + 0.1, codebook), np.arange(19))


def test_a_codebook_of_other_features_is_refused():
    with pytest.raises(InputError, match="codebook has 3 features"):
        pairwise_distances(random_bags([3, 3], 2), metric="tv", codebook=np.eye(3))


@pytest.mark.parametrize("n_quantiles", [7, 12, 13, 100])
def test_slices_of_equal_sizes_meet_those_of_any_other(n_quantiles):
    metric = Sliced(p=2, n_directions=5, n_quantiles=n_quantiles)
    sets = [random_bags(sizes, 3, seed=seed) for seed, sizes in enumerate([[12, 12], [12, 12], [6, 6], [5], [3, 20]])]
    for rows in sets:
        for cols in (cols for cols in sets if cols is not rows):
            found = metric.block(metric.prepare(rows), metric.restore(metric.summarise(cols)))
            assert_allclose(found, naive.matrix(metric, rows, cols), rtol=1e-11)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_network_sorts_like_numpy(dtype):
    rng = np.random.default_rng(0)
    for shape in [(2, size, 19) for size in range(1, 70)] + [(1, 1021, 32), (1, 5000, 17), (3, 9, 1)]:
        values = rng.normal(size=shape).round(2).astype(dtype)
        expected = np.sort(values, axis=1)
        sort_columns(values)
        assert_array_equal(values, expected)
