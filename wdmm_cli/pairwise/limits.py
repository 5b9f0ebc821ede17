"""What a job will take, and refusing one that cannot fit before it starts."""

from __future__ import annotations

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from wdmm_cli.bags import Bags
from wdmm_cli.errors import InputError
from wdmm_cli.metrics.base import Metric
from wdmm_cli.metrics.registry import metric_name
from wdmm_cli.progress import size_text

USABLE = 0.8  # of the memory; the rest is for the bags, Python and the system
QUICK_POINTS = 1000  # exact transport between bags of this size takes a few hundredths of a second

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def usable_memory() -> float:
    """In bytes: most of the machine's memory, or of the container's if that is less."""
    limits = [math.inf]
    with suppress(AttributeError, ValueError):  # Windows has no sysconf
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return USABLE * min(limits)


def check_matrix(n_rows: int, n_cols: int) -> None:
    """Refuse a matrix that memory cannot hold."""
    if (size := 8 * n_rows * n_cols) > usable_memory():
        raise InputError(
            f"A matrix of {n_rows:,} by {n_cols:,} bags takes {size_text(size)}, and there is room for "
            f"{size_text(usable_memory())}. Compare the bags with fewer templates (Y), or let "
            "`wdmm distances --out FILE.npy` write it to disk in pieces."
        )


def pairs_at_once(metric: Metric, rows: Bags, cols: Bags, held: float) -> float:
    """How many of the largest pairs fit beside `held` bytes. Refuse the job if not even one does."""
    need, room = metric.pair_bytes(rows, cols), usable_memory() - held
    if need <= 0:
        return math.inf
    if need > room:
        sizes = int(rows.sizes.max()), int(cols.sizes.max())
        fitting = max(1, int(math.sqrt(sizes[0] * sizes[1] * max(room, 0) / need)))
        raise InputError(
            f"The metric {metric_name(metric)} needs {size_text(need)} for bags of {sizes[0]:,} and {sizes[1]:,} "
            f"points, and there is room for {size_text(room)}. Use --max-points {min(fitting, QUICK_POINTS)} (up to "
            f"{fitting:,} fit; `quantise` in Python), or embed each bag: --metric sliced, moments or mean."
        )
    return room / need
