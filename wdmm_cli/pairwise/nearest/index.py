"""The search itself. Which way it goes depends on estimated work and never on the clock; the answer on neither."""

from __future__ import annotations

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from wdmm_cli import progress
from wdmm_cli.bags import Bags, FloatArray, IntArray
from wdmm_cli.metrics.base import Metric
from wdmm_cli.pairwise.limits import pairs_at_once
from wdmm_cli.pairwise.nearest.bounds import Pivots, Sketch, lower_bound
from wdmm_cli.pairwise.nearest.collection import Collection, chunked, picked
from wdmm_cli.pairwise.solver import BLOCK_SECONDS, Solver
from wdmm_cli.pairwise.tiles import Chunk
from wdmm_cli.parallel import ordered_map, unordered_map

Found = tuple[FloatArray, IntArray]  # distances and the bags that they lead to, nearest first

WAGER = 0.04  # the share of brute force that may be spent on bounds which turn out not to prune
MOST_TRIALS = 4  # queries on which the bounds must fail before they are given up for the rest of a batch
BATCH = 1000  # queries
BOUNDS_AT_ONCE = 16  # queries that share one pass over the sketches
ROUND_SECONDS = 5e-3  # the least work in a round of measuring, where that many bags are still in the running


class Index:
    """Bags, as their fitted `metric` expects them, made ready for queries."""

    def __init__(self, metric: Metric, bags: Bags, n_jobs: int) -> None:
        self.metric, self.bags = metric, bags
        self.collection = Collection(metric, bags, n_jobs)
        self.bound = lower_bound(metric, bags)
        self.sketch: Sketch | None = None
        self.asked = 0  # queries so far
        self.solved = 0  # pairs measured for them
        self.credit = 0.0  # seconds that earlier searches left unspent or saved, so that lone queries get trials too
        if not isinstance(self.bound, Pivots) or self.collection.in_vectors:
            self._sketch(n_jobs)

    def _sketch(self, n_jobs: int) -> None:
        if bound := self.bound:
            chunks = self.collection.chunks

            def sketched(chunk: Chunk) -> Sketch:
                return bound.sketch(self.bags[chunk.start : chunk.stop], partial(self.collection.prepared, chunk))

            self.sketch = Sketch(*map(np.concatenate, zip(*ordered_map(sketched, chunks, n_jobs), strict=True)))

    def search(self, queries: Bags, k: int, n_jobs: int) -> Found:
        """The `k` nearest bags to each query. Of bags at equal distances, the earlier comes first."""
        distances, indices = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
        if not len(queries):
            return distances, indices
        n_jobs = int(min(n_jobs, pairs_at_once(self.metric, queries, self.bags, 0)))
        self.asked += len(queries)
        # Dear pivots wait until enough has been asked to pay for them.
        wager = WAGER * self.asked * self.collection.pair_seconds
        if self.bound and not self.sketch and self.bound.bag_seconds < wager:
            self._sketch(n_jobs)
        solver = Solver(self.metric, queries, self.bags[:] if queries is self.bags else self.bags, 0.0, None)
        starts: Any = range(0, len(queries), BATCH)
        if self.collection.in_vectors:  # embedding the queries may be most of the work, so it is shared out
            starts = [chunk.start for chunk in chunked(queries, 0.0)]
        with progress.task("Searching", len(queries)) as advance:

            def answer(span: tuple[int, int]) -> tuple[dict[int, Found], int, float]:
                batch = _Batch(self, solver, np.arange(*span), k, n_jobs, advance)
                return batch.answers(), batch.solved, batch.credit

            credits = []
            for _, (found, solved, credit) in unordered_map(answer, pairwise([*starts, len(queries)]), n_jobs):
                distances[list(found)], indices[list(found)] = zip(*found.values(), strict=True)
                self.solved += solved
                credits.append(credit)
        self.credit = min(credits)
        return distances, indices


class _Batch:
    """The queries `rows`, which share one trial of the bounds."""

    def __init__(
        self, index: Index, solver: Solver, rows: IntArray, k: int, n_jobs: int, advance: progress.Advance
    ) -> None:
        self.index, self.solver, self.rows, self.k, self.n_jobs, self.advance = index, solver, rows, k, n_jobs, advance
        self.collection, self.queries, self.solved = (collection := index.collection), solver.sides[0], 0
        self.vectors = index.metric.prepare(self.queries[rows]) if collection.in_vectors else None
        # For one query: the cost of measuring every bag, and that of measuring one that is picked out.
        self.whole_seconds = len(index.bags) * (collection.pair_seconds + collection.pass_seconds / len(rows))
        self.each_seconds = collection.pair_seconds + collection.pick_seconds
        self.credit = len(rows) * (WAGER * self.whole_seconds + index.credit / len(self.queries))

    def _prepared(self, rows: IntArray) -> Any:
        if self.vectors is None:
            return self.index.metric.prepare(self.queries[rows])
        return picked(self.vectors, rows - self.rows[0])

    def answers(self) -> dict[int, Found]:
        collection, bound, count, rows = self.collection, self.index.bound, len(self.index.bags), self.rows
        found: dict[int, Found] = {}
        if bound and self.index.sketch:
            trial = 4 * BLOCK_SECONDS + bound.bag_seconds + count * bound.pair_seconds
            trial += min(2 * self.k * self.each_seconds, count * collection.pick_seconds)
            n_trials = int(np.clip(self.credit / trial, 0, MOST_TRIALS))
            trials = rows[:: -(-len(rows) // n_trials)] if n_trials and trial < self.whole_seconds else rows[:0]
            found = self._pruned(trials)
            saved = len(found) * self.whole_seconds - self.solved * self.each_seconds - len(trials) * trial
            self.credit = min(self.credit + saved, MOST_TRIALS * trial)
            if saved > 0:
                found |= self._pruned(np.setdiff1d(rows, trials))
        return found | self._exhaustive(np.setdiff1d(rows, list(found)))

    def _pruned(self, rows: IntArray) -> dict[int, Found]:
        """The answers for those of the queries whose bounds leave few enough bags."""
        bound, sketch = self.index.bound, self.index.sketch
        assert bound and sketch

        def answer(piece: int) -> list[tuple[Found | None, int]]:
            bounds = bound.below(
                bound.sketch(self.queries[pieces[piece]], partial(self._prepared, pieces[piece])), sketch
            )
            return [self._refined(row, below) for row, below in zip(pieces[piece].tolist(), bounds, strict=True)]

        size = int(np.clip(min(len(rows) / (4 * self.n_jobs), 10 / self.whole_seconds), 1, BOUNDS_AT_ONCE))
        pieces, found = [rows[start : start + size] for start in range(0, len(rows), size)], {}
        for piece, answers in unordered_map(answer, range(len(pieces)), self.n_jobs):
            for row, (nearest, solved) in zip(pieces[piece].tolist(), answers, strict=True):
                self.solved += solved
                if nearest:
                    found[row] = nearest
                    self.advance(1)
        return found

    def _refined(self, row: int, below: FloatArray) -> tuple[Found | None, int]:
        """Measure bags in their bounds' order. Returns the nearest, unless it gave up, and the pairs measured."""
        query, k = self._prepared(np.array([row])), self.k
        first = min(len(below), k + int(min(k, BLOCK_SECONDS * 10 / self.each_seconds)))
        members = np.sort(np.argpartition(below, first - 1)[:first])
        best = _nearest(self.collection.against_some(self.solver, query, row, members), members, k)
        below[members] = np.inf
        waiting = np.flatnonzero(below <= best[0][-1])
        waiting, solved = waiting[np.argsort(below[waiting], kind="stable")], first
        while len(waiting):
            # The first few bags may be a poor guide, so the search goes on for as long as little is lost by it.
            hopeless = len(waiting) * self.each_seconds > self.whole_seconds
            if hopeless and 2 * solved * self.each_seconds > WAGER * self.whole_seconds:
                return None, solved
            size = max(solved // 2, int(min(4 * solved, ROUND_SECONDS / self.each_seconds)), 1)
            size = min(solved if hopeless else size, self.collection.chunks[0].size)
            members, waiting = np.sort(waiting[:size]), waiting[size:]
            values = self.collection.against_some(self.solver, query, row, members)
            best, solved = _merged(best, (values, members), k), solved + len(members)
            waiting = waiting[below[waiting] <= best[0][-1]]
        return best, solved

    def _exhaustive(self, rows: IntArray) -> dict[int, Found]:
        """Measure every pair, and keep only the nearest of each tile."""
        collection, step = self.collection, self.collection.rows_at_once()
        found: dict[int, Found] = {}

        def solve(piece: IntArray, prepared: Any, chunk: Chunk) -> Found:
            values = collection.against_chunk(self.solver, prepared, piece, chunk)
            distances, places = _least(values, self.k)
            return distances, chunk.start + places

        for piece in (rows[start : start + step] for start in range(0, len(rows), step)):
            best: Found = np.empty((len(piece), 0)), np.empty((len(piece), 0), np.int64)
            tile = partial(solve, piece, self._prepared(piece))
            for chunk, nearest in unordered_map(tile, collection.chunks, self.n_jobs):
                best = _merged(best, nearest, self.k)
                self.advance(len(piece) * chunk.size / len(collection.bags))
            found |= {row: (best[0][place], best[1][place]) for place, row in enumerate(piece.tolist())}
        self.solved += len(rows) * len(collection.bags)
        return found


def _nearest(distances: FloatArray, indices: IntArray, k: int) -> Found:
    order = np.lexsort((indices, distances))[..., :k]
    return np.take_along_axis(distances, order, -1), np.take_along_axis(indices, order, -1)


def _merged(first: Found, second: Found, k: int) -> Found:
    return _nearest(np.concatenate((first[0], second[0]), -1), np.concatenate((first[1], second[1]), -1), k)


def _least(values: FloatArray, k: int) -> Found:
    """The `k` least of each row and their columns, in no order; of equal values, the first."""
    k = min(k, values.shape[1])
    last = np.partition(values, k - 1, axis=1)[:, k - 1, None]
    kept = values <= last
    if np.count_nonzero(kept) > k * len(values):
        ties = values == last
        kept &= ~ties | (ties.cumsum(axis=1) <= k - np.count_nonzero(values < last, axis=1, keepdims=True))
    places = np.flatnonzero(kept).reshape(len(values), k)
    return values.take(places), places % values.shape[1]
