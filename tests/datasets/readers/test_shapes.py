"""Molecules, meshes and images."""

import struct

import cv2
import numpy as np
import pytest

from tests.datasets.photographs import photograph
from wdmm_cli import InputError, read_dataset
from wdmm_cli.datasets.readers.options import ReadOptions
from wdmm_cli.datasets.readers.read import read

ATOMS = [[0, 0, 1.5], [2, -1, 0]]


def as_first_version(path):
    return read(path, ReadOptions().following({"version": 1})).bags[0]


@pytest.mark.parametrize(
    "text",
    [
        "2\n\n17 0 0 1.5\n11 2 -1 0\n",
        "2\nenergy -1.5 0.2 0.3\r\nCl 0 0 1.5 -0.8\r\nNa 2 -1 0 0.8\r\n\r\n",
        " 2\n-76.4\nCl1\t0\t0\t1.5\nNa2\t2\t-1\t0",
        '2\nProperties=id:I:1:species:S:1:vel:R:3:pos:R:3 pbc="F F F"\n1 Cl 9 9 9 0 0 1.5\n2 Na 9 9 9 2 -1 0\n',
        "2\n0 0 1.5 255\n2 -1 0 128\n",
    ],
)
def test_xyz_files_give_their_atoms(write, text):
    dataset = read_dataset(write(text, "a.xyz"))
    assert (dataset.features, dataset.bags[0].tolist()) == (("x", "y", "z"), ATOMS)


def test_each_frame_is_a_bag_and_a_cut_off_frame_is_refused(write):
    frame = "2\nsalt\n17 0 0 1.5\n11 2 -1 0\n"
    assert [bag.tolist() for bag in read_dataset(write(frame * 3, "a.extxyz")).bags] == [ATOMS] * 3
    assert as_first_version(write(frame, "a.xyz")).tolist() == [[17, 0, 0], [11, 2, -1]]
    with pytest.raises(InputError, match="line 5 counts 2 atoms, but 1 follow"):
        read_dataset(write(frame + frame[:-4], "a.xyz"))


def test_a_mesh_is_its_surface_however_it_is_cut(write):
    whole = write("OFF\n4 1 0\n0 0 0\n4 0 0\n4 1 0\n0 1 0\n4 0 1 2 3\n", "a.off")
    cuts = [0, 0.01, 0.02, 0.03, 0.04, 4]
    vertices = "".join(f"{x} {y} 0 9 9 9 1\n" for x in cuts for y in (0, 1))
    faces = "".join(f"4 {at} {at + 2} {at + 3} {at + 1} 255 0 0\n" for at in range(0, 10, 2))
    uneven = write(f"COFF # strips\n12 5 0\n{vertices}{faces}", "b.off")
    for path in (whole, uneven):
        points = read_dataset(path).bags[0]
        assert points.mean(axis=0) == pytest.approx([2, 0.5, 0], abs=0.002)
        assert points.var(axis=0) == pytest.approx([16 / 12, 1 / 12, 0], rel=0.01)
    assert len(as_first_version(whole)) == len(read_dataset(whole, layer="vertices").bags[0]) == 4
    with pytest.raises(InputError, match="a vertex that it lacks"):
        read_dataset(write(whole.read_text().replace("2 3\n", "2 4\n"), "c.off"))


@pytest.mark.parametrize(
    "faces", [[(0, 1, 2, 3), (1, 4, 2)], [(1, 4, 2), (0, 1, 2, 3)], [(0, 1, 2), (0, 2, 3), (1, 4, 2)]]
)
@pytest.mark.parametrize("form", ["ascii", "binary_big_endian", "binary_little_endian"])
def test_a_ply_with_any_faces_and_a_property(tmp_path, form, faces):
    header = f"ply \r\nformat {form} 1.0\ncomment Größe\nelement vertex 5\nproperty uint8 heat\nproperty double x\n"
    header += f"property float y\nproperty short z\nelement face {len(faces)}\n"
    header += "property list uchar int vertex_index\nproperty uchar red\nend_header\n"
    rows = [("Bdfh", (10 * x, x, y, 0)) for x, y in [(0, 0), (1, 0), (1, 1), (0, 1), (2, 0)]]
    rows += [(f"B{len(face)}iB", (len(face), *face, 255)) for face in faces]
    order = ">" if "big" in form else "<"
    body = [
        " ".join(map(str, row)).encode() + b" \n" if form == "ascii" else struct.pack(order + types, *row)
        for types, row in rows
    ]
    (tmp_path / "a.ply").write_bytes(header.encode() + b"".join(body))
    assert read_dataset(tmp_path / "a.ply").features == ("x", "y", "z")
    x, heat = read_dataset(tmp_path / "a.ply", features="x,heat").bags[0].T
    assert heat == pytest.approx(10 * x)
    assert (x > 1).mean() == pytest.approx(1 / 3, abs=0.01)
    (tmp_path / "a.ply").write_bytes(header.encode() + b"".join(body[:-1]))
    with pytest.raises(InputError, match=r'a\.ply: it ends before its . rows of "face"'):
        read_dataset(tmp_path / "a.ply")


@pytest.mark.parametrize(("line", "message"), [("", "more values than"), ("proprety float w\n", "line 7 is no part")])
def test_a_ply_with_an_unlisted_column_is_refused(write, line, message):
    header = "ply\nformat ascii 1.0\nelement vertex 2\n" + "".join(f"property float {axis}\n" for axis in "xyz")
    with pytest.raises(InputError, match=message):
        read_dataset(write(f"{header}{line}end_header\n1 2 3 4\n5 6 7 8\n", "a.ply"))


PHOTOGRAPH = photograph(3, (90, 120))


@pytest.fixture
def patches(tmp_path):
    def patches(name, *pages, **options):
        assert cv2.imwritemulti(str(tmp_path / name), pages) if pages[1:] else cv2.imwrite(str(tmp_path / name), *pages)
        return read_dataset(tmp_path / name, **options).bags[0]

    return patches


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("twelve bits.png", PHOTOGRAPH.astype(np.uint16) * 16),
        ("dim colour.tif", np.dstack([PHOTOGRAPH.astype(np.uint16)] * 3)),
        ("signed.tif", PHOTOGRAPH.astype(np.int16) * 8 - 1000),
        ("faint.tif", PHOTOGRAPH * np.float32(1e-9)),
        ("white ink.png", np.dstack([np.full_like(PHOTOGRAPH, 255)] * 3 + [PHOTOGRAPH])),
        ("black ink.png", np.dstack([np.zeros_like(PHOTOGRAPH)] * 3 + [255 - PHOTOGRAPH])),
    ],
)
def test_depth_and_transparency_do_not_change_an_image(patches, name, pixels):
    assert patches(name, pixels) == pytest.approx(patches("plain.png", PHOTOGRAPH), abs=2e-3)


def test_a_page_must_be_chosen(patches, tmp_path):
    with pytest.raises(InputError, match=r"has 2 pages\. Give --layer one of: 1, 2"):
        patches("a.tif", PHOTOGRAPH * 0, PHOTOGRAPH)
    assert not as_first_version(tmp_path / "a.tif")[:, :128].any()
    plain = patches("plain.png", PHOTOGRAPH)
    assert np.array_equal(patches("a.tif", PHOTOGRAPH * 0, PHOTOGRAPH, layer="2"), plain)
    assert np.array_equal(patches("preview.tif", PHOTOGRAPH, PHOTOGRAPH[::4, ::4].copy()), plain)
