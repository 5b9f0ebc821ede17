import numpy as np
import pandas as pd
import pytest

from wdmm_cli import InputError, read_dataset

RNG = np.random.default_rng(0)
BAG, STEP = np.divmod(np.arange(120), 20)
NOISE = RNG.normal(size=120).round(3)


def read_with(tmp_path, columns, **options):
    pd.DataFrame({"bag": BAG, "label": BAG // 3} | columns).to_csv(tmp_path / "points.csv", index=False)
    return read_dataset(tmp_path / "points.csv", **options)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("Unnamed: 0", BAG * 50 + STEP, "row numbers"),
        ("X", np.arange(1, 121), "row numbers"),
        ("n", STEP + 1, "row numbers"),
        ("serial", np.cumsum(RNG.integers(1, 4, 120)), "row numbers"),
        ("serial", RNG.permutation(120), "row numbers"),
        ("cellID", RNG.integers(10**6, size=120), "ids"),
        ("cell_label", RNG.integers(2, size=120), "labels"),
        ("Time (s)", RNG.random(120), "time"),
        ("acquisition_time", np.cumsum(RNG.random(120)), "time"),
        ("hora", [f"10:{step:02}" for step in STEP], "text"),
        ("age", 30.5 + BAG, "the same throughout each bag"),
        ("outcome", BAG // 3, "the same throughout each bag"),
        ("site", np.array([*"12345", "A7"])[BAG], "the same throughout each bag"),
        ("gated", STEP > 4, "true or false"),
        ("remarks", [None] * 120, "empty"),
    ],
)
def test_what_is_no_measurement_is_left_out_and_noted(tmp_path, name, values, reason):
    dataset = read_with(tmp_path, {name: values, "size": NOISE})
    assert dataset.features == ("size",)
    assert f"{name} ({reason})" in dataset.notes[0]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("reaction_time", RNG.random(120)),
        ("copy_number", RNG.integers(5, size=120)),
        ("lipid", RNG.random(120)),
        ("NO", RNG.random(120)),
        ("unused_bin", np.zeros(120)),
        ("x", STEP),
        ("position", BAG + STEP),
    ],
)
def test_measurements_are_kept(tmp_path, name, values):
    dataset = read_with(tmp_path, {name: values, "size": NOISE})
    assert (dataset.features, dataset.notes) == ((name, "size"), ())


def test_a_lone_counting_column_is_the_data_but_a_fact_beside_it_is_not(tmp_path):
    assert read_with(tmp_path, {"bin": STEP, "flat": 0, "age": BAG + 0.5}).features == ("bin", "flat")


def test_features_by_name_pattern_and_range(tmp_path):
    columns = {"CD4": NOISE, "CD8": -NOISE, "age": BAG, "size": NOISE}
    assert read_with(tmp_path, columns, features="AGE,cd*").features == ("age", "CD4", "CD8")
    assert read_with(tmp_path, columns, features="4-", ignore="age").features == ("CD8", "size")
    assert read_with(tmp_path, columns, ignore="CD*").features == ("size",)
    assert "label" not in read_with(tmp_path, columns, label="label", features="*").features
    with pytest.raises(InputError, match="has another role"):
        read_with(tmp_path, columns, label="label", features="label,size")


@pytest.mark.parametrize("pattern", ["*", "1-"])
def test_a_pattern_does_not_take_the_labels(tmp_path, pattern):
    assert read_with(tmp_path, {"size": NOISE}, features=pattern).features == ("size",)
