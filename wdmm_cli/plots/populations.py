"""Each population's frequency in each bag, against the bag's label."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from wdmm_cli.plots.style import BLACK, BLUE, GREY, class_colours, new_figure, short
from wdmm_cli.plots.svg import Tips

SHOWN = 4


def draw_populations(
    populations: pd.DataFrame, frequencies: pd.DataFrame, colours: Mapping[Any, str] | None = None, target: str = ""
) -> Figure:
    """A panel for each of the first few populations, from the two tables of a comparison or of a run."""
    rows = populations.head(SHOWN).to_dict("records")
    columns, lines = min(2, len(rows) or 1), -(-(len(rows) or 1) // 2)
    figure, grid = new_figure(lines, columns, (2.4 + 1.5 * columns, 0.3 + 3 * lines))
    colours = colours or ({} if frequencies["label"].dtype.kind == "f" else class_colours(frequencies["label"]))
    for axes, row in zip(grid.flat, rows, strict=False):
        _draw_frequencies(axes, frequencies[frequencies["population"] == row["population"]], colours)
        axes.set_title(_title(row, len(rows) > 1, 32 if columns > 1 else 46), fontsize=8.5)
        axes.set_xlabel(short(target))
    for axes in grid[:, 0]:
        axes.set_ylabel("Share of the sample (%)")
    if rows and colours:
        dot = Line2D([], [], color=GREY, marker="o", linestyle="", label="One sample")
        bar = Line2D([], [], color=BLACK, linewidth=1, label="Mean of the class")
        figure.legend(handles=[dot, bar], loc="outside lower center", ncols=2)
    for axes in grid.flat[len(rows) :]:
        axes.set_axis_off()
    return figure


def _title(row: Mapping[Any, Any], numbered: bool, width: int) -> str:
    """The population's description, with each condition whole on one line, and its p-value if it has one."""
    lines = [f"{row['population']}: " * numbered + "Points with" + " roughly" * (row["kind"] != "gate")]
    for condition in short(row["description"], 200).replace(", ", ",\n").splitlines():
        if len(lines[-1]) + len(condition) < width:
            lines[-1] += f" {condition}"
        else:
            lines.append(short(condition, width))
    if p_value := row.get("p_adjusted"):
        lines.append(f"Adjusted p = {p_value:.2g}" + " (could be luck)" * (p_value > 0.05))
    return "\n".join(lines)


def _draw_frequencies(axes: Axes, rows: pd.DataFrame, colours: Mapping[Any, str]) -> None:
    """A dot for each bag: in a strip for its class, with a bar at the mean; or at its number."""
    x, shares = rows["label"], 100 * rows["frequency"]
    if colours:
        classes = [name for name in colours if (rows["label"] == name).any()]
        codes = pd.Index(classes).get_indexer(pd.Index(rows["label"]))
        x, places = codes + np.random.default_rng(0).uniform(-0.2, 0.2, len(codes)), np.arange(len(classes))
        axes.hlines(shares.groupby(codes).mean(), places - 0.3, places + 0.3, BLACK, linewidths=1)
        names = list(map(short, classes))
        axes.set_xticks(places, names, rotation=90 * (len(names) * max(map(len, names)) > 24))
        axes.set_xlim(-0.6, len(classes) - 0.4)
    axes.scatter(x, shares, 16, list(rows["label"].map(colours)) if colours else BLUE, alpha=0.85, linewidths=0)
    Tips(axes, x, shares, (f"{short(bag, 80)}: {share:.3g}%" for bag, share in zip(rows["bag"], shares, strict=True)))
