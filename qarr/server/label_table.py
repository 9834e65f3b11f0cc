"""A labels file in memory: an answer table whose other rows, columns and sheets are preserved."""

import hashlib
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from qarr.datasets.builder import ExamplesBuilder
from qarr.datasets.document_paths import is_document_path
from qarr.datasets.formats.answer_table import is_answer_table, read_answer_table
from qarr.datasets.formats.columns import Columns, normalize_name
from qarr.documents import Document
from qarr.errors import QarrError
from qarr.examples import Span
from qarr.extraction.formats import get_table_format
from qarr.extraction.formats.grid import MAX_HEADER_ROWS, CellValue, Grid
from qarr.extraction.formats.json_lines import JsonLinesGrid
from qarr.extraction.formats.xlsx import WorksheetGrid
from qarr.extraction.questions import collapse_whitespace
from qarr.extraction.rows import COLUMNS, AnswerRow, locate_span
from qarr.server.catalog import DocumentCatalog
from qarr.server.journal import Cells

_WRITTEN_COLUMNS = (*COLUMNS, "revision")
_REQUIRED_COLUMNS = ("document", "question", "answer")
_UNSUPPORTED_FIELDS = ("answers", "answer_spans", "answer_start", "unanswerable")  # An answer table ignores them.
_NUMBER_TYPES = {"confidence": float, "page": int, "start": int, "end": int}

type Pair = tuple[str, str]  # A document id and a question.


@dataclass(frozen=True, slots=True)
class Label:
    spans: tuple[Span, ...]  # Empty for "no answer".

    @property
    def answer(self) -> str:
        return "; ".join(span.text for span in self.spans)

    @property
    def version(self) -> str:
        """A hash of the content, so that it also changes when a spreadsheet edits the label."""
        return hashlib.sha256(ascii(self.spans).encode()).hexdigest()[:16]

    def build_row(self, document: Document, question: str) -> AnswerRow:
        """The offsets of a label with several spans are those of the first."""
        start, end = (self.spans[0].start, self.spans[0].end) if self.spans else (None, None)
        page, evidence = locate_span(document, start, end)
        return AnswerRow(document.name, question, self.answer, None, page, start, end, evidence, checked="x")


@dataclass
class _DocumentExamplesBuilder(ExamplesBuilder):
    """Reads the rows of one document that is already loaded."""

    text: str = field(default="", kw_only=True)

    def read_document(self, name: str) -> str:
        return self.text

    def parse_document(self, name: str) -> str:
        return self.text


class LabelTable:
    """`labels` has the labels of the served documents, as `load_examples` reads them."""

    def __init__(self, path: Path, catalog: DocumentCatalog) -> None:
        self._path, self._catalog = path, catalog
        self._grid, self._header_index = _load_grid(path)
        header = [normalize_name(name) for name in self._grid.get_row_texts(self._header_index)]
        self._columns = self._add_missing_columns(header)
        if not is_answer_table(header):
            self._convert_plain_table(header)
        elif not {"start", "end"} <= set(header):  # With blank offsets, every prediction would be read as a label.
            raise _build_format_error(path, "it has no start and end columns")
        self.labels: dict[Pair, Label] = {}
        self.row_indexes: dict[Pair, list[int]] = {}
        self._label_row_indexes: dict[Pair, int] = {}
        self._deleted_row_indexes: set[int] = set()
        for row_index in range(self._header_index + 1, len(self._grid.rows)):
            document, question = (self._get_text(row_index, name).strip() for name in ("document", "question"))
            if document and question:
                pair = (catalog.resolve_path(document), collapse_whitespace(question))
                self.row_indexes.setdefault(pair, []).append(row_index)
        self._parse_labels(self.row_indexes)

    def get_cells(self, pair: Pair) -> Cells | None:
        if not self.row_indexes.get(pair):
            return None
        return self._read_row(self._label_row_indexes.get(pair, self.row_indexes[pair][0]))

    def list_column(self, name: str) -> list[tuple[Pair, str]]:
        """Return the nonblank cells of a column, each with the pair of its row."""
        cells = ((pair, self._get_text(index, name)) for pair, rows in self.row_indexes.items() for index in rows)
        return [(pair, text.strip()) for pair, text in cells if text.strip()]

    def set_cells(self, pair: Pair, cells: Cells | None) -> None:
        """Replace or append the row of `pair`. None deletes it, or only its answer if it has cells of the user's."""
        row_indexes = self.row_indexes.setdefault(pair, [])
        if not row_indexes:
            row_indexes.append(self._find_free_row())
        row_index = self._label_row_indexes.get(pair, row_indexes[0])
        self._deleted_row_indexes.discard(row_index)
        if cells is None:
            texts = self._grid.get_row_texts(row_index) if row_index < len(self._grid.rows) else []
            if any(text for index, text in enumerate(texts) if index not in self._columns.values()):
                cells = {name: self._get_text(row_index, name) for name in ("document", "question", "field")}
            else:
                row_indexes.remove(row_index)
                self._deleted_row_indexes.add(row_index)
        for name, column_index in self._columns.items():
            self._grid.set_cell(row_index, column_index, _convert_cell(name, (cells or {}).get(name, "")))
        if not row_indexes:
            del self.row_indexes[pair]
        self._label_row_indexes.pop(pair, None)
        self.labels.pop(pair, None)
        self._parse_labels([other for other in self.row_indexes if other[0] == pair[0]])

    def save_file(self, path: Path, revision: str) -> None:
        """Write `revision` to the row of every label, so that the file keeps it when some rows are deleted."""
        for row_index in self._label_row_indexes.values():
            self._grid.set_cell(row_index, self._columns["revision"], revision)
        rows = self._grid.rows
        if not isinstance(self._grid, WorksheetGrid):  # A sheet keeps blank rows, so that its formulas stay valid.
            self._grid.rows = [cells for index, cells in enumerate(rows) if index not in self._deleted_row_indexes]
        try:
            self._grid.save_file(path)
        finally:
            self._grid.rows = rows
        with suppress(OSError):
            shutil.copymode(self._path, path)

    def _get_text(self, row_index: int, name: str) -> str:
        return self._grid.get_text(row_index, self._columns[name]) if name in self._columns else ""

    def _read_row(self, row_index: int) -> Cells:
        return {name: self._get_text(row_index, name) for name in self._columns}

    def _find_free_row(self) -> int:
        row_count = len(self._grid.rows)
        while not any(self._grid.get_row_texts(row_count - 1)):
            row_count -= 1
        return row_count

    def _add_missing_columns(self, header: list[str]) -> dict[str, int]:
        """Return the index of each column that the server reads or writes."""
        width = max(map(len, self._grid.rows))
        columns = {name: header.index(name) for name in (*_WRITTEN_COLUMNS, "field") if name in header}
        for index, name in enumerate((name for name in _WRITTEN_COLUMNS if name not in header), width):
            self._grid.set_cell(self._header_index, index, name)
            columns[name] = index
        return columns

    def _convert_plain_table(self, header: list[str]) -> None:
        """Check each answer of a table without predictions, so that it stays a label among the added columns."""
        if names := [name for name in Columns({}).find_candidates(header) if name in _UNSUPPORTED_FIELDS]:
            raise _build_format_error(self._path, f"its {names[0]} column would no longer be read")
        for row_index in range(self._header_index + 1, len(self._grid.rows)):
            if (document := self._get_text(row_index, "document")).strip() and not is_document_path(document):
                raise _build_format_error(self._path, f"the document in row {row_index + 1} is not a path")
            if self._get_text(row_index, "answer").strip():
                self._grid.set_cell(row_index, self._columns["checked"], "x")

    def _parse_labels(self, pairs: Iterable[Pair]) -> None:
        """Read whole documents, because one row with stale offsets changes how the others are read."""
        pairs_by_document: dict[str, dict[str, Pair]] = {}
        for pair in pairs:
            if pair[0] in self._catalog.documents:
                pairs_by_document.setdefault(pair[0], {}).update((str(index), pair) for index in self.row_indexes[pair])
        for document_id, pairs_by_row in pairs_by_document.items():
            text = self._catalog.documents[document_id].text
            builder = _DocumentExamplesBuilder(str(self._path), every_row=True, text=text)
            records = [(f"row {int(row) + 1}", self._read_row(int(row)) | {"id": row}) for row in pairs_by_row]
            read_answer_table(records, builder, Columns({}), is_json=True)
            for pair in pairs_by_row.values():
                self.labels.pop(pair, None)
                self._label_row_indexes.pop(pair, None)
            for example in reversed(builder.examples):  # Of repeated rows, the first is the label.
                if example.answers is not None:
                    pair = pairs_by_row[example.id]
                    self.labels[pair] = Label(example.answers[0].spans if example.answers else ())
                    self._label_row_indexes[pair] = int(example.id)


def _load_grid(path: Path) -> tuple[Grid, int]:
    """Return the sheet or delimiter's parse that has the required columns, and the index of its header row."""
    table_format = get_table_format(path)
    grids = list(table_format.load_grids(path)) if path.exists() and path.stat().st_size else []
    for grid in grids:
        for row_index in range(min(len(grid.rows), MAX_HEADER_ROWS)):
            if set(_REQUIRED_COLUMNS) <= set(map(normalize_name, grid.get_row_texts(row_index))):
                if grid.syntax_error:
                    raise QarrError(f"{path}, {grid.syntax_error}.")
                return grid, row_index
    if any(grid.syntax_error or any(map(any, grid.rows)) for grid in grids):
        raise _build_format_error(path, "it needs the columns document (a path), question and answer")
    if path.suffix.lower() == ".jsonl":  # It has no header, so an empty file has no columns.
        return JsonLinesGrid([list(_WRITTEN_COLUMNS)]), 0
    with TemporaryDirectory() as directory:
        table_format.write_rows(empty_path := Path(directory, path.name), _WRITTEN_COLUMNS, [])
        return _load_grid(empty_path)


def _build_format_error(path: Path, cause: str) -> QarrError:
    return QarrError(
        f"`qarr serve` can't add labels to {path}: {cause}. The file is unchanged. "
        f"Give --labels a new file, such as {path.stem}-2{path.suffix}, or a table of `qarr extract` without --wide."
    )


def _convert_cell(name: str, text: str) -> CellValue:
    with suppress(KeyError, ValueError):
        return _NUMBER_TYPES[name](text)
    return None if name in _NUMBER_TYPES and not text else text
