"""Methods side by side."""

from __future__ import annotations

from collections.abc import Callable

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wdmm_cli.plots.curves import AXIS_LABELS, heading, shown
from wdmm_cli.plots.style import GREY, method_colour, method_label, new_figure, short


def draw_methods(axes: Axes, summary: pd.DataFrame, measure: str, label: Callable[[str], str] = method_label) -> None:
    """A point and interval for each row's method."""
    for place, (_, row) in enumerate(summary.iterrows()):
        mean, low, high = (shown(measure, row[name]) for name in (measure, "low", "high"))
        axes.plot([low, high], [place, place], color=method_colour(row["method"]))
        axes.plot(mean, place, "o", color=method_colour(row["method"]), markersize=5)
        text = f"{mean:.1f}" if "accuracy" in measure else f"{mean:.3g}"
        axes.annotate(text, (mean, place), xytext=(0, 4), textcoords="offset points", ha="center", fontsize=7)
    axes.set_yticks(range(len(summary)), [label(name) for name in summary["method"]])
    axes.set(xlabel=AXIS_LABELS[measure], ylim=(len(summary) - 0.5, -0.7))
    axes.margins(x=0.1)


def draw_comparison(summary: pd.DataFrame, measure: str, title: str) -> Figure:
    figure, grid = new_figure(size=(4.6, 1.2 + 0.32 * len(summary)))
    draw_methods(grid[0, 0], summary, measure, lambda name: short(name, 36))
    chance = shown(measure, summary[f"chance_{measure}"].iloc[0])
    grid[0, 0].axvline(chance, color=GREY, linestyle=":", label="Chance", zorder=1)
    for value in grid[0, 0].texts:  # or the line of chance could run through it
        value.set(bbox={"facecolor": "white", "linewidth": 0, "pad": 0.5}, zorder=1.5)
    figure.legend(loc="outside lower right")
    figure.suptitle(heading(short(title)), fontsize=10)
    return figure
