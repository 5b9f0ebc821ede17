from pathlib import Path

import pytest

from tests.datasets.photographs import write_scenes
from wdmm_cli.datasets.store import load_dataset


@pytest.mark.parametrize(
    ("arguments", "summary"),
    [
        ("toy-cov", "toy-cov: 480 bags of 30 points, 2 features, 3 classes"),
        ("toy-mean --bags 10 --points 4 --name small", "small: 10 bags of 4 points, 2 features, 2 classes"),
        ("modes --bags 9 --max-modes 3 --dimensions 5", "modes: 9 bags of 250 points, 5 features, regression"),
        ("digits --bags 20", "digits: 20 bags"),
        ("scenes --images rooms --words 8 --classes upright,lying_down", "scenes: 16 bags"),
        ("scenes --images rooms --encoding descriptors", "scenes: 16 bags of 320 points, 85 features"),
    ],
)
def test_the_dataset_is_stored_with_its_provenance(wdmm, arguments, summary):
    write_scenes(Path("rooms"))
    assert summary in wdmm("generate", *arguments.split(), "--seed", 7).output
    stored = load_dataset(None, Path("data"))
    assert f"{stored.name}: {stored.summary()}".startswith(summary)
    assert (stored.provenance["generator"], stored.provenance["seed"]) == (arguments.split()[0], 7)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("toy-cov --words 5", "--words does not apply to toy-cov, which takes: --bags, --points"),
        ("digits --points 5", "--points does not apply"),
        ("scenes --images . --encoding descriptors --words 5", "no codebook"),
        ("scenes", "15-Scenes is published at"),
        ("mnist", "MNIST is published at"),
        ("mnist --images .", "no IDX files"),
        ("toy-cov --bags 1000000 --points 1000000", "Lower --bags"),
        ("toy-cov --bags 0", "--bags"),
        ("toy-cov --name ../up", "cannot name"),
    ],
)
def test_bad_options_write_nothing(wdmm, arguments, message):
    assert message in wdmm("generate", *arguments.split(), fails=True).output
    assert not Path("data").exists()
