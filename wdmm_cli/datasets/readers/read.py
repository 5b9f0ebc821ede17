"""From a path to a Dataset."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wdmm_cli.bags import Bags
from wdmm_cli.datasets.dataset import Dataset
from wdmm_cli.datasets.readers.options import ROLES, ReadOptions
from wdmm_cli.errors import InputError


def read_dataset(path: str | Path, **options: Any) -> Dataset:
    """Read a long CSV table."""
    return read(Path(path), ReadOptions(**options))


def read(path: Path, options: ReadOptions) -> Dataset:
    roles = {role: getattr(options, role) or role for role in ROLES}
    frame = pd.read_csv(path, dtype={roles[role]: str for role in ("bag", "group")}, keep_default_na=False)
    codes, ids = pd.factorize(frame.get(roles["bag"], pd.Series(path.stem, frame.index)))
    frame = frame.iloc[np.argsort(codes, kind="stable")]
    sizes = np.bincount(codes)
    first = frame.iloc[np.cumsum(sizes) - sizes]
    numeric = [name for name in frame.select_dtypes("number") if name not in roles.values()]
    features = list(options.model_features or options.features or numeric)
    if options.labelled and roles["label"] not in frame:
        raise InputError(f"{path} has no labels. Name their column with --label.")
    labels = first[roles["label"]].to_numpy() if roles["label"] in frame else None
    return Dataset(
        name=path.stem,
        bags=Bags.from_stacked(frame[features], sizes, frame.get(roles["weight"]), list(ids)),
        ids=np.array(ids, str),
        features=tuple(features),
        labels=labels if labels is None or labels.dtype.kind == "f" else labels.astype(str),
        groups=first[roles["group"]].to_numpy(str) if roles["group"] in frame else None,
        is_test=(first[options.split] == "test").to_numpy() if options.split else None,
    )
