"""`wdmm distances`: the distance between every pair of a dataset's bags."""

from __future__ import annotations

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wdmm_cli.cli.options import CACHE, jobs_option, max_points_option, param_option, scheduler_option, seed_option
from wdmm_cli.cli.source import Source, dataset_options
from wdmm_cli.errors import InputError
from wdmm_cli.metrics.registry import METRICS, make_metric, metric_class

if TYPE_CHECKING:
    from wdmm_cli.bags import Bags
    from wdmm_cli.datasets.dataset import Dataset
    from wdmm_cli.metrics.base import Metric


@click.command()
@click.option(
    "--metric",
    metavar="M",
    default="wasserstein",
    show_default=True,
    help=f"One of {', '.join(METRICS)}; or your own, as module.Class.",
)
@click.option("--p", type=int, metavar="1|2", help="Order of wasserstein or sliced.  [default: 2]")
@click.option("--reg", type=float, metavar="R", help="Weight of the regulariser.  [default: from the data]")
@click.option("--bandwidth", type=float, metavar="S", help="Width of the Gaussian kernel.  [default: from the data]")
@click.option("--location", type=float, metavar="W", help="Weight of the bags' means; 0 compares shapes.  [default: 1]")
@param_option
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.csv|.npy",
    help="Write the matrix, with bags in the order that they first appear.",
)
@max_points_option
@seed_option
@jobs_option
@scheduler_option
@dataset_options
def distances(
    source: Source,
    metric: str,
    params: dict[str, list[Any]],
    out: Path | None,
    max_points: int | None,
    seed: int,
    jobs: int,
    **named: Any,
) -> None:
    """Compute the distance between every pair of bags.

    DATASET is a generated dataset's name or a path to your own data; left out, it is the one generated last.
    Distances are kept in data/cache, so a stopped run goes on where it was, and other commands reuse them.

    \b
    Examples:
      wdmm distances --metric sinkhorn
      wdmm distances cells.csv --bag patient --max-points 500 --out w2.csv
    """
    from wdmm_cli.pairwise.cache import describe
    from wdmm_cli.pairwise.export import check_destination, write_matrix
    from wdmm_cli.pairwise.job import Job

    chosen = _metric(metric, params, named, seed)
    dataset = source.open(labelled=False)
    if out is not None:
        if source.path is not None and out.exists() and out.samefile(source.path):
            raise InputError(f"--out {out} is the dataset itself. Give another name.")
        check_destination(out, len(dataset.bags))
    bags = dataset.bags if max_points is None else _quantised(dataset, max_points, jobs, out)
    job = Job(chosen, bags, bags, jobs, CACHE, dataset.ids)
    click.echo(f"Metric {describe(job.metric)}")
    if out is None:
        for _ in job.panels():
            pass
    else:
        write_matrix(out, dataset.ids.tolist(), job.panels(), job.symmetric)
    click.echo(f"{job.pairs:,} pairs: {job.solved:,} computed, {job.pairs - job.solved:,} from the cache.")
    click.echo("Add --out FILE.csv or FILE.npy to write the matrix." if out is None else f"Wrote {out}")


def _metric(name: str, params: dict[str, list[Any]], named: dict[str, Any], seed: int) -> Metric:
    given = {key: value for key, value in named.items() if value is not None}
    for key, values in params.items():
        if len(values) > 1 or (key in given and given[key] != values[0]):
            raise InputError(f"{key} is given several values, and a matrix has one. Run once for each.")
        given[key] = values[0]
    if any(field.name == "seed" for field in fields(metric_class(name))):
        given.setdefault("seed", seed)
    return make_metric(name, **given)


def _quantised(dataset: Dataset, max_points: int, jobs: int, out: Path | None) -> Bags:
    from wdmm_cli.pairwise.quantise import error_summary, quantise

    bags, errors = quantise(dataset.bags, max_points, jobs)
    click.echo(error_summary(errors, dataset.ids, max_points))
    if out is not None and errors.any():
        import pandas as pd

        from wdmm_cli.storage import write_csv

        path = out.with_name(f"{out.stem}.error-bounds.csv")
        write_csv(path, pd.DataFrame({"bag": dataset.ids, "points": dataset.bags.sizes, "w2_error_bound": errors}))
        click.echo(f"Wrote each bag's bound to {path}")
    return bags
