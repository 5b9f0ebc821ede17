"""What the stages of the automatic search share: the tuner, the budget, and the candidates so far."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from wdmm_cli.bags import Bags, FloatArray
from wdmm_cli.learners.machines.base import WIDTHS, Machine
from wdmm_cli.learners.machines.registry import MACHINES
from wdmm_cli.learners.machines.ridge import Ridge
from wdmm_cli.learners.measuring.views import View
from wdmm_cli.learners.selection.averaging import average, beats
from wdmm_cli.learners.selection.methods import Method
from wdmm_cli.learners.selection.problem import Problem
from wdmm_cli.learners.selection.templates import choose_templates
from wdmm_cli.learners.selection.tuner import Candidate, Tuner
from wdmm_cli.metrics.base import Metric, coarse
from wdmm_cli.metrics.registry import make_metric
from wdmm_cli.parallel import ordered_map
from wdmm_cli.transforms.base import Steps
from wdmm_cli.transforms.ladders import Ladder, is_plain
from wdmm_cli.transforms.preparation import preparation
from wdmm_cli.transforms.sample import Subsample

SECONDS_PER_BAG = 0.05  # the budget for distances, in estimated work on one core; no view may take over half the rest
REVISITED = 3  # the best views, on which a rougher kernel is tried; the very best gets the other machines too
FIRST_WIDTH = 4.0
CLEAR_GAIN = 0.01

Option = TypeVar("Option")


def descend(options: Sequence[Option], start: int, attempt: Callable[[Option], Candidate | None]) -> list[Candidate]:
    """Try ordered options outward from `start`, for as long as the loss clearly falls. None ends a direction."""
    tried = [first] if (first := attempt(options[start])) else []
    for onward in (options[start + 1 :], options[:start][::-1]):
        for option in onward:
            best = least_loss(tried)
            tried += [other] if (other := attempt(option)) else []
            if not other or other.loss > (1 - CLEAR_GAIN) * best:
                break
        if first and least_loss(tried) < (1 - CLEAR_GAIN) * first.loss:
            break
    return tried


def least_loss(candidates: Iterable[Candidate]) -> float:
    return min((one.loss for one in candidates), default=np.inf)


class Attempts:
    """`sampling` is the step, if any, that cuts huge bags down for the views that only need their shapes."""

    def __init__(self, method: Method, problem: Problem, n_streamed: int) -> None:
        self.method, self.problem, count = method, problem, len(problem.rows)
        sample = Subsample.fit(problem.bags, max(1, method.effort)) if is_plain(problem.bags) else None
        self.sampling: Steps = (sample,) if sample else ()
        self.usual = self.sampling + preparation(problem.under(self.sampling), method.scale)
        self.tuner = Tuner(problem, choose_templates(problem, method.templates, self.usual))
        self.frugal = len(self.tuner.templates) <= count / 2
        # Few templates are asked for to make prediction cheap, so they buy no dearer metrics.
        self.pairs = count * (n_streamed - count / 2)
        self.budget = method.effort * SECONDS_PER_BAG * count
        self.candidates: list[Candidate] = []

    def allows(self, name: str) -> bool:
        """Whether the user lets the search use this metric or learned view."""
        return self.method.auto_metrics is None or name in self.method.auto_metrics

    def metric(self, name: str, n_features: int, **params: float) -> Metric:
        """Few templates cannot tell fine slices from coarse ones, and every new bag must be sliced."""
        if self.frugal and name == "sliced":
            params |= {"n_directions": min(100, 8 * n_features), "n_quantiles": 32}
        return make_metric(name, **params)

    def affords(self, metric: Metric, bags: Bags) -> bool:
        return self._cost(metric, bags) <= self.budget / 2

    def pay(self, metric: Metric, bags: Bags) -> bool:
        if affordable := self.affords(metric, bags):
            self.budget -= self._cost(metric, bags)
        return affordable

    def ridge(self, view: View, power: float | None = None) -> Candidate | None:
        """Kernel ridge. Each width costs a factorisation, so only those on the way downhill are tried."""

        def attempt(width: float) -> Candidate | None:
            machine = Ridge(powers=(power or float(view.kernel_power or 2),), widths=(width,))
            return next(iter(self.tuner.tune(machine, [view], racing=False)), None)

        return min(descend(WIDTHS, WIDTHS.index(FIRST_WIDTH), attempt), key=lambda one: one.loss, default=None)

    def ridges(self, views: Iterable[View]) -> list[Candidate]:
        return self._run([partial(self.ridge, view) for view in views])

    def climb(self, ladder: Ladder) -> None:
        """Try a ladder's rungs outward from its middle, as far as they can be paid for."""

        def attempt(rung: tuple[Steps, Metric]) -> Candidate | None:
            view = View(rung[1], rung[0])
            wanted = self.allows(view.name) and self.pay(rung[1], self.problem.under(view.steps))
            return self.ridge(view, view.kernel_power or 1) if wanted else None

        self.candidates += descend(ladder, len(ladder) // 2, attempt)

    def weighted(self, shapes: View) -> list[View]:
        """A view of shapes alone; with the bags' positions as they are; and with those counting as much as shapes."""
        count = len(self.problem.rows)
        some = np.linspace(0, count - 1, min(100, count)).astype(int)
        positions = replace(shapes, gap=1.0).positions(self.problem.under(shapes.steps)[some])
        if not positions.size:
            return [shapes]
        among = self.tuner.measured(shapes)[1].distances[some]
        spread = float(np.median(((positions[:, None] - positions) ** 2).sum(axis=2)))
        even = float(np.median(among**2)) / spread if spread else 0
        gaps = [0.0, 1.0] + ([coarse(even)] if even and not 0.5 < even < 2 else [])
        return [replace(shapes, gap=gap) for gap in gaps]

    @contextmanager
    def on_approval(self) -> Iterator[None]:
        """Each further view must be measured for every new bag, so a model that is to be cheap needs a reason."""
        before = list(self.candidates)
        yield
        doubted = self.frugal and 0 < len(before) < len(self.candidates)
        if doubted and not beats(self._losses(self.candidates), self._losses(before), self.tuner.task):
            self.candidates = before

    def try_other_machines(self) -> None:
        """A learned view is left as it is, since it has already put the bags in order."""
        best = sorted(self.candidates, key=lambda one: one.loss)[:REVISITED]
        if not (best := [one for one in best if not one.view.finder]):
            return
        power, width, _ = best[0].setting
        linear, svm = replace(MACHINES["wdmm-linear"], powers=(2.0,)), MACHINES["svm"]
        machines = linear, replace(svm, powers=(power,), widths=(width,))
        rougher = [partial(self.ridge, one.view, one.setting.power / 2) for one in best]
        self.candidates += self._run([*rougher, *(partial(self._raced, one, best[0].view) for one in machines)])

    def _cost(self, metric: Metric, bags: Bags) -> float:
        # Histograms that are moved no longer share a support.
        bags = bags if bags.support is None else bags.relocated(metric.location)
        return self.pairs * metric.pair_seconds(bags, bags)

    def _losses(self, candidates: Sequence[Candidate]) -> FloatArray:
        task = self.tuner.task
        return task.losses(average(np.stack([one.outputs for one in candidates]), task, self.problem.seed)[1])

    def _raced(self, machine: Machine, view: View) -> Candidate | None:
        return next(iter(self.tuner.tune(machine, [view])), None)

    def _run(self, jobs: Sequence[Callable[[], Candidate | None]]) -> list[Candidate]:
        return list(filter(None, ordered_map(lambda job: job(), jobs, self.problem.n_jobs)))
