"""The rows of an answer table, and writing them to a new file."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from qarr.documents import Document
from qarr.extraction.formats import get_table_format
from qarr.extraction.formats.grid import CellValue, TableRow
from qarr.predictions import Prediction
from qarr.retrieval.bm25 import find_segment
from qarr.storage import write_atomically
from qarr.text.sanitization import sanitize_line
from qarr.text.spreadsheet import GENERATED_EVIDENCE, SCANNED_EVIDENCE

PREDICTION_COLUMNS = ("answer", "confidence", "page", "start", "end", "evidence")
COLUMNS = ("document", "question", *PREDICTION_COLUMNS, "checked")
DOUBTFUL_CONFIDENCE = 0.5
NOT_COMPUTED = "(not computed)"  # In a wide table, where a blank cell means "no answer".


@dataclass(frozen=True, slots=True)
class AnswerRow:
    """One question of one document. `answer` is empty, and has no offsets, if the document holds none."""

    document: str
    question: str
    answer: str
    confidence: float | None
    page: int | None = None
    start: int | None = None
    end: int | None = None
    evidence: str = ""
    checked: str = ""
    field: str | None = None

    @property
    def is_doubtful(self) -> bool:
        return not self.checked and self.confidence is not None and self.confidence < DOUBTFUL_CONFIDENCE

    def get_predicted_cells(self, *, wide: bool) -> dict[str, CellValue]:
        """A wide table has only `answer`. If that is empty, the cell has the note about scanned pages, if any."""
        if wide:
            return {"answer": self.answer or (self.evidence and f"({self.evidence})")}
        return {column: getattr(self, column) for column in PREDICTION_COLUMNS}


def build_row(document: Document, question: str, prediction: Prediction, field: str | None = None) -> AnswerRow:
    """Return the row for a `prediction` from `document`. The offsets of a list are those of its first span."""
    start, end = (prediction.spans[0].start, prediction.spans[0].end) if prediction.spans else (None, None)
    page, evidence = locate_span(document, start, end)
    if prediction.answer and not prediction.spans:
        evidence = GENERATED_EVIDENCE + prediction.answer
    confidence = round(float(prediction.confidence), 4)
    return AnswerRow(document.name, question, prediction.answer, confidence, page, start, end, evidence, field=field)


def locate_span(document: Document, start: int | None, end: int | None) -> tuple[int | None, str]:
    """Return the page of `document.text[start:end]`, and the sentence that contains it on one line.

    Without offsets, the evidence names any scanned pages, since they may hold the answer.
    """
    if start is None or end is None:
        return None, SCANNED_EVIDENCE + document.format_scanned_pages() if document.scanned_pages else ""
    sentence = document.text[slice(*find_segment(document.text, start, end))]
    return document.get_page(start), " ".join(sanitize_line(sentence, keep_marks=True).split())


def format_long_row(row: AnswerRow) -> TableRow:
    values = {column: getattr(row, column) for column in (*COLUMNS, "field")}
    return TableRow(values, {"answer"} if row.is_doubtful else set())


def format_wide_row(document_name: str, rows: Iterable[AnswerRow], columns: Sequence[str]) -> TableRow:
    """Return the answers of one document. `columns` are the fields, or the questions that have none."""
    rows_by_column = {row.field or row.question: row for row in rows}
    answers = {column: row.get_predicted_cells(wide=True)["answer"] for column, row in rows_by_column.items()}
    doubtful_columns = {column for column, row in rows_by_column.items() if row.is_doubtful}
    return TableRow({**dict.fromkeys(columns, NOT_COMPUTED), **answers, "document": document_name}, doubtful_columns)


def write_table(rows: Iterable[AnswerRow], path: str | os.PathLike[str], *, wide: bool = False) -> None:
    """Atomically replace `path` with a CSV, TSV, XLSX or JSON Lines file, by its extension.

    With `wide`, the table has a row for each document and a column for each question.
    """
    path, rows = Path(path), list(rows)
    table_format = get_table_format(path)
    if wide:
        columns = list(dict.fromkeys(row.field or row.question for row in rows))
        rows_by_document: dict[str, list[AnswerRow]] = {}
        for row in rows:
            rows_by_document.setdefault(row.document, []).append(row)
        header = ["document", *columns]
        table_rows = (format_wide_row(name, group, columns) for name, group in rows_by_document.items())
    else:
        header = [*COLUMNS, "field"] if any(row.field for row in rows) else [*COLUMNS]
        table_rows = (format_long_row(row) for row in rows)
    with write_atomically(path, unique_name=True) as temporary_path:
        table_format.write_rows(temporary_path, header, table_rows)
