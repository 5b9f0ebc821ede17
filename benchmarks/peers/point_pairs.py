"""MMD, energy and chamfer: blocks of distances between points, by NumPy, SciPy or scikit-learn."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
import sklearn
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import euclidean_distances

from benchmarks.peers.job import Array, Bag, Call, Job, lifted

BLOCK_POINTS = 300  # a block of this side stays in cache

sklearn.set_config(assume_finite=True, skip_parameter_validation=True)


class Stack:
    """Consecutive bags end to end."""

    def __init__(self, bags: list[Bag], centre: Array, dtype: str) -> None:
        self.points = (np.concatenate([bag.points for bag in bags]) - centre).astype(dtype)
        self.left, self.right = lifted(self.points), lifted(self.points, right=True).T.copy()
        sizes = [len(bag.weights) for bag in bags]
        self.starts = np.cumsum([0, *sizes[:-1]])
        # A matrix product with this averages over each bag, faster than reduceat does.
        self.average = np.zeros((len(self.points), len(bags)), dtype)
        owners = np.repeat(np.arange(len(bags)), sizes)
        self.average[np.arange(len(owners)), owners] = np.concatenate([bag.weights for bag in bags])


def _numpy_squares(x: Stack, y: Stack) -> Array:
    return x.left @ y.right


SQUARES: dict[str, Callable[[Stack, Stack], Array]] = {
    "numpy": _numpy_squares,
    "scipy": lambda x, y: cdist(x.points, y.points, "sqeuclidean"),
    "sklearn": lambda x, y: euclidean_distances(x.points, y.points, squared=True),
}


def _runs(bags: list[Bag]) -> Iterator[list[Bag]]:
    step = max(1, round(BLOCK_POINTS / np.mean([len(bag.weights) for bag in bags])))
    return (bags[start : start + step] for start in range(0, len(bags), step))


def _blocked(job: Job, dtype: str, block: Callable[[Stack, Stack], Array]) -> Call:
    centre = np.mean([bag.mean for bag in job.rows], axis=0)
    rows, cols = ([Stack(run, centre, dtype) for run in _runs(bags)] for bags in (job.rows, job.cols))
    return lambda: np.block([[block(x, y) for y in cols] for x in rows])


def _similarity(job: Job, squares: Array) -> Array:
    """The Gaussian kernel for MMD, or the distance for energy, in place."""
    if "bandwidth" in job.params:
        return np.exp(np.multiply(squares, float(-0.5 / job.params["bandwidth"] ** 2), out=squares), out=squares)
    return np.sqrt(np.abs(squares, out=squares), out=squares)


def _from_products(products: Array, row_norms: Array, col_norms: Array) -> Array:
    # The distance is minus a kernel, so for energy the sum has the opposite sign.
    return np.sqrt(np.abs(row_norms[:, None] + col_norms - 2 * products))


def kernel_means(job: Job, library: str, dtype: str) -> Call:
    """MMD if the job has a bandwidth, and otherwise energy."""
    row_norms, col_norms = (
        np.array([x.weights @ _similarity(job, cdist(x.points, x.points, "sqeuclidean")) @ x.weights for x in bags])
        for bags in (job.rows, job.cols)
    )
    products = _blocked(job, dtype, lambda x, y: x.average.T @ _similarity(job, SQUARES[library](x, y)) @ y.average)
    return lambda: _from_products(products(), row_norms, col_norms)


def histogram_kernel_means(job: Job) -> Call:
    """On a shared support, all pairs are two matrix products. Timed whole."""
    histograms = job.histograms(job.bags)

    def call() -> Array:
        assert job.support is not None
        squares = euclidean_distances(job.support, squared=True)
        products = histograms @ _similarity(job, squares) @ histograms.T
        return _from_products(products, products.diagonal(), products.diagonal())

    return call


def chamfer(job: Job, library: str, dtype: str) -> Call:
    def block(x: Stack, y: Stack) -> Array:
        squares = SQUARES[library](x, y)
        forth = x.average.T @ np.minimum.reduceat(squares, y.starts, axis=1)
        back = np.array([part.min(axis=0) for part in np.split(squares, x.starts[1:])]) @ y.average
        return np.sqrt(forth + back)

    return _blocked(job, dtype, block)


def chamfer_trees(job: Job) -> Call:
    def one_way(sources: list[Bag], targets: list[Bag]) -> Call:
        stack, trees = Stack(sources, np.zeros(1), "float64"), [KDTree(bag.points) for bag in targets]
        return lambda: np.array([tree.query(stack.points)[0] ** 2 for tree in trees]) @ stack.average

    forth, back = one_way(job.rows, job.cols), one_way(job.cols, job.rows)
    return lambda: np.sqrt(forth().T + back())


def histogram_chamfer(job: Job) -> Call:
    """Each bin's distance to each bag, then one matrix product. Timed whole."""
    histograms = job.histograms(job.bags)

    def call() -> Array:
        ground = euclidean_distances(job.support, squared=True)
        one_way = histograms @ np.array([ground[bag.codes].min(axis=0) for bag in job.bags]).T
        return np.sqrt(one_way + one_way.T)

    return call
