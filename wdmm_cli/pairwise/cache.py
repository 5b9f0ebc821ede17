"""Distances on disk, found by the content of their two bags.

Each metric has a folder of tile files. A file carries the digests of its rows and columns, so any subset or order of
bags finds its pairs. Files are written whole under fresh names and never changed, so runs need no lock to share them.
Each row has a checksum: a subset reads only its own rows, and damage costs only the rows that it touches.
"""

from __future__ import annotations

import os
import struct
import uuid
import zlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wdmm_cli import progress
from wdmm_cli.bags import Bags, FloatArray, IntArray
from wdmm_cli.errors import InputError
from wdmm_cli.metrics.base import Metric, parameters
from wdmm_cli.metrics.registry import metric_name
from wdmm_cli.pairwise.fingerprint import fingerprint
from wdmm_cli.pairwise.inventory import LABEL, SUFFIX
from wdmm_cli.storage import atomic_file, digest, file_stem, load_archive, save_archive

Digests = NDArray[np.bytes_]

FORMAT = b"wdmmtil1"
MERGE_FILES = 8  # more files than this are merged into one...
MERGE_VALUES = 50_000  # ...if they hold fewer values than this on average, so that opening them outlasts reading them
HUGE_BAG_BYTES = 10**6

_HEAD = struct.Struct("<8sIII")  # format, rows, columns, checksum of the digests that follow
_DIGEST = np.dtype("S16")


def metric_key(metric: Metric) -> str:
    """A file name that changes with the metric's class, version and parameters, and with a user's own code.

    It is never the same twice for a metric that has no fingerprint.
    """
    return f"{file_stem(metric_name(metric))}-{fingerprint(metric) or uuid.uuid4().hex}"


def describe(metric: Metric) -> str:
    """The metric and its parameters, for people: `sinkhorn (location=1, reg=0.56)`."""
    settings = (f"{name}={_shown(value)}" for name, value in parameters(metric).items() if value is not None)
    return f"{metric_name(metric)} ({', '.join(settings)})"


def _shown(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"<{'×'.join(map(str, value.shape))} array>"
    return str(value).removesuffix(".0")


class Cache:
    """One metric's stored distances. A fault of the disk makes it miss or skip, and never fail."""

    def __init__(self, root: Path, metric: Metric) -> None:
        self.folder, self.metric = root / metric_key(metric), metric
        self._labelled = self._warned = False

    @classmethod
    def of(cls, root: Path | None, metric: Metric) -> Cache | None:
        """The cache under `root`, unless a change to the metric could go unseen."""
        if root is not None and fingerprint(metric) is None:
            progress.note(
                f"{metric_name(metric)} is not cached, since it uses a value that cannot be pickled, or imports your "
                "own code inside a function."
            )
            return None
        return None if root is None else cls(root, metric)

    def files(self) -> list[Path]:
        try:
            return sorted(path for path in self.folder.iterdir() if path.suffix == SUFFIX)
        except OSError:
            return []

    def read(self, rows: Digests, cols: Digests, values: FloatArray, mirrored: bool) -> list[Path]:
        """Fill `values` with the stored distances, and NaN elsewhere. Return the files that hold no other pairs."""
        down, across = _Index(rows), _Index(cols)
        values.fill(np.nan)
        inside, seen, vanished = [], set(), True
        while vanished:  # another run merged some files, so a new one holds their pairs
            vanished = False
            for path in [path for path in self.files() if path not in seen]:
                seen.add(path)
                try:
                    if self._read_file(_open_tile(path), down, across, values, mirrored):
                        inside.append(path)
                except OSError as error:
                    vanished |= isinstance(error, FileNotFoundError)
                except ValueError:
                    _remove(path)
        values[down.repeats] = values[down.originals]
        values[:, across.repeats] = values[:, across.originals]
        if mirrored:
            np.fmin(values, values.T, out=values)
        with suppress(OSError):
            os.utime(self.folder)  # tells `wdmm cache` what is in use
        return inside

    def _read_file(self, tile: _TileFile, down: _Index, across: _Index, values: FloatArray, mirrored: bool) -> bool:
        inside = tile.copy_to(values, down, across)
        if self.metric.symmetric and not mirrored and not np.array_equal(tile.rows, tile.cols):
            inside |= tile.copy_to(values.T, across, down)
        return inside

    def write(self, rows: Digests, cols: Digests, values: FloatArray) -> list[Path]:
        """Store a rectangle of distances. Return its file, or none if the disk refuses."""
        path = self.folder / f"{uuid.uuid4().hex}{SUFFIX}"
        try:
            _write_tile(path, rows, cols, values)
            if not self._labelled:
                with atomic_file(self.folder / LABEL) as file:
                    file.write(describe(self.metric).encode())
                self._labelled = True
        except InputError as error:
            if not self._warned:
                reason = getattr(error.__cause__, "strerror", error)
                progress.note(f"Cannot write the cache in {self.folder.parent} ({reason}). Going on without it.")
            self._warned = True
            return []
        return [path]

    def prepared(self, bags: Bags) -> Any:
        """What the metric prepares. For huge bags that is most of the work, so its summary is kept too."""
        metric = self.metric
        if bags.nbytes < HUGE_BAG_BYTES * len(bags) or metric.prepares_quickly(bags):
            return metric.prepare(bags)
        path = self.folder / f"{digest(metric.cache_keys(bags).tobytes())}.npz"
        with suppress(InputError):
            return metric.restore(tuple(load_archive(path, "summary", 1)[1].values()))
        if (summary := metric.summarise(bags)) is None:
            return metric.prepare(bags)
        with suppress(InputError):
            save_archive(path, "summary", 1, {}, {str(place): array for place, array in enumerate(summary)})
        return metric.restore(summary)

    def merge(self, files: list[Path], rows: Digests, cols: Digests, values: FloatArray) -> None:
        """Replace `files`, if they are many and small, by one of `values`, which has all their pairs."""
        if len(files) > max(MERGE_FILES, values.size / MERGE_VALUES) and self.write(rows, cols, values):
            for path in files:
                _remove(path)


class _Index:
    """Finds bags by digest, the first of equal ones. `repeats` are the others, and `originals` their firsts."""

    def __init__(self, digests: Digests) -> None:
        self.ordered, self.first, inverse = np.unique(digests, return_index=True, return_inverse=True)
        self.repeats = np.flatnonzero(self.first[inverse] != np.arange(len(digests)))
        self.originals = self.first[inverse[self.repeats]]

    def match(self, stored: Digests) -> tuple[IntArray, IntArray]:
        """Which of `stored` are wanted, and where."""
        nearest = np.minimum(np.searchsorted(self.ordered, stored), len(self.ordered) - 1)
        found = np.flatnonzero(self.ordered[nearest] == stored)
        return found, self.first[nearest[found]]


class _TileFile(NamedTuple):
    path: Path
    rows: Digests
    cols: Digests
    checksum: int

    def copy_to(self, values: FloatArray, down: _Index, across: _Index) -> bool:
        """Copy the wanted pairs of the sound rows. Return whether every pair was wanted."""
        (rows, to_rows), (cols, to_cols) = down.match(self.rows), across.match(self.cols)
        if not len(rows) or not len(cols):
            return False
        start, line = _HEAD.size + self.rows.nbytes + self.cols.nbytes, np.empty(len(self.cols) + 1, "<f8")
        source, target = _as_slice(cols), _as_slice(to_cols)
        with self.path.open("rb") as file:
            for row, to_row in zip(rows.tolist(), to_rows.tolist(), strict=True):
                file.seek(start + row * line.nbytes)
                if file.readinto(line.data) == line.nbytes and line[-1] == _row_checksum(line, row, self.checksum):
                    values[to_row][target] = line[source]
        return len(rows) == len(self.rows) and len(cols) == len(self.cols)


def _as_slice(indices: IntArray) -> IntArray | slice:
    return slice(indices[0], indices[-1] + 1) if (np.diff(indices) == 1).all() else indices


def _head_checksum(path: Path, n_rows: int, digests: bytes) -> int:
    return zlib.crc32(digests, zlib.crc32(f"{path.parent.name} {n_rows}".encode()))


def _row_checksum(line: FloatArray, row: int, head_checksum: int) -> int:
    return zlib.crc32(line[:-1].data, head_checksum ^ row)


@lru_cache(maxsize=4096)
def _open_tile(path: Path) -> _TileFile:
    with path.open("rb") as file:
        kind, n_rows, n_cols, checksum = _HEAD.unpack(file.read(_HEAD.size).ljust(_HEAD.size))
        digests = file.read(min((n_rows + n_cols) * _DIGEST.itemsize, path.stat().st_size))
    if kind != FORMAT or checksum != _head_checksum(path, n_rows, digests):
        raise ValueError(f"{path} is damaged")
    both = np.frombuffer(digests, _DIGEST)
    return _TileFile(path, both[:n_rows], both[n_rows:], checksum)


def _write_tile(path: Path, rows: Digests, cols: Digests, values: FloatArray) -> None:
    digests, line = rows.tobytes() + cols.tobytes(), np.empty(len(cols) + 1, "<f8")
    checksum = _head_checksum(path, len(rows), digests)
    with atomic_file(path) as file:
        file.write(_HEAD.pack(FORMAT, len(rows), len(cols), checksum) + digests)
        for row in range(len(rows)):
            line[:-1] = values[row]
            line[-1] = _row_checksum(line, row, checksum)
            file.write(line.data)


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
