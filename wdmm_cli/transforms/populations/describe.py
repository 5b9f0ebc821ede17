"""Putting a set of points into words."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from wdmm_cli.bags import Bags, BoolArray, FloatArray, numbered
from wdmm_cli.transforms.arcsinh import Arcsinh
from wdmm_cli.transforms.counts import categorical
from wdmm_cli.transforms.populations.atlas import DEPTH
from wdmm_cli.transforms.populations.census import Census
from wdmm_cli.transforms.populations.shapes import Box, Cluster, Population, stacked_members

Item = TypeVar("Item")

SAMPLE = 2**20  # coordinates, of members and of other points, to which an outline is fitted
WORTH_SAYING = 0.03  # the gain in match that earns a condition its place
SAME, FAR_LARGER = 0.5, 10


class Portrait(NamedTuple):
    """A gate is its description. Anything else is described by the gate that matches it best."""

    description: str
    kind: str
    match: float


def portrait(population: Population, bags: Bags) -> Portrait:
    if isinstance(population, Box):
        return Portrait(words(population, bags), "gate", 1.0)
    box, match = outline(bags, stacked_members(population, bags))
    kind = "cluster" if isinstance(population, Cluster) else "neighbourhood"
    return Portrait(words(box, bags) or "too few points here to describe", kind, match)


def words(box: Box, bags: Bags) -> str:
    """Such as "HLADR > 2.1, CD38 > 2.3". Levels are in the units of the user's files, before any arcsinh."""
    names, levels = bags.features or numbered(bags.n_features), np.array(box.levels)
    if len(levels) and categorical(bags):
        held = [names[feature] for feature, above in zip(box.features, box.above, strict=True) if above]
        return ", ".join(held or [f"not {names[feature]}" for feature in box.features])
    for step in reversed(bags.steps):
        if isinstance(step, Arcsinh):
            cofactors = np.array(step.cofactors)[list(box.features)]
            raw = [float(f"{value:.3g}") for value in cofactors * np.sinh(levels * (cofactors > 0))]
            levels = np.where(cofactors > 0, raw, levels)
    conditions = zip(box.features, box.above, levels, strict=True)
    return ", ".join(_condition(names[feature], above, level) for feature, above, level in conditions)


def _condition(name: str, above: bool, level: float) -> str:
    if "=" in name and level == 0.5:  # the mark of a category, such as "type=B", among other features
        return name if above else f"not {name}"
    return f"{name} {'>' if above else '<'} {level:.12g}"


def outline(bags: Bags, inside: BoolArray, among: BoolArray | bool = True) -> tuple[Box, float]:
    """The gate that best matches the stacked points `inside`, and its match, from 0 to 1 (the F1 score by weight).

    Points that are not `among` those that matter may fall on either side.
    """
    rng, most = np.random.default_rng(0), max(1000, SAMPLE // bags.n_features)
    sides = [np.flatnonzero(side & among) for side in (inside, ~inside)]
    masses = np.array([bags.weights[rows].sum() for rows in sides])
    if not masses.all():
        return Box((), (), ()), 0.0
    sides = [rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False)) for rows in sides]
    points = [bags.table[rows if bags.codes is None else bags.codes[rows]] for rows in sides]
    census = Census(Bags(points, [bags.weights[rows] + 1e-300 for rows in sides]), 0)
    every = np.arange(len(census.features))

    def extended(stem: list[int], strictness: float) -> tuple[list[int], float]:
        hits, strays = (census.count(np.array([[*stem, -1]]), every)[0] / census.sizes * masses).T
        # A first condition must keep the members, since later ones can only remove strays.
        best = int((hits / ((hits + strays) + masses[0] / strictness)).argmax())
        return [*stem, best], float(2 * hits[best] / (hits[best] + strays[best] + masses[0]))

    gate: list[int] = []
    kept, match = gate, 0.0
    for length in range(1, DEPTH + 1 if len(every) else 0):
        gate = trial = extended(gate, np.sqrt(masses[0] / masses.sum()) ** (1 / length))[0]
        for _ in range(2 * length):
            trial, score = extended(trial[1:], 1.0)
        if score > match * (1 + WORTH_SAYING):
            kept, match = trial, score
    return census.gate(tuple(sorted(set(kept)))), match


def distinct(candidates: Iterable[tuple[Item, BoolArray, FloatArray]], most: int) -> list[list[Item]]:
    """The first few items that repeat no earlier one, each with its repeats. Each comes with its members and effects.

    One repeats another if their effects point the same way, and it lies mostly inside the other, or else holds most of
    the other and is not far larger.
    """
    kept: list[tuple[list[Item], BoolArray, FloatArray, int]] = []
    for item, inside, effects in candidates:
        rows = np.flatnonzero(inside)
        for items, other, theirs, size in kept if len(rows) else ():
            enough = SAME * (len(rows) if len(rows) > FAR_LARGER * size else min(len(rows), size))
            if effects @ theirs >= 0 and np.count_nonzero(other[rows]) >= enough:
                items.append(item)
                break
        else:
            kept += [([item], inside, effects, len(rows))] if len(rows) else []
        if len(kept) == most:
            break
    return [items for items, *_ in kept]


def caption(row: Mapping[Any, Any]) -> str:
    """A table's row of `Portrait` fields, and perhaps a panel, as a phrase."""
    text = row["description"]
    if row["kind"] != "gate":
        text = f"roughly {text} (this gate and the population overlap by {row['match']:.0%})"
    return f"{row['panel']}: {text}" if row.get("panel") else text


def percent(share: float) -> str:
    return np.format_float_positional(100 * share, 3, fractional=False, trim="-") + "%"
