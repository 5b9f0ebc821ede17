import errno
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from tests.pairwise.listeners import Recorder, StopsHalfway
from tests.pairwise.toys import Gap, Uphill, all_pairs, gaps, solved_pairs, steps
from wdmm_cli import Bags, pairwise_distances
from wdmm_cli.metrics.registry import METRICS, make_metric
from wdmm_cli.pairwise import cache, job, tiles
from wdmm_cli.pairwise.cache import metric_key
from wdmm_cli.pairwise.distances import fitted
from wdmm_cli.pairwise.fingerprint import identity
from wdmm_cli.progress import listening


@pytest.fixture
def solve(tmp_path):
    """Check one cached call's values, and return the pairs that it solved."""

    def run(rows, cols=None):
        found = pairwise_distances(steps(rows), None if cols is None else steps(cols), Gap(), cache=tmp_path)
        np.testing.assert_array_equal(found, gaps(rows, cols))
        return solved_pairs()

    return run


def stored(folder):
    return sorted(folder.glob("*/*.tile"))


def test_lost_work(tmp_path, solve):
    with listening(StopsHalfway()), pytest.raises(KeyboardInterrupt):
        solve(range(200))
    done = set(solved_pairs())
    assert 10_000 < len(done) < 11_000
    starts = np.random.default_rng(0).permutation([*range(7), 300, *range(8, 200), 200]).tolist()
    assert solve(starts) == sorted(all_pairs(starts) - done)
    assert solve(starts[::-1]) == []


@pytest.mark.parametrize("slab_bags", [20, 4000])
def test_any_run_of_subsets_solves_each_pair_once(monkeypatch, solve, slab_bags):
    monkeypatch.setattr(tiles, "SLAB_BAGS", slab_bags)
    rng, done = np.random.default_rng(1), set()
    for _ in range(6):
        starts = rng.permutation(70)[:45].tolist()
        assert solve(starts) == sorted(all_pairs(starts) - done)
        done |= all_pairs(starts)


def test_symmetric_pairs_are_shared_between_shapes(solve):
    solve(range(30), range(30, 50))
    assert solve(range(30, 50), range(30)) == []
    assert solve(range(50)) == sorted(all_pairs(range(30)) | all_pairs(range(30, 50)))
    assert solve([44, 3], range(50)) == []


def test_asymmetric_pairs_are_not_shared(tmp_path):
    assert pairwise_distances(steps([0]), steps([3]), Uphill(), cache=tmp_path) == 6
    assert pairwise_distances(steps([3]), steps([0]), Uphill(), cache=tmp_path) == 3
    solved_pairs()
    assert pairwise_distances(steps([0, 3]), metric=Uphill(), cache=tmp_path).tolist() == [[0, 6], [3, 0]]
    assert solved_pairs() == [(0, 0), (3, 3)]


def test_equal_bags_find_each_others_pairs(solve):
    solve([0, 1, 1, 2])
    assert solve([2, 0, 2, 1, 0]) == solve([1, 1], [2, 0, 2]) == []


def test_weights_and_parameters_are_part_of_the_key(tmp_path):
    points = [[0.0, 4.0], [0.0]]
    assert pairwise_distances(points, metric=Gap(), cache=tmp_path)[0, 1] == 2
    assert pairwise_distances(Bags(points, [[1, 3], [1]]), metric=Gap(), cache=tmp_path)[0, 1] == 3
    assert pairwise_distances(points, metric=Gap(), cache=tmp_path, location=0.25)[0, 1] == 1


def test_many_small_files_become_one(tmp_path, solve):
    solve(range(100))
    assert len(stored(tmp_path)) == 1
    assert solve(range(99, 0, -3)) == []


def test_files_that_another_run_merges_meanwhile_are_found_again(tmp_path, solve, monkeypatch):
    solve(range(10))
    [path], opened = stored(tmp_path), cache._open_tile

    def open_after_merge(wanted):
        if path.exists():
            path.rename(path.with_stem("merged"))
        return opened(wanted)

    monkeypatch.setattr(cache, "_open_tile", open_after_merge)
    assert solve(range(10)) == []


def test_damage_anywhere_gives_no_wrong_number(tmp_path, solve):
    solve([0, 1, 5], [7, 9])
    [path] = stored(tmp_path)
    sound = path.read_bytes()
    flipped = [sound[:at] + bytes([sound[at] ^ 0x10]) + sound[at + 1 :] for at in range(len(sound))]
    for content in [*flipped, *(sound[:at] for at in range(0, len(sound), 7)), bytes(len(sound))]:
        for other in stored(tmp_path):
            other.unlink()
        cache._open_tile.cache_clear()
        path.write_bytes(content)
        assert solve([0, 1, 5], [7, 9])


def test_damage_costs_only_its_rows_and_only_once(tmp_path, solve):
    solve(range(5), range(10, 14))
    [path] = stored(tmp_path)
    path.write_bytes(path.read_bytes()[:-20])
    assert solve(range(5), range(10, 14)) == [(4, col) for col in range(10, 14)]
    assert solve(range(5), range(10, 14)) == []


def test_a_file_copied_to_another_metric_is_not_believed(tmp_path, solve):
    pairwise_distances(steps([0, 4]), metric=Gap(location=0), cache=tmp_path)
    stored(tmp_path)[0].parent.rename(tmp_path / metric_key(Gap()))
    solved_pairs()
    assert len(solve([0, 4])) == 3


def test_a_full_disk_gives_the_matrix_and_keeps_earlier_tiles(tmp_path, solve, monkeypatch):
    replace, room = Path.replace, iter(range(12))

    def replace_until_full(scratch, path):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(scratch, path)

    with monkeypatch.context() as patch, listening(heard := Recorder()):
        patch.setattr(Path, "replace", replace_until_full)
        everything = solve(range(100))
    [note] = heard.notes
    assert "No space left" in note
    assert len(stored(tmp_path)) == 11 and not list(tmp_path.glob("*/*.part"))
    assert 0 < len(solve(range(100))) < 0.7 * len(everything)


def test_a_cache_that_cannot_be_a_folder_gives_the_matrix(tmp_path):
    (tmp_path / "file").write_text("mine")
    with listening(heard := Recorder()):
        found = pairwise_distances(steps(range(40)), metric=Gap(), cache=tmp_path / "file")
    np.testing.assert_array_equal(found, gaps(range(40)))
    assert len(heard.notes) == 1 and (tmp_path / "file").read_text() == "mine"


@pytest.mark.parametrize(("prepare_seconds", "kept"), [(0, False), (1, True)])
def test_cheap_pairs_are_stored_only_if_their_bags_were_dear(tmp_path, monkeypatch, prepare_seconds, kept):
    monkeypatch.setattr("wdmm_cli.pairwise.solver.perf_counter", iter([0, prepare_seconds]).__next__)
    pairwise_distances(steps(range(20)), metric=Gap(seconds=job.STORE_SECONDS / 2), cache=tmp_path)
    assert bool(stored(tmp_path)) == kept


@pytest.mark.parametrize("name", ["sliced", "moments", "energy"])
def test_huge_bags_are_embedded_once_though_no_distance_was_kept(tmp_path, monkeypatch, name):
    monkeypatch.setattr(cache, "HUGE_BAG_BYTES", 1)
    bags = np.random.default_rng(0).normal(size=(5, 300, 3))
    metric, expected, prepared = make_metric(name), pairwise_distances(bags, metric=name), []
    prepare = type(metric).prepare
    monkeypatch.setattr(type(metric), "prepare", lambda self, some: prepared.append(1) or prepare(self, some))
    for damaged, work in ((False, 1), (False, name == "energy"), (True, 1)):
        for path in tmp_path.glob("*/*.npz") if damaged else ():
            path.write_bytes(path.read_bytes()[:-100])
        np.testing.assert_array_equal(pairwise_distances(bags, metric=metric, cache=tmp_path), expected)
        assert len(prepared) == work
        prepared.clear()
        for path in stored(tmp_path):
            path.unlink()
    bags[0, 0, 0] += 1
    np.testing.assert_array_equal(*(pairwise_distances(bags, metric=metric, cache=at) for at in (tmp_path, None)))


def test_keys_follow_values_and_not_their_spelling():
    keys = [metric_key(make_metric("wasserstein", location=value)) for value in (1, 1.0, np.float32(1), 0.5)]
    assert keys[0] == keys[1] == keys[2] != keys[3]
    assert keys[0].startswith("wasserstein-")


def test_keys_hash_whole_arrays_and_the_version(monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class WithTable(Gap):
        table: np.ndarray

    tables = np.zeros((2, 5000))
    tables[1, 2500] = 1e-300
    assert metric_key(WithTable(table=tables[0])) == metric_key(WithTable(table=np.zeros(5000)))
    assert metric_key(WithTable(table=tables[0])) != metric_key(WithTable(table=tables[1]))
    metric = make_metric("wasserstein")
    before = metric_key(metric)
    monkeypatch.setattr(type(metric), "version", metric.version + 1)
    assert metric_key(metric) != before


@pytest.mark.parametrize("name", METRICS)
def test_use_does_not_change_a_key(name):
    bags = Bags(np.random.default_rng(0).normal(size=(2, 5, 2)))
    metric = fitted(make_metric(name), bags)
    before = identity(metric), metric_key(metric)
    assert metric.symmetric in (True, False) and metric.pair_seconds(bags, bags) > 0
    assert (identity(metric), metric_key(metric)) == before
