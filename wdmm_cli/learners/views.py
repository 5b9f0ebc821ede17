"""A view is one way to measure bags: feature scales and a fitted metric."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from wdmm_cli.bags import Bags, FloatArray
from wdmm_cli.metrics.base import Metric, arranged, coarse, parameters
from wdmm_cli.metrics.embedding import euclidean
from wdmm_cli.metrics.registry import metric_name
from wdmm_cli.pairwise.cache import metric_key
from wdmm_cli.pairwise.distances import pairwise_distances

MIXED_UNITS = 3.0  # features whose spreads differ by more than this factor are taken to be in different units
LARGE_BAG = 100  # from this mean size, distances are dear enough to round the scales so that splits share them


@dataclass(frozen=True, eq=False)
class View:
    """Distances under `metric`, after each feature is divided by its scale.

    With `gap`, the metric is at location 0 and gap·|p_i - p_j|² is added to its square: the same as location = gap,
    but one matrix then serves every weight. `two_way` averages both directions of a metric that is not symmetric.
    """

    metric: Metric
    scales: FloatArray | None = None
    gap: float = 0.0
    two_way: bool = False

    @cached_property
    def key(self) -> tuple[str, bytes, bool]:
        """Equal for views that `measure` alike."""
        return metric_key(self.metric), b"" if self.scales is None else self.scales.tobytes(), self.two_way

    @property
    def location(self) -> float:
        return self.gap or self.metric.location

    @property
    def recurs(self) -> bool:
        """Whether other training sets from the same data are likely to give this very view."""
        rounded = self.scales is None or all(coarse(scale) == scale for scale in self.scales)
        return rounded and not any(isinstance(value, np.ndarray) for value in parameters(self.metric).values())

    def rescaled(self, bags: Bags) -> Bags:
        return bags if self.scales is None else bags.scaled(self.scales)

    def measure(self, rows: Bags, cols: Bags | None, n_jobs: int | None, cache: Path | None) -> FloatArray:
        """The metric's distances, without the gap. With no `cols`, among `rows`."""
        rows, cols = self.rescaled(rows), None if cols is None else self.rescaled(cols)
        values = pairwise_distances(rows, cols, self.metric, n_jobs, cache)
        if self.two_way:
            values = (
                values + (values if cols is None else pairwise_distances(cols, rows, self.metric, n_jobs, cache)).T
            ) / 2
        return values

    def positions(self, bags: Bags) -> FloatArray:
        """What the gap weighs; no columns if there is no gap."""
        found = self.metric.positions(self.rescaled(bags).positive()) if self.gap else None
        return np.empty((len(bags), 0)) if found is None else found

    def describe(self) -> dict[str, Any]:
        numbers = {key: value for key, value in parameters(self.metric).items() if np.isscalar(value)}
        numbers["location"] = self.location
        return {"metric": metric_name(self.metric), **numbers, "scaled": self.scales is not None}


def with_gap(distances: FloatArray, gap: float, rows: FloatArray, cols: FloatArray) -> FloatArray:
    """Distances between shapes, joined with those between the positions `rows` and `cols`."""
    if not gap:
        return distances
    values = euclidean(np.sqrt(gap) * rows, np.sqrt(gap) * cols)
    values *= values
    values += distances**2
    return np.sqrt(values, out=values)


def feature_scales(bags: Bags, scale: str) -> FloatArray | None:
    """Each feature's standard deviation with all bags weighted alike, or None where features stay as they are."""
    if scale == "none" or (scale == "auto" and bags.support is not None):
        return None
    spreads = np.sqrt(bags.variances.mean(axis=0) + bags.means.var(axis=0))
    varies = spreads > 1e-14 * np.abs(bags.means).max(axis=0)
    if not varies.any() or (scale == "auto" and spreads[varies].max() <= MIXED_UNITS * spreads[varies].min()):
        return None
    # A feature that never varied in training has nothing to teach, whatever it does later.
    spreads = np.where(varies, spreads, 1e100)
    return np.array([coarse(spread) for spread in spreads]) if bags.sizes.mean() >= LARGE_BAG else spreads


def fit_views(metric: Metric, bags: Bags, scales: FloatArray | None, *, symmetric: bool) -> list[View]:
    """The views of `metric` that are worth trying, fitted on training bags. `symmetric` is what the learner needs."""
    scaled = bags if scales is None else bags.scaled(scales)
    variants = metric.candidates(arranged(metric, scaled))
    return [View(variant, scales, two_way=symmetric and not variant.symmetric) for variant in variants]
