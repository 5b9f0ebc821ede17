import threading
import time

import numpy  # noqa: F401 - loads the BLAS that is to be pinned
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from tests.pairwise.listeners import Recorder
from wdmm_cli import InputError, progress
from wdmm_cli.parallel import WORTH_THREADS, borrowed_map, lending, unordered_map, worker_count

PATIENCE = 20  # seconds; reached only when a test fails


def run(function, items, n_jobs):
    return dict(unordered_map(function, items, n_jobs))


@pytest.mark.parametrize("n_jobs", [None, 1, 2, 7, -1])
def test_each_item_comes_back_with_its_result(n_jobs):
    assert run(lambda item: item * item, iter(range(100)), n_jobs) == {item: item * item for item in range(100)}
    assert run(abs, [], n_jobs) == {}


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_a_bad_worker_count_is_refused(n_jobs):
    with pytest.raises(InputError, match="whole number of cores"):
        worker_count(n_jobs)


def test_only_long_work_borrows_the_cores_that_are_lent():
    def where(item):
        return item, threading.current_thread() is threading.main_thread()

    with lending(2):
        assert borrowed_map(where, range(9), 2 * WORTH_THREADS) == [(item, False) for item in range(9)]
        assert borrowed_map(where, range(2), 10) == [(0, True), (1, True)]
    assert borrowed_map(where, range(2), 2 * WORTH_THREADS) == [(0, True), (1, True)]


def test_inner_maps_share_the_cores():
    running, most, started = [], [], threading.Barrier(3)

    def tile(index):
        if index == 0:
            started.wait(PATIENCE)
        running.append(index)
        time.sleep(0.002)
        most.append(len(running) if 5 < index < 12 else 0)
        running.pop()

    run(lambda trial: run(tile, range(20), 3), range(3), 3)
    assert max(most) <= 3


@pytest.mark.parametrize("trials", [1, 3])
def test_a_trial_that_is_alone_or_waited_on_uses_every_core(trials):
    lock, all_cores = threading.Lock(), threading.Barrier(3)

    def trial(_):
        with lock:
            return sorted(run(lambda tile: all_cores.wait(PATIENCE), range(3), 3).values())

    assert list(run(trial, range(trials), 3).values()) == [[0, 1, 2]] * trials


def test_inner_items_that_wait_for_another_inner_map_do_not_deadlock():
    all_waiting, ready = threading.Barrier(3), threading.Event()

    def wait(_):
        all_waiting.wait(PATIENCE)
        return ready.wait(PATIENCE)

    def trial(index):
        if index:
            return run(wait, range(2), 2)
        all_waiting.wait(PATIENCE)
        run(abs, range(4), 2)
        ready.set()

    assert run(trial, range(2), 2)[1] == {0: True, 1: True}


@pytest.mark.parametrize("inner_jobs", [1, 2])
@pytest.mark.parametrize("stop", [ZeroDivisionError, KeyboardInterrupt])
def test_stopping_drops_the_queued_work_of_inner_maps(stop, inner_jobs):
    tiles, under_way, ended = [], threading.Event(), threading.Event()

    def tile(index):
        tiles.append(index)
        under_way.set()
        time.sleep(0.01)

    def trial(index):
        if index == 0:
            under_way.wait(PATIENCE)
            return 1 / (stop is KeyboardInterrupt)
        try:
            run(tile, range(1000), inner_jobs)
        finally:
            ended.set()

    with pytest.raises(stop):
        for _ in unordered_map(trial, range(50), 2):
            raise KeyboardInterrupt
    assert ended.wait(PATIENCE) and len(tiles) < 500


def test_stopping_does_not_wait_for_a_long_item():
    release, finished = threading.Event(), []
    with pytest.raises(ZeroDivisionError):
        run(lambda item: finished.append(release.wait(PATIENCE)) if item else 1 / 0, [1, 0], 2)
    assert not finished
    release.set()


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_blas_has_one_thread_inside_and_its_own_afterwards(n_jobs):
    def threads(_=None):
        return {library["num_threads"] for library in threadpool_info()}

    with threadpool_limits(2):
        before = threads()
        found = run(lambda trial: [*run(threads, range(2), n_jobs).values(), threads()], range(2), n_jobs)
        assert list(found.values()) == [[{1}] * 3] * 2
        assert threads() == before


def test_workers_report_to_the_callers_listener():
    with progress.listening(heard := Recorder()):
        run(lambda trial: run(progress.note, ["a", "b"], 2), range(2), 2)
    assert sorted(heard.notes) == ["a", "a", "b", "b"]
