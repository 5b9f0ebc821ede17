"""A dataset: bags, and what is known of each."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from wdmm_cli.bags import Bags, BoolArray

Task = Literal["classification", "regression"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    """Bags with their ids, labels and provenance. Each array has one entry per bag."""

    name: str
    bags: Bags
    ids: NDArray[np.str_]
    features: tuple[str, ...]
    labels: NDArray[Any] | None = None  # text for classes, float64 for a regression target
    groups: NDArray[np.str_] | None = None  # bags of one group stay on one side of every split
    is_test: BoolArray | None = None  # a split that came with the data
    train_only: BoolArray | None = None  # bags that a codebook or a reduction was fitted on
    provenance: dict[str, Any] = field(default_factory=dict)  # JSON; has "generator" for a generated dataset
    notes: tuple[str, ...] = ()  # what a reader left out or assumed, for the user to see

    @property
    def task(self) -> Task | None:
        if self.labels is None:
            return None
        return "regression" if self.labels.dtype.kind == "f" else "classification"
