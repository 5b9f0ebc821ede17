"""Parquet tables."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from wdmm_cli.datasets.readers.cells import tidy
from wdmm_cli.datasets.readers.options import ReadOptions
from wdmm_cli.datasets.readers.table import Table
from wdmm_cli.errors import import_extra


def read(path: Path, options: ReadOptions) -> Table:
    import_extra("pyarrow", "parquet", "Reading Parquet files")
    frame = pd.read_parquet(path)
    frame = frame.reset_index(drop=not any(name and name not in frame for name in frame.index.names))
    frame = pd.concat([_spread(tidy(name), column) for name, column in frame.items()], axis=1)
    frame.index += 1
    return Table(path, frame, unit="row")


def _spread(name: str, column: pd.Series) -> pd.DataFrame:
    """A column of equally long vectors, such as embeddings, as one column per entry; other nested values as text."""
    first = next(iter(column.dropna()), None) if column.dtype == object else None
    if not isinstance(first, np.ndarray | list | dict):
        return column.to_frame(name)
    if isinstance(first, np.ndarray) and first.dtype.kind in "iuf" and set(map(np.shape, column)) == {first.shape}:
        return pd.DataFrame(np.stack(column.tolist())).rename(columns=lambda position: f"{name}_{position + 1}")
    return column.map(str).to_frame(name)
