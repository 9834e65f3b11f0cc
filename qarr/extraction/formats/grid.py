"""What the file formats share: a row to write, and an editable grid of cells."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

type CellValue = str | int | float | None

MAX_HEADER_ROWS = 50


class TableRow(NamedTuple):
    values: dict[str, CellValue]
    doubtful_columns: Collection[str] = ()


class Grid(ABC):
    """A table in memory, indexed from 0. A cell that is not set is saved as it was loaded."""

    def __init__(self, rows: list[list[Any]]) -> None:
        self.rows = rows
        self.syntax_error = ""  # If it is set, `rows` ends before the error.

    def get_text(self, row_index: int, column_index: int) -> str:
        """Return the unescaped text of a cell, which is empty outside the grid."""
        cells = self.rows[row_index] if row_index < len(self.rows) else []
        return self._decode_value(cells[column_index]) if column_index < len(cells) else ""

    def get_row_texts(self, row_index: int) -> list[str]:
        return [self._decode_value(value) for value in self.rows[row_index]]

    def is_text_cell(self, row_index: int, column_index: int) -> bool:
        """Return whether the file stores the cell as text, in which case no spreadsheet has reformatted it."""
        return True

    def set_cell(self, row_index: int, column_index: int, value: CellValue, *, is_doubtful: bool = False) -> None:
        self.rows.extend([] for _ in range(row_index + 1 - len(self.rows)))
        cells = self.rows[row_index]
        cells.extend([None] * (column_index + 1 - len(cells)))
        cells[column_index] = self._encode_value(value)

    def delete_column(self, column_index: int) -> None:
        for cells in self.rows:
            del cells[column_index : column_index + 1]

    @abstractmethod
    def save_file(self, path: Path) -> None: ...

    def _decode_value(self, value: Any) -> str:
        return "" if value is None else str(value)

    def _encode_value(self, value: CellValue) -> Any:
        return value
