"""A matrix of distances between bags: as a heat map, and as a map."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from wdmm_cli.plots.style import class_colour, new_figure, short

_MARKERS = "os^Dv"


def draw_heat_map(table: pd.DataFrame, metric: str, *, by_class: bool) -> Figure:
    """`table` has the columns bag and label, then the matrix; its rows are in order of label."""
    figure, grid = new_figure(size=(5.4, 4.4))
    axes = grid[0, 0]
    figure.colorbar(
        axes.imshow(_matrix(table), cmap="viridis", interpolation="nearest"), label=f"{metric} distance", shrink=0.85
    )
    if by_class:
        places = pd.Series(range(len(table))).groupby(table["label"].to_numpy(), sort=False)
        axes.set_xticks(places.mean(), map(short, places.mean().index), rotation=45, ha="right")
        axes.set_yticks(places.mean(), map(short, places.mean().index))
        for edge in places.min().iloc[1:] - 0.5:
            axes.axhline(edge, color="white", linewidth=0.7)
            axes.axvline(edge, color="white", linewidth=0.7)
    axes.set(xlabel="Bags, in order of label", ylabel="Bags, in order of label")
    axes.grid(False)
    return figure


def draw_map(table: pd.DataFrame, metric: str, *, by_class: bool) -> Figure:
    """The plane that keeps the distances best (classical scaling)."""
    squares = _matrix(table) ** 2
    spreads, axes_2d = np.linalg.eigh(
        -(squares - squares.mean(axis=0) - squares.mean(axis=1)[:, None] + squares.mean()) / 2
    )
    spreads = np.maximum(spreads[[-1, -2 % len(spreads)]], 0)
    x, y = (axes_2d[:, [-1, -2 % len(squares)]] * np.sqrt(spreads)).T
    figure, grid = new_figure(size=(5.4, 4.0))
    axes = grid[0, 0]
    if by_class:
        names = table["label"].unique()
        handles = [
            axes.scatter(
                x[table["label"] == name],
                y[table["label"] == name],
                16,
                class_colour(index),
                marker=_MARKERS[index % 5],
            )
            for index, name in enumerate(names)
        ]
        figure.legend(handles[:20], map(short, names[:20]), loc="outside right center")
    elif (values := pd.to_numeric(table["label"], errors="coerce")).notna().all():
        figure.colorbar(axes.scatter(x, y, 16, values, cmap="viridis"), label="Label")
    else:
        axes.scatter(x, y, 16, class_colour(0))
    axes.set(xlabel="First axis", ylabel="Second axis", title=f"Bags placed by {metric} distance")
    axes.set_aspect("equal", "datalim")
    return figure


def _matrix(table: pd.DataFrame) -> np.ndarray:
    return table.drop(columns=["bag", "label"]).to_numpy(float)
