"""The two estimates of KL: the convex problem by SciPy's optimisers, and nearest neighbours by NumPy."""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize
from scipy.special import digamma

from benchmarks.peers.job import Array, Bag, Call, Job, distances


def optimised(job: Job, tol: float, method: str, polish: int = 0) -> Call:
    """The unknowns are √q·log(α / q): they need no bounds, and the entropy's curvature is near 1 in each."""
    reg, scale = job.params["reg"], -0.5 / job.params["bandwidth"] ** 2
    grams = {bag: np.exp(scale * distances(bag.centred, bag.centred)) / reg for bag in job.cols}

    def estimate(row: Bag, col: Bag) -> float:
        gram, q, roots = grams[col], col.weights, np.sqrt(col.weights)
        pull = np.exp(scale * distances(col.points, row.points)) @ row.weights / reg

        def loss(unknowns: Array) -> tuple[float, Array]:
            logs = unknowns / roots
            alpha = q * np.exp(logs)
            push = gram @ alpha
            return alpha @ (logs - 1 + push / 2 - pull), alpha * (logs + push - pull) / roots

        def hessian(unknowns: Array) -> Array:
            slopes = roots * np.exp(unknowns / roots)
            return np.diag(slopes / roots) + slopes[:, None] * gram * slopes

        if method == "L-BFGS-B":
            result = minimize(loss, np.zeros(len(q)), jac=True, method=method, options={"gtol": tol, "ftol": 0})
        else:
            result = minimize(loss, np.zeros(len(q)), jac=True, hess=hessian, method=method, tol=tol)
        logs = result.x / roots
        for _ in range(polish):
            alpha = q * np.exp(logs)
            logs = logs - np.linalg.solve(np.eye(len(q)) + gram * alpha, logs + gram @ alpha - pull)
        return 1 + (q * np.exp(logs)) @ (logs - 1)

    return lambda: job.each_pair(estimate)


def reference(job: Job) -> Call:
    """The optimiser's answer, brought to full precision by Newton steps on the gradient."""
    return optimised(job, 1e-6, "L-BFGS-B", polish=2)


def neighbours(job: Job) -> Call:
    def log_densities(points: Array, bag: Bag, own: bool) -> tuple[Array, Array]:
        """At each point, from the bag's other points; and the bag's weight at the point itself."""
        squares = distances(points, bag.points, 1) ** 2
        shared = squares == 0
        squares[shared] = np.inf
        k = min(int(job.params["k"]), len(bag.weights) - own)
        radii = np.partition(squares, k - 1, axis=1)[:, k - 1]
        inside = squares <= radii[:, None]
        mean_weights = inside @ bag.weights / inside.sum(axis=1)
        return digamma(k) + np.log(mean_weights) - points.shape[1] / 2 * np.log(radii), shared @ bag.weights

    own = {bag: log_densities(bag.points, bag, True)[0] - np.log1p(-bag.weights) for bag in job.rows}

    def estimate(row: Bag, col: Bag) -> float:
        other, shared = log_densities(row.points, col, False)
        return max(0.0, float(row.weights @ np.where(shared > 0, np.log(row.weights / shared), own[row] - other)))

    return lambda: job.each_pair(estimate)
