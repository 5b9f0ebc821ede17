"""Training a method on a problem: the one engine behind every command and estimator."""

from __future__ import annotations

from contextlib import suppress

from wdmm_cli.errors import ConvergenceError
from wdmm_cli.learners.learner import Learner
from wdmm_cli.learners.methods import Method
from wdmm_cli.learners.predictor import Predictor, calibrated
from wdmm_cli.learners.problem import Problem
from wdmm_cli.learners.selection import race
from wdmm_cli.learners.templates import choose_templates
from wdmm_cli.learners.views import View, feature_scales, fit_views

EXACT_SECONDS = 150  # estimated, on one core, for the training bags' exact distances


def train(method: Method, problem: Problem) -> Predictor:
    assert method.learner
    return select(method, method.learner, problem, _views(method, method.learner, problem))


def _views(method: Method, learner: Learner, problem: Problem) -> list[View]:
    bags, metrics = problem.bags, method.metrics
    pairs = len(bags) * min(len(bags) / 2, method.templates or len(bags))
    if method.exact_if_affordable and pairs * metrics[0].pair_seconds(bags, bags) > EXACT_SECONDS:
        metrics = tuple(metric for metric in metrics if type(metric) is not type(metrics[0]))
    scales = feature_scales(bags, method.scale)
    return [view for metric in metrics for view in fit_views(metric, bags, scales, symmetric=learner.needs_symmetry)]


def select(method: Method, learner: Learner, problem: Problem, views: list[View]) -> Predictor:
    """The best setting of the best view by inner validation, refitted and calibrated."""
    validation = problem.validation(balanced=method.balanced)
    templates = choose_templates(problem, method.templates)
    samples = [problem.sample(view, templates) for view in views]
    for finalist in race(learner, samples, validation, problem.n_jobs):
        with suppress(ConvergenceError):  # the runner-up is as good a choice
            member = problem.refit(learner, views[finalist.sample], samples[finalist.sample], finalist)
            return calibrated([member], finalist.scores, problem.target[validation.held_out], balanced=method.balanced)
    raise ConvergenceError(f"{method.name} found no setting that it could solve. Give it more bags, or a lower C.")
