"""One unordered map, for tiles and trials alike: on threads, or on a Dask cluster."""

from __future__ import annotations

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ContextDecorator, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import cache, partial
from numbers import Integral
from queue import SimpleQueue
from time import monotonic
from typing import Any, Generic, TypeVar

from threadpoolctl import ThreadpoolController

from wdmm_cli import remote as dask
from wdmm_cli.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

GRACE_SECONDS = 0.5  # how long a stopped map waits for the items that are running; a kernel cannot be cut short
WORTH_THREADS = 2**24  # numbers


def worker_count(n_jobs: int | None) -> int:
    """`n_jobs` as in scikit-learn: None is one worker, and -1 is all cores."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"The number of jobs is {n_jobs!r}. Give a whole number of cores, or -1 for all of them.")
    return n_jobs if n_jobs > 0 else max(1, _core_count() + 1 + n_jobs)


def unordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None, remote: bool = False
) -> Iterator[tuple[Item, Result]]:
    """Yield (item, function(item)) as each finishes, on threads, with BLAS pinned to one thread each.

    `function` may itself map: all the maps inside one map share `n_jobs` threads. An error, an interrupt or leaving
    the loop drops the items that have not started, those of the inner maps too.

    `remote` says that `function` and the items can be pickled and touch no local file, so that a cluster may run them.
    `function` travels once and an item each time, so put large shared arguments in a `functools.partial`.
    """
    items, workers, outer = list(items), worker_count(n_jobs), _scope.get()
    if remote and on_cluster():
        for pair in dask.remote_map(_client.get(), partial(_run_as_task, function), items):
            yield pair
            _check(outer)
        return
    with one_blas_thread:
        if min(workers, len(items)) > 1:
            yield from _ThreadMap(function, items, workers, outer).results()
            return
        for item in items:
            _check(outer)
            one_blas_thread.renew()
            yield item, function(item)


def ordered_map(function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None) -> list[Result]:
    """All the results of `unordered_map`, in the order of the items."""
    items = list(items)
    found = dict(unordered_map(lambda index: function(items[index]), range(len(items)), n_jobs))
    return [found[index] for index in range(len(items))]


@contextmanager
def lending(n_jobs: int | None) -> Iterator[None]:
    """Let the work in this block borrow so many cores. Transforms and finders are given none of their own."""
    token = _lent.set(n_jobs)
    try:
        yield
    finally:
        _lent.reset(token)


def borrowed_map(function: Callable[[Item], Result], items: Iterable[Item], numbers: float) -> list[Result]:
    """`ordered_map` on the cores that are lent, if the items go through so many `numbers` that threads pay."""
    return ordered_map(function, items, _lent.get()) if numbers > WORTH_THREADS else list(map(function, items))


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Run this block's remote maps on the Dask scheduler at `address`. Its workers need wdmm, but no shared disk."""
    with dask.connect(address) as client:
        token = _client.set(client)
        try:
            yield
        finally:
            _client.reset(token)


def on_cluster() -> bool:
    """Whether a remote map would go to a cluster. Inside a cluster's task it would not."""
    return _client.get() is not None


def remote_worker_count(n_jobs: int | None) -> int:
    """How many items of a remote map run at once."""
    return max(1, dask.thread_count(_client.get())) if on_cluster() else worker_count(n_jobs)


@cache
def _core_count() -> int:
    from joblib import cpu_count  # it knows of affinity and containers' quotas

    return cpu_count()


@dataclass(eq=False)
class _Cores:
    """What the maps at one depth of nesting share.

    Each depth has its own count, since an outer item that waits, for its inner map or for a lock, uses no core.
    """

    limit: int
    busy: int = 0
    changed: threading.Condition = field(default_factory=threading.Condition)
    inner: _Cores | None = None

    def nested(self) -> _Cores:
        with self.changed:
            self.inner = self.inner or _Cores(self.limit)
            return self.inner


@dataclass(eq=False)
class _Scope:
    """What an item knows of the map that runs it."""

    cores: _Cores
    outer: _Scope | None = None
    stopped: bool = False


_scope: ContextVar[_Scope | None] = ContextVar("scope", default=None)
_lent: ContextVar[int | None] = ContextVar("lent", default=1)
_client: ContextVar[Any] = ContextVar("client", default=None)


def _check(scope: _Scope | None) -> None:
    while scope is not None:
        if scope.stopped:
            raise CancelledError
        scope = scope.outer


class _ThreadMap(Generic[Item, Result]):
    """The caller only collects, so it stays free to keep finished work and to hear an interrupt."""

    def __init__(self, function: Callable[[Item], Result], items: list[Item], workers: int, outer: _Scope | None):
        self.function, self.waiting, self.workers = function, deque(items), min(workers, len(items))
        self.cores = _Cores(workers) if outer is None else outer.cores.nested()
        self.scope = _Scope(self.cores, outer)
        self.finished: SimpleQueue[tuple[Item, Result] | BaseException] = SimpleQueue()
        self.running = 0

    def results(self) -> Iterator[tuple[Item, Result]]:
        count = len(self.waiting)
        # Daemons, so that a long kernel does not hold up the program's exit.
        threads = [
            threading.Thread(target=copy_context().run, args=(self._work,), daemon=True) for _ in range(self.workers)
        ]
        try:
            for thread in threads:
                thread.start()
            for _ in range(count):
                outcome = self.finished.get()
                if isinstance(outcome, BaseException):
                    raise outcome
                with self.cores.changed:
                    self.cores.changed.notify_all()
                yield outcome
        finally:
            with self.cores.changed:
                self.scope.stopped = True
                self.cores.changed.notify_all()
            deadline = monotonic() + GRACE_SECONDS
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join(max(0, deadline - monotonic()))

    def _may_proceed(self) -> bool:
        if self.scope.stopped or not self.waiting:
            return True
        # A map may always run one item, in its caller's stead: waiting for other maps could deadlock.
        has_core = self.cores.busy < self.cores.limit or not self.running
        return has_core and self.finished.qsize() < 4 * self.workers

    def _work(self) -> None:
        _scope.set(self.scope)
        while True:
            with self.cores.changed:
                self.cores.changed.wait_for(self._may_proceed)
                if self.scope.stopped or not self.waiting:
                    return
                item = self.waiting.popleft()
                self.cores.busy += 1
                self.running += 1
            try:
                _check(self.scope.outer)
                with one_blas_thread:
                    self.finished.put((item, self.function(item)))
            except BaseException as error:
                self.finished.put(error)
                self.scope.stopped = True
            with self.cores.changed:
                self.cores.busy -= 1
                self.running -= 1
                self.cores.changed.notify_all()


@cache
def _worker_cores(threads: int) -> _Cores:
    return _Cores(threads)


def _run_as_task(function: Callable[[Item], Result], item: Item) -> Result:
    """Run one item on a cluster's worker, whose tasks' own maps share that worker's threads."""
    token = _scope.set(_Scope(_worker_cores(dask.own_thread_count())))
    try:
        with one_blas_thread:
            return function(item)
    finally:
        _scope.reset(token)


class _BlasPin(ContextDecorator):
    """Holds BLAS and OpenMP to one thread while any map runs, or other work whose result rounding would change.

    `threadpool_limits` scans the loaded libraries on each use, which takes milliseconds, and overlapping uses restore
    each other's limits.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = self.modules_seen = 0
        self.libraries: list[Any] = []
        self.before: dict[str, int] = {}

    def __enter__(self) -> None:
        with self.lock:
            self.users += 1
        self.renew()

    def renew(self) -> None:
        with self.lock:
            if self.modules_seen != len(sys.modules):  # only an import brings a new library
                self.modules_seen, self.libraries = len(sys.modules), ThreadpoolController().lib_controllers
            for library in self.libraries:
                if (threads := library.num_threads) != 1:
                    self.before.setdefault(library.filepath, threads)
                    library.set_num_threads(1)

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.users -= 1
            for library in self.libraries:
                if not self.users and library.filepath in self.before:
                    library.set_num_threads(self.before.pop(library.filepath))


one_blas_thread = _BlasPin()
