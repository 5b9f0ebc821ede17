"""`wdmm explain`: which points and features drove each prediction."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wdmm_cli.cli.learning import trust_option
from wdmm_cli.cli.options import jobs_option, seed_option
from wdmm_cli.cli.outputs import beside, check_output
from wdmm_cli.cli.source import Source, dataset_options

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from wdmm_cli.datasets.dataset import Dataset
    from wdmm_cli.learners.model.explanation.explain import Explanation
    from wdmm_cli.learners.model.model import Model


@click.command()
@click.argument("model_path", metavar="MODEL", type=click.Path(path_type=Path))
@dataset_options
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    metavar="FILE.csv",
    help="The points' scores.",
)
@click.option("--towards", metavar="CLASS", help="Score every point towards this class.  [default: the predicted one]")
@trust_option
@seed_option
@jobs_option
def explain(
    model_path: Path, source: Source, out: Path, towards: str | None, trust: tuple[str, ...], seed: int, jobs: int
) -> None:
    """Name the populations that a model relies on, and score each point.

    A score is how far a class's log-odds, or the predicted number, falls without that point. Beside FILE.csv go the
    populations, FILE-populations.csv; their frequencies in each bag, FILE-bags.csv; each feature's importance,
    FILE-features.csv; and a plot, FILE-plot.png and .pdf.

    \b
    Examples:
      wdmm explain model.wdmm new-samples/ --out points.csv
      wdmm explain model.wdmm cohort/ --towards ill --out points.csv
    """
    from wdmm_cli.datasets.classes import class_named
    from wdmm_cli.datasets.dataset import listed
    from wdmm_cli.evaluation.predictions import doubts
    from wdmm_cli.learners.model.explanation.explain import explain as explained
    from wdmm_cli.learners.model.file import load_model
    from wdmm_cli.storage import write_csv
    from wdmm_cli.transforms.populations.describe import caption, percent

    check_output(out, source, model_path)
    paths = [out, *(beside(out, f"{name}.csv") for name in ("populations", "bags", "features"))]
    for path in paths[1:]:
        check_output(path, source, model_path)
    model = load_model(model_path, trust)
    dataset = source.open(features=model.features, recipe=model.reader)
    found = explained(model, dataset, towards=towards, n_jobs=jobs, seed=seed)
    if model.summary:  # which may be that it found nothing to explain
        click.echo(model.summary)
    for row in found.populations.to_dict("records"):
        click.echo(f"{row['population']}  {caption(row)}")
        side = class_named(row["towards"], _target(model))
        click.echo(
            f"    more of it moves the prediction towards {side}; it is {percent(row['frequency'])} of the average bag"
        )
    if found.populations.empty:
        click.echo(
            "No population stands out: no gate on a few features both holds the points that score highest, and follows "
            "the predictions from bag to bag."
        )
    else:
        click.echo("A model relies on some points even in noise. To test whether they differ, use wdmm compare.")
    for warning in doubts(dataset, model.unusual(dataset), "scores and frequencies"):
        click.echo(warning, err=True)
    for path, table in zip(paths, (found.points, found.populations, found.frequencies, found.features), strict=True):
        write_csv(path, table)
    click.echo(f"Saved {listed([*paths, *_plotted(found, dataset, model, towards, out)])}.")


def _target(model: Model) -> str:
    return (model.reader or {}).get("label") or "label"


def _direction(model: Model, towards: str | None, predictions: NDArray[Any]) -> tuple[list[int], tuple[str, str]]:
    """The sign that puts each bag's scores on one scale, and what the low and the high end of that scale mean."""
    from wdmm_cli.datasets.classes import class_named, is_control
    from wdmm_cli.learners.model.explanation.populations import sides

    names, signs = sorted(sides(model.readout), key=lambda name: not is_control(name)), [1] * len(predictions)
    if model.readout.task != "classification":
        return signs, (f"towards a {names[1]}", f"towards a {names[0]}")
    if len(names) > 2:
        side = class_named(towards, _target(model)) if towards else "the predicted class"
        return signs, (f"against {side}", f"towards {side}")
    low, high = (f"towards {class_named(name, _target(model))}" for name in names)
    return [1 if (towards or str(own)) == names[1] else -1 for own in predictions], (low, high)


def _plotted(found: Explanation, dataset: Dataset, model: Model, towards: str | None, out: Path) -> list[Path]:
    """The figure of the panel with the largest say among those that are there; none for covariates alone."""
    import numpy as np

    from wdmm_cli.datasets.classes import class_named
    from wdmm_cli.plots.explanation import SHOWN, draw_explanation
    from wdmm_cli.plots.style import save_figure, short

    if found.points.empty:
        return []
    panels = (panel for panel in dataset.examples.panels if len(panel.owners))
    panel = max(panels, key=lambda one: one.name == model.leading[0].panel)
    points, features = (
        table[table["panel"].fillna("") == panel.name] if "panel" in table else table
        for table in (found.points, found.features)
    )
    shown, features = panel.owners[:SHOWN], features.sort_index().reset_index(drop=True)
    bags, (signs, ends) = panel.bags[:SHOWN], _direction(model, towards, found.predictions[shown])
    scores = points["score"].to_numpy()[: bags.sizes.sum()] * np.repeat(signs, bags.sizes)
    said = (
        f"{one:.4g}" if isinstance(one, float) else class_named(str(one), _target(model))
        for one in found.predictions[shown]
    )
    titles = [f"{short(bag)}: predicted {short(one)}" for bag, one in zip(dataset.ids[shown], said, strict=True)]
    figure = draw_explanation(bags, titles, scores, ends, features, len(panel.owners))
    return save_figure(figure, beside(out, "plot"))[:1]
