"""Exact transport by the C++ `wasserstein` package, SciPy's assignment solver and lapx."""

from __future__ import annotations

import lap
import numpy as np
import wasserstein
from scipy.optimize import linear_sum_assignment

from benchmarks.peers.job import Array, Call, Job, lifted

# The default tolerance makes the simplex refuse weights whose sums differ in their last bits.
SIMPLEX = {"n_iter_max": 10**9, "epsilon_large_factor": 10_000}


def wasserstein_pairwise(job: Job) -> Call:
    rows, cols = ([np.column_stack((bag.weights, job.placed(bag))) for bag in bags] for bags in (job.rows, job.cols))
    driver = wasserstein.PairwiseEMD(beta=job.power, norm=True, num_threads=1, verbose=0, **SIMPLEX)

    def call() -> Array:
        driver(rows, cols)
        return job.finish(driver.emds())

    return call


def wasserstein_loop(job: Job) -> Call:
    """With many features, NumPy builds the costs faster than the package does."""
    solver = wasserstein.EMD(norm=True, **SIMPLEX)
    return job.transport_loop(solver)


def scipy_assignment(job: Job) -> Call:
    return job.transport_loop(lambda a, b, cost: cost[linear_sum_assignment(cost)].sum() / len(a))


def lapx_loop(job: Job, solver: str) -> Call:
    solve = getattr(lap, solver)
    return job.transport_loop(lambda a, b, cost: solve(cost)[0] / len(a))


def lapx_batch(job: Job, solver: str) -> Call:
    solve = getattr(lap, f"{solver}_batch")
    rows = [lifted(job.placed(bag)) for bag in job.rows]
    cols = np.array([lifted(job.placed(bag), right=True).T for bag in job.cols])

    def totals(row: Array) -> Array:
        costs = row @ cols
        return solve(costs if job.power == 2 else np.sqrt(costs, out=costs), n_threads=1)[0]

    return lambda: job.finish(np.array([totals(row) for row in rows]) / cols.shape[2])
