"""The Hellinger distance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wdmm_cli.bags import Bags, FloatArray
from wdmm_cli.metrics.codebook import OnCodebook
from wdmm_cli.metrics.embedding import Embedding, euclidean_seconds


@dataclass(frozen=True, kw_only=True)
class Hellinger(OnCodebook, Embedding):
    """The root of ½ Σ (√p - √q)² over the codebook's bins, from 0 to 1 (Hellinger, 1909)."""

    def embed(self, bags: Bags) -> FloatArray:
        halves = self.histograms(bags)
        halves *= 0.5
        return np.sqrt(halves, out=halves)

    def pair_seconds(self, rows: Bags, cols: Bags) -> float:
        return euclidean_seconds(self.n_bins(cols))
