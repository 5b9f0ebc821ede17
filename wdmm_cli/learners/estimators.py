"""scikit-learn estimators on bags, or on distances that are already computed."""

from __future__ import annotations

from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted

from wdmm_cli.bags import FloatArray, as_bags, column_names
from wdmm_cli.errors import InputError
from wdmm_cli.learners.folds import link
from wdmm_cli.learners.heads import Basis
from wdmm_cli.learners.methods import Method, build_method
from wdmm_cli.learners.model import Model
from wdmm_cli.learners.pool import Distances, Pool
from wdmm_cli.learners.precomputed import Given, GivenDistances, distance_matrix
from wdmm_cli.learners.predictor import Predictor
from wdmm_cli.learners.problem import Problem
from wdmm_cli.learners.streaming import CORE_BAGS, core_rows
from wdmm_cli.learners.target import Target
from wdmm_cli.learners.templates import choose_templates
from wdmm_cli.learners.training import train
from wdmm_cli.learners.views import View, feature_scales
from wdmm_cli.metrics.base import Metric, check_number
from wdmm_cli.metrics.registry import make_metric
from wdmm_cli.pairwise.distances import fitted

Grid = Any  # a value, a sequence of values to cross-validate, or None for the default grid


class _BagEstimator(BaseEstimator):
    """What all the estimators share: turning X, y and groups into a problem."""

    metric: str | Metric | None = None
    metric_params: dict[str, Any] | None = None
    scale: str
    n_templates: int | None
    n_jobs: int | None
    cache: str | Path | None
    random_state: Any

    @property
    def _precomputed(self) -> bool:
        return isinstance(self.metric, str) and self.metric == "precomputed"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._precomputed
        tags.input_tags.three_d_array = not self._precomputed
        return tags

    def _problem(self, X: Any, y: Any, groups: Any, *, regression: bool) -> Problem:
        pool: Distances
        if self._precomputed:
            pool = GivenDistances(X, self.n_jobs)
        else:
            pool = Pool(as_bags(X), self.n_jobs, None if self.cache is None else Path(self.cache))
        count = len(pool.bags)
        target = Target.of(np.zeros(count) if y is None else _labels(y, count, regression), regression=regression)
        units = link(pool.bags.digests, None if groups is None else _per_bag(groups, count, "groups").astype(str))
        seed = int(check_random_state(self.random_state).randint(2**31))
        return Problem(pool, np.arange(count), target, units, seed)

    def _method(self, learner: str, grids: dict[str, Grid], class_weight: str | None = None) -> Method:
        if class_weight not in (None, "balanced"):
            raise InputError(f'class_weight is {class_weight!r}. Use None or "balanced".')
        given = {key: value for key, value in (grids | (self.metric_params or {})).items() if value is not None}
        lists = {
            key: list(value) if isinstance(value, list | tuple) or np.ndim(value) == 1 else [value]
            for key, value in given.items()
        }
        return build_method(
            learner,
            Given() if self._precomputed else self.metric,
            lists,
            name=type(self).__name__,
            scale="none" if self._precomputed else self.scale,
            templates=self.n_templates,
            balanced=class_weight == "balanced",
        )


class _Predicting(_BagEstimator):
    def _own_method(self) -> Method:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Choose every setting that was left open by inner cross-validation, and train on all of X.

        Parameters
        ----------
        X : Bags, a list of (n_points, n_features) arrays or a 3-D array; if precomputed, (n_bags, n_bags) distances
        y : array of shape (n_bags,)
        groups : array of shape (n_bags,), optional
            Bags of one group, such as a patient's samples, stay together in the inner folds.
        """
        method = self._own_method()
        if y is None:
            raise InputError(f"{method.name} needs labels. Call fit(X, y).")
        problem = self._problem(X, y, groups, regression=isinstance(self, RegressorMixin))
        self.predictor_: Predictor = train(method, problem)
        self.best_params_, self.summary_ = self.predictor_.params, self.predictor_.summary
        if problem.target.classes is not None:
            self.classes_ = problem.target.classes
        bags = problem.pool.bags
        self.n_features_in_ = len(bags) if self._precomputed else bags.n_features
        if not self._precomputed:
            features = column_names(X) or tuple(str(index + 1) for index in range(bags.n_features))
            self.model_ = Model.of(self.predictor_, bags, features, method.name)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """A label or number per bag. If precomputed, X holds the distances to all the training bags."""
        scores = self._scores(X)
        return self.predictor_.predictions(scores)

    def _scores(self, X: Any) -> FloatArray:
        check_is_fitted(self)
        if not self._precomputed:
            return self.model_.scores(X, self.n_jobs)
        distances = distance_matrix(X, self.n_features_in_)
        return self.predictor_.scores(lambda member: distances[:, member.templates])


class _Classifier(ClassifierMixin, _Predicting):
    def predict_proba(self, X: Any) -> FloatArray:
        """Probabilities of `classes_`, calibrated on the inner folds."""
        scores = self._scores(X)
        return self.predictor_.spread(scores)

    def decision_function(self, X: Any) -> FloatArray:
        """Log-odds: of the second class if there are two, else of each."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores


class _Regressor(RegressorMixin, _Predicting):
    def predict_interval(self, X: Any) -> FloatArray:
        """Lower and upper ends, of shape (n_bags, 2), meant to hold the truth for 90% of new bags."""
        return self._scores(X) + np.array([-1, 1]) * self.predictor_.half_width


class WDMMClassifier(_Classifier):
    """A Wasserstein distance measure machine: an SVM on each bag's distances to the templates.

    Parameters
    ----------
    metric : name, Metric, "precomputed" or "transport"
        "transport" cross-validates exact and entropic transport, as the paper does.
    kernel : "linear" or "gaussian"
    C, power, width : number, sequence or None
        The SVM's penalty, the power that distances are raised to, and the Gaussian's width in medians.
        A sequence is cross-validated, and None is the default grid.
    metric_params : dict, optional
        The metric's parameters, such as ``{"location": [0, 1]}``; a list is cross-validated.
    scale : "auto", "standard" or "none"
        "auto" standardises features whose spreads differ more than threefold.
    n_templates : int, optional
        Use this many well-spread training bags as templates instead of all.
    class_weight : None or "balanced"
    n_jobs, cache : as in `pairwise_distances`
    random_state : seeds the inner folds

    Attributes
    ----------
    classes_, best_params_ : the classes, and the settings chosen
    model_ : what `save_model` writes and `point_scores` explains; absent if precomputed
    """

    def __init__(
        self,
        metric: str | Metric = "wasserstein",
        *,
        kernel: str = "linear",
        C: Grid = None,
        power: Grid = None,
        width: Grid = None,
        metric_params: dict[str, Any] | None = None,
        scale: str = "auto",
        n_templates: int | None = None,
        class_weight: str | None = None,
        n_jobs: int | None = 1,
        cache: str | Path | None = None,
        random_state: Any = 0,
    ) -> None:
        self.metric, self.kernel, self.C, self.power, self.width = metric, kernel, C, power, width
        self.metric_params, self.scale, self.n_templates, self.class_weight = (
            metric_params,
            scale,
            n_templates,
            class_weight,
        )
        self.n_jobs, self.cache, self.random_state = n_jobs, cache, random_state

    def _own_method(self) -> Method:
        if self.kernel not in ("linear", "gaussian"):
            raise InputError(f'kernel is {self.kernel!r}. Use "linear" or "gaussian".')
        width = self.width if self.kernel == "gaussian" else None
        return self._method(
            f"wdmm-{self.kernel}", {"C": self.C, "power": self.power, "width": width}, self.class_weight
        )


class SMMClassifier(_Classifier):
    """A support measure machine: an SVM with the kernel exp(-γ·D^power), where D is MMD unless `metric` says otherwise.

    Parameters and attributes are as in `WDMMClassifier`. `bandwidth` is MMD's: a number, a sequence or None.
    """

    def __init__(
        self,
        metric: str | Metric = "mmd",
        *,
        bandwidth: Grid = None,
        C: Grid = None,
        power: Grid = None,
        width: Grid = None,
        metric_params: dict[str, Any] | None = None,
        scale: str = "auto",
        n_templates: int | None = None,
        class_weight: str | None = None,
        n_jobs: int | None = 1,
        cache: str | Path | None = None,
        random_state: Any = 0,
    ) -> None:
        self.metric, self.bandwidth, self.C, self.power, self.width = metric, bandwidth, C, power, width
        self.metric_params, self.scale, self.n_templates, self.class_weight = (
            metric_params,
            scale,
            n_templates,
            class_weight,
        )
        self.n_jobs, self.cache, self.random_state = n_jobs, cache, random_state

    def _own_method(self) -> Method:
        grids = {"bandwidth": self.bandwidth, "C": self.C, "power": self.power, "width": self.width}
        return self._method("svm", grids, self.class_weight)


class DistributionRidge(_Regressor):
    """Kernel ridge regression on bags, by default with the sliced Wasserstein kernels of Meunier et al. (2022).

    Parameters and attributes are as in `WDMMClassifier`. `lam` is the λ of (K + nλI)⁻¹y: a number, a sequence or None.
    """

    def __init__(
        self,
        metric: str | Metric = "sliced",
        *,
        lam: Grid = None,
        power: Grid = None,
        width: Grid = None,
        metric_params: dict[str, Any] | None = None,
        scale: str = "auto",
        n_templates: int | None = None,
        n_jobs: int | None = 1,
        cache: str | Path | None = None,
        random_state: Any = 0,
    ) -> None:
        self.metric, self.lam, self.power, self.width = metric, lam, power, width
        self.metric_params, self.scale, self.n_templates = metric_params, scale, n_templates
        self.n_jobs, self.cache, self.random_state = n_jobs, cache, random_state

    def _own_method(self) -> Method:
        return self._method("krr", {"lam": self.lam, "power": self.power, "width": self.width})


class AutoClassifier(_Classifier):
    """Searches metric, location weight, feature scaling and learner, and averages the good models.

    Parameters and attributes are as in `WDMMClassifier`; `summary_` says in words what was chosen.
    """

    def __init__(
        self,
        *,
        scale: str = "auto",
        n_templates: int | None = None,
        class_weight: str | None = None,
        n_jobs: int | None = 1,
        cache: str | Path | None = None,
        random_state: Any = 0,
    ) -> None:
        self.scale, self.n_templates, self.class_weight = scale, n_templates, class_weight
        self.n_jobs, self.cache, self.random_state = n_jobs, cache, random_state

    def _own_method(self) -> Method:
        return self._method("auto", {}, self.class_weight)


class AutoRegressor(_Regressor):
    """`AutoClassifier` for a numeric target."""

    def __init__(
        self,
        *,
        scale: str = "auto",
        n_templates: int | None = None,
        n_jobs: int | None = 1,
        cache: str | Path | None = None,
        random_state: Any = 0,
    ) -> None:
        self.scale, self.n_templates = scale, n_templates
        self.n_jobs, self.cache, self.random_state = n_jobs, cache, random_state

    def _own_method(self) -> Method:
        return self._method("auto", {})


class TemplateEmbedding(TransformerMixin, _BagEstimator):
    """Turns each bag into its distances to the templates: clipped at the largest in training, and divided by it.

    `power` raises those features to a power. The other parameters are as in `WDMMClassifier`, but nothing is
    cross-validated, so there are no lists and no "transport".

    Attributes
    ----------
    template_indices_ : array of shape (n_templates,)
        Which training bags are the templates.
    """

    def __init__(
        self,
        metric: str | Metric = "wasserstein",
        *,
        power: float = 1,
        metric_params: dict[str, Any] | None = None,
        scale: str = "auto",
        n_templates: int | None = None,
        n_jobs: int | None = 1,
        cache: str | Path | None = None,
    ) -> None:
        self.metric, self.power, self.metric_params, self.scale = metric, power, metric_params, scale
        self.n_templates, self.n_jobs, self.cache = n_templates, n_jobs, cache

    random_state = 0

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> FloatArray:
        check_number("power", self.power)
        by_class = y is not None and type_of_target(y) in ("binary", "multiclass") and len(np.unique(y)) > 1
        problem = self._problem(X, y if by_class else None, None, regression=not by_class)
        options, bags = self._method("auto", {}), problem.pool.bags
        metric = make_metric(Given() if self._precomputed else self.metric or "wasserstein", **self.metric_params or {})
        view = View(metric, feature_scales(bags, options.scale))
        self._view = View(fitted(metric, view.rescaled(bags)), view.scales)
        places = core_rows(problem) if options.templates and options.templates < CORE_BAGS // 2 else problem.rows
        self.template_indices_ = places[choose_templates(problem.subset(places), options.templates, view.scales)]
        self._templates, self._columns = bags[self.template_indices_], column_names(X)
        self.n_features_in_ = len(bags) if self._precomputed else bags.n_features
        distances = problem.pool.between(self._view, problem.rows, self.template_indices_)
        self._basis = Basis(float(distances.max()) or 1.0, self.power, ceiling=1.0)
        return self._basis(distances)

    def transform(self, X: Any) -> FloatArray:
        check_is_fitted(self)
        if self._precomputed:
            return self._basis(distance_matrix(X, self.n_features_in_)[:, self.template_indices_])
        cache = None if self.cache is None else Path(self.cache)
        return self._basis(self._view.measure(as_bags(X, self._columns), self._templates, self.n_jobs, cache))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        return np.array([f"template{index}" for index in self.template_indices_], dtype=object)


def _per_bag(values: Any, count: int, name: str) -> NDArray[Any]:
    array = np.asarray(values)
    array = array[:, 0] if array.shape == (count, 1) else array
    if array.shape != (count,):
        raise InputError(f"{name} has shape {array.shape}, but there are {count} bags. Give one value per bag.")
    return array


def _labels(y: Any, count: int, regression: bool) -> NDArray[Any]:
    labels = _per_bag(y, count, "y")
    for index in np.flatnonzero(pd.isna(labels) | (labels == np.inf) | (labels == -np.inf))[:1]:
        raise InputError(f"bag {index} has the label {labels[index]}. Give it a label, or leave it out.")
    if regression and not all(isinstance(label, Real | np.bool_) for label in labels):
        raise InputError("y holds text, and a regressor needs numbers. Use a classifier.")
    if not regression and type_of_target(labels) == "continuous":
        raise InputError("y holds continuous numbers, not classes. Use DistributionRidge or AutoRegressor.")
    return labels
