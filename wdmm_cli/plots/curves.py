"""A measure against the number of training bags, or of points in a bag."""

from __future__ import annotations

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wdmm_cli.plots.style import GREY, method_colour, method_label, new_figure, short

AXIS_LABELS = {
    "accuracy": "Accuracy (%)",
    "balanced_accuracy": "Mean class accuracy (%)",
    "rmse": "RMSE",
    "c_index": "C-index",
    "n_train": "Training bags n",
    "bag_size": "Points per bag N",
}


def shown(measure: str, values: Any) -> Any:
    return 100 * values if "accuracy" in measure else values


def draw_lines(axes: Axes, summary: pd.DataFrame, x: str, measure: str) -> None:
    """A line and band per method, from rows with the measure and the `low` and `high` ends of its interval."""
    for method, rows in summary.sort_values(x, kind="stable").groupby("method", sort=False):
        name = str(method)
        variant = name.endswith(("-squared", "-located"))
        style: dict[str, Any] = {"linestyle": "--", "markerfacecolor": "white"} if variant else {}
        axes.plot(
            rows[x],
            shown(measure, rows[measure]),
            marker="o",
            color=method_colour(name),
            label=method_label(name),
            **style,
        )
        low, high = shown(measure, rows["low"]), shown(measure, rows["high"])
        axes.fill_between(rows[x], low, high, color=method_colour(name), alpha=0.13, linewidth=0)
    ticks = sorted(summary[x].unique())
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.minorticks_off()
    axes.set(xlabel=AXIS_LABELS[x], ylabel=AXIS_LABELS[measure])


def legend_below(figure: Figure, columns: int = 4) -> None:
    entries = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=columns)


def heading(name: str) -> str:
    """Over the scores on a dataset, which may have no name."""
    return f"{short(name, 32)}: mean scores with 95% intervals" if name else "Mean scores with 95% intervals"


def draw_curves(summary: pd.DataFrame, measure: str, title: str) -> Figure:
    """Against n for each bag size, and against N for the largest n: whichever of those vary."""
    panels = []
    if summary["n_train"].nunique() > 1:
        panels += [(rows, "n_train", f"N = {size} points per bag") for size, rows in summary.groupby("bag_size")]
    if summary["bag_size"].nunique() > 1:
        largest = summary.groupby(["bag_size", "method"], sort=False).tail(1)
        panels.append((largest, "bag_size", f"n = {largest['n_train'].max()} training bags"))
    figure, grid = new_figure(1, len(panels), (max(5.5, 3.3 * len(panels)), 3.6))
    for axes, (rows, x, subtitle) in zip(grid[0], panels, strict=True):
        draw_lines(axes, rows, x, measure)
        chance = rows.groupby(x)[f"chance_{measure}"].first()
        axes.plot(chance.index, shown(measure, chance), color=GREY, linestyle=":", label="Chance")
        axes.set_title(subtitle)
        if axes is not grid[0, 0]:
            axes.sharey(grid[0, 0])
    grid[0, 0].autoscale(axis="y")
    figure.suptitle(heading(title))
    legend_below(figure)
    return figure
