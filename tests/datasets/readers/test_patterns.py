"""Counters, clocks and ids are told from measurements by their values, under a name that says nothing."""

import numpy as np
import pandas as pd
import pytest

from wdmm_cli import InputError, read_dataset
from wdmm_cli.datasets.readers.columns import Columns

RNG = np.random.default_rng(1)
BAG, STEP = np.divmod(np.arange(480), 40)
SIZES = RNG.integers(6, 14, 36)
IMAGE, OBJECT = np.repeat(np.arange(36), SIZES), np.concatenate([np.arange(size) for size in SIZES])


def features(columns, bag=BAG, shuffled=False):
    frame = pd.DataFrame({"bag": bag, "label": bag % 2, "size": RNG.normal(size=len(bag))} | columns)
    return set(read_dataset(frame.sample(frac=1, random_state=0) if shuffled else frame).features) - {"size"}


def by_bag(values):
    return np.sort(values.reshape(12, 40)).ravel()


CLOCKS = {
    "through the table": 1.7e9 + 0.37 * np.arange(480),
    "newest first": 1.7e9 - np.cumsum(RNG.exponential(size=480)),
    "a day for each bag": 86400.0 * RNG.permutation(12)[BAG] + STEP * 1.5,
    "ten minutes of each day, in no order": 86400.0 * BAG + RNG.uniform(0, 600, 480),
    "dates": 20240101 + BAG // 2 + STEP // 25,
    "overlapping starts": RNG.uniform(0, 300, 12)[BAG] + STEP * 1.5,
    "from zero at two rates": STEP * np.where(BAG % 2, 0.25, 0.3),
    "from zero at random": RNG.exponential(np.where(BAG % 2, 1, 3)).reshape(12, 40).cumsum(axis=1).ravel(),
}
MEASUREMENTS = {
    "a spectrum's axis": 400 + 2.5 * STEP,
    "an axis from zero": 0.5 * STEP,
    "an axis that is calibrated anew": 400 + 2.5 * STEP + RNG.normal(0, 0.5, 12)[BAG],
    "peaks": by_bag(RNG.uniform(100, 900, 480)),
    "sorted sizes": by_bag(RNG.lognormal(BAG % 2, 0.5)),
    "sorted and far apart": by_bag(RNG.normal(100 * BAG, 1)),
    "sorted shares": by_bag(RNG.random(480)),
    "counts": RNG.poisson(2, 480),
    "large counts": RNG.poisson(1e5 * (1 + BAG)),
    "sorted counts": by_bag(RNG.poisson(1.5, 480)),
    "tight clusters": RNG.normal(BAG, 0.05),
}


@pytest.mark.parametrize("values", CLOCKS.values(), ids=CLOCKS)
def test_clocks_are_left_out(values):
    assert features({"q": values}) == set()


def test_a_clock_is_known_in_shuffled_rows():
    assert features({"q": CLOCKS["through the table"]}, shuffled=True) == set()


@pytest.mark.parametrize("values", MEASUREMENTS.values(), ids=MEASUREMENTS)
def test_measurements_survive(values):
    assert features({"q": values}) == {"q"}


def test_the_rows_and_columns_of_pixels_survive():
    assert features({"i": STEP // 8, "j": STEP % 8}) == {"i", "j"}
    widths = np.array([8, 10, 5])[BAG % 3]
    assert features({"i": STEP // widths, "j": STEP % widths}) == {"i", "j"}


def test_a_sorted_coordinate_survives():
    assert features({"Y": by_bag(RNG.random(480)) * (500 + 100 * BAG)}) == {"Y"}


def test_ids_with_a_range_for_each_bag_are_known_in_shuffled_rows():
    assert features({"q": 1000 * BAG + STEP}, shuffled=True) == set()


@pytest.mark.parametrize(
    "columns",
    [
        {"p": IMAGE + 1, "q": IMAGE % 3, "r": OBJECT + 1},
        {"p": RNG.permutation(900)[IMAGE], "r": OBJECT + OBJECT // 4},
        {"p": [f"tile {image}.tif" for image in IMAGE], "q": (IMAGE * 7) % 5, "r": SIZES[IMAGE] - OBJECT},
        {"p": IMAGE, "stage": IMAGE * 133.37},
        {"p": [f"tile {image}.tif" for image in IMAGE], "exposure": IMAGE % 7 / 10},
        {"q": IMAGE % 3 + 1, "r": OBJECT},
        {"q": IMAGE % 3 + 1},
    ],
)
def test_numbers_of_images_and_objects_are_left_out(columns):
    assert features(columns | {"spots": RNG.poisson(3, len(IMAGE))}, IMAGE // 3) == {"spots"}


def test_an_image_number_is_known_in_shuffled_rows():
    assert features({"p": IMAGE, "q": IMAGE % 3, "r": OBJECT}, IMAGE // 3, shuffled=True) == set()


def test_a_copy_of_the_label_in_bags_of_one_point():
    bag = np.arange(20)
    assert features({"copy": 5 - 2 * (bag % 2), "other": bag % 3}, bag) == {"other"}
    frame = pd.DataFrame({"bag": bag, "label": RNG.random(20), "size": RNG.random(20)})
    assert read_dataset(frame.assign(copy=np.log(frame.label))).features == ("size",)
    with pytest.raises(InputError, match="a copy of the label"):
        read_dataset(frame.assign(size=frame.label * 2))


def test_a_fact_about_the_bag_is_known_despite_a_slip():
    slip = np.arange(480) == 5
    rare = np.where(BAG == 3, STEP % 2, 0)
    assert features({"copy": BAG % 2 + slip, "age": 30 + BAG + slip, "rare": rare, "once": 1 * slip}) == {
        "rare",
        "once",
    }


def test_objects_are_numbered_in_a_table_that_is_sorted_by_something_else():
    assert features({"r": OBJECT + 1, "spots": np.arange(len(IMAGE)) % 4}, IMAGE, shuffled=True) == {"spots"}


@pytest.mark.parametrize("numbers", [100 + 2 * np.arange(24), np.arange(24) * 3 // 2, np.arange(24) * 7 % 24])
def test_a_short_table_of_histograms_has_counters_too(numbers):
    counts = pd.DataFrame(np.random.default_rng(0).poisson(300, (24, 3)), columns=list("TBN")).sort_values("T")
    assert read_dataset(counts.assign(q=numbers), histograms=True).features == tuple("TBN")


def test_a_cytometers_clocks_go_by_any_name(tmp_path):
    flowio = pytest.importorskip("flowio")
    ticks = np.cumsum(RNG.integers(1, 2000, 300))
    events = np.column_stack([ticks % 65536, ticks // 65536, ticks * 0.01, RNG.random(300)])
    with (tmp_path / "tube.fcs").open("wb") as file:
        flowio.create_fcs(file, events.ravel().tolist(), ["LOW", "HIGH", "HDR-V", "FL1-A"])
    assert read_dataset(tmp_path / "tube.fcs").features == ("FL1-A",)


def test_codes_of_lanes_and_plates_are_left_out():
    rng = np.random.default_rng(0)
    plates = np.array([rng.choice(9, 3, replace=False) for _ in range(12)])[BAG, rng.integers(3, size=480)]
    columns = {"lane": 1 + BAG % 2 * 2 + STEP % 2, "blocks": BAG // 3 * 2 + STEP // 25, "plate": plates}
    honest = {
        "rounded": rng.normal(BAG / 2, 0.4).round(),
        "copies": 1 + BAG % 2 + rng.binomial(2, 0.2, 480),
        "kind": np.where(STEP % 3 == 2, 3 + BAG % 2, STEP % 3),
    }
    assert features(columns | honest) == set(honest)


def test_overlapping_clocks_are_known_in_shuffled_rows():
    rng = np.random.default_rng(0)
    moments = rng.uniform(0, 900, 12)[BAG] + rng.uniform(0, 600, 480)
    clocks = {"p": CLOCKS["overlapping starts"], "q": 1.7e9 + moments, "acquired_ms": moments}
    clocks["r"] = CLOCKS["from zero at two rates"]
    honest = MEASUREMENTS | {"flat": moments, "reaction_time": rng.lognormal(BAG / 4, 0.5), "hour": rng.random(480)}
    honest["sleep_hours"] = rng.integers(5, 8, 480) + BAG % 3
    assert features(clocks | honest, shuffled=True) == set(honest)


@pytest.mark.parametrize("draw", [lambda rng: rng.lognormal(12, 2, 480), lambda rng: rng.normal(1e7, 1e6, 480)])
def test_a_whole_measurement_that_the_table_is_sorted_by_survives(draw):
    rng = np.random.default_rng(0)
    mingled = rng.permutation(BAG)
    assert features({"q": np.sort(draw(rng)).round() + np.arange(480)}, mingled) == {"q"}
    assert features({"q": np.cumsum(rng.integers(1, 9, 480))}, mingled) == set()


def test_sorted_flags_and_clusters_survive_but_a_varying_number_of_images_does_not():
    clusters = np.where(BAG % 2, np.digitize(STEP, [22, 32]), np.digitize(STEP, [8, 18]))
    flag = by_bag(np.random.default_rng(0).integers(2, size=480))
    assert features({"q": flag, "r": clusters, "s": STEP // np.where(BAG % 2, 10, 20)}) == {"q", "r"}


def test_regular_ticks_with_starts_that_differ_are_a_clock_unless_they_are_in_order():
    bag, step = np.divmod(np.arange(2400), 200)
    ticks = {"q": (step + 80 * (bag % 2) + 4 * bag) / 2, "axis": 400 + 2.5 * step + bag / 7}
    assert features(ticks, bag, shuffled=True) == {"axis"}
    assert features(ticks, bag) == {"q", "axis"}


def test_measurements_in_many_bags_are_cleared_by_a_few_rows(monkeypatch):
    asked = []
    monkeypatch.setattr(Columns, "trace", lambda self, name: asked.append(name))
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(600_000, 2)), columns=["p", "q"])
    assert read_dataset(frame.assign(bag=np.arange(len(frame)) // 1000)).features == ("p", "q")
    assert not asked
