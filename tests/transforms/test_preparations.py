import numpy as np
import pytest
from scipy.stats import rankdata

from wdmm_cli.bags import Bags
from wdmm_cli.transforms.counts import LogRatios, RootShares
from wdmm_cli.transforms.projection import Reduction
from wdmm_cli.transforms.quantiles import Quantiles
from wdmm_cli.transforms.sample import Subsample
from wdmm_cli.transforms.skew import Ranks, Root


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("kind", [Ranks, Root, RootShares, Reduction, Subsample])
def test_small_normal_bags_need_no_preparation(kind, rng):
    assert kind.fit(Bags(rng.normal(10, 1, (20, 30, 25)))) is None


def test_ranks_agree_with_scipy_through_ties_and_stop_at_the_training_range(rng):
    bags = Bags(rng.lognormal(size=(10, 300, 2)) * (rng.random((10, 300, 2)) < [0.4, 1]))
    ranks = Ranks.fit(bags)
    assert ranks(bags).points == pytest.approx(rankdata(bags.points, axis=0) / 3000, abs=0.02)
    assert ranks(Bags([[[1e90, -1e90]]])).points[0] == pytest.approx([1, 0], abs=0.01)


def test_root_shares_remove_each_cell_s_depth(rng):
    counts = rng.poisson(1, (4, 5, 30))
    step = RootShares.fit(Bags(counts))
    assert step(Bags(counts * rng.integers(1, 99, (4, 5, 1)))).points == pytest.approx(step(Bags(counts)).points)
    assert not step(Bags(np.zeros((1, 1, 30)))).points.any()


def test_log_ratios_are_the_centred_logarithms_of_counts_in_any_unit(rng):
    counts = rng.multinomial(1000, [0.5, 0.3, 0.199, 0.001], 30)
    counts[:, -2:] = np.column_stack((counts[:, -2:].sum(axis=1) - (ones := np.arange(30) > 3), ones))
    logs = np.log(counts + 0.5)
    for unit in (1, 1e-3):
        bags = Bags.from_histograms(np.eye(4), counts * unit)
        assert LogRatios.fit(bags)(bags).points == pytest.approx(logs - logs.mean(axis=1, keepdims=True))


def test_a_reduction_keeps_each_point_s_distance_from_the_centre(rng):
    bags, new = Bags(rng.normal(size=(10, 20, 150))), Bags(100 * np.eye(150)[None])
    step = Reduction.fit(bags)
    reduced = step(new).points * step.unit
    assert reduced.shape[1] < 50
    assert np.linalg.norm(reduced, axis=1) == pytest.approx(np.linalg.norm(new.points - step.centre, axis=1))


def test_quantiles_follow_the_weights(rng):
    points, counts = rng.normal(size=(40, 3)), rng.integers(1, 5, 40)
    step = Quantiles((0.1, 0.5, 0.9))
    repeated = points.repeat(counts, axis=0)
    expected = np.quantile(repeated, step.levels, axis=0, method="inverted_cdf").T.ravel()
    assert step(Bags([points], [counts])).points[0] == pytest.approx([*repeated.mean(axis=0), *expected])


def test_quantiles_of_many_bags_are_each_bag_s_own_and_skip_weightless_points(rng):
    step, sizes = Quantiles((0.0, 0.3, 1.0)), rng.integers(3, 7, 30)
    points, counts = (
        [rng.normal(size=(size, 2)) for size in sizes],
        [np.r_[1, rng.integers(0, 3, size - 1)] for size in sizes],
    )
    for row, own, copies in zip(step(Bags(points, counts)).points, points, counts, strict=True):
        expected = np.quantile(own.repeat(copies, axis=0), step.levels, axis=0, method="inverted_cdf")
        assert row[2:].tolist() == expected.T.ravel().tolist()


def test_a_subsample_keeps_weighted_means_and_ignores_the_order_of_points(rng):
    points = np.vstack((rng.normal(size=(5000, 2)), np.full((2000, 2), 3.0)))
    weights, order = np.exp(points[:, 0].clip(max=1)), rng.permutation(7000)
    bags = Bags([points, points[order], points[:10]], [weights, weights[order], None])
    sample = Subsample(500)(bags)
    assert sample.sizes.tolist() == [500, 500, 10]
    assert sample.means == pytest.approx(bags.means, abs=0.1)
    assert sample.means[0] == pytest.approx(sample.means[1])
    assert sample.masses == pytest.approx(bags.masses)
