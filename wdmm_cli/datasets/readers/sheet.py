"""Label sheets: a row per bag, joined to the bags by name or, on request, by position."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from wdmm_cli.bags import IntArray
from wdmm_cli.datasets.dataset import counted, listed
from wdmm_cli.datasets.readers.cells import coded, folded
from wdmm_cli.datasets.readers.facts import Fact, SlipError, read_fact
from wdmm_cli.datasets.readers.membership import Membership, joined
from wdmm_cli.datasets.readers.options import ReadOptions
from wdmm_cli.datasets.readers.registry import bare_name, is_workbook, prepared, read_table
from wdmm_cli.datasets.readers.table import Table, is_numbered, is_position
from wdmm_cli.errors import InputError

Key = tuple[str, ...]  # the columns that together name a bag

_NEARLY = 0.75  # a column that names this share of the bags which another names is its rival


def read_sheet(source: Path | Table, options: ReadOptions, header: bool | None = None) -> Table:
    worksheet = options.sheet if isinstance(source, Path) and is_workbook(source) else None
    # A weight in a sheet is a patient's, not a point's.
    options = replace(options, weight=None, features=None, model_features=None, sheet=worksheet, header=header)
    options = replace(options, is_sheet=True, histograms=None)
    sheet = read_table(source, options) if isinstance(source, Path) else prepared(source, options)
    sheet.roles.pop("weight", None)
    return sheet


def join(sheet: Table, table: Table, bags: Membership, options: ReadOptions) -> tuple[Table, Membership]:
    """The sheet with its label column settled, and the bag that each of its rows is about."""
    if options.by_position:
        owners = _by_position(sheet, bags, table.notes)
    else:
        if sheet.named and sheet.path.is_file() and (_owners(sheet.names, bags.ids) >= 0).any():
            # Its first row is about a bag, so it has no header.
            worksheet = None if is_workbook(table.path) else options.sheet
            sheet = read_sheet(sheet.path, replace(options, sheet=worksheet), header=False)
        sheet, owners = _by_name(sheet, table, bags, options)
    others = {*sheet.roles.values(), *sheet.select([*(options.covariates or ()), *(options.ignore or ())], "", False)}
    spare = [name for name in sheet.names if name not in others and is_numbered(name) != sheet.named]
    if options.label is None and "label" not in sheet.roles:
        if len(spare) == 1:
            sheet.roles["label"] = spare[0]
        elif not spare and options.group is None and "group" in sheet.roles:  # as in: control group, treated group
            sheet.roles["label"] = sheet.roles.pop("group")
    table.notes += [f"{sheet.path.name}: {note}" for note in sheet.notes]
    return sheet, Membership(bags.ids, owners)


def _by_position(sheet: Table, bags: Membership, notes: list[str]) -> IntArray:
    if len(sheet.frame) != len(bags.ids):
        raise InputError(
            f"{sheet.path} has {counted(len(sheet.frame), 'row')} of data for {counted(len(bags.ids), 'bag')}, "
            "so --by-position cannot pair them. Give it a header and a row per bag, or a column of their names."
        )
    notes.append(f"The rows of {sheet.path.name} go with the bags in this order: {listed(bags.ids, 4)}.")
    return np.arange(len(bags.ids))


def _by_name(sheet: Table, table: Table, bags: Membership, options: ReadOptions) -> tuple[Table, IntArray]:
    """Join on the column that names the bags or, in a sheet with a row per patient, on one that both tables have."""
    matches = _matches(sheet, bags.ids, options)
    reach = {key: len(np.unique(owners[owners >= 0])) for key, owners in matches.items()}
    best = max(reach, key=reach.__getitem__, default=())
    if options.key is not None or reach.get(tuple(sheet.columns("bag"))):
        best = next(iter(matches))
    for column, shared, slip in _shared_columns(sheet, table, bags, options):
        if reach.get(best, 0) <= len(bags.ids) / 2 or best == (column,):
            if slip:
                raise slip
            return _with_a_row_per_bag(sheet, column, shared, table.notes)
    if not reach.get(best):
        where = f'"{best[0]}" in {sheet.path} does not name' if options.key else f"No column of {sheet.path} names"
        raise InputError(
            f"{where} the bags, which are called {listed(bags.ids, 3)}. Add a column of these names or, if the rows "
            "go with the bags in this order, give --by-position."
        )
    if options.key is None and list(best) != sheet.columns("bag"):
        best = _without_rival(sheet, best, matches, reach, options)
        if _counts_rows(sheet, best[0]):
            _check_no_respelled_rival(sheet, best[0], matches[best], bags.ids)
    sheet.roles |= {f"bag {place + 1}" if place else "bag": name for place, name in enumerate(best)}
    codes, texts = joined(sheet, list(best))
    _note_spare_rows(sheet, [texts[code] for code in codes[matches[best] < 0]], table.notes)
    return sheet, matches[best]


def _matches(sheet: Table, ids: list[str], options: ReadOptions) -> dict[Key, IntArray]:
    """For each column that may name the bags, the bag that it gives each row. The one asked for comes first."""
    keys = [tuple(sheet.columns("bag"))] if "bag" in sheet.roles else []
    if options.key is not None:
        parts = [options.key] if sheet.find(options.key) else options.key.split(",")
        keys = [tuple(sheet.select(parts, "key"))]
    else:
        # Row numbers match bags called 1, 2, 3 whichever rows they are, so without a name they must be asked for.
        keys += [
            (name,) for name in sheet.names if not (sheet.named and is_numbered(name) and _counts_rows(sheet, name))
        ]
    matches = {}
    for key in keys:
        codes, texts = joined(sheet, list(key))
        matches[key] = _owners(texts, ids)[codes]
    return matches


def _without_rival(
    sheet: Table, best: Key, matches: dict[Key, IntArray], reach: dict[Key, int], options: ReadOptions
) -> Key:
    """Refuse a join that another column contradicts. A slip in the true key must not hand the join to a row counter."""
    for key, owners in matches.items():
        both = (owners >= 0) & (matches[best] >= 0)
        if reach[key] >= _NEARLY * reach[best] and (owners != matches[best])[both].any() | (not both.any()):
            if _counts_rows(sheet, best[0]) and reach[key] < reach[best] and options.missing != "drop":
                return _without_rival(sheet, key, {k: v for k, v in matches.items() if k != best}, reach, options)
            raise InputError(f'{sheet.path}: both "{best[0]}" and "{key[0]}" could name the bags. Choose with --key.')
    return best


def _check_no_respelled_rival(sheet: Table, counter: str, owners: IntArray, ids: list[str]) -> None:
    """Refuse a join on a row counter if another column has the bags' numbers in other dress, as 007 or S7."""
    for name in sheet.names:
        codes, texts = coded(sheet.frame[name])
        numbers = (re.fullmatch(r"\D*0*(\d+)\D*", bare_name(text)) for text in texts)
        others = _owners([match[1] if match else "" for match in numbers], ids)[codes]
        named = others >= 0
        if len(np.unique(others[named])) >= max(4, _NEARLY * len(ids)) and (others != owners)[named].any():
            raise InputError(
                f'{sheet.path}: "{counter}" only counts the rows, and "{name}" has the bags\' numbers in another '
                f'order. Spell its names as the bags are called ({listed(ids, 3)}), or insist with --key "{counter}".'
            )


def _shared_columns(
    sheet: Table, table: Table, bags: Membership, options: ReadOptions
) -> Iterator[tuple[str, Fact, SlipError | None]]:
    """The sheet's columns that have each value once and that the table has too, with each bag's value there.

    One that has a second value in a few bags comes with the error to raise if the sheet is to be joined on it.
    """
    for column in sheet.select([options.key], "key", required=False) if options.key else sheet.names:
        name = table.find(column) if sheet.named and table.named and not is_position(column) else None
        if (
            name
            and name != table.roles.get("bag" if len(table.columns("bag")) == 1 else "")
            and sheet.frame[column].is_unique
        ):
            try:
                fact, slip = read_fact(table, name, "group", bags, options), None
            except SlipError as error:
                fact, slip = error.usual, error
            except InputError:  # it varies within bags
                continue
            if column != sheet.roles.get("label") and (_owners(fact.texts, coded(sheet.frame[column])[1]) >= 0).any():
                yield column, fact, slip


def _with_a_row_per_bag(sheet: Table, column: str, shared: Fact, notes: list[str]) -> tuple[Table, IntArray]:
    codes, texts = coded(sheet.frame[column])
    places = _owners(shared.texts, texts)
    _note_spare_rows(sheet, [texts[place] for place in np.setdiff1d(codes, places)], notes)
    owners = np.flatnonzero(places >= 0)
    rows = pd.DataFrame({"place": places[owners], "owner": owners}).merge(pd.Series(codes, name="place").reset_index())
    roles = {role: name for role, name in sheet.roles.items() if not role.startswith("bag")}
    return replace(sheet, frame=sheet.frame.iloc[rows["index"]], roles=roles | {"key": column}), rows[
        "owner"
    ].to_numpy()


def _note_spare_rows(sheet: Table, names: list[str], notes: list[str]) -> None:
    if names:
        spare = listed((name or "(blank)" for name in names), 5)
        notes.append(f"{sheet.path.name} has {counted(len(names), 'row')} for no bag here: {spare}.")


def _counts_rows(sheet: Table, name: str) -> bool:
    texts = coded(sheet.frame[name])[1]
    return any(texts == [str(start + row) for row in range(len(texts))] for start in (0, 1))


def _owners(texts: list[str], ids: list[str]) -> IntArray:
    """The bag that each text names, or -1. A file's name may come with its suffix, and with folders before it."""
    exact = {name: place for place, name in enumerate(ids)}
    loose = {_key(name): place for name, place in exact.items()}

    def owner(text: str) -> int:
        parts = _key(text).split("/")
        tails = ("/".join(parts[start:]) for start in range(len(parts)))
        return exact.get(text, next((loose[tail] for tail in tails if tail in loose), -1))

    return np.array([owner(text) for text in texts], np.int64)


def _key(text: str) -> str:
    return folded(bare_name(text)).replace("\\", "/")
