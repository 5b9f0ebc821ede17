"""A matrix of distances between bags: as a heat map, and as a map."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wdmm_cli.bags import BoolArray, FloatArray
from wdmm_cli.datasets.classes import class_named
from wdmm_cli.plots.style import BLACK, BLUE, add_legend, new_figure, short
from wdmm_cli.plots.svg import Tips

NEIGHBOUR = 3  # a bag's isolation is its distance to the third nearest, so that two stray bags do not hide each other
FEWEST_BAGS = 8  # from which to tell what isolation is usual
MOST_CLASSES = 20  # that are named on a figure
MOST_NAMED = 8  # outliers
_MARKERS = "os^Dv"


def draw_heat_map(table: pd.DataFrame, metric: str, *, by_class: bool) -> Figure:
    """`table` has the columns bag and label, then the matrix; its rows are in order of label."""
    figure, grid = new_figure(size=(5.4, 4.4))
    axes = grid[0, 0]
    image = axes.imshow(_matrix(table), cmap="viridis", interpolation="nearest")
    figure.colorbar(image, label=textwrap.fill(f"Distance between bags, by {metric}", 50), shrink=0.85)
    if by_class and table["label"].nunique() <= 2 * MOST_CLASSES:
        places = pd.Series(range(len(table))).groupby(table["label"].to_numpy(), sort=False)
        axes.set_xticks(places.mean(), map(short, places.mean().index), rotation=45, ha="right")
        axes.set_yticks(places.mean(), map(short, places.mean().index))
        for edge in places.min().iloc[1:] - 0.5:
            axes.axhline(edge, color="white", linewidth=0.7)
            axes.axvline(edge, color="white", linewidth=0.7)
    axes.set(xlabel="Bags, in order of label", ylabel="Bags, in order of label")
    axes.grid(False)
    return figure


def outliers(table: pd.DataFrame) -> BoolArray:
    """The bags whose isolation is far out on a logarithmic scale, and large beside the usual distances too."""
    if len(table) < FEWEST_BAGS:
        return np.zeros(len(table), bool)
    nearest = np.sort(_matrix(table), axis=1)
    isolation, typical = nearest[:, NEIGHBOUR], np.median(nearest[:, 1:])
    low, middle, high = np.quantile(isolation, [0.25, 0.5, 0.75])
    return isolation > (max(2 * middle, typical / 2, high * (high / low) ** 2) if low > 0 else np.inf)


def draw_map(table: pd.DataFrame, title: str, colours: Mapping[Any, str] | None, scale: str = "Label") -> Figure:
    """The plane that keeps the distances best. `colours` are the classes'; `scale` names the labels."""
    far, labels = outliers(table), table["label"]
    (x, y), shares = _plane(_matrix(table), ~far)
    if on_a_line := shares[1] < 0.005:
        y = np.random.default_rng(0).uniform(-1, 1, len(x))
    figure, grid = new_figure(size=(4.6, 4.3))
    axes, keys, size = grid[0, 0], [], 24 if len(table) <= 200 else 10
    if colours:
        for index, (name, colour) in enumerate(colours.items()):
            if (own := (labels == name).to_numpy()).any():
                dots = axes.scatter(x[own], y[own], size, colour, marker=_MARKERS[index % 5], alpha=0.85, linewidths=0)
                keys.append((dots, short(class_named(str(name), short(scale, 12)), 20)))
    elif (values := pd.to_numeric(labels, errors="coerce")).notna().all():
        figure.colorbar(axes.scatter(x, y, size, values, cmap="viridis", linewidths=0), label=short(scale), shrink=0.8)
        labels = values.map("{:.4g}".format)
    else:
        axes.scatter(x, y, size, BLUE, linewidths=0)
    keys = keys if len(keys) <= MOST_CLASSES else []
    if far.any():
        keys.append((axes.scatter(x[far], y[far], 110, facecolors="none", edgecolors=BLACK, linewidths=0.9), "Outlier"))
    _name_dots(axes, table["bag"], x, y, far)
    if keys:
        add_legend(figure, keys, loc="outside lower center", ncols=3, columnspacing=1, handletextpad=0.2)
    described = zip(table["bag"], labels.fillna(""), far, strict=True)
    Tips(
        axes, x, y, (f"{short(bag, 80)}: {short(label, 40)}" + " (outlier)" * int(out) for bag, label, out in described)
    )
    axes.set(xlabel=f"First axis ({shares[0]:.0%} of the spread)", ylabel=f"Second axis ({shares[1]:.0%})")
    axes.set_title(textwrap.fill(title, 48))
    axes.locator_params(nbins=5)
    if on_a_line:
        axes.set(yticks=[], ylabel="Spread at random; there is no second axis")
    else:
        axes.set_aspect("equal", "datalim")
    return figure


def _name_dots(axes: Axes, names: pd.Series, x: FloatArray, y: FloatArray, chosen: BoolArray) -> None:
    """Each name goes towards the middle, and is left out where it would cover another."""
    heights: list[float] = []
    for place in np.flatnonzero(chosen):
        if len(heights) < MOST_NAMED and all(abs(y[place] - height) > np.ptp(y) / 20 for height in heights):
            offset, align = ((-8, 0), "right") if x[place] > (x.min() + x.max()) / 2 else ((8, 0), "left")
            text, dot = short(names.iloc[place]), (x[place], y[place])
            axes.annotate(text, dot, offset, textcoords="offset points", ha=align, va="center", size=7)
            heights.append(y[place])


def _plane(matrix: FloatArray, usual: BoolArray) -> tuple[FloatArray, FloatArray]:
    """Classical scaling of the usual bags, and each axis's share of their spread.

    An outlier would take an axis for itself and squeeze the rest into a dot. So it is projected on their plane, and
    drawn no farther off than its margin.
    """
    squares = ((matrix + matrix.T) / 2)[:, usual] ** 2
    products = squares - squares[usual].mean(axis=0)
    products = -(products - products.mean(axis=1, keepdims=True)) / 2
    spreads, directions = np.linalg.eigh(products[usual])
    spreads, largest = spreads.clip(min=0), [-1, -2 % len(spreads)]
    directions = directions[:, largest] * np.sign(
        directions[:, largest][np.abs(directions[:, largest]).argmax(0), [0, 1]]
    )
    roots = np.sqrt(np.where(spreads[largest] > 1e-9 * spreads[-1], spreads[largest], np.inf))
    places = products @ directions / roots
    reach = 1.3 * np.hypot(*places[usual].T).max()
    places *= np.minimum(1, reach / np.hypot(*places.T).clip(min=1e-300))[:, None]
    return places.T, spreads[largest] / (spreads.sum() or 1)


def _matrix(table: pd.DataFrame) -> FloatArray:
    return table.drop(columns=["bag", "label"]).to_numpy(float)
