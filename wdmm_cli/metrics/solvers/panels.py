"""Squared distances between all points of two stacks of bags, a cache-sized panel of each at a time.

Panels cut through bags freely, so inner loops are long whatever the bags' sizes, and no bag needs an n × m matrix.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wdmm_cli.bags import FloatArray, IntArray
from wdmm_cli.compiled import REORDER, kernel
from wdmm_cli.metrics.embedding import CANCELLATION

PANEL_POINTS = 480
DIRECT_FEATURES = 6  # up to here, differences are faster than a matrix product
_NOTHING = np.empty((0, 0))


class Stack(NamedTuple):
    """Bags as plain arrays. Unlike in `Bags`, weights may have any sign and sum."""

    points: FloatArray
    weights: FloatArray
    offsets: IntArray

    @property
    def n_bags(self) -> int:
        return len(self.offsets) - 1

    def bag(self, index: int) -> Stack:
        start, end = self.offsets[index : index + 2]
        return Stack(self.points[start:end], self.weights[start:end], np.array([0, end - start]))


class Panel(NamedTuple):
    """A run of a stack's points."""

    points: FloatArray
    weights: FloatArray
    offsets: IntArray  # where each bag that it touches begins in it, then its length
    first_bag: int
    first_point: int
    cut: bool  # whether its last bag goes on in the next panel
    layout: FloatArray  # with few features, one row per feature; with many, the centred points
    norms: FloatArray  # with many features, the centred points' squared lengths


def singletons(points: FloatArray) -> Stack:
    """Each point as a bag of its own."""
    return Stack(points, np.ones(len(points)), np.arange(len(points) + 1))


def panel_pairs(rows: Stack, cols: Stack, *, upper: bool = False) -> Iterator[tuple[Panel, Panel, FloatArray]]:
    """Pairs of panels in row-major order, with the products that `fill_squares` wants.

    With `upper`, the stacks are the same, and only pairs of bags above the diagonal are sure to be covered.
    """
    many = rows.points.shape[1] > DIRECT_FEATURES
    # A median of a few points, since a far outlier would drag a mean and make every product cancel.
    centre = np.sort(cols.points[:: 1 + len(cols.points) // 15], axis=0) if many else _NOTHING
    centre = centre[len(centre) // 2] if many else centre
    right = _panels(cols, centre)
    buffer = np.empty(PANEL_POINTS**2 if many else 0)
    for row in right if rows is cols else _panels(rows, centre):
        for col in right:
            if upper and row.first_bag >= col.first_bag + len(col.offsets) - 2:
                continue
            products = _NOTHING
            if many:
                products = buffer[: len(row.points) * len(col.points)].reshape(len(row.points), -1)
                np.matmul(row.layout, col.layout.T, out=products)
            yield row, col, products


def _panels(stack: Stack, centre: FloatArray) -> list[Panel]:
    n_points, n_features = stack.points.shape
    length = -(-n_points // -(-n_points // PANEL_POINTS))
    panels = []
    for start in range(0, n_points, length):
        points, weights = stack.points[start : start + length], stack.weights[start : start + length].copy()
        points.flags.writeable = False
        first, last = stack.offsets.searchsorted((start + 1, start + len(points)))
        offsets = stack.offsets[first - 1 : last + 1] - start
        cut = bool(offsets[-1] > len(points))
        offsets[0], offsets[-1] = 0, len(points)
        if n_features > DIRECT_FEATURES:
            layout = points - centre
            norms = np.einsum("ik,ik->i", layout, layout)
        else:
            layout, norms = np.zeros((n_features + n_features % 2, len(points))), np.empty(0)
            layout[:n_features] = points.T
        panels.append(Panel(points, weights, offsets, int(first) - 1, start, cut, layout, norms))
    return panels


def squares_seconds(n_features: int) -> float:
    """The time to find one squared distance."""
    return 1e-10 + 6e-11 * n_features


def tree_seconds(n_features: int) -> float:
    """The time to find a point's nearest neighbours in a k-d tree, which is the rival for large bags."""
    return 4e-7 * 1.6 ** min(n_features, 100)


@kernel(fastmath=REORDER, _nrt=False)
def square_between(x: FloatArray, i: int, y: FloatArray, j: int) -> float:
    """|x[i] - y[j]|², directly."""
    square = 0.0
    for k in range(x.shape[1]):
        gap = x[i, k] - y[j, k]
        square += gap * gap
    return square


@kernel(fastmath=REORDER, _nrt=False)
def fill_squares(squares: FloatArray, i: int, row: Panel, col: Panel, products: FloatArray) -> None:
    """Squared distances from point `i` of one panel to every point of another."""
    count, layout = len(col.points), col.layout
    if not len(products):
        x, y = row.layout[0, i], row.layout[1, i]
        for j in range(count):
            squares[j] = (x - layout[0, j]) * (x - layout[0, j]) + (y - layout[1, j]) * (y - layout[1, j])
        for half in range(1, len(layout) // 2):
            k = 2 * half
            x, y = row.layout[k, i], row.layout[k + 1, i]
            for j in range(count):
                squares[j] += (x - layout[k, j]) * (x - layout[k, j]) + (y - layout[k + 1, j]) * (y - layout[k + 1, j])
        return
    norm, cancelled = row.norms[i], 0
    floor = CANCELLATION * norm  # near points have about equal norms
    for j in range(count):
        squares[j] = norm + col.norms[j] - 2 * products[i, j]
        cancelled += squares[j] < floor
    j = 0
    while cancelled and j < count:
        if squares[j] < floor:
            squares[j] = square_between(row.points, i, col.points, j)
            cancelled -= 1
        j += 1
