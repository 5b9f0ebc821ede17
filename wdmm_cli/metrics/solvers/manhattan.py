"""All-pairs L1 distances, blocked for the cache and the registers as a matrix product is."""

from __future__ import annotations

import numpy as np

from wdmm_cli.bags import FloatArray
from wdmm_cli.compiled import REORDER, kernel

_DEPTH, _WIDTH = 512, 48  # coordinates and columns at a time: three rows stay in the first cache, columns in the second


def manhattan(rows: FloatArray, cols: FloatArray) -> FloatArray:
    """Σ|a - b| between the rows of two C-contiguous arrays. When they are one, right only from the diagonal up."""
    sums = np.zeros((len(rows), len(cols)))
    for depth in range(0, rows.shape[1], _DEPTH):
        for first in range(0, len(cols), _WIDTH):
            last = min(first + _WIDTH, len(cols))
            _add_sums(sums, rows[:last] if rows is cols else rows, cols, first, last, depth)
    return sums


def manhattan_seconds(n_coordinates: int) -> float:
    """The time that `manhattan` takes for one pair."""
    return 5e-9 + 1e-10 * n_coordinates


@kernel(fastmath=REORDER, _nrt=False)
def _add_sums(sums: FloatArray, rows: FloatArray, cols: FloatArray, first: int, last: int, depth: int) -> None:
    count = min(_DEPTH, rows.shape[1] - depth)
    for i in range(0, len(rows), 3):
        # Past the end a row or column repeats, and its sums are dropped.
        a0, a1, a2 = rows[i, depth:], rows[min(i + 1, len(rows) - 1), depth:], rows[min(i + 2, len(rows) - 1), depth:]
        for j in range(first, last, 2):
            b0, b1 = cols[j, depth:], cols[min(j + 1, last - 1), depth:]
            s00 = s01 = s10 = s11 = s20 = s21 = 0.0
            for k in range(count):
                s00 += abs(a0[k] - b0[k])
                s01 += abs(a0[k] - b1[k])
                s10 += abs(a1[k] - b0[k])
                s11 += abs(a1[k] - b1[k])
                s20 += abs(a2[k] - b0[k])
                s21 += abs(a2[k] - b1[k])
            found = (s00, s01, s10, s11, s20, s21)
            for place in range(6):
                if i + place // 2 < len(rows) and j + place % 2 < last:
                    sums[i + place // 2, j + place % 2] += found[place]
