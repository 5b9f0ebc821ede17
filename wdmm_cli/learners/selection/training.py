"""Training a method: the one engine behind every command and estimator."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from wdmm_cli.bags import BoolArray, IntArray
from wdmm_cli.errors import ConvergenceError, InputError
from wdmm_cli.learners.machines.base import Machine
from wdmm_cli.learners.measuring.cohort import Cohort
from wdmm_cli.learners.measuring.covariates import COVARIATES
from wdmm_cli.learners.measuring.pool import Pool
from wdmm_cli.learners.measuring.views import View, fit_views
from wdmm_cli.learners.model.model import Model, Part
from wdmm_cli.learners.selection.chosen import Chosen, calibrated
from wdmm_cli.learners.selection.fusion import fuse
from wdmm_cli.learners.selection.learned import gentle, pools
from wdmm_cli.learners.selection.methods import ON_COVARIATES, Method
from wdmm_cli.learners.selection.problem import Problem
from wdmm_cli.learners.selection.promotion import promote_best, promote_finalists, screening_sample
from wdmm_cli.learners.selection.search import averaged, explore
from wdmm_cli.learners.selection.streaming import DENSE_BAGS, core_and_check, refit_on_all
from wdmm_cli.learners.selection.templates import choose_templates
from wdmm_cli.learners.selection.tuner import Tuner
from wdmm_cli.learners.tasks.base import Task
from wdmm_cli.parallel import lending
from wdmm_cli.transforms.base import Steps
from wdmm_cli.transforms.preparation import preparation

# Estimated work on one core, so that the same data always get the same treatment.
EXACT_SECONDS = 150  # for exact transport among the training bags, where entropic transport is on offer too
STREAM_SECONDS = 200  # for the distances from all the bags of a large set to the templates
MANY_BAGS = 2500  # from here that limit holds
FEWEST_TEMPLATES = 100


def train(
    method: Method, cohort: Cohort, examples: IntArray, task: Task, seed: int, reserved: BoolArray | None = None
) -> Model:
    """Choose and fit a model on these `examples` of the cohort, whose task is `task`: a part for each panel.

    `reserved` is as in `Problem`. Call the model's `standing_alone` before it is saved or given new bags.
    """
    reserved = np.zeros(len(examples), bool) if reserved is None else reserved
    names = [name for name in cohort.sources if (method.covariates if name == COVARIATES else method.bags)]
    if not names:
        raise InputError(f"{method.name} learns from covariates, and there are none. Name some with --covariates.")
    parts, choices = [], []
    for name in names:
        own = ON_COVARIATES if name == COVARIATES else method
        source = cohort.sources[name].reduced(own.centres)
        present, rows = source.find(examples)
        # Graphs that were too small to cut have kept their edges, and the model will want those of larger ones too.
        centres = None if isinstance(source.pool, Pool) and source.pool.bags.edges else own.centres
        if len(names) > 1 and len(np.unique(task.units[present])) < 2:
            raise InputError(f'Fewer than two training subjects have the panel "{name}". Leave its bags out.')
        problem = Problem(source.pool, rows, task[present], seed, reserved[present])
        with lending(source.pool.n_jobs):
            chosen = _choose(own, problem, len(set(names) - {COVARIATES}))
        parts.append(Part(name, chosen.members, chosen.bias, centres))
        choices.append(replace(chosen, held_out=present[chosen.held_out]))
    return replace(fuse(parts, choices, task, method.name), levels=cohort.levels if COVARIATES in names else {})


def _choose(method: Method, problem: Problem, n_panels: int) -> Chosen:
    """On a large set, the model is fitted to a core, and the rest are streamed past it."""
    n_bags = len(problem.rows)
    dense = n_bags <= (DENSE_BAGS if method.templates is None else DENSE_BAGS // 2)
    places, check = (None, None) if dense else core_and_check(problem)
    core = problem if places is None else problem.subset(places)
    chosen = (
        _select(method, method.machine, core, n_bags) if method.machine else _search(method, core, n_bags, n_panels)
    )
    return chosen if places is None else refit_on_all(chosen, problem, places, check)


def _search(method: Method, problem: Problem, n_streamed: int, n_panels: int) -> Chosen:
    """`n_streamed` bags, the problem's among them, will need their distances to the templates."""
    sample = screening_sample(problem)
    tuner, candidates = explored = explore(method, sample, n_streamed)
    if sample is not problem:
        steps = min(candidates, key=lambda one: one.loss).view.steps
        tuner = Tuner(problem, choose_templates(problem, method.templates, steps))
        candidates = promote_finalists(tuner, *explored, n_streamed, method.effort)
    return averaged(tuner, candidates, n_panels, explored)


def _select(method: Method, machine: Machine, problem: Problem, n_streamed: int) -> Chosen:
    """The best setting of the best view by inner validation, refitted and calibrated."""
    sample = screening_sample(problem)
    views, count = _views(method, machine, sample, min(n_streamed, MANY_BAGS)), method.templates
    if n_streamed > MANY_BAGS and count is None and method.metrics and not method.finder:
        bags = sample.under(views[0].steps)
        pair_seconds = max(view.metric.pair_seconds(bags, bags) for view in views if view.metric)
        count = max(FEWEST_TEMPLATES, int(STREAM_SECONDS / (n_streamed * pair_seconds)))
    tuner = Tuner(sample, choose_templates(sample, count, views[0].steps))
    candidates = tuner.tune(gentle(machine, len(sample.rows)) if pools(views[0]) else machine, views)
    if sample is not problem:
        tuner = Tuner(problem, choose_templates(problem, count, views[0].steps))
        candidates = promote_best(tuner, candidates)
    for candidate in candidates:
        with suppress(ConvergenceError):  # the runner-up is as good a choice
            return calibrated([tuner.refit(candidate)], candidate.scores, tuner.held_out, problem.task)
    raise ConvergenceError(f"{method.name} found no setting that it could solve. Give it more bags, or a lower C.")


def _views(method: Method, machine: Machine, problem: Problem, n_bags: int) -> list[View]:
    if not method.metrics:
        return [View(None)]
    steps: Steps = ()
    for kind in method.steps:
        steps += tuple(filter(None, [kind.fit(problem.under(steps))]))
    steps += preparation(problem.under(steps), method.scale)
    bags, metrics = problem.under(steps), method.metrics
    if method.finder:
        steps += method.finder.thinning(bags)
        finder = method.finder(problem.under(steps), problem.seed)
        return [View(metric, steps, finder=finder) for metric in metrics]
    pairs = n_bags * min(n_bags / 2, method.templates or n_bags)
    if method.exact_if_affordable and pairs * metrics[0].pair_seconds(bags, bags) > EXACT_SECONDS:
        metrics = tuple(metric for metric in metrics if type(metric) is not type(metrics[0]))
    return [view for metric in metrics for view in fit_views(metric, bags, steps, symmetric=machine.needs_symmetry)]
