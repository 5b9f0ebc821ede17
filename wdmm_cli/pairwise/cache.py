"""Distances on disk, found by the content of their two bags."""

from __future__ import annotations

from wdmm_cli.metrics.base import Metric
from wdmm_cli.metrics.registry import metric_name
from wdmm_cli.pairwise.fingerprint import fingerprint
from wdmm_cli.storage import file_stem


def metric_key(metric: Metric) -> str:
    """A file name that changes with the metric's class, version and parameters, and with a user's own code."""
    return f"{file_stem(metric_name(metric))}-{fingerprint(metric)}"
