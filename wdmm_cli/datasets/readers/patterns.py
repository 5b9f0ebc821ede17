"""Columns that are too regular to be measurements: counters, clocks, ids, and copies of the label.

Each rule looks first at a few rows, which clears nearly every column without a pass over millions of them.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wdmm_cli.bags import FloatArray, IntArray
from wdmm_cli.datasets.readers.cells import as_numbers, words
from wdmm_cli.datasets.readers.columns import FEW, Columns
from wdmm_cli.datasets.readers.membership import Membership
from wdmm_cli.datasets.readers.table import Table
from wdmm_cli.datasets.readers.trace import Trace

COUNTER, CLOCK, PART = "row numbers", "time", "numbers the parts of each bag, such as images"
PER_BAG, COPY = "the same throughout each bag", "a copy of the label"
NEARLY_PER_BAG = "the same throughout nearly every bag"
_CODES = "codes of lanes or plates"

# With fewer rows or bags than this, a true measurement may count up, or repeat within its bag, by chance.
_EVIDENCE = 8
_MOST_CODES = 4  # lanes or plates that one bag is spread over
_COORDINATES = ("x", "y", "z")
_TIME_WORDS = {
    "time", "timestamp", "date", "clock", "epoch", "elapsed", "t", "frame", "sec", "seconds", "ms", "minute", "minutes",
    "hour", "hours", "day", "days",
}  # fmt: skip


def find_patterns(
    columns: Columns, names: list[str], texts: list[str], targets: list[NDArray[np.str_]]
) -> dict[str, str]:
    """What is too regular about each of `names` that has such a fault. The columns `texts` may name parts of bags."""
    doubts, whole, repeating = {}, {}, []
    for name in names:
        head = columns.head(name)
        sample = head if columns.sizes.sum() <= FEW else columns.sample(name)
        if not len(sample.values):
            continue
        if kinds := _doubts(name, head, sample, columns):
            doubts[name] = kinds
        if sample.is_whole and name not in _COORDINATES:
            whole[name] = head
        elif name.lower() not in _COORDINATES and 2 * len(pd.unique(head.values)) <= len(head.values):
            repeating.append(name)
    texts = [name for name in texts if (whole or repeating) and _is_exclusive(columns.sample(name))]
    columns.fetch([*doubts, *texts, *(name for name, head in whole.items() if _restarts(head) or _steps_up(head))])

    found, naming = {}, []
    for name, kinds in doubts.items():
        trace = columns.trace(name)
        if COUNTER in kinds and _counts_rows(as_numbers(columns.whole(name)), columns.bags):
            found[name] = COUNTER
        elif PER_BAG in kinds and not trace.steps.any():
            found[name] = _per_bag(trace, targets) or ""
        elif NEARLY_PER_BAG in kinds and _is_nearly_per_bag(trace):
            found[name] = NEARLY_PER_BAG
        elif PART in kinds and _names_parts(trace):
            found[name] = PART
            naming.append(name)
        elif _CODES in kinds and _are_codes(trace):
            found[name] = PART
        elif CLOCK in kinds and _is_clock(name, trace, columns.table):
            found[name] = CLOCK
    whole = {name: head for name, head in whole.items() if name not in found}
    repeating = [name for name in repeating if name not in found]
    if whole or repeating:
        naming += [name for name in texts if _names_parts(columns.trace(name))]
        parts = [pd.factorize(columns.whole(name))[0][columns.bags.rows()] for name in naming]
        found |= _within_parts(columns, whole, repeating, parts)
    return {name: reason for name, reason in found.items() if reason}


def _doubts(name: str, head: Trace, sample: Trace, columns: Columns) -> set[str]:
    """The faults that a few rows do not rule out."""
    first = head.values[head.owners == 0]
    is_text = columns.table.frame[name].dtype.kind == "O"  # its trace numbers its cells, which looks like a clock
    may_count = name not in _COORDINATES and not is_text and head.is_whole
    kinds = {
        COUNTER: may_count and len(np.unique(first)) == len(first),
        PER_BAG: not head.steps.any(),
        NEARLY_PER_BAG: _seldom_changes(sample),
        PART: sample.is_whole and _is_exclusive(sample),
        _CODES: sample.is_whole and _may_be_codes(head, sample),
        CLOCK: not is_text and _may_be_clock(name, head, sample, columns),
    }
    return {kind for kind, is_possible in kinds.items() if is_possible}


def _counts_rows(values: NDArray[np.number], bags: Membership) -> bool:
    """Whether values number the rows: through the table, perhaps shuffled or with gaps, or anew in each bag."""
    if len(values) < _EVIDENCE:
        return False
    steps = np.diff(values.astype(float))
    if (steps == 1).all():
        return True
    if len(values) >= 2 * _EVIDENCE and len(bags.ids) > 1:
        is_shuffled = values.max() - values.min() == len(values) - 1 and len(pd.unique(values)) == len(values)
        # A short table may be sorted by a measurement with no ties, but its gaps are then wide and uneven.
        if is_shuffled or (steps.min() > 0 and (len(values) >= _EVIDENCE**2 or steps.mean() <= 3 * steps.min())):
            return is_shuffled or not _orders_table(steps, bags)
    trace = Trace(values[bags.rows()].astype(float), bags.owners[bags.rows()])
    low, high = trace.ends
    if low[0] not in (0, 1) or (low != low[0]).any() or (high - low).sum() != len(trace.steps):
        return False
    if (trace.steps == 1).all():
        return len(trace.steps) >= _EVIDENCE
    return len(trace.steps) >= 4 * _EVIDENCE and len(pd.unique(trace.owners * len(values) + trace.values)) == len(
        values
    )


def _orders_table(steps: FloatArray, bags: Membership) -> bool:
    """Whether rising values are a measurement that the table was sorted by: it mingles the bags, and thins out."""
    gaps = [part.mean() for part in np.array_split(steps, 2 * _EVIDENCE - 1)]
    return bool(np.count_nonzero(np.diff(bags.owners)) > 4 * len(bags.ids) and max(gaps) > 3 * min(gaps))


def _per_bag(trace: Trace, targets: list[NDArray[np.str_]]) -> str | None:
    """For a column that varies within no bag: whether that says something, as it does not where bags are points."""
    values, owners = trace.values[trace.firsts], trace.owners[trace.firsts]
    shares = np.unique(values, return_counts=True)[1] / len(values)
    if len(shares) == 1:  # a constant tells nothing, and harms nothing
        return None
    if len(trace.steps) >= _EVIDENCE or np.sum(shares**2) ** len(trace.steps) < 1e-3:
        return PER_BAG
    return COPY if len(values) >= _EVIDENCE and any(_copies(values, labels[owners]) for labels in targets) else None


def _seldom_changes(sample: Trace) -> bool:
    """Whether a few changes within bags cannot account for the values that stand out, as they do in sparse counts."""
    changes = np.count_nonzero(sample.steps)
    return bool(20 * changes <= len(sample.steps) and 2 * changes < np.sum(sample.values != np.median(sample.values)))


def _is_nearly_per_bag(trace: Trace) -> bool:
    """Whether a column is a fact about the bag, with a slip or a birthday in a few of them."""
    low, high = trace.ends
    has_steps = np.diff(np.flatnonzero(trace.firsts), append=len(trace.values)) > 1
    steady = np.unique(low[has_steps & (low == high)], return_counts=True)[1]
    varying, unusual = np.sum(low != high), steady.sum() - steady.max(initial=0)
    return bool(10 * varying <= has_steps.sum() and unusual >= 4 * max(varying, 1))


def _copies(values: FloatArray, labels: NDArray[np.str_]) -> bool:
    """Whether the labels fix the values: each class has one, or they rise or fall with a numeric label."""
    pairs = pd.DataFrame({"value": values, "label": labels})[labels != ""].drop_duplicates()
    if not pairs["label"].is_unique or len(pairs) < 2:
        return False
    if 2 * len(pairs) <= len(values):
        return True
    numbers = pd.to_numeric(pairs["label"], errors="coerce")
    ordered = pairs["value"].iloc[np.argsort(numbers.to_numpy())]
    return bool(numbers.notna().all() and (ordered.is_monotonic_increasing or ordered.is_monotonic_decreasing))


def _is_exclusive(trace: Trace) -> bool:
    """Whether no two bags share a value."""
    if len(set(trace.owners[trace.values == trace.values[:1]].tolist())) > 1:  # this clears most counts unsorted
        return False
    order = np.argsort(trace.values, kind="stable")
    return not ((np.diff(trace.values[order]) == 0) & (np.diff(trace.owners[order]) != 0)).any()


def _names_parts(trace: Trace) -> bool:
    """Whether each value stands for several points of one bag, as the number of an image, a field or a tile does."""
    count, n_bags = len(pd.unique(trace.values)), trace.firsts.sum()
    return bool(4 <= n_bags < count <= len(trace.values) / 2) and _is_exclusive(trace)


def _may_be_codes(head: Trace, sample: Trace) -> bool:
    first, spread = (np.unique(values, return_counts=True)[1] for values in (head.first_bag, sample.values))
    return len(first) <= _MOST_CODES and len(spread) > 2 and spread.max() <= 0.75 * spread.sum()


def _are_codes(trace: Trace) -> bool:
    """Whether the bags are each spread over the same small number of lanes or plates, and no lane holds them all.

    A count or a rounded measurement has rare values, and more kinds of them in some bags than in others.
    """
    cells = pd.DataFrame({"bag": trace.owners, "code": trace.values}).value_counts(sort=False)
    bags = cells.groupby("bag").agg(["count", "min", "sum"])
    usual = int(bags["count"].median())
    is_spread = (bags["count"] == usual) & (bags["min"] >= np.maximum(3, bags["sum"] / usual / 4))
    is_local = cells.groupby("code").size().max() < len(bags)
    return bool(len(bags) >= _EVIDENCE and 1 < usual <= _MOST_CODES and is_spread.mean() >= 0.9 and is_local)


def _may_be_clock(name: str, head: Trace, sample: Trace, columns: Columns) -> bool:
    if head.is_sorted or sample.is_apart or (columns.table.unit == "event" and _mostly_rises(head)):
        return True
    gaps = np.diff(np.sort(head.first_bag))
    # Rounding makes equal gaps too, but far smaller ones than a tick for each row of the bag would.
    least_tick = gaps.sum() / columns.sizes[head.owners[0]] / 4
    may_tick = len(gaps) and gaps.min() > least_tick and np.sum(gaps < 1.01 * gaps.min()) >= 3
    return bool(may_tick or _tells_time(name, head.first_bag.min(), gaps.sum()))


def _tells_time(name: str, start: float, span: float) -> bool:
    """Whether the name does, or the values lie as far from zero as seconds since 1970 do."""
    return _names_time(name) or bool(start > 1000 * span)


def _names_time(name: str) -> bool:
    return not _TIME_WORDS.isdisjoint(words(name).split())


def _mostly_rises(trace: Trace) -> bool:
    rises, falls = (trace.steps > 0).sum(), (trace.steps < 0).sum()
    return len(trace.steps) >= 4 * _EVIDENCE and (not falls or rises >= max(3 * falls, 4 * _EVIDENCE))


def _is_clock(name: str, trace: Trace, table: Table) -> bool:
    """A clock runs evenly, and says when a bag was measured or for how long.

    A spectrum's axis is the same in every bag, and sorted measurements crowd around their middle.
    """
    if table.unit == "event" and _mostly_rises(trace):  # a cytometer never sorts its events, but its clock may wrap
        return True
    if len(trace.steps) < _EVIDENCE:
        return False
    if trace.is_sorted and _names_time(name):
        return True
    low, high = trace.ends
    spans = high - low
    if len(spans) < 4 or (name if trace.is_whole else name.lower()) in _COORDINATES:  # R calls its row numbers X
        return False
    takes_turns = len(spans) >= _EVIDENCE and trace.is_apart
    ticks = spans / np.diff(np.flatnonzero(trace.firsts), append=len(trace.values))
    starts_drift = np.ptp(low) > 0.05 * np.median(spans) + 20 * np.median(ticks)
    if starts_drift and _tells_time(name, low.min(), np.median(spans)):
        is_fine = len(pd.unique(trace.values)) > min(len(trace.values) / 4, FEW)  # hours of sleep are not
        if is_fine and _middle(trace) < 0.58 and _is_even(trace):
            return True
    if not trace.is_sorted:
        ordered = Trace(trace.values[np.lexsort((trace.values, trace.owners))], trace.owners)
        if (np.abs(ordered.steps / ordered.ticks - 1) < 0.25).mean() > 0.9:  # a regular clock whose rows were shuffled
            # An axis may start anywhere too, but it is written in order.
            return bool(starts_drift) or _is_clock(name, ordered, table)
        fills_its_range = 2 * spans.sum() >= high.max() - low.min()
        # Far-apart ranges may be tight clusters, and it takes many points in each to tell that they have no hump.
        is_flat = len(trace.values) >= max(20 * len(spans), 300) and takes_turns and _middle(trace) < 0.58
        return bool(takes_turns and (fills_its_range or is_flat)) and _is_even(trace)
    if takes_turns and (trace.steps != 0).mean() > 0.5 and not _is_humped(trace):
        return True
    starts_differ = np.ptp(low) > 2 * np.median(spans)
    from_zero = np.median(np.abs(low)) <= 2 * np.median(ticks)
    # The last of some random values falls several ticks short of their limit; a regular clock's does not.
    jitter = np.std(trace.steps / trace.ticks)
    lengths_differ = from_zero and np.ptp(high) > 0.05 * np.median(spans) + 10 * jitter * np.median(ticks)
    is_count = trace.is_whole and (trace.steps == 0).mean() > 0.2
    if is_count and low.min() > 100 * spans.max() and np.ptp(low) > 0:  # dates: counts this large would spread wider
        return not _is_humped(trace)
    return bool((starts_differ or lengths_differ) and not is_count) and _is_even(trace)


def _shares(trace: Trace) -> FloatArray:
    """Where each value lies between its bag's ends, from 0 to 1, in rising order and without the ends themselves."""
    low, high = (end[np.cumsum(trace.firsts) - 1] for end in trace.ends)
    inner = (low < trace.values) & (trace.values < high)
    return np.sort((trace.values - low)[inner] / (high - low)[inner])


def _is_even(trace: Trace) -> bool:
    shares = _shares(trace)
    if len(shares) < 4 * _EVIDENCE:
        return False
    # Kolmogorov's distance from an even spread. Regular ticks in small bags make steps of their own height.
    slack = max(0.04, 1.6 / np.sqrt(len(shares)), 1 / len(np.unique(shares.round(3))))
    return bool(np.abs(shares - np.linspace(0, 1, len(shares))).max() < slack)


def _is_humped(trace: Trace) -> bool:
    return _middle(trace) > 0.55 and not _is_even(trace)


def _middle(trace: Trace) -> float:
    """The share of values in the middle half of their bag's range, or a half if there are too few to tell."""
    shares = _shares(trace)
    return float(np.mean(np.abs(shares - 0.5) < 0.25)) if len(shares) >= 4 * _EVIDENCE else 0.5


def _within_parts(
    columns: Columns, heads: dict[str, Trace], repeating: list[str], parts: list[IntArray]
) -> dict[str, str]:
    """The columns that number or describe the parts of each bag, or number the points within each part.

    `heads` starts each column of whole numbers. Those that are `repeating` have fractions, as a stage's position has.
    """
    found, is_grid = {}, False
    for name, head in heads.items():
        if _restarts(head) and _restarts(trace := columns.trace(name)):
            runs = np.cumsum(trace.firsts | (trace.values == trace.values[0])) - 1
            # Runs of one length within each bag are an image's columns, unless a part's id says otherwise.
            if not np.diff(np.bincount(runs)[runs])[~trace.firsts[1:]].any():
                is_grid = True
            elif len(runs) == columns.sizes.sum():
                found[name] = COUNTER
                parts.append(runs)
    for name, head in heads.items():
        if not is_grid and name not in found and _steps_up(head) and _comes_in_blocks(columns.trace(name)):
            found[name] = PART
    for codes in parts:
        rest = [name for name in (*heads, *repeating) if name not in found]
        columns.fetch(rest := [name for name in rest if _of_parts(columns.first(name), codes[:FEW])])
        for name in rest:
            if reason := _of_parts(as_numbers(columns.whole(name))[columns.bags.rows()], codes, whole=True):
                found |= {name: reason} if name in heads or reason == PART else {}
    return found


def _restarts(trace: Trace) -> bool:
    """Whether values count up from 0 or 1, and start again here and there."""
    if not len(trace.steps) or trace.values[0] not in (0, 1) or trace.values.max() < 3:
        return False
    counting, again = trace.steps == 1, trace.values[~trace.firsts] == trace.values[0]
    return bool((counting | again).all() and counting.sum() >= max(_EVIDENCE, 2 * again.sum()))


def _steps_up(trace: Trace) -> bool:
    return (
        bool(len(trace.values)) and trace.values[0] in (0, 1) and bool(((trace.steps == 0) | (trace.steps == 1)).all())
    )


def _comes_in_blocks(trace: Trace) -> bool:
    """Whether each bag goes 1, 1, 1, 2, 2, 2 in blocks of like size. Sorted counts thin out towards their ends."""
    starts = np.flatnonzero(trace.firsts | (np.diff(trace.values, prepend=0) != 0))
    lengths = np.diff(starts, append=len(trace.values))
    is_regular = _steps_up(trace) and trace.firsts.sum() >= 4 and (trace.values[trace.firsts] == trace.values[0]).all()
    if not (is_regular and np.quantile(lengths, 0.05) >= max(3, np.median(lengths) / 3)):
        return False
    # A sorted flag or cluster number goes so too. Where every bag has every value, only the blocks' shares can tell
    # anything: they are a bag's make-up if they are uneven beyond chance, and there is nothing to lose if they are not.
    owners = np.cumsum(trace.firsts)[starts] - 1
    counts = np.bincount(owners)
    even, freedom = (np.bincount(owners, lengths) / counts)[owners], len(lengths) - len(counts)
    is_uneven = np.sum((lengths - even) ** 2 / even) > freedom + 3 * np.sqrt(2 * freedom)
    is_flag, is_complete = trace.values[0] == 0 and trace.values.max() == 1, np.ptp(counts) == 0
    return not ((is_complete and (is_uneven or is_flag)) or (is_flag and is_uneven))


def _of_parts(values: NDArray[np.number], codes: IntArray, whole: bool = False) -> str | None:
    """Whether values are the same throughout each part, or number its points, some of which may have been removed."""
    by_part = pd.Series(values).groupby(codes).agg(["count", "nunique", "max"])
    if (by_part["nunique"] <= 1).all():
        return PART
    is_dense = not whole or (np.nanmin(values) in (0, 1) and by_part["count"].sum() >= by_part["max"].sum() / 2)
    return COUNTER if is_dense and (by_part["nunique"] == by_part["count"]).all() else None
