"""A dataset: bags, and what is known of each."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from wdmm_cli.bags import Bags, BoolArray, IntArray, numbered
from wdmm_cli.examples import Examples, Facts

Task = Literal["classification", "regression", "survival"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    """Examples with their ids, labels and provenance. Each array has one entry per example.

    Only new bags that are read for a saved model may have gaps among their labels.
    """

    name: str
    examples: Examples
    ids: NDArray[np.str_]
    labels: NDArray[Any] | None = None  # text for classes, float64 for a regression target or a time
    events: BoolArray | None = None  # for survival: whether the event was seen at that time
    groups: NDArray[np.str_] | None = None  # bags of one group stay on one side of every split
    batches: NDArray[np.str_] | None = None
    facts: Facts = field(default_factory=dict)  # what else the files say of each example; no model sees it
    is_test: BoolArray | None = None  # a split that came with the data
    train_only: BoolArray | None = None  # bags that a codebook or a reduction was fitted on
    provenance: dict[str, Any] = field(default_factory=dict)  # JSON; has "generator" for a generated dataset
    notes: tuple[str, ...] = ()  # what a reader left out or assumed, for the user to see
    point_numbers: IntArray | None = None  # if points were dropped: each stacked point's place in its bag, from 0

    @property
    def bags(self) -> Bags:
        return self.examples.bags

    @property
    def features(self) -> tuple[str, ...]:
        return self.bags.features or numbered(self.bags.n_features)

    def mapped(self, change: Callable[[Bags], Bags]) -> Dataset:
        """This dataset with each panel's bags changed."""
        return replace(self, examples=self.examples.mapped(change))

    @property
    def task(self) -> Task | None:
        if self.labels is None:
            return None
        if self.events is not None:
            return "survival"
        return "regression" if self.labels.dtype.kind == "f" else "classification"

    @property
    def target(self) -> str:
        """The name of the labels' column."""
        return self.provenance.get("columns", {}).get("label", "label")

    def summary(self) -> str:
        """One line on its size and task."""
        panels = [panel for panel in self.examples.panels if len(panel.bags)]
        sizes = np.concatenate([panel.bags.sizes for panel in panels])
        points = counted(sizes[0], "point") if np.ptp(sizes) == 0 else f"{sizes.min():,} to {sizes.max():,} points"
        if all(counts_categories(panel.bags) for panel in panels):
            points = f"counts in {sum(panel.bags.n_features for panel in panels):,} categories"
        parts = [f"{counted(len(sizes), 'bag')} of {points}"]
        if panels[0].name:
            parts += [f"{counted(len(self.ids), 'example')} in {counted(len(panels), 'panel')}"]
        parts.append(counted(sum(panel.bags.n_features for panel in panels), "feature"))
        if self.examples.covariates:
            parts.append(counted(len(self.examples.covariates), "covariate"))
        if self.events is not None:
            parts.append(f"survival with {counted(self.events.sum(), 'event')}")
        elif self.labels is not None:
            classes = counted(len(np.unique(self.labels[known(self.labels)])), "class", "classes")
            parts.append("regression" if self.task == "regression" else classes)
        if self.groups is not None:
            parts.append(counted(len(np.unique(self.groups)), "group"))
        if self.batches is not None:
            parts.append(counted(len(np.unique(self.batches)), "batch", "batches"))
        return ", ".join(parts)


def counts_categories(bags: Bags) -> bool:
    """Whether the bags are histograms with a bin for each feature, whose points are categories and not measurements."""
    support = bags.support
    return support is not None and bool(1 < bags.n_features == np.count_nonzero(support) == support.trace())


def known(values: NDArray[Any]) -> BoolArray:
    """Which bags have a value. A gap is NaN among numbers, and empty among texts."""
    return ~np.isnan(values) if values.dtype.kind == "f" else values != ""


def counted(count: Any, noun: str, plural: str | None = None) -> str:
    """A number with its noun, such as "1 bag" or "4,485 bags"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Iterable[Any], most: int = 8) -> str:
    """The first few names, and how many more there are."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")
