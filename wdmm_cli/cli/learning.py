"""What the commands that learn have in common."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from wdmm_cli.cli.options import jobs_option, max_points_option, param_option, scheduler_option, seed_option
from wdmm_cli.learners.names import METHODS, SCALES

if TYPE_CHECKING:
    from wdmm_cli.datasets.dataset import Dataset

METHOD_HELP = f"{', '.join(METHODS)}, or LEARNER:METRIC such as krr:hellinger."

_OPTIONS = (
    param_option,
    click.option(
        "--scale",
        type=click.Choice(SCALES, case_sensitive=False),
        default="auto",
        show_default=True,
        help="Standardise the features. auto does so when their spreads differ more than threefold.",
    ),
    click.option(
        "--templates", type=click.IntRange(min=2), metavar="K", help="Measure against K training bags, not all."
    ),
    click.option("--balanced", is_flag=True, help="Count every class alike, however rare."),
    max_points_option,
    seed_option,
    jobs_option,
    scheduler_option,
)


def learning_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds params, max_points, seed and jobs, and the options of a `Method`: scale, templates and balanced."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def quantised(dataset: Dataset, max_points: int | None, jobs: int) -> Dataset:
    if max_points is None:
        return dataset
    from wdmm_cli.pairwise.quantise import quantise

    bags, errors = quantise(dataset.bags, max_points, jobs)
    click.echo(f"Cutting bags to {max_points} weighted centres moves none by more than {errors.max():.3g} in W2.")
    return replace(dataset, bags=bags)
