"""A comparison in plain sentences."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from wdmm_cli.datasets.classes import class_named
from wdmm_cli.evaluation.comparison.compare import LEVEL, Comparison
from wdmm_cli.transforms.populations.describe import caption, percent


def findings(comparison: Comparison, target: str = "label") -> list[str]:
    """A line on the overall test, and one on each population that differs by more than chance."""
    whole, *rows = comparison.populations.to_dict("records")
    verdict = "differ" if whole["p_adjusted"] <= LEVEL else "do not clearly differ"
    lines = [
        f"As wholes, the bags {verdict}: the label explains {whole['explained']:.1%} of their spread "
        f"(pseudo-F = {whole['effect']:.4g}, adjusted p = {whole['p_adjusted']:.2g})."
    ]
    clear = [row for row in rows if row["p_adjusted"] <= LEVEL]
    if rows and not clear:
        nearest = f"{caption(rows[0])} (adjusted p = {rows[0]['p_adjusted']:.2g})"
        lines.append(f"No population clearly differs, with an adjusted p of {LEVEL} or less. The nearest is {nearest}.")
    for row in clear:
        own = comparison.frequencies[comparison.frequencies["population"] == row["population"]]
        lines += [
            f"{row['population']}  {caption(row)}  (adjusted p = {row['p_adjusted']:.2g})",
            f"    {_change(row, own, target)}",
        ]
    return lines


def noteworthy(comparison: Comparison) -> pd.DataFrame:
    """The populations that `findings` names: those that clearly differ, or else the nearest."""
    rows = comparison.populations.iloc[1:]
    return clear if len(clear := rows[rows["p_adjusted"] <= LEVEL]) else rows.head(1)


def _change(row: Mapping[Any, Any], bags: pd.DataFrame, target: str) -> str:
    """A ratio is given the way round that makes it over 1, and not at all where a class has no such point."""
    ratio, rises = f"{2 ** abs(row['effect']):.3g} times as frequent", row["effect"] >= 0
    if is_numeric_dtype(bags["label"]):
        side = f"{row['contrast'].removeprefix('higher ')} is one standard deviation {'higher' if rises else 'lower'}"
        return f"{ratio} where the {side}; on average {percent(bags['frequency'].mean())}"
    means = bags.groupby("label")["frequency"].mean().sort_values(ascending=False)
    shares = ", ".join(
        f"{percent(share)} in {class_named(str(label), target)}" for label, share in means.head(4).items()
    )
    own = max((label for label in means.index if row["contrast"].startswith(f"{label} against ")), key=len)
    sides = own, row["contrast"].removeprefix(f"{own} against ")
    more, less = (class_named(side, target) for side in sides[:: 1 if rises else -1])
    return f"{ratio} in {more} as in {less}; on average {shares}" if means.all() else f"on average {shares}"
