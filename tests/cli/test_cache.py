import os
import time
from pathlib import Path

import pytest

from tests.pairwise.toys import Gap, Uphill, steps
from wdmm_cli import pairwise_distances
from wdmm_cli.cli.options import CACHE


@pytest.fixture
def filled(wdmm):
    """A cache of Gap, used 10 days ago; trials, 5 days ago; Uphill, just now; and a stranger's file."""
    pairwise_distances(steps(range(100)), metric=Gap(), cache=CACHE)
    (CACHE / "trials").mkdir()
    (CACHE / "trials" / "one.json.gz").write_bytes(bytes(2000))
    for pattern, days in (("*Gap*", 10), ("trials", 5)):
        for path in [*CACHE.glob(pattern), *CACHE.glob(f"{pattern}/*")]:
            os.utime(path, (time.time() - days * 86400,) * 2)
    pairwise_distances(steps(range(3)), metric=Uphill(), cache=CACHE)
    (CACHE / "notes").mkdir()
    (CACHE / "notes" / "mine.txt").write_text("mine")


def held(output):
    return [name for name in ("Gap", "trials", "Uphill") if name in output]


def test_no_cache_is_an_empty_cache(wdmm):
    assert "is empty" in wdmm("cache").output and not Path("data").exists()


def test_it_shows_each_entry_with_its_parameters_size_and_age(wdmm, filled):
    *_, newest, trials, oldest = wdmm("cache").output.splitlines()
    assert "Uphill (location=1, seconds=0.001, pause=0)" in newest
    assert trials.split() == ["2", "kB", "1", "5", "days", "ago", "finished", "trials"]
    assert "84 kB" in oldest and "10 days ago" in oldest


@pytest.mark.parametrize(
    ("arguments", "left"),
    [
        (["--clear"], []),
        (["--remove", "trials"], ["Gap", "Uphill"]),
        (["--remove", "tests.pairwise.toys.Uphill"], ["Gap", "trials"]),
        (["--older-than", 7], ["trials", "Uphill"]),
        (["--max-size", 0.001], ["Uphill"]),
    ],
)
def test_pruning(wdmm, filled, arguments, left):
    assert "Removed" in wdmm("cache", *arguments).output
    assert held(wdmm("cache").output) == left
    assert (CACHE / "notes" / "mine.txt").exists()


def test_reading_counts_as_use(wdmm, filled):
    pairwise_distances(steps(range(5)), metric=Gap(), cache=CACHE)
    assert held(wdmm("cache", "--older-than", 1).output) == ["Gap", "Uphill"]


def test_an_unknown_name_removes_nothing(wdmm, filled):
    assert "It holds: " in wdmm("cache", "--remove", "trials", "--remove", "..", fails=True).stderr
    assert len(held(wdmm("cache").output)) == 3
