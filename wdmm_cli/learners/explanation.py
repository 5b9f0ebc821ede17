"""What drove a prediction: take a point or a feature away, and see how far the prediction moves."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from wdmm_cli import progress
from wdmm_cli.bags import Bags, FloatArray, IntArray
from wdmm_cli.learners.heads import squared_distances
from wdmm_cli.learners.model import Model
from wdmm_cli.pairwise.quantise import quantise

MOST_CELLS = 64  # a larger bag loses a cluster of nearby points at a time
NUMBERS_AT_ONCE = 2e7  # coordinates of altered bags that are held in memory
IMPORTANCE_BAGS = 200


def point_scores(model: Model, bags: Bags, n_jobs: int | None = 1) -> FloatArray:
    """For each stacked point, how much its bag's prediction weakens without it.

    For classes that is the fall in the predicted class's log-odds against the rest; for a number, the fall in it.
    """
    reduced, whole = model.reduced(bags, n_jobs), replace(model, max_points=None)
    scores = whole.scores(reduced, n_jobs)
    weights, reduced_weights = bags.split(bags.weights), reduced.split(reduced.weights)
    work = np.cumsum(reduced.sizes * np.minimum(reduced.sizes, MOST_CELLS) * bags.n_features)
    found = []
    with progress.task("Explaining", len(bags)) as advance:
        for batch in np.split(np.arange(len(bags)), np.flatnonzero(np.diff(work // NUMBERS_AT_ONCE)) + 1):
            cells = [_cells(bags[int(index)], reduced[int(index)], reduced_weights[index], model) for index in batch]
            removals = [
                (index, np.where(kept == cell, 0, reduced_weights[index]))
                for index, (_, kept) in zip(batch, cells, strict=True)
                for cell in range(kept.max() + 1)
            ]
            owners = np.array([index for index, _ in removals])
            # A bag of one point cannot lose it, and scores zero.
            masses = [left if left.any() else reduced_weights[index] for index, left in removals]
            altered = whole.scores(reduced[owners].reweighted(np.concatenate(masses)), n_jobs)
            falls = _strength(scores[owners], scores[owners]) - _strength(altered, scores[owners])
            for index, (cell_of, _) in zip(batch, cells, strict=True):
                cell_mass = np.bincount(cell_of, weights[index])[cell_of]
                found.append(falls[owners == index][cell_of] * weights[index] / np.where(cell_mass > 0, cell_mass, 1))
            advance(len(batch))
    return np.concatenate(found)


def feature_importances(model: Model, bags: Bags, n_jobs: int | None = 1, seed: int = 0) -> FloatArray:
    """How far predictions move, on average, when a feature is replaced by noise of its training mean and spread.

    The noise keeps the part of the spread that lies within a bag, so bags stay the size that the model knows.
    """
    rng = np.random.default_rng(seed)
    bags = model.reduced(bags[np.sort(rng.permutation(len(bags))[:IMPORTANCE_BAGS])], n_jobs)
    whole = replace(model, max_points=None)
    scores, importances = whole.scores(bags, n_jobs), np.empty(bags.n_features)
    means, between, within = model.feature_ranges
    with progress.task("Weighing features", bags.n_features) as advance:
        for feature in range(bags.n_features):
            points = bags.points.copy()
            centres = rng.normal(means[feature], between[feature], len(bags))
            points[:, feature] = rng.normal(np.repeat(centres, bags.sizes), within[feature])
            altered = whole.scores(Bags.from_stacked(points, bags.sizes, bags.weights), n_jobs)
            importances[feature] = np.abs(_strength(scores, scores) - _strength(altered, scores)).mean()
            advance(1)
    return importances


def _strength(scores: FloatArray, original: FloatArray) -> FloatArray:
    """The predicted number, or the log-odds of the class that the `original` scores predict."""
    if scores.shape[1] == 1:
        return scores[:, 0]
    own = np.eye(scores.shape[1], dtype=bool)[original.argmax(axis=1)]
    return scores[own] - np.logaddexp.reduce(np.where(own, -np.inf, scores), axis=1)


def _cells(points: FloatArray, reduced: FloatArray, weights: FloatArray, model: Model) -> tuple[IntArray, IntArray]:
    """The cell of each of a bag's points, and of each point of the bag as the model sees it."""
    if len(points) <= MOST_CELLS and len(points) == len(reduced):
        return np.arange(len(points)), np.arange(len(points))
    spreads = np.hypot(*model.feature_ranges[1:])
    points, reduced = ((one - reduced.mean(axis=0)) / np.where(spreads > 0, spreads, 1) for one in (points, reduced))
    centres = quantise(Bags([reduced], [weights]), MOST_CELLS, 1)[0][0]
    used, cells = np.unique(squared_distances(reduced, centres).argmin(axis=1), return_inverse=True)
    return squared_distances(points, centres[used]).argmin(axis=1), cells
