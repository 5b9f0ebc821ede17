import gzip
import re

import numpy as np
import pytest

from wdmm_cli import InputError, read_dataset

HEADER = "bag,label,size,area\n"
ROWS = "P1,sick,-1.5,1200.25\nP1,sick,2.25,800.5\nP2,well,0.5,3100.5\nP2,well,4,7.75\n"
CLEAN = HEADER + ROWS
POINTS = [[-1.5, 1200.25], [2.25, 800.5], [0.5, 3100.5], [4, 7.75]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   "),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "quoted decimal commas": re.sub(r"[^;\n]+", r'"\g<0>"', GERMAN).replace(";", ","),
    "thousands points": GERMAN.replace("1200", "1.200").replace("3100", "3.100"),
    "thousands spaces": GERMAN.replace("1200", "1\xa0200"),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "declared separator": "sep=;\n" + GERMAN,
    "title": "Biopsies, March 2024\n\n" + CLEAN,
    "padded title": "Biopsies,,,\n,,,\n" + CLEAN,
    "export details": "Exported:,2024-03-01\nRows:,4\n\n" + CLEAN,
    "title over semicolons": "Biopsies, first visit\n" + GERMAN,
    "names of column groups": "Sample,,Shape,\n" + CLEAN,
    "blank rows": CLEAN.replace("P2", "\n,,,\n   \nP2", 1) + "\n\n,,,\n",
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "other case": CLEAN.replace(HEADER, HEADER.upper()).replace("sick,2", " SICK,2"),
    "typographic minus": CLEAN.replace("-", "−"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "trailing commas under the header": HEADER + ROWS.replace("\n", ",\n"),
    "padded to a worksheet's width": CLEAN.replace("\n", "," * 2000 + "\n"),
    "long preamble": "".join(f"# setting {count}: 5, 6\n" for count in range(150)) + CLEAN,
    "totals": CLEAN + "Total,,5.25,5109\n",
    "footnote": CLEAN + "\nSource: the clinic\n",
    "joined files": CLEAN.replace("P2", HEADER + "P2", 1),
    "label on the first row only": CLEAN.replace("sick,2", ",2"),
    "row names": 'bag label size area\n"1" P1 sick -1.5 1200.25\n"2" P1 sick 2.25 800.5\n'
    '"4" P2 well 0.5 3100.5\n"9" P2 well 4 7.75\n',
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_tables_as_people_save_them_give_the_clean_result(write, text):
    dataset = read_dataset(write(text))
    assert dataset.ids.tolist() == ["P1", "P2"]
    assert dataset.labels.tolist() == ["sick", "well"]
    assert [name.lower() for name in dataset.features] == ["size", "area"]
    assert dataset.bags.points.tolist() == POINTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows of data"),
        (CLEAN.replace("2.25", "about 2"), 'line 3: bag "P1" has "about 2" in "size"'),
        ("Title\n\n" + CLEAN.replace("\nP2,well,0.5", "\n\nP2,well,#DIV/0!"), 'line 7: bag "P2" has "#DIV/0!"'),
        (CLEAN.replace("-1.5", "(1.5)"), r'"\(1.5\)" in "size"'),
        ("bag,x,share\na,1,5%\na,2,7%\n", '"5%" in "share"'),
        (CLEAN.replace("2.25", "inf"), 'bag "P1" has inf in "size"'),
        (CLEAN.replace("2.25", "2,25"), "line 3 has more fields"),
        (HEADER + ROWS * 40 + "P3,well,1,2,3\n", "line 162 has more fields"),
        (CLEAN.replace(".", ","), "more fields"),
        ("x\n1,5\n2,5\n", "decimal marks"),
        (CLEAN + "P3,well,1", 'bag "P3" has a missing value in "area"'),
        (CLEAN + "P 3,,,", 'bag "P 3" has a missing value'),
        (HEADER + ",,mm,mm2\n" + ROWS, "line 2 has no bag id"),
        ("size\nabout 3.4\n1.5\n2.5\n", 'line 2: .* has "about 3.4"'),
        ("bag;x\na;1.234\na;2.500\n", '"1.234" could have a decimal mark or a thousands separator'),
        ('bag,x\na,"1,234"\na,17\n', '"1,234" could have'),
        pytest.param("1," * 100_001, "over the limit", id="too wide"),
        ("bag,x,x\na,1,2\n", 'two columns named "x"'),
    ],
)
def test_what_is_broken_or_ambiguous_is_named(write, text, message):
    with pytest.raises(InputError, match=message):
        read_dataset(write(text))


@pytest.mark.parametrize(("decimal", "values"), [(".", [1.234, 2.5]), (",", [1234, 2500])])
def test_the_decimal_mark_can_be_stated(write, decimal, values):
    assert read_dataset(write("bag;x\na;1.234\na;2.500\n"), decimal=decimal).bags[0].ravel().tolist() == values


def test_one_column_of_decimal_commas(write):
    assert read_dataset(write("x\n1,5\n2,5\n"), decimal=",").bags[0].ravel().tolist() == [1.5, 2.5]


def test_decimal_commas_that_first_appear_late(write):
    assert read_dataset(write("bag;x\n" + "a;7\n" * 300 + "a;1,5\n")).bags[0][-2:].ravel().tolist() == [7, 1.5]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(write, encoding):
    path = write("bag,µm\nZoë,1\n", encoding=encoding)
    with pytest.raises(InputError, match=f"--encoding {encoding}"):
        read_dataset(path)
    dataset = read_dataset(path, encoding=encoding)
    assert (dataset.ids[0], dataset.features) == ("Zoë", ("µm",))


def test_gzip_whole_and_cut_off(tmp_path):
    path = tmp_path / "points.CSV.gz"
    path.write_bytes(gzip.compress(CLEAN.encode()))
    dataset = read_dataset(path)
    assert (dataset.name, dataset.bags.points.tolist()) == ("points", POINTS)
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(InputError, match="cannot be read"):
        read_dataset(path)


@pytest.mark.parametrize("above", ["", "My biopsies\n\n"])
def test_without_a_header_columns_go_by_number_and_no_row_is_lost(write, above):
    path = write(above + ROWS)
    assert read_dataset(path, bag=1, label=2).bags.points.tolist() == POINTS
    assert read_dataset(path, bag=1, features=[-1]).features == ("column 4",)
    with pytest.raises(InputError, match="counted from 1"):
        read_dataset(path, bag=0)


@pytest.mark.parametrize(
    ("text", "options", "points"),
    [
        ("bag,400,410\na,1,2\na,3,4\n", {}, [[1, 2], [3, 4]]),
        ("s,400,410\na,1,2\na,3,4\n", {"bag": 1, "header": True}, [[1, 2], [3, 4]]),
        (",0,1\n0,1,2\n1,3,4\n", {}, [[1, 2], [3, 4]]),
        ("0,1\n1.5,2.125\n3.375,4.5\n", {}, [[1.5, 2.125], [3.375, 4.5]]),
        ("0\n0.5\n1.5\n", {}, [[0], [0.5], [1.5]]),
        ("u,v\n0,1\n1.5,2.125\n3.375,4.5\n", {}, [[0, 1], [1.5, 2.125], [3.375, 4.5]]),
        ("0,1\n1,2\n3,4\n", {}, [[0, 1], [1, 2], [3, 4]]),
        ("# x y\n1 2\n3 4\n", {}, [[1, 2], [3, 4]]),
        ("a,bag,1\na,bag,2\n", {"bag": 1, "label": 2}, [[1], [2]]),
    ],
)
def test_headers_that_look_like_data_and_data_that_looks_like_a_header(write, text, options, points):
    assert np.array_equal(read_dataset(write(text), **options).bags.points, points)


def test_an_empty_line_in_a_single_column_is_noted(write):
    assert "Skipped 1 empty line" in " ".join(read_dataset(write("x\n1\n\n2\n\n")).notes)
