"""Entropic transport in NumPy: a converged reference, and the plain loop that anyone would write."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from benchmarks.peers.job import Array, Call, Job, distances

CONVERGED = 1e-7  # the mass that a reference plan may misplace
Duals = tuple[Array, Array]


def sinkhorn_reference(job: Job) -> Call:
    def transport_cost(a: Array, b: Array, cost: Array) -> float:
        scores = cost / -job.params["reg"]
        return float(np.vdot(_plan(a, b, scores, _converged(a, b, scores)[1]), cost))

    return job.transport_loop(transport_cost)


def divergence_reference(job: Job) -> Call:
    return _divergence(job, _converged)


def divergence(job: Job, tol: float) -> Call:
    return _divergence(job, lambda a, b, scores: _scaled(a, b, np.exp(scores), tol, 20_000))


def _divergence(job: Job, solve: Callable[[Array, Array, Array], Duals]) -> Call:
    def objective(a: Array, b: Array, cost: Array, solver: Callable[..., Duals] = solve) -> float:
        f, g = solver(a, b, cost / -job.params["reg"])
        return float(job.params["reg"] * (a @ f + b @ g))

    row_terms, col_terms = (
        np.array([objective(x.weights, x.weights, distances(x.centred, x.centred), _symmetric) for x in bags])
        for bags in (job.rows, job.cols)
    )
    biased = job.transport_loop(objective)
    return lambda: np.sqrt(biased() ** 2 - (row_terms[:, None] + col_terms) / 2)


def _soft_min(scores: Array, weights: Array) -> Array:
    peaks = scores.max(axis=1)
    return -peaks - np.log(np.exp(scores - peaks[:, None]) @ weights)


def _plan(a: Array, b: Array, scores: Array, g: Array) -> Array:
    return a[:, None] * np.exp(scores + _soft_min(scores + g, b)[:, None] + g) * b


def _scaled(a: Array, b: Array, kernel: Array, tol: float, steps: int) -> Duals:
    v = b
    for step in range(steps):
        u = a / (kernel @ v)
        previous, v = v, b / (u @ kernel)
        if step % 5 == 4 and not b @ np.abs(previous / v - 1) > tol:
            break
    return np.log(u / a), np.log(v / b)


def _symmetric(a: Array, b: Array, scores: Array) -> Duals:
    """A bag against itself: each averaged step at least halves the error."""
    f = np.zeros(len(a))
    for _ in range(30):
        f = (f + _soft_min(scores + f, b)) / 2
    return f, f


def _converged(a: Array, b: Array, scores: Array) -> Duals:
    """Sinkhorn steps on kernels that absorb the duals, then Newton's method where those crawl."""
    g = np.zeros(len(b))
    for _ in range(3):
        f = _soft_min(scores + g, b)
        g = _soft_min(scores.T + f, a)
        g = g + _scaled(a, b, np.exp(scores + f[:, None] + g), CONVERGED / 2, 100)[1]
        if np.abs(_plan(a, b, scores, g).sum(axis=0) - b).sum() < CONVERGED:
            return _soft_min(scores + g, b), g

    def loss(g: Array) -> tuple[float, Array]:
        return -b @ g - a @ _soft_min(scores + g, b), _plan(a, b, scores, g).sum(axis=0) - b

    def hessian(g: Array) -> Array:
        plan = _plan(a, b, scores, g)
        # The duals are free to shift by a constant; the last term removes that flat direction.
        return np.diag(plan.sum(axis=0)) - plan.T @ (plan / a[:, None]) + np.outer(b, b)

    result = minimize(loss, g, jac=True, hess=hessian, method="trust-exact", tol=CONVERGED / np.sqrt(len(b)))
    if not np.abs(result.jac).sum() < 10 * CONVERGED:
        raise ArithmeticError("The Sinkhorn reference did not converge.")
    return _soft_min(scores + result.x, b), result.x
