"""Answer tables in xlsx. An existing workbook is edited in place, so its other sheets, formulas and styles remain."""

import re
import zipfile
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from qarr.datasets.formats.xlsx import format_cell, open_workbook
from qarr.documents.files import read_bytes
from qarr.extraction.formats.grid import CellValue, Grid, TableRow
from qarr.text.spreadsheet import (
    escape_cell,
    escape_characters,
    is_escaped_cell,
    truncate_cell,
    unescape_cell,
    unescape_characters,
)

MAX_ROWS = 1_048_576

_DOUBTFUL_COLOR = "FFFFE699"
_COLUMN_WIDTHS = {"question": 40, "answer": 40, "confidence": 13, "page": 8, "start": 9, "end": 9, "evidence": 90}
_COLUMN_WIDTHS |= {"checked": 11, "field": 20}
_DEFAULT_COLUMN_WIDTH = 32
_TIMESTAMP = datetime(2000, 1, 1)  # Constant, so that equal tables are equal files.


class WorksheetGrid(Grid):
    def __init__(self, sheet: Any) -> None:
        super().__init__([list(map(_read_value, cells)) for cells in sheet.iter_rows(min_row=1, min_col=1)])
        self._sheet = sheet

    def is_text_cell(self, row_index: int, column_index: int) -> bool:
        return self._sheet.cell(row_index + 1, column_index + 1).data_type == "s"

    def set_cell(self, row_index: int, column_index: int, value: CellValue, *, is_doubtful: bool = False) -> None:
        super().set_cell(row_index, column_index, value)
        _fill_cell(self._sheet.cell(row_index + 1, column_index + 1), value, is_doubtful=is_doubtful)

    def delete_column(self, column_index: int) -> None:
        """Only the last column is deleted, because openpyxl does not update the formulas that refer to later ones."""
        if column_index + 1 == self._sheet.max_column:
            super().delete_column(column_index)
            self._sheet.delete_cols(column_index + 1)

    def save_file(self, path: Path) -> None:
        if cell_range := self._sheet.auto_filter.ref:
            self._sheet.auto_filter.ref = _extend_range(cell_range, self._sheet.max_column, self._sheet.max_row)
        _save_workbook(self._sheet.parent, path)

    def _decode_value(self, value: Any) -> str:
        text = unescape_characters(super()._decode_value(value))
        return unescape_cell(text) if is_escaped_cell(text) else text

    def _encode_value(self, value: CellValue) -> CellValue:
        return _escape_value(value)


def load_grids(path: Path, *, values_only: bool = False) -> list[WorksheetGrid]:
    with open_workbook(read_bytes(path), str(path), data_only=values_only, rich_text=not values_only) as workbook:
        return [WorksheetGrid(sheet) for sheet in workbook.worksheets]


def write_rows(path: Path, header: Sequence[str], rows: Iterable[TableRow]) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    workbook = openpyxl.Workbook(write_only=True)
    workbook.properties.creator, workbook.properties.created = "qarr", _TIMESTAMP
    sheet = workbook.create_sheet("answers")
    sheet.freeze_panes = "A2"
    header_cells = [_fill_cell(WriteOnlyCell(sheet), column) for column in header]
    for column_number, (column, cell) in enumerate(zip(header, header_cells, strict=True), 1):
        cell.font = Font(name="Calibri", size=11, bold=True)
        width = _COLUMN_WIDTHS.get(column, _DEFAULT_COLUMN_WIDTH)
        sheet.column_dimensions[get_column_letter(column_number)].width = width
    sheet.append(header_cells)
    row_count = 1
    for values, doubtful_columns in rows:
        sheet.append(
            _fill_cell(WriteOnlyCell(sheet), values.get(column), is_doubtful=column in doubtful_columns)
            for column in header
        )
        row_count += 1
    sheet.auto_filter.ref = _extend_range("A1", len(header), row_count)
    _save_workbook(workbook, path)


def _read_value(cell: Any) -> Any:
    """Return a date or an amount as it is displayed. Other numbers keep the digits that their format hides."""
    is_amount = cell.data_type == "n" and re.search("[$£]", cell.number_format)
    return format_cell(cell) if cell.data_type == "d" or is_amount else cell.value


def _escape_value(value: CellValue) -> CellValue:
    """A workbook may be a converted CSV file, so a cell that looks escaped is read as such, and has to be escaped."""
    if not isinstance(value, str):
        return value
    text = truncate_cell(value)
    return escape_characters(escape_cell(text) if is_escaped_cell(text) else text) or None


def _fill_cell(cell: Any, value: CellValue, *, is_doubtful: bool = False) -> Any:
    from openpyxl.styles import PatternFill

    cell.value = _escape_value(value)
    if isinstance(value, str):
        cell.number_format = "@"  # A correction that is typed here stays text too.
        if value:
            cell.data_type = "s"  # openpyxl infers a formula from "=1+1", and an error from "#N/A".
    if is_doubtful and not cell.fill.fill_type:
        cell.fill = PatternFill("solid", _DOUBTFUL_COLOR)
    elif not is_doubtful and cell.fill.fill_type == "solid" and cell.fill.fgColor.rgb == _DOUBTFUL_COLOR:
        cell.fill = PatternFill()
    return cell


def _extend_range(cell_range: str, column_count: int, row_count: int) -> str:
    from openpyxl.utils import get_column_letter

    return f"{cell_range.partition(':')[0]}:{get_column_letter(column_count)}{row_count}"


class _ReproducibleZipFile(zipfile.ZipFile):
    def open(self, name: Any, mode: Any = "r", *args: Any, **kwargs: Any) -> Any:
        if mode == "w":
            name.date_time = _TIMESTAMP.timetuple()[:6]
        return super().open(name, mode, *args, **kwargs)


def _save_workbook(workbook: Any, path: Path) -> None:
    from openpyxl.writer.excel import ExcelWriter

    workbook.properties.modified = _TIMESTAMP
    with _ReproducibleZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        ExcelWriter(workbook, archive).save()
