"""AnnData files: `X` or an embedding gives the features, and `obs` the columns for bags, labels and groups."""

from __future__ import annotations

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from wdmm_cli.datasets.dataset import listed
from wdmm_cli.datasets.readers.arrays import dense
from wdmm_cli.datasets.readers.cells import folded
from wdmm_cli.datasets.readers.options import ReadOptions
from wdmm_cli.datasets.readers.table import Table
from wdmm_cli.errors import InputError, import_extra


def read(path: Path, options: ReadOptions) -> Table:
    anndata = import_extra("anndata", "h5ad", "Reading .h5ad files")
    with warnings.catch_warnings(action="ignore"):  # of repeated cell names, which are not used
        cells = anndata.read_h5ad(path, backed="r")
        try:
            embeddings = f"Give --obsm one of: {listed(cells.obsm)}." if len(cells.obsm) else "It has no obsm."
            if options.obsm is not None:
                if options.obsm not in cells.obsm:
                    raise InputError(f'{path} has no embedding "{options.obsm}". {embeddings}')
                matrix = cells.obsm[options.obsm]
                matrix = matrix.to_numpy() if isinstance(matrix, pd.DataFrame) else matrix
                names = [f"{options.obsm}_{position + 1}" for position in range(matrix.shape[1])]
            elif "X" in cells.file:
                matrix, names = cells.X[:], anndata.utils.make_index_unique(cells.var_names).tolist()
            else:
                raise InputError(f"{path} has no X. {embeddings}")
        finally:
            cells.file.close()
    if wanted := options.model_features or options.features:
        # Only the genes asked for are made dense; the rest may not fit in memory.
        keys = {folded(name) for name in wanted}
        positions = np.flatnonzero([folded(name) in keys for name in names])
        if len(positions) >= len(keys):
            matrix, names = matrix[:, positions], [names[position] for position in positions]
    obs = cells.obs.reset_index(drop=True).rename(columns={name: f"obs.{name}" for name in names})
    frame = pd.concat([pd.DataFrame(dense(matrix, path), columns=names), obs], axis=1)
    return Table(path, frame, features=names, unit="cell")
