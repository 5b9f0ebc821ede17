"""The commands that docs/formats.md shows for public datasets, run on them."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from wdmm_cli import read_dataset

PAGE = (Path(__file__).parents[3] / "docs" / "formats.md").read_text(encoding="utf-8")
SHOWN = re.findall(r"^\$ wdmm (.*)\n(.*)", PAGE.partition("## Public datasets")[2], re.MULTILINE)
QUICK = {command: first_line for command, first_line in SHOWN if "scenes15" not in command}


@pytest.mark.parametrize(("command", "first_line"), QUICK.items(), ids=QUICK)
def test_the_documented_command_prints_the_documented_shape(wdmm, shared_data, tmp_path, command, first_line):
    for folder in shared_data.iterdir():
        (tmp_path / folder.name).symlink_to(folder)
    assert wdmm(*shlex.split(command)).stdout.splitlines()[0] == first_line


def test_the_photographs_load_as_documented(wdmm, shared_data, tmp_path):
    """On one in fifty of them: SIFT on them all would outlast the other tests together."""
    photographs = sorted(shared_data.glob("scenes15/*/*"))
    for path in photographs[::50]:
        link = tmp_path / path.relative_to(shared_data)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)
    shown = dict(SHOWN)["info scenes15/"]
    assert shown.startswith(f"Dataset scenes15: {len(photographs):,} bags")
    size, _, rest = wdmm("info", "scenes15/").stdout.splitlines()[0].partition(" points")
    assert size.startswith(f"Dataset scenes15: {len(photographs[::50])} bags")
    assert rest == shown.partition(" points")[2]


def test_every_folder_has_a_command(shared_data):
    shown = {Path(shlex.split(command)[1]).parts[0] for command, _ in SHOWN}
    assert shown >= {folder.name for folder in shared_data.iterdir() if folder.is_dir()}


def test_musk1_is_the_same_in_three_formats(shared_data):
    table = read_dataset(shared_data / "mil/musk1.csv", bag=2, label=1)
    assert table.bags.points.shape == (476, 166)
    for name, options in (("clean1.data", {"bag": 1, "label": -1}), ("musk1.arff", {})):
        other = read_dataset(shared_data / "mil" / name, **options)
        assert np.array_equal(other.bags.digests, table.bags.digests)
        assert np.array_equal(other.labels, table.labels)


def test_glucose_loses_its_missing_readings_and_nothing_else(shared_data):
    dataset = read_dataset(shared_data / "glucose", missing="drop")
    assert (len(dataset.bags), dataset.features) == (208, ("glucemia",))
    assert any(note.startswith("Dropped 659 of") for note in dataset.notes)
