"""The mean cost between the points of two bags, for two costs of negative type.

With a bandwidth s the cost is 1 - exp(-|x - y|² / 2s²), which keeps the digits that the kernel itself loses near 1.
With a bandwidth of `None` it is |x - y|.
"""

from __future__ import annotations

import numpy as np

from wdmm_cli.bags import FloatArray, IntArray
from wdmm_cli.compiled import REORDER, kernel
from wdmm_cli.metrics.solvers.exponential import one_minus_exp
from wdmm_cli.metrics.solvers.panels import (
    PANEL_POINTS,
    Panel,
    Stack,
    fill_squares,
    panel_pairs,
    singletons,
    square_between,
    squares_buffer,
    squares_seconds,
)

_EUCLIDEAN = 1.0  # in place of the Gaussian's factor -1 / 2s², which is never positive
_SMALL_BAG_WORK = 400_000  # points² × (features + 20) under which a plain loop beats setting up panels


def mean_costs(rows: Stack, cols: Stack, bandwidth: float | None, *, upper: bool = False) -> FloatArray:
    """The mean cost for each pair of bags; with `upper`, right only above the diagonal."""
    means, factor = np.zeros((rows.n_bags, cols.n_bags)), _factor(bandwidth)
    buffer, sums = squares_buffer(), np.empty(PANEL_POINTS)
    for row, col, products in panel_pairs(rows, cols, upper=upper):
        _add_costs(means, row, col, products, factor, buffer, sums)
    return means


def cost_matrix(x: FloatArray, y: FloatArray, bandwidth: float | None) -> FloatArray:
    """The cost for each pair of points."""
    return mean_costs(singletons(x), singletons(y), bandwidth)


def own_costs(bags: Stack, bandwidth: float | None) -> FloatArray:
    """The mean cost between each bag and itself."""
    points, means = bags.points.view(), np.zeros(bags.n_bags)
    points.flags.writeable = False
    small = np.diff(bags.offsets) ** 2 * (points.shape[1] + 20) < _SMALL_BAG_WORK
    _own_costs(means, np.flatnonzero(small), points, bags.weights.copy(), bags.offsets.copy(), _factor(bandwidth))
    for index in np.flatnonzero(~small):
        bag = bags.bag(int(index))
        means[index] = mean_costs(bag, bag, bandwidth)[0, 0]
    return means


def cost_seconds(n_features: int) -> float:
    """The time for one pair of points."""
    return 1e-9 + squares_seconds(n_features)


def _factor(bandwidth: float | None) -> float:
    return _EUCLIDEAN if bandwidth is None else max(-0.5 / float(bandwidth) / float(bandwidth), -1e308)


@kernel(fastmath=REORDER, _nrt=False)
def _add_costs(
    means: FloatArray,
    row: Panel,
    col: Panel,
    products: FloatArray,
    factor: float,
    buffer: FloatArray,
    sums: FloatArray,
) -> None:
    count = len(col.points)
    for a in range(len(row.offsets) - 1):
        for j in range(count):
            sums[j] = 0.0
        for i in range(row.offsets[a], row.offsets[a + 1]):
            squares, weight = buffer[fill_squares(buffer, i, row, col, products)], row.weights[i]
            if factor == _EUCLIDEAN:
                for j in range(count):
                    sums[j] += weight * np.sqrt(squares[j])
            else:
                for j in range(count):
                    sums[j] += weight * one_minus_exp(factor * squares[j])
        for b in range(len(col.offsets) - 1):
            mean = 0.0
            for k in range(np.uint64(col.offsets[b]), np.uint64(col.offsets[b + 1])):  # unsigned: no wrap-around
                mean += col.weights[k] * sums[k]
            means[row.first_bag + a, col.first_bag + b] += mean


@kernel(_nrt=False)
def _own_costs(
    means: FloatArray, chosen: IntArray, points: FloatArray, weights: FloatArray, offsets: IntArray, factor: float
) -> None:
    for bag in chosen:
        for i in range(offsets[bag], offsets[bag + 1]):
            mean = 0.0
            for j in range(offsets[bag], i):
                square = square_between(points, i, points, j)
                mean += weights[j] * (np.sqrt(square) if factor == _EUCLIDEAN else one_minus_exp(factor * square))
            means[bag] += 2 * weights[i] * mean
