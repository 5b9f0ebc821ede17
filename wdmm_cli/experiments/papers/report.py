"""The report: the papers' claims with our verdicts, and the automatic method's scores, as Markdown."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from wdmm_cli.experiments.papers.catalogue import EXPERIMENTS
from wdmm_cli.experiments.papers.claims import RULES, Tables, claims
from wdmm_cli.experiments.papers.summaries import summarised
from wdmm_cli.learners.learner import LEARNERS, WIDTHS


def report(tables: Tables, records: dict[str, dict[str, Any]]) -> str:
    lines = ["# Reproduction report", "", "Written by `wdmm reproduce` from the tables in this folder."]
    if any(record["quick"] for record in records.values()):
        lines += ["", "**These are small trial runs (`--quick`), and their verdicts mean little.**"]
    lines += ["", RULES]
    found = claims(tables)
    for paper in dict.fromkeys(claim.paper for claim in found):
        rows = [(claim.words, claim.figure, f"**{claim.verdict}**") for claim in found if claim.paper == paper]
        lines += ["", f"## {paper}", "", *_table(("Claim", "Our figure", "Verdict"), rows)]
    if ours := [table for name, table in tables.items() if name.startswith("auto-")]:
        lines += ["", "## The automatic method", "", *_automatic(pd.concat(ours), tables.get("bayes"))]
    lines += ["", "## How the tables were made", "", *_costs(tables, records)]
    return "\n".join(lines) + "\n"


def _automatic(table: pd.DataFrame, bayes: pd.DataFrame | None) -> Iterator[str]:
    toy = table["dataset"].str.startswith(("toy-", "modes"))
    sizes = ", n = " + table["n_train"].astype(str) + ", N = " + table["bag_size"].astype(str)
    summary = summarised(table.assign(task=table["dataset"] + sizes.where(toy, "")), ("task", "dataset", "method"))
    methods = list(summary["method"].unique())
    rows = []
    for task, cells in summary.groupby("task", sort=False):
        by_method, measure = cells.set_index("method"), cells["measure"].iloc[0]
        scale, digits = (1, 2) if measure == "rmse" else (100, 1)
        shown = {name: f"{scale * by_method['value'][name]:.{digits}f}" for name in by_method.index}
        low, high = (f"{scale * by_method[end]['auto']:.{digits}f}" for end in ("low", "high"))
        shown["auto"] = f"**{shown['auto']}** ({low} to {high})"
        limit = (
            pd.Series()
            if bayes is None
            else bayes[(bayes["dataset"] + ", N = " + bayes["bag_size"].astype(str)) == _toy(str(task))]["value"]
        )
        name = f"{task} (RMSE)" if measure == "rmse" else str(task)
        rows.append(
            [name, *(shown.get(method, "") for method in methods), f"{100 * limit.mean():.1f}" if len(limit) else ""]
        )
    yield "Accuracy in % (mean class accuracy on scenes), all with default settings. A blank was too dear to run."
    yield ""
    yield from _table(("Task", *methods, "Bayes limit"), rows)
    scores = 100 * summary[summary["measure"] != "rmse"].pivot(index="task", columns="method", values="value")
    singles = scores.drop(columns="auto")
    rivals = {name: singles[name] for name in methods if name in singles} | {
        "each task's best, in hindsight": singles.max(axis=1)
    }
    leads = {name: (scores["auto"] - values).dropna() for name, values in rivals.items()}
    yield ""
    yield from _table(
        ("auto against", "Classification tasks", "Mean lead, points"),
        [(name, len(lead), f"{lead.mean():+.1f}") for name, lead in leads.items()],
    )


def _toy(task: str) -> str:
    return ", ".join(task.split(", ")[::2])


def _costs(tables: Tables, records: dict[str, dict[str, Any]]) -> Iterator[str]:
    rows = [
        (
            f"`{name}`",
            EXPERIMENTS[name].title,
            tables[name]["trial"].nunique() if "trial" in tables[name] else "",
            record["seed"],
            f"{record['cpu_seconds'] / 60:.1f}",
            _on_edge(tables[name]),
        )
        for name, record in records.items()
    ]
    yield from _table(("Table", "What", "Trials", "Seed", "Core-minutes", "Winners on a grid's edge"), rows)
    yield ""
    yield "An edge is the largest or smallest width, C or λ. A resumed run's time counts only what it computed itself."
    yield "Each table's `.json` has its versions and times."
    if missing := [f"`{name}`" for name in EXPERIMENTS if name not in records]:
        yield ""
        yield f"Not run: {', '.join(missing)}."


def _on_edge(table: pd.DataFrame) -> str:
    def on_edge(params: dict[str, Any]) -> bool:
        learner = LEARNERS[params["learner"]]()
        grids = {"width": WIDTHS, learner.penalty_name: learner.penalties}
        return any(params.get(key) in (grid[0], grid[-1]) for key, grid in grids.items())

    edges = [on_edge(params) for params in map(json.loads, table.get("params", ())) if "members" not in params]
    return f"{sum(edges) / len(edges):.0%}" if edges else ""


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    for row in (header, ["---"] * len(header), *rows):
        yield "| " + " | ".join(str(cell).replace("|", "\\|") for cell in row) + " |"
