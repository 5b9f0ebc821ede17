"""Choosing on a sample of many bags, and tuning only the finalists on all of them.

A whole grid on n bags costs n³ for each view and width. On a sample it costs next to nothing, and what more bags change
is mostly known: they bear a lighter ridge and a narrower kernel.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from wdmm_cli.learners.machines.base import WIDTHS, Machine
from wdmm_cli.learners.machines.least_squares import LARGE
from wdmm_cli.learners.machines.ridge import Ridge
from wdmm_cli.learners.selection.averaging import average, beats
from wdmm_cli.learners.selection.problem import Problem
from wdmm_cli.learners.selection.streaming import core_rows
from wdmm_cli.learners.selection.tuner import Candidate, Tuner
from wdmm_cli.parallel import ordered_map

SAMPLE_BAGS = 600
SAMPLE_PER_STRATUM = 40  # with many classes, the sample grows to this
MOST_FINALISTS = 5
NARROWED = 2  # the finalists with the largest shares try a narrower kernel too
SECONDS_PER_BAG = 0.003  # for finalists that the average would not clearly miss, in estimated work on one core
RIDGE_SECONDS = 4e-11  # times the bags cubed, to tune one kernel ridge in closed form
BY_FOLDS = 3  # how many times as much a finalist takes that must be fitted in each fold

Value = TypeVar("Value")


def screening_sample(problem: Problem) -> Problem:
    """The problem itself, unless it has too many bags to try a whole grid on."""
    if len(problem.rows) <= LARGE or problem.reserved.any():
        return problem
    size = np.clip(SAMPLE_PER_STRATUM * len(np.unique(problem.task.strata)), SAMPLE_BAGS, LARGE)
    sample = problem.subset(core_rows(problem.task, problem.seed, int(size)))
    return sample if sample.task.members.any() else problem


def promote_best(tuner: Tuner, candidates: Sequence[Candidate]) -> list[Candidate]:
    """One method's best setting on the sample, raced against its neighbours in the grid on the `tuner`'s bags."""
    for one in candidates:
        widths = _around(one.machine.widths, one.setting.width, 0, 1)
        penalties = _around(one.machine.penalties, one.setting.penalty, 1, 1)
        if found := _retuned(tuner, one, replace(one.machine, widths=widths, penalties=penalties), racing=True):
            return found
    return []


def promote_finalists(
    tuner: Tuner, screening: Tuner, candidates: Sequence[Candidate], n_streamed: int, effort: float
) -> list[Candidate]:
    """The candidates that have a say in the average on the sample, each tuned anew on the `tuner`'s bags."""
    pairs = len(tuner.templates) * (n_streamed - len(tuner.templates) / 2)
    solving = RIDGE_SECONDS * len(tuner.problem.rows) ** 3
    finalists = _finalists(screening, candidates, pairs, solving, effort * SECONDS_PER_BAG * n_streamed)

    def retuned(rank: int) -> list[Candidate]:
        one = finalists[rank]
        free = isinstance(one.machine, Ridge)  # it is validated in closed form, so more settings cost little
        narrower = free and rank < NARROWED and not one.view.finder
        widths = _around(WIDTHS, one.setting.width, 0, 1) if narrower else (one.setting.width,)
        penalties = _around(one.machine.penalties, one.setting.penalty, 0, free)
        return _retuned(tuner, one, replace(one.machine, widths=widths, penalties=penalties), racing=False)[:1]

    return [one for some in ordered_map(retuned, range(len(finalists)), tuner.problem.n_jobs) for one in some]


def _finalists(
    tuner: Tuner, candidates: Sequence[Candidate], pairs: float, solving: float, budget: float
) -> list[Candidate]:
    """By their shares. One that overruns the budget must clearly improve on those before it."""
    problem, task = tuner.problem, tuner.task
    shares = average(np.stack([one.outputs for one in candidates]), task, problem.seed)[0]
    kept: list[int] = []

    def losses(some: list[int]) -> np.ndarray:
        return task.losses(np.average([candidates[index].outputs for index in some], 0, shares[some]))

    for index in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)].tolist():
        view, machine = candidates[index].view, candidates[index].machine
        cost = solving * (1 if isinstance(machine, Ridge) and not view.finder else BY_FOLDS)
        if view.metric and not view.finder and all(view.key != candidates[other].view.key for other in kept):
            bags = problem.under(view.steps)
            cost += pairs * view.metric.pair_seconds(bags, bags)
        if not kept or cost <= max(budget, 0) or beats(losses([*kept, index]), losses(kept), task):
            kept, budget = [*kept, index], budget - cost
    return [candidates[index] for index in kept[:MOST_FINALISTS]]


def _retuned(tuner: Tuner, candidate: Candidate, machine: Machine, *, racing: bool) -> list[Candidate]:
    view = candidate.view
    if view.finder:
        view = replace(view, finder=view.finder.anew(tuner.problem.under(view.steps)))
    return tuner.tune(replace(machine, powers=(candidate.setting.power,)), [view], racing=racing)


def _around(grid: Sequence[Value], value: Value, before: int, after: int) -> tuple[Value, ...]:
    place = grid.index(value)
    return tuple(grid[max(0, place - before) : place + after + 1])
