"""95% intervals for a mean over trials."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

Z = 1.96


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def mean_interval(values: ArrayLike, overlap: float = 0.0) -> Interval:
    """Student's interval. Splits of one dataset are not independent: for those, pass `overlap` = n_test / n_train.

    That is the correction of Nadeau & Bengio (2003). One value gives an interval of no width.
    """
    values = np.asarray(values, np.float64)
    mean, count = float(values.mean()), len(values)
    half = float(stdtrit(count - 1, 0.975) * np.sqrt((1 / count + overlap) * values.var(ddof=1))) if count > 1 else 0.0
    return Interval(mean, mean - half, mean + half)


def sampling_interval(measure: str, value: float, n_tested: float) -> Interval:
    """What so few independent test cases leave open, however well the trials agree: Wilson's interval for a share."""
    if measure == "rmse":
        factor = float(np.exp(Z / np.sqrt(2 * n_tested)))
        return Interval(value, value / factor, value * factor)
    centre = (value + Z**2 / (2 * n_tested)) / (1 + Z**2 / n_tested)
    half = Z * float(np.sqrt(value * (1 - value) / n_tested + (Z / n_tested / 2) ** 2)) / (1 + Z**2 / n_tested)
    return Interval(value, centre - half, centre + half)
