"""A process that times routes on one core: a line of JSON in, a line of JSON out, arrays through files."""

from __future__ import annotations

import json
import os
import signal
import sys
import warnings
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.harness import best_seconds, timed

BRIEF = 0.01  # a call shorter than this many seconds is repeated


def main() -> None:
    # JAX sizes its thread pool by the cores that it may use when it is imported.
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    signal.signal(signal.SIGPROF, _stop)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    warnings.simplefilter("ignore")  # a peer is judged by its values
    for line in sys.stdin:
        print(json.dumps(_run(**json.loads(line))), flush=True)


def _run(
    path: str, rows: list[int], cols: list[int], route: str, setting: dict[str, Any], limit: float, cpu_time: bool
) -> float | None:
    """Seconds for one call of a route, with its values saved beside the job; None if it passes `limit`.

    If the route's numerical method gives up, the time is NaN.
    """
    import numpy as np

    module, function = route.split(".")
    job = _job(path, tuple(rows), tuple(cols))
    call = getattr(import_module(f"benchmarks.peers.{module}"), function)(job, **setting)
    try:
        signal.setitimer(signal.ITIMER_PROF, limit)
        seconds, values = timed(call, cpu_time=cpu_time)
    except TimeoutError:
        return None
    except (np.linalg.LinAlgError, ArithmeticError):
        return np.nan
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    seconds = steadied(call, seconds, cpu_time=cpu_time)
    np.save(Path(path).with_suffix(".npy"), values)
    return seconds


def steadied(call: Callable[[], Any], seconds: float, *, cpu_time: bool = False) -> float:
    """The time of a call that just took `seconds`. A brief one is repeated, as cold caches rule its first run."""
    return min(seconds, best_seconds(call, 2, cpu_time=cpu_time)) if seconds < BRIEF else seconds


@lru_cache(1)
def _job(path: str, rows: tuple[int, ...], cols: tuple[int, ...]) -> Any:
    from benchmarks.peers.job import Job

    return Job(Path(path), list(rows), list(cols))


def _stop(*_: Any) -> None:
    raise TimeoutError


if __name__ == "__main__":
    main()
