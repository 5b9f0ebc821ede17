"""Finding the points that repeat."""

from __future__ import annotations

import hashlib

import numpy as np
from numpy.typing import NDArray

from wdmm_cli.bags import Bags, IntArray, Points
from wdmm_cli.compiled import kernel
from wdmm_cli.metrics.solvers.stacks import Stack
from wdmm_cli.stacking import frozen

_ABREAST = 32  # points that are hashed together, since each step of one hash waits for the step before


def point_hashes(points: Points) -> NDArray[np.uint64]:
    """A uniform 64-bit number per point. Equal points share it, and others do so with chance 2⁻⁶⁴."""
    hashes = np.full(len(points), 0x9E3779B97F4A7C15, np.uint64)
    _hash_rows(frozen(points), hashes)
    return hashes


def bag_hashes(bags: Bags) -> IntArray:
    """A number for each bag's content, which tells equal bags and settles which of two comes first."""
    return np.frombuffer(bags.digests.tobytes(), np.int64)[::2].copy()


def digests_with_masses(bags: Bags) -> NDArray[np.bytes_]:
    """Like `Bags.digests`, for a metric that also sees each bag's total mass."""
    contents = np.column_stack((bags.digests[:, None].view(np.uint8), bags.masses[:, None].view(np.uint8)))
    return np.array([hashlib.sha256(content.data).digest()[:16] for content in contents], "S16")


def merged(bags: Stack) -> Stack:
    """The bags with each distinct point once, holding its total weight, in an order that ignores the given one."""
    hashes, owners = point_hashes(bags.points), np.repeat(np.arange(bags.n_bags), np.diff(bags.offsets))
    order = np.lexsort((hashes, owners))
    first = np.concatenate(([True], np.diff(hashes[order]) != 0))
    first[bags.offsets[:-1]] = True
    starts = np.flatnonzero(first)
    weights = np.add.reduceat(bags.weights[order], starts)
    return Stack(bags.points[order[starts]], weights, starts.searchsorted(bags.offsets))


@kernel(_nrt=False)
def _hash_rows(points: Points, hashes: NDArray[np.uint64]) -> None:
    n_points, n_features = points.shape
    for first in range(0, n_points, _ABREAST):
        stop = first + _ABREAST if first + _ABREAST < n_points else n_points
        for k in range(n_features):
            for i in range(np.uint64(first), np.uint64(stop)):
                state = hashes[i] ^ np.float64(points[i, k] + 0.0).view(np.uint64)  # adding zero makes -0.0 into 0.0
                # The mixing step of SplitMix64 (Steele, Lea & Flood, 2014).
                state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
                state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
                hashes[i] = state ^ (state >> np.uint64(31))
