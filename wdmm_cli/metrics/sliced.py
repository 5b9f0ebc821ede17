"""The sliced Wasserstein distance."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from wdmm_cli.bags import Bags, FloatArray, IntArray, Points
from wdmm_cli.errors import InputError
from wdmm_cli.metrics.base import Metric, Summary, check_number
from wdmm_cli.metrics.embedding import check_vectors, euclidean_seconds
from wdmm_cli.metrics.solvers.manhattan import manhattan, manhattan_seconds
from wdmm_cli.metrics.solvers.point_pairs.mean_costs import squared_distances
from wdmm_cli.metrics.solvers.quantiles import (
    bin_integrals,
    edges_of_points,
    even_size,
    needed_edges,
    sorted_projections,
)
from wdmm_cli.metrics.wasserstein import Wasserstein

MOST_COORDINATES = 10**7  # directions × quantiles: 80 MB a bag
FEW_POINTS = 200  # up to here, mixing a bag's sorted points by a matrix costs less than it saves


class Slices(NamedTuple):
    """Embedded bags. For p = 2 the vectors hold shapes alone, and the means' part is added apart."""

    vectors: Points  # (n_bags, n_directions × n_bins)
    edges: IntArray  # of the bins, in quantiles; a bin spans several where they are equal in every bag
    positions: FloatArray
    size: IntArray = np.array(0)  # of the bags, where the vectors are (n_bags, size × n_directions) instead


@dataclass(frozen=True, kw_only=True)
class Sliced(Metric):
    """The p-th root of the mean, over directions θ, of W_p^p between the bags projected on θ (Rabin et al., 2011).

    Each projection's quantile function is averaged over `n_quantiles` bins of equal mass, which makes a bag one vector
    (after Meunier et al., 2022). That is exact for evenly weighted bags whose size divides `n_quantiles`, and a slight
    underestimate otherwise. For p = 2 the means' part, |mean gap|² / n_features, is exact. On a line this is W_p
    itself. `p` defaults to 2, and `seed` turns the directions in three or more dimensions.
    """

    p: int | None = None
    n_directions: int = 100
    n_quantiles: int = 100
    seed: int = 0

    keeps_float32 = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.p not in (None, 1, 2):
            raise InputError(f"p is {self.p!r}. Give 1 or 2.")
        check_number("n_directions", self.n_directions, whole=True)
        check_number("n_quantiles", self.n_quantiles, whole=True)
        check_number("seed", self.seed, zero=True, whole=True)
        if self.n_directions * self.n_quantiles > MOST_COORDINATES:
            raise InputError(f"n_directions × n_quantiles is over {MOST_COORDINATES:,}. Lower one of them.")

    @property
    def kernel_power(self) -> int:
        return int(self.p or 2)

    def fit(self, bags: Bags) -> Self:
        return replace(self, p=self.kernel_power)

    def candidates(self, bags: Bags) -> list[Self]:
        return [replace(self, p=p) for p in (2, 1) if self.p in (None, p)]

    def prepare(self, bags: Bags) -> Any:
        if bags.n_features == 1:
            return self._on_a_line().prepare(bags.widened())
        lines, edges = directions(bags.n_features, self.n_directions, self.seed), needed_edges(bags, self.n_quantiles)
        check_vectors(len(bags), len(lines) * (len(edges) - 1), "Lower n_directions or n_quantiles.")
        if self.p != 1 and 0 < (size := even_size(bags)) <= min(self.n_quantiles, FEW_POINTS):
            return Slices(self._of_few_points(bags, lines, size), edges, bags.means.copy(), np.array(size))
        vectors, masses = bin_integrals(bags, lines, edges), np.diff(edges) / self.n_quantiles
        if self.p == 1:
            for vector, shifts in zip(vectors, bags.means @ lines.T, strict=True):
                vector += shifts[:, None] * masses
        vectors *= (masses / len(lines)) ** (1 / self.kernel_power) / masses
        dtype = np.float64 if self.p == 1 else bags.dtype  # only shapes keep their digits in float32
        return Slices(vectors.reshape(len(bags), -1).astype(dtype, copy=False), edges, bags.means.copy())

    def prepares_quickly(self, bags: Bags) -> bool:
        return bags.support is None and bags.offsets.item(-1) <= FEW_POINTS * len(bags)

    def _of_few_points(self, bags: Bags, lines: FloatArray, size: int) -> Points:
        """Bags of fewer points than bins fill only so many dimensions, and the vectors need no more."""
        if self.n_quantiles % size == 0:
            return sorted_projections(bags, lines / np.sqrt(len(lines) * size), None)
        return sorted_projections(bags, lines / np.sqrt(len(lines)), _bins_of_points(size, self.n_quantiles)[0])

    def summarise(self, bags: Bags) -> Summary | None:
        return None if bags.n_features == 1 else tuple(self.prepare(bags))

    def restore(self, summary: Summary) -> Slices:
        return Slices(*summary)

    def block(self, rows: Any, cols: Any) -> FloatArray:
        if not isinstance(rows, Slices):
            return self._on_a_line().block(rows, cols)
        left, right = rows.vectors, cols.vectors
        if rows.size != cols.size or not np.array_equal(rows.edges, cols.edges):
            edges = np.union1d(rows.edges, cols.edges)
            left, right = self._refined(rows, edges), self._refined(cols, edges)
        if self.p == 1:
            return manhattan(left, right)
        squares = squared_distances(rows.positions, cols.positions, upper=rows is cols)
        squares /= rows.positions.shape[1]
        squares += squared_distances(left, right, upper=rows is cols)
        return np.sqrt(squares, out=squares)

    def positions(self, bags: Bags) -> FloatArray | None:
        return None if self.p == 1 else bags.means / np.sqrt(bags.n_features)

    def pair_seconds(self, rows: Bags, cols: Bags) -> float:
        if rows.n_features == 1:
            return self._on_a_line().pair_seconds(rows, cols)
        n_bins = max(len(needed_edges(bags[:50], self.n_quantiles)) for bags in (rows, cols)) - 1
        return (manhattan_seconds if self.p == 1 else euclidean_seconds)(self.n_directions * n_bins)

    def _on_a_line(self) -> Wasserstein:
        return Wasserstein(p=self.kernel_power)

    def _refined(self, slices: Slices, edges: IntArray) -> Points:
        """The vectors over bins that subdivide their own."""
        vectors = slices.vectors.reshape(len(slices.vectors), self.n_directions, -1)
        if slices.size:
            vectors = slices.vectors.reshape(len(vectors), -1, self.n_directions).transpose(0, 2, 1)
        if slices.size and self.n_quantiles % slices.size:
            vectors = vectors @ _bins_of_points(int(slices.size), self.n_quantiles)[1].astype(vectors.dtype)
        if len(edges) > len(slices.edges):
            source = slices.edges.searchsorted(edges[:-1], side="right") - 1
            vectors = vectors.take(source, axis=2)
            vectors *= (np.diff(edges) / np.diff(slices.edges)[source]) ** (1 / self.kernel_power)
        return vectors.reshape(len(vectors), -1)


@lru_cache(maxsize=8)
def _bins_of_points(size: int, n_bins: int) -> tuple[FloatArray, FloatArray]:
    """The map from sorted points to their bins' coordinates, as a square matrix times one that keeps distances."""
    edges, steps = edges_of_points(size, n_bins) * size, np.arange(size + 1)[:, None] * n_bins
    overlaps = np.maximum(np.minimum(steps[1:], edges[1:]) - np.maximum(steps[:-1], edges[:-1]), 0)
    basis, mixing = np.linalg.qr((overlaps / np.sqrt(np.diff(edges) * size * n_bins)).T)
    signs = np.sign(mixing.diagonal())  # these make the factors unique, so that a stored model reads alike anywhere
    return mixing.T * signs, (basis * signs).T


@lru_cache(maxsize=8)
def directions(n_features: int, count: int, seed: int) -> FloatArray:
    """Well-spread unit vectors: evenly spaced angles in the plane, and random orthogonal frames above it."""
    if n_features == 2:
        angles = np.pi * (np.arange(count) + 0.5) / count
        return np.column_stack((np.cos(angles), np.sin(angles)))
    size = min(count, n_features)
    frames = np.linalg.qr(np.random.default_rng(seed).standard_normal((-(-count // size), n_features, size)))[0]
    return frames.transpose(0, 2, 1).reshape(-1, n_features)[:count]
