"""The mean cost between the points of two bags, for three costs of negative type.

With a bandwidth s the cost is 1 - exp(-|x - y|² / 2s²), which keeps the digits that the kernel itself loses near 1.
With a bandwidth of `None` it is |x - y|. Between single points, the cost |x - y|² serves `squared_distances`.
Float32 costs are added a few dozen at a time, and those sums in float64.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from wdmm_cli.compiled import REORDER, kernel
from wdmm_cli.metrics.solvers.point_pairs.panels import (
    PackedRows,
    Pairing,
    PointPanel,
    fill_squares,
    in_one_precision,
    squares_seconds,
)
from wdmm_cli.metrics.solvers.simd.exponential import one_minus_exp2
from wdmm_cli.metrics.solvers.simd.groups import ROWS, group_size, load_group, roots
from wdmm_cli.metrics.solvers.simd.lanes import inlined, rolled, scratch, store
from wdmm_cli.metrics.solvers.stacks import Stack, singletons
from wdmm_cli.stacking import DOUBLE, FloatArray, Points

_ROOT, _SQUARE = 1.0, 2.0  # in place of the Gaussian's factor, which is never positive
_ALL, _UPPER, _OWN = range(3)  # which pairs of bags are wanted
_TILES_PER_SUM = 48 // ROWS
_DEPTH = 768  # coordinates of long vectors that are compared at a time


def mean_costs(rows: Stack, cols: Stack, bandwidth: float | None, *, upper: bool = False) -> FloatArray:
    """The mean cost for each pair of bags; with `upper`, only above the diagonal, and 0 elsewhere."""
    means = np.zeros((rows.n_bags, cols.n_bags))
    _add_costs(means, Pairing(rows, cols, bandwidth), _factor(bandwidth), _UPPER if upper else _ALL)
    return means


def cost_matrix(x: Points, y: Points, bandwidth: float | None) -> FloatArray:
    """The cost for each pair of points."""
    if x is not y:
        return mean_costs(singletons(x), singletons(y), bandwidth)
    half = mean_costs(singletons(x), singletons(x), bandwidth, upper=True)
    return half + half.T


def own_costs(bags: Stack, bandwidth: float | None) -> FloatArray:
    """The mean cost between each bag and itself."""
    means = np.zeros((1, bags.n_bags))
    _add_costs(means, Pairing(bags, bags, bandwidth), _factor(bandwidth), _OWN)
    return means[0]


def squared_distances(x: Points, y: Points, *, upper: bool = False) -> FloatArray:
    """Between the rows of two arrays, however long those are; `upper` is as for `mean_costs`."""
    x, y = in_one_precision(x, y)
    squares, rows, length = np.zeros((len(x), len(y))), singletons(x), x.shape[1]
    cols, depth = rows if x is y else singletons(y), math.ceil(length / math.ceil(length / _DEPTH)) if length else 1
    for first in range(0, length if squares.size else 0, depth):
        features = range(first, min(first + depth, length))
        _add_costs(squares, Pairing(rows, cols, None, features), _SQUARE, _UPPER if upper else _ALL)
    return squares


def distances(x: Points, y: Points, *, upper: bool = False) -> FloatArray:
    """The roots of `squared_distances`."""
    if not x.size or not y.size or x.shape[1] > _DEPTH:
        squares = squared_distances(x, y, upper=upper)
        return np.sqrt(squares, out=squares)
    return mean_costs(singletons(x), singletons(y), None, upper=upper)


def cost_seconds(n_features: int, dtype: np.dtype = DOUBLE) -> float:
    """The time for one pair of points."""
    return 6e-10 * dtype.itemsize / 8 + squares_seconds(n_features, dtype)


def _factor(bandwidth: float | None) -> float:
    return _ROOT if bandwidth is None else max(-0.5 / math.log(2) / float(bandwidth) / float(bandwidth), -1e308)


def _add_costs(means: FloatArray, pairing: Pairing, factor: float, pairs: int) -> None:
    sums, rows = scratch(pairing.width, pairing.dtype), pairing.rows
    sums.fill(0)
    for panel in pairing.panels():
        add, bag = partial(_add_panel, means, rows, panel, factor, pairs, pairing.squares, sums), panel.first_bag
        if pairs != _OWN:
            add(0, 0, rows.offsets.item(bag + len(panel.offsets) - 2 if pairs == _UPPER else -1), 1.0)
            continue
        if (start := rows.offsets.item(bag)) < panel.first_point:  # these points stand for those after the panel too
            add(bag, start, panel.first_point, 2.0)
        add(bag, panel.first_point, panel.first_point + len(panel.points), 1.0)


@kernel(_nrt=False)
def _add_panel(
    means: FloatArray,
    rows: PackedRows,
    panel: PointPanel,
    factor: float,
    pairs: int,
    squares: Points,
    sums: Points,
    bag: int,
    point: int,
    stop: int,
    times: float,
) -> None:
    """Add so many `times` the costs to the panel from the rows' points, from `point`, which is in `bag`, to `stop`."""
    group, n_bags = group_size(squares), panel.offsets.size - 1
    filled = -1
    while point < stop:
        tile, end, own = point // ROWS, rows.offsets[bag + 1], bag - panel.first_bag
        low = own if pairs == _OWN else own + 1 if pairs == _UPPER and own >= 0 else 0
        high = own + 1 if pairs == _OWN else n_bags
        start, finish = panel.offsets[low] // group * group, panel.offsets[high]
        if tile > filled:  # for the bags that begin later in this tile too
            reach = high + ROWS if (tile + 1) * ROWS > end else high
            fill_squares(squares, rows, tile, panel, start, panel.offsets[reach if reach < n_bags else n_bags])
            filled = tile
        upto = end if end < (tile + 1) * ROWS else (tile + 1) * ROWS
        upto = upto if upto < stop else stop
        for j in range(start, finish, group):
            total = load_group(sums, j)
            for i in range(point, upto):
                rolled(i)
                costs = _costs(load_group(squares, (i - tile * ROWS) * squares.shape[1] + j), factor)
                total += rows.weights[np.uint64(i)] * costs
            store(sums, j, total)
        if (upto == end) | (upto == stop) | (tile % _TILES_PER_SUM == 0):
            _add_means(means, 0 if pairs == _OWN else bag, panel, low, high, sums, times)
            for j in range(start, finish + (start - finish) % group):
                sums[np.uint64(j)] = 0
        point, bag = upto, bag + (upto == end)


@inlined
def _costs(squares: Any, factor: float) -> Any:
    return one_minus_exp2(factor * squares) if factor <= 0 else roots(squares) if factor == _ROOT else squares


@kernel(fastmath=REORDER, _nrt=False, no_cpython_wrapper=True)
def _add_means(means: FloatArray, row: int, panel: PointPanel, low: int, high: int, sums: Points, times: float) -> None:
    weights, offsets, first = panel.weights, panel.offsets, np.uint64(panel.first_bag)  # unsigned: no wrap-around
    if weights.size == offsets.size - 1:  # each bag is one point
        for k in range(np.uint64(low), np.uint64(high)):
            means[row, first + k] += times * weights[k] * sums[k]
        return
    for bag in range(low, high):
        mean = 0.0
        for k in range(np.uint64(offsets[bag]), np.uint64(offsets[bag + 1])):
            mean += weights[k] * sums[k]
        means[row, panel.first_bag + bag] += times * mean
