"""`compare`: one overall test and a search for populations, judged by the same shuffles."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wdmm_cli import progress
from wdmm_cli.bags import FloatArray
from wdmm_cli.datasets.dataset import Dataset
from wdmm_cli.datasets.given import as_dataset
from wdmm_cli.errors import InputError
from wdmm_cli.evaluation.comparison.design import Design
from wdmm_cli.evaluation.comparison.differences import Difference, differences
from wdmm_cli.evaluation.comparison.overall import Spread, measured
from wdmm_cli.metrics.base import Metric
from wdmm_cli.metrics.registry import make_metric
from wdmm_cli.parallel import unordered_map
from wdmm_cli.transforms.populations.atlas import Atlas
from wdmm_cli.transforms.populations.search import MOST_PRIOR, Scan

MOST_BAGS = 5000
MOST_CLASSES = 50
N_POPULATIONS = 10
LEVEL = 0.05
# Within pairs, some populations hardly vary and others follow the stain, so others' variances are a poor guide.
PAIRED_PRIOR = 10
_TIE = 1e-4  # searches run in single precision, and a shuffle that gives the observed labels again must tie with them
_COLUMNS_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare` found.

    Attributes
    ----------
    populations : DataFrame
        A row for the population "all", and then the populations, best first. For "all", `effect` is PERMANOVA's
        pseudo-F; for a population, it is the log₂ ratio of its frequencies under `contrast`. `p_adjusted` pays for
        every row and for the whole search.
    frequencies : DataFrame
        The columns `bag`, `population`, `frequency` and `label`.
    distances : dict of DataFrame
        The distances that the overall test used, by panel. Without panels the key is "".
    summary : str
        How the comparison was made, in words.
    """

    populations: pd.DataFrame
    frequencies: pd.DataFrame
    distances: dict[str, pd.DataFrame]
    summary: str

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.populations.iloc[:, :5].to_string(index=False)}"


def compare(
    X: Any,
    y: Any = None,
    groups: Any = None,
    *,
    batches: Any = None,
    covariates: Any = None,
    events: Any = None,
    metric: str | Metric | None = None,
    max_points: int | None = None,
    n_shuffles: int = 999,
    random_state: int = 0,
    n_jobs: int | None = 1,
    cache: Path | None = None,
) -> Comparison:
    """Test whether bags differ by their label, and find the populations of points in which they do.

    Parameters
    ----------
    X : a dataset or bags
        What `read_dataset` returns, with its labels and design; or `Bags`, or a list of arrays or data frames.
    y : array of shape (n_bags,), optional
        Classes, numbers or, with `events`, times. Numbers are told from classes as they are in a file.
    groups : array of shape (n_bags,), optional
        Bags of one group count as one. If most groups hold several labels, each is compared with itself.
    batches : array of shape (n_bags,), optional
        Bags are compared, and labels shuffled, only within a batch.
    covariates : data frame or dict of arrays, optional
        Numbers and categories whose linear effects are taken out.
    events : array of shape (n_bags,), optional
        True where the event was seen at time `y`, and false where the bag was censored.
    metric : str or Metric, optional
        For the overall test. By default it is `sliced` on features of like scale, or `hellinger` for histograms.
    max_points : int, optional
        The overall test replaces each larger bag by this many weighted centres. The search always counts the points.
    n_shuffles : int
    random_state : int
    n_jobs : int
        The result is the same for any number of cores.
    cache : path, optional
        A folder in which to keep distances.

    Returns
    -------
    Comparison
        Its `populations` and `frequencies` are the tables that `wdmm compare` writes.

    See Also
    --------
    explain : The populations that a fitted model relies on.

    Examples
    --------
    >>> import numpy as np
    >>> from wdmm_cli import compare
    >>> bags, labels = np.random.default_rng(0).normal(size=(16, 200, 2)), ["well", "ill"] * 8
    >>> bags[1::2, :20, 0] += 6
    >>> best = compare(bags, labels, n_shuffles=49).populations.iloc[1]
    >>> best["description"].startswith("1 >"), bool(best["p_adjusted"] < 0.05)
    (True, True)
    """
    if not isinstance(n_shuffles, Integral) or n_shuffles < 1:
        raise InputError(f"The number of shuffles is {n_shuffles!r}. Give a whole number, such as 999.")
    dataset = as_dataset(X, y, groups=groups, batches=batches, covariates=covariates, events=events)
    _check_size(dataset)
    design, panels = Design(dataset), [panel for panel in dataset.examples.panels if len(panel.owners) > 2]
    if not panels:
        raise InputError("No panel has three bags. Give more bags.")
    chosen = None if metric is None else make_metric(metric)
    names, matrices = zip(*(measured(panel.bags, chosen, max_points, n_jobs, cache) for panel in panels), strict=True)
    prior = PAIRED_PRIOR if design.paired else MOST_PRIOR
    scans = [Scan(Atlas(panel.bags, random_state), design.adjustment(panel.owners), prior) for panel in panels]
    spreads = [Spread(matrix, scan.adjustment) for matrix, scan in zip(matrices, scans, strict=True)]

    def statistics(indices: range) -> FloatArray:
        """Under each of these arrangements: the share of the spread that is explained, and the best score."""
        columns, found = np.hstack([design.arrangement(random_state, index) for index in indices]), []
        for panel, scan, spread in zip(panels, scans, spreads, strict=True):
            contrasts = scan.adjustment.contrasts(columns[panel.owners])
            bests = scan.bests(contrasts).reshape(len(indices), -1)
            found.append([list(map(spread.explained, np.hsplit(contrasts, len(indices)))), bests.max(axis=1)])
        return np.stack((np.mean(found, axis=0)[0], np.max(found, axis=0)[1]))

    step, null = -(-_COLUMNS_AT_ONCE // len(design.names)), np.empty((2, 1 + n_shuffles))
    with progress.task("Shuffling", null.shape[1]) as advance:
        pieces = [range(start, min(start + step, null.shape[1])) for start in range(0, null.shape[1], step)]
        for indices, null[:, indices] in unordered_map(statistics, pieces, n_jobs):
            advance(len(indices))
    found = [
        one
        for panel, scan in zip(panels, scans, strict=True)
        for one in differences(scan, panel, design, N_POPULATIONS)
    ]
    found = sorted(found, key=lambda one: -one.score)[:N_POPULATIONS]
    p_values = _adjusted(null, np.array([one.score for one in found]))
    explained = null[0, 0]
    whole = {
        "description": f"pseudo-F of {' and '.join(dict.fromkeys(names))} distances between whole bags",
        "effect": explained / design.rank / (max(1 - explained, 1e-300) / design.freedom),
        "explained": explained,
        "p_value": _as_extreme(null[0], null[0, :1])[0] / null.shape[1],
    }
    distances = {
        panel.name: pd.DataFrame(matrix, dataset.ids[panel.owners], dataset.ids[panel.owners])
        for panel, matrix in zip(panels, matrices, strict=True)
    }
    summary = (
        f"{design.summary()} The p-values come from {n_shuffles:,} shuffles of the labels, and are adjusted for all "
        "the populations that were tried."
    )
    if (least := _least_p(null)) > LEVEL:
        summary += f" With these bags and shuffles, no p-value can be under about {least:.2g}."
    return Comparison(*_tables(dataset, whole, found, p_values), distances, summary)


def _check_size(dataset: Dataset) -> None:
    assert dataset.labels is not None
    if len(dataset.ids) > MOST_BAGS:
        raise InputError(
            f"There are {len(dataset.ids):,} bags, and compare takes {MOST_BAGS:,}. Give a sample of them."
        )
    if dataset.task == "classification" and (count := len(set(dataset.labels))) > MOST_CLASSES:
        raise InputError(
            f"There are {count} classes, and compare takes {MOST_CLASSES}. Merge some; or, if the labels are numbers, "
            "give --task regression, or floating-point y."
        )


def _as_extreme(null: FloatArray, values: FloatArray) -> FloatArray:
    """How many of the `null` values reach each of the `values`."""
    return len(null) - np.sort(null).searchsorted(values - _TIE * np.abs(values) - 1e-12).astype(float)


def _adjusted(null: FloatArray, scores: FloatArray) -> FloatArray:
    """The p-values of the overall test and of populations with these scores, by Westfall and Young's least p.

    The observed labels are the first arrangement. A population's p-value compares it with each arrangement's best.
    """
    ranks = [_as_extreme(row, row) for row in null]
    own = np.concatenate((ranks[0][:1], _as_extreme(null[1], scores).clip(1)))
    return (np.min(ranks, axis=0) <= own[:, None]).mean(axis=1).clip(1 / null.shape[1])


def _least_p(null: FloatArray) -> float:
    return float(_as_extreme(null[0], null[0].max(keepdims=True))[0]) / null.shape[1]


def _tables(
    dataset: Dataset, whole: dict[str, Any], found: list[Difference], p_values: FloatArray
) -> tuple[pd.DataFrame, pd.DataFrame]:
    assert dataset.labels is not None
    rows, by_bag = [{"population": "all"} | whole], []
    for number, one in enumerate(found, 1):
        owners, name = one.panel.owners, f"P{number}"
        shares = {"bag": dataset.ids[owners], "population": name, "frequency": one.frequencies}
        by_bag.append(pd.DataFrame(shares | {"label": dataset.labels[owners]}))
        rows.append({"population": name} | one.facts | ({"panel": one.panel.name} if one.panel.name else {}))
    table = pd.DataFrame(rows).assign(p_adjusted=p_values)
    first = ["population", "description", "effect", "p_adjusted", "contrast", "explained", "kind", "match"]
    empty = pd.DataFrame(columns=["bag", "population", "frequency", "label"])
    return table.reindex(columns=list(dict.fromkeys([*first, *table]))), pd.concat(by_bag or [empty], ignore_index=True)
