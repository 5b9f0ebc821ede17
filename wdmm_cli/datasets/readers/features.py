"""Which columns are features. An id, a clock or a fact about the whole bag would give the label away."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wdmm_cli.datasets.dataset import counted, listed
from wdmm_cli.datasets.readers.categories import POSITION, bin_position, feature_name
from wdmm_cli.datasets.readers.cells import as_numbers, folded, is_dressed_number, is_gap, marks, tidy, words
from wdmm_cli.datasets.readers.columns import Columns, ExcerptedColumns
from wdmm_cli.datasets.readers.membership import Membership
from wdmm_cli.datasets.readers.options import ReadOptions
from wdmm_cli.datasets.readers.patterns import CLOCK, COUNTER, NEARLY_PER_BAG, PART, PER_BAG, find_patterns
from wdmm_cli.datasets.readers.table import Table, is_numbered
from wdmm_cli.datasets.readers.trace import Trace
from wdmm_cli.errors import InputError

_ROW_NUMBER = re.compile(
    r"unnamed( \d+)*|level \d|index|idx|nr|row ?names?|event|"
    r"|(row|line|record|obs|event|point|cell|instance) ?(num|number|no|nr|index|idx)"
)
_ID = re.compile(r"(.* )?(id|ids|uid|uuid|barcode)|id .*|(bag|cell|sample|patient|subject|event|file|row|point)id")
_LABEL = re.compile(r"bag|group|split|fold|class|target|(.* )?labels?")
_CLOCK = re.compile(r"(time ?stamp|date ?time|date|time|clock|hdr t)( (s|ms|us|ns|sec|seconds|min|h|utc|unix))?")


def choose_features(
    table: Table, bags: Membership, options: ReadOptions, used: Collection[str], targets: list[NDArray[np.str_]]
) -> tuple[list[str], dict[str, str]]:
    """The feature columns, and why each other column is left out.

    `used` names the columns that have a role, here or in the sheet, and `targets` holds each bag's labels.
    """
    taken = set(map(folded, used))
    namesakes = [name for name in table.names if folded(name) in taken and name not in table.roles.values()]
    # One that varies within bags only shares its name with a column of the sheet, as a marker may with a blood count.
    varying = [name for name in namesakes if Trace.of(table.frame[name], bags).steps.any()]
    roles = {*table.roles.values(), *namesakes}.difference(varying)
    ignored = table.select(options.ignore or (), "ignore", required=False)
    free = [name for name in table.names if name not in roles and name not in table.empty]
    if options.model_features is not None:
        chosen = _for_model(table, options, [name for name in free if name not in ignored])
        reasons = dict.fromkeys(free, "not in the model")
    elif options.features is not None:
        if clash := [name for pattern in options.features if (name := table.find(pattern)) in roles]:
            raise InputError(f'{table.path}: "{clash[0]}" has another role, so it is no feature. Change --features.')
        usable = set(free).difference(ignored)
        chosen = [name for name in table.select(options.features, "features") if name in usable]
        reasons = dict.fromkeys(free, "not asked for")
    else:
        reasons = dict.fromkeys(varying, "in the label sheet") | dict.fromkeys(ignored, "ignored")
        reasons |= _screened(table, bags, [name for name in free if name not in reasons], targets, options)
        chosen = [name for name in free if name not in reasons]
    kept = set(chosen)
    left_out = {name: reasons[name] for name in free if name not in kept}
    if not chosen:
        why = f" It has only: {described(by_reason(left_out))}." if left_out else ""
        raise InputError(f"{table.path} has no column of measurements.{why} Name the features with --features.")
    if absent := [name for name in (*chosen, table.roles.get("weight", "")) if name in table.lacking]:
        raise InputError(
            f'{table.lacking[absent[0]]} has no column "{absent[0]}", which other files have. '
            "Add it, move that file out of the folder, or leave the column out with --ignore. If the file holds "
            "the labels, give it with --labels."
        )
    return chosen, left_out


def by_reason(reasons: dict[str, str]) -> dict[str, list[str]]:
    left_out: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        left_out.setdefault(reason, []).append(name)
    return left_out


def described(left_out: dict[str, list[str]]) -> str:
    return "; ".join(f"{listed(names, 6)} ({reason})" for reason, names in left_out.items())


def model_columns(options: ReadOptions) -> dict[str, list[str] | None]:
    """The columns that a saved model's features come from, each with its categories if it holds text."""
    levels = options.levels or {}
    sources = {feature_name(column, level): (column, level) for column in levels for level in levels[column]}
    columns: dict[str, Any] = {}
    for feature in options.model_features or ():
        if feature in sources:
            columns.setdefault(sources[feature][0], []).append(sources[feature][1])
        else:
            columns[feature] = None
    return columns


def category_columns(table: Table, chosen: list[str], options: ReadOptions) -> dict[str, list[str] | None]:
    """The chosen columns that hold categories, with a saved model's. A pattern must not make ids into features."""
    if options.histograms:
        return {}
    if options.model_features is not None:
        return {name: levels for name, levels in zip(chosen, model_columns(options).values(), strict=True) if levels}
    named = set(map(table.find, options.features or ()))
    return {name: None for name in chosen if name in named and _by_type(table.frame[name]) == "text"}


def _bins_for_model(table: Table, wanted: tuple[str, ...], free: list[str]) -> list[str]:
    """New histograms may have other bins. A category that has no column was not seen in them."""
    if wanted == (POSITION,):
        found = [name for name in free if bin_position(table, name) is not None]
    else:
        known = set(map(folded, wanted))
        found = [name for name in free if folded(name) in known]
    if 2 * len(found) < len(wanted):
        raise InputError(
            f"{table.path} has {counted(len(found), 'column')} of the model's histograms. Name its columns as in the "
            f"training table: {'by the positions of their bins' if wanted == (POSITION,) else listed(wanted)}."
        )
    if wanted != (POSITION,) and len(found) < len(wanted):
        there = set(map(folded, found))
        table.notes.append(f"Counted as 0, having no column: {listed(n for n in wanted if folded(n) not in there)}.")
    return found


def _for_model(table: Table, options: ReadOptions, free: list[str]) -> list[str]:
    """The columns that hold a model's features: by name, or by position where either side has no names."""
    wanted = tuple(model_columns(options))
    if options.histograms:
        return _bins_for_model(table, wanted, free)
    by_name = table.named and not all(map(is_numbered, wanted))
    if by_name or (not table.named and table.n_columns == options.n_columns):
        spellings = {folded(name): name for name in free} | {folded(key): name for key, name in table.aliases.items()}
        found = [
            name if name in table.frame and name not in table.empty else spellings.get(folded(name)) for name in wanted
        ]
        if absent := [name for name, column in zip(wanted, found, strict=True) if column is None]:
            raise InputError(
                f"{table.path} lacks {counted(len(absent), 'feature')} that the model needs: {listed(absent)}. "
                f"Add or rename columns; it has: {listed(table.names, 20)}."
            )
        return [name for name in found if name is not None]
    usable = set(
        table.features or (name for name in free if not _by_name(table, name) and _by_type(table.frame[name]) is None)
    )
    columns = [name for name in free if name in usable]
    if len(columns) != len(wanted):
        raise InputError(
            f"{table.path} has {counted(len(columns), 'column')} of numbers for the model's {len(wanted):,}, and no "
            "names to match them by. Say what the others are, with --bag, --label or --ignore."
        )
    if columns != list(wanted):
        table.notes.append("With no names to go by, columns were matched to the model's features in order.")
    return columns


def _screened(
    table: Table, bags: Membership, names: list[str], targets: list[NDArray[np.str_]], options: ReadOptions
) -> dict[str, str]:
    """The reason to leave out each column that has one."""
    if table.features is not None:
        declared = set(table.features)
        return {name: "annotation" for name in names if name not in declared}
    reasons = {}
    for name in names:
        if reason := table.technical.get(name) or _by_name(table, name) or _by_type(table.frame[name]):
            reasons[name] = reason
    rest = [name for name in names if name not in reasons]
    if options.histograms:
        # Counts of bins have no rows to be regular over. Beside bins that are numbers, a word names something else.
        bins = {name for name in rest if bin_position(table, name) is not None}
        if 2 * len(bins) > len(rest):
            unclear = (name for name in names if name not in bins and name != table.names[0])
            for name in (name for name in unclear if re.search(r"\d", name) or is_gap(name) or marks(name)):
                raise InputError(
                    f'{table.path}: the column "{name}" stands among bins that are named by their positions. Name it '
                    "by one number too, or leave it out with --ignore."
                )
            return reasons | {name: "not a bin" for name in rest if name not in bins}
        found = find_patterns(Columns(table, bags), rest, [], targets)
        return reasons | found | _not_counts(table.frame[[name for name in rest if name not in found]])
    ids = [name for name, reason in reasons.items() if reason in ("text", "ids")]
    columns = ExcerptedColumns(table, bags, rest + ids, options.cache) if table.excerpts else Columns(table, bags)
    patterns = find_patterns(columns, rest, ids, targets)
    # Points on a line may well be 0, 1, 2, ...: a column is left out only beside a likelier one that varies.
    within_bags = (None, COUNTER, CLOCK, PART)
    for tolerated in ((None,), within_bags, (*within_bags, NEARLY_PER_BAG, PER_BAG)):
        if any(patterns.get(name) in tolerated and _varies(table.frame[name]) for name in rest):
            break
    if kept := [name for name in patterns if patterns[name] in tolerated]:
        table.notes.append(f"Kept {listed(kept)} (perhaps {patterns[kept[0]]}), as no other column varies.")
    return reasons | {name: pattern for name, pattern in patterns.items() if pattern not in tolerated}


def _not_counts(frame: pd.DataFrame) -> dict[str, str]:
    """Among counts, the few columns that have fractions or number patients, and the sum of all the others."""
    counts = frame.select_dtypes("number")
    fractional = (counts % 1 > 0).any()
    found = dict.fromkeys(counts.columns[fractional], "not counts") if fractional.mean() <= 0.25 else {}
    found |= {name: "numbers runs of rows" for name in counts if _numbers_runs(as_numbers(counts[name]))}
    counts = counts.drop(columns=list(found))
    if min(counts.shape) < 3:
        return found
    totals = np.isclose(counts, counts.sum(axis=1).to_numpy()[:, None] / 2).all(axis=0)
    return found | dict.fromkeys(counts.columns[totals], "the sum of the others")


def _numbers_runs(values: NDArray[np.number]) -> bool:
    """Whether each value fills one run of rows, as patients do. Sorted counts thin out towards their ends."""
    starts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    lengths = np.diff(starts, append=len(values))
    return len(starts) >= 4 and lengths.min() >= max(2, lengths.max() / 5) and pd.Index(values[starts]).is_unique


def _varies(column: pd.Series) -> bool:
    return column.iloc[:100].nunique() > 1 or column.nunique() > 1


def _by_name(table: Table, name: str) -> str | None:
    if is_numbered(name):
        return "row numbers or names" if table.named else None
    if name.startswith("..."):  # what R's readr calls a column with no name
        return "row numbers"
    patterns = {"row numbers": _ROW_NUMBER, "ids": _ID, "labels": _LABEL, "time": _CLOCK}
    return next((reason for reason, pattern in patterns.items() if pattern.fullmatch(words(name))), None)


def _by_type(column: pd.Series) -> str | None:
    kind = column.dtype.kind
    if kind == "O":
        # A few stray words among numbers make no text column: they are errors, which must not cost a feature.
        cells = column.dropna().iloc[:: 1 + len(column) // 10_000].astype(object)
        cells = cells if all(isinstance(cell, str | float) for cell in cells) else cells.map(tidy)
        is_number = [isinstance(cell, float) or is_dressed_number(cell) for cell in cells]
        by_distinct = dict(zip(cells, is_number, strict=True)).values()
        return None if any(2 * sum(votes) >= len(votes) > 0 for votes in (is_number, by_distinct)) else "text"
    if kind not in "iuf":
        return {"b": "true or false", "M": "time", "m": "time"}.get(kind, "not real numbers")
    return "empty" if column.iloc[:1].isna().all() and column.isna().all() else None
