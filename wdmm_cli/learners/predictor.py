"""What training gives: a weighted sum of heads, each on its own view."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wdmm_cli.bags import FloatArray, IntArray
from wdmm_cli.learners.calibration import calibrate, half_width, log_softmax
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

    def scores_in(self, pool: Distances, rows: IntArray) -> FloatArray:
        """Scores of other bags in the pool that this was trained on."""
        # Members that measure alike share one matrix, so ask first for all that any of them needs.
        needed: dict[Any, IntArray] = {}
        for member in self.members:
            needed[member.view.key] = np.union1d(needed.get(member.view.key, member.templates), member.templates)

        def distances(chunk: IntArray, member: Member) -> FloatArray:
            cols = needed[member.view.key]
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

    @staticmethod
    def probabilities(scores: FloatArray) -> FloatArray:
        return np.exp(log_softmax(scores))


def calibrated(members: Sequence[Member], held_out_scores: FloatArray, target: Target, *, balanced: bool) -> Predictor:
    """The members' sum, calibrated on the scores that it gave to held-out bags with labels `target`.

    `balanced` predicts as if all classes were equally common, which is the best rule for balanced accuracy.
    """
    if target.classes is None:
        return Predictor(tuple(members), np.zeros(1), None, half_width(held_out_scores[:, 0] - target.values))
    slope, bias = calibrate(held_out_scores, target)
    scaled = tuple(replace(member, weight=slope * member.weight) for member in members)
    return Predictor(scaled, bias - balanced * np.log(target.priors), target.classes)
