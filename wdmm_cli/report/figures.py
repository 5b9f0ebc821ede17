"""Which figures a run has, and what each is drawn from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import pandas as pd
from matplotlib.figure import Figure

from wdmm_cli.plots.comparison import draw_comparison
from wdmm_cli.plots.curves import draw_curves
from wdmm_cli.plots.distances import draw_heat_map, draw_map
from wdmm_cli.plots.populations import draw_populations
from wdmm_cli.plots.predictions import Curve, draw_against_truth, draw_confusion, draw_roc, draw_survival
from wdmm_cli.plots.samples import draw_samples, samples_from
from wdmm_cli.plots.style import BLACK, BLUE, GREY, VERMILION, batch_colours, short
from wdmm_cli.report.curves import RATES, Roc, kaplan_meier, mean_roc, roc, roc_band
from wdmm_cli.report.subject import Subject

NAMES = (
    "curves", "comparison", "predictions", "roc", "survival", "populations", "heat-map", "map", "batches", "samples",
)  # fmt: skip
MOST_CURVES = 10  # classes that each get a ROC curve beside their mean
_RISKS = {"low": BLUE, "high": VERMILION}


def run_figures(subject: Subject) -> Iterator[tuple[str, Figure]]:
    run, tables = subject.run, subject.run.tables
    if (curves := run.summary[run.summary["check"] == ""])["method"].duplicated().any():
        yield "curves", draw_curves(curves, subject.measure, subject.name)
    yield "comparison", draw_comparison(subject.scores, subject.measure, subject.name)
    yield from _prediction_figures(subject) if len(subject.held_out()) else ()
    if "populations" in tables:
        frequencies = subject.labelled("frequencies")
        yield "populations", draw_populations(tables["populations"], frequencies, subject.colours, subject.target)
    distances = subject.labelled("distances")
    yield from overview_figures(distances, run.about["metric"], subject.colours, subject.target)
    if "batch" in (bags := tables.get("bags", pd.DataFrame())):
        batches = distances["bag"].map(bags.set_index("bag")["batch"].astype(str))
        yield (
            "batches",
            draw_map(distances.assign(label=batches), "The same map, by batch", batch_colours(batches), "batch"),
        )
    if "samples" in tables:
        yield "samples", draw_samples(samples_from(tables["samples"]))


def overview_figures(
    distances: pd.DataFrame, metric: str, colours: Mapping[str, str], target: str = "Label"
) -> Iterator[tuple[str, Figure]]:
    yield "heat-map", draw_heat_map(distances, metric, by_class=bool(colours))
    yield "map", draw_map(distances, f"Map of the bags, compared by {metric}", colours, target)


def _prediction_figures(subject: Subject) -> Iterator[tuple[str, Figure]]:
    if subject.task == "regression":
        yield "predictions", draw_against_truth(subject.once_each(), subject.method, subject.target)
    elif subject.task == "survival":
        yield "survival", _survival(subject)
    else:
        yield "predictions", draw_confusion(subject.confusion, subject.method)
        if curves := _roc_curves(subject):
            goal = (
                f"Detecting {subject.named(subject.positive)}"
                if len(subject.colours) == 2
                else "Each class against the rest"
            )
            yield "roc", draw_roc(curves, goal)


def _roc_curves(subject: Subject) -> list[Curve]:
    binary, curves = len(subject.colours) == 2, []

    def by_class(method: str) -> dict[str, Roc]:
        rows, names = subject.held_out(method), [subject.positive] if binary else subject.colours
        return {name: found for name in names if f"p_{name}" in rows and (found := roc(rows, name))}

    def named(method: str) -> str:
        row = subject.scores.loc[method]
        ends = row.reindex(["concordance_low", "concordance_high"]).dropna()
        interval = f" ({ends.iloc[0]:.2f} to {ends.iloc[1]:.2f})" if len(ends) else ""
        return short(method, 36) + (f": AUC {row['auc']:.2f}{interval}" if pd.notna(row.get("auc")) else "")

    if not (own := by_class(subject.method)):
        return []
    mean, colour = mean_roc(list(own.values())), subject.colours[subject.positive] if binary else BLACK
    curves.append(Curve(named(subject.method), colour, RATES, mean.sensitivity, roc_band(mean)))
    if subject.reference and (theirs := by_class(subject.reference)):
        sensitivity = mean_roc(list(theirs.values())).sensitivity
        curves.append(Curve(named(subject.reference), GREY, RATES, sensitivity, dashed=True))
    if 2 < len(subject.colours) <= MOST_CURVES:
        curves += [Curve(short(name), subject.colours[name], RATES, one.sensitivity) for name, one in own.items()]
    return curves


def _survival(subject: Subject) -> Figure:
    curves, groups = [], {}
    for method in filter(None, (subject.method, subject.reference)):
        for risk, rows in subject.once_each(method).groupby("risk_group"):
            x, y, band = kaplan_meier(rows)
            name, colour = f"{str(risk).title()} risk", _RISKS[str(risk)]
            if method == subject.method:
                name += f": {rows['event'].sum():,} events in {len(rows):,}"
                curves.append(Curve(name, colour, x, y, band))
                groups[name] = rows
            else:
                curves.append(Curve(f"{name}, by covariates alone", colour, x, y, dashed=True))
    return draw_survival(curves, groups, f"Held-out risk groups of {short(subject.method)}", subject.target)
