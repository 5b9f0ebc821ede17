"""Learning from more bags than an n × n matrix allows.

A model is chosen on a core of the bags. Its basis functions (distances to the templates, or Nyström kernel columns)
are then refitted to all the bags by least squares, whose sums are gathered a chunk at a time.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations

import numpy as np

from wdmm_cli import progress
from wdmm_cli.bags import FloatArray, IntArray
from wdmm_cli.learners.machines.heads import Head, class_scores
from wdmm_cli.learners.measuring.pool import chunks
from wdmm_cli.learners.model.model import Member
from wdmm_cli.learners.selection.chosen import Chosen, calibrated
from wdmm_cli.learners.selection.folds import make_folds
from wdmm_cli.learners.selection.problem import Problem
from wdmm_cli.learners.tasks.base import Task
from wdmm_cli.parallel import ordered_map

DENSE_BAGS = 4500  # up to here every bag is a template
CORE_BAGS = 2000  # every bag is measured against these, so for very many bags they are cut, by up to half
CORE_PAIRS = 2e7
CHECK_BAGS = 4000  # at most, held out to choose the ridge and to calibrate
RANK_BUDGET = 4e7  # bags × components kept of the basis
RIDGES = 10.0 ** -np.arange(2, 15)  # relative to the strongest component


def core_and_check(problem: Problem) -> tuple[IntArray, IntArray | None]:
    """A core, and whole units outside it on which to check a refit; none if there are too few units to spare any."""
    task, rng = problem.task, np.random.default_rng(problem.seed)
    n_units, n_strata = task.members.max() + 1, len(np.unique(task.strata))
    n_folds = min(max(10, len(task) // CHECK_BAGS), max(3, n_units // (3 * n_strata)))
    check = make_folds(task.members, task.strata, n_folds, rng)[-1]
    rest = np.delete(np.arange(len(task)), check)
    strata = [len(np.unique(task.strata[rows])) for rows in (check, rest)]
    if n_units < 3 or strata[0] < min(2, n_strata) or strata[1] < n_strata:
        return core_rows(task, problem.seed), None
    return rest[core_rows(task[rest], problem.seed)], check


def core_rows(task: Task, seed: int, size: int | None = None) -> IntArray:
    """A random core with the classes in proportion, but for the rarest, which get a few bags more."""
    strata, ranks = task.strata, np.empty(len(task))
    order = np.random.default_rng(seed).permutation(len(strata))
    for stratum in np.unique(strata):
        members = order[strata[order] == stratum]
        ranks[members] = (np.arange(len(members)) - 5) / len(members)
    return np.sort(np.argsort(ranks)[: size or int(np.clip(CORE_PAIRS / len(ranks), CORE_BAGS // 2, CORE_BAGS))])


def refit_on_all(chosen: Chosen, problem: Problem, core: IntArray, check: IntArray | None) -> Chosen:
    """Each member refitted to all other bags, where that does better on the `check` bags than what the core gave."""
    if check is None:
        return replace(chosen, held_out=core[chosen.held_out])
    rest = np.delete(np.arange(len(problem.rows)), check)
    check = np.sort(np.random.default_rng(problem.seed).permutation(check)[:CHECK_BAGS])
    members, task = [], problem.task[check]
    total = np.zeros((len(check), task.n_outputs))
    with progress.task("Fitting to all bags", len(chosen.members) * len(rest)) as advance:
        for member in chosen.members:
            distances, heads = problem.pool.between(member.view, problem.rows[check], member.templates), [member.head]
            if not member.head.basis.neighbours:
                heads.append(_refit(member, problem, core, rest, check, distances, advance))
            head = min(heads, key=lambda head: task.errors(head(distances)).mean())
            members.append(replace(member, head=head, weight=member.share * task.line(head(distances))[0]))
            total += members[-1].weight * head(distances)
    return replace(calibrated(members, total, check, problem.task), summary=chosen.summary)


def _refit(
    member: Member,
    problem: Problem,
    core: IntArray,
    rest: IntArray,
    check: IntArray,
    check_distances: FloatArray,
    advance: progress.Advance,
) -> Head:
    basis, task, pairs = member.head.basis, problem.task, member.head.n_classes

    def columns(places: IntArray) -> FloatArray:
        return basis(problem.pool.between(member.view, problem.rows[places], member.templates))

    mean, axes = _components(columns(core), max(200, int(RANK_BUDGET / len(rest))), kernel=basis.gamma is not None)

    def features(values: FloatArray) -> FloatArray:
        return np.column_stack(((values - mean) @ axes, np.ones(len(values))))

    def sums(places: IntArray) -> tuple[FloatArray, FloatArray]:
        values, labels = features(columns(places)), task[places]
        roots = np.sqrt(labels.weights)[:, None]
        values *= roots
        parts = [values[labels.values == index] for index in range(pairs)] if pairs else [values]
        advance(len(places))
        return np.stack([part.T @ part for part in parts]), values.T @ (roots * labels.targets)

    pieces, grams, moments = chunks(rest), np.zeros(1), np.zeros(1)
    for start in range(0, len(pieces), 8):  # a few at a time, added in order: bounded memory and the same rounding
        for gram, moment in ordered_map(sums, pieces[start : start + 8], problem.n_jobs):
            grams, moments = grams + gram, moments + moment
    weights = _best_solution(grams, moments, features(basis(check_distances)), task[check], pairs)
    coef = axes @ weights[:-1]
    return Head(basis, coef, weights[-1] - mean @ coef, pairs)


def _components(values: FloatArray, rank: int, *, kernel: bool) -> tuple[FloatArray, FloatArray]:
    """The basis's mean and principal axes, scaled so that a plain ridge on them penalises the model's own norm."""
    mean = values.mean(axis=0)
    spreads, axes = np.linalg.eigh((values - mean).T @ (values - mean))
    kept = np.flatnonzero(spreads > 1e-14 * spreads[-1])[-rank:]
    return mean, axes[:, kept] / spreads[kept] ** (0.25 if kernel else 0)


def _best_solution(
    grams: FloatArray, moments: FloatArray, check: FloatArray, task: Task, pairs: int | None
) -> FloatArray:
    penalty = np.diag(np.append(np.ones(len(moments) - 1), 1e-12)) * grams.sum(axis=0).diagonal()[:-1].max(
        initial=1e-300
    )

    def solve(ridge: float) -> FloatArray:
        if not pairs:
            return np.linalg.solve(grams[0] + ridge * penalty, moments)
        systems = ((grams[a] + grams[b], moments[:, a] - moments[:, b]) for a, b in combinations(range(pairs), 2))
        return np.column_stack([np.linalg.solve(gram + ridge * penalty, moment) for gram, moment in systems])

    def loss(weights: FloatArray) -> float:
        return float(task.errors(class_scores(check @ weights, pairs) if pairs else check @ weights).mean())

    return min(map(solve, RIDGES), key=loss)
