"""What the MMD and the energy distance share: D² = 2 E c(x, y) - E c(x, x') - E c(y, y') for a cost c."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial

import numpy as np

from wdmm_cli.bags import Bags, FloatArray, IntArray
from wdmm_cli.compiled import kernel
from wdmm_cli.metrics.base import Metric
from wdmm_cli.metrics.batches import same_support
from wdmm_cli.metrics.embedding import euclidean_seconds
from wdmm_cli.metrics.repeats import merged
from wdmm_cli.metrics.solvers.point_pairs.bins import over_own_bins
from wdmm_cli.metrics.solvers.point_pairs.mean_costs import cost_matrix, cost_seconds, mean_costs, own_costs
from wdmm_cli.metrics.solvers.stacks import Stack, stacked
from wdmm_cli.stacking import DOUBLE, SINGLE

# A D² under this share of its terms has fewer than nine good digits, or three in float32, and is found again.
_CANCELLED = {DOUBLE: 1e-7, SINGLE: 3e-5}
_BATCH_NUMBERS = 2**21
_FULL = 0.4  # the share of bins in use, from which a dense product beats sums over each bag's own
_FEW_BINS = 1024  # up to here, a thousand histograms are prepared in a few hundredths of a second
_STRIP = 64  # rows of a symmetric product that are found at once


@dataclass
class WithOwnTerms:
    """Bags, and the terms that are each bag's own. These wait until they are wanted, as some routes need none."""

    bags: Bags
    own_costs: FloatArray | None = None
    potentials: FloatArray | None = None  # for histograms: each bag's mean cost to each bin
    histograms: FloatArray | None = None


@dataclass(frozen=True, kw_only=True)
class Discrepancy(Metric):
    """The distance between two bags' mean embeddings, for a cost of negative type (Sejdinovic et al., 2013)."""

    kernel_power = 2
    keeps_float32 = True

    @abstractmethod
    def _bandwidth(self) -> float | None:
        """Which cost: see `solvers.mean_costs`."""

    def prepare(self, bags: Bags) -> WithOwnTerms:
        if bags.support is None or not use_support(bags):
            return WithOwnTerms(bags)
        histograms = bags.histograms()
        potentials = histogram_potentials(bags, bags.support, self._bandwidth())
        return WithOwnTerms(bags, np.einsum("ik,ik->i", histograms, potentials), potentials, histograms)

    def prepares_quickly(self, bags: Bags) -> bool:
        return few_bins(bags)

    def block(self, rows: WithOwnTerms, cols: WithOwnTerms) -> FloatArray:
        if rows.potentials is not None and same_support(rows.bags, cols.bags):
            histograms = cols.bags.histograms() if cols.histograms is None else cols.histograms
            squares = _upper_product(rows.potentials, histograms) if rows is cols else rows.potentials @ histograms.T
        else:
            right = stacked(cols.bags)
            left = right if rows is cols else stacked(rows.bags)
            squares = mean_costs(left, right, self._bandwidth(), upper=rows is cols)
        share = max(_CANCELLED[rows.bags.dtype], _CANCELLED[cols.bags.dtype])
        if _subtract_own(squares, self._own_costs(rows), self._own_costs(cols), share, rows is cols):
            i, j = np.nonzero(squares < 0)
            squares[i, j] = self._near_squares(rows.bags, cols.bags, i, j)
        return np.sqrt(squares, out=squares)

    def pair_seconds(self, rows: Bags, cols: Bags) -> float:
        if cols.support is not None and same_support(rows, cols) and use_support(cols):
            return 1e-8 + 2 * euclidean_seconds(len(cols.support))
        return 2e-8 + rows.sizes.mean() * cols.sizes.mean() * cost_seconds(rows.n_features, cols.dtype)

    def _own_costs(self, prepared: WithOwnTerms) -> FloatArray:
        if prepared.own_costs is None:
            prepared.own_costs = own_costs(stacked(prepared.bags), self._bandwidth())
        return prepared.own_costs

    def _near_squares(self, rows: Bags, cols: Bags, i: IntArray, j: IntArray) -> FloatArray:
        """D² as -∬ c d(P - Q) d(P - Q), in which shared points, such as a far outlier, cancel before any rounding."""
        squares = np.zeros(len(i))
        unequal = np.flatnonzero(rows.digests[i] != cols.digests[j])
        count = max(1, _BATCH_NUMBERS // int((rows.sizes.max() + cols.sizes.max()) * rows.n_features))
        for start in range(0, len(unequal), count):
            pairs = unequal[start : start + count]
            squares[pairs] = -own_costs(_differences(rows[i[pairs]], cols[j[pairs]]), self._bandwidth())
        return np.maximum(squares, 0)


def use_support(bags: Bags) -> bool:
    """Whether these are histograms full enough for products over all bins to beat sums over their own points."""
    return bags.support is not None and len(bags.support) * len(bags) <= 30 * bags.offsets.item(-1)


def few_bins(bags: Bags) -> bool:
    """Whether these are histograms whose per-bag work is little beside the costs between their bins."""
    return bags.support is not None and len(bags.support) <= _FEW_BINS and use_support(bags)


def histogram_potentials(bags: Bags, points: FloatArray, bandwidth: float | None) -> FloatArray:
    """Each histogram's mean cost to each point, of shape (n_bags, n_points)."""
    support = bags.table
    count = max(1, _BATCH_NUMBERS // len(support))
    runs = [points] if len(points) <= count else np.split(points, range(count, len(points), count))
    pieces = (cost_matrix(support, run, bandwidth) for run in runs)
    full = bags.offsets[-1] > _FULL * len(bags) * len(support)
    means = list(map(bags.histograms().__matmul__ if full else partial(over_own_bins, bags, least=False), pieces))
    return means[0] if len(means) == 1 else np.hstack(means)


def _upper_product(left: FloatArray, right: FloatArray) -> FloatArray:
    """`left @ right.T`, right only from the diagonal up."""
    product = np.empty((len(left), len(right)))
    for start in range(0, len(left), _STRIP):
        np.matmul(left[start : start + _STRIP], right[start:].T, out=product[start : start + _STRIP, start:])
    return product


@kernel(_nrt=False)
def _subtract_own(means: FloatArray, row_own: FloatArray, col_own: FloatArray, share: float, upper: bool) -> int:
    """Turn mean costs into D², or into -1 where that cancels, and count those. With `upper`, the rest becomes 0."""
    cancelled = 0
    for i in range(len(row_own)):
        for j in range(len(col_own)):
            own = row_own[i] + col_own[j]
            square = 2 * means[i, j] - own
            square = -1.0 if square < share * own else square
            means[i, j] = square = 0.0 if upper & (j <= i) else square
            cancelled += square < 0
    return cancelled


def _differences(plus: Bags, minus: Bags) -> Stack:
    """Each bag of `plus` less its counterpart in `minus`, as one bag with signed weights."""
    owners = np.repeat(np.tile(np.arange(len(plus)), 2), np.concatenate((plus.sizes, minus.sizes)))
    order = np.argsort(owners, kind="stable")
    points = np.concatenate((plus.points, minus.points), dtype=np.float64)
    weights = np.concatenate((plus.weights, -minus.weights))
    return merged(Stack(points[order], weights[order], plus.offsets + minus.offsets))
