"""A fair sample of each huge bag."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from wdmm_cli.bags import Bags, FloatArray, IntArray, Points
from wdmm_cli.metrics.repeats import point_hashes
from wdmm_cli.parallel import borrowed_map
from wdmm_cli.transforms.base import Steps, Transform, applied

ENOUGH_POINTS = 2048  # to show a bag's shape, though not its rarest points
FEWEST_POINTS = 128
BAG_COORDINATES = 2**17
SURPLUS = 4  # a pooled sample of many points is drawn from this many times its size, which the bags give alike


@dataclass(frozen=True, eq=False)
class Subsample(Transform):
    """Each bag of more than `size` points as at most that many of them, weighted so that averages are unbiased.

    This is priority sampling (Duffield, Lund & Thorup, 2007). A point's random number is a hash of its coordinates, so
    the order of the points does not matter, and removing some does not redraw the others.
    """

    size: int

    def __call__(self, bags: Bags) -> Bags:
        if bags.sizes.max() <= self.size:
            return bags
        # Bag by bag, so that the points that are not kept are never copied.
        numbers = bags.offsets[-1] * bags.n_features
        samples = borrowed_map(lambda index: self._of(*bags.weighted(index)), range(len(bags)), numbers)
        points, weights = zip(*samples, strict=True)
        return _joined(points, list(map(len, points)), weights, bags).replaced(features=bags.features, steps=bags.steps)

    def _of(self, points: Points, weights: FloatArray) -> tuple[Points, FloatArray]:
        rows, weights = _sampled(points, weights, self.size) if len(points) > self.size else (slice(None), weights)
        return points[rows], weights

    @classmethod
    def fit(cls, bags: Bags, effort: float = 1) -> Self | None:
        """Enough points to show each bag's shape: fewer of wide bags, and more with `effort`."""
        size = int(effort * np.clip(BAG_COORDINATES // bags.n_features, FEWEST_POINTS, ENOUGH_POINTS))
        return cls(size) if bags.support is None and bags.sizes.max() > size else None

    @classmethod
    def within(cls, bags: Bags, total: float) -> Self | None:
        """About `total` points in all. The size is a power of two, so that similar training sets share the sample."""
        size = max(FEWEST_POINTS // 4, 2 ** int(np.log2(total / len(bags) + 1)))
        return cls(size) if bags.support is None and bags.sizes.sum() > total and bags.sizes.max() > size else None


@dataclass(frozen=True, eq=False)
class InBlocks(Transform):
    """Steps that end in far less than they start from, done to a few bags at a time so that little is ever held."""

    steps: Steps

    def __call__(self, bags: Bags) -> Bags:
        done = borrowed_map(partial(applied, self.steps), bags.runs(), bags.offsets[-1] * bags.n_features)
        sizes = np.concatenate([some.sizes for some in done])
        return _joined([some.points for some in done], sizes, [some.weights for some in done], bags)

    @property
    def recurs(self) -> bool:
        return all(step.recurs for step in self.steps)


def pooled_sample(bags: Bags, size: int) -> tuple[FloatArray, FloatArray]:
    """At most `size` distinct points of all the bags together, and their weights, to which each bag gives alike."""
    if bags.support is None:
        bags = Subsample(-(-SURPLUS * size // len(bags)))(bags) if bags.sizes.sum() > 4 * SURPLUS * size else bags
    rows, weights = _sampled(bags.table, bags.weights if bags.support is None else bags.shares().sum(axis=0), size)
    points = bags.table[rows].astype(np.float64)
    order = np.lexsort(points.T)
    return points[order], weights[order] / weights.sum()


def _joined(points: Sequence[Points], sizes: ArrayLike, weights: Sequence[FloatArray], origin: Bags) -> Bags:
    even = all(some.min() == some.max() for some in weights)
    joined = Bags.from_stacked(np.concatenate(points), sizes, None if even else np.concatenate(weights))
    return joined.replaced(masses=origin.masses)


def _sampled(points: Points, weights: FloatArray, size: int) -> tuple[IntArray, FloatArray]:
    """The rows of at most `size` points, ascending, and their new weights. The first of equal points stands for all."""
    hashes = point_hashes(points)
    ordered, firsts = np.sort(hashes), np.arange(len(points))
    if (ordered[1:] == ordered[:-1]).any():
        firsts, copies = np.unique(hashes, return_index=True, return_inverse=True)[1:]
        hashes, weights = hashes[firsts], np.asarray(np.bincount(copies, weights), np.float64)
    priorities = weights / ((hashes + 1.0) / 2.0**64)
    threshold = np.partition(priorities, -size - 1)[-size - 1] if len(hashes) > size else 0.0
    kept = np.flatnonzero(priorities > threshold)
    kept = kept[np.argsort(firsts[kept])]
    return firsts[kept], np.maximum(weights[kept], threshold)
