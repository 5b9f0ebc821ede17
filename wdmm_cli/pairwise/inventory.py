"""What a cache folder holds, and pruning it. Only what wdmm wrote there is ever listed or removed."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

SUFFIX = ".tile"
LABEL = "metric.txt"
TRIALS = "trials"

_METRIC_FOLDER = re.compile(r"(.+)-[0-9a-f]{24}")


@dataclass(frozen=True)
class Entry:
    """One metric's distances at one setting of its parameters, or all the finished trials."""

    folder: Path
    name: str
    label: str
    files: int
    size: int
    used: float  # seconds since the epoch

    def remove(self) -> None:
        # A run may be adding a tile, which then stays; what matters is that each file is whole or gone.
        with suppress(FileNotFoundError):
            for path in self.folder.iterdir():
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
        with suppress(OSError):
            self.folder.rmdir()


def entries(root: Path) -> list[Entry]:
    """The cache's entries, the most recently used first."""
    return sorted(_entries(root), key=lambda entry: -entry.used) if root.is_dir() else []


def _entries(root: Path) -> Iterator[Entry]:
    for folder in root.iterdir():
        match = _METRIC_FOLDER.fullmatch(folder.name)
        if not folder.is_dir() or not (match or folder.name == TRIALS):
            continue
        name, label = (match[1], match[1]) if match else (TRIALS, "finished trials")
        with suppress(OSError):
            label = (folder / LABEL).read_text("utf-8", "replace")
        stats = []
        for path in folder.rglob("*"):
            with suppress(FileNotFoundError):  # a run has just renamed or merged it
                stats += [path.stat()] if path.is_file() and path.name != LABEL else []
        used = max(stat.st_mtime for stat in (folder.stat(), *stats))
        yield Entry(folder, name, label, len(stats), sum(stat.st_size for stat in stats), used)


def beyond(found: list[Entry], size: float) -> list[Entry]:
    """The entries to remove, those unused for longest, so that the rest take at most `size` bytes."""
    kept = list(found)
    while sum(entry.size for entry in kept) > size:
        kept.pop()
    return found[len(kept) :]
