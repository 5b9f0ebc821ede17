"""One matrix of distances, a slab at a time: read what is cached, solve the rest, and store it as it comes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from wdmm_cli import progress
from wdmm_cli.bags import Bags, FloatArray, Names
from wdmm_cli.errors import InputError
from wdmm_cli.metrics.base import Metric, arranged
from wdmm_cli.metrics.registry import metric_name
from wdmm_cli.pairwise.cache import Cache, Digests
from wdmm_cli.pairwise.fingerprint import measuring
from wdmm_cli.pairwise.limits import pairs_at_once
from wdmm_cli.pairwise.solver import Solver
from wdmm_cli.pairwise.tiles import CHEAP_SECONDS, Slab, Tile, cut
from wdmm_cli.parallel import on_cluster, remote_worker_count, unordered_map, worker_count

STORE_SECONDS = 1e-7  # a pair that is quicker than this is not worth writing and reading back
LONG_SECONDS = 10  # work that lasts longer is announced


@dataclass
class _Work:
    """A slab, what is known of its values, the tiles still to solve, and the cache files that lie inside it."""

    slab: Slab
    values: FloatArray
    tiles: list[Tile]
    files: list[Path]


class Job:
    """The distances from `rows` to `cols`, under a `metric` that is fitted. Errors use `names` for the bags."""

    def __init__(
        self, metric: Metric, rows: Bags, cols: Bags, n_jobs: int | None, cache: Path | None, names: Names = None
    ) -> None:
        if rows.n_features != cols.n_features:
            raise InputError(f"X has {rows.n_features} features, but Y has {cols.n_features}. Give both the same ones.")
        self.rows, self.cols, self.n_jobs = rows, cols, worker_count(n_jobs)
        left = arranged(metric, rows)
        right = left if rows is cols else arranged(metric, cols)
        self.metric = metric
        self.symmetric = rows is cols and self.metric.symmetric
        self.pairs = len(rows) * (len(rows) + 1) // 2 if self.symmetric else len(rows) * len(cols)
        self.cache = Cache.of(cache, metric)
        self.solver = Solver(self.metric, left, right, float(self.metric.pair_seconds(left, right)), names, self.cache)
        self.solved = 0  # pairs that were not in the cache
        # Sending a cheap tile's values back would take longer than computing them here.
        self.remote = on_cluster() and self.solver.pair_seconds >= CHEAP_SECONDS

    def matrix(self) -> FloatArray:
        """All the distances, in memory."""
        matrix = np.empty((len(self.rows), len(self.cols)))
        for slab, values in self.slabs(matrix):
            if values.shape == matrix.shape:
                matrix = values
            elif self.symmetric and not slab.mirrored:
                matrix[slab.cols, slab.rows] = values.T
        return matrix

    def slabs(self, matrix: FloatArray | None = None) -> Iterator[tuple[Slab, FloatArray]]:
        """Yield each slab with its values. Given a `matrix`, the parts of a larger job are solved in place there.

        A symmetric job has no slabs below the diagonal.
        """
        quick = all(map(self.metric.prepares_quickly, self.solver.sides))
        slabs = cut(*self.solver.sides, self.symmetric, self.solver.pair_seconds, quick)
        held = 8 * max(math.prod(slab.shape) for slab in slabs) if matrix is None else matrix.nbytes
        self.n_jobs = int(min(self.n_jobs, pairs_at_once(self.metric, *self.solver.sides, held)))
        unfinished, load = [], 0.0  # a first pass over the cache, so that the estimate counts only what is missing
        for slab in slabs:
            work = self._begin(slab, matrix)
            if work.tiles:
                unfinished.append(slab)
                load += sum(tile.load for tile in work.tiles)
            else:
                yield self._finish(work)
        self._announce(load, held)
        bookkeeping = nullcontext() if self.cache is None else measuring(self.metric)
        with bookkeeping, progress.task(f"Distances ({metric_name(self.metric)})", load) as advance:
            for slab in unfinished:
                work = work if work.slab is slab else self._begin(slab, matrix)
                self._prepare(work.tiles)
                for tile, values in unordered_map(self.solver.solve, work.tiles, self.n_jobs, remote=self.remote):
                    self._keep(work, tile, values)
                    advance(tile.load)
                yield self._finish(work)

    @cached_property
    def _keys(self) -> tuple[Digests, Digests]:
        return self.metric.cache_keys(self.rows), self.metric.cache_keys(self.cols)

    def _digests(self, slab: Slab) -> tuple[Digests, Digests]:
        return self._keys[0][slab.rows], self._keys[1][slab.cols]

    def _begin(self, slab: Slab, matrix: FloatArray | None) -> _Work:
        values = np.empty(slab.shape) if matrix is None else matrix[slab.rows, slab.cols]
        if self.cache is None or not self.cache.files():
            return _Work(slab, values, list(slab.tiles()), [])
        files = self.cache.read(*self._digests(slab), values, slab.mirrored)
        gaps = ((tile, np.isnan(values[slab.span(tile)])) for tile in slab.tiles())
        tiles = [tile if missing.all() else tile._replace(missing=missing) for tile, missing in gaps if missing.any()]
        return _Work(slab, values, tiles, files)

    def _announce(self, load: float, held: float) -> None:
        workers = remote_worker_count(self.n_jobs) if self.remote else self.n_jobs
        seconds = load * self.solver.pair_seconds / workers
        if seconds > LONG_SECONDS:
            bags = sum(side.nbytes for side in set(self.solver.sides))
            memory = held + 2 * bags + self.n_jobs * self.metric.pair_bytes(*self.solver.sides)
            progress.estimate(
                f"Estimate for {metric_name(self.metric)} on {len(self.rows):,} by {len(self.cols):,} bags: "
                f"{progress.time_text(seconds)} on {workers} core{'s' * (workers > 1)}, and "
                f"{progress.size_text(memory)} of memory."
            )

    def _prepare(self, tiles: list[Tile]) -> None:
        """Do the per-bag work as a step of its own, since for an embedding it is nearly all the work."""
        chunks = self.solver.chunks(tile for tile in tiles if tile.missing is None)
        if len(chunks) > 1 and not self.remote:
            with progress.task("Preparing bags", sum(chunk.size for _, chunk in chunks)) as advance:
                for (_, chunk), _ in unordered_map(self.solver.prepare_ahead, chunks, self.n_jobs):
                    advance(chunk.size)

    def _keep(self, work: _Work, tile: Tile, values: FloatArray) -> None:
        down, across = work.slab.span(tile)
        if tile.missing is None and values.shape == (len(self.rows), len(self.cols)):
            work.values = values  # for a cheap metric, a copy of the whole matrix takes as long as solving it
        else:
            np.copyto(work.values[down, across], values, where=True if tile.missing is None else tile.missing)
        if work.slab.mirrored and not tile.mirrored:
            work.values[across, down] = work.values[down, across].T
        self.solved += tile.pairs
        self._store(work, tile)

    def _store(self, work: _Work, tile: Tile) -> None:
        if self.cache is None or self.solver.pair_seconds + self.solver.prepare_seconds / self.pairs < STORE_SECONDS:
            return
        (rows, cols), (down, across) = self._digests(work.slab), work.slab.span(tile)
        rows, cols, values = rows[down], cols[across], work.values[down, across]
        if tile.missing is not None:
            new_rows, new_cols = tile.missing.any(axis=1), tile.missing.any(axis=0)
            rows, cols, values = rows[new_rows], cols[new_cols], values[np.ix_(new_rows, new_cols)]
        work.files += self.cache.write(rows, cols, values)

    def _finish(self, work: _Work) -> tuple[Slab, FloatArray]:
        if self.cache is not None and work.files:
            self.cache.merge(work.files, *self._digests(work.slab), work.values)
        return work.slab, work.values
