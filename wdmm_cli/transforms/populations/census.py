"""Counting each bag's points in any gate, from one bit for each point and level."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from wdmm_cli.bags import Bags, FloatArray, IntArray
from wdmm_cli.compiled import kernel
from wdmm_cli.parallel import WORTH_THREADS, borrowed_map
from wdmm_cli.transforms.populations.levels import N_LEVELS, cutting_levels, parting_level
from wdmm_cli.transforms.populations.shapes import Box

Counts = NDArray[np.float32]
Words = NDArray[np.uint64]

MOST_BYTES = 2**29  # of bits; past this, the largest bags are thinned
SAMPLE = 2**20  # coordinates from which the levels are placed
# Weighted bags are redrawn as equal points: at most so many for each of their own, or else so many in all.
DRAWS_EACH, DRAWS_IN_ALL = 8, 2**20
WIDEST = 0.9  # a condition that more of the points meet selects nothing
EVERYTHING = np.empty((1, 0), np.int64)  # the gate with no conditions
_WORDS_AT_ONCE = 128


class Census:
    """A condition is a feature, a level and a side of it. A gate is a row of conditions, padded with -1.

    Attributes
    ----------
    sizes : array of shape (bags,)
        How many points are counted in each bag.
    features, levels, above : arrays of shape (conditions,)
    shares : array of shape (conditions,)
        The share of a bag that meets each condition, on average.
    places, parts : arrays of shape (conditions,)
        The level's number among its feature's levels, and whether it is the one that parts low values from high.
    """

    def __init__(self, bags: Bags, seed: int) -> None:
        self.bags, self.seed, self.sizes = bags, seed, counted_sizes(bags)
        self._own = np.equal(*_extreme_weights(bags)) & (self.sizes == bags.sizes)
        sample = self.sample(max(4000, SAMPLE // bags.n_features))
        cuts = [cutting_levels(column) for column in sample.T]
        self._starts = np.concatenate(([0], np.cumsum(-(-self.sizes // 64))))
        firsts, levels = np.cumsum([0, *map(len, cuts)]), np.concatenate(cuts)
        self._bits = np.empty((len(levels), self._starts[-1]), np.uint64)
        self.each_bag(lambda bag: _set_bits(self.points(bag), firsts, levels, self._bits, self._starts[bag]))
        self._rows, self.above = np.arange(len(levels)).repeat(2), np.tile([False, True], len(levels))
        shares = (self.count(EVERYTHING, np.arange(len(self._rows)))[0] / self.sizes).mean(axis=1)
        kept = (shares > 0) & (shares <= WIDEST)
        self._rows, self.above, self.shares = self._rows[kept], self.above[kept], shares[kept]
        self.features, self.levels = firsts.searchsorted(self._rows, "right") - 1, levels[self._rows]
        self.places = self._rows - firsts[self.features]
        parting = [parting_level(column, cut) if len(cut) else 0 for column, cut in zip(sample.T, cuts, strict=True)]
        self.parts = self.places == np.array(parting)[self.features]

    @property
    def words(self) -> int:
        """The work of counting one gate."""
        return int(self._starts[-1])

    @property
    def exact(self) -> bool:
        """Whether the points that are counted are the bags' own."""
        return bool(self._own.all())

    def each_bag(self, function: Callable[[int], None]) -> None:
        """Make a pass over the points, given each bag's number."""
        borrowed_map(function, range(len(self.sizes)), self.sizes.sum() * self.bags.n_features)

    def points(self, bag: int) -> FloatArray:
        """The equally weighted points that stand for a bag: its own, unless it is weighted or was thinned."""
        points, size = self.bags[bag], self.sizes[bag]
        if self._own[bag]:
            return points
        marks = (np.arange(size) + np.random.default_rng([self.seed, bag]).random(size)) / size
        if self.bags.unweighted:
            rows = (marks * len(points)).astype(np.int64)
        else:
            rows = np.cumsum(self.bags.weighted(bag)[1]).searchsorted(marks)
        drawn = points.take(rows, axis=0, mode="clip")
        drawn.flags.writeable = False  # as a bag's own points are, so that kernels compile once
        return drawn

    def sample(self, count: int) -> FloatArray:
        """About this many points, with as many from each bag as it can give."""
        rng, each = np.random.default_rng(self.seed), -(-count // len(self.sizes))
        rows = [rng.choice(size, min(size, each), replace=False) for size in self.sizes]
        return np.concatenate([self.points(bag)[some] for bag, some in enumerate(rows)])

    def count(self, gates: IntArray, conditions: IntArray) -> Counts:
        """The points in each gate that also meet each condition, of shape (gates, conditions, bags)."""
        counts = np.zeros((len(self.sizes), len(gates), len(conditions)), np.float32)
        flips = np.where(self.above, np.uint64(0), ~np.uint64(0))
        work = self.words * len(gates) * (gates.shape[1] + len(conditions))
        step = int(len(counts) / (1 + work / WORTH_THREADS)) + 1

        def count_from(first: int) -> None:
            starts, some = self._starts[first:], slice(first, first + step)
            _count(self._bits, starts, self.sizes[some], self._rows, flips, gates, conditions, counts[some])

        borrowed_map(count_from, range(0, len(counts), step), work)
        return counts.transpose(1, 2, 0)

    def gate(self, conditions: tuple[int, ...]) -> Box:
        used = list(conditions)
        return Box(*(tuple(values[used].tolist()) for values in (self.features, self.levels, self.above)))


def counted_sizes(bags: Bags) -> IntArray:
    """How many equally weighted points stand for each bag."""
    most = np.maximum(DRAWS_EACH * bags.sizes, DRAWS_IN_ALL // len(bags))
    lightest, heaviest = _extreme_weights(bags)
    enough = np.rint(1 / np.maximum(lightest, 1 / most))
    sizes = np.where(lightest == heaviest, bags.sizes, np.maximum(enough, np.minimum(most, bags.masses))).astype(
        np.int64
    )
    ordered, room = np.sort(sizes), 8 * MOST_BYTES // (N_LEVELS * bags.n_features)
    caps = (room - (np.cumsum(ordered) - ordered)) // np.arange(len(sizes), 0, -1)
    return np.minimum(sizes, max(64, caps.max()))


def _extreme_weights(bags: Bags) -> tuple[FloatArray, FloatArray]:
    if bags.unweighted:
        return 1 / bags.sizes, 1 / bags.sizes
    return np.minimum.reduceat(bags.weights, bags.offsets[:-1]), np.maximum.reduceat(bags.weights, bags.offsets[:-1])


@intrinsic
def _ones(context: Any, word: Any) -> Any:
    """The number of set bits, as one instruction that the compiler can vectorise."""
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@kernel()
def _set_bits(points: FloatArray, firsts: IntArray, levels: FloatArray, bits: Words, start: int) -> None:
    column = np.empty(512)  # eight words fill one line of the cache
    for first in range(0, len(points), len(column)):
        size = min(len(column), len(points) - first)
        for feature in range(points.shape[1]):
            for point in range(len(column)):
                column[point] = points[first + point, feature] if point < size else -np.inf
            for row in range(firsts[feature], firsts[feature + 1]):
                level = levels[row]
                for word in range((size + 63) // 64):
                    values, packed = column[64 * word :], np.uint64(0)
                    for bit in range(64):
                        packed |= np.uint64(values[bit] > level) << np.uint64(bit)
                    bits[row, start + first // 64 + word] = packed


@kernel()
def _count(
    bits: Words,
    starts: IntArray,
    sizes: IntArray,
    rows: IntArray,
    flips: Words,
    gates: IntArray,
    conditions: IntArray,
    counts: Counts,
) -> None:
    inside = np.empty(_WORDS_AT_ONCE, np.uint64)
    for bag in range(len(sizes)):
        for start in range(starts[bag], starts[bag + 1], _WORDS_AT_ONCE):
            length = min(_WORDS_AT_ONCE, starts[bag + 1] - start)
            for gate in range(len(gates)):
                for word in range(length):
                    inside[word] = ~np.uint64(0)
                if start + length == starts[bag + 1]:
                    inside[length - 1] >>= np.uint64(-sizes[bag] % 64)
                for condition in gates[gate]:
                    if condition >= 0:
                        row, flip = rows[condition], flips[condition]
                        for word in range(length):
                            inside[word] &= bits[row, np.uint64(start + word)] ^ flip
                for index in range(len(conditions)):
                    row, flip, total = rows[conditions[index]], flips[conditions[index]], np.uint64(0)
                    for word in range(length):
                        both = inside[word] & (bits[row, np.uint64(start + word)] ^ flip)
                        total += _ones(both)  # type: ignore[call-arg]
                    counts[bag, gate, index] += total
