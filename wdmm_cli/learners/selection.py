"""Model selection: race every setting of every view over the inner folds, and drop the hopeless ones early."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from wdmm_cli.bags import FloatArray, IntArray
from wdmm_cli.learners.learner import Learner, Sample, Setting
from wdmm_cli.learners.target import Target
from wdmm_cli.parallel import unordered_map

HOPELESS = 2.5  # standard errors behind the leader, bag for bag
TRUSTED = 10  # once n bags have been held out, the best TRUSTED / n of the grid stays in the race
FINALISTS = 3


@dataclass(frozen=True, eq=False)
class Validation:
    """How training bags are held out: by `folds`, or one of the `units` at a time where that has a closed form."""

    folds: list[IntArray]
    units: IntArray | None

    @property
    def held_out(self) -> IntArray:
        return np.sort(np.concatenate(self.folds))


@dataclass(frozen=True, eq=False)
class Finalist:
    sample: int  # which of the samples raced
    setting: Setting
    scores: FloatArray  # of the held-out bags, in order


def race(
    learner: Learner, samples: Sequence[Sample], validation: Validation, n_jobs: int | None, *, balanced: bool = False
) -> list[Finalist]:
    """The candidates that lasted through all folds, best first."""
    target = samples[0].target
    grid = [(index, one) for index, sample in enumerate(samples) for one in learner.settings(sample.kernel_power)]
    closed = learner.leaves_one_out and len(samples[0].templates) == len(target)
    units = validation.units if closed else None
    alive, seen = np.arange(len(grid)), np.empty(0, np.int64)
    scores, losses = np.empty((len(grid), 0, target.n_outputs)), np.empty((len(grid), 0))
    for held_out in validation.folds if units is None else [validation.held_out]:
        runs = groupby((grid[index] for index in alive), lambda entry: (entry[0], entry[1].power))
        batches = [(key[0], [setting for _, setting in run]) for key, run in runs]
        run_batch = partial(_run_batch, learner, samples, batches, held_out, units)
        found = dict(unordered_map(run_batch, range(len(batches)), n_jobs))
        fresh = np.concatenate([found[index] for index in range(len(batches))])
        solved = np.isfinite(fresh).all(axis=(1, 2))
        if not solved.any():
            return []
        alive, fresh, seen = alive[solved], fresh[solved], np.concatenate((seen, held_out))
        scores = np.concatenate((scores[solved], fresh), axis=1)
        losses = np.hstack((losses[solved], _losses(fresh, target, held_out, balanced)))
        kept = _contenders(losses, max(FINALISTS, math.ceil(len(grid) * TRUSTED / len(seen))))
        alive, scores, losses = alive[kept], scores[kept], losses[kept]
    order = np.argsort(seen)
    return [Finalist(grid[alive[at]][0], grid[alive[at]][1], scores[at][order]) for at in _ranking(losses)[:FINALISTS]]


def _run_batch(
    learner: Learner,
    samples: Sequence[Sample],
    batches: list[tuple[int, list[Setting]]],
    held_out: IntArray,
    units: IntArray | None,
    batch: int,
) -> FloatArray:
    sample, settings = samples[batches[batch][0]], batches[batch][1]
    return learner.validate(sample, held_out, settings) if units is None else learner.left_out(sample, units, settings)


def _losses(scores: FloatArray, target: Target, held_out: IntArray, balanced: bool) -> FloatArray:
    if not balanced or target.classes is None:
        return target[held_out].losses(scores)
    # A class's mean score stands for its prior, which calibration will take out.
    weights = 1 / (target.n_outputs * target.priors[target.values[held_out]])
    return weights * target[held_out].losses(scores - scores.mean(axis=1, keepdims=True))


def _ranking(losses: FloatArray) -> IntArray:
    """Best first. Those within the solver's tolerance of the best tie, and keep the grid's order."""
    means = losses.mean(axis=1)
    return np.argsort(np.maximum(means, means.min() * (1 + 1e-5)), kind="stable")


def _contenders(losses: FloatArray, most: int) -> IntArray:
    best = _ranking(losses)[:most]
    behind = losses[best] - losses[best[0]]
    # Margins alone differ steadily but mean little; the floor makes it take real errors to be dropped.
    noise = np.sqrt(np.maximum((behind**2).sum(axis=1), np.median(losses.max(axis=1)) ** 2))
    return np.sort(best[behind.sum(axis=1) <= HOPELESS * noise])
