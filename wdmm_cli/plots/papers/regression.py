"""The figures for Distribution Regression with Sliced Wasserstein Kernels."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wdmm_cli.plots.curves import AXIS_LABELS, legend_below, shown
from wdmm_cli.plots.style import GREEN, GREY, method_colour, method_label, new_figure


def draw_modes(summary: pd.DataFrame) -> Figure:
    figure, grid = new_figure(2, 2, (8.4, 6))
    for axes, (name, rows) in zip(grid.flat, summary.groupby("dataset", sort=False), strict=True):
        most, n_features = (int(part[2:]) for part in str(name).split()[1:])
        rows = rows.sort_values(["n_train", "bag_size"], kind="stable")
        _draw_grouped(
            axes, rows, "T = " + rows["n_train"].astype(str) + "\nn = " + rows["bag_size"].astype(str), "rmse"
        )
        axes.axhline(np.sqrt((most**2 - 1) / 12), color=GREY, linestyle=":", label="Always guessing the middle")
        axes.set_title(f"Up to {most} modes in {n_features}-D")
    legend_below(figure, 5)
    return figure


def draw_images(summary: pd.DataFrame) -> Figure:
    figure, grid = new_figure(1, 2, (9.4, 3.9))
    parts = summary["dataset"].str.partition(" ")
    for axes, (name, rows) in zip(grid[0], summary.groupby(parts[0], sort=False), strict=True):
        angles = parts[2][rows.index]
        _draw_grouped(axes, rows, ("Rotated " + angles + "\nand moved").where(angles != "", "Plain"), "accuracy")
        axes.set_title(str(name).title().replace("Mnist", "MNIST"))
    legend_below(figure, 7)
    return figure


def draw_rates(summary: pd.DataFrame) -> Figure:
    figure, grid = new_figure(1, 2, (8, 3.6))
    rate = summary["n_train"] ** -0.5 + summary["bag_size"] ** -0.25
    bound = rate * (summary["rmse"] ** 2 / rate)[summary["method"] == "stated λ"].max()
    sweeps = (("n_train", "bag_size", "Training bags T", "n"), ("bag_size", "n_train", "Points per bag n", "T"))
    for axes, (x, fixed, label, symbol) in zip(grid[0], sweeps, strict=True):
        sweep = summary[summary[fixed] == summary[fixed].max()].sort_values(x, kind="stable")
        for style, (method, rows) in zip(("-o", "--s"), sweep.groupby("method"), strict=True):
            axes.loglog(rows[x], rows["rmse"] ** 2, style, color=GREEN, label=f"Sliced W2, {method}")
            axes.fill_between(
                rows[x],
                rows["low"].clip(rows["rmse"] / 3) ** 2,
                rows["high"] ** 2,
                color=GREEN,
                alpha=0.13,
                linewidth=0,
            )
        axes.plot(sweep[x], bound[sweep.index], ":", color=GREY, label="C (1/√T + 1/⁴√n), with the least C that bounds")
        axes.set_xticks(sweep[x].unique(), [f"{tick:,}" for tick in sweep[x].unique()])
        axes.minorticks_off()
        axes.set(xlabel=label, ylabel="Excess risk", title=f"{symbol} = {summary[fixed].max():,}")
    legend_below(figure)
    return figure


def _draw_grouped(axes: Axes, summary: pd.DataFrame, settings: pd.Series, measure: str) -> None:
    """For each setting, the methods side by side."""
    places, names = pd.factorize(settings)
    methods = summary["method"].unique()
    for index, method in enumerate(methods):
        chosen = (summary["method"] == method).to_numpy()
        mean, low, high = (shown(measure, summary[name][chosen]) for name in (measure, "low", "high"))
        x = places[chosen] + 0.11 * (index - (len(methods) - 1) / 2)
        marker = "os^Dv<>"[index % 7]
        axes.errorbar(
            x,
            mean,
            (mean - low, high - mean),
            fmt=marker,
            color=method_colour(method),
            label=method_label(method),
            elinewidth=1,
        )
    axes.set_xticks(range(len(names)), names)
    axes.set(ylabel=AXIS_LABELS[measure], xlim=(-0.5, len(names) - 0.5))
    axes.grid(False, axis="x")
