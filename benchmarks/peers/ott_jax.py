"""OTT-JAX's Sinkhorn, compiled once and mapped over a batch of pairs, in float32."""

from __future__ import annotations

from functools import cache
from typing import Any

import jax
import numpy as np
from ott.geometry.geometry import Geometry
from ott.problems.linear.linear_problem import LinearProblem
from ott.solvers.linear.sinkhorn import Sinkhorn

from benchmarks.peers.job import Array, Call, Job, lifted, padded

BATCH_CELLS = 2**16
STEPS = 2_000  # compiled code cannot be stopped by the time limit


def sinkhorn(job: Job, tol: float, log_domain: bool = False) -> Call:
    (x, a), (y, b) = padded(job.rows), padded(job.cols)
    arrays = tuple(array.astype(np.float32) for array in (lifted(x), a, lifted(y, right=True), b))
    i, j = np.indices(job.gaps.shape).reshape(2, -1)
    n_batches = -(-len(i) // max(1, BATCH_CELLS // (a.shape[1] * b.shape[1])))
    batches = np.resize(np.arange(len(i)), (n_batches, -(-len(i) // n_batches)))
    inputs = jax.device_put((*arrays, i[batches], j[batches], np.float32(job.params["reg"]), np.float32(tol)))
    solve = _compiled(log_domain, tuple(jax.ShapeDtypeStruct(array.shape, array.dtype) for array in inputs))
    solve(*inputs[:-1], np.float32(np.inf)).block_until_ready()  # a first call still has set-up to do
    return lambda: job.finish(np.asarray(solve(*inputs), np.float64).ravel()[: len(i)].reshape(job.gaps.shape))


@cache
def _compiled(log_domain: bool, shapes: tuple[Any, ...]) -> Any:
    def solve(x: Array, a: Array, y: Array, b: Array, rows: Array, cols: Array, reg: Any, tol: Any) -> Any:
        solver = Sinkhorn(lse_mode=log_domain, threshold=tol, inner_iterations=5, max_iterations=STEPS)

        def pair(i: Any, j: Any) -> Any:
            cost = x[i] @ y[j].T
            # Given only the cost, OTT would take its exponential at every step.
            geometry = Geometry(cost, None if log_domain else jax.numpy.exp(-cost / reg), epsilon=reg)
            return (solver(LinearProblem(geometry, a[i], b[j])).matrix * cost).sum()

        return jax.lax.map(lambda batch: jax.vmap(pair)(*batch), (rows, cols))

    return jax.jit(solve).lower(*shapes).compile()
