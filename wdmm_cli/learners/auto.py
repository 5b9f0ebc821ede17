"""The automatic method: search metric, location weight, feature scaling and learner, and average the good ones.

Cheap summaries of the bags come first, and settle the scaling and the location weights that dearer metrics are tried
at. Effort is bounded by estimated work, never by the clock, so a search gives the same answer on any machine.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from wdmm_cli import progress
from wdmm_cli.bags import FloatArray
from wdmm_cli.errors import ConvergenceError
from wdmm_cli.learners.averaging import average
from wdmm_cli.learners.candidates import Candidate, Tuner
from wdmm_cli.learners.findings import findings
from wdmm_cli.learners.learner import SVM, LinearWDMM
from wdmm_cli.learners.methods import Method
from wdmm_cli.learners.predictor import Predictor, calibrated
from wdmm_cli.learners.problem import Problem
from wdmm_cli.learners.templates import choose_templates
from wdmm_cli.learners.views import View, feature_scales, fit_views
from wdmm_cli.metrics.base import coarse
from wdmm_cli.metrics.registry import make_metric
from wdmm_cli.parallel import unordered_map

SECONDS_PER_BAG = 0.06  # the budget for distances: estimated work on one core
DEARER_METRICS = ("sliced", "hellinger", "mmd", "chamfer", "energy", "wasserstein")  # in the order that they are tried
MOMENTS_FEATURES = 100  # past this, a covariance has too many entries to estimate or to hold
NEAR = 1.15  # a location weight whose loss is within this factor of the best is tried with dearer metrics too
REVISITED = 3  # the best views, on which other learners and a rougher kernel are tried


def search(method: Method, problem: Problem, n_streamed: int) -> Predictor:
    """`n_streamed` bags, the problem's among them, will need their distances to the templates."""
    state = _Search(method, problem, n_streamed)
    with progress.task("Searching for a model", len(DEARER_METRICS) + 2) as advance:
        state.try_summaries()
        advance(1)
        for name in DEARER_METRICS:
            state.try_views(list(state.affordable_views(name)))
            advance(1)
        state.try_other_learners()
    return state.averaged()


class _Search:
    def __init__(self, method: Method, problem: Problem, n_streamed: int) -> None:
        self.method, self.problem, self.bags = method, problem, problem.bags
        self.scales = feature_scales(self.bags, method.scale)
        templates = choose_templates(problem, method.templates, self.scales)
        self.tuner = Tuner(problem, problem.validation(balanced=method.balanced), templates)
        self.pairs = len(templates) * (n_streamed - len(templates) / 2)
        self.budget = SECONDS_PER_BAG * len(problem.rows)
        self.candidates: list[Candidate] = []
        self.locations = [1.0]

    def try_summaries(self) -> None:
        """Try means and covariances under each scaling, and keep the better scaling and the location weights."""
        summary = "moments" if self.bags.n_features <= MOMENTS_FEATURES else "sliced"
        scalings = [self.scales, None] if self.scales is not None and self.method.scale == "auto" else [self.scales]
        views = []
        for scales in scalings:
            views.append(View(make_metric("mean"), scales))
            views += self._weighted(fit_views(make_metric(summary, location=0.0), self.bags, scales, symmetric=True)[0])
        self.try_views(views)
        # Features in their own units must do clearly better, since standardising is the safer bet.
        self.scales = min(
            self.candidates, key=lambda one: one.loss * (1.05 if one.view.scales is None else 1)
        ).view.scales
        losses = {
            centred: min(one.loss for one in self.candidates if (one.view.location == 0) == centred)
            for centred in (True, False)
        }
        near = [
            centred
            for centred in sorted(losses, key=losses.__getitem__)
            if losses[centred] <= NEAR * min(losses.values())
        ]
        self.locations = [0.0 if centred else 1.0 for centred in near]

    def affordable_views(self, name: str) -> Iterator[View]:
        tried = {one.view.key for one in self.candidates}
        splits = name in ("sliced", "wasserstein")
        for location in [0.0] if splits else self.locations:
            metric = make_metric(name, location=location)
            moved = self.bags[:50].relocated(location)  # histograms that are moved no longer share a support
            cost = self.pairs * metric.pair_seconds(moved, moved)
            for view in fit_views(metric, self.bags, self.scales, symmetric=True) if cost <= self.budget / 2 else []:
                if cost <= self.budget / 2 and view.key not in tried:
                    self.budget -= cost
                    if view.metric.positions(moved[:1]) is not None:
                        yield from self._weighted(view)
                    elif location in self.locations:
                        yield view

    def _weighted(self, shapes: View) -> list[View]:
        """A view of shapes alone; with the bags' positions counting as much; and with them as they are."""
        some = np.linspace(0, len(self.bags) - 1, min(100, len(self.bags))).astype(int)
        among = self.problem.pool.between(shapes, self.problem.rows, self.problem.rows[self.tuner.templates])
        positions = replace(shapes, gap=1.0).positions(self.bags[some])
        spread = float(np.median(((positions[:, None] - positions) ** 2).sum(axis=2)))
        even = float(np.median(among[some] ** 2)) / spread if spread else 0
        gaps = [0.0, 1.0] + ([coarse(even)] if even and not 0.5 < even < 2 else [])
        return [replace(shapes, gap=gap) for gap in gaps]

    def try_views(self, views: list[View]) -> None:
        def tune(view: View) -> Candidate:
            return self.tuner.ridge(view, view.metric.kernel_power or 2.0)

        found = dict(unordered_map(tune, views, self.problem.n_jobs))
        self.candidates += [found[view] for view in views]

    def try_other_learners(self) -> None:
        best = sorted(self.candidates, key=lambda one: one.loss)[:REVISITED]
        jobs = [
            (one, learner)
            for one in best
            for learner in (
                None,
                LinearWDMM(powers=(2.0,)),
                SVM(powers=(one.setting.power,), widths=(one.setting.width,)),
            )
        ]

        def tune(index: int) -> Candidate | None:
            one, learner = jobs[index]
            return self.tuner.raced(learner, one.view) if learner else self.tuner.ridge(one.view, one.setting.power / 2)

        found = dict(unordered_map(tune, range(len(jobs)), self.problem.n_jobs))
        self.candidates += [candidate for index in range(len(jobs)) if (candidate := found[index])]

    def averaged(self) -> Predictor:
        problem, validation, target = self.problem, self.tuner.validation, self.tuner.target
        held_out = validation.held_out
        outputs: FloatArray = np.stack([one.outputs for one in self.candidates])
        shares, unseen = average(outputs, target, problem.units[held_out], validation.weights[held_out], problem.seed)
        members, bias = [], np.zeros(target.n_outputs)
        for index in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]:
            one, share = self.candidates[index], float(shares[index])
            with suppress(ConvergenceError):  # the others stand in for it
                member = problem.refit(
                    one.learner, one.view, problem.sample(one.view, self.tuner.templates), one.setting
                )
                members.append((member, one, share))
        total = sum(share for _, _, share in members)
        weighted = []
        for member, one, share in members:
            params = {"share": share / total} | member.params
            weighted.append(replace(member, weight=share / total * one.slope, params=params))
            bias += share / total * one.bias
        # The bias is a multiple of the log priors, which calibration fits afresh.
        predictor = calibrated(weighted, unseen - bias, target, balanced=self.method.balanced)
        return replace(predictor, summary=findings(self.candidates, unseen, target, weighted))
