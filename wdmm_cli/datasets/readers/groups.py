"""Groups: bags that are not independent of each other, and so must stay on one side of every split."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wdmm_cli.bags import IntArray
from wdmm_cli.datasets.dataset import Dataset, counted, known, listed
from wdmm_cli.datasets.readers.cells import folded
from wdmm_cli.datasets.readers.facts import Fact, SlipError, Sources, read_fact
from wdmm_cli.datasets.readers.options import ReadOptions
from wdmm_cli.datasets.readers.roles import is_none, names_people
from wdmm_cli.errors import InputError

# Bags that share a value must disagree in their labels at most this often, as a share of what chance gives.
# A covariate that merely goes with the label, as age may, stays far above it. A column with only a few values is more
# often a grade or a site than a list of patients, so it must keep to the labels almost without exception.
_MOST_DISAGREEMENT, _MOST_AMONG_FEW, _FEW = 0.3, 0.1, 5
# Many values in no order are no measurement, and patients give the label away even if some of them change it.
_MOST_AMONG_NAMES, _MANY = 0.6, 10
_APART = 8  # times the gaps among a value's labels, that those between values must be for the labels to lie in clumps
_FEWEST_GROUPS = 3
_SHUFFLES, _MOST_PAIRS = 1999, 1000


def group_columns(sources: Sources, used: Collection[str], options: ReadOptions) -> list[Fact]:
    """The columns that make groups: those with that role, and any that names people with several bags."""
    facts: dict[str, Fact] = {}
    if is_none(options.group):
        return []
    for table, bags in sources:
        for name in table.columns("group"):
            if folded(name) not in facts:
                facts[folded(name)] = read_fact(table, name, "group", bags, options)
    by_bag = options.panel is None and any(table.columns("bag") == table.columns("group") != [] for table, _ in sources)
    if by_bag or options.model_features is not None or not any("label" in table.roles for table, _ in sources):
        return list(facts.values())
    for table, bags in sources:
        taken = {*facts, *map(folded, (*used, *table.select(options.ignore or (), "ignore", False)))}
        features = table.select(options.features or (), "features", False)
        for name in (name for name in table.names if names_people(name) and folded(name) not in taken):
            try:
                if _is_shared(fact := read_fact(table, name, "group", bags, options)):
                    facts[folded(name)] = fact
            except SlipError as slip:
                if _is_shared(slip.usual) and name not in features:
                    raise InputError(
                        f'{slip.problem} Other bags have one "{name}" each, and those that share it must stay on one '
                        f'side of every split. Correct the cell, or give --ignore "{name}" if the column is no group.'
                    ) from slip
            except InputError:  # it varies within bags
                continue
    return list(facts.values())


def _is_shared(fact: Fact) -> bool:
    people = list(filter(None, fact.texts))
    return 1 < len(set(people)) < len(people)


def linked(facts: list[Fact]) -> NDArray[np.str_]:
    """Bags that share a value of any column are in one group, and so are bags that a chain of such bags joins."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    columns = [fact.filled("Give every bag a group; one that stands alone can have its own.") for fact in facts]
    if len(columns) == 1:
        return columns[0]
    count = len(columns[0])
    distinct = [np.unique(column, return_index=True, return_inverse=True) for column in columns]
    firsts = np.concatenate([first[codes] for _, first, codes in distinct])
    links = coo_array((np.ones(len(firsts)), (np.tile(np.arange(count), len(columns)), firsts)), (count, count))
    parts = connected_components(links, directed=False)[1]
    coarsest = min(columns, key=lambda column: len(set(column)))
    return coarsest[np.unique(parts, return_index=True)[1]][parts]


def check_groups(dataset: Dataset, columns: list[str], unasked: list[str], options: ReadOptions) -> None:
    """Before anything is learned: refuse groups that leave nothing to hold out, and columns that may be groups."""
    if dataset.groups is not None and unasked:
        count = len(np.unique(dataset.groups))
        if (count == 1 and len(columns) > 1) or (
            count < _FEWEST_GROUPS and options.labelled and options.model_features is None
        ):
            names = " and ".join(f'"{name}"' for name in columns)
            raise InputError(
                f"{names} {'was' if len(columns) == 1 else 'were'} taken for groups of bags that stay on one side of "
                f"every split, which leaves only {counted(count, 'group')}. Name the column of patients or other "
                f'independent units with --group, leave out "{unasked[0]}" with --ignore, or give --group none.'
            )
    if is_none(options.group) or (dataset.groups is not None and np.array_equal(dataset.groups, dataset.ids)):
        return
    if found := suspects(dataset):
        others = f" (and so for {listed(found[1:], 5)})" if found[1:] else ""
        dismissal = f'--ignore "{",".join(found)}"' if columns else "--group none"
        raise InputError(
            f'Bags that share a value of "{found[0]}" also share their label, more often than chance explains{others}. '
            "If it names patients or the like, a model could score well just by recognising them, so give "
            f'--group "{",".join([*columns, found[0]])}". If the bags are independent, give {dismissal}, or name the '
            "column in --batch or --covariates."
        )


def suspects(dataset: Dataset) -> list[str]:
    """The facts whose values each keep to one label, across groups and beyond chance; the likeliest id comes first."""
    assert dataset.labels is not None
    is_class = dataset.task == "classification"
    labels = pd.factorize(dataset.labels)[0] if is_class else pd.Series(dataset.labels).rank().to_numpy()
    groups = np.arange(len(labels)) if dataset.groups is None else pd.factorize(dataset.groups)[0]
    found = {}
    for name, values in dataset.facts.items():
        rows = known(values)
        codes, distinct = pd.factorize(values[rows])
        if (
            len(distinct) < _FEWEST_GROUPS
            or _recodes(values[rows], codes, dataset.labels[rows], is_class)
            or _follows(values[rows], codes, labels[rows], is_class)
        ):
            continue
        if _keeps_to_labels(values[rows], codes, labels[rows], groups[rows], is_class):
            # An id is mostly text or whole, and no two people share it.
            found[name] = (values.dtype.kind == "f" and bool((values[rows] % 1).any()), -codes.max())
    return sorted(found, key=found.__getitem__)


def _recodes(values: NDArray[Any], codes: IntArray, labels: NDArray[Any], is_class: bool) -> bool:
    """Whether a column only says the label, or part of it, in other words or units."""
    if is_class:
        return codes.max() < len(np.unique(labels))
    if (pd.Series(codes).groupby(labels).nunique() > 1).any():
        return False
    ordered = values[np.argsort(labels, kind="stable")]
    changes = np.flatnonzero(ordered[1:] != ordered[:-1])
    if len(changes) > codes.max():  # its values do not cut the labels' range into intervals
        return False
    # Patients also cut it into intervals: one to a label, or to a clump of labels, where bands divide a continuum.
    gaps = np.diff(np.sort(labels))
    within = np.setdiff1d(np.flatnonzero(gaps), changes)
    are_clumps = codes.max() >= _FEW and len(within) and np.median(gaps[changes]) > _APART * np.median(gaps[within])
    if codes.max() < max(3, len(np.unique(labels)) / 2) and not are_clumps:
        return True
    if values.dtype.kind != "f" or len(set(np.sign(np.diff(ordered)[changes]))) > 1:
        return False
    # A few numbers in the label's order are the codes of doses or visits. Many whole ones may be patients'.
    return bool(codes.max() + 1 < _MANY or (values % 1).any() or _converts(values, labels))


def _converts(values: NDArray[Any], labels: NDArray[Any]) -> bool:
    """Whether whole numbers are the labels or their logarithms in other units, perhaps rounded."""
    distinct = np.unique(values)
    # Numbers that count up, one to a label, lie near a line by chance.
    is_count = np.ptp(distinct) < len(distinct) == len(np.unique(labels))
    for scale in [labels, *([np.log(labels)] if labels.min() > 0 else [])]:
        line = np.polynomial.Polynomial.fit(scale, values, 1)
        if np.abs(line(scale) - values).max() < (0.01 if is_count else 0.75):
            return True
    return False


def _follows(values: NDArray[Any], codes: IntArray, labels: NDArray[Any], is_class: bool) -> bool:
    """Whether a column is a measurement that rises or falls with the label, and has ties because it is rounded.

    Whole numbers that go with a class prove nothing, since patients are often numbered class by class.
    """
    counts = np.bincount(codes)
    if values.dtype.kind != "f" or counts.min() > 1:
        return False
    if not (values % 1).any() and (is_class or np.median(counts) > 1):
        return False
    return _rises_or_falls(values, labels, is_class)


def _rises_or_falls(values: NDArray[Any], labels: NDArray[Any], is_class: bool, least: float = 0.5) -> bool:
    ranks = pd.Series(values).rank()
    explained = ranks.groupby(labels).transform("mean") if is_class else pd.Series(labels)
    return bool(explained.nunique() > 1 and abs(ranks.corr(explained)) > least)


def _keeps_to_labels(
    values: NDArray[Any], codes: IntArray, labels: NDArray[Any], groups: IntArray, is_class: bool
) -> bool:
    """A permutation test on pairs of bags that share a value and lie in different groups."""
    rng = np.random.default_rng(0)
    bags = pd.DataFrame({"code": codes, "group": groups, "label": labels}).iloc[rng.permutation(len(codes))]
    cells = bags.drop_duplicates(["code", "group"]).sort_values("code", kind="stable")
    starts = rng.permutation(np.flatnonzero(np.diff(cells["code"]) == 0))[:_MOST_PAIRS]
    if not len(starts):
        return False
    # Where a group has one label, the groups are what chance would shuffle.
    by_group = (bags.groupby("group")["label"].nunique() == 1).all()
    units = pd.factorize(cells["group"])[0] if by_group else np.arange(len(cells))
    pool = cells["label"].to_numpy()[np.unique(units, return_index=True)[1]]
    involved, places = np.unique(np.concatenate((units[starts], units[starts + 1])), return_inverse=True)

    def disagreement(drawn: NDArray[Any]) -> float:
        one, other = drawn[places].reshape(2, -1)
        return float(np.mean(one != other if is_class else (one - other) ** 2))

    seen = disagreement(pool[involved])
    expected = 1 - np.sum((np.bincount(pool) / len(pool)) ** 2) if is_class else 2 * pool.var()
    most = _MOST_AMONG_FEW if codes.max() < _FEW else _MOST_DISAGREEMENT
    counts = np.bincount(cells["code"])
    if np.sum(counts > 1) >= max(_MANY, len(counts) / 2) and (
        values.dtype.kind != "f" or not _rises_or_falls(values, labels, is_class, least=0.3)
    ):
        most = _MOST_AMONG_NAMES
    if seen >= most * expected:
        return False
    luckier = sum(disagreement(rng.choice(pool, len(involved), replace=False)) <= seen for _ in range(_SHUFFLES))
    # Several values, every one of them shared, are the mark of a design with repeated samples, so less proof will do.
    return (1 + luckier) / (1 + _SHUFFLES) <= (0.05 if len(counts) >= 4 and counts.min() > 1 else 0.01)
