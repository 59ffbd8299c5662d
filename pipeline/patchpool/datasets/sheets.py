"""The cells of a CSV file, a workbook or JSON lines, as text."""

import csv
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from patchpool.datasets.names import clean
from patchpool.errors import PatchpoolError


class Row(NamedTuple):
    line: int
    cells: list[str]


class Sheet(NamedTuple):
    name: str
    """Empty unless the file is a workbook."""
    readings: Iterator[list[Row]]
    """Its rows that are not blank. A text file is offered once for each usual delimiter."""


def read_sheets(table: Path) -> list[Sheet]:
    try:
        if table.suffix.lower() in (".xlsx", ".xls", ".ods"):
            return _workbook(table)
        text = table.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise PatchpoolError(f'{table} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except OSError as error:
        raise PatchpoolError(f"The label file {table} cannot be read: {error.strerror}.") from None
    if table.suffix.lower() == ".jsonl":
        return [Sheet("", iter([_records(text, table)]))]
    return [Sheet("", (_delimited(text, delimiter, table) for delimiter in ",;\t"))]


def _delimited(text: str, delimiter: str, table: Path) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows, line = [], 1
    try:
        for cells in reader:
            rows.append(Row(line, list(map(clean, cells))))
            line = reader.line_num + 1
    except csv.Error:
        raise PatchpoolError(f"Line {line} of {table} opens a quote that never closes.") from None
    return [row for row in rows if any(row.cells)]


def _workbook(table: Path) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    sheets, can_merge = [], table.suffix.lower() != ".ods"
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(table.read_bytes()))
        for about in book.sheets_metadata:
            if about.visible == SheetVisibleEnum.Visible:
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=can_merge)
                grid = sheet.to_python(skip_empty_area=False)
                for (top, left), (bottom, _) in sheet.merged_cell_ranges if can_merge else []:
                    for cells in grid[top + 1 : bottom + 1]:  # One label beside many photos.
                        cells[left : left + 1] = grid[top][left : left + 1]
                rows = [Row(n, list(map(_text, cells))) for n, cells in enumerate(grid, 1)]
                sheets.append(Sheet(about.name, iter([[row for row in rows if any(row.cells)]])))
    except CalamineError as error:
        raise PatchpoolError(f"{table} is no readable workbook ({error}). Save it again.") from None
    return sheets


def _records(text: str, table: Path) -> list[Row]:
    try:
        lines = enumerate(text.split("\n"), 1)
        records = {n: dict(json.loads(line)) for n, line in lines if line.strip()}
    except (ValueError, TypeError, RecursionError):
        raise PatchpoolError(f"{table} must have one JSON object on each line.") from None
    keys = list(dict.fromkeys(key for record in records.values() for key in record))
    rows = [Row(n, [_text(record.get(key)) for key in keys]) for n, record in records.items()]
    return [Row(0, list(map(_text, keys))), *rows]


def _text(value: object) -> str:
    """A value as a spreadsheet shows it: 7, and not 7.0."""
    is_whole = isinstance(value, float) and value.is_integer()
    return "" if value is None else clean(f"{value:.0f}" if is_whole else str(value))
