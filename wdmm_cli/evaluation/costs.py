"""What each method will cost, planned from the bags' shapes before any is run, and the cuts that make it affordable.

The plan never reads a clock, a label or the number of trials, so the same data always get the same treatment.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wdmm_cli import progress
from wdmm_cli.bags import Bags
from wdmm_cli.datasets.dataset import listed
from wdmm_cli.evaluation.sizes import can_cut, cut
from wdmm_cli.examples import Examples
from wdmm_cli.learners.selection.methods import Method
from wdmm_cli.learners.selection.streaming import DENSE_BAGS
from wdmm_cli.metrics.base import parameters
from wdmm_cli.transforms.sample import Subsample
from wdmm_cli.transforms.scale import Scale

# All times are of estimated work on one core.
SECONDS, SECONDS_PER_BAG = 40.0, 0.1  # what a default method may spend on pairs of bags, in PLANNED_TRIALS trials
PLANNED_TRIALS = 10
CUTS = (2000, 1000, 500, 200, 100, 50)
VARIANTS = 3  # that are tried of a metric that leaves a parameter, such as a bandwidth, to the data
REFITTED = 0.2  # the share of later splits whose rounded scales or bandwidths are new, and must be measured again
RESCALED = 0.02  # the chance of that for one feature's scale
SAMPLED_COORDINATES = 2**21
# The work on single bags. It enters the time left, and no decision.
VIEW_SECONDS, SEARCH_SECONDS = 1e-8, 3e-8  # for each coordinate: of a view, and of the search for populations
PREPARING_SECONDS = 2e-6  # for each point, under a metric
CENTRE_SECONDS = 4e-9  # for each point and centre


class SplitCost(NamedTuple):
    """Of training and testing on one split."""

    pairs: float  # the distances between bags
    repeated: float  # the share of those that a later split measures again
    rest: float
    once: float = 0.0  # cutting and preparing the bags

    def seconds(self, *, first: bool) -> float:
        return self.rest + (self.once + self.pairs if first else self.pairs * self.repeated)

    @property
    def planned(self) -> float:
        return self.pairs * (1 + self.repeated * (PLANNED_TRIALS - 1))


def cost_of(method: Method, examples: Examples) -> SplitCost:
    panels = [panel.bags for panel in examples.panels if len(panel.bags) and method.bags]
    costs = [_panel_cost(method, bags) for bags in panels] or [SplitCost(0, 0, 0.01)]
    pairs, repeated, rest, once = zip(*costs, strict=True)
    return SplitCost(sum(pairs), max(repeated), sum(rest), sum(once))


def _panel_cost(method: Method, bags: Bags) -> SplitCost:
    count, dense = len(bags), min(len(bags), DENSE_BAGS)
    sizes, width = np.minimum(bags.sizes, method.max_points or np.inf), bags.n_features if bags.support is None else 1
    cutting = CENTRE_SECONDS * float(bags.sizes @ np.where(sizes < bags.sizes, sizes, 0))
    # Each view costs some factorisations, and a pass over the points, or over a sample of them.
    sample = Subsample.fit(bags) if method.machine is None or method.steps else None
    seen = float(np.minimum(sizes, sample.size if sample else np.inf).sum())
    per_view, searching = (
        0.005 + 2e-7 * count * dense + VIEW_SECONDS * seen * width,
        SEARCH_SECONDS * sizes.sum() * width,
    )
    if method.machine is None:  # a search keeps its distances within a budget of its own
        return SplitCost(0, 0, 30 * per_view + 0.03 * dense + searching, cutting)
    if method.steps or method.finder:  # these measure a short summary of each bag
        return SplitCost(0, 0, 5 * per_view + searching * bool(method.finder), cutting)
    bags = _sample(bags, method.max_points)
    # No metric is fitted to find out how many variants it has, since these bags have not been split yet.
    variants = [VARIANTS if any(value is None for value in parameters(one).values()) else 1 for one in method.metrics]
    pair_seconds = np.dot(variants, [metric.pair_seconds(bags, bags) for metric in method.metrics])
    pairs, scale = count * min(count / 2, method.templates or DENSE_BAGS), Scale.fit(bags, method.scale)
    shared = count <= DENSE_BAGS and (scale is None or scale.recurs)
    # One feature whose scale rounds otherwise makes all the distances new.
    repeated = max(REFITTED, 1 - (1 - RESCALED) ** (bags.n_features if scale else 0)) if shared else 1.0
    once = cutting + PREPARING_SECONDS * seen * sum(not metric.prepares_quickly(bags) for metric in method.metrics)
    return SplitCost(pairs * pair_seconds, repeated, sum(variants) * per_view, once)


def _sample(bags: Bags, max_points: int | None) -> Bags:
    """Bags of every size, as many as are quick to copy."""
    count = int(np.clip(SAMPLED_COORDINATES / bags.sizes.mean() / bags.n_features, 2, 500))
    ranks = np.unique(((np.arange(count) + 0.5) / count * len(bags)).astype(int))
    bags = bags[np.sort(np.argsort(bags.sizes, kind="stable")[ranks])]
    return cut(bags, max_points, 0) if max_points and can_cut(bags) else bags


def affordable(methods: Sequence[Method], examples: Examples) -> tuple[list[Method], list[str]]:
    """The methods, with `max_points` set for those that would take too long on whole bags, and a note that says so."""
    budget, largest = SECONDS + SECONDS_PER_BAG * len(examples), examples.sizes[..., 0].max()
    sizes = [size for size in CUTS if size < largest and all(can_cut(panel.bags) for panel in examples.panels)]
    planned, cuts = list(methods), dict[int, list[Method]]()
    for place, method in enumerate(methods):
        for size in sizes if method.max_points is None else ():
            if cost_of(planned[place], examples).planned <= budget:
                break
            planned[place] = replace(method, max_points=size)
        if planned[place] is not method:
            cuts.setdefault(planned[place].max_points or 0, []).append(method)
    notes = [
        f"On whole bags, {listed(method.name for method in some)} would take about "
        f"{progress.time_text(max(cost_of(method, examples).planned for method in some))} on one core, so "
        f"{'they see' if len(some) > 1 else 'it sees'} each bag as {size:,} weighted centres. Name a method with "
        "--method to give it every point, or choose the number with --max-points."
        for size, some in cuts.items()
    ]
    return planned, notes
