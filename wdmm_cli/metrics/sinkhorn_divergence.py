"""Entropic optimal transport without its bias."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wdmm_cli.bags import Bags, FloatArray
from wdmm_cli.metrics.sinkhorn import SMALLEST_TOL, Sinkhorn
from wdmm_cli.metrics.solvers import entropic

SINGLE_NOISE = 1e-6  # the relative error of an objective from the float32 routes
DOUBLE_NOISE = 1e-13


class _WithSelfTerms(entropic.Centred):
    self_terms: FloatArray


@dataclass(frozen=True, kw_only=True)
class SinkhornDivergence(Sinkhorn):
    """The root of OT(a, b) - OT(a, a)/2 - OT(b, b)/2, where OT is the least ⟨π, C⟩ + reg·KL(π ‖ a ⊗ b).

    It is zero between equal bags (Genevay, Peyré & Cuturi, 2018; Feydy et al., 2019). Parameters are `Sinkhorn`'s.
    """

    def prepare(self, bags: Bags) -> entropic.Centred:
        prepared = _WithSelfTerms(bags)
        each = np.arange(len(bags))
        prepared.self_terms = entropic.solve_pairs(prepared, prepared, np.array([each, each]), self._exact())
        return prepared

    def _centred_block(self, rows: entropic.Centred, cols: entropic.Centred) -> FloatArray:
        assert isinstance(rows, _WithSelfTerms) and isinstance(cols, _WithSelfTerms)
        bias = (rows.self_terms[:, None] + cols.self_terms) / 2
        values = entropic.solve_block(rows, cols, self._settings(objective=True)) - bias
        # Between similar bags the three terms nearly cancel, so those pairs are solved again to full precision.
        close = values * self.tol < SINGLE_NOISE * bias
        if rows is cols:
            values, close = np.triu(values, 1), np.triu(close, 1)
        values[close] = (entropic.solve_block(rows, cols, self._exact(), close) - bias)[close]
        values[values < DOUBLE_NOISE * bias] = 0
        return values

    def _exact(self) -> entropic.Settings:
        return self._settings(objective=True)._replace(tol=SMALLEST_TOL)
