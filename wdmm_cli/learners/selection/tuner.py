"""The tuner: try a machine's settings on some views over the inner folds, and refit a winner."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from wdmm_cli.bags import FloatArray, IntArray
from wdmm_cli.errors import ConvergenceError
from wdmm_cli.learners.machines.base import Machine, Measured, Setting
from wdmm_cli.learners.machines.ridge import Ridge
from wdmm_cli.learners.measuring.pool import Pool
from wdmm_cli.learners.measuring.views import View
from wdmm_cli.learners.model.model import Member
from wdmm_cli.learners.selection.problem import Problem
from wdmm_cli.learners.tasks.base import Task, group_sums
from wdmm_cli.pairwise.distances import fitted
from wdmm_cli.parallel import ordered_map
from wdmm_cli.transforms.base import Finder, Lesson, Transform

HOPELESS = 2.5  # standard errors behind the leader, unit for unit
TRUSTED = 10  # once n units have been held out, the best TRUSTED / n of the grid stays in the race
FINALISTS = 3


@dataclass(frozen=True, eq=False)
class Candidate:
    """One setting of one machine on one view, with its `scores` for the held-out bags of `task`."""

    machine: Machine
    view: View
    setting: Setting
    scores: FloatArray
    task: Task

    @cached_property
    def line(self) -> tuple[float, FloatArray]:
        """The slope and bias from scores to outputs."""
        return self.task.line(self.scores)

    @cached_property
    def outputs(self) -> FloatArray:
        return self.line[0] * self.scores + self.line[1]

    @cached_property
    def losses(self) -> FloatArray:
        return self.task.losses(self.outputs)

    @property
    def loss(self) -> float:
        return float(self.losses.mean())


class Tuner:
    """`task` is that of the bags that are `held_out`, by position among the problem's."""

    def __init__(self, problem: Problem, templates: IntArray) -> None:
        self.problem, self.templates, self.folds = problem, templates, problem.folds(templates)
        self.held_out = np.sort(np.concatenate(self.folds))
        self.task = problem.task[self.held_out]
        self._found: dict[tuple[Finder, bytes], tuple[Transform, Pool]] = {}

    def tune(self, machine: Machine, views: Sequence[View], *, racing: bool = True) -> list[Candidate]:
        """The best few settings, best first; none if the machine could solve none.

        A race drops hopeless settings after each fold, and ranks the rest by their errors. Otherwise every setting
        sees every fold, and they are ranked by a smooth measure, which suits candidates that are to be averaged.
        """
        grid = [(view, setting) for view in views for setting in machine.settings(view.kernel_power)]
        whole = len(self.templates) == len(self.task) == len(self.problem.rows)
        closed = isinstance(machine, Ridge) and whole and not any(view.finder for view in views)
        alive, seen, task = np.arange(len(grid)), np.empty(0, np.int64), self.problem.task
        scores = np.empty((len(grid), 0, task.n_outputs))
        for fold in [self.held_out] if closed else self.folds:
            fresh = self._validate(machine, [grid[index] for index in alive], None if closed else fold)
            solved = np.isfinite(fresh).all(axis=(1, 2))
            if not solved.any():
                return []
            alive, seen = alive[solved], np.concatenate((seen, fold))
            scores = np.concatenate((scores[solved], fresh[solved]), axis=1)
            if racing:
                kept = _contenders(task[seen].errors(scores), task[seen].members, len(grid))
                alive, scores = alive[kept], scores[kept]
        scores = scores[:, np.argsort(seen)]
        best = _ranking(self.task.errors(scores)) if racing else np.argsort(self.task.misfits(scores), kind="stable")
        finalists = [(*grid[alive[place]], scores[place]) for place in best[:FINALISTS]]
        return [Candidate(machine, view, setting, own, self.task) for view, setting, own in finalists]

    def refit(self, candidate: Candidate) -> Member:
        """The candidate, trained on all the training bags."""
        machine, setting, reserved = candidate.machine, candidate.setting, self.problem.reserved
        view, bags = self.measured(candidate.view, np.flatnonzero(reserved))
        # A finder may only have estimated its bags, and a head magnifies any gap from those that the step gives.
        bags = self.measured(view)[1] if candidate.view.finder else bags
        kept = np.flatnonzero(~reserved)
        if reserved.any():
            bags = bags.split(np.flatnonzero(reserved))
            bags = replace(bags, distances=bags.distances[: len(kept)], task=self.problem.task[kept])
        solved = machine.fit(bags, setting)
        if solved is None:
            raise ConvergenceError(f"{machine.name} did not converge at C = {setting.penalty:g}. Lower C.")
        head, used = solved
        templates = self.problem.rows[kept[bags.templates[used]]]
        return Member(view, templates, head, view.describe() | machine.describe(setting))

    def measured(self, view: View, held_out: IntArray | None = None) -> tuple[View, Measured]:
        """The finished view, and the training bags under it. A finder is not shown the labels that are `held_out`."""
        problem, templates = self.problem, self.templates
        if view.finder is None:
            distances = problem.pool.between(view, problem.rows, problem.rows[templates])
        else:
            assert view.metric and held_out is not None
            everyone = np.arange(len(problem.rows))
            taught = np.delete(everyone, held_out)
            step, pool = self._lesson(view.finder, taught)
            last = replace(view, metric=fitted(view.metric, pool.bags[taught]), steps=(), finder=None)
            view, distances = replace(last, steps=(*view.steps, step)), pool.between(last, everyone, templates)
        return view, Measured(distances, templates, problem.task, view.kernel_power)

    def _lesson(self, finder: Finder, rows: IntArray) -> tuple[Transform, Pool]:
        if (key := (finder, rows.tobytes())) not in self._found:
            task = self.problem.task[rows]
            step, bags = finder.find(Lesson(rows, task.targets, task.members, task.weights))
            self._found[key] = step, Pool(bags, self.problem.pool.n_jobs)
        return self._found[key]

    def _validate(self, machine: Machine, grid: list[tuple[View, Setting]], fold: IntArray | None) -> FloatArray:
        """Scores (settings, bags, outputs) for one fold; with none, for each unit left out in turn."""
        runs = groupby(grid, lambda entry: (entry[0], entry[1].power))
        batches = [(key[0], [setting for _, setting in run]) for key, run in runs]
        bags = {view: self.measured(view, fold)[1] for view in dict(batches)}

        def score(index: int) -> FloatArray:
            view, settings = batches[index]
            if fold is None and isinstance(machine, Ridge):
                return machine.left_out(bags[view], settings)
            assert fold is not None
            return machine.validate(bags[view], fold, settings)

        return np.concatenate(ordered_map(score, range(len(batches)), self.problem.n_jobs))


def _ranking(errors: FloatArray) -> IntArray:
    """Best first. Those within the solver's tolerance of the best tie, and keep the grid's order."""
    means = errors.mean(axis=1)
    return np.argsort(np.maximum(means, means.min() * (1 + 1e-5)), kind="stable")


def _contenders(errors: FloatArray, units: IntArray, n_settings: int) -> IntArray:
    errors = group_sums(errors.T, units).T / (errors.max() or 1)  # so that their squares stay finite
    best = _ranking(errors)[: max(FINALISTS, math.ceil(n_settings * TRUSTED / errors.shape[1]))]
    behind = errors[best] - errors[best[0]]
    # Margins alone differ steadily but mean little; the floor makes it take real errors to be dropped.
    noise = np.sqrt(np.maximum((behind**2).sum(axis=1), np.median(errors.max(axis=1)) ** 2))
    return np.sort(best[behind.sum(axis=1) <= HOPELESS * noise])
