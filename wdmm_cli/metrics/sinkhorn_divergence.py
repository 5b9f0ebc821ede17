"""Entropic optimal transport without its bias."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from wdmm_cli.bags import Bags, FloatArray
from wdmm_cli.compiled import REORDER, kernel
from wdmm_cli.metrics.sinkhorn import SMALLEST_TOL, Sinkhorn
from wdmm_cli.metrics.solvers import entropic
from wdmm_cli.metrics.solvers.entropic_newton import squared_distances
from wdmm_cli.metrics.solvers.exponential import exp64

# The error of an objective, relative to itself plus reg, from the float32 routes and from Newton's method.
SINGLE_ERROR, DOUBLE_ERROR = 2e-7, 1e-12


class _WithSelfTerms(entropic.Centred):
    def __init__(self, bags: Bags, settings: entropic.Settings) -> None:
        super().__init__(bags, settings)
        each = map(self.stack.bag, range(len(bags)))
        self.self_terms = np.array([_self_term(squared_distances(x, x), a, settings.reg) for x, a in each])


@dataclass(frozen=True, kw_only=True)
class SinkhornDivergence(Sinkhorn):
    """The root of OT(a, b) - OT(a, a)/2 - OT(b, b)/2, where OT is the least ⟨π, C⟩ + reg·KL(π ‖ a ⊗ b).

    It is zero between equal bags (Genevay, Peyré & Cuturi, 2018; Feydy et al., 2019). Parameters are `Sinkhorn`'s.
    """

    def prepare(self, bags: Bags) -> entropic.Centred:
        return _WithSelfTerms(bags, self._settings())

    def _centred_block(self, rows: entropic.Centred, cols: entropic.Centred) -> FloatArray:
        assert isinstance(rows, _WithSelfTerms) and isinstance(cols, _WithSelfTerms)
        settings = self._settings()._replace(objective=True)
        bias = (rows.self_terms[:, None] + cols.self_terms) / 2
        wanted = rows.hashes[:, None] != cols.hashes
        wanted = np.triu(wanted) if rows is cols else wanted
        objectives = entropic.solve_block(rows, cols, settings, wanted)
        # Between similar bags the three terms nearly cancel, so those pairs are solved again to full precision.
        close = wanted & (self.tol * (objectives - bias) < SINGLE_ERROR * (bias + settings.reg))
        if close.any():
            objectives[close] = entropic.solve_block(rows, cols, settings._replace(tol=SMALLEST_TOL), close)[close]
        return np.where(objectives - bias < DOUBLE_ERROR * (bias + settings.reg), 0, objectives - bias)


@kernel(fastmath=REORDER)
def _self_term(matrix: FloatArray, a: FloatArray, reg: float) -> float:
    """OT(a, a) from its costs, which are overwritten. The plan is u·K·u, and an averaged step halves the error of u."""
    size = len(a)
    for i in range(size):
        for j in range(size):
            matrix[i, j] = a[j] * exp64(-matrix[i, j] / reg)
    u, following = np.ones(size), np.empty(size)
    for _ in range(200):
        error = objective = 0.0
        for i in range(size):
            total = 0.0
            for j in range(size):
                total += matrix[i, j] * u[j]
            error += a[i] * abs(u[i] * total - 1)
            objective += a[i] * (2 * math.log(u[i]) + (1 - u[i] * total))
            following[i] = math.sqrt(u[i] / total)
        if error < 1e-8:  # the dual's error is about the square of this
            return reg * objective
        u, following = following, u
    return np.nan
