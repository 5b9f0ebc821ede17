import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import wdmm_cli
from wdmm_cli import (
    AutoClassifier,
    DistributionRidge,
    InputError,
    SMMClassifier,
    TemplateEmbedding,
    WDMMClassifier,
    pairwise_distances,
    parallel,
)
from wdmm_cli.datasets.toys import make_toy

PREDICTORS = [
    WDMMClassifier(),
    WDMMClassifier(kernel="gaussian"),
    SMMClassifier(),
    DistributionRidge(),
    wdmm_cli.AutoClassifier(),
    wdmm_cli.AutoRegressor(),
]


def target(estimator, toy):
    return toy.labels if is_classifier(estimator) else toy.bags.means[:, 0]


@pytest.mark.parametrize("estimator", [*PREDICTORS, TemplateEmbedding()], ids=repr)
def test_the_constructor_only_stores(estimator):
    for check in ("check_no_attributes_set_in_init", "check_parameters_default_constructible", "check_set_params"):
        getattr(estimator_checks, check)(type(estimator).__name__, estimator)
    with pytest.raises(NotFittedError):
        (estimator.predict if hasattr(estimator, "predict") else estimator.transform)([[1.0]])


@pytest.mark.parametrize("estimator", PREDICTORS, ids=repr)
def test_bags_lists_and_arrays_cross_validate_alike(mean, estimator):
    bags, labels = mean.bags[:60], target(estimator, mean)[:60]
    scores = [cross_val_score(estimator, X, labels, cv=2) for X in (bags, list(bags), np.stack(list(bags)))]
    assert scores[0].mean() > 0.8
    np.testing.assert_array_equal(scores[0], scores[1])
    np.testing.assert_array_equal(scores[0], scores[2])


@pytest.mark.parametrize("estimator", PREDICTORS, ids=repr)
def test_the_number_of_workers_changes_nothing(estimator):
    toy = make_toy("toy-mean", 200, 5)
    one, two = (clone(estimator).set_params(n_jobs=n).fit(toy.bags[:160], target(estimator, toy)[:160]) for n in (1, 2))
    np.testing.assert_allclose(one.model_.scores(toy.bags[160:]), two.model_.scores(toy.bags[160:], 2), rtol=1e-6)


@pytest.mark.parametrize("kind", [WDMMClassifier, SMMClassifier, DistributionRidge])
def test_precomputed_distances_give_the_same_scores(mean, kind):
    labels, options = target(kind(), mean), {"power": 2}
    direct = cross_val_score(kind("wasserstein", **options), mean.bags, labels, cv=2)
    np.testing.assert_allclose(
        cross_val_score(kind("precomputed", **options), pairwise_distances(mean.bags), labels, cv=2), direct, atol=1e-6
    )


def test_grid_search_over_a_pipeline(cov):
    pipeline = make_pipeline(TemplateEmbedding("bures", n_templates=15), LogisticRegression(C=100, max_iter=1000))
    grid = {"templateembedding__metric_params": [{"location": 1}, {"location": 0}]}
    search = GridSearchCV(pipeline, grid, cv=3).fit(cov.bags[:150], cov.labels[:150])
    assert search.best_params_["templateembedding__metric_params"] == {"location": 0}
    assert search.score(cov.bags[150:], cov.labels[150:]) > 0.9


def test_the_embedding_is_distances_clipped_at_the_largest_in_training():
    embedding = TemplateEmbedding().fit([[0.0], [1.0], [4.0]])
    np.testing.assert_allclose(embedding.transform([[2.0], [4.5]]), [[0.5, 0.25, 0.5], [1, 0.875, 0.125]])


def test_a_list_of_metric_parameters_is_cross_validated(cov):
    classifier = WDMMClassifier(power=1, metric_params={"location": [1, 0]}).fit(cov.bags[:60], cov.labels[:60])
    assert classifier.best_params_["location"] == 0


def test_intervals_cover_nine_in_ten():
    rng, covered = np.random.default_rng(0), []
    for _ in range(12):
        bags = rng.normal(size=(500, 1, 1)) + rng.normal(size=(500, 5, 1))
        values = bags.mean(axis=(1, 2)) + rng.normal(0, 0.3, 500)
        low, high = DistributionRidge().fit(bags[:100], values[:100]).predict_interval(bags[100:]).T
        covered.append((low < values[100:]) & (values[100:] < high))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize(
    ("estimator", "labels", "words"),
    [
        (WDMMClassifier(), [0, 1, 0], "4 bags"),
        (WDMMClassifier(), [0, 0, 0, 0], "two classes"),
        (WDMMClassifier(), [0.5, 1.2, 0.1, 3.3], "continuous"),
        (WDMMClassifier(C=-1), [0, 1, 0, 1], "C is -1"),
        (WDMMClassifier(kernel="cubic"), [0, 1, 0, 1], "kernel"),
        (WDMMClassifier("precomputed"), [0, 1, 0, 1], "column for each training bag"),
        (DistributionRidge(), [0, 1, np.nan, 1], "bag 2"),
        (DistributionRidge(), list("abab"), "classifier"),
    ],
)
def test_bad_input_names_its_cause(estimator, labels, words):
    with pytest.raises(InputError, match=words):
        estimator.fit([[0.0, 1], [2.0, 3], [1.0, 5], [7.0, 3]], labels)


def test_data_frames_are_matched_by_column_name(mean):
    frames = [pd.DataFrame(bag * [1, -1], columns=["a", "b"]) for bag in mean.bags]
    swapped = [frame[["b", "a"]] for frame in frames]
    classifier = WDMMClassifier().fit(frames[:30] + swapped[30:60], mean.labels[:60])
    assert classifier.score(swapped[60:], mean.labels[60:]) > 0.85
    np.testing.assert_allclose(pairwise_distances(frames[:3], swapped[:3]).diagonal(), 0, atol=1e-7)
    with pytest.raises(InputError, match="have the columns"):
        classifier.predict([frames[0].rename(columns={"a": "c"})])


def test_a_search_on_a_few_huge_bags_borrows_the_cores_and_gives_the_same_model(monkeypatch):
    bags, labels = np.random.default_rng(0).normal(size=(12, 400, 4)), np.arange(12) % 2
    bags[1::2, :20] += 5
    monkeypatch.setattr(parallel, "WORTH_THREADS", 1000)
    asked, ordered = set(), parallel.ordered_map
    monkeypatch.setattr(parallel, "ordered_map", lambda *given: asked.add(given[2]) or ordered(*given))
    two = AutoClassifier(n_jobs=2, metrics="populations").fit(bags, labels)
    assert asked == {2}
    one = AutoClassifier(metrics="populations").fit(bags, labels)
    np.testing.assert_array_equal(one.decision_function(bags), two.decision_function(bags))
