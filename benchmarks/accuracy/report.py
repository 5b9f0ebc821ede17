"""From the draws' scores to the table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from benchmarks.accuracy.methods import LOG_RATIOS, METHODS, NETWORKS
from benchmarks.accuracy.task import Task
from benchmarks.harness import markdown_table

BASELINES = [name for name in METHODS if name not in ("auto", *NETWORKS)]
MEASURES = {"auc": "AUC", "accuracy": "accuracy"}


def summary(scores: pd.DataFrame, tasks: Sequence[Task]) -> pd.DataFrame:
    """A line for each row of the table and each method, with `auto`'s figures on the very draws that the method ran."""
    about = pd.DataFrame([(task.name, task.row, task.measure, task.goal) for task in tasks])
    scores = about.set_axis(["task", "row", "measure", "goal"], axis=1).merge(scores, on="task")
    ours = scores[scores["method"] == "auto"].rename(columns={"score": "auto_score", "cpu_seconds": "auto_cpu_seconds"})
    paired = scores.merge(ours[["task", "draw", "auto_score", "auto_cpu_seconds"]], "left", on=["task", "draw"])
    # A rival's draws that `auto` has yet to run would make the two means unlike.
    paired = paired[paired["auto_score"].notna() | ~paired["row"].isin(ours["row"])]
    cells = paired.groupby(["row", "measure", "goal", "method"], sort=False, dropna=False)
    means = cells[["score", "auto_score", "cpu_seconds", "auto_cpu_seconds"]].mean()
    return means.assign(score_sd=cells["score"].std(), draws=cells.size()).round(4).reset_index()


def markdown(lines: pd.DataFrame, *, goals: bool = False) -> str:
    """The manual's tables: `auto` beside the baselines, beside the networks on their splits, and the costs."""
    tables = [list(_rows(lines, BASELINES, goals)), list(_rows(lines, NETWORKS, False)), list(_costs(lines))]
    return "\n\n".join(markdown_table(table) for table in tables if table)


def headline(lines: pd.DataFrame) -> str:
    """The README's table, with the best rival of each kind, and sentences that count its rows."""
    rows: dict[str, dict[str, str]] = {task: {"Task": task} for task in lines["row"].unique()}
    said = []
    for kind, rivals, ours in (
        ("best baseline", BASELINES, "`auto`"),
        ("better network", NETWORKS, "`auto`, on the networks' splits"),
    ):
        some = lines[lines["method"].isin(rivals)].dropna(subset="auto_score")
        best = some.sort_values("score", ascending=False, kind="stable").drop_duplicates("row")
        for line in best.to_dict("records"):
            pair = line["auto_score"], line["score"]
            texts = (f"**{_shown(line, one)}**" if one > min(pair) else _shown(line, one) for one in pair)
            rows[line["row"]]["Measure"] = MEASURES[line["measure"]]
            rows[line["row"]] |= dict(zip((ours, kind.capitalize()), texts, strict=True))
        ahead, simulated = best["auto_score"] > best["score"], best["row"].str.contains("simulated")
        said.append(
            f"`auto` is ahead of the {kind} on {ahead.sum()} of the {len(best)} tasks: {ahead[simulated].sum()} of the "
            f"{simulated.sum()} simulated ones, and {ahead[~simulated].sum()} of the {(~simulated).sum()} real ones."
        )
    return markdown_table(pd.DataFrame(list(rows.values())).fillna("").to_dict("records")) + "\n\n" + "\n".join(said)


def _shown(line: Any, score: float) -> str:
    return "" if pd.isna(score) else f"{score:.3f}" if line["measure"] == "auc" else f"{score:.1%}"


def _rows(lines: pd.DataFrame, rivals: Sequence[str], goals: bool) -> Iterator[dict[str, Any]]:
    """`auto`'s figure is for the rivals' own draws. A rival that a stopped run left with fewer says so."""
    rivals = [name for name in rivals if name in set(lines["method"])]
    for task, cells in lines.set_index("method").groupby("row", sort=False):
        own = cells[cells.index.isin(rivals)]
        if own.empty and not (goals and "auto" in cells.index):
            continue
        line = own.loc[own["draws"].idxmax()] if len(own) else cells.loc["auto"]
        row = {"Task": task, "Measure": MEASURES[line["measure"]], "Splits": line["draws"]}
        if goals:
            goal = cells["score"].get(LOG_RATIOS, float("nan")) if pd.isna(line["goal"]) else line["goal"]
            row["Goal"] = _shown(line, goal) + ", missed" * bool(line["auto_score"] < goal)
        row |= {"`auto`": _shown(line, line["auto_score"])} | dict.fromkeys((f"`{name}`" for name in rivals), "")
        for name, cell in own.iterrows():
            fewer = f", on {cell['draws']} of them" * bool(cell["draws"] < line["draws"])
            row[f"`{name}`"] = _shown(line, cell["score"]) + fewer
        yield row


def _costs(lines: pd.DataFrame) -> Iterator[dict[str, str]]:
    means = lines.dropna(subset="auto_score").groupby("method")[["cpu_seconds", "auto_cpu_seconds"]].mean()
    for method, mean in means.reindex([*BASELINES, *NETWORKS]).dropna().iterrows():
        yield {
            "Rival": f"`{method}`",
            "Its CPU seconds a split": f"{mean['cpu_seconds']:.1f}",
            "`auto`'s, on the same splits": f"{mean['auto_cpu_seconds']:.1f}",
        }
