"""`wdmm fit`: train one model on all the bags, and save it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from wdmm_cli.cli.learning import METHOD_HELP, learning_options
from wdmm_cli.cli.options import CACHE
from wdmm_cli.cli.outputs import check_output
from wdmm_cli.cli.source import Source, dataset_options


@click.command()
@dataset_options
@click.option("--method", "name", default="auto", show_default=True, metavar="NAME", help=METHOD_HELP)
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), required=True, metavar="MODEL", help="The model file."
)
@learning_options
def fit(
    source: Source,
    name: str,
    out: Path,
    params: dict[str, list[Any]],
    seed: int,
    jobs: int,
    **options: Any,
) -> None:
    """Train a model on every bag, for `predict` and `explain`.

    How well it will do is for `wdmm evaluate` to say, with the same options.

    \b
    Example:
      wdmm fit samples/ --labels patients.csv --label diagnosis --group patient --out model.wdmm
    """
    import numpy as np

    from wdmm_cli.datasets.dataset import counted
    from wdmm_cli.learners.measuring.cohort import Cohort
    from wdmm_cli.learners.measuring.covariates import COVARIATES
    from wdmm_cli.learners.model.file import save_model
    from wdmm_cli.learners.selection.findings import compared_by
    from wdmm_cli.learners.selection.folds import link, refuse_confounded
    from wdmm_cli.learners.selection.methods import make_methods
    from wdmm_cli.learners.selection.training import train
    from wdmm_cli.learners.tasks.registry import make_task

    check_output(out, source, kind="model")
    (method,) = make_methods([name], params, **options)
    dataset = source.open(labelled=True)
    assert dataset.labels is not None
    refuse_confounded(dataset.labels, dataset.batches)
    cohort, everyone = Cohort.of(dataset.examples, jobs, CACHE), np.arange(len(dataset.ids))
    units = link(dataset.groups, *dataset.examples.twins)
    known: dict[str, Any] = {"events": dataset.events, "batches": dataset.batches, "class_weight": method.class_weight}
    model = train(method, cohort, everyone, make_task(dataset.task, dataset.labels, units, **known), seed)
    model = replace(model.standing_alone(cohort, everyone, units), reader=source.recipe())
    save_model(model, out)
    for part, member in () if model.summary else model.members:
        chosen = ", ".join(f"{key} {value}" for key, value in member.params.items())
        where = f"In panel {part.panel}, the" if part.panel not in ("", COVARIATES) else "The"
        click.echo(f"{where} model compares bags by {compared_by(member.params)}.")
        click.echo(f"    Its settings, which the manual's glossary explains: {chosen}.")
    if model.summary:
        click.echo(model.summary)
    if held := sum(len(part.stored.templates or ()) for part in model.parts):
        holds = f"holds the training points of {counted(held, 'bag')}, without ids: share it as you would the data"
    else:
        holds = "holds summaries of training bags, such as means and quantiles, which can reveal a small bag; no ids"
    click.echo(f"Saved {out}. It {holds}.")
