"""A folder that is too large for memory is mapped, and reads just as it would if it were held."""

import errno
import mmap
import time
from unittest.mock import Mock

import numpy as np
import pandas as pd
import psutil
import pytest

from tests.datasets.readers.cytometer import fcs_bytes
from wdmm_cli import InputError, read_dataset
from wdmm_cli.datasets.readers import excerpts, mapped, parsed


@pytest.fixture
def large(monkeypatch):
    """Read a folder as if it were large."""

    def large(*arguments, **options):
        with monkeypatch.context() as patch:
            patch.setattr(excerpts, "LARGE", 0)
            patch.setattr(excerpts, "ROWS", (40, 40))
            return read_dataset(*arguments, **options)

    return large


@pytest.fixture
def cohort(tmp_path):
    rng, folder = np.random.default_rng(0), tmp_path / "cohort"
    folder.mkdir()
    for index, size in enumerate([300, 421, 60, 505, 350, 610, 280, 390]):
        rows = np.arange(size)
        frame = pd.DataFrame({"u": rng.normal(size=size), "v": rng.lognormal(size=size), "w": rng.integers(1, 9, size)})
        frame = frame.assign(q=rows + 1, r=rows * 0.37, age=40 + index % 5, kind=rng.choice(["T", "B"], size))
        frame = frame.assign(hit="no", gappy=np.where(rows % 97 == 55, np.nan, rng.random(size)))
        frame.loc[51, ["hit", "kind"]] = ("yes", "NK") if index % 2 else ("no", "t")
        frame[list(frame)[:: -1 if index == 3 else 1]].rename(columns={"u": "Uu"[index != 4]}).to_csv(
            folder / f"{index}.csv", index=False
        )
    return folder


def is_mapped(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(getattr(array, "obj", array), mmap.mmap)


def assert_alike(one, other):
    assert (one.notes, one.provenance, one.ids.tolist()) == (other.notes, other.provenance, other.ids.tolist())
    np.testing.assert_equal(
        *([data.labels, data.point_numbers, data.facts, data.examples.covariates] for data in (one, other))
    )
    for panels in zip(one.examples.panels, other.examples.panels, strict=True):
        np.testing.assert_equal(*([panel.owners, panel.bags.features, panel.bags.to_arrays()] for panel in panels))


@pytest.mark.parametrize(
    "options",
    [
        {"ignore": "gappy"},
        {"missing": "drop", "label": "hit", "any_label": "yes", "covariates": "age"},
        {"features": "u,v", "weight": "w", "gate": "gappy:0.2:", "arcsinh": {"v": 2}, "missing": "drop"},
        {"features": "u,kind"},
        {"features": "kind"},
    ],
)
def test_the_same_dataset_comes_out(cohort, large, options):
    assert_alike(large(cohort, **options), read_dataset(cohort, **options))


def test_panels_and_bags_that_a_gate_empties(cohort, large):
    sheet = pd.DataFrame(
        {"file": range(8), "who": list("dcbaabcd"), "tube": list("TTTTBBBB"), "label": list("xyxyyxyx")}
    )
    options = {"labels": sheet, "group": "who", "panel": "tube", "features": "u,v"}
    assert_alike(large(cohort, **options), read_dataset(cohort, **options))
    gated = large(cohort, features="u", gate="q:400:", missing="drop")
    assert (gated.ids.tolist(), gated.bags.sizes.tolist()) == (["1", "3", "5"], [22, 106, 211])
    with pytest.raises(InputError, match="no point in any bag"):
        large(cohort, features="u", gate="q:4000:", missing="drop")


def test_a_fault_outside_the_excerpt_is_found(cohort, large):
    with pytest.raises(InputError, match=r'0\.csv, line 57: bag "0" has a missing value in "gappy" \(3 in this file'):
        large(cohort)
    with pytest.raises(InputError, match=r'1\.csv, line 53: bag "1" has two labels'):
        large(cohort, label="hit", ignore="gappy")


@pytest.mark.parametrize("suffix", [".npy", ".fcs", ".h5", ".parquet"])
def test_single_precision_is_kept(tmp_path, large, suffix):
    bags = np.random.default_rng(0).normal(size=(3, 100, 2)).astype(np.float32)
    for index, bag in enumerate(bags):
        path, columns = tmp_path / f"{index}{suffix}", dict(zip("uv", bag.T, strict=True))
        if suffix == ".npy":
            np.save(path, bag)
        elif suffix == ".fcs":
            path.write_bytes(fcs_bytes(columns, order="<>"[index % 2]))
        elif suffix == ".h5":
            with pytest.importorskip("h5py").File(path, "w") as file:
                file["features"], file["coords"] = bag, np.zeros((100, 2), int)
        else:
            pytest.importorskip("pyarrow")
            pd.DataFrame(columns).to_parquet(path)
    for read in (large, read_dataset):
        table = read(tmp_path).bags.table
        assert (table.dtype, is_mapped(table)) == (np.float32, read is large)
        assert np.array_equal(table, np.vstack(bags))


def test_a_stopped_run_parses_only_the_rest(cohort, large, tmp_path, monkeypatch):
    read_table, seen = parsed.read_table, []

    def watched(path, options):
        seen.append(path.stem)
        if seen == list("0123"):
            raise KeyboardInterrupt
        return read_table(path, options)

    monkeypatch.setattr(parsed, "read_table", watched)
    options = {"features": "u,kind", "cache": tmp_path / "cache"}
    with pytest.raises(KeyboardInterrupt):
        large(cohort, **options)
    assert_alike(large(cohort, **options), read_dataset(cohort, **options))
    assert seen == list("012334567")
    (cohort / "5.csv").write_text((cohort / "5.csv").read_text().replace(",T,", ",B,"))
    for entry in tmp_path.glob("cache/*/*"):
        if entry.stem == parsed.digest("1.csv"):
            entry.write_bytes(entry.read_bytes()[:500])
    assert_alike(large(cohort, **options), read_dataset(cohort, **options))
    assert seen[9:] == ["1", "5"]


@pytest.mark.skipif(not psutil.LINUX, reason="reads Linux's count of shared pages")
def test_pages_that_were_read_are_let_go(monkeypatch):
    monkeypatch.setattr(mapped, "RESIDENT", 2**20)
    values = mapped.mapped_arrays([{"values": np.ones(2**20)}] * 8, None)["values"]
    before = psutil.Process().memory_info().shared
    assert values.sum() == 2**23
    for _ in range(1000):
        if (held := psutil.Process().memory_info().shared - before) < values.nbytes / 4:
            break
        time.sleep(0.01)
    assert held < values.nbytes / 4


ROWS = np.arange(1200)
# For each case, the columns of bag i, and those of them that are features.
COLUMNS = {
    "a shuffled clock from zero": (lambda i, rng: {"q": rng.permutation(ROWS) * (0.25 + i % 2 / 4)}, ""),
    "shuffled clocks that overlap": (lambda i, rng: {"q": rng.permutation(ROWS + 480 * (i % 2) + 22 * i) / 2}, ""),
    "tiles of four points": (lambda i, rng: {"q": rng.permutation(ROWS // 4) * 12 + i}, ""),
    "a shuffled counter": (lambda i, rng: {"q": rng.permutation(ROWS)}, ""),
    "a grid": (lambda i, rng: {"p": ROWS % 60, "q": ROWS // 60}, "pq"),
    "images and objects": (lambda i, rng: {"p": ROWS % 37 + 1, "q": i * 1000 + ROWS // 37}, ""),
    "gaps in the names of images": (
        lambda i, rng: {"p": [f"{i}-{row // 7}.tif" if row % 500 else None for row in ROWS], "q": ROWS // 7 % 9 / 4},
        "q",
    ),
    "named images": (lambda i, rng: {"p": [f"{i}-{row // 7}.tif" for row in ROWS], "q": ROWS // 7 % 9 / 4}, ""),
    "lanes": (lambda i, rng: {"q": rng.integers(0, 2, len(ROWS)) + 2 * (i % 2)}, ""),
    "a rare signal": (lambda i, rng: {"q": i % 2 + (ROWS - i == 1001) * 5.5}, "q"),
    "a fact with a slip": (lambda i, rng: {"q": 30 + i + (ROWS == 1001) * (i == 5)}, ""),
    "a clock of two types that one file lacks": (
        lambda i, rng: {"q": (2000 * i + ROWS).astype(float if i % 2 else int)} if i != 3 else {},
        "",
    ),
}


@pytest.mark.parametrize(("columns", "kept"), COLUMNS.values(), ids=COLUMNS)
def test_columns_are_judged_as_they_are_in_memory(tmp_path, large, columns, kept):
    rng = np.random.default_rng(0)
    for index in range(12):
        frame = pd.DataFrame({"v": rng.normal(size=len(ROWS)).round(3)} | columns(index, rng))
        frame.to_csv(tmp_path / f"{index}.csv", index=False)
    dataset = large(tmp_path)
    assert dataset.features == ("v", *kept)
    assert_alike(dataset, read_dataset(tmp_path))


def test_the_columns_of_panels_are_judged_as_they_are_in_memory(tmp_path, large):
    rng = np.random.default_rng(0)
    for index in range(16):
        own = {"q": rng.permutation(ROWS // 4) * 16 + index} if index % 2 else {"r": ROWS + 1, "w": rng.random(1200)}
        pd.DataFrame({"v": rng.normal(size=1200)} | own).to_csv(tmp_path / f"{index}.csv", index=False)
    sheet = pd.DataFrame({"file": range(16), "who": list("abbccddeeffgghha"), "tube": list("TB") * 8})
    options = {"labels": sheet, "group": "who", "panel": "tube"}
    dataset = large(tmp_path, **options)
    assert [panel.bags.features for panel in dataset.examples.panels] == [("v", "w"), ("v",)]
    assert_alike(dataset, read_dataset(tmp_path, **options))


def test_measurements_cost_no_further_pass_over_the_files(tmp_path, large, monkeypatch):
    rng, read_table, seen = np.random.default_rng(0), parsed.read_table, []
    for index in range(16):
        points = np.hstack([rng.normal(3, 1, (1200, 100)), rng.poisson(20, (1200, 20))])
        np.save(tmp_path / f"{index}.npy", points.astype(np.float32))
    monkeypatch.setattr(parsed, "read_table", lambda path, options: seen.append(path) or read_table(path, options))
    assert len(large(tmp_path).features) == 120
    assert len(seen) == 2 * 16 + 1  # the first file also gives the table's first rows


@pytest.mark.parametrize("names", [[f"P{place}" for place in range(12)], list(range(12))], ids=["text", "numbers"])
def test_a_mistyped_patient_outside_the_excerpt_is_found(tmp_path, large, names):
    for index in range(12):
        frame = pd.DataFrame({"v": np.sin(ROWS + index), "patient": names[index // 2], "label": index // 2 % 2})
        frame.loc[1001, "patient"] = names[11 if index == 2 else index // 2]
        frame.to_csv(tmp_path / f"{index}.csv", index=False)
    for read in (large, read_dataset):
        with pytest.raises(InputError, match=r'2\.csv, line 1003: bag "2" has two groups, "P?1" and "P?11"'):
            read(tmp_path)


@pytest.mark.parametrize(
    ("code", "cure"), [(errno.EFBIG, "ulimit -f"), (errno.ENOMEM, "ulimit -v"), (errno.ENOSPC, "Free some space")]
)
def test_a_scratch_file_that_fails_gets_the_cure_for_its_cause(monkeypatch, code, cure):
    monkeypatch.setattr(mapped, "_content", Mock(side_effect=OSError(code, "No")))
    with pytest.raises(InputError, match=rf"\(No\)\. [^.,]*{cure}[^.,]*, or name fewer"):
        mapped.mapped_arrays([{"values": np.ones(2)}], None)
