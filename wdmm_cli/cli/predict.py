"""`wdmm predict`: apply a saved model to new bags."""

from __future__ import annotations

from pathlib import Path

import click

from wdmm_cli.cli.options import jobs_option
from wdmm_cli.cli.outputs import protect_inputs
from wdmm_cli.cli.source import Source, dataset_options


@click.command()
@click.argument("model_path", metavar="MODEL", type=click.Path(path_type=Path))
@dataset_options
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), required=True, metavar="FILE.csv", help="The predictions."
)
@jobs_option
def predict(model_path: Path, source: Source, out: Path, jobs: int) -> None:
    """Predict each bag, with class probabilities or a 90% interval.

    Features are matched by name, and files are read as the training files were.

    \b
    Example:
      wdmm predict model.wdmm new-samples/ --out predictions.csv
    """
    import pandas as pd

    from wdmm_cli.datasets.dataset import counted
    from wdmm_cli.learners.model_file import load_model
    from wdmm_cli.learners.predictor import prediction_columns
    from wdmm_cli.storage import write_csv

    protect_inputs(out, source, model_path)
    model = load_model(model_path)
    dataset = source.open(features=model.features, recipe=model.reader)
    predictor, scores = model.predictor, model.scores(dataset.bags, jobs)
    columns = prediction_columns(predictor.predictions(scores), predictor.spread(scores), predictor.classes)
    write_csv(out, pd.DataFrame({"bag": dataset.ids} | columns))
    click.echo(f"Saved {counted(len(scores), 'prediction')} in {out}.")
