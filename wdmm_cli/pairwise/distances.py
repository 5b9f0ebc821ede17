"""The distance between every pair of bags."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from wdmm_cli.bags import Bags, FloatArray, as_bags
from wdmm_cli.metrics.base import Metric, arranged
from wdmm_cli.metrics.registry import make_metric


def pairwise_distances(
    X: Any,
    Y: Any = None,
    metric: str | Metric = "wasserstein",
    n_jobs: int | None = 1,
    cache: str | Path | None = None,
    **metric_params: Any,
) -> FloatArray:
    """Distances from each bag of X to each bag of Y, or of X. What is left to the data is fitted on Y if given."""
    chosen = make_metric(metric, **metric_params)
    rows = arranged(chosen, as_bags(X))
    cols = rows if Y is None else arranged(chosen, as_bags(Y))
    chosen = chosen.fit(cols)
    prepared = chosen.prepare(rows)
    values = chosen.block(prepared, prepared if Y is None else chosen.prepare(cols))
    return np.triu(values) + np.triu(values, 1).T if Y is None and chosen.symmetric else values


def fitted(metric: Metric, bags: Bags) -> Metric:
    """`metric` with whatever it leaves to the data filled in from `bags`."""
    return metric.fit(arranged(metric, bags))
