"""The exact Wasserstein distance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wdmm_cli.bags import Bags, FloatArray
from wdmm_cli.metrics.base import Metric


@dataclass(frozen=True, kw_only=True)
class Wasserstein(Metric):
    """The p-th root of the least cost of moving one bag onto the other."""

    p: int = 2

    def block(self, rows: Bags, cols: Bags) -> FloatArray:
        from scipy.optimize import linear_sum_assignment
        from scipy.spatial.distance import cdist

        out = np.zeros((len(rows), len(cols)))
        targets = list(zip(cols, cols.split(cols.weights), strict=True))
        for i, (x, a) in enumerate(zip(rows, rows.split(rows.weights), strict=True)):
            for j in range(i + 1 if rows is cols else 0, len(cols)):
                y, b = targets[j]
                cost = cdist(x, y, "sqeuclidean" if self.p == 2 else "euclidean")
                if len(a) == len(b) and a.min() == a.max() and b.min() == b.max():
                    out[i, j] = cost[linear_sum_assignment(cost)].mean()
                elif cost.any():
                    import ot

                    out[i, j] = cost.max() * ot.emd2(a.copy(), b.copy(), cost / cost.max(), numItermax=10**9)
        return out ** (1 / self.p)

    def positions(self, bags: Bags) -> FloatArray | None:
        return bags.means if self.p == 2 else None
