"""Excel workbooks. A worksheet has titles and totals just as text has, so it is handed on as text."""

from __future__ import annotations

import csv
import io
import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

from wdmm_cli.datasets.dataset import listed
from wdmm_cli.datasets.readers.cells import marks, tidy
from wdmm_cli.datasets.readers.layout import mentions
from wdmm_cli.datasets.readers.options import ReadOptions
from wdmm_cli.datasets.readers.table import Table, find_column
from wdmm_cli.datasets.readers.text import parse
from wdmm_cli.errors import InputError, import_extra


def read(path: Path, options: ReadOptions) -> Table:
    openpyxl = import_extra("openpyxl", "excel", "Reading Excel files")
    text = io.StringIO()
    with (
        warnings.catch_warnings(action="ignore"),  # openpyxl warns of styles that it would not save again
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
    ):
        titles = [sheet.title for sheet in book.worksheets]
        title = find_column(titles, options.sheet) if options.sheet else _likeliest(book, options)
        if title is None:
            raise InputError(f'{path} has no worksheet "{options.sheet}". Give --sheet one of: {listed(titles)}.')
        book[title].reset_dimensions()  # some programs state a wrong size, which would cut rows off
        csv.writer(text, lineterminator="\n").writerows(book[title].iter_rows(values_only=True))
    text.seek(0)
    titles.remove(title)
    others = f" Choose another with --sheet: {listed(titles)}." if titles and not options.sheet else ""
    try:
        table = parse(text, path, options, separator=",")
    except InputError as error:
        raise InputError(f"{error}{others}") from error
    table.unit = "row"
    if others:
        table.notes.append(f'Read the worksheet "{title}".{others}')
    return table


def _likeliest(book: Any, options: ReadOptions) -> str:
    """The first worksheet that has the columns asked for, or else the first with a table rather than a cover."""

    def merit(sheet: Any) -> tuple[bool, bool, bool]:
        rows = [[tidy(cell) for cell in row] for row in sheet.iter_rows(max_row=50, values_only=True)]
        full = [row for row in rows if sum(map(bool, row)) > 1 or any(map(marks, row))]
        return sheet.sheet_state == "visible", any(mentions(row, options) for row in full), len(full) > 1

    return max(book.worksheets, key=merit).title
