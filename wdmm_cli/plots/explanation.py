"""The points and features that drove some predictions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from wdmm_cli.bags import Bags, FloatArray
from wdmm_cli.plots.style import GREY, new_figure, short

SHOWN = 6  # bags
MOST_FEATURES = 15
MOST_POINTS = 20_000


def draw_explanation(
    bags: Bags, titles: Sequence[str], scores: FloatArray, ends: tuple[str, str], importances: pd.DataFrame, n_bags: int
) -> Figure:
    """The features' importances, then the first `bags` of `n_bags` on the two most important, coloured by score.

    The bags share one scale of colours, whose low and high `ends` are named.
    """
    columns, lines = min(3, len(bags)), -(-len(bags) // 3)
    figure, grid = new_figure(lines, columns + 1, (3.6 + 2.4 * columns, 0.5 + 2.5 * lines))
    ranked = importances.sort_values("importance", ascending=False).head(MOST_FEATURES)
    grid[0, 0].barh(
        range(len(ranked)), ranked["importance"], color=GREY, tick_label=list(map(short, ranked["feature"]))
    )
    grid[0, 0].set(xlabel="Mean change in the prediction", title="Feature importance")
    grid[0, 0].invert_yaxis()
    grid[0, 0].xaxis.set_major_formatter("{x:g}")  # a common power of ten would be written over the label
    grid[0, 0].locator_params("x", nbins=3)
    panels, names = list(grid[:, 1:].flat), [*map(short, ranked["feature"]), "Score"]
    for axes in (*grid[1:, 0], *panels[len(bags) :]):
        axes.set_axis_off()
    # One point has less say in a larger bag.
    usual = round(float(np.median(bags.sizes)))
    scores = scores * np.repeat(bags.sizes / usual, bags.sizes)
    limit = np.abs(scores).max() or 1
    for index, (axes, title, own) in enumerate(zip(panels, titles, bags.split(scores), strict=False)):
        order = np.argsort(np.abs(own))  # the strongest are drawn last, and always
        order = order[:: -max(1, len(order) // MOST_POINTS)][::-1]
        shown = np.column_stack((bags[index][:, ranked.index[:2]], own))[order]
        dots = axes.scatter(
            *shown[:, :2].T, 24 if len(own) < 200 else 6, own[order], cmap="RdBu_r", vmin=-limit, vmax=limit,
            edgecolors="#999999", linewidths=0.3 if len(own) < 2000 else 0, rasterized=True,
        )  # fmt: skip
        axes.set(xlabel=names[0], ylabel=names[1], title=title)
        if index:
            axes.sharex(panels[0])
            axes.sharey(panels[0])
            axes.autoscale()
    scale = "Score" + f", as in a bag of {usual:,} points" * bool(np.ptp(bags.sizes))
    low, high = (short(end, 36) for end in ends)
    figure.colorbar(dots, ax=panels, label=f"{scale}\nBlue: {low}\nRed: {high}", aspect=20 * lines)
    if n_bags > len(bags):
        figure.suptitle(f"The first {len(bags)} of {n_bags:,} bags")
    return figure
