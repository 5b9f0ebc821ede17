"""One unordered map, for tiles and trials alike."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextvars import copy_context
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")


def worker_count(n_jobs: int | None) -> int:
    """`n_jobs` as in scikit-learn: None is one worker, and -1 is all cores."""
    return 1 if n_jobs is None else n_jobs if n_jobs > 0 else max(1, cpu_count() + 1 + n_jobs)


def unordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None, *, remote: bool = False
) -> Iterator[tuple[Item, Result]]:
    """Yield (item, function(item)) as each finishes, on threads, with BLAS pinned to one thread each.

    `remote` says that `function` and the items can be pickled and touch no local file, so that a cluster may run them.
    """
    with threadpool_limits(1):
        if worker_count(n_jobs) == 1:
            yield from ((item, function(item)) for item in items)
            return
        with ThreadPoolExecutor(worker_count(n_jobs)) as pool:
            futures = {pool.submit(copy_context().run, function, item): item for item in items}
            for future in as_completed(futures):
                yield futures[future], future.result()
