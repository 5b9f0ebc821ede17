"""A large folder is held as some rows of each file. A file is read again for its points, or for a doubtful column."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from wdmm_cli import progress
from wdmm_cli.bags import BoolArray, IntArray
from wdmm_cli.datasets.readers.membership import Membership
from wdmm_cli.datasets.readers.options import ReadOptions
from wdmm_cli.datasets.readers.parsed import read_once
from wdmm_cli.datasets.readers.registry import format_of
from wdmm_cli.datasets.readers.roles import names_people
from wdmm_cli.datasets.readers.table import Excerpt, Table
from wdmm_cli.errors import InputError

LARGE = 2**28  # bytes of files
CELLS = 2**22  # in the first rows of all the files together, and again in the rows that are spread over them
ROWS = 16, 2000  # the fewest and the most of either kind from one file
_SPELLINGS = 8  # the most values of a column of text that are sought out


def is_large(files: list[Path], options: ReadOptions) -> bool:
    """Images and meshes are far larger than their bags, and so are histograms that have many rows."""
    kind = format_of(files[0])
    plain = kind is not None and kind.module not in ("images", "clouds") and not options.histograms
    return plain and len(files) > 1 and sum(path.stat().st_size for path in files if path.exists()) > LARGE


def spread(size: int, count: int) -> IntArray:
    """Up to `count` places spread over `size`, in rising order. A larger count adds places and moves none."""
    if size <= count:
        return np.arange(size)
    # Steps of the golden ratio leave no wide gap, and fall in with no period that the rows may have.
    return np.unique((np.arange(1, count + 1) * (5**0.5 - 1) / 2 % 1 * size).astype(np.int64))


def read_excerpt(path: Path, options: ReadOptions, n_files: int) -> Table:
    """A file's first rows, rows spread over it, and rows that have news of a label, a category or another fact."""
    table = read_once(path, options)
    frame, count = table.frame, int(np.clip(CELLS / n_files / len(table.names), *ROWS))
    panel = table.roles.get("panel")
    if len(frame) <= 2 * count or (panel and frame[panel].nunique(dropna=False) > 1):
        return table
    taken = np.zeros(len(frame), bool)
    taken[:count] = taken[spread(len(frame), count)] = True
    named = table.select([*(options.features or ()), *(options.levels or ())], "", required=False)
    texts = {name for name, dtype in frame.dtypes.items() if dtype.kind not in "iuf"}
    telling = {name for name in texts.intersection(named) if frame[name].dtype.kind == "O"}
    telling |= {name for role, name in table.roles.items() if role != "weight"}
    telling.update(table.select(options.covariates or (), "", required=False))
    for name in telling.union(texts, filter(names_people, table.names)):
        taken[np.flatnonzero(~frame[name].duplicated())[: None if name in telling else _SPELLINGS]] = True
    for name in frame.columns[frame.iloc[taken].isna().all()]:
        taken[frame[name].notna().argmax()] = True
    taken[_exceptions(frame, taken)[:count]] = True
    table.frame = frame.iloc[taken].copy()
    table.excerpts = {path: Excerpt(len(frame), np.flatnonzero(taken), partial(_whole, table, len(frame), options))}
    return table


def _exceptions(frame: pd.DataFrame, taken: BoolArray) -> IntArray:
    """For each column that has one number in the rows `taken`, the first row with another."""
    seen = frame.iloc[taken].select_dtypes(["integer", "floating"], exclude="timedelta")
    values = seen.to_numpy(float, na_value=np.nan)
    least = np.fmin.reduce(values)
    if not (steady := least == np.fmax.reduce(values)).any():
        return np.arange(0)
    values = frame[seen.columns[steady]].to_numpy(float, na_value=np.nan)
    differs = (values != least[steady]) & ~np.isnan(values)
    return differs.argmax(axis=0)[differs.any(axis=0)]


def _whole(excerpt: Table, size: int, options: ReadOptions) -> Table:
    """The file again, with its columns named as its folder has come to name the excerpt's."""
    table = read_once(excerpt.path, options)
    if table.frame.shape != (size, len(excerpt.names)):
        raise InputError(f"{excerpt.path} changed while it was being read. Run the command again.")
    table.frame.columns = excerpt.frame.columns
    return table


@dataclass(frozen=True)
class FileRows:
    """One file of a large folder."""

    place: int  # of its bag
    path: Path
    held: pd.DataFrame  # the rows of it that the folder's table has
    excerpt: Excerpt | None

    @property
    def size(self) -> int:
        return self.excerpt.size if self.excerpt else len(self.held)

    def whole(self, columns: list[str]) -> pd.DataFrame:
        """All of its rows, with at least these `columns`."""
        if self.excerpt is None:
            return self.held
        frame = self.excerpt.whole().frame
        for name in set(columns).difference(frame.columns):  # such as the subfolder
            frame[name] = self.held[name].iloc[0]
        return frame

    def rows(self, places: IntArray) -> pd.DataFrame:
        """Some of its rows. The file is read again only if they are not all held."""
        if self.excerpt is None:
            return self.held.iloc[places]
        if np.isin(places, self.excerpt.rows).all():
            return self.held.iloc[self.excerpt.rows.searchsorted(places)]
        return self.whole(self.held.columns.tolist()).iloc[places]


def file_rows(table: Table, bags: Membership) -> list[FileRows]:
    """The table's files, in its own order."""
    starts = np.cumsum([0, *table.files.values()])
    return [
        FileRows(int(bags.owners[start]), path, table.frame.iloc[start:stop], table.excerpts.get(path))
        for path, start, stop in zip(table.files, starts[:-1], starts[1:], strict=True)
    ]


def whole_files(table: Table, bags: Membership, wanted: BoolArray, columns: list[str]) -> Iterator[tuple[int, Table]]:
    """Each `wanted` bag's place, and all of its rows, with at least these `columns`."""
    files = sorted((file for file in file_rows(table, bags) if wanted[file.place]), key=lambda file: file.place)
    with progress.task(f"Mapping {table.path}", len(files)) as advance:
        for file in files:
            yield file.place, replace(table, path=file.path, frame=file.whole(columns), files={}, excerpts={})
            advance(1)
