"""The Dask side of `parallel.unordered_map`. Dask is imported only once a cluster is asked for."""

from __future__ import annotations

import logging
import pickle
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cached_property
from queue import Empty, SimpleQueue
from typing import Any

from wdmm_cli import progress
from wdmm_cli.errors import InputError, import_extra

CONNECT_SECONDS = 5
POLL_SECONDS = 0.5  # how soon a worker that joins gets work

# Sending a large function as a task is deliberate: scattered data would die with the worker that held it.
_SETTINGS = {"distributed.admin.large-graph-warning-threshold": "1 TB"}


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of the scheduler at `address`."""
    distributed = import_extra("distributed", "cluster", "A cluster")
    import dask.config

    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that `dask scheduler` printed."
        ) from error
    log = logging.getLogger("distributed.client")
    log.disabled, was_disabled = True, log.disabled  # it prints tracebacks for faults that are reported here
    try:
        if not thread_count(client):
            progress.note(f"The scheduler at {address} has no workers yet. Waiting for one.")
        with dask.config.set(_SETTINGS):
            yield client
    finally:
        client.close()
        log.disabled = was_disabled


def thread_count(client: Any) -> int:
    return sum(client.nthreads().values())


def own_thread_count() -> int:
    """The number of threads of the worker that runs this task."""
    from distributed import get_worker

    return get_worker().state.nthreads


def remote_map(client: Any, function: Callable[[Any], Any], items: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Yield (item, function(item)) as the cluster finishes each. Dask runs a lost worker's items again."""
    from distributed import KilledWorker

    try:
        yield from _results(client, function, deque(items)) if items else ()
    except KilledWorker as error:
        raise InputError(
            "One task ended several workers in turn, most likely for lack of memory. "
            "Give the workers more, or use --max-points. Finished work is kept."
        ) from error
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError | OSError):
            raise
        raise InputError("The cluster was lost. Start it and run again; finished work is kept.") from error


def _results(client: Any, function: Callable[[Any], Any], waiting: deque[Any]) -> Iterator[tuple[Any, Any]]:
    parcel = client.submit(_Parcel, _pack(function), _version(), pure=False)
    pending: dict[Any, tuple[Any, str]] = {}
    finished: SimpleQueue[Any] = SimpleQueue()
    try:
        while waiting or pending:
            for worker in _free_workers(client.nthreads(), [worker for _, worker in pending.values()], len(waiting)):
                item = waiting.popleft()
                place = {"workers": [worker], "allow_other_workers": True}
                future = client.submit(_Parcel.call, parcel, _pack(item), pure=False, **place)
                pending[future] = item, worker
                future.add_done_callback(finished.put)
            with suppress(Empty):
                batch = [finished.get(timeout=POLL_SECONDS), *(finished.get() for _ in range(finished.qsize()))]
                sound = [future for future in batch if future.status == "finished"]
                results = dict(zip(sound, client.gather(sound), strict=True))
                for future in sorted(batch, key=lambda future: future not in results):  # an error comes last
                    yield pending.pop(future)[0], pickle.loads(results.get(future) or future.result())
    finally:
        for future in pending:
            future.release()


def _free_workers(threads: dict[str, int], busy: list[str], count: int) -> list[str]:
    """Where to send some of the `count` items that wait.

    Left to itself, Dask queues a handful of long items on the worker that holds their function while others idle.
    """
    depth = 2 if count > 4 * sum(threads.values()) else 1  # a spare item hides the round trip, until near the end
    loads = Counter(busy)
    slots = [(load / size, worker) for worker, size in threads.items() for load in range(loads[worker], depth * size)]
    return [worker for _, worker in sorted(slots)[:count]]


def _pack(value: Any) -> bytes:
    """Everything travels as bytes: Dask would search containers for tasks, and turn named tuples into plain ones."""
    import cloudpickle

    return cloudpickle.dumps(value)


def _version() -> str:
    from importlib.metadata import version

    return version("wdmm")


class _Parcel:
    """A function that each worker receives and unpacks once."""

    def __init__(self, packed: bytes, version: str) -> None:
        self.packed, self.version = packed, version

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self.packed, self.version)

    @cached_property
    def function(self) -> Callable[[Any], Any]:
        if self.version != _version():
            raise InputError(f"A worker has wdmm {_version()}, not {self.version}. Install the same version on each.")
        try:
            return pickle.loads(self.packed)
        except ImportError as error:
            raise InputError(f"A worker cannot import {error.name}. Put it on each worker's PYTHONPATH.") from error

    def call(self, item: bytes) -> bytes:
        return _pack(self.function(pickle.loads(item)))
