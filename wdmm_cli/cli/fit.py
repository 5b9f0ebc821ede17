"""`wdmm fit`: train one model on all the bags, and save it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from wdmm_cli.cli.learning import METHOD_HELP, learning_options
from wdmm_cli.cli.measuring import quantised
from wdmm_cli.cli.options import CACHE
from wdmm_cli.cli.outputs import protect_inputs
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
    max_points: int | None,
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
    from wdmm_cli.learners.folds import link
    from wdmm_cli.learners.methods import make_methods
    from wdmm_cli.learners.model import Model
    from wdmm_cli.learners.model_file import save_model
    from wdmm_cli.learners.pool import Pool
    from wdmm_cli.learners.problem import Problem
    from wdmm_cli.learners.target import Target
    from wdmm_cli.learners.training import train

    protect_inputs(out, source)
    (method,) = make_methods([name], params, **options)
    dataset = quantised(source.open(labelled=True), max_points, jobs)
    assert dataset.labels is not None
    bags, target = dataset.bags, Target.of(dataset.labels, regression=dataset.task == "regression")
    problem = Problem(Pool(bags, jobs, CACHE), np.arange(len(bags)), target, link(dataset.groups, bags.digests), seed)
    predictor = train(method, problem)
    model = replace(
        Model.of(predictor, bags, dataset.features, method.name), max_points=max_points, reader=source.recipe()
    )
    save_model(model, out)
    click.echo(predictor.summary or f"Chose {', '.join(f'{key} {value}' for key, value in predictor.params.items())}.")
    if model.templates is None:
        holds = "holds a summary of each template, such as its mean or histogram, which can reveal a small bag; no ids"
    else:
        bags_held = counted(len(model.templates), "bag")
        holds = f"holds the training points of {bags_held}, without ids: share it as you would the data"
    click.echo(f"Saved {out}. It {holds}.")
