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
from wdmm_cli.learners.calibration import calibrate
from wdmm_cli.learners.heads import Head, class_scores
from wdmm_cli.learners.pool import chunks
from wdmm_cli.learners.predictor import Member, Predictor, calibrated
from wdmm_cli.learners.problem import Problem
from wdmm_cli.learners.target import Target
from wdmm_cli.parallel import unordered_map

DENSE_BAGS = 2500  # up to here every bag is a template
CORE_BAGS = 2000  # every bag is measured against these, so for very many bags they are cut, by up to half
CORE_PAIRS = 2e7
CHECK_BAGS = 4000  # at most, held out to choose the ridge and to calibrate
RANK_BUDGET = 4e7  # bags × components kept of the basis
RIDGES = 10.0 ** -np.arange(2, 15)  # relative to the strongest component


def core_rows(problem: Problem) -> IntArray:
    """A random core with the classes in proportion, but for the rarest, which get a few bags more."""
    strata, ranks = problem.target.strata, np.empty(len(problem.rows))
    order = np.random.default_rng(problem.seed).permutation(len(strata))
    for stratum in np.unique(strata):
        members = order[strata[order] == stratum]
        ranks[members] = (np.arange(len(members)) - 5) / len(members)
    return np.sort(np.argsort(ranks)[: int(np.clip(CORE_PAIRS / len(ranks), CORE_BAGS // 2, CORE_BAGS))])


def refit_on_all(predictor: Predictor, problem: Problem, core: IntArray, *, balanced: bool) -> Predictor:
    """Each member refitted to all bags, where that does better on held-out bags than what the core gave."""
    check = _check_rows(problem, core)
    if len(check) < 30:  # every group has a bag in the core, so no refit could be checked honestly
        check = np.flatnonzero(np.isin(problem.units, np.unique(problem.units)[::10]))
    rest, target = np.delete(np.arange(len(problem.rows)), check), problem.target[check]
    members, total = [], np.zeros((len(check), target.n_outputs))
    honest = not np.isin(check, core).any()
    with progress.task("Fitting to all bags", len(predictor.members) * len(rest)) as advance:
        for member in predictor.members:
            distances = problem.pool.between(member.view, problem.rows[check], member.templates)
            heads = [member.head] if honest or member.head.basis.neighbours else []
            if not member.head.basis.neighbours:
                heads.append(_refit(member, problem, core, rest, check, distances, advance))
            head = min(heads, key=lambda head: target.losses(head(distances)).mean())
            weight = member.params.get("share", 1.0) * (
                1 if target.classes is None else calibrate(head(distances), target)[0]
            )
            members.append(replace(member, head=head, weight=weight))
            total += weight * head(distances)
    return replace(calibrated(members, total, target, balanced=balanced), summary=predictor.summary)


def _check_rows(problem: Problem, core: IntArray) -> IntArray:
    """Whole units that the core has not seen."""
    unseen = np.random.default_rng(problem.seed).permutation(np.setdiff1d(problem.units, problem.units[core]))
    wanted = min(CHECK_BAGS, len(problem.rows) // 10)
    count = np.searchsorted(np.cumsum(np.bincount(problem.units)[unseen]), wanted) + 1
    return np.flatnonzero(np.isin(problem.units, unseen[:count]))


def _refit(
    member: Member,
    problem: Problem,
    core: IntArray,
    rest: IntArray,
    check: IntArray,
    check_distances: FloatArray,
    advance: progress.Advance,
) -> Head:
    basis, target, pairs = member.head.basis, problem.target, member.head.n_classes

    def columns(places: IntArray) -> FloatArray:
        return basis(problem.pool.between(member.view, problem.rows[places], member.templates))

    mean, axes = _components(columns(core), max(200, int(RANK_BUDGET / len(rest))), kernel=basis.gamma is not None)

    def features(values: FloatArray) -> FloatArray:
        return np.column_stack(((values - mean) @ axes, np.ones(len(values))))

    def sums(places: IntArray) -> tuple[FloatArray, FloatArray]:
        values, labels = features(columns(places)), target[places]
        parts = [values[labels.values == index] for index in range(pairs)] if pairs else [values]
        advance(len(places))
        return np.stack([part.T @ part for part in parts]), values.T @ labels.matrix()

    pieces, grams, moments = chunks(rest), np.zeros(1), np.zeros(1)
    for start in range(0, len(pieces), 8):  # a few at a time, added in order: bounded memory and the same rounding
        batch = range(start, min(start + 8, len(pieces)))
        found = dict(unordered_map(lambda index: sums(pieces[index]), batch, problem.n_jobs))
        grams, moments = (
            sum((found[index][0] for index in batch), grams),
            sum((found[index][1] for index in batch), moments),
        )
    weights = _best_solution(grams, moments, features(basis(check_distances)), target[check], pairs)
    coef = axes @ weights[:-1]
    return Head(basis, coef, weights[-1] - mean @ coef, pairs)


def _components(values: FloatArray, rank: int, *, kernel: bool) -> tuple[FloatArray, FloatArray]:
    """The basis's mean and principal axes, scaled so that a plain ridge on them penalises the model's own norm."""
    mean = values.mean(axis=0)
    spreads, axes = np.linalg.eigh((values - mean).T @ (values - mean))
    kept = np.flatnonzero(spreads > 1e-14 * spreads[-1])[-rank:]
    return mean, axes[:, kept] / spreads[kept] ** (0.25 if kernel else 0)


def _best_solution(
    grams: FloatArray, moments: FloatArray, check: FloatArray, target: Target, pairs: int | None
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
        return float(target.losses(class_scores(check @ weights, pairs) if pairs else check @ weights).mean())

    return min(map(solve, RIDGES), key=loss)
