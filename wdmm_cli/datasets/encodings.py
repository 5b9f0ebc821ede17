"""Two ways to turn photographs into bags, each fitted on a few of them: codeword histograms, or reduced descriptors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from wdmm_cli import progress
from wdmm_cli.bags import Bags, FloatArray
from wdmm_cli.datasets.sift import CONTEXT, LENGTH, Singles, image_descriptors, mirror_matrix
from wdmm_cli.errors import InputError
from wdmm_cli.parallel import unordered_map

COMPONENTS = 80  # that a descriptor is reduced to
PATCHES_KEPT = 320  # of each image, which then takes 220 kB
HISTOGRAM_FEATURES = tuple(f"sift{index + 1}" for index in range(LENGTH))
DESCRIPTOR_FEATURES = (*(f"pc{index + 1}" for index in range(COMPONENTS)), *CONTEXT)

_FITTING_PATCHES = 100_000
_LEAST_VARIANCE = 1e-4  # as a share of the largest; whitening a weaker direction would only magnify noise

_fine_descriptors = partial(image_descriptors, sizes=(2, 3, 5, 8), step=6)


def codeword_bags(paths: Sequence[Path], fitting: Sequence[Path], words: int, seed: int, n_jobs: int) -> Bags:
    """Each image as a histogram over a k-means codebook of the `fitting` images' descriptors."""
    codebook = _fit_codebook(_sample_patches(image_descriptors, fitting, seed)[:, :LENGTH], words, seed)
    half_norms = np.square(codebook).sum(axis=1) / 2

    def count_words(path: Path) -> NDArray[np.int64]:
        closeness = image_descriptors(path)[:, :LENGTH] @ codebook.T - half_norms
        return np.bincount(closeness.argmax(axis=1), minlength=words)

    return Bags.from_histograms(codebook, _encode_all(count_words, paths, (words,), n_jobs))


def descriptor_bags(paths: Sequence[Path], fitting: Sequence[Path], seed: int, n_jobs: int) -> Bags:
    """Each image, with its mirror image, as a bag of whitened descriptors and their context."""
    sample, mirror = _sample_patches(_fine_descriptors, fitting, seed), mirror_matrix()
    centre, whitening = _fit_whitening(np.concatenate([sample, sample @ mirror]))
    both_ways = np.hstack([whitening, mirror @ whitening])

    def reduce(path: Path) -> FloatArray:
        # The centre is its own mirror image. Each image gets the same random numbers, so copies give equal bags.
        points = ((_fine_descriptors(path) - centre) @ both_ways).reshape(-1, len(DESCRIPTOR_FEATURES))
        return thinned(points, PATCHES_KEPT, np.random.default_rng(seed))

    points = _encode_all(reduce, paths, (PATCHES_KEPT, len(DESCRIPTOR_FEATURES)), n_jobs)
    return Bags.from_stacked(points.reshape(-1, points.shape[2]), np.full(len(paths), PATCHES_KEPT))


def thinned(points: Singles, count: int, rng: np.random.Generator) -> FloatArray:
    """`count` of the points, moved as little as gives them the mean and covariance of all.

    A plain sample small enough to store would bury those moments in noise. The least move is an orthogonal
    Procrustes problem; `count` must exceed the number of features.
    """
    from scipy.linalg import helmert

    mean = points.mean(axis=0, dtype=np.float64)
    centred = points - mean.astype(points.dtype)
    variances, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64) / len(points))
    root = axes * np.sqrt(np.maximum(variances, 0))
    contrasts = helmert(count)  # a basis of the columns that sum to zero, so the mean holds at any rank
    sample = centred[rng.choice(len(points), count, replace=len(points) < count)]
    left, _, right = np.linalg.svd(contrasts @ sample @ root, full_matrices=False)
    return mean + np.sqrt(count) * contrasts.T @ (left @ right @ root.T)


def _encode_all(
    encode: Callable[[Path], NDArray[np.generic]], paths: Sequence[Path], shape: tuple[int, ...], n_jobs: int
) -> FloatArray:
    encoded = np.empty((len(paths), *shape))

    def fill(index: int) -> None:
        encoded[index] = encode(paths[index])

    with progress.task("Describing images", len(paths)) as advance:
        for _ in unordered_map(fill, range(len(paths)), n_jobs):
            advance(1)
    return encoded


def _sample_patches(describe: Callable[[Path], Singles], paths: Sequence[Path], seed: int) -> Singles:
    rng, each = np.random.default_rng(seed), -(-_FITTING_PATCHES // len(paths))
    with threadpool_limits(1):
        sample = np.concatenate([rng.permutation(describe(path))[:each] for path in paths])
    if not sample[:, :LENGTH].any():
        raise InputError(f"{paths[0]} and the other images tried are flat. SIFT needs photographs with some texture.")
    return sample


def _fit_codebook(descriptors: Singles, words: int, seed: int) -> Singles:
    from sklearn.cluster import KMeans

    distinct = len({row.tobytes() for row in descriptors})
    if distinct < words:
        raise InputError(f"The images give {distinct:,} distinct patches, too few for {words:,} words. Lower --words.")
    # Threads would sum in an order of their own, and the codebook would depend on the number of cores.
    with progress.task("Fitting the codebook", 1), threadpool_limits(1):
        return KMeans(words, n_init=1, max_iter=30, random_state=seed).fit(descriptors).cluster_centers_


def _fit_whitening(patches: Singles) -> tuple[Singles, Singles]:
    """A centre and a matrix that give the leading principal components, and the context, a variance of one."""
    from scipy.linalg import block_diag

    with threadpool_limits(1):
        covariance = np.cov(patches, rowvar=False)
        variances, axes = np.linalg.eigh(covariance[:LENGTH, :LENGTH])
    variances, axes = variances[::-1][:COMPONENTS], axes[:, ::-1][:, :COMPONENTS]
    spreads = np.sqrt(np.maximum(np.r_[variances, np.diag(covariance)[LENGTH:]], _LEAST_VARIANCE * variances[0]))
    whitening = block_diag(axes, np.eye(len(CONTEXT))) / spreads
    return patches.mean(axis=0, dtype=np.float64).astype(np.float32), whitening.astype(np.float32)
