import pickle

import numpy as np
import pytest

from wdmm_cli import Bags, InputError


@pytest.fixture(params=["points", "histograms"])
def bags(request):
    rng = np.random.default_rng(0)
    if request.param == "histograms":
        return Bags.from_histograms(rng.normal(size=(6, 2)), np.triu(rng.integers(1, 9, size=(5, 6))))
    return Bags([rng.normal(size=(size, 2)) for size in (3, 1, 4, 2, 5)], [None, [2], [1, 0, 3, 4], None, None])


def weighted(bags):
    return [(points.tolist(), weights.tolist()) for points, weights in zip(bags, bags.split(bags.weights), strict=True)]


def test_lists_arrays_and_lines_make_the_same_bags():
    array = np.arange(6).reshape(2, 3, 1)
    forms = [array, list(array), array[:, :, 0].tolist(), Bags(array), array.astype(np.float32)]
    assert [weighted(Bags(form)) for form in forms] == [
        [([[0], [1], [2]], [1 / 3] * 3), ([[3], [4], [5]], [1 / 3] * 3)]
    ] * 5


def test_bags_are_a_read_only_copy():
    array = np.zeros((2, 3, 1))
    bags = Bags(array)
    array += 1
    assert not bags.points.any()
    with pytest.raises(ValueError, match="read-only"):
        bags[0][0] = 1


def test_counts_huge_masses_and_float32_become_weights():
    bags = Bags([[0, 1], [0, 1], range(5)], [[3, 1], [1e308, 1e308], np.full(5, 0.2, np.float32)])
    assert bags.weights.tolist() == [0.75, 0.25, 0.5, 0.5, *[0.2] * 5]


@pytest.mark.parametrize(
    ("points", "weights", "message"),
    [
        ([0, np.nan], None, "bag 1 holds nan"),
        ([0, np.inf], None, "bag 1 holds inf"),
        ([], None, "bag 1 is empty"),
        ([0, 1], [0, 0], "bag 1 has only zero weights"),
        ([0, 1], [2, -1], "bag 1 has the weight -1"),
        ([0, 1, 2], [1, 1], "bag 1 has 3 points but 2 weights"),
        ([[0, 1]], None, "bag 1 has 2 features"),
        (["a"], None, "bag 1 is not an array of real numbers"),
        ([1j], None, "bag 1 is not an array of real numbers"),
    ],
)
def test_a_bad_bag_is_named(points, weights, message):
    with pytest.raises(InputError, match=message):
        Bags([[5, 6], points], [None, weights])


@pytest.mark.parametrize("given", [[], np.zeros((4, 2)), "bags.csv", None])
def test_what_is_no_collection_of_bags_is_refused(given):
    with pytest.raises(InputError):
        Bags(given)


@pytest.mark.parametrize("index", [slice(1, 4), [4, 0, 0], np.arange(5) % 2 == 0, slice(None, None, -1)])
def test_a_selection_keeps_points_weights_and_digests(bags, index):
    chosen = np.arange(5)[index]
    assert weighted(bags[index]) == weighted(bags[index, ...]) == [weighted(bags)[position] for position in chosen]
    np.testing.assert_array_equal(bags[index].digests, bags.digests[chosen])


def test_digests_tell_points_weights_and_shapes_apart():
    variants = [Bags([[0, 1]]), Bags([[0, 2]]), Bags([[0, 1]], [[1, 2]]), Bags([[[0, 1]]])]
    variants += [Bags.from_histograms(support, [[1, 1]]) for support in ([0, 3], [0, 4])]
    assert len({bags.digests[0] for bags in variants}) == 6
    assert Bags([[0, 1]], [[7, 7]]).digests == variants[0].digests


def test_moments_are_weighted(bags):
    for index, weights in enumerate(bags.split(bags.weights)):
        np.testing.assert_allclose(bags.means[index], weights @ bags[index])
        np.testing.assert_allclose(bags.variances[index], weights @ (bags[index] - bags.means[index]) ** 2, atol=1e-15)


def test_the_location_weight_moves_means_and_keeps_shapes(bags):
    np.testing.assert_allclose(bags.relocated(0.25).means, bags.means / 2)
    np.testing.assert_allclose(bags.relocated(0).variances, bags.variances, atol=1e-15)


def test_weightless_points_can_be_dropped():
    assert weighted(Bags([[0, 5, 1], [2]], [[1, 0, 1], [1]]).positive()) == [([[0], [1]], [0.5, 0.5]), ([[2]], [1])]


def test_bags_survive_storage_and_travel_bit_for_bit(bags):
    for copy in (Bags.from_arrays(bags.to_arrays()), pickle.loads(pickle.dumps(bags))):
        np.testing.assert_array_equal(copy.digests, bags.digests)
        assert not copy.weights.flags.writeable


def test_stored_arrays_that_do_not_fit_are_refused(bags):
    with pytest.raises(InputError, match="do not fit"):
        Bags.from_arrays(bags.to_arrays() | {"table": bags.to_arrays()["table"][:-1]})
