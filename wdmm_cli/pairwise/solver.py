"""Solving tiles: the one place that calls a metric's `prepare` and `block`."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Iterable
from time import perf_counter
from typing import Any

import numpy as np

from wdmm_cli.bags import Bags, FloatArray, IntArray, Names
from wdmm_cli.errors import ConvergenceError, InputError
from wdmm_cli.metrics.base import Metric
from wdmm_cli.metrics.registry import metric_name
from wdmm_cli.pairwise.cache import Cache
from wdmm_cli.pairwise.tiles import Chunk, Tile, rectangles

PREPARED_BYTES = 768 * 2**20  # past this, the chunks used longest ago are dropped and prepared again when wanted
BLOCK_SECONDS = 2e-4  # what it costs to select and prepare the bags of one more block
STRIP = 64  # rows that are mirrored at once, so that they stay in the processor's cache
_INFINITY = np.float64(np.inf).view(np.uint64)
_BELOW = np.tri(STRIP, k=-1, dtype=bool)

Key = tuple[int, Chunk]  # 0 for a chunk of the rows, 1 for one of the columns


class Solver:
    """Solves the tiles of one matrix from any thread, preparing each chunk once. A pickled copy keeps nothing."""

    def __init__(
        self, metric: Metric, rows: Bags, cols: Bags, pair_seconds: float, names: Names, cache: Cache | None = None
    ) -> None:
        self._prepare = metric.prepare if cache is None else cache.prepared
        self.metric, self.sides, self.pair_seconds, self.names = metric, (rows, cols), pair_seconds, names
        self.prepare_seconds = 0.0
        self._kept: OrderedDict[Key, tuple[Any, int]] = OrderedDict()
        self._kept_bytes = 0
        self._lock = threading.Lock()
        self._chunk_locks: dict[Key, threading.Lock] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Solver, (self.metric, *self.sides, self.pair_seconds, self.names)

    def chunks(self, tiles: Iterable[Tile]) -> list[Key]:
        """The chunks that these tiles are solved from."""
        return list(dict.fromkeys(key for tile in tiles for key in self._keys(tile)))

    def prepare_ahead(self, key: Key) -> None:
        """Prepare a chunk before its tiles, if there is room to keep it."""
        if self._kept_bytes * (1 + 1 / max(1, len(self._kept))) < PREPARED_BYTES:
            self._prepared(key)

    def solve(self, tile: Tile) -> FloatArray:
        """The tile's values. Those that were not missing may be left as NaN."""
        row_key, col_key = self._keys(tile)
        rows, cols = np.arange(tile.rows.start, tile.rows.stop), np.arange(tile.cols.start, tile.cols.stop)
        pieces = self._pieces(tile)
        if pieces is None:
            right = self._prepared(col_key)
            left = right if row_key == col_key else self._prepared(row_key)
            return self.block(left, right, rows, cols, tile.mirrored)
        values = np.full((len(rows), len(cols)), np.nan)
        for down, across in pieces:
            left = self._part(row_key, down)
            right = left if down is across else self._part(col_key, across)
            values[np.ix_(down, across)] = self.block(left, right, rows[down], cols[across], down is across)
        return np.fmin(values, values.T) if tile.mirrored else values

    def _keys(self, tile: Tile) -> tuple[Key, Key]:
        return (0, tile.rows), (int(self.sides[0] is not self.sides[1]), tile.cols)

    def _pieces(self, tile: Tile) -> list[tuple[IntArray, IntArray]] | None:
        """The missing rectangles, or None where solving the whole tile is quicker than picking them out."""
        if tile.missing is None:
            return None
        pieces = rectangles(tile.missing, tile.mirrored)
        saved = (tile._replace(missing=None).load - tile.load) * self.pair_seconds
        return pieces if saved > (len(pieces) - 1) * BLOCK_SECONDS else None

    def _part(self, key: Key, members: IntArray) -> Any:
        side, chunk = key
        whole = len(members) == chunk.size
        return self._prepared(key) if whole else self.metric.prepare(self.sides[side][chunk.start + members])

    def _prepared(self, key: Key) -> Any:
        with self._chunk_locks.setdefault(key, threading.Lock()):
            with self._lock:
                if key in self._kept:
                    self._kept.move_to_end(key)
                    return self._kept[key][0]
            bags, chunk, start = self.sides[key[0]], key[1], perf_counter()
            prepared = self._prepare(bags if chunk.size == len(bags) else bags[chunk.start : chunk.stop])
            size = own_bytes(prepared, bags)
            with self._lock:
                self.prepare_seconds += perf_counter() - start
                self._kept[key] = prepared, size
                self._kept_bytes += size
                while self._kept_bytes > PREPARED_BYTES and len(self._kept) > 2:
                    self._kept_bytes -= self._kept.popitem(last=False)[1][1]
            return prepared

    def block(self, left: Any, right: Any, rows: IntArray, cols: IntArray, mirrored: bool) -> FloatArray:
        """The checked values between two prepared sets, which are the bags `rows` and `cols` of the two sides."""
        # A view may be of the metric's own data, and these values are changed and handed on.
        values = np.require(np.asarray(self.metric.block(left, right)), np.float64, ["C", "WRITEABLE", "OWNDATA"])
        if values.shape != (len(rows), len(cols)):
            raise InputError(
                f"The metric {metric_name(self.metric)} gave an array of shape {values.shape} for {len(rows)} by "
                f"{len(cols)} bags. Its `block` must return one value per pair."
            )
        if mirrored:
            _mirror(values)
        # One pass over the bits clears nearly every block: NaN and all that has a minus sign lie past infinity's.
        if values.view(np.uint64).max() >= _INFINITY and not 0 <= values.min() <= values.max() < np.inf:
            down, across = np.argwhere(~((values >= 0) & (values < np.inf)))[0]
            raise self._refusal(values[down, across], rows[down], cols[across])
        return values

    def _refusal(self, value: float, row: int, col: int) -> InputError:
        first, second = (f"bag {index}" if self.names is None else f'bag "{self.names[index]}"' for index in (row, col))
        pair = f"{first} and {second}" if self.sides[0] is self.sides[1] else f"{first} of X and {second} of Y"
        name = metric_name(self.metric)
        if np.isnan(value):
            return ConvergenceError(
                f"The metric {name} found no number for {pair}. Look at these bags, or try other parameters."
            )
        return InputError(f"The metric {name} gave {value} for {pair}. A distance must be finite and at least 0.")


def _mirror(values: FloatArray) -> None:
    """Copy what lies above the diagonal below it."""
    for start in range(0, len(values), STRIP):
        strip, rest = slice(start, start + STRIP), slice(start + STRIP, None)
        values[rest, strip] = values[strip, rest].T
        corner = values[strip, strip]
        np.copyto(corner, corner.T, where=_BELOW[: len(corner), : len(corner)])


def own_bytes(prepared: Any, bags: Bags) -> int:
    """The memory that `prepared` takes beyond that of the `bags`."""
    return _own_bytes(prepared, {id(_base(array)) for array in vars(bags).values() if isinstance(array, np.ndarray)})


def _base(array: Any) -> Any:
    return array.base if isinstance(array.base, np.ndarray) else array


def _own_bytes(value: Any, seen: set[int]) -> int:
    """The memory of the arrays inside `value`, apart from the objects whose ids are in `seen`."""
    value = _base(value) if isinstance(value, np.ndarray) else value
    if id(value) in seen:
        return 0
    seen.add(id(value))
    if isinstance(value, np.ndarray):
        return value.nbytes
    parts = value if isinstance(value, tuple | list | dict) else getattr(value, "__dict__", ())
    return sum(_own_bytes(part, seen) for part in (parts.values() if isinstance(parts, dict) else parts))
