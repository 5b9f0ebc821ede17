"""Each bag's population covariance by a factor or its symmetric root, accurate when it is singular."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wdmm_cli.bags import Bags, FloatArray, IntArray
from wdmm_cli.metrics.batches import batches

_BATCH_NUMBERS = 2**20
_SIZE_STEP = 1.2  # bags within this factor in size are batched together, since each batch has a fixed cost
_ILL_CONDITIONED = 1e-8  # least over greatest variance, under which the root of an eigenvalue keeps too few digits
_ROOT_ERROR = 1e-13  # of the greatest deviation


class Covariances(NamedTuple):
    """The covariances deviationsᵀ·deviations of some bags."""

    indices: IntArray  # (n_bags,), in the whole collection
    deviations: FloatArray  # (n_bags, n_points, n_features): centred points, times the roots of their weights

    def factors(self) -> FloatArray:
        """F with FᵀF the covariance, and min(n_points, n_features) rows."""
        return _factors(self.deviations)

    def roots(self) -> FloatArray:
        """The covariances' symmetric square roots."""
        _, n_points, n_features = self.deviations.shape
        if n_points <= n_features:
            return _roots_on(self.deviations, np.linalg.eigh(self.deviations @ self.deviations.transpose(0, 2, 1))[1])
        variances, axes = np.linalg.eigh(self.deviations.transpose(0, 2, 1) @ self.deviations)
        roots = (axes * np.sqrt(np.abs(variances))[:, None]) @ axes.transpose(0, 2, 1)
        flat = variances[:, 0] < _ILL_CONDITIONED * variances[:, -1]
        if flat.any():
            roots[flat] = _roots_on(self.deviations[flat], axes[flat])
        return roots


def covariances(bags: Bags) -> Iterator[Covariances]:
    """The bags' covariances, a batch at a time."""
    n_features = bags.n_features
    rounded = np.ceil(_SIZE_STEP ** np.ceil(np.log(bags.sizes) / np.log(_SIZE_STEP))).astype(np.int64)
    alike = bags.sizes.min() == bags.sizes.max()
    sizes = np.where((bags.sizes <= n_features) | alike, bags.sizes, np.maximum(rounded, bags.sizes))
    n_points = _BATCH_NUMBERS // n_features // max(1, n_features // bags.sizes.min())
    for indices, points, weights in batches(bags, n_points, sizes):
        points -= points[:, :1].copy()  # exact for a far bag, whose mean would otherwise be rounded
        points -= weights[:, None] @ points
        points *= np.sqrt(weights)[:, :, None]
        yield Covariances(indices, points)


def _factors(deviations: FloatArray) -> FloatArray:
    return deviations if deviations.shape[1] <= deviations.shape[2] else np.asarray(np.linalg.qr(deviations, "r"))


def _roots_on(deviations: FloatArray, axes: FloatArray) -> FloatArray:
    """From the eigenvectors of the smaller Gram matrix. Lengths along those keep the digits that eigenvalues lose.

    Where the axes leave the columns too far from orthogonal, the singular values are found instead.
    """
    wide = deviations.shape[1] <= deviations.shape[2]
    columns = (deviations.transpose(0, 2, 1) if wide else deviations) @ axes
    products = columns.transpose(0, 2, 1) @ columns
    squares = np.einsum("bii->bi", products)
    lengths = np.sqrt(squares)[:, None]
    squares[:] = 0
    allowed = _ROOT_ERROR * lengths.max(axis=2, keepdims=True) * (lengths + lengths.transpose(0, 2, 1))
    axes = columns / np.where(lengths > 0, lengths, 1) if wide else axes
    roots = (axes * lengths) @ axes.transpose(0, 2, 1)
    if (skew := (np.abs(products) > allowed).any(axis=(1, 2))).any():
        roots[skew] = _roots_of(_factors(deviations[skew]))
    return roots


def _roots_of(factors: FloatArray) -> FloatArray:
    _, sizes, axes = np.linalg.svd(factors, full_matrices=False)
    return axes.transpose(0, 2, 1) @ (sizes[:, :, None] * axes)
