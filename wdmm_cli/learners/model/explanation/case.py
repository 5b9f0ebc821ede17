"""One model with some examples, and the work that the parts of an explanation share."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from wdmm_cli.bags import BoolArray, FloatArray, IntArray, as_bags
from wdmm_cli.errors import InputError
from wdmm_cli.examples import Examples
from wdmm_cli.learners.measuring.covariates import COVARIATES
from wdmm_cli.learners.model.explanation.branches import branches
from wdmm_cli.learners.model.explanation.features import importances, sample_of
from wdmm_cli.learners.model.explanation.points import Influence, influences
from wdmm_cli.learners.model.explanation.populations import (
    LEAST_SHARE,
    Reliance,
    counted_by,
    counts_populations,
    merged,
    sides,
    traced,
)
from wdmm_cli.learners.model.model import Model, Part
from wdmm_cli.transforms.gate import Gate, outside
from wdmm_cli.transforms.populations.describe import Portrait, portrait

MOST_SIDES = 6  # classes, the most often predicted, whose highest scores are traced
TRACED_SHARE = 0.3  # of a part's say; with less, the members that count no population are not traced


class Named(NamedTuple):
    part: Part
    reliance: Reliance
    portrait: Portrait


class Case:
    """One model and some examples. Each piece of work is done when it is first needed."""

    def __init__(self, model: Any, examples: Examples, towards: Any, n_jobs: int | None) -> None:
        self.model: Model = getattr(model, "model_", model)
        if not isinstance(self.model, Model):
            raise InputError("There is no fitted model to explain. Fit the estimator first, or use load_model.")
        self.examples, self.n_jobs, self.sides = examples, n_jobs, sides(self.model.readout)
        self.towards = None if towards is None else str(towards)
        if self.towards is not None and len(self.model.bias) == 1:
            raise InputError("This model predicts a number, and every score is towards a higher one. Omit --towards.")
        if self.towards is not None and self.towards not in self.sides:
            known = ", ".join(list(self.sides)[:20])
            raise InputError(f'The model has no class "{towards}" to score towards. Give one of {known}.')
        self.admitted = self.model.admitted(examples)
        self.branches = {part: branches(part) for part in self.admitted}
        parts = {part.panel: part for part in self.admitted}
        self.given = {parts[panel.name]: panel.bags for panel in examples.panels if panel.name in parts}

    @cached_property
    def influences(self) -> dict[Part, list[list[Influence]]]:
        return {part: influences(part, self.branches[part], self.admitted[part][1], self.n_jobs) for part in self.given}

    @cached_property
    def said(self) -> dict[Part, tuple[IntArray, FloatArray]]:
        said = {}
        for part, (owners, bags) in self.admitted.items():
            known = [part.bias + sum(one.outputs for one in own) for own in self.influences.get(part, ())]
            said[part] = owners, np.array(known) if known else part.scores_of(bags)
        return said

    @cached_property
    def outputs(self) -> FloatArray:
        return self.model.joined(len(self.examples), self.said)

    @cached_property
    def directions(self) -> FloatArray:
        return _directions(self.outputs, None if self.towards is None else list(self.sides).index(self.towards))

    def gains(self, part: Part) -> FloatArray:
        """What a unit of the part's outputs is worth in the model's, for each of its bags."""
        nothing = {one: (owners, np.zeros((len(owners), 1))) for one, (owners, _) in self.admitted.items()}
        owners, zeros = nothing[part]
        low, high = (self.model.joined(len(self.examples), nothing | {part: (owners, zeros + step)}) for step in (0, 1))
        return (high - low)[owners, :1]

    def first_point(self, part: Part) -> int:
        names = [panel.name for panel in self.examples.panels]
        return sum(int(panel.bags.offsets[-1]) for panel in self.examples.panels[: names.index(part.panel)])

    def kept(self, part: Part) -> BoolArray | slice:
        """The given points that pass the model's gates."""
        given, store = self.given[part], part.stored
        if given.offsets[-1] == self.admitted[part][1].offsets[-1]:
            return slice(None)
        points, gates = as_bags(given, store.features).points, (step for step in store.steps if isinstance(step, Gate))
        return ~np.any([outside(points[:, gate.feature], gate.low, gate.high) for gate in gates], axis=0)

    def rates(self, part: Part, directions: FloatArray, chosen: list[bool]) -> FloatArray:
        """Each point's score for its weight, by the `chosen` branches."""
        pairs = zip(self.influences[part], directions * self.gains(part), strict=True)
        return np.concatenate(
            [
                sum((one.rates @ direction)[one.cells] for one, used in zip(own, chosen, strict=True) if used)
                for own, direction in pairs
            ]
        )

    def scores(self, part: Part) -> FloatArray:
        owners, bags = self.admitted[part]
        return bags.weights * self.rates(part, self.directions[owners], [True] * len(self.branches[part]))

    def populations(self) -> list[Named]:
        """Those that the model counts, and then the outlines, each by its share of the say.

        A part's say is how far it moves these examples' outputs.
        """
        moves = {part: self.gains(part) * (said - self.model.bias) for part, (_, said) in self.said.items()}
        says = {part: np.sqrt(np.mean(move**2)) + 1e-300 for part, move in moves.items()}
        shares = {part: float(say / sum(says.values())) for part, say in says.items()}
        found = (one for part in self.given if shares[part] >= LEAST_SHARE for one in self._named(part, shares[part]))
        return sorted(found, key=lambda one: (one.portrait.kind == "outline", -one.reliance.share))

    def _named(self, part: Part, say: float) -> Iterator[Named]:
        owners, bags = self.admitted[part]
        bags = bags.replaced(features=part.stored.features, steps=part.stored.steps)
        counted = merged(counted_by(part, self.model.readout), bags, self.model.readout)
        for one in counted:
            yield Named(part, one._replace(share=say * one.share), portrait(one.population, bags))
        others = [not counts_populations(branch.steps) for branch in self.branches[part]]
        share = sum(branch.share for branch, other in zip(self.branches[part], others, strict=True) if other)
        if share < (TRACED_SHARE if counted else LEAST_SHARE):
            return
        found, strengths = {}, {}
        for side, among in self._sides(owners).items():
            rates, points = self.rates(part, self.sides[side][None], others), among.repeat(bags.sizes)
            # Among bags that are all of one class, the outputs differ mostly by chance.
            leanings = self.outputs[owners] @ self.sides[side] if len(self.model.bias) == 1 or not among.all() else None
            found[side] = traced(bags, rates, points, leanings)
            strengths[side] = np.sqrt(np.mean(rates[points].clip(0) ** 2))
        for side, gate in found.items():
            if gate and share * strengths[side] >= LEAST_SHARE * sum(strengths.values()):
                yield Named(
                    part, Reliance(gate[0], say * share * strengths[side] / sum(strengths.values()), side), gate[1]
                )

    def importances(self, seed: int) -> dict[Part, FloatArray]:
        found = {}
        for part in self.model.parts:
            found[part] = np.zeros(len(part.stored.features))
            if part in self.admitted:
                owners, bags = self.admitted[part]
                some = sample_of(bags, np.random.default_rng(seed))
                own = self._directions_of(owners[some]) * self.gains(part)[some]
                found[part] = importances(part, self.branches[part], bags[some], own, seed, self.n_jobs)
        return dict(sorted(found.items(), key=lambda item: item[0].panel == COVARIATES))

    def _directions_of(self, rows: IntArray) -> FloatArray:
        """Without scoring every point for their sake."""
        if "directions" in vars(self):
            return self.directions[rows]
        return _directions(self.model.scores(self.examples[rows], self.n_jobs), None)

    def _sides(self, owners: IntArray) -> dict[str, BoolArray]:
        """What these examples lean towards, each with those of them that do."""
        if self.outputs.shape[1] == 1:
            return dict.fromkeys(self.sides, np.ones(len(owners), bool))
        predicted, names = self.outputs[owners].argmax(axis=1), list(self.sides)
        often = pd.Series(predicted).value_counts().index[:MOST_SIDES]
        found = {names[place]: predicted == place for place in often}
        return found if self.towards is None else {self.towards: found.get(self.towards, predicted >= 0)}


def _directions(outputs: FloatArray, place: int | None) -> FloatArray:
    """For each row, the slopes of a class's log-odds against the rest: of the class at `place`, or of the likeliest."""
    if outputs.shape[1] == 1:
        return np.ones_like(outputs)
    own = np.eye(outputs.shape[1], dtype=bool)[
        outputs.argmax(axis=1) if place is None else np.full(len(outputs), place)
    ]
    return own - softmax(np.where(own, -np.inf, outputs), axis=1)
