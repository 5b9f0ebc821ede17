"""Bags laid out for the exact solvers, and the matrix of costs between two of them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wdmm_cli.bags import Bags, BoolArray, FloatArray, IntArray
from wdmm_cli.metrics.solvers.lanes import DOUBLES, SINGLES, inlined, load, padded, scratch, spread, sqrt, store


class Problem(NamedTuple):
    """A transport problem. Row i of the costs starts at i * stride, and is padded with finite numbers."""

    cost: FloatArray
    n_rows: int
    n_cols: int
    stride: int
    scale: float  # no cost is larger
    row_weights: FloatArray  # padded with zeros, as are the columns'
    col_weights: FloatArray
    duals: FloatArray  # one per column: any guess will do. The padding is -inf, so that it is never the cheapest.


class Packed(NamedTuple):
    """Centred bags, each padded to whole groups of 8 points. A group holds its first feature, then its second, ..."""

    sizes: IntArray
    starts: IntArray
    even: BoolArray  # whether all the bag's weights are equal
    weights: FloatArray
    coordinates: FloatArray
    # A mean is held as one of the bag's points plus a remainder, so that a large offset costs no digits.
    anchors: FloatArray
    remainders: FloatArray
    radii: FloatArray
    moments: FloatArray  # xx, xy and yy, for bags in the plane
    codes: NDArray[np.uint32]  # rows of the shared support, where that stands in for coordinates


class Bag(NamedTuple):
    """One bag of a `Packed`."""

    size: int
    weights: FloatArray
    coordinates: FloatArray
    anchor: FloatArray
    remainder: FloatArray
    radius: float
    moments: FloatArray
    codes: NDArray[np.uint32]


def pack(bags: Bags, *, as_codes: bool) -> Packed:
    """Lay out `bags`; with `as_codes`, histograms keep only their rows of the support."""
    sizes, firsts = bags.sizes.copy(), bags.offsets[:-1]
    starts = np.concatenate(([0], np.cumsum(padded(sizes))))
    slots = np.repeat(starts[:-1] - firsts, sizes) + np.arange(bags.offsets[-1])

    def placed(values: NDArray[Any]) -> NDArray[Any]:
        table = np.zeros((starts[-1], *values.shape[1:]), values.dtype)
        table[slots] = values
        return table

    def average(values: FloatArray) -> FloatArray:
        return np.add.reduceat(bags.weights[:, None] * values, firsts)

    points = np.empty((len(slots), 0)) if as_codes else bags.points
    anchors = points[firsts]
    centred = points - np.repeat(anchors, sizes, axis=0)
    remainders = average(centred)
    centred -= np.repeat(remainders, sizes, axis=0)
    coordinates = scratch(starts[-1] * points.shape[1])
    coordinates[:] = placed(centred).reshape(starts[-1] // SINGLES, SINGLES, points.shape[1]).transpose(0, 2, 1).ravel()
    products = centred[:, [0, 0, 1]] * centred[:, [0, 1, 1]] if points.shape[1] == 2 else centred[:, :0]
    return Packed(
        sizes=sizes,
        starts=starts,
        even=np.minimum.reduceat(bags.weights, firsts) == np.maximum.reduceat(bags.weights, firsts),
        weights=placed(bags.weights),
        coordinates=coordinates,
        anchors=np.ascontiguousarray(anchors),
        remainders=np.ascontiguousarray(remainders),
        radii=np.sqrt(np.maximum.reduceat(np.einsum("ik,ik->i", centred, centred), firsts)),
        moments=np.ascontiguousarray(average(products)),
        codes=placed(np.zeros(len(slots), np.uint32) if bags.codes is None else bags.codes.astype(np.uint32)),
    )


@inlined
def unpack(bags: Packed, index: int) -> Bag:
    start = bags.starts[index]
    return Bag(
        bags.sizes[index],
        bags.weights[start:],
        bags.coordinates[start * bags.anchors.shape[1] :],
        bags.anchors[index],
        bags.remainders[index],
        bags.radii[index],
        bags.moments[index],
        bags.codes[start:],
    )


@inlined
def fill_from_points(cost: FloatArray, stride: int, x: Bag, y: Bag, shift: FloatArray, squared: bool) -> None:
    """Distances, or their squares, from the points of x plus `shift` to those of y, four rows by eight at a time."""
    n_features = len(shift)
    for i in range(0, x.size, 4):
        source = (i & -SINGLES) * n_features + (i & (SINGLES - 1))
        for j in range(0, y.size, SINGLES):
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = spread(0.0)
            for k in range(n_features):
                here, there, moved = np.uint64(source + SINGLES * k), j * n_features + SINGLES * k, spread(shift[k])
                low, high = load(y.coordinates, there) - moved, load(y.coordinates, there + DOUBLES) - moved
                a0, b0 = _add_squares(a0, b0, low, high, x.coordinates[here])
                a1, b1 = _add_squares(a1, b1, low, high, x.coordinates[here + np.uint64(1)])
                a2, b2 = _add_squares(a2, b2, low, high, x.coordinates[here + np.uint64(2)])
                a3, b3 = _add_squares(a3, b3, low, high, x.coordinates[here + np.uint64(3)])
            _write(cost, i * stride + j, a0, b0, squared)
            _write(cost, (i + 1) * stride + j, a1, b1, squared)
            _write(cost, (i + 2) * stride + j, a2, b2, squared)
            _write(cost, (i + 3) * stride + j, a3, b3, squared)


@inlined
def _add_squares(low_sum: Any, high_sum: Any, low: Any, high: Any, coordinate: float) -> tuple[Any, Any]:
    low, high = low - spread(coordinate), high - spread(coordinate)
    return low_sum + low * low, high_sum + high * high


@inlined
def _write(cost: FloatArray, position: int, low: Any, high: Any, squared: bool) -> None:
    if not squared:
        low, high = sqrt(low), sqrt(high)
    store(cost, position, low)
    store(cost, position + DOUBLES, high)


@inlined
def fill_from_support(cost: FloatArray, stride: int, x: Bag, y: Bag, ground: FloatArray) -> None:
    """The costs between two histograms, picked from those between all bins."""
    for i in range(x.size):
        source, row = ground[x.codes[i]], cost[i * stride :]
        for j in range(stride):
            row[j] = source[y.codes[j]]
