"""wdmm's side: the whole public call, from plain arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.harness import timed
from wdmm_cli import Bags, Metric, pairwise_distances
from wdmm_cli.bags import FloatArray

COUNTS = (6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768)


def whole_call(bags: Bags, metric: Metric, n_jobs: int = 1) -> Callable[[], FloatArray]:
    """Each call builds its Bags anew, so that it pays for the checks and inherits nothing from the call before."""
    if bags.support is not None:
        counts = bags.histograms()
        support = bags.support
        return lambda: pairwise_distances(Bags.from_histograms(support, counts), metric=metric, n_jobs=n_jobs)
    arrays: list[Any] = list(bags)
    uniform = np.array_equal(bags.weights, np.repeat(1 / bags.sizes, bags.sizes))
    weights = None if uniform else bags.split(bags.weights)
    return lambda: pairwise_distances(Bags(arrays, weights), metric=metric, n_jobs=n_jobs)


def sized_job(pool: Bags, metric: Metric, least: int, seconds: float, cpu_time: bool) -> Bags:
    """The first bags of `pool`: at least `least`, and enough to keep wdmm busy for about `seconds` if there are."""
    whole_call(pool[:3], metric)()  # compilation
    count = min(least, len(pool))
    while count < len(pool):
        call = whole_call(pool[:count], metric)
        spent = timed(call, cpu_time=cpu_time)[0]
        if spent > seconds / 2:  # larger jobs may compile more kernels
            spent = min(spent, timed(call, cpu_time=cpu_time)[0])
        if spent > seconds / 2:
            break
        wanted = min(count * (0.7 * seconds / spent) ** 0.5, 4 * count)
        count = next((step for step in COUNTS if step >= wanted and step > count), len(pool))
    return pool[:count]


def n_pairs(bags: Bags, metric: Metric) -> int:
    return len(bags) * (len(bags) - 1) // (2 if metric.symmetric else 1)
