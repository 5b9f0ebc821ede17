"""Excel workbooks. A worksheet has titles and totals just as text has, so it is handed on as text."""

from __future__ import annotations

import csv
import io
import warnings
from contextlib import closing
from pathlib import Path

from wdmm_cli.datasets.dataset import listed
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
        title = find_column(titles, options.sheet) if options.sheet else titles[0]
        if title is None:
            raise InputError(f'{path} has no worksheet "{options.sheet}". Give --sheet one of: {listed(titles)}.')
        book[title].reset_dimensions()  # some programs state a wrong size, which would cut rows off
        csv.writer(text, lineterminator="\n").writerows(book[title].iter_rows(values_only=True))
    text.seek(0)
    others = f" Choose another with --sheet: {listed(titles[1:])}." if titles[1:] and not options.sheet else ""
    try:
        table = parse(text, path, options, separator=",")
    except InputError as error:
        raise InputError(f"{error}{others}") from error
    table.unit = "row"
    if others:
        table.notes.append(f'Read the first worksheet, "{title}".{others}')
    return table
