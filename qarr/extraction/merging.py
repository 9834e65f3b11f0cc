"""Merging stored answers into a table that the user has saved, without changing anything that the user entered."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

from qarr.datasets.cell_values import parse_values
from qarr.datasets.formats.answer_table import UNCHECKED_VALUE
from qarr.datasets.typed_answers import is_same_answer
from qarr.documents import Document
from qarr.extraction.formats.grid import CellValue, Grid
from qarr.extraction.questions import Question, collapse_whitespace
from qarr.extraction.rows import COLUMNS, NOT_COMPUTED, PREDICTION_COLUMNS, AnswerRow, locate_span
from qarr.extraction.state import CHANGED_MODEL, ExtractionState, StoredAnswer
from qarr.text.sanitization import sanitize_line
from qarr.text.spreadsheet import truncate_cell

WARNING_COLUMN = "qarr_warning"
OUTDATED_EDIT = "document changed after this row was edited"
OUTDATED_PREDICTION = "not the current answer, but kept because the row was edited"

_TEXT_COLUMNS = ("answer", "evidence")


@dataclass
class TableCounts:
    row_count: int = 0
    edited_count: int = 0  # Answers that the user edited or checked.
    stale_count: int = 0  # Rows that have a warning.


def list_columns(questions: Mapping[str, Question], *, wide: bool) -> list[str]:
    if wide:
        return ["document", *questions]
    return [*COLUMNS, "field"] if any(question.field for question in questions.values()) else [*COLUMNS]


def normalize_column(name: str) -> str:
    return collapse_whitespace(name).casefold()


def normalize_cells(row: AnswerRow, *, wide: bool) -> dict[str, str]:
    """Return the predicted cells of `row` in a form that does not change when a spreadsheet saves them."""
    return {name: _normalize_cell(name, value) for name, value in row.get_predicted_cells(wide=wide).items()}


def _normalize_cell(name: str, value: CellValue) -> str:
    text = "" if value is None else str(value)
    if name in _TEXT_COLUMNS:
        return collapse_whitespace(truncate_cell(text))
    # Only significant digits are compared, because 0.5 may be saved as 0,50 or 50%, and 12 as 12.0.
    return re.sub(r"[\s.,%]", "", text).strip("0")


def format_warning(stale_reasons: Mapping[str, str], *, wide: bool) -> str:
    """`stale_reasons` maps each key of one row to a reason or to "". A wide row's warning names the columns."""
    keys_by_reason = defaultdict(list)
    for key, reason in stale_reasons.items():
        keys_by_reason[reason].append(key)
    keys_by_reason.pop("", None)
    return "; ".join(f"{reason} ({', '.join(keys)})" if wide else reason for reason, keys in keys_by_reason.items())


class EditedTable:
    """The rows of `grid` below its header. Existing rows and columns keep their order, and new ones are appended."""

    def __init__(self, grid: Grid, header_index: int, state: ExtractionState, *, wide: bool) -> None:
        self.grid, self._header_index, self._state, self._wide = grid, header_index, state, wide
        self.is_modified = False
        self.counts = TableCounts()
        header = list(enumerate(grid.get_row_texts(header_index)))
        self._column_indexes = {normalize_column(name): index for index, name in reversed(header)}
        self._row_indexes, self._column_count = [], 0
        for row_index in range(header_index, len(grid.rows)):
            if indexes := [index for index, text in enumerate(grid.get_row_texts(row_index)) if text]:
                self._row_indexes += [row_index] if row_index > header_index else []
                self._column_count = max(self._column_count, indexes[-1] + 1)

    def list_documents(self) -> set[str]:
        return {self._get_text(row_index, "document") for row_index in self._row_indexes}

    def identify_predictions(self, load_document: Callable[[str], Document | None]) -> None:
        """Record the rows that the state lacks, as in a copied table, if they are their document's text unedited."""
        questions = self._state.get_questions()
        for row_index in sorted(self._row_indexes, key=lambda index: self._get_text(index, "document")):
            name = self._get_text(row_index, "document")
            for key in self._list_keys(row_index, questions):
                if self._state.get_written_cells(name, key) or not (document := load_document(name)):
                    continue
                cells = {column: self._get_text(row_index, column) for column in PREDICTION_COLUMNS}
                start, end = (_parse_offset(cells[column]) for column in ("start", "end"))
                answer = "" if start is None or end is None else document.text[start:end]
                page, evidence = locate_span(document, start, end)
                row = AnswerRow(name, key, answer, None, page, start, end, evidence)
                confidence = {"confidence": _normalize_cell("confidence", cells["confidence"])}
                if cells["evidence"] != evidence and not _contains_evidence(document, cells["evidence"]):
                    self._state.record_earlier_version(name)
                elif cells["confidence"]:
                    self._state.record_written_cells(name, key, normalize_cells(row, wide=False) | confidence)

    def merge_answers(self, document_names: Collection[str], keys: Collection[str]) -> None:
        """Update every unedited answer, and append the missing ones among this run's documents and question keys."""
        questions = self._state.get_questions()
        present_columns = set(self._column_indexes)
        for column in list_columns({key: questions[key] for key in keys}, wide=self._wide):
            self._add_column(column)
        self._append_rows(document_names, keys, questions)
        changed_documents, known_documents = self._state.list_changed_documents(), self._state.get_document_paths()
        for row_index in self._row_indexes:
            name, edited_count = self._get_text(row_index, "document"), self.counts.edited_count
            row_keys = self._list_keys(row_index, questions) if name in known_documents else []
            answers = self._state.get_answers(name)
            stale_reasons = {
                key: self._merge_answer(row_index, key, answers.get(key), present_columns) for key in row_keys
            }
            if row_keys and not self._wide and (field := questions[row_keys[0]].field):
                self._set_cell(row_index, "field", self._get_text(row_index, "field") or field)
            old_warning = self._get_text(row_index, WARNING_COLUMN)
            is_outdated = self.counts.edited_count > edited_count and (
                name in changed_documents or OUTDATED_EDIT in old_warning  # Only the user clears this warning.
            )
            warnings = [format_warning(stale_reasons, wide=self._wide), OUTDATED_EDIT if is_outdated else ""]
            if warning := "; ".join(filter(None, warnings)) if row_keys else old_warning:
                self._add_column(WARNING_COLUMN)
                self.counts.stale_count += 1
            self._set_cell(row_index, WARNING_COLUMN, warning)
        self.counts.row_count = len(self._row_indexes)
        if self.is_modified and not self.counts.stale_count and WARNING_COLUMN in self._column_indexes:
            self.grid.delete_column(self._column_indexes[WARNING_COLUMN])

    def _merge_answer(self, row_index: int, key: str, answer: StoredAnswer | None, present_columns: set[str]) -> str:
        """Write `answer` unless the user edited or checked the cells. Return why they are stale afterwards, or ""."""
        name = self._get_text(row_index, "document")
        columns = {"answer": key} if self._wide else {column: column for column in PREDICTION_COLUMNS}
        text, versions = self._get_text(row_index, columns["answer"]), self._state.get_written_cells(name, key)
        is_empty = text == NOT_COMPUTED or (self._wide and not text and not versions)
        if not is_empty:
            cells = {
                attribute: self._read_cell(row_index, column, attribute, versions)
                for attribute, column in columns.items()
                if normalize_column(column) in present_columns
            }
            is_checked = not UNCHECKED_VALUE.fullmatch(self._get_text(row_index, "checked").strip().casefold())
            if is_checked or not any(cells.items() <= version.items() for version in versions):
                self.counts.edited_count += 1
                return "" if is_checked else _find_stale_reason(cells, versions, answer)
        if answer is None:
            return "" if is_empty else CHANGED_MODEL
        new_cells = normalize_cells(answer.row, wide=self._wide)
        self._state.record_written_cells(name, key, new_cells)
        if is_empty or cells != new_cells:
            for attribute, value in answer.row.get_predicted_cells(wide=self._wide).items():
                is_doubtful = attribute == "answer" and answer.row.is_doubtful
                self._write_cell(row_index, columns[attribute], value, is_doubtful=is_doubtful)
        return answer.stale_reason

    def _read_cell(self, row_index: int, column: str, attribute: str, versions: list[dict[str, str]]) -> str:
        """Return the normalized cell, or the amount or date that qarr wrote there if a spreadsheet reformatted it."""
        text = _normalize_cell(attribute, self._get_text(row_index, column))
        column_index = self._column_indexes[normalize_column(column)]
        if attribute not in _TEXT_COLUMNS or self.grid.is_text_cell(row_index, column_index):
            return text
        start = _normalize_cell("start", self._get_text(row_index, "start"))
        written_texts = [version[attribute] for version in versions if version.get("start", start) == start]
        return next((other for other in written_texts if parse_values(other) and is_same_answer(text, other)), text)

    def _append_rows(self, names: Collection[str], keys: Collection[str], questions: Mapping[str, Question]) -> None:
        """Append a placeholder row for each missing one that has a stored answer."""
        existing = {
            (self._get_text(row_index, "document"), key)
            for row_index in self._row_indexes
            for key in self._list_keys(row_index, questions)
        }
        for name in names:
            missing_keys = [key for key in self._state.get_answers(name) if key in keys and (name, key) not in existing]
            for values in self._generate_placeholders(name, missing_keys, questions):
                row_index = max([self._header_index, *self._row_indexes[-1:]]) + 1
                self._row_indexes.append(row_index)
                self.grid.set_cell(row_index, self._column_count - 1, None)
                for column, value in values.items():
                    self._write_cell(row_index, column, value)

    def _generate_placeholders(self, name: str, keys: list[str], all_keys: Collection[str]) -> Iterator[dict[str, str]]:
        if not self._wide:
            yield from ({"document": name, "question": key, "answer": NOT_COMPUTED, "checked": ""} for key in keys)
        elif keys:
            yield {"document": name} | {key: NOT_COMPUTED for key in all_keys if self._has_column(key)}

    def _add_column(self, column: str) -> None:
        if self._has_column(column):
            return
        self._column_indexes[normalize_column(column)] = self._column_count
        self._column_count += 1
        self._write_cell(self._header_index, column, column)
        for row_index in self._row_indexes:
            needs_answer = self._wide and column != WARNING_COLUMN and self._get_text(row_index, "document")
            self._write_cell(row_index, column, NOT_COMPUTED if needs_answer else None)

    def _list_keys(self, row_index: int, questions: Mapping[str, Question]) -> list[str]:
        if self._wide:
            return [key for key in questions if self._has_column(key)]
        key = collapse_whitespace(self._get_text(row_index, "question"))
        return [key] if key in questions else []

    def _has_column(self, column: str) -> bool:
        return normalize_column(column) in self._column_indexes

    def _get_text(self, row_index: int, column: str) -> str:
        column_index = self._column_indexes.get(normalize_column(column))
        return "" if column_index is None else self.grid.get_text(row_index, column_index)

    def _set_cell(self, row_index: int, column: str, text: str) -> None:
        if self._has_column(column) and self._get_text(row_index, column) != text:
            self._write_cell(row_index, column, text)

    def _write_cell(self, row_index: int, column: str, value: CellValue, *, is_doubtful: bool = False) -> None:
        self.grid.set_cell(row_index, self._column_indexes[normalize_column(column)], value, is_doubtful=is_doubtful)
        self.is_modified = True


def _find_stale_reason(cells: dict[str, str], versions: list[dict[str, str]], answer: StoredAnswer | None) -> str:
    """A row that was edited outside its `answer` cell is still a prediction, and so can be stale."""
    span = {name: cells[name] for name in ("answer", "start") if name in cells}.items()
    if not (answer and "start" in cells and any(span <= version.items() for version in versions)):
        return ""
    is_current = span <= normalize_cells(answer.row, wide=False).items()
    return answer.stale_reason if is_current else OUTDATED_PREDICTION


def _contains_evidence(document: Document, evidence: str) -> bool:
    return collapse_whitespace(evidence) in collapse_whitespace(sanitize_line(document.text, keep_marks=True))


def _parse_offset(text: str) -> int | None:
    match = re.fullmatch(r"\s*(\d{1,12})(?:\.0)?\s*", text)
    return int(match[1]) if match else None
