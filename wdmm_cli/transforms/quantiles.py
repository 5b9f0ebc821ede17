"""A bag as the means, or the quantiles, of its features."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from wdmm_cli.bags import Bags, FloatArray
from wdmm_cli.metrics.batches import batches
from wdmm_cli.parallel import borrowed_map
from wdmm_cli.transforms.base import Transform
from wdmm_cli.transforms.skew import quantiles

LEVELS = (0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99)
EXTREMES = (0.0, 1.0)
HUGE = 2**25  # coordinates in all the bags
_AT_ONCE = 2**16


@dataclass(frozen=True, eq=False)
class Means(Transform):
    """Each bag as one point, its mean. Later steps then need not copy all the points of a huge cohort."""

    def __call__(self, bags: Bags) -> Bags:
        return Bags.from_stacked(bags.means, np.ones(len(bags))).replaced(features=bags.features)

    @classmethod
    def fit(cls, bags: Bags) -> Self | None:
        return cls() if bags.support is None and bags.sizes.sum() * bags.n_features > HUGE else None


@dataclass(frozen=True, eq=False)
class Quantiles(Transform):
    """Each bag as one point: every feature's mean, and its quantiles at `levels`."""

    levels: tuple[float, ...]

    def __call__(self, bags: Bags) -> Bags:
        rows = np.concatenate(borrowed_map(self._of, bags.runs(), bags.offsets[-1] * bags.n_features))
        return Bags.from_stacked(np.hstack((bags.means, rows)), np.ones(len(bags)))

    def _of(self, bags: Bags) -> FloatArray:
        if len(bags) == 1:  # it may be huge, and a batch would index and copy it
            return quantiles(*bags.positive().weighted(0), np.array(self.levels)).reshape(1, -1)
        found = np.empty((len(bags), bags.n_features, len(self.levels)))
        for indices, points, weights in batches(bags.positive(), _AT_ONCE // bags.n_features, dtype=bags.dtype):
            found[indices] = quantiles(points, weights, np.array(self.levels))
        return found.reshape(len(bags), -1)

    @property
    def pools_shape(self) -> bool:
        return True

    @classmethod
    def fit(cls, bags: Bags) -> Self:
        return cls(LEVELS)
