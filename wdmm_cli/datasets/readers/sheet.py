"""Label sheets: a row per bag, joined to the bags by name or, on request, by position."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from wdmm_cli.bags import IntArray
from wdmm_cli.datasets.dataset import counted, listed
from wdmm_cli.datasets.readers.cells import coded, folded
from wdmm_cli.datasets.readers.membership import Membership
from wdmm_cli.datasets.readers.options import ReadOptions
from wdmm_cli.datasets.readers.registry import is_workbook, read_table, split_name
from wdmm_cli.datasets.readers.table import Table, is_numbered
from wdmm_cli.errors import InputError


def read_sheet(path: Path, options: ReadOptions, header: bool | None = None) -> Table:
    worksheet = options.sheet if is_workbook(path) else None
    # A weight in a sheet is a patient's, not a point's.
    options = replace(options, weight=None, features=None, model_features=None, sheet=worksheet, header=header)
    sheet = read_table(path, replace(options, is_sheet=True))
    sheet.roles.pop("weight", None)
    return sheet


def join(sheet: Table, bags: Membership, options: ReadOptions, notes: list[str]) -> tuple[Table, Membership]:
    """The sheet with its label column settled, and the bag that each of its rows is about."""
    if options.by_position:
        owners = _by_position(sheet, bags, notes)
    else:
        if sheet.named and (_owners(sheet.names, bags.ids) >= 0).any():  # its first row is about a bag: no header
            sheet = read_sheet(sheet.path, options, header=False)
        owners = _by_name(sheet, bags, notes)
    spare = [name for name in sheet.names if name not in sheet.roles.values() and is_numbered(name) != sheet.named]
    if options.label is None and "label" not in sheet.roles:
        if len(spare) == 1:
            sheet.roles["label"] = spare[0]
        elif not spare and options.group is None and "group" in sheet.roles:  # as in: control group, treated group
            sheet.roles["label"] = sheet.roles.pop("group")
    notes += [f"{sheet.path.name}: {note}" for note in sheet.notes]
    return sheet, Membership(bags.ids, owners)


def _by_position(sheet: Table, bags: Membership, notes: list[str]) -> IntArray:
    if len(sheet.frame) != len(bags.ids):
        raise InputError(
            f"{sheet.path} has {counted(len(sheet.frame), 'row')} of data for {counted(len(bags.ids), 'bag')}, "
            "so --by-position cannot pair them. Give it a header and a row per bag, or a column of their names."
        )
    notes.append(f"The rows of {sheet.path.name} go with the bags in this order: {listed(bags.ids, 4)}.")
    return np.arange(len(bags.ids))


def _by_name(sheet: Table, bags: Membership, notes: list[str]) -> IntArray:
    """Join on the column that names the most bags."""
    matches = {}
    for name in sheet.names:
        # Row numbers match bags called 1, 2, 3 whichever rows they are, so they must be asked for.
        if name == sheet.roles.get("bag") or not (sheet.named and is_numbered(name) and _counts_rows(sheet, name)):
            codes, texts = coded(sheet.frame[name])
            matches[name] = _owners(texts, bags.ids)[codes]
    reach = {name: len(np.unique(owners[owners >= 0])) for name, owners in matches.items()}
    best = [name for name in reach if reach[name] == max(reach.values()) > 0]
    if reach.get(sheet.roles.get("bag", "")):
        best = [sheet.roles["bag"]]
    if not best:
        raise InputError(
            f"No column of {sheet.path} names the bags, which are called {listed(bags.ids, 3)}. Add a column of "
            "these names or, if the rows go with the bags in this order, give --by-position."
        )
    if rivals := [name for name in best if not np.array_equal(matches[name], matches[best[0]])]:
        raise InputError(f'{sheet.path}: both "{best[0]}" and "{rivals[0]}" could name the bags. Choose with --bag.')
    sheet.roles["bag"], owners = best[0], matches[best[0]]
    codes, texts = coded(sheet.frame[best[0]])
    if spare := [texts[code] or "(blank)" for code in codes[owners < 0]]:
        notes.append(f"{sheet.path.name} has {counted(len(spare), 'row')} for no bag here: {listed(spare, 5)}.")
    return owners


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
    return folded(split_name(text)[0]).replace("\\", "/")
