"""Bags that lie in a scratch file instead of memory. The file has no name, so it goes when the last bag does."""

from __future__ import annotations

import errno
import mmap
import tempfile
import threading
import time
import weakref
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from wdmm_cli.errors import InputError
from wdmm_cli.storage import check_writable

RESIDENT = 2**28  # bytes that the process may grow by before a file's pages are let go
_CURES: dict[int | None, str] = {
    errno.EFBIG: "Lift the limit on the size of a file (ulimit -f)",
    errno.ENOMEM: "Lift the limit on address space (ulimit -v)",
}


def mapped_arrays(pieces: Iterable[dict[str, NDArray[Any]]], cache: Path | None) -> dict[str, NDArray[Any]]:
    """The pieces' arrays of each name end to end, read-only. Only one piece is in memory at a time."""
    files: dict[str, IO[bytes]] = {}
    forms, folder = {}, _scratch(cache)
    try:
        with ExitStack() as stack:
            for piece in pieces:
                for name, array in piece.items():
                    if name not in files:
                        files[name] = stack.enter_context(tempfile.TemporaryFile(dir=folder))
                    files[name].write(array.data)
                    forms[name] = array.dtype, array.shape[1:]
            contents = {name: _content(file) for name, file in files.items()}
    except OSError as error:
        raise InputError(
            f"A large folder's points are mapped from a scratch file, which cannot be made in "
            f"{folder or tempfile.gettempdir()} ({error.strerror}). {_CURES.get(error.errno, 'Free some space there')}"
            ", or name fewer --features."
        ) from error
    return {name: np.frombuffer(contents[name], dtype).reshape(-1, *shape) for name, (dtype, shape) in forms.items()}


def _scratch(cache: Path | None) -> Path | None:
    """The cache if it can be written, since the system's own folder for scratch files is often held in memory."""
    with suppress(OSError, InputError):
        if cache is not None:
            cache.mkdir(parents=True, exist_ok=True)
            check_writable(cache / "points")
            return cache
    return None


def _content(file: IO[bytes]) -> mmap.mmap:
    file.flush()
    content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if len(content) > RESIDENT and hasattr(mmap, "MADV_DONTNEED"):  # Windows has no such call
        threading.Thread(target=_let_go, args=(weakref.ref(content),), daemon=True).start()
    return content


def _let_go(reference: weakref.ref[mmap.mmap]) -> None:
    """Pages that were read once count as resident until they are let go, and batch systems kill jobs for that.

    They stay in the system's cache while it has room, so reading them again costs little.
    """
    import psutil

    process, least = psutil.Process(), 0
    while (content := reference()) is not None:
        if (resident := process.memory_info().rss) > least + RESIDENT:
            content.madvise(mmap.MADV_DONTNEED)
            least = process.memory_info().rss
        least = min(least, resident)
        del content
        time.sleep(0.01)
