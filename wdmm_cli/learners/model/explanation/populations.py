"""The populations that a model relies on: those that it counts, and those that its highest point scores trace."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from wdmm_cli.bags import Bags, BoolArray, FloatArray
from wdmm_cli.learners.model.explanation.branches import STAND_INS
from wdmm_cli.learners.model.model import Model, Part
from wdmm_cli.learners.tasks.readouts import Probabilities, Readout
from wdmm_cli.transforms.base import Steps, applied
from wdmm_cli.transforms.populations.describe import Portrait, distinct, outline, words
from wdmm_cli.transforms.populations.frequencies import Frequencies
from wdmm_cli.transforms.populations.shapes import Box, Population, frequencies, members
from wdmm_cli.transforms.registry import transform_class, transform_name
from wdmm_cli.transforms.sample import pooled_sample

LEAST_SHARE = 0.05  # of the say, under which a population is not worth naming
LEAST_MATCH = 0.25
HELD = 0.8, 0.5, 0.25  # the highest-scoring points hold one of these shares of the squares of all positive scores
BETTER = 1.2  # how much better a gate round fewer of them must match
# A gate's frequency follows the outputs if luck seldom gives its correlation, which is asked to be within these limits.
LUCK, CORRELATIONS, FEWEST_BAGS = 0.02, (0.4, 0.8), 4
COMPARED = 2**20  # coordinates, on which populations are told apart
SAMPLE = 200_000  # points, from which their threshold is read


class Reliance(NamedTuple):
    population: Population
    share: float  # of its part's say
    towards: str  # what more of it points to


@dataclass(frozen=True, eq=False)
class Preimage(Population):
    """The points that some steps take into a population."""

    steps: Steps
    population: Population

    def holds(self, points: FloatArray) -> BoolArray:
        return self.population.holds(applied(self.steps, Bags.from_stacked(points, [len(points)])).table)


def sides(readout: Readout) -> dict[str, FloatArray]:
    """What a prediction can lean towards, each with the direction of the outputs in which it lies."""
    if isinstance(readout, Probabilities):
        count = len(readout.classes)
        return dict(zip(map(str, readout.classes), (np.eye(count) * count - 1) / (count - 1), strict=True))
    what = "risk" if readout.task == "survival" else "label"
    return {f"higher {what}": np.ones(1), f"lower {what}": -np.ones(1)}


def counts_populations(steps: Steps) -> bool:
    return any(isinstance(step, Frequencies) for step in steps)


def counted_by(part: Part, readout: Readout) -> list[Reliance]:
    """The populations that the part's members count, each with the say of its near copies, largest first."""
    found: dict[bytes, Reliance] = {}
    for member in (member for member in part.members if member.weight):
        steps = tuple(step for step in member.view.steps if not isinstance(step, STAND_INS))
        for place, step in enumerate(steps):
            for leader in np.unique(step.leaders) if isinstance(step, Frequencies) else ():
                assert isinstance(step, Frequencies)
                population, leans = step.populations[leader], sides(readout)
                population = Preimage(steps[:place], population) if place else population
                share = member.share * float(step.says[step.leaders == leader].sum())
                share += found[population.key].share if population.key in found else 0
                towards = max(leans, key=lambda side: leans[side] @ step.trends[leader])
                found[population.key] = Reliance(population, share, towards)
    ranked = sorted(found.values(), key=lambda one: -one.share)
    return ranked[:1] + [one for one in ranked[1:] if one.share >= LEAST_SHARE]


def merged(counted: list[Reliance], bags: Bags, readout: Readout) -> list[Reliance]:
    """Those that hold much the same points of these bags, as the first of them. One with no point here stays."""
    if len(counted) < 2:
        return counted
    sample, leans = pooled_sample(bags, COMPARED // bags.n_features)[0], sides(readout)
    inside = members([one.population for one in counted], sample)
    groups = distinct(((one, row, leans[one.towards]) for one, row in zip(counted, inside, strict=True)), len(counted))
    groups += [[one] for one, row in zip(counted, inside, strict=True) if not row.any()]
    return [copies[0]._replace(share=sum(one.share for one in copies)) for copies in groups]


def traced(
    bags: Bags, rates: FloatArray, among: BoolArray, leanings: FloatArray | None
) -> tuple[Population, Portrait] | None:
    """The gate round the points with the highest scores for their weight, `among` those of some bags, if one fits.

    Points may score high in every bag alike, and so decide nothing. Given the bags' `leanings` towards the side that is
    scored, a gate's frequency must therefore rise with them.
    """
    rows = np.flatnonzero(among & (rates > 0))
    rows = rows[:: len(rows) // SAMPLE + 1]
    if not len(rows):
        return None
    rows = rows[np.argsort(-rates[rows])]
    held = np.cumsum(rates[rows] ** 2 * bags.weights[rows])
    box, match, merit = Box((), (), ()), 0.0, 0.0
    for least in dict.fromkeys(rates[rows[held.searchsorted(np.array(HELD) * held[-1])]]):
        if merit * BETTER < 1:  # A point that scores nearly as high is no stray.
            other, fit = outline(bags, rates >= least, among & ((rates >= least) | (rates < least / 2)))
            if fit >= LEAST_MATCH and (own := fit * _agreement(other, bags, leanings)) > BETTER * merit:
                box, match, merit = other, fit, own
    return (box, Portrait(words(box, bags), "outline", match)) if merit else None


def _agreement(box: Box, bags: Bags, leanings: FloatArray | None) -> float:
    """The correlation of a gate's frequency with the leanings; 0 if it is weak or may be luck, and 1 if untestable."""
    if leanings is None or len(bags) < FEWEST_BAGS or not np.ptp(leanings):
        return 1.0
    shares, critical = frequencies([box], bags)[:, 0], stdtrit(len(bags) - 2, 1 - LUCK)
    correlation = float(np.corrcoef(shares, leanings)[0, 1]) if np.ptp(shares) else 0.0
    return correlation * (correlation >= np.clip(critical / np.hypot(critical, np.sqrt(len(bags) - 2)), *CORRELATIONS))


def sightings(model: Model) -> list[dict[str, Any]]:
    """The populations that a model counts in the features as they were read, as JSON for `sighted`."""
    found = ((part, one) for part in model.parts for one in counted_by(part, model.readout))
    return [
        {"panel": part.panel, "share": share, "towards": towards, "shape": transform_name(population)}
        | {"fields": {field.name: np.array(getattr(population, field.name)).tolist() for field in fields(population)}}
        for part, (population, share, towards) in found
        if not isinstance(population, Preimage)
    ]


def sighted(records: list[dict[str, Any]], panel: str) -> Iterator[Reliance]:
    for record in (record for record in records if record["panel"] == panel):
        shape: Any = transform_class(record["shape"])
        population = shape(**{name: np.array(value) for name, value in record["fields"].items()})
        yield Reliance(population, record["share"], record["towards"])
