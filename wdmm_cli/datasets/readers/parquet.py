"""Parquet tables."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from wdmm_cli.datasets.readers.cells import tidy
from wdmm_cli.datasets.readers.options import ReadOptions
from wdmm_cli.datasets.readers.table import Table
from wdmm_cli.errors import import_extra


def read(path: Path, options: ReadOptions) -> Table:
    import_extra("pyarrow", "parquet", "Reading Parquet files")
    frame = pd.read_parquet(path)
    frame = frame.reset_index(drop=not any(name and name not in frame for name in frame.index.names))
    frame.columns = [tidy(name) for name in frame.columns]
    frame.index += 1
    return Table(path, frame, unit="row")
