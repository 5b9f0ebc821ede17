"""The one shape that every format is read into: a table with a row per point."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from wdmm_cli.bags import IntArray
from wdmm_cli.datasets.dataset import listed
from wdmm_cli.datasets.readers.cells import folded
from wdmm_cli.errors import InputError

FILE = "file name"  # the column of bag ids that a folder adds


@dataclass(frozen=True)
class Excerpt:
    """What a table needs to know of a file of which it holds only some rows."""

    size: int  # the file's number of rows
    rows: IntArray  # the places in the file of those that are held, in rising order
    whole: Callable[[], Table]


@dataclass
class Table:
    """Columns of numbers or text. The frame's index holds the line or row numbers that errors quote."""

    path: Path
    frame: pd.DataFrame
    named: bool = True  # False where the columns have only the names that `numbered` gives
    features: list[str] | None = None  # set by formats that tell measurements from the rest
    roles: dict[str, str] = field(default_factory=dict)  # the columns of bag ids, labels and so on
    aliases: dict[str, str] = field(default_factory=dict)  # other names for columns
    technical: dict[str, str] = field(default_factory=dict)  # why a format knows a column to be no measurement
    decimal: str | None = None  # the mark that the file's numbers show
    usual_decimal: str = "."  # the mark that goes with its separator
    unit: str = "point"  # what the index counts
    compensated: bool | None = None  # for events: True if a spillover matrix was applied, False if none was to be
    notes: list[str] = field(default_factory=list)
    files: dict[Path, int] = field(default_factory=dict)  # for a folder: each file's number of rows
    lacking: dict[str, Path] = field(default_factory=dict)  # for a folder: a file that does not have this column
    excerpts: dict[Path, Excerpt] = field(default_factory=dict)  # for a large folder: the files that are not whole
    empty: frozenset[str] = frozenset()  # for a panel: the columns that only other panels fill

    def __post_init__(self) -> None:
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise InputError(f'{self.path} has two columns named "{repeated[0]}". Rename or remove one.')

    @property
    def names(self) -> list[str]:
        return self.frame.columns.tolist()

    @property
    def n_columns(self) -> int:
        """How many columns are known by number alone."""
        return sum(map(is_numbered, self.names))

    @property
    def n_rows(self) -> int:
        """Those that excerpts leave out are counted too."""
        unseen = (self.excerpts[path].size - count for path, count in self.files.items() if path in self.excerpts)
        return len(self.frame) + sum(unseen)

    @property
    def is_folder(self) -> bool:
        """Whether each bag came from a file of its own."""
        return self.roles.get("bag") == FILE

    def columns(self, role: str) -> list[str]:
        """The columns that have a role. Bags and groups may have several."""
        return [name for key, name in self.roles.items() if key.partition(" ")[0] == role]

    def of_rows(self, rows: IntArray) -> Table:
        """The table of some rows, in rising order. It shares its notes with this one."""
        frame = self.frame.iloc[rows]
        counts = np.diff(rows.searchsorted(np.cumsum([0, *self.files.values()])))
        files = {path: int(count) for path, count in zip(self.files, counts, strict=True) if count}
        empty = frozenset(frame.columns[frame.isna().all()])
        return replace(self, frame=frame, files=files, lacking={}, empty=empty)

    def where(self, row: int | np.integer) -> str:
        """The file and line of a row, to start an error with."""
        path = self.path
        if self.files:
            path = list(self.files)[np.searchsorted(np.cumsum(list(self.files.values())), row, side="right")]
        return f"{path}, {self.unit} {self.frame.index[row]}"

    def find(self, wanted: str) -> str | None:
        """The column that a user means by a name, an alias or a number."""
        return self.aliases.get(wanted) or find_column(self.names, wanted)

    def select(self, patterns: Sequence[str], option: str, required: bool = True) -> list[str]:
        """The columns that names, numbers, ranges (3-168, 3-) and patterns (CD*) stand for."""
        chosen: list[str] = []
        for pattern in patterns:
            if name := self.find(pattern):
                found = [name]
            elif span := re.fullmatch(r"([1-9]\d*)-(\d*)", pattern):
                last = int(span[2] or len(self.names))
                found = self.names[int(span[1]) - 1 : last] if last <= len(self.names) else []
            else:
                spellings = [*zip(self.names, self.names, strict=True), *self.aliases.items()]
                matched = {name for alias, name in spellings if fnmatchcase(folded(alias), folded(pattern))}
                found = [name for name in self.names if name in matched]
            if required and not found:
                raise self.no_column(pattern, option)
            chosen += found
        return list(dict.fromkeys(chosen))

    def no_column(self, wanted: str, option: str) -> InputError:
        problem = f'{self.path} has no column "{wanted}" for --{option}.'
        if not self.named:
            return InputError(f"{problem} It has no header, so give a column's number, counted from 1.")
        return InputError(f"{problem} Give its number, counted from 1, or one of: {listed(self.names, 20)}.")


def numbered(count: int) -> list[str]:
    """Names for columns that have none."""
    return [f"column {position + 1}" for position in range(count)]


def is_numbered(name: str) -> bool:
    return bool(re.fullmatch(r"column \d+", name))


def is_position(wanted: str) -> bool:
    return bool(re.fullmatch(r"-?\d{1,9}", wanted))


def find_column(names: list[str], wanted: str) -> str | None:
    """By name, then by name in any letter case, then by number: 1 is the first column and -1 the last."""
    if wanted in names:
        return wanted
    if (key := folded(wanted)) in (keys := list(map(folded, names))):
        return names[keys.index(key)]
    if is_position(wanted) and 0 < abs(position := int(wanted)) <= len(names):
        return names[position - 1 if position > 0 else position]
    return None
