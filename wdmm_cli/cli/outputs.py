"""Keeping a command's output off its own input."""

from __future__ import annotations

from pathlib import Path

from wdmm_cli.cli.source import Source
from wdmm_cli.errors import InputError


def protect_inputs(out: Path | None, source: Source, *others: Path) -> None:
    if out is None or not out.exists():
        return
    for path in (source.path, source.options.labels, *others):
        if path is not None and Path(path).exists() and out.samefile(path):
            raise InputError(f"{out} is one of this command's inputs, and would be overwritten. Choose another --out.")
    if source.path is not None and source.path.resolve() in out.resolve().parents:
        raise InputError(f"{out} already exists among the data in {source.path}. Choose an --out outside that folder.")
