"""`wdmm info`: what was understood of a dataset."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from wdmm_cli.cli.source import Source, dataset_options

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from wdmm_cli.datasets.dataset import Dataset


@click.command()
@dataset_options
def info(source: Source) -> None:
    """Show what is understood of DATASET: bags, features, classes.

    DATASET is a file, a folder or a generated dataset's name; left out, it is the one generated last.

    \b
    Example:
      wdmm info samples/ --labels patients.csv --label diagnosis
    """
    for heading, text in _facts(source.open()):
        click.echo(f"  {heading:<10}{text}")


def _facts(dataset: Dataset) -> Iterator[tuple[str, str]]:
    import numpy as np

    from wdmm_cli.bags import numbered
    from wdmm_cli.datasets.dataset import counts_categories, listed

    panels, facts = dataset.examples.panels, dataset.provenance
    yield "Examples" if panels[0].name else "Bags", f"{len(dataset.ids):,}: {listed(dataset.ids, 5)}"
    for panel in panels:
        bags = panel.bags
        if panel.name:
            yield "Panel", f"{panel.name}, in {len(bags):,} of the examples"
        sizes = f"least {bags.sizes.min():,}, median {np.median(bags.sizes):,.10g}, most {bags.sizes.max():,}"
        if counts_categories(bags):
            yield "Counts", f"in {bags.n_features:,} categories; those present in a bag: {sizes}"
        else:
            yield "Points", f"{bags.sizes.sum():,}; per bag {sizes}"
            if bags.support is not None:
                yield "Support", f"{len(bags.support):,} points that all bags weight"
        yield "Features", f"{bags.n_features:,}: {listed(bags.features or numbered(bags.n_features), 40)}"
    for reason, names in facts.get("left_out", {}).items():
        yield "Left out", f"{listed(names, 40)} ({reason})"
    if columns := facts.get("columns"):
        yield "Roles", ", ".join(f'{role} from "{column}"' for role, column in columns.items())
    if facts.get("join"):
        sheet, key = facts["join"]
        yield "Sheet", f'{sheet}, joined on its column "{key}"' if key else f"{sheet}, joined by position"
    for name, values in dataset.examples.covariates.items():
        yield "Covariate", f"{name}: {_range(values)}"
    if dataset.facts:
        yield "Facts", f"{listed(dataset.facts, 40)} (no model sees these)"
    if dataset.labels is None:
        yield "Labels", "none"
    elif dataset.events is not None:
        yield "Task", "survival"
        yield "Times", _range(dataset.labels)
        yield "Events", f"{dataset.events.sum():,} seen, {(~dataset.events).sum():,} censored"
    elif dataset.task == "regression":
        values = dataset.labels
        yield "Task", "regression"
        yield "Target", f"{values.min():g} to {values.max():g}, mean {values.mean():.4g}, deviation {values.std():.4g}"
    else:
        yield "Task", "classification"
        yield "Classes", f"{len(set(dataset.labels)):,}: {_range(dataset.labels)}"
    if dataset.groups is not None:
        groups = np.unique(dataset.groups)
        yield "Groups", f"{len(groups):,}: {listed(groups, 5)}"
    if dataset.batches is not None:
        yield "Batches", f"{len(set(dataset.batches)):,}: {_range(dataset.batches)}"
    if dataset.is_test is not None:
        yield "Split", f"{(~dataset.is_test).sum():,} train, {dataset.is_test.sum():,} test"
    if "generator" in facts:
        yield "Made by", ", ".join(f"{key}={value}" for key, value in facts.items())


def _range(values: NDArray[Any]) -> str:
    """The ends of some numbers, or the counts of some categories, and how many bags have neither."""
    from wdmm_cli.datasets.dataset import known, listed

    there = values[known(values)]
    if values.dtype.kind == "f":
        text = f"{there.min():g} to {there.max():g}"
    else:
        text = listed((f"{name} ({count:,})" for name, count in sorted(Counter(there).items())), 40)
    return text if len(there) == len(values) else f"{text}; not known for {len(values) - len(there):,}"
