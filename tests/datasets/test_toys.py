import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax

from wdmm_cli.bags import Bags
from wdmm_cli.datasets.modes import make_modes
from wdmm_cli.datasets.toys import TOYS, bayes_predict, make_toy
from wdmm_cli.errors import InputError


def stacked(dataset):
    return dataset.bags.points.reshape(len(dataset.bags), -1, dataset.bags.n_features)


@pytest.mark.parametrize("name", TOYS)
def test_a_seed_fixes_the_draw_and_every_prefix_is_balanced(name):
    toy = make_toy(name, 50, 7, seed=3)
    assert np.array_equal(toy.bags.points, make_toy(name, 50, 7, np.random.SeedSequence(3)).bags.points)
    assert not np.array_equal(toy.bags.points, make_toy(name, 50, 7, seed=4).bags.points)
    counts = (toy.labels[:, None] == np.array(TOYS[name].classes)).cumsum(axis=0)
    assert np.ptp(counts, axis=1).max() == 1
    assert toy.task == "classification"


def test_mean_follows_the_paper():
    toy = make_toy("toy-mean", 4000, 100)
    means = toy.bags.means[toy.labels == "plus"]
    assert means.mean(axis=0) == pytest.approx([1, 1], abs=0.08)
    assert np.cov(means.T) == pytest.approx(np.eye(2), abs=0.1)
    assert toy.bags.variances.mean() == pytest.approx(0.1, rel=0.02)


def test_cov_follows_the_paper():
    toy = make_toy("toy-cov", 900, 1000)
    assert toy.bags.means.var(axis=0) == pytest.approx([5, 5], rel=0.15)
    assert toy.bags.variances.mean(axis=0) == pytest.approx([0.005, 0.005], rel=0.01)
    correlations = np.array([np.corrcoef(bag.T)[0, 1] for bag in toy.bags])
    for label, quartiles in (("positive", [0.625, 0.875]), ("negative", [-0.875, -0.625]), ("zero", [0, 0])):
        assert np.quantile(correlations[toy.labels == label], [0.25, 0.75]) == pytest.approx(quartiles, abs=0.04)


def test_mod_has_its_modes_on_a_circle_from_angle_zero():
    toy = make_toy("toy-mod", 3, 20_000)
    for bag, count in zip(toy.bags, (2, 3, 4), strict=True):
        points = (bag - bag.mean(axis=0)) @ [1, 1j]
        gaps = np.abs(points[:, None] - 0.5 * np.exp(2j * np.pi * np.arange(count) / count))
        assert np.bincount(gaps.argmin(axis=1)) / len(bag) == pytest.approx(1 / count, abs=0.02)
        assert np.square(gaps.min(axis=1)).mean() == pytest.approx(2 * 0.01, rel=0.05)


@pytest.mark.parametrize(
    ("name", "n_points", "limit"),
    [("toy-mean", 10, stats.norm.cdf((2 / 1.01) ** 0.5)), ("toy-cov", 30, 0.972), ("toy-cov", 10, 0.868)],
)
def test_bayes_limits(name, n_points, limit):
    toy = make_toy(name, 30_000, n_points)
    accuracy = (bayes_predict(name, toy.bags) == toy.labels).mean()
    assert accuracy == pytest.approx(limit, abs=0.0005 + 3.5 * (limit * (1 - limit) / 30_000) ** 0.5)


def naive_cov(bag):
    """A bag is one Gaussian vector once b is given."""

    def given(b):
        covariance = np.kron(np.eye(len(bag)), [[0.005, b], [b, 0.005]]) + np.kron(
            np.full((len(bag),) * 2, 5), np.eye(2)
        )
        gap = bag.ravel() - 1
        return -(gap @ np.linalg.solve(covariance, gap) + np.linalg.slogdet(covariance)[1]) / 2

    sizes = 0.0025 * (1 + (np.arange(100) + 0.5) / 100)
    return [*(logsumexp([given(sign * b) for b in sizes]) - np.log(100) for sign in (1, -1)), given(0)]


def naive_mod(bag):
    points, steps = bag @ [1, 1j], np.linspace(-0.9, 0.9, 91)
    shifts = points[0] + (steps + 1j * steps[:, None]).ravel()
    totals = []
    for count in (2, 3, 4):
        gaps = points[:, None] - shifts[:, None, None] - 0.5 * np.exp(2j * np.pi * np.arange(count) / count)
        mixture = logsumexp(-(np.abs(gaps) ** 2) / 0.02, axis=2) - np.log(count)
        totals.append(logsumexp(mixture.sum(axis=1) - np.abs(shifts) ** 2 / 2))
    return totals


@pytest.mark.parametrize(("name", "naive"), [("toy-cov", naive_cov), ("toy-mod", naive_mod)])
def test_posteriors_agree_with_brute_force_integration(name, naive):
    bags = stacked(make_toy(name, 1500, 10))
    fast = softmax(TOYS[name].log_likelihoods(bags), axis=1)
    doubtful = fast.max(axis=1).argsort()[:12]
    assert fast[doubtful] == pytest.approx(softmax([naive(bag) for bag in bags[doubtful]], axis=1), abs=0.001)


@pytest.mark.parametrize("name", TOYS)
def test_bayes_takes_bags_of_mixed_sizes(name):
    bags = [bag[: 1 + index % 5] for index, bag in enumerate(make_toy(name, 20).bags)]
    assert list(bayes_predict(name, Bags(bags))) == [bayes_predict(name, Bags([bag]))[0] for bag in bags]


def test_an_unknown_toy_is_refused():
    with pytest.raises(InputError, match="toy-cov"):
        make_toy("toy-var")


def test_modes_follow_the_paper():
    modes = make_modes(3000, 50, max_modes=2, n_features=3)
    assert modes.task == "regression"
    assert set(modes.labels) == {1, 2}
    assert modes.labels.mean() == pytest.approx(1.5, abs=0.04)
    one_mode = 2.5 * 3 / 3 + 0.5  # E[a] r E[A²] + E[B]
    for count, variance in ((1, one_mode), (2, one_mode + 100 / 12 / 2)):
        assert modes.bags.variances[modes.labels == count].mean() == pytest.approx(variance * 49 / 50, rel=0.05)
