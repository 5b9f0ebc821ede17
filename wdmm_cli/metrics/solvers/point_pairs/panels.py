"""Squared distances between all points of two stacks of bags, a few rows and a cache-sized panel of columns at a time.

Panels cut through bags freely, so inner loops are long whatever the bags' sizes, and no bag needs an n × m matrix.
With many features the squares come from products, and any that loses digits to cancellation is found again directly.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from wdmm_cli.compiled import REORDER, kernel
from wdmm_cli.metrics.solvers.simd.groups import (
    GROUP_BYTES,
    PAIRED,
    ROWS,
    TILES_PER_GROUP,
    differences_tile,
    group_size,
    products_tile,
)
from wdmm_cli.metrics.solvers.simd.lanes import (
    any_greater,
    inlined,
    lane_count,
    load,
    rolled,
    scratch,
)
from wdmm_cli.metrics.solvers.stacks import Stack
from wdmm_cli.stacking import DOUBLE, SINGLE, FloatArray, IntArray, Points, frozen

DIRECT_FEATURES = 8  # up to here, differences are as fast as products
# |x|² + |y|² - 2x·y loses as many digits as it is smaller than |x|². Under this share, the pair is done directly.
CANCELLATION = {DOUBLE: 1e-3, SINGLE: 1 / 64}
SINGLE_LENGTHS = 1e-9, 1e15  # whose squares, and the sums of those, float32 can hold
_ROW_GROUPS = 13_824 // ROWS // GROUP_BYTES  # of a panel's squares, so that a tile's stay in the first cache
_PANEL_BYTES = 600_000  # of its points, which stay in the second
_PACKED = 192  # features laid out at a time, so that their lines stay in the first cache; a multiple of 3
_EXTRA = 2  # numbers that follow a packed point's features: its own term, and the least square to trust


class PackedRows(NamedTuple):
    points: Points
    weights: FloatArray
    offsets: IntArray
    layout: Points  # tiles of `ROWS` points, feature by feature
    first_feature: int
    n_features: int


class PointPanel(NamedTuple):
    """A run of the columns' points."""

    points: Points
    weights: FloatArray
    offsets: IntArray  # where each bag that it touches begins in it, then its length
    layout: Points  # groups of points, feature by feature; the last point fills up the last group
    first_bag: int
    first_point: int
    cut: bool  # whether its last bag goes on in the next panel


class Pairing:
    """Two stacks, made ready to be compared. For a range of `features`, their points must be `in_one_precision`."""

    def __init__(self, rows: Stack, cols: Stack, length: float | None = None, features: range | None = None) -> None:
        x, y = (rows.points, cols.points) if features else in_one_precision(rows.points, cols.points, length)
        self.features = range(x.shape[1]) if features is None else features
        used = slice(self.features.start, self.features.stop)
        self.dtype, self.cols = x.dtype, Stack(frozen(y), frozen(cols.weights), cols.offsets)
        count, group = len(self.features), GROUP_BYTES // x.itemsize
        self.centre = rough_median(y[:, used]) if count > DIRECT_FEATURES else np.zeros(count, x.dtype)
        self.width = group * max(1, min(_ROW_GROUPS, _PANEL_BYTES // count // GROUP_BYTES))
        self.squares = scratch(size := ROWS * _ROW_GROUPS * group, x.dtype)[:size].reshape(ROWS, -1)
        x, layout = frozen(x), np.empty((len(x) + ROWS) * (count + _EXTRA), x.dtype)
        self._pack(layout, x, ROWS, ROWS, 2 if count > DIRECT_FEATURES else 1)
        self.rows = PackedRows(x, frozen(rows.weights), frozen(rows.offsets), layout, self.features.start, count)

    def panels(self) -> Iterator[PointPanel]:
        """Each panel in turn. They share one layout, so each is good only until the next is asked for."""
        (points, weights, offsets), group = self.cols, GROUP_BYTES // self.dtype.itemsize
        layout = scratch(self.width * (len(self.features) + _EXTRA), self.dtype)
        for start in range(0, len(points), self.width):
            stop = min(start + self.width, len(points))
            first, last = offsets.searchsorted((start + 1, stop)).tolist()
            bounds, some = offsets[first - 1 : last + 1] - start, points[start:stop]
            cut, bounds[0], bounds[-1] = bounds.item(-1) > len(some), 0, len(some)
            self._pack(layout, some, group // TILES_PER_GROUP, group, 1)
            yield PointPanel(some, weights[start:stop], bounds, layout, first - 1, start, cut)

    def _pack(self, layout: Points, points: Points, count: int, multiple: int, scale: int) -> None:
        first, share, total = self.features.start, CANCELLATION[self.dtype], len(points) + -len(points) % multiple
        _pack(layout, points, total, first, self.centre, count, self.dtype.type(scale), share)


def rough_median(points: Points) -> Points:
    """The median of a few points, as a centre. A far outlier would drag a mean, and make every product cancel."""
    few = points[:: 1 + len(points) // 15].T.copy()
    few.sort()
    return few[:, few.shape[1] // 2].copy()


def squares_seconds(n_features: int, dtype: np.dtype = DOUBLE) -> float:
    """The time to find one squared distance."""
    return (1e-10 + 3e-11 * n_features) * dtype.itemsize / 8


def tree_seconds(n_features: int) -> float:
    """The time to find a point's nearest neighbours in a k-d tree, which is the rival for large bags."""
    return 4e-7 * 1.6 ** min(n_features, 100)


def in_one_precision(x: Points, y: Points, length: float | None = None) -> tuple[Points, Points]:
    """Float32 if both are, unless their coordinates or the `length` that matters are extreme; else float64."""
    if x.dtype == y.dtype == SINGLE:
        extent = max(max(-side.min(initial=0), side.max(initial=0)) for side in ([x] if x is y else [x, y]))
        if all(SINGLE_LENGTHS[0] <= value <= SINGLE_LENGTHS[1] for value in (float(extent), length or 1)):
            return x, y
    wide = x.astype(DOUBLE, copy=False)
    return wide, wide if x is y else y.astype(DOUBLE, copy=False)


@kernel(fastmath={"contract"}, _nrt=False)
def _pack(
    layout: Points, points: Points, total: int, first: int, centre: Points, count: int, scale: float, share: float
) -> None:
    """Lay out `scale` times the centred points for the tiles, `count` of them at a time and feature by feature.

    The last point is repeated until there are `total`.
    """
    n_points, n_features = points.shape[0], centre.size
    one, two, step = np.uint64(1), np.uint64(2), np.uint64(count)  # unsigned indices need no test for wrapping round
    for base in range(0, total, count):
        start = base * (n_features + _EXTRA)
        for done in range(0, n_features, _PACKED):
            left = n_features - done if n_features - done < _PACKED else _PACKED
            for lane in range(count):
                row = np.uint64(base + lane if base + lane < n_points else n_points - 1)
                norm, cross, k, column = 0.0, 0.0, np.uint64(done), np.uint64(first)
                place, own = np.uint64(start + done * count + lane), np.uint64(start + n_features * count + lane)
                for _ in range(left // 3):
                    rolled(k)
                    a = scale * (points[row, column + k] - centre[k])
                    b = scale * (points[row, column + k + one] - centre[k + one])
                    c = scale * (points[row, column + k + two] - centre[k + two])
                    layout[place], layout[place + step], layout[place + two * step] = a, b, c
                    norm, cross = norm + (a * a + b * b + c * c), cross + a * b
                    k, place = k + two + one, place + (two + one) * step
                for _ in range(left % 3):
                    rolled(k)
                    layout[place] = a = scale * (points[row, column + k] - centre[k])
                    norm, k, place = norm + a * a, k + one, place + step
                norm /= scale * scale
                layout[own] = norm - PAIRED * cross + (layout[own] if done else 0.0)
                layout[own + step] = share * norm + (layout[own + step] if done else 0.0)


@inlined
def row_stride(squares: Points) -> int:
    """`squares.shape[1]`, as a constant.

    The rows' offsets would otherwise be read from the stack between a tile's stores. On Zen 4, that makes a tile of few
    features up to half as slow again, depending on which pages hold the squares.
    """
    return _ROW_GROUPS * group_size(squares)


@inlined
def fill_squares(squares: Points, rows: PackedRows, tile: int, panel: PointPanel, start: Any, stop: int) -> None:
    """Squared distances from a tile's `ROWS` points to the panel's points from `start`, a whole group, to `stop`."""
    group, width, n_features = group_size(squares), row_stride(squares), rows.n_features
    length, across, stop = n_features + _EXTRA, group // TILES_PER_GROUP, stop + (start - stop) % group
    here = tile * ROWS * length
    if n_features <= DIRECT_FEATURES:
        for j in range(start, stop, across):
            differences_tile(squares, j, rows.layout, here, panel.layout, j * length, width, n_features)
        return
    floors, floor = np.uint64(here + (length - 1) * ROWS), 0.0
    for row in range(floors, floors + np.uint64(ROWS)):
        floor = rows.layout[row] if rows.layout[row] > floor else floor
    for j in range(start, stop, across):
        if any_greater(
            floor, products_tile(squares, j, rows.layout, here, panel.layout, j * length, width, n_features)
        ):
            _mend(squares, rows, tile, floors, panel.points, j, j + across)


@kernel(fastmath=REORDER, _nrt=False, no_cpython_wrapper=True)
def _mend(squares: Points, rows: PackedRows, tile: int, floors: Any, y: Points, start: int, stop: int) -> None:
    """Find directly those squares of a tile that lie under their row's floor."""
    count = lane_count(squares)
    for row in range(ROWS):
        i, floor = tile * ROWS + row, rows.layout[floors + np.uint64(row)]
        for place in range(start, stop, count):
            rolled(place)
            first = place if place + count < stop else stop - count  # on Arm, a tile is one and a half short vectors
            for j in range(first, first + count * any_greater(floor, load(squares, row * squares.shape[1] + first))):
                rolled(j)
                if squares[row, j] < floor:
                    real = i < rows.points.shape[0] and j < y.shape[0]
                    squares[row, j] = _square_between(rows, i, y, j) if real else 0.0


@kernel(fastmath=REORDER, _nrt=False, no_cpython_wrapper=True)
def _square_between(rows: PackedRows, i: int, y: Points, j: int) -> float:
    x, first, count = rows.points, rows.first_feature, rows.n_features
    square = x[i, 0] - x[i, 0]  # of the points' own precision
    for k in range(np.uint64(first), np.uint64(first + count)):
        gap = x[i, k] - y[j, k]
        square += gap * gap
    return square
