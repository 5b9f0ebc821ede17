"""Learning from a matrix of distances that the user has already computed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from wdmm_cli.bags import Bags, FloatArray, IntArray
from wdmm_cli.errors import InputError
from wdmm_cli.learners.views import View
from wdmm_cli.metrics.base import Metric


@dataclass(frozen=True, kw_only=True)
class Given(Metric):
    """Stands for whatever metric made the matrix. Nothing is known of it, not even that it gives a valid kernel."""

    def block(self, rows: Any, cols: Any) -> FloatArray:
        raise InputError("Precomputed distances cannot be measured anew. Pass the matrix for these bags.")

    def pair_seconds(self, rows: Bags, cols: Bags) -> float:
        return 1e-9


class GivenDistances:
    """A pool that reads its distances from a square matrix."""

    def __init__(self, matrix: Any, n_jobs: int | None) -> None:
        self.matrix, self.n_jobs = distance_matrix(matrix, None), n_jobs
        # A bag is its row of distances, so that identical bags are still recognised.
        self.bags = Bags.from_stacked(self.matrix, np.ones(len(self.matrix)))

    def between(self, view: View, rows: IntArray, cols: IntArray) -> FloatArray:
        return self.matrix[np.ix_(rows, cols)]


def distance_matrix(matrix: Any, n_train: int | None) -> FloatArray:
    """Distances to `n_train` training bags; for None, among the training bags."""
    try:
        values = np.asarray(matrix, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError('With metric="precomputed", X must be a matrix of distances, not bags.') from error
    if values.ndim != 2 or values.shape[1] != (n_train or len(values)):
        raise InputError(f"X has shape {values.shape}. Precomputed distances need a column for each training bag.")
    for row, column in np.argwhere(~(np.isfinite(values) & (values >= 0)))[:1]:
        raise InputError(f"The distance in row {row}, column {column} is {values[row, column]}. Give finite ones ≥ 0.")
    return values
