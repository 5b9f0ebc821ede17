"""A saved model's predictions for a new dataset: their table, what to distrust, and their score if there are labels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from wdmm_cli.bags import BoolArray, FloatArray
from wdmm_cli.datasets.dataset import Dataset, counted, known, listed
from wdmm_cli.learners.model.model import Model

FLAT = 1e-3  # of log-odds or log hazards; where validation showed only luck, calibration leaves about a millionth


def predictions(model: Model, dataset: Dataset, n_jobs: int | None = 1) -> tuple[pd.DataFrame, list[str], list[str]]:
    """A row for each example; warnings; and sentences on how well the predictions match the dataset's labels."""
    outputs = model.scores(dataset, n_jobs)
    table = pd.DataFrame({"bag": dataset.ids} | model.readout.columns(outputs))
    reasons, seen = model.likeness(dataset)
    warnings = _flatness(model, outputs) + doubts(dataset, reasons, "prediction")
    flags = {"unusual": [bool(reason) for reason in reasons], "reason": reasons}
    if dataset.labels is None:
        return table.assign(**flags), warnings, []
    truth = {"label": dataset.labels}
    if dataset.events is not None:
        truth["event"] = pd.Series(dataset.events, dtype="Int64").where(known(dataset.labels))
    if dataset.task != model.readout.task:
        warnings.append(f"The labels are for {dataset.task} and the model for {model.readout.task}, so none is scored.")
        return table.assign(**flags, **truth), warnings, []
    return table.assign(**flags, **truth), warnings, list(_scores(table, dataset, seen))


def doubts(dataset: Dataset, reasons: list[str], about: str) -> list[str]:
    """A warning that names the unusual bags, if there are any."""
    odd = [f"{bag} ({reason})" for bag, reason in zip(dataset.ids, reasons, strict=True) if reason]
    return [f"Do not trust the {about} for {counted(len(odd), 'unusual bag')}: {listed(odd, 5)}."] * bool(odd)


def _flatness(model: Model, outputs: FloatArray) -> list[str]:
    """A warning if the model gives every bag what it would give one of which it knew nothing."""
    neutral = model.joined(1, {part: (np.zeros(1, np.int64), part.bias[None]) for part in model.parts})
    if model.readout.task == "regression" or np.abs(outputs - neutral).max() > FLAT:
        return []
    what = "risks" if model.readout.task == "survival" else "probabilities"
    return [
        f"This model's {what} only put the bags in order. They are nearly the same for every bag, on purpose, "
        "because its training bags could not rule out luck."
    ]


def _scores(table: pd.DataFrame, dataset: Dataset, seen: BoolArray) -> Iterator[str]:
    from wdmm_cli.evaluation.measures import HeldOut
    from wdmm_cli.evaluation.splits import units_of
    from wdmm_cli.evaluation.wording import figures

    assert dataset.labels is not None
    columns, rows = {name: column.to_numpy() for name, column in table.items()}, np.flatnonzero(known(dataset.labels))
    if dataset.task == "classification":
        columns["prediction"] = columns["prediction"].astype(str)
        classes = [name.removeprefix("p_") for name in table if name.startswith("p_")]
        strange = ~np.isin(dataset.labels[rows], classes)
        if strange.any():
            names = listed(np.unique(dataset.labels[rows[strange]]))
            yield f"The model knows the classes {listed(classes)}, so it cannot be scored on {names}."
        rows = rows[~strange]
    if not len(rows):
        return
    kept = {name: getattr(dataset, name) for name in ("labels", "events", "batches")}
    scored = replace(dataset, **{name: values[rows] for name, values in kept.items() if values is not None})
    fold = {name: values[rows] for name, values in columns.items()} | {"bag": np.arange(len(rows))}
    held = HeldOut.of(scored, units_of(dataset)[rows], {0: [fold]})
    within = " within a batch" * (dataset.batches is not None and len(set(dataset.batches[rows])) > 1)
    if (estimate := held.estimate()) is None:
        yield f"No two of these labels can be compared{within}, so there is no score."
        return
    score = figures(held, estimate, held.chance()[held.headline])
    yield f"On {counted(len(rows), 'labelled bag')}{within and ', each compared' + within}, the model has {score}."
    if n_seen := int(seen[rows].sum()):
        yield f"That flatters it: it was trained on at least {n_seen:,} of them. For a fair score, use wdmm evaluate."
