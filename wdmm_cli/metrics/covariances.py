"""Each bag's covariance by its principal axes, accurate when it is singular."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wdmm_cli.bags import Bags, FloatArray, IntArray
from wdmm_cli.metrics.batches import batches

_BATCH_NUMBERS = 2**20
_ILL_CONDITIONED = 1e-8  # least over greatest variance, under which the root of an eigenvalue keeps too few digits


class Axes(NamedTuple):
    """The population covariances axesᵀ·diag(deviations²)·axes of some bags."""

    indices: IntArray  # (n_bags,), in the whole collection
    axes: FloatArray  # (n_bags, rank, n_features), with rank = min(n_points, n_features)
    deviations: FloatArray  # (n_bags, rank)

    def factors(self) -> FloatArray:
        """F with FᵀF the covariance."""
        return self.deviations[:, :, None] * self.axes

    def roots(self) -> FloatArray:
        """The covariances' symmetric square roots."""
        return self.axes.transpose(0, 2, 1) @ self.factors()


def principal_axes(bags: Bags) -> Iterator[Axes]:
    """The bags' covariances, a batch at a time."""
    n_features = bags.n_features
    for indices, points, weights in batches(
        bags, _BATCH_NUMBERS // n_features // max(1, n_features // bags.sizes.min())
    ):
        points -= points[:, :1].copy()  # exact for a far bag, whose mean would otherwise be rounded
        points -= weights[:, None] @ points
        points *= np.sqrt(weights)[:, :, None]
        if points.shape[1] <= n_features:
            _, deviations, axes = np.linalg.svd(points, full_matrices=False)
        else:
            variances, vectors = np.linalg.eigh(points.transpose(0, 2, 1) @ points)
            deviations, axes = np.sqrt(np.abs(variances)), vectors.transpose(0, 2, 1)
            flat = variances[:, 0] < _ILL_CONDITIONED * variances[:, -1]
            if flat.any():
                _, deviations[flat], axes[flat] = np.linalg.svd(np.linalg.qr(points[flat], "r"))
        yield Axes(indices, axes, deviations)
