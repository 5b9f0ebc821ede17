"""The chamfer distance."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wdmm_cli.bags import Bags, FloatArray, IntArray
from wdmm_cli.compiled import REORDER, kernel
from wdmm_cli.metrics.base import Metric
from wdmm_cli.metrics.batches import same_support, stacked
from wdmm_cli.metrics.discrepancy import use_support
from wdmm_cli.metrics.embedding import euclidean, euclidean_seconds
from wdmm_cli.metrics.solvers.lanes import DOUBLES, least, load, minimum, spread, store
from wdmm_cli.metrics.solvers.panels import (
    GROUP,
    Panel,
    fill_squares,
    panel_pairs,
    squares_buffer,
    squares_seconds,
    tree_seconds,
)

_MOST_BINS = 4096  # whose distances to one another are held at once


class Prepared(NamedTuple):
    bags: Bags
    nearest: FloatArray | None  # for histograms: the squared distance from each bag to each bin


@dataclass(frozen=True, kw_only=True)
class Chamfer(Metric):
    """The root of E min_y |x - y|² + E min_x |x - y|²: each point's way to the other bag (Fan, Su & Guibas, 2017).

    Weights enter the two means only, so bags with the same points are at distance 0. There is no triangle inequality.
    """

    def prepare(self, bags: Bags) -> Prepared:
        if bags.codes is None or bags.support is None or not _by_bins(bags):
            return Prepared(bags, None)
        support = np.pad(bags.support, ((0, -len(bags.support) % DOUBLES), (0, 0)), "edge")
        nearest = np.full((len(bags), len(support)), np.inf)
        _nearest_bins(nearest, euclidean(support, support), bags.codes, bags.offsets)
        return Prepared(bags, nearest[:, : len(bags.support)] ** 2)

    def block(self, rows: Prepared, cols: Prepared) -> FloatArray:
        x, y = rows.bags, cols.bags
        if rows.nearest is not None and cols.nearest is not None and same_support(x, y):
            forth = x.histograms() @ cols.nearest.T
            return np.sqrt(forth + (forth.T if rows is cols else rows.nearest @ y.histograms().T))
        if _tree_seconds(x, y) < _panel_seconds(x, y):
            forth = _by_trees(x, y)
            return np.sqrt(forth + (forth if rows is cols else _by_trees(y, x)).T)
        return np.sqrt(_by_panels(x, y, upper=rows is cols))

    def pair_seconds(self, rows: Bags, cols: Bags) -> float:
        if cols.support is not None and same_support(rows, cols) and _by_bins(cols):
            return 2 * euclidean_seconds(len(cols.support))
        return min(_tree_seconds(rows, cols), _panel_seconds(rows, cols))


def _by_bins(bags: Bags) -> bool:
    return bags.support is not None and len(bags.support) <= _MOST_BINS and use_support(bags)


def _tree_seconds(rows: Bags, cols: Bags) -> float:
    return (rows.sizes.mean() + cols.sizes.mean()) * tree_seconds(rows.n_features)


def _panel_seconds(rows: Bags, cols: Bags) -> float:
    return rows.sizes.mean() * (3e-9 + cols.sizes.mean() * (2e-10 + squares_seconds(rows.n_features)))


def _by_trees(sources: Bags, targets: Bags) -> FloatArray:
    from scipy.spatial import KDTree

    points, starts = sources.points, sources.offsets[:-1]
    squares = (KDTree(np.unique(target, axis=0)).query(points)[0] ** 2 for target in targets)
    return np.column_stack([np.add.reduceat(sources.weights * square, starts) for square in squares])


def _by_panels(rows: Bags, cols: Bags, *, upper: bool) -> FloatArray:
    right = stacked(cols)
    left = right if upper else stacked(rows)
    sums, buffer = np.zeros((len(rows), len(cols))), squares_buffer()
    from_rows, from_cols = np.full(len(left.points), np.inf), np.full(len(right.points) + GROUP, np.inf)
    for row, col, products in panel_pairs(left, right, upper=upper):
        _add_nearest(sums, row, col, products, from_rows[row.first_point :], from_cols[col.first_point :], buffer)
    if upper:
        np.fill_diagonal(sums, 0)
    return sums


@kernel(fastmath=REORDER, _nrt=False)
def _add_nearest(
    sums: FloatArray,
    row: Panel,
    col: Panel,
    products: FloatArray,
    from_rows: FloatArray,
    from_cols: FloatArray,
    buffer: FloatArray,
) -> None:
    """`from_rows` and `from_cols` hold each point's least square to a bag that is not yet seen to its end."""
    n_rows, n_cols = len(row.offsets) - 1, len(col.offsets) - 1
    for a in range(n_rows):
        out = sums[row.first_bag + a, col.first_bag :]
        for i in range(row.offsets[a], row.offsets[a + 1]):
            squares = buffer[fill_squares(buffer, i, row, col, products)]
            _lower(from_cols, squares, len(col.points))
            nearest, weight = from_rows[i], row.weights[i]
            for b in range(n_cols - col.cut):
                out[b] += weight * _least(squares, col.offsets[b], col.offsets[b + 1], nearest)
                nearest = np.inf
            from_rows[i] = _least(squares, col.offsets[-2], col.offsets[-1], nearest) if col.cut else np.inf
        if a < n_rows - row.cut:
            for b in range(n_cols):
                mean = 0.0
                for k in range(np.uint64(col.offsets[b]), np.uint64(col.offsets[b + 1])):
                    mean += col.weights[k] * from_cols[k]
                    from_cols[k] = np.inf
                out[b] += mean


@kernel(forceinline=True, _nrt=False)
def _lower(found: FloatArray, values: FloatArray, count: int) -> None:
    """`found = minimum(found, values)` over `count` entries, rounded up to whole vectors."""
    for place in range(0, count, DOUBLES):
        # Adding zero keeps LLVM from making this a masked store, which is six times slower on AMD.
        store(found, place, minimum(load(found, place), load(values, place)) + spread(0.0))


@kernel(forceinline=True, _nrt=False)
def _least(values: FloatArray, start: int, end: int, found: float) -> float:
    if end - start < GROUP:
        for place in range(np.uint64(start), np.uint64(end)):
            found = values[place] if values[place] < found else found
        return found
    low, high = load(values, end - GROUP), load(values, end - DOUBLES)  # these may overlap the loop's last
    while start < end - GROUP:
        low, high = minimum(low, load(values, start)), minimum(high, load(values, start + DOUBLES))
        start += GROUP
    return least(minimum(minimum(low, high), spread(found)))


@kernel(_nrt=False)
def _nearest_bins(nearest: FloatArray, ground: FloatArray, codes: IntArray, offsets: IntArray) -> None:
    for bag in range(len(nearest)):
        for point in range(offsets[bag], offsets[bag + 1]):
            _lower(nearest[bag], ground[codes[point]], nearest.shape[1])
