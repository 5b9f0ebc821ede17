"""Point clouds: the vertices of a PLY or OFF file, or the lines of an XYZ file."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from wdmm_cli.datasets.readers import text
from wdmm_cli.datasets.readers.cells import marks, tidy
from wdmm_cli.datasets.readers.options import ReadOptions
from wdmm_cli.datasets.readers.registry import split_name
from wdmm_cli.datasets.readers.table import Table
from wdmm_cli.errors import InputError, import_extra


def read(path: Path, options: ReadOptions) -> Table:
    suffix = split_name(path.name)[1]
    if suffix.startswith(".xyz"):
        table = text.read(path, replace(options, header=False))
        # Chemists put an element before the coordinates, and scanners put colours or normals after them.
        first = int(len(table.names) > 3 and not marks(tidy(table.frame.iloc[0, 0])))
        axes = dict(zip(table.names[first:], "xyz", strict=False))
        return replace(table, frame=table.frame.rename(columns=axes), features=list(axes.values()), named=True)
    trimesh = import_extra("trimesh", "clouds", "Reading PLY and OFF files")
    # Processing would merge repeated vertices, and so change their weights and their order.
    shape = trimesh.load(path, file_type=suffix[1:], process=False, skip_materials=True, fix_texture=False)
    vertices = np.asarray(getattr(shape, "vertices", np.empty((0, 3))))
    with path.open("rb") as file:
        stated = re.search(rb"element vertex +(\d+)", file.read(10_000))
    if stated and int(stated[1]) != len(vertices):  # trimesh takes what there is of a cut-off text file
        raise InputError(f"{path} holds {len(vertices):,} of its {int(stated[1]):,} vertices. Copy it again.")
    return Table(path, pd.DataFrame(vertices, columns=list("xyz")), features=list("xyz"), unit="vertex")
