"""The plan of an evaluation's cost, the cuts that it makes, and the time left."""

import numpy as np
import pytest

from tests.evaluation.studies import moved, noise
from tests.pairwise.listeners import Recorder
from wdmm_cli import Bags, evaluate, progress
from wdmm_cli.datasets.given import as_dataset
from wdmm_cli.evaluation import costs, forecast
from wdmm_cli.evaluation.costs import affordable
from wdmm_cli.evaluation.outcomes import Outcome
from wdmm_cli.evaluation.splits import SplitPlan
from wdmm_cli.evaluation.study import Study
from wdmm_cli.evaluation.trials import Turn
from wdmm_cli.examples import Examples
from wdmm_cli.learners.selection.methods import make_methods
from wdmm_cli.metrics.registry import METRICS

TWO = np.arange(24) % 2
NAMES = ["wdmm-linear", "sw-krr", "auto", "mean-baseline"]


def test_only_the_methods_that_need_it_get_smaller_bags():
    large, small = (Examples.of(Bags(noise(24, size))) for size in (8000, 200))
    planned, (note,) = affordable(make_methods(NAMES, {}), large)
    assert 200 <= planned[0].max_points <= 2000 and not any(method.max_points for method in planned[1:])
    assert "wdmm-linear would take" in note and f"{planned[0].max_points:,} weighted centres" in note
    assert affordable(make_methods(NAMES, {}), small)[1] == []
    assert affordable(make_methods(NAMES, {}, max_points=5000), large)[1] == []


def test_the_default_run_says_what_it_cut_and_shows_each_score_as_it_comes(monkeypatch):
    for name in ("SECONDS", "SECONDS_PER_BAG"):
        monkeypatch.setattr(costs, name, 1e-4)
    monkeypatch.setattr(costs, "CUTS", (10,))
    monkeypatch.setattr(forecast, "QUIET_SECONDS", -1)
    bags, heard = moved(noise(24, 30), 3 * TWO), Recorder()
    with progress.listening(heard):
        run = evaluate(bags, TWO, trials=1, n_jobs=1)
    assert {"frequency-baseline", "quantile-baseline"} < set(run.summary["method"])
    assert run.about["notes"] == heard.notes[:1] and "10 weighted centres" in heard.notes[0]
    assert sorted(note.split(":")[0] for note in heard.notes[1:]) == sorted(run.summary["method"])
    assert not evaluate(bags, TWO, methods="wdmm-linear", trials=1, n_jobs=1).about["notes"]


def test_the_time_left_follows_the_later_trials_and_not_the_first(monkeypatch):
    monkeypatch.setattr(forecast, "monotonic", lambda: 0.0)
    dataset, (method,) = as_dataset(noise(24), TWO), make_methods(["sw-krr"], {})
    study = Study("", dataset, (method,), SplitPlan(), range(12))
    turns, watcher = [Turn(study, method, None, trial) for trial in study.trials], forecast.Forecast(dataset.examples)
    watcher.expect(turns, lanes=2)
    for turn, seconds in zip(turns, (100, 4), strict=False):
        watcher.finish(turn, Outcome(16, 6, {}, {}, 0.5, [], [], seconds, [], []))
    assert watcher.seconds_left() == pytest.approx(10 * 4 / 2)


def test_a_trial_that_overruns_raises_the_time_left_before_it_ends(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(forecast, "monotonic", lambda: now[0])
    dataset, (method,) = as_dataset(noise(24), TWO), make_methods(["auto"], {})
    study = Study("", dataset, (method,), SplitPlan(), range(10))
    turns, watcher = [Turn(study, method, None, trial) for trial in study.trials], forecast.Forecast(dataset.examples)
    watcher.expect(turns, lanes=1)
    watcher.begin(turns[0])
    now[0] = 100
    assert 900 < watcher.seconds_left() < 1800


def test_a_slow_first_trial_does_not_inflate_the_later_ones_and_shared_distances_count_once(monkeypatch):
    monkeypatch.setattr(forecast, "monotonic", lambda: 0.0)
    dataset, methods = as_dataset(noise(24, 500), TWO), make_methods(["wdmm-linear", "wdmm-gaussian"], {})
    study, watcher = Study("", dataset, tuple(methods), SplitPlan(), range(3)), forecast.Forecast(dataset.examples)
    turns = [Turn(study, method, None, trial) for method in methods for trial in study.trials]
    watcher.expect(turns, lanes=1)
    watcher.finish(turns[0], Outcome(16, 6, {}, {}, 0.5, [], [], 100, [], []))
    cost = costs.cost_of(methods[0], dataset.examples)
    assert watcher.seconds_left() == pytest.approx(2 * cost.seconds(first=False) + 3 * cost.rest, rel=1e-4)


def test_wide_bags_in_mixed_units_are_planned_to_be_measured_anew_in_each_split():
    rng, (method,) = np.random.default_rng(0), make_methods(["smm"], {})
    narrow, wide = (Bags(rng.normal(size=(6, 100, d)) * np.geomspace(1, 100, d)) for d in (4, 400))
    assert (
        costs.cost_of(method, Examples.of(narrow)).repeated
        < 0.3
        < 0.9
        < costs.cost_of(method, Examples.of(wide)).repeated
    )


@pytest.mark.parametrize("histograms", [False, True])
def test_every_metric_has_a_cost_before_it_is_fitted(histograms):
    bags = Bags.from_histograms(np.eye(4), 1 + np.eye(4)) if histograms else Bags(noise(4))
    for method in make_methods([f"krr:{name}" for name in METRICS], {}):
        assert 0 < costs.cost_of(method, Examples.of(bags)).planned < 1
