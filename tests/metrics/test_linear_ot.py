import numpy as np
import ot
import pytest
from scipy.spatial.distance import cdist

from wdmm_cli import Bags, pairwise_distances
from wdmm_cli.errors import InputError
from wdmm_cli.metrics.linear_ot import LinearOT


def random_bags(n_features, sizes=(1, 5, 12, 12, 40, 90)):
    rng = np.random.default_rng(0)
    points = [rng.normal(rng.normal(), rng.uniform(0.5, 2), (size, n_features)) for size in sizes]
    return Bags(points, [rng.random(size) if index % 2 else None for index, size in enumerate(sizes)])


@pytest.mark.parametrize("n_features", [1, 2, 20])
def test_agrees_with_projections_of_pots_plans(n_features):
    bags, reference = random_bags(n_features), np.random.default_rng(1).normal(3, 1, (12, n_features))
    images = [
        12 * ot.emd(np.full(12, 1 / 12), weights.copy(), cdist(reference, points, "sqeuclidean")) @ points
        for points, weights in zip(bags, bags.split(bags.weights), strict=True)
    ]
    vectors = np.reshape(images, (len(bags), -1)) / np.sqrt(12)
    found = pairwise_distances(bags, metric="linear-ot", reference=reference)
    np.testing.assert_allclose(found, cdist(vectors, vectors), rtol=1e-9)


def test_equals_w2_for_shifted_and_rescaled_references():
    reference = np.random.default_rng(0).normal(size=(25, 3))
    bags = [reference * scale + shift for scale, shift in ((1, 0), (2, 1), (0.3, -4))]
    found = pairwise_distances(bags, metric="linear-ot", reference=reference)
    np.testing.assert_allclose(found, pairwise_distances(bags), rtol=1e-9)


def test_long_bags_on_lines_agree_with_the_general_solver():
    rng = np.random.default_rng(0)
    lines = [rng.normal(size=(1200, 1)) * direction + 3 for direction in ([1, 0], [-0.6, 0.8])]
    bent = [line + rng.normal(0, 1e-10, line.shape) for line in lines]
    found = pairwise_distances(lines, bent, metric="linear-ot", size=35)
    assert found.diagonal().max() < 1e-7 and found[0, 1] > 0.5


def test_a_lattice_bag_does_not_depend_on_its_order():
    rng = np.random.default_rng(0)
    lattice = np.argwhere(np.ones((6, 6))).astype(float)
    assert pairwise_distances([rng.permutation(lattice) for _ in range(4)], metric="linear-ot").max() < 1e-12


@pytest.mark.parametrize("n_features", [1, 2])
def test_a_far_outlier_leaves_the_other_points_in_order(n_features):
    bags = [np.outer(values, np.eye(n_features)[0]) for values in ([2, 1e9, 0, 1], [1, 2, 3, 1e9])]
    assert pairwise_distances(bags, metric="linear-ot", size=40)[0, 1] ** 2 == pytest.approx(0.75, rel=1e-5)


def test_the_reference_does_not_depend_on_the_order_of_the_bags():
    bags = random_bags(3)
    np.testing.assert_array_equal(LinearOT().fit(bags).reference, LinearOT().fit(bags[::-1]).reference)


def test_the_reference_has_the_median_size_within_limits_unless_told():
    for sizes, expected in (((3, 4), 30), ((40, 50, 900), 50), ((700,), 300)):
        assert LinearOT().fit(random_bags(2, sizes)).reference.shape == (expected, 2)
    assert LinearOT(size=7).fit(random_bags(2)).reference.shape == (7, 2)


def test_a_reference_fitted_on_identical_points_still_sees_shapes():
    metric = LinearOT().fit(Bags([np.ones((4, 2))]))
    found = pairwise_distances([[[0, 0]], [[0, 1], [0, -1]]], metric=metric)
    assert found[0, 1] == pytest.approx(1)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"size": 0}, "size is 0"),
        ({"size": 2.5}, "whole number"),
        ({"reference": [[0, np.nan]]}, "finite points"),
        ({"reference": "normal"}, "finite points"),
        ({"reference": np.eye(3)}, "3 features, but the bags have 2"),
    ],
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(InputError, match=message):
        pairwise_distances(random_bags(2), metric="linear-ot", **params)
