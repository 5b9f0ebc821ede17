"""MATLAB files, up to version 7."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from wdmm_cli.datasets.readers.arrays import dense, table_of
from wdmm_cli.datasets.readers.options import ReadOptions
from wdmm_cli.datasets.readers.table import Table
from wdmm_cli.errors import InputError


def read(path: Path, options: ReadOptions) -> Table:
    try:
        variables = loadmat(path)
    except NotImplementedError as error:
        raise InputError(f"{path} is in MATLAB's version 7.3 format. Save it with: save(name, '-v7')") from error
    arrays: dict[str, Any] = {}
    for name, value in variables.items():
        if name.startswith("__"):
            continue
        array = dense(value, path)
        is_pairs = array.dtype == object and array.shape[1:] == (2,)
        if is_pairs and _are_scalars(array[:, 1]) and not _are_scalars(array[:, 0]):  # rows of {bag, label}
            array, arrays["label"] = array[:, 0], _unpacked(array[:, 1], path)
        arrays[name] = _unpacked(array, path) if array.dtype == object else array
    return table_of(path, arrays, options)


def _are_scalars(cells: np.ndarray) -> bool:
    return all(np.size(cell) == 1 for cell in cells.flat)


def _unpacked(cells: np.ndarray, path: Path) -> Any:
    """A cell array as a vector if each cell holds one number or text, and else as a list of arrays."""
    if _are_scalars(cells):
        return np.array([dense(cell, path).item() for cell in cells.flat])
    return [dense(cell, path) for cell in cells.flat]
