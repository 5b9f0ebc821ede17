"""Held-out predictions against the truth."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from wdmm_cli.plots.style import GREY, method_colour, method_label, new_figure, short


def draw_confusion(predictions: pd.DataFrame, method: str) -> Figure:
    classes = sorted({*predictions["label"], *predictions["prediction"]})
    shares = pd.crosstab(predictions["label"], predictions["prediction"], normalize="index")
    values = 100 * shares.reindex(index=classes, columns=classes, fill_value=0).to_numpy()
    side = min(2.6 + 0.3 * len(classes), 12)
    figure, grid = new_figure(size=(side + 1, side))
    axes = grid[0, 0]
    figure.colorbar(
        axes.imshow(values, cmap="Blues", vmin=0, vmax=100), label="Share of the true class (%)", shrink=0.8
    )
    for (row, column), value in np.ndenumerate(values) if len(classes) <= 20 else ():
        axes.text(
            column, row, f"{value:.0f}", ha="center", va="center", color="white" if value > 55 else "black", size=8
        )
    axes.set_xticks(range(len(classes)), map(short, classes), rotation=45, ha="right")
    axes.set_yticks(range(len(classes)), map(short, classes))
    axes.set(xlabel="Predicted", ylabel="True", title=method_label(method))
    axes.grid(False)
    return figure


def draw_against_truth(predictions: pd.DataFrame, method: str) -> Figure:
    """Each bag's mean prediction over the trials that held it out."""
    means = predictions[["label", "prediction"]].astype(float).groupby(predictions["bag"]).mean()
    figure, grid = new_figure(size=(4, 3.8))
    axes, middle = grid[0, 0], means["label"].mean()
    axes.scatter(means["label"], means["prediction"], s=12, alpha=0.6, linewidths=0, color=method_colour(method))
    axes.axline((middle, middle), slope=1, color=GREY, linestyle=":")
    axes.set(xlabel="True", ylabel="Predicted", title=method_label(method))
    return figure
