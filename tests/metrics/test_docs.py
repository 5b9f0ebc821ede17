"""docs/metrics.md against the product."""

import re
import sys
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

from tests.metrics.samples import random_bags
from wdmm_cli.metrics.base import parameters
from wdmm_cli.metrics.registry import METRICS, make_metric
from wdmm_cli.pairwise.distances import pairwise_distances

PAGE = (Path(__file__).resolve().parents[2] / "docs" / "metrics.md").read_text(encoding="utf-8")


def section(title):
    return PAGE.split(f"\n## {title}\n")[1].split("\n## ")[0]


def test_the_table_matches_the_registry():
    rows = re.findall(r"^\| `(.+?)` \|(.*?)\| (\w+) \| (\w+) \|", section("Choosing"), re.MULTILINE)
    assert [row[0] for row in rows] == list(METRICS)
    for name, fields, symmetric, power in rows:
        metric = make_metric(name)
        assert {*re.findall(r"\w+", fields), "location"} == set(parameters(metric)), name
        assert symmetric == ("yes" if metric.symmetric else "no"), name
        assert metric.kernel_power == (None if power == "none" else float(power)), name
        assert f"`{name}`" in section("Definitions")


def test_the_metrics_said_to_split_do():
    bags = random_bags([3, 3], 2)
    said = set(re.findall(r"`(.+?)`", section("The location weight").split("\nFor ")[1].split("D²")[0]))
    assert said == {name for name in METRICS if make_metric(name).positions(bags) is not None}


def test_the_example_metric_runs_outside_the_package(wdmm, tmp_path, monkeypatch):
    source = re.search(r"```python\n(.*?)```", section("Your own metric"), re.DOTALL)[1]
    assert len(source.splitlines()) <= 20
    (tmp_path / "median_gap.py").write_text(source, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    assert_allclose(pairwise_distances([[0, 1, 9], [3, 5, 7]], metric="median_gap.MedianGap"), [[0, 4], [4, 0]])
    (tmp_path / "bags.csv").write_text("bag,x\na,0\na,10\nb,0\nb,20\n")
    wdmm("distances", "bags.csv", "--metric", "median_gap.MedianGap", "--param", "level=0.9", "--out", "gaps.npy")
    assert_allclose(np.load("gaps.npy"), [[0, 9], [9, 0]])
    del sys.modules["median_gap"]
