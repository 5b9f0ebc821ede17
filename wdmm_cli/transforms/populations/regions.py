"""Populations that differ a little in many features and much in none: balls for rare ones, clusters for common ones."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wdmm_cli.bags import Bags, FloatArray, IntArray
from wdmm_cli.compiled import kernel
from wdmm_cli.pairwise.quantise import quantise
from wdmm_cli.transforms.counts import categorical
from wdmm_cli.transforms.populations.census import Census, Counts
from wdmm_cli.transforms.populations.shapes import Ball, Cluster, Population
from wdmm_cli.transforms.scale import MIXED_UNITS

Singles = NDArray[np.float32]

SHARES = np.array([0.0005, 0.002, 0.008, 0.03, 0.12])  # of all points, in the balls round one anchor
MOST_ANCHORS = 500
MOST_WORK = 6e10  # multiplications
PAIR_WORK = 40  # comparing one distance with every radius takes as long as this many
SAMPLE = 20_000  # points from which anchors are drawn and radii are set
NEIGHBOURS = 10  # an anchor is their mean, which lies nearer the middle of a population than any one of them
CLUSTER_COUNTS = 5, 8, 13, 20, 32, 50
CLUSTERED, FEWEST_EACH = 6000, 500  # points to which clusters are fitted; and of the data, for each cluster
_AT_ONCE = 2**17  # distances


def n_anchors(n_points: int, n_features: int) -> int:
    return int(min(MOST_ANCHORS, n_points // 200, MOST_WORK / n_points / (n_features + PAIR_WORK)))


@dataclass(frozen=True)
class _Standard:
    """Puts the features on one scale."""

    middle: FloatArray
    spreads: FloatArray
    factors: FloatArray

    def __call__(self, points: FloatArray) -> Singles:
        standard = points - self.middle.astype(points.dtype)
        standard *= self.factors.astype(points.dtype)
        return standard.clip(-1e9, 1e9, out=standard).astype(np.float32, copy=False)


def regions(census: Census) -> tuple[list[Population], Counts]:
    """The balls and clusters, and each bag's points in them, of shape (regions, bags)."""
    width = census.bags.n_features
    sample = census.sample(min(SAMPLE, max(1000, 2**22 // width)))
    count = min(n_anchors(census.sizes.sum(), width), len(sample) // (2 * NEIGHBOURS))
    if not count or categorical(census.bags):
        return [], np.empty((0, len(census.sizes)), np.float32)
    middle, spreads = sample.mean(axis=0, dtype=np.float64), sample.std(axis=0, dtype=np.float64)
    varies = spreads > np.maximum(1e-12 * np.abs(middle), np.finfo(sample.dtype).tiny)
    standard = _Standard(middle, spreads, np.divide(1, spreads, out=np.zeros(width), where=varies))
    balls, within = _balls(census, standard, standard(sample), count)
    # Where no feature dwarfs the others they share a unit, and a narrow one is noise that must not be blown up.
    if varies.any() and spreads.max() <= MIXED_UNITS * np.median(spreads[varies]):
        standard = _Standard(middle, np.full(width, spreads.max()), varies / spreads.max())
    clusters, nearest = _clusters(census, standard, standard(sample))
    return [*balls, *clusters], np.hstack((within, nearest)).T


def _balls(census: Census, standard: _Standard, pool: Singles, count: int) -> tuple[list[Ball], Counts]:
    anchors = _anchors(pool, count, np.random.default_rng(census.seed))
    # The margin keeps the point that sets a radius off the very edge, where rounding would decide its side.
    limits = np.sort(_squares(anchors, pool), axis=1).T[(SHARES * len(pool)).astype(int)]
    limits = np.ascontiguousarray(limits * 1.001 + 1e-3 * pool.shape[1] ** 0.5, np.float32)
    counts = np.zeros((len(census.sizes), *limits.shape), np.float32)
    doubled, gaps = np.ascontiguousarray(-2 * anchors.T), limits - (anchors**2).sum(axis=1)

    def count_in(bag: int) -> None:
        for some in map(standard, _pieces(census.points(bag), count)):
            _count_within(some @ doubled, np.einsum("ij,ij->i", some, some), gaps, counts[bag])

    census.each_bag(count_in)
    centres, radii = standard.middle + anchors * standard.spreads, np.sqrt(limits).tolist()
    balls = [Ball(one, standard.factors, radius) for row in radii for one, radius in zip(centres, row, strict=True)]
    return balls, counts.reshape(len(counts), -1)


def _clusters(census: Census, standard: _Standard, pool: Singles) -> tuple[list[Cluster], Counts]:
    """The cells of k-means, coarse and fine. They are large, so an even sample of a huge bag counts them well."""
    sample = Bags([pool[:: len(pool) // CLUSTERED + 1].astype(np.float64)])
    levels = [quantise(sample, count)[0][0] for count in CLUSTER_COUNTS if count * FEWEST_EACH <= census.sizes.sum()]
    levels = [centres for centres in levels if 1 < len(centres) < sample.sizes[0]]
    bounds = np.cumsum([0, *map(len, levels)])
    counts, every = np.zeros((len(census.sizes), bounds[-1]), np.float32), np.vstack([pool[:0], *levels])
    doubled, lengths = np.ascontiguousarray(-2 * every.T, np.float32), (every**2).sum(axis=1).astype(np.float32)

    def count_in(bag: int) -> None:
        points = census.points(bag)[:: -(-census.sizes[bag] // SAMPLE)]
        for some in map(standard, _pieces(points, len(every))):
            _count_nearest(some @ doubled + lengths, bounds, counts[bag])
        counts[bag] *= census.sizes[bag] / len(points)

    if levels:
        census.each_bag(count_in)
    placed = [standard.middle + centres * standard.spreads for centres in levels]
    return [Cluster(centres, standard.factors, cell) for centres in placed for cell in range(len(centres))], counts


def _pieces(points: FloatArray, n_centres: int) -> Iterator[FloatArray]:
    step = max(256, _AT_ONCE // max(n_centres, points.shape[1]))
    return (points[start : start + step] for start in range(0, len(points), step))


def _anchors(pool: Singles, count: int, rng: np.random.Generator) -> Singles:
    """Places drawn towards sparse regions, where rare populations are: each tenfold in rarity gets as many."""
    others = pool[rng.choice(len(pool), min(len(pool), 2 * count + 2), replace=False)]
    loneliness = np.partition(_squares(pool, others), 1, axis=1)[:, 1]
    odds = 1 / (1.002 - loneliness.argsort().argsort() / len(pool))
    drawn = pool[rng.choice(len(pool), count, replace=False, p=odds / odds.sum())]
    return pool[np.argpartition(_squares(drawn, pool), NEIGHBOURS, axis=1)[:, :NEIGHBOURS]].mean(axis=1)


def _squares(rows: Singles, cols: Singles) -> Singles:
    values = rows @ (-2 * cols.T)
    values += (rows**2).sum(axis=1)[:, None]
    values += (cols**2).sum(axis=1)
    return np.maximum(values, 0, out=values)


@kernel()
def _count_within(products: Singles, norms: Singles, limits: Singles, counts: Counts) -> None:
    for point in range(len(products)):
        norm = norms[point]
        for size in range(len(limits)):
            for anchor in range(products.shape[1]):
                counts[size, anchor] += np.float32(norm + products[point, anchor] < limits[size, anchor])


@kernel()
def _count_nearest(squares: Singles, bounds: IntArray, counts: Counts) -> None:
    for point in range(len(squares)):
        for level in range(len(bounds) - 1):
            nearest = bounds[level]
            least = squares[point, nearest]
            for centre in range(nearest + 1, bounds[level + 1]):
                nearest = centre if squares[point, centre] < least else nearest
                least = min(least, squares[point, centre])
            counts[nearest] += 1
