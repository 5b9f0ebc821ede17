"""The bags that learners draw on, with a memory of the distances already measured among them."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any, Protocol

import numpy as np

from wdmm_cli.bags import Bags, FloatArray, IntArray
from wdmm_cli.learners.views import View, with_gap

MEMORY_BYTES = 1.3e9  # the least recently used matrices are forgotten past this
LARGEST_WHOLE = 6000  # bags
CHUNK = 2500  # bags whose distances to the templates are held at once


class Distances(Protocol):
    bags: Bags
    n_jobs: int | None

    def between(self, view: View, rows: IntArray, cols: IntArray) -> FloatArray: ...


@dataclass(frozen=True, eq=False)
class _Block:
    row_at: IntArray  # for each bag of the pool, its row in `values`, or -1
    col_at: IntArray
    values: FloatArray


class Pool:
    """Distances between bags named by position. Safe to share among threads.

    With `whole`, a view that other splits will meet again is measured over all bags at once. That leaks nothing:
    a distance depends only on its two bags and on parameters that were fitted beforehand.
    """

    def __init__(self, bags: Bags, n_jobs: int | None = 1, cache: Path | None = None, *, whole: bool = False) -> None:
        self.bags, self.n_jobs, self.cache = bags, n_jobs, cache
        self.whole = whole and len(bags) <= LARGEST_WHOLE
        self._blocks: dict[_Block, Any] = {}  # block -> its view's key, least recently used first
        self._measuring: dict[Any, Lock] = defaultdict(Lock)
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Pool, (self.bags,)  # a worker on another machine has neither this memory nor this disk

    def between(self, view: View, rows: IntArray, cols: IntArray) -> FloatArray:
        with self._lock:
            measuring = self._measuring[view.key]
        with measuring:
            block = self._recall(view, rows, cols) or self._measure(view, rows, cols)
        values = block.values.take(block.row_at[rows], axis=0).take(block.col_at[cols], axis=1)
        if not view.gap:
            return values
        return with_gap(values, view.gap, view.positions(self.bags[rows]), view.positions(self.bags[cols]))

    def _recall(self, view: View, rows: IntArray, cols: IntArray) -> _Block | None:
        with self._lock:
            for block, key in self._blocks.items():
                if key == view.key and block.row_at[rows].min() >= 0 and block.col_at[cols].min() >= 0:
                    self._blocks[block] = self._blocks.pop(block)
                    return block
        return None

    def _measure(self, view: View, rows: IntArray, cols: IntArray) -> _Block:
        if self.whole and view.recurs:
            rows = cols = np.arange(len(self.bags))
        others = None if np.array_equal(rows, cols) else self.bags[cols]
        values = view.measure(self.bags[rows], others, self.n_jobs, self.cache)
        block = _Block(self._places(rows), self._places(cols), values)
        with self._lock:
            self._blocks[block] = view.key
            while sum(kept.values.nbytes for kept in self._blocks) > MEMORY_BYTES:
                del self._blocks[next(iter(self._blocks))]
        return block

    def _places(self, chosen: IntArray) -> IntArray:
        places = np.full(len(self.bags), -1)
        places[chosen] = np.arange(len(chosen))
        return places


def chunks(rows: IntArray) -> list[IntArray]:
    return np.array_split(rows, -(-len(rows) // CHUNK))
