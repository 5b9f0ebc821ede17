"""Real runs that are killed, share one cache, or cannot write."""

import multiprocessing
import os
import tempfile
import time

import numpy as np
import pytest

from tests.pairwise.processes import wait_until
from tests.pairwise.toys import Gap, all_pairs, gaps, solved_pairs, steps
from wdmm_cli import pairwise_distances
from wdmm_cli.compiled import kernel

# Forking spares each of the many runs Python's start-up.
pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]

METRIC = Gap(seconds=0.02, pause=0.001)  # tiles of 5 by 5


def check(starts, folder):
    np.testing.assert_array_equal(pairwise_distances(steps(starts), None, METRIC, 2, folder), gaps(starts))


def start(starts, folder):
    process = multiprocessing.get_context("fork").Process(target=check, args=(starts, folder), daemon=True)
    process.start()
    return process


def test_twenty_killed_runs_lose_nothing_and_give_the_undisturbed_matrix(tmp_path):
    rng, starts = np.random.default_rng(0), range(200)
    check(range(2), None)  # whatever is imported on first use is imported once, here
    for _ in range(20):
        before = set(tmp_path.glob("*/*.tile"))
        process = start(starts, tmp_path)
        wait_until(lambda: set(tmp_path.glob("*/*.tile")) != before or not process.is_alive())  # noqa: B023
        time.sleep(rng.uniform(0, 0.005))
        process.kill()
        process.join()
        assert process.exitcode in (0, -9)
    finished = len(list(tmp_path.glob("*/*.tile")))
    solved_pairs()
    check(starts, tmp_path)
    assert finished and len(solved_pairs()) <= len(all_pairs(starts)) - 15 * finished


def test_runs_that_share_a_cache_agree_and_leave_every_pair(tmp_path):
    orders = [range(80), range(80), np.random.default_rng(0).permutation(80)]
    for process in [start(order, tmp_path) for order in orders]:
        process.join()
        assert process.exitcode == 0
    check(range(80), tmp_path)
    assert solved_pairs() == []


def test_kernels_run_where_nothing_can_be_written(monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)  # how Numba tries each folder that it might cache in
    doubled = kernel()(lambda number: 2 * number)
    assert doubled(21) == 42 and doubled.stats.cache_path is None
