"""What training gives: a weighted sum of heads, each on its own view."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wdmm_cli.bags import FloatArray, IntArray
from wdmm_cli.learners.calibration import GRID_LUCK, best_line, calibrate, half_width, log_softmax, search_luck
from wdmm_cli.learners.heads import Head
from wdmm_cli.learners.pool import Distances, chunks
from wdmm_cli.learners.target import Target
from wdmm_cli.learners.views import View


@dataclass(frozen=True, eq=False)
class Member:
    view: View
    templates: IntArray  # positions in the pool that it was trained on
    head: Head
    params: dict[str, Any]  # what selection chose, for people to read
    weight: float = 1.0


@dataclass(frozen=True, eq=False)
class Predictor:
    """Scores are calibrated log-odds of the `classes`, or else one predicted number, give or take `half_width`."""

    members: tuple[Member, ...]
    bias: FloatArray
    classes: NDArray[Any] | None
    half_width: float | None = None
    summary: str = ""

    def scores(self, distances: Callable[[Member], FloatArray]) -> FloatArray:
        """`distances(member)` gives the bags' distances to that member's templates."""
        return self.bias + sum(member.weight * member.head(distances(member)) for member in self.members)

    def needs(self) -> dict[Any, tuple[View, IntArray]]:
        """Members that measure alike share one matrix. By key: their view, with a gap if any has one, and templates."""
        needs: dict[Any, tuple[View, IntArray]] = {}
        for member in self.members:
            view, templates = needs.get(member.view.key, (member.view, member.templates))
            needs[view.key] = view if view.gap else member.view, np.union1d(templates, member.templates)
        return needs

    def scores_in(self, pool: Distances, rows: IntArray) -> FloatArray:
        """Scores of other bags in the pool that this was trained on."""
        needs = self.needs()

        def distances(chunk: IntArray, member: Member) -> FloatArray:
            cols = needs[member.view.key][1]
            return pool.between(member.view, chunk, cols)[:, np.searchsorted(cols, member.templates)]

        return np.concatenate([self.scores(partial(distances, chunk)) for chunk in chunks(rows)])

    @property
    def params(self) -> dict[str, Any]:
        """What selection chose."""
        if len(self.members) == 1:
            return self.members[0].params
        return {"members": [member.params for member in self.members]}

    def predictions(self, scores: FloatArray) -> NDArray[Any]:
        return scores[:, 0] if self.classes is None else self.classes[scores.argmax(axis=1)]

    def spread(self, scores: FloatArray) -> FloatArray:
        """Each class's probability, or else the half width of the interval."""
        return np.full(scores.shape, self.half_width) if self.classes is None else np.exp(log_softmax(scores))


def calibrated(
    members: Sequence[Member], held_out_scores: FloatArray, target: Target, *, balanced: bool, searched: bool = False
) -> Predictor:
    """The members' sum, calibrated on the scores that it gave to held-out bags with labels `target`.

    `balanced` predicts as if all classes were equally common, which is the best rule for balanced accuracy.
    The members of a `searched` average had more luck, and their shrunken predictions are stretched back.
    """
    luck = search_luck(len(target)) if searched else GRID_LUCK
    if target.classes is None:
        slope, bias = best_line(held_out_scores[:, 0], target.values) if searched else (1.0, np.zeros(1))
        width = half_width(slope * held_out_scores[:, 0] + bias - target.values, luck)
    else:
        slope, bias = calibrate(held_out_scores, target, luck)
        bias, width = bias - balanced * target.log_priors, None
    scaled = tuple(replace(member, weight=slope * member.weight) for member in members)
    return Predictor(scaled, bias, target.classes, width)


def prediction_columns(predicted: np.ndarray, spread: np.ndarray, classes: np.ndarray | None) -> dict[str, np.ndarray]:
    """The prediction, then each class's probability, or else the ends of its interval."""
    if classes is None:
        return {"prediction": predicted, "lower": predicted - spread[:, 0], "upper": predicted + spread[:, 0]}
    return {"prediction": predicted} | {f"p_{name}": spread[:, index] for index, name in enumerate(classes)}
