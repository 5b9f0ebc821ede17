"""From held-out scores to honest probabilities and intervals."""

from __future__ import annotations

import math

import numpy as np

from wdmm_cli.bags import FloatArray
from wdmm_cli.learners.target import Target

COVERAGE = 0.9  # of a regression's prediction intervals
LUCK = 4.0  # the evidence that the best of some dozens of useless models typically shows
LEAST_SLOPE = 1e-6  # even scores that validation found worthless keep their order


def log_softmax(logits: FloatArray) -> FloatArray:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def calibrate(scores: FloatArray, target: Target, *, selected: bool = False) -> tuple[float, FloatArray]:
    """The slope and biases that make softmax(slope·scores + biases) likeliest (Platt, 1999).

    The biases are a fitted multiple of the log priors, so with classes of equal size no prediction changes.
    Scores that were `selected` from many look better than they are, so weak evidence then counts for less.
    """
    log_priors = np.log(target.priors) - np.log(target.priors).mean()
    centred = scores - scores.mean(axis=1, keepdims=True)
    spread = float(np.sqrt((centred**2).mean())) or 1.0
    features = np.stack((centred / spread, np.broadcast_to(log_priors, scores.shape)))
    # One imagined bag of no particular class keeps the slope finite when validation makes no error.
    wanted = (len(target) * target.matrix() + target.priors) / (len(target) + 1)
    observed = np.tensordot(features, wanted, 2)
    weights, best, step = np.array([LEAST_SLOPE, 1.0]), math.inf, np.zeros(2)
    for _ in range(60):
        logs = log_softmax(np.tensordot(weights + step, features, 1))
        loss = -float(np.vdot(wanted, logs))
        if loss > best:
            step /= 2
            continue
        weights, gain, best = weights + step, best - loss, loss
        if gain < 1e-7 * len(target):
            break
        weighted = features * np.exp(logs)
        expected = weighted.sum(axis=2)
        hessian = np.tensordot(weighted, features, ((1, 2), (1, 2))) - expected @ expected.T
        step = np.linalg.solve(hessian + 1e-6 * np.eye(2), observed - expected.sum(axis=1))
    evidence = 2 * (
        -float(np.vdot(wanted, log_softmax(features[1]))) - best
    )  # against the priors alone: a χ² statistic
    trust = 1 - (LUCK / max(evidence, LUCK)) ** 2 if selected else 1
    if trust * weights[0] < LEAST_SLOPE:  # scores that point the wrong way are noise, not news
        return LEAST_SLOPE / spread, log_priors
    return trust * float(weights[0]) / spread, (1 + trust * (weights[1] - 1)) * log_priors


def half_width(residuals: FloatArray) -> float:
    """Half the width of an interval that covers a new bag with probability COVERAGE (conformal prediction)."""
    rank = min(len(residuals), math.ceil(COVERAGE * (len(residuals) + 1)))
    return float(np.sort(np.abs(residuals))[rank - 1])
