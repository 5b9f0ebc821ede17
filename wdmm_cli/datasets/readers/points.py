"""The chosen columns as bags of points."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wdmm_cli.bags import LARGEST_COORDINATE, Bags, BoolArray, FloatArray, IntArray
from wdmm_cli.datasets.dataset import counted, listed
from wdmm_cli.datasets.readers.categories import category_codes
from wdmm_cli.datasets.readers.cells import as_numbers, tidy
from wdmm_cli.datasets.readers.excerpts import whole_files
from wdmm_cli.datasets.readers.mapped import mapped_arrays
from wdmm_cli.datasets.readers.membership import Membership
from wdmm_cli.datasets.readers.options import ReadOptions
from wdmm_cli.datasets.readers.steps import Steps
from wdmm_cli.datasets.readers.table import Table
from wdmm_cli.errors import InputError

_BLOCK = 8192  # rows that are turned from columns into points while they fit in the cache

Made = tuple[Bags | None, BoolArray, IntArray | None]


@dataclass
class _Losses:
    """The points that reading drops, summed over a table's files."""

    offered: int = 0
    inside: int = 0  # the gates
    points: int = 0  # that have a gap
    bags: int = 0
    columns: dict[str, None] = field(default_factory=dict)
    emptied: list[str] = field(default_factory=list)

    def notes(self, gated: bool) -> Iterator[str]:
        if gated:
            yield f"Gating kept {self.inside:,} of {self.offered:,} points."
        if self.points:
            yield (
                f"Dropped {self.points:,} of {self.inside:,} points, in {counted(self.bags, 'bag')}, "
                f"for a missing value in: {listed(self.columns)}."
            )
        if self.emptied:
            yield f"Dropped {counted(len(self.emptied), 'bag')} with no complete point: {listed(self.emptied)}."


def make_bags(
    table: Table, levels: dict[str, list[str]], bags: Membership, wanted: BoolArray, steps: Steps, options: ReadOptions
) -> tuple[Bags, BoolArray, IntArray | None]:
    """The `wanted` bags that have points, which those are, and the points' numbers if some were dropped.

    `levels` holds the categories of the features that are text. The table may be left without its rows.
    """
    maker = _Maker(
        steps, levels, _precision(table, [name for name in steps.features if name not in levels], options), options
    )
    made, present, numbers = (maker.mapped if table.excerpts else maker.held)(table, bags, wanted)
    emptied = maker.losses.emptied
    if emptied and (made is None or options.model_features is not None):
        raise InputError(f'{table.path}: every point of bag "{emptied[0]}" has a missing value. Fill them in.')
    if made is None:
        raise InputError(f"{table.path}: --gate leaves no point in any bag. Widen the gate.")
    table.notes.extend(maker.losses.notes(bool(steps.gates)))
    return made.replaced(steps=steps.transforms), present, numbers


def _precision(table: Table, names: list[str], options: ReadOptions) -> type:
    """Single precision where that holds every column exactly, and some were stored so. Version 1 had only double."""
    kinds = set(table.frame.dtypes[names])
    is_single = all(isinstance(kind, np.dtype) and np.can_cast(kind, np.float32) for kind in kinds)
    return np.float32 if is_single and any(kind.kind == "f" for kind in kinds) and options.version > 1 else np.float64


@dataclass(frozen=True)
class _Maker:
    steps: Steps
    levels: dict[str, list[str]]
    precision: type
    options: ReadOptions
    losses: _Losses = field(default_factory=_Losses)

    def held(self, table: Table, bags: Membership, wanted: BoolArray, scope: str = "all") -> Made:
        """From a table that has all of its rows. `scope` says how much of the data that is."""
        features, weight = self.steps.features, table.roles.get("weight")
        needed = [*features, *self.steps.gated, *filter(None, [weight])]
        _make_numbers(table, needed, self.levels, bags)
        self.losses.offered += int(wanted[bags.owners].sum())
        usable, wanted = self.steps.inside(table, bags, wanted, self.options)
        complete = _complete(table, needed, bags, usable, self.options, self.losses, scope)
        sizes = np.bincount(bags.owners, minlength=len(bags.ids))
        rows, numbers = bags.order, None
        if not complete.all():
            kept = np.flatnonzero(complete[bags.rows()])
            rows = kept if rows is None else rows[kept]
            if self.steps.gates or not np.array_equal(complete, usable):
                numbers = kept - (np.cumsum(sizes) - sizes)[bags.owners[rows]]
            sizes = np.bincount(bags.owners[rows], minlength=len(bags.ids))
        present = sizes > 0
        self.losses.emptied += [bags.ids[place] for place in np.flatnonzero(wanted & ~present)]
        if not present.any():
            return None, present, None

        # Small blocks fit into the memory that parsing has freed, and the columns can go before the blocks are joined.
        places = table.frame.columns.get_indexer(features)
        spans = (slice(start, start + _BLOCK) for start in range(0, sizes.sum(), _BLOCK))
        frames = (table.frame.iloc[span if rows is None else rows[span]] for span in spans)
        if features != table.names:
            frames = (frame.iloc[:, places] for frame in frames)
        blocks: list[NDArray[Any]] = [np.ascontiguousarray(frame.to_numpy(), self.precision) for frame in frames]
        weights = None if weight is None else table.frame[weight].to_numpy()[slice(None) if rows is None else rows]
        table.frame = table.frame.iloc[:0].copy()
        points = np.concatenate(blocks)
        if self.steps.arcsinh:
            self.steps.arcsinh.overwrite(points)
        try:
            return Bags.from_stacked(points, sizes[present], weights, np.array(bags.ids)[present]), present, numbers
        except InputError as error:
            raise InputError(f"{table.path}: {error}") from error

    def mapped(self, table: Table, bags: Membership, wanted: BoolArray) -> Made:
        """From the excerpts of a large folder, one file at a time."""
        sizes, masses = np.zeros(len(bags.ids), np.int64), np.zeros(len(bags.ids))
        may_drop = bool(self.steps.gates) or self.options.missing == "drop"

        def pieces() -> Iterator[dict[str, NDArray[Any]]]:
            for place, file in whole_files(table, bags, wanted, self.steps.features):
                alone = Membership([bags.ids[place]], np.zeros(len(file.frame), np.int64))
                made, _, numbers = self.held(file, alone, np.ones(1, bool), "this file")
                if made is not None:
                    sizes[place], masses[place] = made.sizes[0], made.masses[0]
                    piece = {name: array for name, array in made.to_arrays().items() if name in ("table", "weights")}
                    if may_drop:
                        piece["numbers"] = np.arange(sizes[place]) if numbers is None else numbers
                    yield piece

        arrays = mapped_arrays(pieces(), self.options.cache)
        present, numbers = sizes > 0, arrays.pop("numbers", None)
        arrays |= {"offsets": np.cumsum([0, *sizes[present]]), "masses": masses[present]}
        return Bags.from_arrays(arrays) if present.any() else None, present, numbers


def count_bins(table: Table, bins: list[str], bags: Membership, wanted: BoolArray, options: ReadOptions) -> FloatArray:
    """The counts of each `wanted` bag in each column, summed over its rows."""
    losses = _Losses()
    _make_numbers(table, bins, {}, bags)
    rows = _complete(table, bins, bags, wanted[bags.owners], options, losses, "all")
    table.notes.extend(losses.notes(False))
    cells = table.frame[bins].to_numpy(np.float64)[rows]
    for row, column in np.argwhere(cells < 0)[:1]:
        raise InputError(
            f'{_about(table, bags, np.flatnonzero(rows)[row])} has {cells[row, column]:g} in "{bins[column]}". '
            "A histogram holds counts of 0 or more: correct it, or leave the column out with --ignore."
        )
    if len(bags.owners) > len(bags.ids):
        table.notes.append("Rows with the same bag id were added up.")
    counts = np.zeros((len(bags.ids), len(bins)))
    np.add.at(counts, bags.owners[rows], cells)
    return counts[wanted]


def _make_numbers(table: Table, names: list[str], levels: dict[str, list[str]], bags: Membership) -> None:
    """Give the table plain numbers in these columns, and codes in those that hold categories."""
    kinds = table.frame.dtypes.to_dict()
    odd = [name for name in names if not isinstance(kinds[name], np.dtype) or kinds[name].kind not in "iuf"]
    changed = {name: _numbers(table, name, bags) for name in odd if name not in levels}
    changed |= {name: category_codes(table, name, own) for name, own in levels.items()}
    if changed:  # anew, since replacing columns one by one takes time that grows with their square
        columns = {name: column.array for name, column in table.frame.items()} | changed
        table.frame = pd.DataFrame(columns, table.frame.index, copy=False)


def _numbers(table: Table, name: str, bags: Membership) -> FloatArray:
    column = table.frame[name]
    if column.dtype.kind in "biuf":
        return as_numbers(column).astype(float, copy=False)
    cells = column.to_numpy(object)
    row = next((row for row, cell in enumerate(cells) if not isinstance(cell, float | int)), None)
    if row is not None:
        raise InputError(
            f'{_about(table, bags, row)} has "{tidy(cells[row])[:60]}" in "{name}", which is not a plain number. '
            "Correct the cell, delete the row if it is no point, or leave the column out with --ignore."
        )
    return cells.astype(float)


def _about(table: Table, bags: Membership, row: int | np.integer) -> str:
    return f'{table.where(row)}: bag "{bags.ids[bags.owners[row]]}"'


def _complete(
    table: Table,
    names: list[str],
    bags: Membership,
    usable: BoolArray,
    options: ReadOptions,
    losses: _Losses,
    scope: str,
) -> BoolArray:
    """The usable rows that have a value in every column. Others are an error unless they may be dropped."""
    complete = usable.copy()
    with np.errstate(over="ignore", invalid="ignore"):  # a gap or a wild value shows in its column's sum
        sums = table.frame.sum(skipna=False, numeric_only=True)[names].to_numpy(float, na_value=np.nan)
    for name in compress(names, ~(np.abs(sums) <= LARGEST_COORDINATE)):
        values = table.frame[name].to_numpy()
        if (huge := usable & (np.abs(values, dtype=float) > LARGEST_COORDINATE)).any():
            row = huge.argmax()
            raise InputError(
                f'{_about(table, bags, row)} has {values[row]} in "{name}". Correct it, or empty the cell.'
            )
        if not (gaps := usable & np.isnan(values)).any():
            continue
        if options.missing != "drop":
            raise InputError(
                f'{_about(table, bags, gaps.argmax())} has a missing value in "{name}" ({gaps.sum():,} in '
                f"{scope}). Fill it in, drop such points with --missing drop, or leave the column out with --ignore."
            )
        complete &= ~gaps
        losses.columns[name] = None
    owners = bags.owners[usable & ~complete]
    losses.inside += int(usable.sum())
    losses.points += len(owners)
    losses.bags += len(np.unique(owners))
    return complete
