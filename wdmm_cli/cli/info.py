"""`wdmm info`: what was understood of a dataset."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from wdmm_cli.cli.source import Source, dataset_options

if TYPE_CHECKING:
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

    from wdmm_cli.datasets.dataset import listed

    bags, facts = dataset.bags, dataset.provenance
    yield "Bags", f"{len(bags):,}: {listed(dataset.ids, 5)}"
    sizes = f"least {bags.sizes.min():,}, median {np.median(bags.sizes):,.10g}, most {bags.sizes.max():,}"
    yield "Points", f"{bags.sizes.sum():,}; per bag {sizes}"
    if bags.support is not None:
        yield "Support", f"{len(bags.support):,} points that all bags weight"
    yield "Features", f"{len(dataset.features):,}: {listed(dataset.features, 40)}"
    for reason, names in facts.get("left_out", {}).items():
        yield "Left out", f"{listed(names, 40)} ({reason})"
    if columns := facts.get("columns"):
        yield "Roles", ", ".join(f'{role} from "{column}"' for role, column in columns.items())
    if dataset.labels is None:
        yield "Labels", "none"
    elif dataset.task == "regression":
        values = dataset.labels
        yield "Task", "regression"
        yield "Target", f"{values.min():g} to {values.max():g}, mean {values.mean():.4g}, deviation {values.std():.4g}"
    else:
        classes = [f"{name} ({count:,})" for name, count in sorted(Counter(dataset.labels).items())]
        yield "Task", "classification"
        yield "Classes", f"{len(classes):,}: {listed(classes, 40)}"
    if dataset.groups is not None:
        groups = np.unique(dataset.groups)
        yield "Groups", f"{len(groups):,}: {listed(groups, 5)}"
    if dataset.is_test is not None:
        yield "Split", f"{(~dataset.is_test).sum():,} train, {dataset.is_test.sum():,} test"
    if "generator" in facts:
        yield "Made by", ", ".join(f"{key}={value}" for key, value in facts.items())
