"""Choosing a few training bags to measure all the others against."""

from __future__ import annotations

import numpy as np

from wdmm_cli.bags import IntArray
from wdmm_cli.learners.problem import Problem


def choose_templates(problem: Problem, count: int | None) -> IntArray:
    """Positions of `count` training bags, or of all."""
    n_bags = len(problem.rows)
    if count is None or count >= n_bags:
        return np.arange(n_bags)
    return np.sort(np.random.default_rng(problem.seed).permutation(n_bags)[:count])
