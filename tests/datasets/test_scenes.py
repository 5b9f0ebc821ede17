import json
import shutil

import cv2
import numpy as np
import pytest

from tests.datasets.photographs import photograph, write_scenes
from wdmm_cli.datasets.encodings import thinned
from wdmm_cli.datasets.scenes import make_scenes
from wdmm_cli.errors import InputError

both_encodings = pytest.mark.parametrize("encoding", ["histogram", "descriptors"])


@pytest.fixture
def folder(tmp_path):
    return write_scenes(tmp_path / "rooms")


@both_encodings
def test_classes_are_told_apart_with_any_number_of_workers(folder, encoding):
    scenes = make_scenes(folder, encoding=encoding, words=12, n_jobs=1)
    assert np.array_equal(scenes.bags.digests, make_scenes(folder, encoding=encoding, words=12, n_jobs=2).bags.digests)
    gaps = np.linalg.norm(scenes.bags.means[:, None] - scenes.bags.means, axis=2)
    assert np.array_equal(scenes.labels[gaps.argsort(axis=1)[:, 1]], scenes.labels)
    assert len(scenes.features) == scenes.bags.n_features
    assert str(folder.parent) not in json.dumps(scenes.provenance)


@both_encodings
def test_only_training_only_images_shape_the_others(folder, encoding):
    before = make_scenes(folder, encoding=encoding, words=12)
    assert list(before.labels[before.train_only]) == ["Lying_Down"] * 2 + ["Upright"] * 2
    for name in before.ids[~before.train_only]:
        cv2.imwrite(str(folder / name), photograph(99))
    after = make_scenes(folder, encoding=encoding, words=12)
    assert np.array_equal(after.bags.digests == before.bags.digests, before.train_only)
    assert len(set(after.bags.digests[~before.train_only])) == 1


def test_a_copy_of_a_fitted_image_is_training_only_too(folder):
    scenes = make_scenes(folder, words=12)
    copy = scenes.ids[~scenes.train_only][-1]
    shutil.copy(folder / scenes.ids[scenes.train_only][0], folder / copy)
    assert np.array_equal(make_scenes(folder, words=12).train_only, scenes.train_only | (scenes.ids == copy))


@both_encodings
def test_odd_files_leave_the_labels_aligned(folder, encoding):
    cv2.imwrite(str(folder / "Lying_Down" / "flat.PNG"), np.full((40, 40), 128, np.uint8))
    cv2.imwrite(str(folder / "Lying_Down" / "dot.png"), np.zeros((1, 1), np.uint8))
    for name in ("broken.jpg", "notes.txt", "._0.png", "Thumbs.db"):
        (folder / "Lying_Down" / name).write_text("no image")
    (folder / "__MACOSX").mkdir()
    scenes = make_scenes(folder, encoding=encoding, words=12)
    assert list(scenes.labels) == [name.split("/")[0] for name in scenes.ids] == ["Lying_Down"] * 10 + ["Upright"] * 8
    assert scenes.notes[0].endswith(": Lying_Down/broken.jpg, Lying_Down/notes.txt.")


def test_classes_match_in_any_spelling(folder):
    shutil.copytree(folder / "Upright", folder / "Third")
    assert set(make_scenes(folder, ["UPRIGHT", " lyingdown"], words=5).labels) == {"Lying_Down", "Upright"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"classes": ["Upright", "Kitchen"]}, 'no class "Kitchen". It has: Empty, Lying_Down, Upright'),
        ({"classes": ["Upright"]}, "one class only"),
        ({"classes": ["Upright", "Empty"]}, "Empty holds no image"),
        ({"words": 5000}, "Lower --words"),
        ({"encoding": "fisher"}, "no encoding"),
    ],
)
def test_bad_settings_are_refused(folder, settings, message):
    (folder / "Empty").mkdir()
    with pytest.raises(InputError, match=message):
        make_scenes(folder, **settings)


def test_folders_without_classes_or_texture_are_refused(folder):
    with pytest.raises(InputError, match="holds no folders"):
        make_scenes(folder / "Upright")
    for path in folder.rglob("*.png"):
        cv2.imwrite(str(path), np.full((30, 30), 9, np.uint8))
    with pytest.raises(InputError, match="flat"):
        make_scenes(folder)


def test_descriptor_columns_are_white_on_the_fitted_images(folder):
    scenes = make_scenes(folder, encoding="descriptors")
    points = scenes.bags[scenes.train_only].points
    assert points.var(axis=0) == pytest.approx(1, abs=0.01)
    assert np.cov(points[:, :80].T) == pytest.approx(np.eye(80), abs=0.01)


@pytest.mark.parametrize("n_points", [1, 3, 5000])
def test_thinning_keeps_the_mean_and_covariance(n_points):
    points = np.random.default_rng(0).exponential(size=(n_points, 4)) * [1, 2, 0, 1]
    points[1:, 3] = 0  # a direction that a sample is all but sure to miss
    kept = thinned(points, 20, np.random.default_rng(1))
    assert kept.mean(axis=0) == pytest.approx(points.mean(axis=0))
    assert np.cov(kept.T, bias=True) == pytest.approx(np.cov(points.T, bias=True), abs=1e-9)


def test_thinning_to_the_same_size_moves_nothing():
    points = np.random.default_rng(0).exponential(size=(20, 4))
    assert np.sort(thinned(points, 20, np.random.default_rng(1)), axis=0) == pytest.approx(np.sort(points, axis=0))
