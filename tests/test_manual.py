"""The tutorial, the guides and the library's page, run as they stand."""

import re
from pathlib import Path

import pandas as pd
import pytest

from docs.pages import CODE, DOCS, GUIDES, run_page


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a page in an empty folder, for the names that it defines and the output that it shows."""
    monkeypatch.chdir(tmp_path)

    def run(name):
        names, text = run_page(DOCS / name)
        return names, "".join(shown for *_, shown in CODE.findall(text))

    return run


def accuracies(name):
    return pd.read_csv(f"results/runs/{name}/summary.csv", index_col="method")["accuracy"]


def test_the_tutorial_ends_as_it_says(run):
    assert "The bags predict the label" in run("tutorial.md")[1]
    summary = accuracies("samples-diagnosis")
    assert summary["auto"] > 0.9 > summary["mean-baseline"]
    predictions = pd.read_csv("predictions.csv")
    assert list(predictions) == ["bag", "prediction", "p_sick", "p_well", "unusual", "reason"]
    assert list(predictions["prediction"]) == ["well", "well", "sick", "sick", "well", "well"]
    points = pd.read_csv("points.csv")
    for bag in ("P31a", "P31b"):
        assert set(points[points["bag"] == bag].nlargest(5, "score")["point"]) == set(range(5))
    assert pd.read_csv("points-features.csv")["feature"].iloc[-1] == "size"
    assert Path("points-plot.png").exists() and Path("figures/runs/samples-diagnosis/comparison.pdf").exists()


def test_the_librarys_page_runs(run):
    names = run("library.md")[0]
    assert names["scores"].mean() > 0.85 and names["precomputed_scores"].mean() > 0.85
    assert (names["predictions"] == names["y"][60:]).mean() > 0.85
    assert names["importances"].argmax() == 1


@pytest.mark.parametrize("name", ["graphs.md", "search.md"])
def test_a_pages_python_prints_what_it_shows(name):
    text = (DOCS / name).read_text(encoding="utf-8")
    assert "```text" in text and run_page(DOCS / name, commands=False)[1] == text


def test_the_cytometry_guide_names_the_activated_cells(run):
    assert "The population that the models relied on most often is" in run("guides/cytometry.md")[1]
    best = pd.read_csv("differences.csv").iloc[1]
    assert best["p_adjusted"] < 0.05 and "HLADR >" in best["description"] and "CD4" not in best["description"]
    assert accuracies("tubes-status")["auto"] > 0.7
    assert 'id="populations"' in Path("figures/runs/tubes-status/report.html").read_text(encoding="utf-8")


def test_the_single_cell_guide_finds_a_state_and_no_change_of_types(run):
    shown = run("guides/single-cell.md")[1]
    assert "No population clearly differs" in shown and "24 bags of counts in 3 categories" in shown
    assert "Note: Not used as features" in shown and "Compiling" not in shown
    best = pd.read_csv("differences.csv").iloc[1]
    assert best["p_adjusted"] < 0.05 and re.search("(ISG15|IFI6) >", best["description"])
    assert accuracies("cells-condition")["auto"] > 0.8


def test_the_guide_to_embeddings_finds_the_tumour_tiles(run):
    tiles = run("guides/embeddings.md")[0]["tiles"]
    assert set(tiles[tiles["bag"] == "S01"].nlargest(3, "score")["point"]) == {0, 1, 2}
    assert accuracies("slides-diagnosis")["pooled-score"] > 0.9 > accuracies("slides-diagnosis")["mean-baseline"]


def test_the_guide_to_graphs_learns_from_the_edges(run):
    scores = run("guides/graphs.md")[0]["run"].summary.set_index("method")["accuracy"]
    assert scores["auto"] > 0.9 and scores["mean-baseline"] < 0.6


def test_the_guide_from_pot_agrees_with_pot(run):
    shown = run("guides/pot.md")[1]
    assert len(re.findall(r"(\d\.\d{4}) \1", shown)) == shown.count("True") == 2


def test_each_guide_shows_output_and_a_picture():
    for page in GUIDES:
        assert re.search(r"```text\n *[^\s`].*!\[", page.read_text(encoding="utf-8"), re.DOTALL), page.name


def test_links_lead_somewhere():
    for page in [DOCS.parent / "README.md", *DOCS.rglob("*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)# ]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
