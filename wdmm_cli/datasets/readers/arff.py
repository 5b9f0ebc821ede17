"""Weka's ARFF: the relational form, with a row per bag, or a flat table."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io.arff import loadarff

from wdmm_cli.datasets.readers.cells import tidy
from wdmm_cli.datasets.readers.options import ReadOptions
from wdmm_cli.datasets.readers.table import Table
from wdmm_cli.datasets.readers.text import open_text
from wdmm_cli.errors import InputError


def read(path: Path, options: ReadOptions) -> Table:
    with open_text(path, options) as file:
        rows, meta = loadarff(file)
    nested = [name for name, kind in zip(meta.names(), meta.types(), strict=True) if kind == "relational"]
    outer = [name for name in meta.names() if name not in nested]
    if not nested:
        return Table(path, _frame(rows), roles={"label": outer[-1]} if meta.types()[-1] == "nominal" else {})
    if len(nested) > 1 or not outer:
        raise InputError(f"{path} is not in Weka's form for bags. Give it an id, one relational attribute and a class.")
    bags = rows[nested[0]]
    points = _frame(np.concatenate(bags))
    sizes = [len(bag) for bag in bags]
    facts = _frame(rows[outer]).astype(object).map(tidy)
    if len(repeated := facts[outer[0]][facts[outer[0]].duplicated()]):
        raise InputError(f'{path} has two bags with the id "{repeated.iloc[0]}". Give each its own.')
    frame = pd.concat([facts.loc[facts.index.repeat(sizes)].reset_index(drop=True), points], axis=1)
    roles = {"bag": outer[0]} | ({"label": outer[-1]} if outer[1:] else {})
    return Table(path, frame, features=points.select_dtypes("number").columns.tolist(), roles=roles)


def _frame(records: np.ndarray) -> pd.DataFrame:
    columns = {name: records[name] for name in records.dtype.names or ()}
    return pd.DataFrame(
        {name: cells.astype(str) if cells.dtype.kind == "S" else cells for name, cells in columns.items()}
    )
