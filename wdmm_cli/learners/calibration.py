"""From held-out scores to honest probabilities and intervals."""

from __future__ import annotations

import math

import numpy as np

from wdmm_cli.bags import FloatArray
from wdmm_cli.learners.target import Target

COVERAGE = 0.9  # of a regression's prediction intervals
SLOPE_SPREAD = 0.1  # how far from 1 a regression's slope is expected to lie
GRID_LUCK = 4.0  # the evidence that the best of one method's grid can show on pure noise
LEAST_SLOPE = 1e-6  # even scores that validation found worthless keep their order


def search_luck(n_bags: int) -> float:
    """The evidence that about nine in ten automatic searches of pure noise stay under. Few bags cannot show much."""
    return min(16.0, 0.7 * n_bags)


def log_softmax(logits: FloatArray) -> FloatArray:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def calibrate(scores: FloatArray, target: Target, luck: float = 0) -> tuple[float, FloatArray]:
    """The slope and biases that make softmax(slope·scores + biases) likeliest (Platt, 1999).

    The biases are a fitted multiple of the log priors, so with classes of equal size no prediction changes. Scores
    that were selected from many look better than they are: `evidence` of up to `luck` counts for nothing.
    """
    slope, prior_weight, found = _likeliest(scores, target)
    trust = 1 - (luck / max(found, luck)) ** 2 if luck else 1
    least = LEAST_SLOPE / _spread(scores)
    if trust * slope < least:  # scores that point the wrong way are noise, not news
        return least, target.log_priors
    return trust * slope, (1 + trust * (prior_weight - 1)) * target.log_priors


def evidence(scores: FloatArray, target: Target) -> float:
    """Twice the log-likelihood that held-out scores gain over a constant: a χ² statistic. 0 if they mislead."""
    if target.classes is None:
        left = float(target.losses(scores).mean()) / (float(target.values.var()) or 1)
        return max(0.0, -len(target) * math.log(max(left, 1e-300))) if target.values.var() else 0.0
    slope, _, found = _likeliest(scores, target)
    return found if slope > 0 else 0.0


def _spread(scores: FloatArray) -> float:
    return float(np.sqrt(scores.var(axis=1).mean())) or 1.0


def _likeliest(scores: FloatArray, target: Target) -> tuple[float, float, float]:
    """By damped Newton steps: the weights of the scores and of the log priors, and the evidence."""
    log_priors = target.log_priors
    centred = scores - scores.mean(axis=1, keepdims=True)
    spread = _spread(scores)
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
    without = -float(np.vdot(wanted, log_softmax(features[1])))
    return float(weights[0]) / spread, float(weights[1]), 2 * (without - best)


def best_line(predicted: FloatArray, values: FloatArray) -> tuple[float, FloatArray]:
    """The slope and intercept from held-out predictions to the truth. The slope leaves 1 only as evidence allows."""
    x, y = predicted - predicted.mean(), values - values.mean()
    doubt = float(np.mean((y - x) ** 2)) / SLOPE_SPREAD**2
    slope = max(0.0, (x @ y + doubt) / (x @ x + doubt)) if doubt else 1.0
    return slope, np.array([(1 - slope) * values.mean()])


def half_width(residuals: FloatArray, luck: float) -> float:
    """Half the width of an interval that covers a new bag with probability COVERAGE (conformal prediction)."""
    count = len(residuals)
    rank = math.ceil(COVERAGE * (count + 1))
    # Selection has shrunk the residuals, by about `luck` bags' worth; and very few bags do not reach the rank.
    widening = (1 + luck / 2 / count) * max(1, math.sqrt(COVERAGE / (1 - COVERAGE) / count))
    return widening * float(np.sort(np.abs(residuals))[min(rank, count) - 1])
