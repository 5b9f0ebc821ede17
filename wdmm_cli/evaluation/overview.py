"""A small matrix of distances that gives a first look at a dataset."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import fields
from inspect import getattr_static
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wdmm_cli.datasets.dataset import Dataset
from wdmm_cli.evaluation.sizes import can_cut, cut
from wdmm_cli.evaluation.summary import Score
from wdmm_cli.learners.measuring.covariates import COVARIATES
from wdmm_cli.learners.measuring.views import fit_views
from wdmm_cli.learners.selection.findings import compared_by
from wdmm_cli.metrics.base import Metric
from wdmm_cli.metrics.registry import make_metric, metric_class
from wdmm_cli.transforms.base import Transform, applied
from wdmm_cli.transforms.preparation import preparation
from wdmm_cli.transforms.registry import transform_class

MOST_BAGS, FEWEST_BAGS = 1000, 150
MOST_POINTS, FEWEST_POINTS = 2000, 50
SECONDS = 5  # of estimated work on one core, to fit which fewer bags are taken, and then fewer of their points
MOST_BYTES = 2e8
_TOLD_APART = ("p", "scaled", "steps", "panel")  # with the metric and its location, what makes two views differ


def overview_table(
    dataset: Dataset,
    metric: Metric,
    seed: int,
    n_jobs: int | None,
    cache: Path | None,
    *,
    panel: str | None = None,
    steps: Sequence[type[Transform]] = (),
    scale: str = "auto",
    most_bags: int = FEWEST_BAGS,
) -> pd.DataFrame:
    """A row per sampled bag, in order of label: its id, its label, and its distance to each of the rows.

    The `steps` and the scales are fitted on these very bags, without their labels. The first panel is the default.
    """
    source = next(one for one in dataset.examples.panels if panel in (None, one.name))
    labels = (np.full(len(dataset.ids), "") if dataset.labels is None else dataset.labels)[source.owners]
    few = source.bags[:FEWEST_BAGS]
    by_time, by_memory = math.sqrt(2 * SECONDS / metric.pair_seconds(few, few)), MOST_BYTES / few.nbytes * len(few)
    count = int(np.clip(min(by_time, by_memory), FEWEST_BAGS, most_bags))
    chosen = np.sort(np.random.default_rng(seed).permutation(len(labels))[:count])
    chosen = chosen[np.argsort(labels[chosen], kind="stable")]
    bags = source.bags[chosen]
    for kind in steps:
        bags = step(bags) if (step := kind.fit(bags)) else bags
    size = MOST_POINTS
    while can_cut(bags):
        bags = cut(bags, size, seed) if size < bags.sizes.max() else bags
        if (size := size // 2) < FEWEST_POINTS or metric.pair_seconds(bags, bags) * len(bags) ** 2 / 2 <= SECONDS:
            break
    bags = applied(preparation(bags, scale), bags)
    values = fit_views(metric, bags, ())[0].measure(bags, None, n_jobs, cache)
    table = pd.DataFrame(values.astype(np.float32)).rename(columns=str)
    return pd.concat(
        [pd.DataFrame({"bag": dataset.ids[source.owners[chosen]], "label": labels[chosen]}), table], axis=1
    )


def winning_overview(score: Score, seed: int, n_jobs: int | None, cache: Path | None) -> tuple[str, pd.DataFrame]:
    """The name and the table of the distance that had the largest say in a method's models.

    A view that was learned from the labels would part even noise on a map, so it is passed over.
    """
    say: Counter[tuple[Any, ...]] = Counter()
    members = {}
    for params in (params for result in score.results for params in result.outcome.params):
        for one in params.get("members", [params]):
            if one.get("panel") != COVARIATES and all(map(_is_blind, _steps(one))):
                key = one["metric"], one["location"] == 0, one["location"] == 1, *map(one.get, _TOLD_APART)
                say[key] += one.get("share", 1)
                members[key] = one
    won: dict[str, Any] = members[say.most_common(1)[0][0]] if say else {"metric": "sliced", "p": 2}
    known = {field.name for field in fields(metric_class(won["metric"]))}
    metric = make_metric(won["metric"], **{key: won[key] for key in won.keys() & known})
    scale = {None: "auto", True: "standard", False: "none"}[won.get("scaled")]
    table = overview_table(
        score.held.dataset,
        metric,
        seed,
        n_jobs,
        cache,
        panel=won.get("panel"),
        steps=_steps(won),
        scale=scale,
        most_bags=MOST_BAGS,
    )
    details = [f"in panel {won['panel']}"] if "panel" in won else []
    details += [f"with their locations weighted by {metric.location:.3g}"] if metric.location != 1 else []
    return ", ".join([compared_by(won), *details]), table


def _is_blind(kind: type[Transform]) -> bool:
    """A step without a `fit` of its own can only be learned from labels."""
    return getattr_static(kind, "fit") is not getattr_static(Transform, "fit")


def _steps(params: dict[str, Any]) -> list[type[Transform]]:
    return [transform_class(name) for name in params.get("steps", "").split("+") if name]
