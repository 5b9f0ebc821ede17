"""`explain`: its scores against plain removal, and what it names in every kind of model."""

import numpy as np
import pandas as pd
import pytest

from tests.learners.problems import trained
from wdmm_cli import Bags, DistributionRidge, InputError, explain, feature_importances, load_model, point_scores
from wdmm_cli.learners.model.explanation.populations import traced

TWO = np.arange(24) % 2


def planted(counts, size=400, width=3, seed=0):
    """Normal points, of which each bag's first few are high in the first two features."""
    bags = np.random.default_rng(seed).normal(size=(len(counts), size, width))
    bags[..., :2] += 5 * (np.arange(size) < np.c_[counts])[..., None]
    return bags


def fitted(name, bags, labels, **options):
    return trained(name, Bags(bags), labels, len(labels) - 2, alone=True, **options)[0]


@pytest.mark.parametrize("metric", ["mean", "moments", "energy"])
@pytest.mark.parametrize("size", [5, 400])
def test_scores_follow_the_fall_without_each_point(metric, size):
    rng = np.random.default_rng(0)
    bags = rng.normal(rng.normal(size=(31, 1, 2)), rng.uniform(1, 2, (31, 1, 1)), (31, size, 2))
    model = DistributionRidge(metric=metric).fit(bags[1:], (bags.mean(axis=1)[:, 0] + bags.std(axis=1)[:, 1])[1:])
    falls = model.predict(bags[:1]) - model.predict([np.delete(bags[0], row, axis=0) for row in range(size)[:60]])
    scores = point_scores(model, bags[:1])[:60]
    if size == 5:
        np.testing.assert_allclose(scores, falls, rtol=1e-4, atol=1e-6)
    assert np.corrcoef(scores, falls)[0, 1] > 0.9 and 0.7 < scores.std() / falls.std() < 1.3


def test_points_that_score_high_in_every_bag_alike_are_not_named():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(24, 200, 3))
    points[:, :80, 0] += 8
    points[1::2, -6:, 1] += 8
    bags = Bags(points)
    rates = (bags.points[:, 0] > 4) + 3.0 * (bags.points[:, 1] > 4)
    among, leanings = (TWO == 1).repeat(200), TWO + rng.normal(0, 0.1, 24)
    assert traced(bags, rates, among, None)[0].features == (0,)
    assert traced(bags, rates, among, leanings)[0].features == (1,)
    assert traced(bags, rates, among, rng.permutation(leanings)) is None


@pytest.mark.parametrize("name", ["populations", "pooled-score", "sw-krr"])
def test_a_planted_population_is_named_counted_and_scored(name):
    model, bags = fitted(name, planted(12 * TWO), np.where(TWO, "ill", "well")), planted([12, 0, 12, 0], seed=1)
    found = explain(model, bags, towards="ill")
    best = found.populations.iloc[0]
    assert best["towards"] == "ill" and best["description"].startswith(("1 >", "2 >"))
    assert (found.populations["towards"] == "ill").sum() == 1
    np.testing.assert_allclose(found.frequencies["frequency"][:4], [0.03, 0, 0.03, 0], atol=0.016)
    scores = found.points["score"].to_numpy().reshape(4, -1)
    assert (np.argsort(-scores[::2], axis=1)[:, :12] < 12).mean() > 0.85
    assert found.features["feature"].iloc[0] != "3" and found.predictions.tolist() == ["ill", "well"] * 2
    np.testing.assert_allclose(point_scores(model, bags, 2).reshape(4, -1), scores * [[1], [-1], [1], [-1]])


def test_each_of_three_classes_can_be_scored_towards():
    labels, bags = np.arange(32) % 3, np.random.default_rng(0).normal(size=(32, 30, 3))
    bags[np.arange(32), :4, labels] += 6
    model = fitted("mean-baseline", bags, labels, grids={"lam": [0.01]})
    mixed = np.vstack((6 * np.eye(3), np.zeros((9, 3))))
    assert [point_scores(model, [mixed], towards=label).argmax() for label in range(3)] == [0, 1, 2]
    with pytest.raises(InputError, match=r'no class "7".* 0, 1, 2'):
        point_scores(model, [mixed], towards=7)


def test_the_few_telling_features_of_many_are_singled_out():
    rng = np.random.default_rng(0)
    bags = rng.normal(size=(62, 4, 300)) + 0.2 * rng.normal(size=(62, 1, 300))
    bags[1::2, :, [17, 250]] += 4
    importances = feature_importances(fitted("mean-baseline", bags, np.arange(62) % 2), bags)
    assert set(np.argsort(-importances)[:2]) == {17, 250}


def cells(counts, tube="T", seed=0):
    """Raw intensities, in which a tenth of the points are debris with a low FSC."""
    bags = planted(counts, 200, seed=seed)
    frame = pd.DataFrame(150 * np.sinh(bags.reshape(-1, 3)), columns=["CD4", "CD8", "FSC"])
    frame["FSC"] = np.where(frame.index % 10 == 3, -5000, frame["FSC"].clip(-1000))
    patients = np.arange(len(counts)).repeat(200)
    return frame.assign(bag=[f"{tube}{patient}" for patient in patients], label=np.asarray(counts)[patients] > 0)


def test_points_keep_their_rows_and_levels_their_units_through_gates_and_arcsinh(wdmm):
    table = cells(20 * TWO)
    table.to_csv("cells.csv", index=False)
    wdmm("fit", "cells.csv", "--method", "populations", "--gate", "FSC:-2000:", "--arcsinh", 150, "--out", "m.wdmm")
    said = wdmm("explain", "m.wdmm", "cells.csv", "--towards", "True", "--out", "points.csv").stdout
    points, best = pd.read_csv("points.csv"), pd.read_csv("points-populations.csv").iloc[0]
    assert best["description"] in said and not (points["point"] % 10 == 3).any()
    assert (points.query("bag == 'T1'").nlargest(16, "score")["point"] < 20).all()
    gated = table.query("FSC > -2000")
    shares = gated.eval(best["description"].replace(", ", " and ")).groupby(gated["bag"]).mean()
    found = pd.read_csv("points-bags.csv").query("population == 'P1'").set_index("bag")["frequency"]
    np.testing.assert_allclose(found[shares.index], shares, atol=0.006)
    raw = [bag[["FSC", "CD8", "CD4"]] for _, bag in table.groupby("bag", sort=False)]
    scores = point_scores(load_model("m.wdmm"), raw, towards=True)
    assert not scores[3::10].any()
    np.testing.assert_allclose(np.delete(scores, np.s_[3::10]), points["score"], atol=1e-6)


def test_survival_with_panels_and_covariates(wdmm):
    rng = np.random.default_rng(0)
    counts, age = rng.integers(40, size=30), rng.uniform(20, 80, 30)
    tubes = [cells(0 * counts, "T", 1), cells(counts, "B")[: 28 * 200].rename(columns={"CD4": "CD19"})]
    table = pd.concat(tubes).assign(group=lambda rows: rows["bag"].str[1:].astype(int))
    table = table.assign(tube=table["bag"].str[0], age=age[table["group"]], seen=table["group"] % 5 > 0)
    table.assign(label=np.exp(5 - counts / 10 - age / 40)[table["group"]]).to_csv("cells.csv", index=False)
    options = "--panel", "tube", "--event", "seen", "--covariates", "age", "--arcsinh", 150
    wdmm("fit", "cells.csv", "--method", "populations", *options, "--out", "m.wdmm")
    wdmm("explain", "m.wdmm", "cells.csv", "--out", "points.csv")
    points, features = pd.read_csv("points.csv"), pd.read_csv("points-features.csv")
    best = pd.read_csv("points-populations.csv").iloc[0]
    assert points["panel"].value_counts().to_dict() == {"T": 6000, "B": 5600}
    assert best["panel"] == "B" and (best["towards"] == "higher risk") == (">" in best["description"])
    assert features["panel"][0] in ("B", "covariates") and features.set_index("feature")["importance"]["age"] > 0
    assert "number" in wdmm("explain", "m.wdmm", "cells.csv", "--towards", "x", "--out", "p.csv", fails=True).stderr
