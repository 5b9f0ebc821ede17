"""What is to be learned: classes or a number per bag."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wdmm_cli.bags import FloatArray, IntArray
from wdmm_cli.errors import InputError


@dataclass(frozen=True, eq=False)
class Target:
    """Labels as learners want them. `values` are positions in `classes`, or the numbers of a regression."""

    values: NDArray[Any]
    classes: NDArray[Any] | None

    @classmethod
    def of(cls, labels: NDArray[Any], *, regression: bool) -> Target:
        if regression:
            return cls(np.asarray(labels, np.float64), None)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise InputError(f'Every training bag has the label "{classes[0]}". Learning needs at least two classes.')
        return cls(codes.astype(np.int64), classes)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: IntArray) -> Target:
        return Target(self.values[rows], self.classes)

    @property
    def n_outputs(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    @property
    def strata(self) -> IntArray:
        """What folds should hold in equal shares."""
        return np.zeros(len(self), np.int64) if self.classes is None else self.values

    @property
    def priors(self) -> FloatArray:
        return np.maximum(np.bincount(self.values, minlength=self.n_outputs), 0.5) / len(self)

    @property
    def log_priors(self) -> FloatArray:
        """Centred, and shrunk to nothing where the classes' sizes differ by no more than chance would have it.

        Otherwise, on weak evidence, leaving one bag out would always hand the majority to the other class.
        """
        unevenness = len(self) * self.n_outputs * float(((self.priors - 1 / self.n_outputs) ** 2).sum())  # χ²
        logs = np.log(self.priors)
        return (logs - logs.mean()) * (1 - (self.n_outputs - 1) / max(unevenness, self.n_outputs - 1))

    def matrix(self) -> FloatArray:
        """The numbers as a column, or the classes one-hot."""
        return self.values[:, None] if self.classes is None else np.eye(self.n_outputs)[self.values]

    def losses(self, scores: FloatArray) -> FloatArray:
        """Each bag's loss under `scores` (..., bags, outputs): squared error, or 1 for a wrong class."""
        if self.classes is None:
            return (scores[..., 0] - self.values) ** 2
        own = self.matrix() > 0
        margin = scores[..., own] - np.where(own, -np.inf, scores).max(axis=-1)
        # Errors tie often on few bags. The margin breaks ties, and is too small to outweigh an error.
        return (margin <= 0) + 1e-4 * (1 - np.clip(margin, -1, 1)) ** 2
