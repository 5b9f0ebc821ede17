"""The Dask side of `parallel.unordered_map`. Dask is imported only once a cluster is asked for."""

from __future__ import annotations

import pickle
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from typing import Any

from wdmm_cli import progress
from wdmm_cli.errors import InputError, import_extra

CONNECT_SECONDS = 5
TASKS_IN_FLIGHT = 2048  # keeps hundreds of workers fed without flooding the scheduler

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
    try:
        if not thread_count(client):
            progress.note(f"The scheduler at {address} has no workers yet. Waiting for one.")
        with dask.config.set(_SETTINGS):
            yield client
    finally:
        client.close()


def thread_count(client: Any) -> int:
    return sum(client.nthreads().values())


def own_thread_count() -> int:
    """The number of threads of the worker that runs this task."""
    from distributed import get_worker

    return get_worker().state.nthreads


def remote_map(client: Any, function: Callable[[Any], Any], items: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Yield (item, function(item)) as the cluster finishes each. Dask runs a lost worker's items again."""
    from distributed import KilledWorker, as_completed

    run = uuid.uuid4().hex
    parcel = client.submit(_Parcel, _pack(function), _version(), key=f"function-{run}")
    waiting, pending = enumerate(items), {}
    finished = as_completed(loop=client.loop)
    try:
        while True:
            for index, item in islice(waiting, TASKS_IN_FLIGHT - len(pending)):
                # As bytes, since Dask would look inside a tuple or a list for tasks of its own.
                future = client.submit(_Parcel.call, parcel, _pack(item), key=f"item-{run}-{index}")
                pending[future] = item
                finished.add(future)
            if not pending:
                return
            batch = finished.next_batch()
            done = [future for future in batch if future.status == "finished"]
            yield from zip(map(pending.pop, done), client.gather(done), strict=True)
            yield from ((pending.pop(future), future.result()) for future in batch if future in pending)
    except KilledWorker as error:
        raise InputError(
            "One task ended several workers in turn, most likely for lack of memory. "
            "Give the workers more, or use --max-points. Finished work is kept."
        ) from error
    except CancelledError as error:
        raise InputError("The Dask scheduler was lost. Start it and run again; finished work is kept.") from error
    finally:
        for future in pending:
            future.release()


def _pack(value: Any) -> bytes:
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

    def call(self, item: bytes) -> Any:
        return self.function(pickle.loads(item))
