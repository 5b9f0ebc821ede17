"""Two cures for skewed features, whose few large values would otherwise decide every distance."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from wdmm_cli.bags import Bags, FloatArray, Points
from wdmm_cli.transforms.base import Transform
from wdmm_cli.transforms.sample import pooled_sample

SAMPLE = 4000  # points, from which shapes and quantiles are read
SKEWED = 1.5  # a skewness; an exponential law's is 2
SKEWED_SHARE = 0.2  # of the features
N_KNOTS = 65


@dataclass(frozen=True, eq=False)
class Ranks(Transform):
    """Each value as the share of the training points that lie below it in that feature; ties count half."""

    knots: FloatArray  # (n_features, n_knots): evenly spaced quantiles

    def __call__(self, bags: Bags) -> Bags:
        return bags.transformed(self.of, bags.features)

    def of(self, points: Points) -> Points:
        columns, levels = points.T.copy(), np.linspace(0, 1, self.knots.shape[1])
        for column, knots in zip(columns, self.knots, strict=True):
            ranks = np.interp(column, knots, levels)
            for tied in set(knots[1:][knots[1:] == knots[:-1]].tolist()):
                ranks[column == tied] = levels[knots == tied].mean()
            column[:] = ranks
        return columns.T

    @classmethod
    def fit(cls, bags: Bags) -> Self | None:
        points, weights = pooled_sample(bags, SAMPLE)
        if bags.support is not None or not _skewed(points, weights):
            return None
        return cls(quantiles(points, weights, np.linspace(0, 1, N_KNOTS)))


@dataclass(frozen=True, eq=False)
class Root(Transform):
    """The square root of each value, with its sign. Unlike ranks, it keeps the largest values apart from the rest."""

    def __call__(self, bags: Bags) -> Bags:
        return bags.transformed(lambda points: np.copysign(np.sqrt(np.abs(points)), points), bags.features)

    @classmethod
    def fit(cls, bags: Bags) -> Self | None:
        amounts = bags.support is None and bags.table.min() >= 0
        return cls() if amounts and _skewed(*pooled_sample(bags, SAMPLE)) else None


def quantiles(points: Points, weights: FloatArray, levels: FloatArray) -> FloatArray:
    """Each feature's weighted quantiles, of shape (..., n_features, n_levels), for one bag or a batch of them."""
    columns = points.swapaxes(-1, -2).copy()
    # The margins keep rounding from choosing between two points.
    if weights.min() == weights.max():
        columns.sort()
        places = np.maximum(np.ceil((levels - 1e-9) * weights.shape[-1]).astype(int) - 1, 0)
        return columns[..., places].astype(np.float64)
    order = columns.argsort()
    shares = np.take_along_axis(weights[..., None, :], order, -1).cumsum(axis=-1)
    places = np.stack([(shares >= level * shares[..., -1:] - 1e-9).argmax(axis=-1) for level in levels], axis=-1)
    return np.take_along_axis(columns, np.take_along_axis(order, places, -1), -1).astype(np.float64)


def _skewed(points: FloatArray, weights: FloatArray) -> bool:
    varied = points[:, np.ptp(points, axis=0) > 0]
    centred = (varied - weights @ varied) / np.ptp(varied, axis=0)
    squares = centred * centred
    skewed = np.abs(weights @ (squares * centred)) > SKEWED * (weights @ squares) ** 1.5
    return bool(skewed.sum() > SKEWED_SHARE * len(skewed))
