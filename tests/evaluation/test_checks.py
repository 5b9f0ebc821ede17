"""Scores with a duller cause than the points: size, batch, covariates and unused columns."""

import numpy as np
import pytest

from tests.evaluation.studies import long_table, moved, noise, quick, row_of
from wdmm_cli import AutoClassifier, Bags, InputError, read_dataset
from wdmm_cli.datasets.given import as_dataset
from wdmm_cli.evaluation.checks import run_checked
from wdmm_cli.evaluation.scoring import Scorer
from wdmm_cli.evaluation.shuffles import site_notes
from wdmm_cli.evaluation.sizes import sizes_vary, with_equal_sizes
from wdmm_cli.evaluation.splits import SplitPlan
from wdmm_cli.learners.selection.methods import make_methods
from wdmm_cli.transforms.size import Size

TWO = np.arange(60) % 2
CASES = np.arange(96) < 48
SITES = np.where(CASES ^ (np.arange(96) % 8 == 0), "north", "south")  # 7 of 8 cases are in the north


def test_bags_of_one_distribution_that_differ_in_size_are_said_to():
    """With fewer points a bag's nearest points lie farther away, which `chamfer` sees."""
    rng = np.random.default_rng(0)
    run = quick([rng.normal(size=(20 + 20 * one, 6)) for one in TWO], TWO, methods="auto", trials=3)
    assert row_of(run, "auto")["accuracy"] > 0.8 and row_of(run, "size-baseline")["accuracy"] == 1
    assert row_of(run, "auto (equal sizes)")["low"] < 0.5
    assert run.findings[0].startswith("Bag size alone") and run.findings[-1].startswith("Nothing but bag size")
    assert "goes with" not in " ".join([*run.findings, *run.summary["finding"]])


def test_what_survives_equal_sizes_is_claimed_and_one_tiny_bag_does_not_set_them():
    sizes = np.r_[1, 100 + 20 * TWO[1:]]
    run = quick(moved(noise(60, sizes), TWO / 2), TWO, trials=3)
    equal = row_of(run, "mean-baseline (equal sizes)")
    assert equal["accuracy"] > 0.9 and equal["bag_size"] == 100 and equal["clear"]
    assert "without the 1 smallest bag," in run.findings[1] and "better than size alone" in run.findings[2]


def test_the_winner_still_pays_for_its_rivals_at_equal_sizes():
    methods = make_methods(["size-baseline", "krr:mean", "svm:mean", "krr:chamfer"], {})
    checked = run_checked(Scorer(SplitPlan(), 1), as_dataset(noise(60, 3 + 20 * TWO), TWO), methods)[1]
    assert {one.name: one.tail for one in checked.equal_sizes}["krr:chamfer (equal sizes)"] == 0.025 / 2


def test_sizes_that_say_nothing_are_not_shown():
    run = quick(moved(noise(60, 5 + np.arange(60) // 2), TWO), TWO, trials=3)
    assert list(run.summary["method"]) == ["mean-baseline"]


def test_total_mass_counts_as_size():
    counts = np.random.default_rng(0).multinomial(100 + 100 * TWO, np.full(8, 1 / 8))
    run = quick(Bags.from_histograms(np.eye(8), counts), TWO, trials=3)
    assert row_of(run, "size-baseline")["accuracy"] == 1 and run.findings[-1].startswith("Nothing but bag size")


def test_equal_sizes_leave_no_trace_of_the_old_ones():
    rng, sizes = np.random.default_rng(0), 30 + 17 * TWO
    for weights in (None, [rng.random(size) for size in sizes]):
        assert not sizes_vary(with_equal_sizes(as_dataset(Bags(noise(60, sizes), weights), TWO), 0))
    counts = rng.multinomial(sizes, np.full(200, 1 / 200))
    thinned = with_equal_sizes(as_dataset(Bags.from_histograms(np.eye(200), counts), TWO), 0).bags
    assert np.ptp(thinned.masses) == 0 and abs(thinned.sizes[::2].mean() - thinned.sizes[1::2].mean()) < 1


def test_a_batch_is_no_finding_but_an_effect_beside_it_is():
    bags = moved(noise(96), 0, 5 * (SITES == "north"))
    assert row_of(quick(bags, CASES, trials=3))["accuracy"] > 0.8
    null = row_of(quick(bags, CASES, batches=SITES, trials=3, permutations=19))
    assert null["low"] < null["chance_accuracy"] == pytest.approx(0.5) and null["p_value"] > 0.05 and not null["clear"]
    real = row_of(quick(moved(bags, 1.5 * CASES), CASES, batches=SITES, trials=3, permutations=19))
    assert real["accuracy"] > 0.8 and real["p_value"] == 0.05 and real["clear"]


def test_a_target_that_follows_the_batch_is_no_finding():
    north = SITES == "north"
    target = 3 * north + np.random.default_rng(1).normal(size=96)
    row = row_of(quick(moved(noise(96), 5 * north), target, batches=SITES, trials=3))
    assert row["r2"] < 0.05 and not row["clear"]


def test_whole_batches_are_held_out_where_there_are_enough():
    bags, batches = moved(noise(60), 2 * TWO), np.arange(60) // 15
    run = quick(bags, TWO, batches=batches, trials=1)
    held_out = run.predictions.query("method == 'mean-baseline (new batches)'")
    assert len(held_out) == 60 and (held_out.groupby("batch")["fold"].nunique() == 1).all()
    assert row_of(run, "mean-baseline (new batches)")["clear"]
    assert "3 or more batches" in quick(bags, TWO, batches=batches // 2, trials=1).about["notes"][0]


@pytest.mark.parametrize("labels", [TWO, np.arange(60) % 6 + 0.5])
def test_a_wholly_confounded_label_is_refused(labels):
    with pytest.raises(InputError, match="wholly confounded"):
        quick(noise(60), labels, batches=np.arange(60) % 6)


@pytest.mark.parametrize("adds", [False, True])
def test_the_bags_are_credited_only_with_what_they_add_to_the_covariates(adds):
    age, other = np.random.default_rng(1).normal(size=(2, 120))
    run = quick(moved(noise(120), age, adds * 2 * other), age + other > 0, covariates={"age": age})
    row, baseline = row_of(run), row_of(run, "covariates-baseline")
    assert baseline["clear"] and row["gain"] == pytest.approx(row["accuracy"] - baseline["accuracy"])
    assert (row["gain_low"] > 0) == row["clear"] == adds == ("add nothing" not in run.findings[-1])
    assert row["gain_high"] - row["gain_low"] < 0.3


def test_an_unused_column_that_predicts_as_well_is_named():
    rng, bags = np.random.default_rng(1), moved(noise(96), 0, 5 * (SITES == "north"))
    table = long_table(bags, label=CASES, site=SITES, sex=rng.choice(["f", "m"], 96), height=rng.normal(size=96))
    said = quick(read_dataset(table, group="none", features="x,y"), trials=3).findings[-1]
    assert '"site"' in said and "--batch" in said and "sex" not in said and "height" not in said
    table["x"] += 3 * table["label"]
    assert "site" not in " ".join(quick(read_dataset(table, group="none", features="x,y"), trials=3).findings)


@pytest.mark.parametrize("closed", [False, True])
def test_graphs_are_not_cut_but_must_add_to_their_size(closed):
    nx = pytest.importorskip("networkx")
    sizes = 5 + 18 * TWO + np.arange(60)
    graphs = [
        (nx.cycle_graph if one and closed else nx.path_graph)(int(size)) for one, size in zip(TWO, sizes, strict=True)
    ]
    run = quick(graphs, TWO, methods="auto" if closed else "mean-baseline", trials=3)
    assert run.about["clear"] == closed and set(run.summary["check"]) == {""}
    assert run.findings[0].startswith("Bag size alone") and "Over size-baseline" in " ".join(run.findings)
    with pytest.raises(InputError, match="cannot be cut"):
        quick(graphs, TWO, bag_sizes=4)


PADS = {
    "tiled": lambda bag, rng: (np.resize(bag, (40, 6)), np.ones(40)),
    "resampled": lambda bag, rng: (rng.permutation(np.r_[bag, rng.choice(bag, 40 - len(bag))]), np.ones(40)),
    "zeros": lambda bag, rng: (np.r_[bag, np.zeros((40 - len(bag), 6))], np.ones(40)),
    "weightless": lambda bag, rng: (np.resize(bag, (40, 6)), (np.arange(40) < len(bag)) / len(bag)),
}


def padded(kind):
    rng = np.random.default_rng(0)
    return Bags(*zip(*(PADS[kind](rng.normal(size=(20 + 20 * one, 6)), rng) for one in TWO), strict=True))


@pytest.mark.parametrize("kind", PADS)
def test_padding_does_not_hide_a_bags_size(kind):
    run = quick(padded(kind), TWO, trials=3)
    assert row_of(run, "size-baseline")["accuracy"] == 1 and run.findings[-1].startswith("Nothing but bag size")
    equal = with_equal_sizes(as_dataset(padded(kind), TWO), 0)
    assert set(equal.bags.sizes) == {20} and not sizes_vary(equal) and np.ptp(equal.bags.weights) < 1e-12


def test_the_search_does_not_take_padding_for_shape():
    assert "size alone" in AutoClassifier(random_state=0).fit(padded("tiled"), TWO).summary_


def test_the_number_of_distinct_points_is_no_size_in_discrete_data():
    rng, grid = np.random.default_rng(0), np.arange(50.0)
    cohorts = {
        "counts": [rng.poisson(2 + 9 * one, (80, 2)) for one in TWO],
        "sparse counts": [rng.poisson(0.02 + 0.05 * one, (80, 30)) for one in TWO],
        "categories": [np.eye(30)[rng.integers(5 + 25 * one, size=40)] for one in TWO],
        "rounded, far apart": [rng.normal(1000 * bag, 5 + 9 * one, 200).round() for bag, one in enumerate(TWO)],
        "rounded finely": [rng.normal(0, 1 + one, (300, 2)).round(1) for one in TWO],
        "rain": [rng.exponential(size=90) * (rng.random(90) < 0.3 + 0.4 * one) for one in TWO],
        "bins": Bags([grid] * 60, [np.exp(-grid / 9) * (grid < 20 + 20 * one) / (1 + one) for one in TWO]),
        "pixels": Bags([grid] * 60, [rng.random(50) < 0.3 + 0.4 * one for one in TWO]),
    }
    assert [name for name, bags in cohorts.items() if Size.fit(Bags(bags)).finds_padding] == []


def test_a_few_large_mixed_groups_are_pointed_to_batch():
    sites = np.arange(60) // 15
    assert "--batch" in quick(noise(60), TWO, groups=sites, trials=1, permutations=1).about["notes"][0]
    assert not site_notes(as_dataset(noise(60), TWO, groups=np.arange(60) // 2))
    assert not site_notes(as_dataset(noise(60), sites % 2, groups=sites))
