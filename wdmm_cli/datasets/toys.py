"""The three toy problems of Rakotomamonjy et al. (2018, section 5.2), and the Bayes classifier of each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wdmm_cli.bags import Bags, FloatArray, IntArray
from wdmm_cli.datasets.dataset import Dataset
from wdmm_cli.datasets.provenance import Seed, provenance
from wdmm_cli.errors import InputError

MEAN_CENTRES = np.array([[-1.0, -1.0], [1.0, 1.0]])  # a bag's mean is normal around its class's, with unit variance
MEAN_VARIANCE = 0.1

COV_CENTRE = np.array([1.0, 1.0])
COV_SPREAD = 5.0  # the variance of a bag's mean
COV_VARIANCE = 0.005  # the paper's a
COV_SIGNS = np.array([1.0, -1.0, 0.0])  # of the covariance b, whose size is uniform between a / 2 and a
COV_AXES = np.array([[1.0, 1.0], [1.0, -1.0]]) / np.sqrt(2)  # along these the variances are a + b and a - b

MOD_COUNTS = np.array([2, 3, 4])  # the paper gives no modes: ours are evenly spaced on a circle, from angle 0
MOD_RADIUS = 0.5
MOD_VARIANCE = 0.01

_QUADRATURE_NODES = 64
_EM_STEPS = 3
_POINTS_AT_ONCE = 20_000  # keeps the Bayes classifiers' working arrays in the processor's cache


@dataclass(frozen=True)
class Toy:
    """A problem with equally likely classes. Bags are arrays of shape (n_bags, n_points, 2)."""

    classes: tuple[str, ...]
    draw: Callable[[IntArray, int, np.random.Generator], FloatArray]
    log_likelihoods: Callable[[FloatArray], FloatArray]  # (n_bags, n_classes), up to a constant per bag


def make_toy(name: str, n_bags: int = 480, n_points: int = 30, seed: Seed = 0) -> Dataset:
    """Draw a toy. Its first bags are a smaller balanced dataset, and a bag's first points are a smaller bag."""
    toy = _toy(name)
    classes = np.arange(n_bags) % len(toy.classes)
    points = toy.draw(classes, n_points, np.random.default_rng(seed))
    return Dataset(
        name=name,
        bags=Bags.from_stacked(points.reshape(-1, 2), np.full(n_bags, n_points)),
        ids=np.arange(n_bags).astype(np.str_),
        features=("x", "y"),
        labels=np.array(toy.classes)[classes],
        provenance=provenance(name, seed, n_bags=n_bags, n_points=n_points),
    )


def bayes_predict(name: str, bags: Bags) -> NDArray[np.str_]:
    """Each bag's likeliest class under the toy's own model. On average no method is more accurate."""
    toy = _toy(name)
    best = np.empty(len(bags), np.int64)
    for size in np.unique(bags.sizes):
        alike = np.flatnonzero(bags.sizes == size)
        for chunk in np.array_split(alike, min(len(alike), 1 + len(alike) * size // _POINTS_AT_ONCE)):
            best[chunk] = toy.log_likelihoods(bags[chunk].points.reshape(-1, size, 2)).argmax(axis=1)
    return np.array(toy.classes)[best]


def _toy(name: str) -> Toy:
    if name not in TOYS:
        raise InputError(f'There is no toy "{name}". Use one of: {", ".join(TOYS)}.')
    return TOYS[name]


def _draw_mean(classes: IntArray, n_points: int, rng: np.random.Generator) -> FloatArray:
    means = rng.normal(MEAN_CENTRES[classes])
    return means[:, None] + np.sqrt(MEAN_VARIANCE) * rng.standard_normal((len(classes), n_points, 2))


def _mean_log_likelihoods(points: FloatArray) -> FloatArray:
    gaps = points.mean(axis=1)[:, None] - MEAN_CENTRES
    return -0.5 * np.square(gaps).sum(axis=2) / (1 + MEAN_VARIANCE / points.shape[1])


def _draw_cov(classes: IntArray, n_points: int, rng: np.random.Generator) -> FloatArray:
    means = rng.normal(COV_CENTRE, np.sqrt(COV_SPREAD), (len(classes), 2))
    covariances = COV_SIGNS[classes] * rng.uniform(COV_VARIANCE / 2, COV_VARIANCE, len(classes))
    spreads = np.sqrt(_axis_variances(covariances))
    return means[:, None] + (spreads[:, None] * rng.standard_normal((len(classes), n_points, 2))) @ COV_AXES


def _axis_variances(covariances: FloatArray) -> FloatArray:
    return np.stack([COV_VARIANCE + covariances, COV_VARIANCE - covariances], axis=-1)


def _cov_log_likelihoods(points: FloatArray) -> FloatArray:
    """The bag's mean is integrated out in closed form, and b by Gauss-Legendre quadrature."""
    n_points = points.shape[1]
    along = (points - COV_CENTRE) @ COV_AXES
    scatters, offsets = n_points * along.var(axis=1), np.square(along.mean(axis=1))
    nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE_NODES)
    # With |b| = a (1 - s² / 2) for s in (0, 1), nodes crowd where the thin axis vanishes and the likelihood is sharp.
    thinness = (nodes + 1) / 2
    variances = _axis_variances(np.outer(COV_SIGNS, COV_VARIANCE * (1 - thinness**2 / 2))).reshape(-1, 2).T
    of_mean = COV_SPREAD + variances / n_points
    volumes = ((n_points - 1) * np.log(variances) + np.log(of_mean)).sum(axis=0)
    given_b = -0.5 * (scatters @ (1 / variances) + offsets @ (1 / of_mean) + volumes)
    return np.logaddexp.reduce(given_b.reshape(len(points), len(COV_SIGNS), -1) + np.log(weights * thinness), axis=2)


def _modes(count: int) -> FloatArray:
    angles = 2 * np.pi * np.arange(count) / count
    return MOD_RADIUS * np.column_stack([np.cos(angles), np.sin(angles)])


def _draw_mod(classes: IntArray, n_points: int, rng: np.random.Generator) -> FloatArray:
    shifts = rng.standard_normal((len(classes), 1, 2))
    modes, firsts = np.concatenate([_modes(count) for count in MOD_COUNTS]), np.cumsum(MOD_COUNTS) - MOD_COUNTS
    chosen = firsts[classes, None] + rng.integers(MOD_COUNTS[classes, None], size=(len(classes), n_points))
    return shifts + modes[chosen] + np.sqrt(MOD_VARIANCE) * rng.standard_normal((len(classes), n_points, 2))


def _mod_log_likelihoods(points: FloatArray) -> FloatArray:
    """The translation is integrated out peak by peak: there is one for each mode that the first point may be from."""
    peaks = [[_peak_mass(points, _modes(count), first) for first in range(count)] for count in MOD_COUNTS]
    return np.column_stack([np.logaddexp.reduce(masses) for masses in peaks])


def _peak_mass(points: FloatArray, modes: FloatArray, first: int) -> FloatArray:
    """The log-likelihood of the bags with their first point from mode `first`, by Laplace's method.

    Modes lie seven standard deviations apart, so near a likely translation no point's mode is in doubt, and the peak
    is Gaussian with one width for every class.
    """
    n_points, totals = points.shape[1], points.sum(axis=1)
    affinities = np.einsum("bpd,md->mbp", points, modes / MOD_VARIANCE, optimize=True).copy()
    affinities[np.arange(len(modes)) != first, :, 0] = -np.inf
    shifts = points[:, 0] - modes[first]
    for _ in range(_EM_STEPS):
        scores = affinities - (modes @ shifts.T / MOD_VARIANCE)[:, :, None]
        top = scores.max(axis=0)
        shares = np.exp(scores - top)
        mixture = shares.sum(axis=0)
        # All modes are equally far from the centre, so that part of |x - shift - mode|² is the same for every class.
        spread = n_points * np.square(shifts).sum(axis=1) - 2 * (shifts * totals).sum(axis=1)
        height = (top + np.log(mixture)).sum(axis=1) - spread / (2 * MOD_VARIANCE) - np.square(shifts).sum(axis=1) / 2
        shifts = (totals - (shares / mixture).sum(axis=2).T @ modes) / (n_points + MOD_VARIANCE)
    return height - n_points * np.log(len(modes))


TOYS = {
    "toy-mean": Toy(("minus", "plus"), _draw_mean, _mean_log_likelihoods),
    "toy-cov": Toy(("positive", "negative", "zero"), _draw_cov, _cov_log_likelihoods),
    "toy-mod": Toy(("two", "three", "four"), _draw_mod, _mod_log_likelihoods),
}
