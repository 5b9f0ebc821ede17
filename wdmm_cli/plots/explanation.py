"""The points and features that drove some predictions."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

from wdmm_cli.bags import Bags, FloatArray
from wdmm_cli.plots.style import BLUE, new_figure, short

SHOWN = 5  # bags
MOST_FEATURES = 15
MOST_POINTS = 20_000


def draw_explanation(
    bags: Bags, ids: NDArray[Any], predictions: NDArray[Any], scores: FloatArray, importances: pd.DataFrame
) -> Figure:
    """The features' importances, then each bag on the two most important, with its points coloured by score."""
    columns = min(3, len(bags) + 1)
    figure, grid = new_figure(-(-(len(bags) + 1) // columns), columns)
    ranked = importances.sort_values("importance", ascending=False).head(MOST_FEATURES)
    grid[0, 0].barh(
        range(len(ranked)), ranked["importance"], color=BLUE, tick_label=list(map(short, ranked["feature"]))
    )
    grid[0, 0].set(xlabel="Mean change in the prediction", title="Feature importance")
    grid[0, 0].invert_yaxis()
    for index, axes in enumerate(grid.flat[1:]):
        if index >= len(bags):
            axes.set_axis_off()
            continue
        own = bags.split(scores)[index]
        order = np.argsort(np.abs(own))  # the strongest are drawn last, and always
        order = order[:: -max(1, len(order) // MOST_POINTS)][::-1]
        limit, shown = np.abs(own).max() or 1, np.column_stack((bags[index][:, ranked.index[:2]], own))[order]
        dots = axes.scatter(
            *shown[:, :2].T, 24 if len(own) < 200 else 6, own[order], cmap="RdBu_r", vmin=-limit, vmax=limit,
            edgecolors="#999999", linewidths=0.3 if len(own) < 2000 else 0, rasterized=True,
        )  # fmt: skip
        figure.colorbar(dots, label="Score")
        names, predicted = [*map(short, ranked["feature"]), "Score"], predictions[index]
        verdict = f"{predicted:.4g}" if isinstance(predicted, float) else short(predicted)
        axes.set(xlabel=names[0], ylabel=names[1], title=f"{short(ids[index])}: {verdict}")
    return figure
