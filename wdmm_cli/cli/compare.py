"""`wdmm compare`: do the classes differ, and in which points?"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from wdmm_cli.cli.measuring import chosen_metric
from wdmm_cli.cli.options import CACHE, jobs_option, param_option, seed_option
from wdmm_cli.cli.outputs import beside, check_output
from wdmm_cli.cli.source import Source, dataset_options
from wdmm_cli.errors import InputError


@click.command()
@dataset_options
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.csv",
    help="The overall test and the populations.",
)
@click.option(
    "--permutations",
    type=click.IntRange(min=1),
    default=999,
    show_default=True,
    metavar="N",
    help="Shuffles of the labels, from which the p-values come.",
)
@click.option("--metric", metavar="M", help="Distance of the overall test.  [default: sliced, on scaled features]")
@param_option
@click.option(
    "--max-points",
    type=click.IntRange(min=1),
    metavar="N",
    help="In the overall test, replace each larger bag by N weighted centres.",
)
@seed_option
@jobs_option
def compare(
    source: Source,
    out: Path | None,
    permutations: int,
    metric: str | None,
    params: dict[str, list[Any]],
    max_points: int | None,
    seed: int,
    jobs: int,
) -> None:
    """Test whether bags differ by label, and find the populations of points that do.

    The test allows for --group, --batch and --covariates. If a group holds several labels, as in before and after, it
    is compared with itself. Beside FILE.csv go each population's frequency in each bag, FILE-bags.csv, and a plot of
    those that are printed, FILE-plot.png and .pdf.

    \b
    Examples:
      wdmm compare samples/ --labels sheet.csv --batch day --out differences.csv
      wdmm compare cells.csv --bag sample --label visit --group patient --out differences.csv
    """
    from wdmm_cli.evaluation.comparison.compare import compare as compared
    from wdmm_cli.evaluation.comparison.wording import findings, noteworthy
    from wdmm_cli.storage import write_csv

    if params and metric is None:
        raise InputError("--param sets a parameter of the metric. Name one with --metric.")
    chosen = None if metric is None else chosen_metric(metric, params, {}, seed)
    check_output(out, source)
    check_output(out and beside(out, "bags.csv"), source)
    dataset = source.open(labelled=True)
    found = compared(
        dataset,
        metric=chosen,
        max_points=max_points,
        n_shuffles=permutations,
        random_state=seed,
        n_jobs=jobs,
        cache=CACHE,
    )
    click.echo("\n".join([found.summary, *findings(found, dataset.target)]))
    if out is None:
        click.echo("Add --out FILE.csv to write the populations and their frequencies.")
        return
    from wdmm_cli.plots.populations import draw_populations
    from wdmm_cli.plots.style import save_figure

    write_csv(out, found.populations)
    write_csv(beside(out, "bags.csv"), found.frequencies)
    figure = draw_populations(noteworthy(found), found.frequencies, target=dataset.target)
    click.echo(f"Saved {out}, {beside(out, 'bags.csv')} and {save_figure(figure, beside(out, 'plot'))[0]}.")
