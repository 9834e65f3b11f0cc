"""Answer tables in CSV and TSV."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from qarr.datasets.formats.delimited import DELIMITERS
from qarr.documents.files import decode_text, read_bytes
from qarr.extraction.formats.grid import CellValue, Grid, TableRow
from qarr.text.spreadsheet import escape_cell, truncate_cell, unescape_cell


class DelimitedGrid(Grid):
    def __init__(self, text: str, delimiter: str, *, skip_spaces: bool = False) -> None:
        super().__init__([])
        self._delimiter = delimiter
        csv.field_size_limit(2**31 - 1)
        lines = io.StringIO(text, newline="")
        reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=skip_spaces)
        try:
            self.rows.extend(reader)
        except csv.Error as error:
            self.syntax_error = f"row {len(self.rows) + 1}: a quoted cell is not closed properly ({error})"

    def is_text_cell(self, row_index: int, column_index: int) -> bool:
        return False

    def save_file(self, path: Path) -> None:
        _write_cells(path, self.rows, self._delimiter)

    def _decode_value(self, value: Any) -> str:
        return unescape_cell(super()._decode_value(value))

    def _encode_value(self, value: CellValue) -> CellValue:
        return _escape_value(value)


def load_grids(path: Path) -> Iterator[DelimitedGrid]:
    text = decode_text(read_bytes(path), str(path), None)
    return (DelimitedGrid(text, delimiter) for delimiter in DELIMITERS)


def write_rows(path: Path, header: Sequence[str], rows: Iterable[TableRow], delimiter: str = ",") -> None:
    value_rows = chain([header], ([row.values.get(column) for column in header] for row in rows))
    _write_cells(path, (map(_escape_value, values) for values in value_rows), delimiter)


def _escape_value(value: CellValue) -> CellValue:
    return escape_cell(truncate_cell(value)) if isinstance(value, str) else value


def _write_cells(path: Path, rows: Iterable[Iterable[CellValue]], delimiter: str) -> None:
    """Write UTF-8, with a BOM only if a character is not ASCII: Excel needs it then, and `csv` does not remove it."""
    with TemporaryFile("w+", encoding="utf-8", newline="", dir=path.parent) as body, path.open("wb") as file:
        csv.writer(body, delimiter=delimiter).writerows(rows)
        body.seek(0)
        if not all(line.isascii() for line in body):
            file.write(codecs.BOM_UTF8)
        body.seek(0)
        file.writelines(line.encode() for line in body)
