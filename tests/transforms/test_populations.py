"""Gates and neighbourhoods: counting against plain NumPy, and finding what was planted."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from wdmm_cli import parallel
from wdmm_cli.bags import Bags
from wdmm_cli.transforms.arcsinh import Arcsinh
from wdmm_cli.transforms.base import Lesson
from wdmm_cli.transforms.populations import census as census_module
from wdmm_cli.transforms.populations.atlas import Atlas
from wdmm_cli.transforms.populations.census import Census
from wdmm_cli.transforms.populations.describe import distinct, outline, words
from wdmm_cli.transforms.populations.finder import PopulationFinder
from wdmm_cli.transforms.populations.levels import N_LEVELS, cutting_levels
from wdmm_cli.transforms.populations.shapes import Ball, Box, Cluster, frequencies

COUNT, TAUGHT = 48, np.arange(30)
TWO = np.arange(COUNT) % 2


def planted(shares, shifts, size=1000, seed=0):
    """Normal points, of which each bag's `shares` are moved by `shifts`."""
    rng, shifts = np.random.default_rng(seed), np.vstack((shifts, np.zeros(np.shape(shifts)[-1])))
    moves = [shifts.repeat(rng.multinomial(size, [*row, 1 - sum(row)]), axis=0) for row in np.c_[shares]]
    return Bags([rng.normal(move + rng.normal(0, 0.05, shifts.shape[1])) for move in moves])


def taught(bags, targets):
    """The transform, and a linear fit's outputs for the bags that it was not taught."""
    step, mapped = PopulationFinder(bags, 0).find(Lesson(TAUGHT, targets[TAUGHT], TAUGHT))
    np.testing.assert_allclose(mapped.table, step(bags).table, rtol=0.02)
    points = mapped.table - mapped.table[TAUGHT].mean(axis=0)
    known = points[TAUGHT]
    return step, points[len(TAUGHT) :] @ np.linalg.solve(
        known.T @ known + np.eye(len(known.T)), known.T @ targets[TAUGHT]
    )


@pytest.mark.parametrize("seed", range(3))
def test_counts_equal_the_points_in_each_gate(seed):
    rng = np.random.default_rng(seed)
    bags = Bags([rng.normal(size=(size, 3)).round(seed) for size in (1, 63, 64, 65, 700, 9000)])
    census = Census(bags, 0)
    gates, conditions = rng.integers(-1, len(census.features), (5, 2)), rng.integers(len(census.features), size=7)
    boxes = [[census.gate((*gate[gate >= 0], last)) for last in conditions] for gate in gates]
    naive = [[[box.holds(bag).sum() for bag in bags] for box in row] for row in boxes]
    np.testing.assert_array_equal(census.count(gates, conditions), naive)


def test_the_atlas_holds_each_populations_root_frequency():
    bags = planted(np.zeros(6), np.zeros(4))
    atlas = Atlas(bags, 0)
    rows = [*range(0, len(atlas.roots), 97), len(atlas.gates), *range(len(atlas.roots) - 9, len(atlas.roots))]
    populations = [atlas.population(atlas.key(row)) for row in rows]
    assert {type(one) for one in populations} == {Box, Ball, Cluster}
    np.testing.assert_allclose(atlas.roots[rows] ** 2 - atlas.offset, frequencies(populations, bags).T, atol=1e-6)


def test_levels_are_round_and_keep_ties_on_one_side():
    rng = np.random.default_rng(0)
    assert cutting_levels(np.full(50, 3.0)).size == 0
    assert cutting_levels(rng.integers(2, size=500)).tolist() == [0.5]
    skewed = rng.lognormal(5, 2, 20_000)
    levels = cutting_levels(skewed)
    assert len(levels) == N_LEVELS and (levels < np.median(skewed)).sum() >= 3
    assert all(float(f"{level:.3g}") == level for level in levels)


@pytest.mark.parametrize(
    ("shares", "shift"),
    [
        pytest.param(0.02 * TWO, [3, 3, 0, 0, 0], id="enriched"),
        pytest.param(0.02 * (1 - TWO), [3, 3, 0, 0, 0], id="depleted"),
        pytest.param(0.02 * TWO, [-3, -3, 0, 0, 0], id="low values"),
        pytest.param(0.02 * TWO, [3, -3, *[0] * 78], id="two of eighty features"),
    ],
)
def test_a_planted_population_is_found_and_named(shares, shift):
    bags = planted(shares, shift)
    step, outputs = taught(bags, np.eye(2)[TWO])
    assert roc_auc_score(TWO[len(TAUGHT) :], outputs[:, 1]) == 1
    box, _ = outline(bags, step.populations[0].holds(bags.table))
    assert {(0, shift[0] > 0), (1, shift[1] > 0)} <= set(zip(box.features, box.above, strict=True))


def test_a_small_shift_in_every_feature_is_no_gate():
    step, outputs = taught(planted(0.02 * TWO, np.resize([1.1, -1.1], 40)), np.eye(2)[TWO])
    assert not isinstance(step.populations[0], Box)
    assert roc_auc_score(TWO[len(TAUGHT) :], outputs[:, 1]) == 1


def test_each_of_three_classes_gets_its_population():
    targets = np.eye(3)[np.arange(COUNT) % 3]
    _, outputs = taught(planted(0.03 * targets[:, 1:], [[3, 3, 0, 0], [0, 0, 3, -3]]), targets)
    np.testing.assert_array_equal(outputs.argmax(axis=1), targets[len(TAUGHT) :].argmax(axis=1))


def test_a_number_that_rests_on_two_populations_gets_both():
    shares = np.random.default_rng(0).uniform(0.02, 0.2, (COUNT, 2))
    target = shares @ [[1.0], [-0.6]]
    _, outputs = taught(planted(shares, [[5, 5, 0, 0], [0, 0, 5, 5]]), target)
    assert np.corrcoef(outputs[:, 0], target[len(TAUGHT) :, 0])[0, 1] > 0.95  # the first alone gives 0.86


def test_weights_count_as_copies():
    rng = np.random.default_rng(0)
    support = rng.normal(size=(60, 2))
    counts = rng.poisson(20 * (1 + np.outer(TWO, (support > 0.5).all(axis=1))))
    step, outputs = taught(Bags.from_histograms(support, counts), np.eye(2)[TWO])
    assert roc_auc_score(TWO[len(TAUGHT) :], outputs[:, 1]) == 1
    copies = Bags([support.repeat(row, axis=0) for row in counts])
    np.testing.assert_allclose(step(Bags.from_histograms(support, counts)).table, step(copies).table)


def test_the_largest_bags_are_thinned_to_the_memory_limit(monkeypatch):
    monkeypatch.setattr(census_module, "MOST_BYTES", 2 * N_LEVELS * 2100 // 8)
    census = Census(Bags([np.random.default_rng(0).normal(size=(size, 2)) for size in (100, 5000, 9000)]), 0)
    assert census.sizes.tolist() == [100, 1000, 1000] and not census.exact


def test_a_lesson_depends_on_no_other_and_counts_units():
    bags = planted(0.02 * TWO[:12], [3, 3, 0])
    finder, rows, targets = PopulationFinder(bags[np.r_[:12, 0, 0]], 0), np.arange(12), np.eye(2)[TWO[:12]]
    first = finder.find(Lesson(rows, targets, rows))[0]
    finder.find(Lesson(rows, np.eye(2)[rows // 6], rows))
    assert finder.find(Lesson(rows, targets, rows))[0].key == first.key
    units = np.r_[:12, 0, 0]
    np.testing.assert_allclose(finder.find(Lesson(np.arange(14), targets[units], units))[0].says, first.says, rtol=1e-3)


@pytest.mark.parametrize("points", [np.ones((6, 5, 2)), np.arange(6.0).reshape(6, 1, 1)])
def test_bags_with_next_to_nothing_in_them_give_finite_points(points):
    step, mapped = PopulationFinder(Bags(points), 0).find(Lesson(np.arange(6), np.eye(2)[TWO[:6]], np.arange(6)))
    assert np.isfinite(mapped.table).all()
    np.testing.assert_allclose(step(Bags(points)).table, mapped.table)


def test_borrowed_cores_change_no_count(monkeypatch):
    bags = Bags(np.random.default_rng(0).normal(size=(7, 900, 3)))
    alone = Atlas(bags, 0).roots
    for module in (parallel, census_module):
        monkeypatch.setattr(module, "WORTH_THREADS", 2000)
    with parallel.lending(2):
        np.testing.assert_array_equal(Atlas(bags, 0).roots, alone)


def test_an_outline_recovers_a_rare_gate():
    bags = Bags([np.random.default_rng(0).normal(size=(60_000, 6))])
    box, match = outline(bags, Box((1, 3, 4), (1.0, -1.0, 1.0), (True, False, True)).holds(bags.table))
    assert (box.features, box.above) == ((1, 3, 4), (True, False, True)) and match > 0.8


def test_levels_are_worded_in_the_files_own_units():
    bags = Bags([np.full((1, 2), 3.0)]).replaced(features=("CD4", "FSC"), steps=(Arcsinh((150.0, 0.0)),))
    assert words(Box((0, 1), (2.0, 41500.0), (True, False)), bags) == "CD4 > 544, FSC < 41500"


def test_categories_are_worded_by_their_names():
    bags = Bags.from_histograms(np.eye(3), [[1, 2, 3]]).replaced(features=("B", "T", "NK"))
    assert words(Box((0, 2), (0.5, 0.5), (False, True)), bags) == "NK"
    assert words(Box((0, 1), (0.5, 0.5), (False, False)), bags) == "not B, not T"


def test_a_population_that_repeats_an_earlier_one_is_not_distinct():
    spans = {"first": (0, 4, 1), "inside": (0, 1, 1), "opposed": (0, 1, -1), "empty": (0, 0, 1), "round": (0, 9, 1)}
    spans |= {"other": (50, 52, 1), "far larger": (0, 45, 1)}
    rows = np.arange(60)
    found = distinct(
        ((name, (low <= rows) & (rows < high), np.array([sign])) for name, (low, high, sign) in spans.items()),
        9,
    )
    assert found == [["first", "inside", "round"], ["opposed"], ["other"], ["far larger"]]
