import networkx as nx
import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import special_ortho_group

from tests.learners.problems import problem_of, task_of, trained
from wdmm_cli import Bags, load_model, save_model
from wdmm_cli.errors import InputError
from wdmm_cli.learners.selection.attempts import Attempts
from wdmm_cli.learners.selection.averaging import average
from wdmm_cli.learners.selection.methods import make_methods
from wdmm_cli.learners.selection.search import explore
from wdmm_cli.metrics.registry import make_metric
from wdmm_cli.transforms.registry import transform_name


def shares_of(noises, n_bags, n_groups=None):
    """Of regressors whose errors are one shared noise, scaled."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=n_bags)
    outputs = values + np.outer(noises, rng.normal(size=n_bags))
    return average(outputs[:, :, None], task_of(values, np.arange(n_bags) % (n_groups or n_bags)), 0)[0]


def test_few_bags_share_among_near_ties_and_many_bags_choose():
    assert (shares_of([1, 1.02, 1.04], 30) > 0.2).all()
    assert shares_of([1, 1.02, 1.04], 3000)[0] > 0.95


@pytest.mark.parametrize("n_groups", [2, 30])
def test_a_clearly_worse_model_gets_no_share(n_groups):
    assert list(shares_of([1, 10], 30, n_groups)) == [1, 0]


def test_perfect_models_are_no_trouble():
    assert list(shares_of([1, 0], 30)) == [0, 1]


@pytest.mark.parametrize("floor", [0, 10])
def test_scans_in_any_pose_are_told_apart(floor):
    """A sphere, and the six points where it meets the axes, have the same mean and covariance."""
    rng, labels, bags = np.random.default_rng(0), np.arange(130) % 2, []
    for label in labels:
        points = (
            np.eye(3)[rng.integers(3, size=60)] * rng.choice([-1, 1], (60, 1)) if label else rng.normal(size=(60, 3))
        )
        points = points / np.linalg.norm(points, axis=1, keepdims=True) + rng.normal(0, 0.15, (60, 3))
        bags.append(points @ special_ortho_group.rvs(3, random_state=rng) + rng.normal(0, [floor, floor, 0]))
    model, scores = trained("auto", Bags(bags), labels, 30)
    assert model.parts[0].members[0].params["metric"] == "intrinsic"
    assert (model.readout.predictions(scores) == labels[30:]).mean() > 0.95


def test_few_templates_keep_only_the_metrics_that_are_needed(cov):
    few, full = (trained("auto", cov.bags, cov.labels, 150, templates=count)[0] for count in (15, None))
    assert {member.params["metric"] for member in few.parts[0].members} == {"moments"}
    assert len(full.parts[0].needs) > len(few.parts[0].needs)


def test_auto_finds_that_shape_matters_and_says_so(cov):
    model, scores = trained("auto", cov.bags, cov.labels, 90)
    assert model.summary.startswith("The label goes with how a bag's points are spread, more than")
    assert (model.readout.predictions(scores) == cov.labels[90:]).mean() > 0.93


def test_auto_seldom_finds_anything_in_noise():
    rng = np.random.default_rng(0)
    fits = [trained("auto", Bags(rng.normal(size=(80, 6, 2))), np.arange(80) % 2, 40) for _ in range(12)]
    assert sum("cannot rule out luck" in model.summary for model, _ in fits) >= 11
    assert np.mean([softmax(scores, axis=1).max(axis=1) for model, scores in fits]) < 0.56


@pytest.mark.parametrize("place", [0, 319])
def test_one_large_bag_counts_against_the_budget_wherever_it_is(place):
    rng = np.random.default_rng(0)
    bags = Bags([rng.normal(size=(10**6 if index == place else 5, 2)) for index in range(320)])
    problem = problem_of(bags, np.arange(320) % 2)
    assert not Attempts(make_methods(["auto"], {})[0], problem, 320).pay(make_metric("wasserstein", p=2), bags)


def steps_of(model):
    """Those of the member with the largest share."""
    return model.parts[0].members[0].params.get("steps", "")


def test_one_direction_among_many_is_found():
    rng, labels = np.random.default_rng(0), np.arange(140) % 2
    points = rng.normal(size=(140, 40, 12))
    points[labels == 1, :, 0] = rng.choice([-0.95, 0.95], (70, 40)) + rng.normal(0, 0.31, (70, 40))
    model, scores = trained("auto", Bags(points @ special_ortho_group.rvs(12, random_state=0)), labels, 60)
    assert steps_of(model) == "projection"
    assert (model.readout.predictions(scores) == labels[60:]).mean() > 0.95


def test_a_rare_population_sets_a_number_in_bags_that_are_sampled_for_the_other_views():
    rng = np.random.default_rng(0)
    counts, points = rng.integers(0, 30, 36), rng.normal(size=(36, 3000, 3)) + rng.normal(0, 0.1, (36, 1, 3))
    points[np.arange(3000) < counts[:, None]] = rng.normal([3, -3, 3], 0.2, (counts.sum(), 3))
    model, scores = trained("auto", Bags(points.astype(np.float32)), counts * 1.0, 20, effort=0.3)
    assert steps_of(model) == "frequencies"
    assert np.corrcoef(scores[:, 0], counts[20:])[0, 1] > 0.9


def test_counts_are_learned_by_their_log_ratios():
    """A rare kind tells, while the common kinds vary widely."""
    rng, labels = np.random.default_rng(0), np.arange(120) % 2
    odds = rng.lognormal(0, [1.5, 1.5, 1.5, 0.2, 0.2, 0.2], (120, 6)) * [100, 100, 100, 1, 1, 1]
    odds[:, 3] *= 1 + 2 * labels
    counts = rng.multinomial(50_000, odds / odds.sum(axis=1, keepdims=True))
    model, scores = trained("auto", Bags.from_histograms(np.eye(6), counts), labels, 60)
    assert steps_of(model) == "log-ratios"
    assert (model.readout.predictions(scores) == labels[60:]).mean() > 0.93


def test_wide_raw_counts_are_normalised_and_reduced_and_the_model_is_saved_whole(tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(24) % 2
    rates = rng.lognormal(-2, 1, 600) * np.where(np.arange(600) < 40, 1 + labels[:, None], 1)
    depths = rng.lognormal(0, 1, (24, 1, 1)) * rng.lognormal(0, 0.5, (24, 250, 1))
    bags = Bags(rng.poisson(rates[:, None] * depths).astype(np.float32))
    model, scores = trained("auto", bags, labels, 14, alone=True, auto_metrics=["moments"])
    assert "root-shares" in [transform_name(step) for step in model.parts[0].members[0].view.steps[0].steps]
    assert (model.readout.predictions(scores) == labels[14:]).all()
    save_model(model, tmp_path / "model.wdmm")
    assert load_model(tmp_path / "model.wdmm").scores(bags[14:]) == pytest.approx(scores, abs=1e-3)


@pytest.mark.parametrize(("names", "found"), [("bures, Mean", {"bures", "mean"}), (["projection"], {"sliced"})])
def test_auto_keeps_to_the_metrics_that_it_is_given(cov, names, found):
    method = make_methods(["auto"], {}, auto_metrics=names)[0]
    assert {one.view.name for one in explore(method, problem_of(cov.bags[:30], cov.labels[:30]), 30)[1]} == found


def test_the_least_effort_leaves_the_summaries(cov):
    method = make_methods(["auto"], {}, effort=1e-9)[0]
    candidates = explore(method, problem_of(cov.bags[:30], cov.labels[:30]), 30)[1]
    assert {one.view.name for one in candidates} == {"mean", "moments"}


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ({"auto_metrics": "slised"}, "Name some of"),
        ({"auto_metrics": []}, "Name some of"),
        ({"effort": 0}, "above 0"),
        ({"auto_metrics": "wasserstein", "effort": 1e-9}, "Raise --effort"),
    ],
)
def test_a_search_that_cannot_be_run_is_refused(cov, options, cure):
    with pytest.raises(InputError, match=cure):
        trained("auto", cov.bags[:40], cov.labels[:40], 30, **options)


@pytest.mark.parametrize("seed", [0, 2, 3])
def test_moving_the_labels_of_a_few_large_bags_only_moves_the_predictions(seed):
    """Populations are then favoured, and the members' weights need not sum to one."""
    rng = np.random.default_rng(seed)
    points, labels = rng.normal(size=(20, 300, 4)), rng.normal(size=20)
    bags, names = Bags(points + 0.1 * labels[:, None, None]), ["mean", "moments", "populations"]
    near, far = (trained("auto", bags, labels + shift, 14, auto_metrics=names)[1] for shift in (0, 1000))
    assert far - 1000 == pytest.approx(near, abs=0.01)


def test_a_learned_view_is_fitted_to_the_bags_that_it_will_be_served(monkeypatch):
    """With so few bits the finder's counts are rough, and the model's are exact."""
    monkeypatch.setattr("wdmm_cli.transforms.populations.census.MOST_BYTES", 1)
    monkeypatch.setattr("wdmm_cli.transforms.populations.finder.RECOUNTED", 0)
    rng = np.random.default_rng(0)
    labels = rng.normal(size=12)
    bags, grids = Bags(rng.normal(size=(12, 300, 2)) + 0.3 * labels[:, None, None]), {"lam": [1e-10], "width": [1 / 16]}
    model = trained("populations", bags, labels, 11, grids, alone=True)[0]
    assert model.predict(bags[:11]) == pytest.approx(labels[:11], abs=0.01)


@pytest.mark.parametrize("graphs", [False, True])
def test_a_learned_view_may_be_all_that_auto_is_given(graphs):
    """The signal is too weak for the held-out evidence alone, and there is no blind view to shuffle."""
    rng, labels = np.random.default_rng(0), np.arange(16) % 2
    points = rng.normal(size=(16, 10)) + 0.7 * labels[:, None]
    paths = [nx.path_graph(10) for _ in labels]
    for path, values in zip(paths, points, strict=True):
        nx.set_node_attributes(path, dict(enumerate(values.tolist())), "charge")
    model = trained("auto", Bags(paths if graphs else list(points)), labels, 14, auto_metrics="populations")[0]
    assert steps_of(model) == "frequencies" and "cannot rule out luck" in model.summary
