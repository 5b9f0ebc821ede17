import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from wdmm_cli import evaluate
from wdmm_cli.evaluation.runs import Run
from wdmm_cli.learners.names import METHODS
from wdmm_cli.plots.distances import outliers
from wdmm_cli.report.figures import run_figures
from wdmm_cli.report.page import page
from wdmm_cli.report.prose import meanings
from wdmm_cli.report.subject import Subject

CLASSES = ["$x$", "<b>a&b", "対照"]


class Page(HTMLParser):
    """The tags, and the texts in all and under each element that has an id."""

    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.texts, self._place = html, set(), {"": []}, ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self._place = dict(attributes)["id"] if tag == "figure" else self._place

    def handle_endtag(self, tag):
        self._place = "" if tag == "figure" else self._place

    def handle_data(self, text):
        for place in {"", self._place} if text.strip() else ():
            self.texts.setdefault(place, []).append(text.strip())


def page_of(run):
    subject = Subject(run)
    return Page(page(subject, dict(run_figures(subject))))


def test_a_cohorts_report_keeps_text_as_typed_and_needs_no_other_file(wdmm):
    rng = np.random.default_rng(0)
    cells = pd.DataFrame({"bag": np.repeat([f"</title><i>{bag}" for bag in range(36)], 10)})
    kinds = np.repeat(np.arange(36) % 3, 10)
    cells = cells.assign(label=np.array(CLASSES)[kinds], day=np.repeat(np.arange(36) // 18, 10), note="x")
    cells["<u>"] = rng.normal(3.0 * kinds) + 60 * cells["bag"].str.endswith(">7")
    cells.to_csv("cells.csv", index=False)
    wdmm("evaluate", "cells.csv", "--method", "mean-baseline", "--trials", 3, "--batch", "day", "--jobs", 1)
    assert "report.html" in wdmm("plot", "results/runs/cells").stdout
    found = Page(Path("figures/runs/cells/report.html").read_text(encoding="utf-8"))
    assert not found.tags & {"i", "u", "img", "iframe"} and not re.search(r'(src|href)="(?!#|data:)', found.html)
    assert all(set(CLASSES) <= set(found.texts[figure]) for figure in ("roc", "confusion", "map"))
    names = [text for text in found.texts["map"] if text.startswith("</title><i>") and ":" in text]
    assert len(names) == 36 and [name for name in names if "outlier" in name] == ["</title><i>7: <b>a&b (outlier)"]
    assert sum(int(text) for text in found.texts["confusion"] if text.isdigit()) == 36
    text = " ".join(found.texts[""])
    assert "wdmm evaluate cells.csv --method" in text and "note" in text and "the same day" in text
    assert "ours" not in text.split() and "batches" in found.texts


def test_a_class_keeps_its_colour_where_another_is_missing():
    labels = np.array(CLASSES * 6)
    bags = np.random.default_rng(0).normal(np.arange(18)[:, None, None] % 3, size=(18, 4, 1))
    run = evaluate(bags, labels, methods=["mean-baseline"], trials=3)
    kept = (run.tables["distances"]["label"] != "$x$").to_numpy()
    distances = run.tables["distances"].loc[kept, [True, True, *kept]]
    populations = pd.DataFrame(
        {"population": ["P1"], "description": "<u> > 2", "towards": "対照", "found_in": 0.5, "kind": "gate", "match": 1}
    )
    frequencies = distances[["bag", "label"]].assign(population="P1", frequency=0.25)
    tables = {"distances": distances, "populations": populations, "frequencies": frequencies}
    found = page_of(Run(run.name, run.about, run.tables | tables))
    for figure in ("map", "populations"):
        drawn = found.html.partition(f'<figure id="{figure}">')[2].partition("</figure>")[0]
        assert "#009e73" in drawn and "#0072b2" not in drawn
    assert {"<u> > 2", "25% in 対照", "50%"} <= set(found.texts[""])


def test_survival_shows_the_risk_groups_of_held_out_bags():
    rng = np.random.default_rng(0)
    risks = rng.normal(size=30)
    bags, events = risks[:, None, None] + rng.normal(0, 0.1, (30, 5, 1)), np.arange(30) % 5 > 0
    found = page_of(evaluate(bags, np.exp(-risks), events=events, methods=["mean-baseline"], trials=3))
    counts = re.findall(r"(?:High|Low) risk: (\d+) events in (\d+)", " ".join(found.texts["survival"]))
    assert np.array(counts, int).sum(axis=0).tolist() == [24, 30]


def test_a_large_run_has_a_small_report():
    rng = np.random.default_rng(0)
    run = evaluate(rng.normal(size=(12, 4, 1)), rng.normal(size=12), methods=["mean-baseline"], trials=1)
    names = [f"{number:0200}" for number in range(30_000)]
    rows = run.predictions.iloc[[0] * len(names)].assign(bag=names, label=rng.normal(size=len(names)))
    points = rng.normal(size=(1000, 2))
    distances = pd.concat(
        [rows[["bag", "label"]].head(1000).reset_index(drop=True), pd.DataFrame(cdist(points, points))], axis=1
    )
    found = page_of(Run(run.name, run.about, run.tables | {"predictions": rows, "distances": distances}))
    assert len(found.html.encode()) < 1_500_000 and "predictions" in found.texts


@pytest.mark.parametrize("dimensions", [2, 30])
def test_few_ordinary_bags_are_outliers_and_a_stray_pair_is(dimensions):
    points = np.random.default_rng(0).normal(size=(300, dimensions))
    points[:2] = 8
    far = outliers(pd.DataFrame(cdist(points, points)).assign(bag="", label=""))
    assert far[:2].all() and far[2:].mean() < 0.02


def test_every_method_is_explained():
    assert all(meanings(pd.DataFrame({"method": [*METHODS, "krr:energy"], "check": ""})).values())


def test_a_damaged_run_does_not_keep_a_released_one_from_its_report(wdmm):
    for name in ("a", "b"):
        shutil.copytree(Path(__file__).parents[1] / "released" / "regression-run-1", f"results/runs/{name}")
    Path("results/runs/a/summary.csv").write_text("method\n")
    assert "summary.csv" in wdmm("plot", fails=True).output
    assert "sw-krr did best: its RMSE is 0.3195" in Path("figures/runs/b/report.html").read_text(encoding="utf-8")


def test_the_verdicts_measure_leads_and_flat_probabilities_become_ranks():
    labels = np.arange(18) % 2
    bags = np.random.default_rng(0).normal(3 * labels[:, None, None], size=(18, 4, 1))
    run = evaluate(bags, labels, methods=["krr:energy"], trials=3)
    texts = page_of(run).texts[""]
    assert (
        texts.index("AUC of krr:energy") < texts.index("AUC of mean-baseline") < texts.index("Accuracy of krr:energy")
    )
    assert "The verdict rests on the AUC" in " ".join(texts) and "krr:energy is no better than it" in " ".join(texts)
    assert "Probability of label = 1" in texts and "Rank for label = 1" not in texts
    for alike in (0.16 + 0.005 * run.predictions["p_1"], 1.0):  # as for one patient's bags
        tables = run.tables | {"predictions": run.predictions.assign(p_1=alike)}
        assert "Rank for label = 1" not in page_of(Run(run.name, run.about, tables)).texts[""]
    flat = run.predictions.assign(p_1=0.5 + 1e-6 * run.predictions["p_1"])
    texts = page_of(Run(run.name, run.about, run.tables | {"predictions": flat})).texts[""]
    assert "Probability of label = 1" not in texts
    rows = np.reshape(texts[(start := texts.index("Rank for label = 1") + 1) : start + 4 * 18], (18, 4))
    assert all((label == "1") == (rank in ("1 of 6", "2 of 6", "3 of 6")) for _, label, _, rank in rows)
