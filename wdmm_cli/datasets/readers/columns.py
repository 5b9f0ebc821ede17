"""A table's columns as the rules for counters and clocks see them: a few rows of each, and all rows of a few.

They see the same rows whether the table is held in memory or only in excerpts, and so come to the same verdicts.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wdmm_cli import progress
from wdmm_cli.bags import IntArray
from wdmm_cli.datasets.readers.cells import as_numbers
from wdmm_cli.datasets.readers.excerpts import file_rows, spread
from wdmm_cli.datasets.readers.mapped import mapped_arrays
from wdmm_cli.datasets.readers.membership import Membership
from wdmm_cli.datasets.readers.table import Table
from wdmm_cli.datasets.readers.trace import Trace

FEW = 1000  # rows


class Columns:
    """The columns of a table that has all of its rows."""

    def __init__(self, table: Table, bags: Membership) -> None:
        self.table, self._frame, self._members = table, table.frame, bags
        self.sizes = np.bincount(bags.owners, minlength=len(bags.ids))
        self._few = _few_rows(self.sizes)

    def first(self, name: str) -> NDArray[Any]:
        """The first rows' numbers, with their gaps."""
        return as_numbers(self._frame[name])[self._members.rows(slice(FEW))]

    def head(self, name: str) -> Trace:
        return Trace.of(self._frame[name], self._members, slice(FEW))

    def sample(self, name: str) -> Trace:
        return Trace.of(self._frame[name], self._members, self._few)

    @property
    def bags(self) -> Membership:
        """The bags of the rows of a `whole` column."""
        return self._members

    def fetch(self, names: Iterable[str]) -> None:
        """Make these columns ready for `whole`."""

    def whole(self, name: str) -> pd.Series:
        return self.table.frame[name]

    def trace(self, name: str) -> Trace:
        return Trace.of(self.whole(name), self.bags)


class ExcerptedColumns(Columns):
    """The columns of a large folder. Those that are wanted whole are copied to a scratch file in one pass."""

    def __init__(self, table: Table, bags: Membership, names: list[str], cache: Path | None) -> None:
        self.table, self._files, self._ids, self._cache = table, file_rows(table, bags), bags.ids, cache
        self._fetched: dict[str, Callable[[], NDArray[Any]]] = {}
        files = sorted(self._files, key=lambda file: file.place)
        self.sizes = np.array([file.size for file in files])
        few, ends = _few_rows(self.sizes), np.cumsum(self.sizes)
        rows = np.union1d(np.arange(min(ends[-1], FEW)), few)
        owners = ends.searchsorted(rows, side="right")
        offsets = rows - (ends - self.sizes)[owners]
        frames = [files[place].rows(offsets[owners == place]) for place in np.unique(owners)]
        self._frame, self._members = self._typed(pd.concat(frames), names), Membership(bags.ids, owners)
        self._few = rows.searchsorted(few)

    @cached_property
    def bags(self) -> Membership:
        return Membership(self._ids, np.repeat(*np.array([(file.place, file.size) for file in self._files]).T))

    def fetch(self, names: Iterable[str]) -> None:
        if not (new := [name for name in dict.fromkeys(names) if name not in self._fetched]):
            return
        kinds = [_stored(self.table.frame[name].iloc[:0]).dtype for name in new]
        edges = np.cumsum([0, *(kind.itemsize for kind in kinds)])
        content = mapped_arrays(self._pieces(new), self._cache)["bytes"]
        sizes = np.array([file.size for file in self._files])
        starts = (np.cumsum(sizes) - sizes) * edges[-1]

        def gathered(place: int) -> NDArray[Any]:
            spans = zip(starts + sizes * edges[place], starts + sizes * edges[place + 1], strict=True)
            return np.concatenate([content[start:stop] for start, stop in spans]).view(kinds[place])

        self._fetched |= {name: partial(gathered, place) for place, name in enumerate(new)}

    def whole(self, name: str) -> pd.Series:
        values = self._fetched[name]()
        if self.table.frame[name].dtype.kind == "O":
            codes, distinct = pd.factorize(values)
            return pd.Series(pd.Categorical.from_codes(codes, pd.RangeIndex(len(distinct))))
        return pd.Series(values, copy=False)

    def _pieces(self, names: list[str]) -> Iterator[dict[str, NDArray[Any]]]:
        with progress.task(f"Checking the columns of {self.table.path}", len(self._files)) as advance:
            for file in self._files:
                frame = self._typed(file.whole(names), names)
                yield {"bytes": np.concatenate([_stored(column).view(np.uint8) for _, column in frame.items()])}
                advance(1)

    def _typed(self, frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
        """These columns, with the types that all of the files together give them."""
        frame, kinds = frame[names], self.table.frame.dtypes[names]
        return frame.astype(other) if (other := kinds[kinds != frame.dtypes].to_dict()) else frame


def _few_rows(sizes: IntArray) -> IntArray:
    """The first rows of a table, taken bag by bag, and as many again that are spread over its bags."""
    if sizes.sum() <= FEW:
        return np.arange(sizes.sum())
    starts, places = np.cumsum(sizes) - sizes, spread(len(sizes), FEW // 4)  # one row of a bag would say nothing
    rows = [starts[place] + spread(sizes[place], FEW // 2 // len(places)) for place in places]
    return np.union1d(np.arange(FEW // 2), np.concatenate(rows))


def _stored(column: pd.Series) -> NDArray[Any]:
    """A column as numbers. All that the rules ask of text is which cells are equal, and a hash tells that."""
    if column.dtype.kind != "O":
        return np.ascontiguousarray(as_numbers(column))
    return np.where(column.isna(), np.nan, pd.util.hash_array(column.to_numpy(object)) >> np.uint64(11))
