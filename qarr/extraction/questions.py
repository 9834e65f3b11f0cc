"""Loading the questions of an extraction from a file, a list or a mapping."""

import logging
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from qarr.datasets.formats.delimited import DELIMITERS
from qarr.documents.files import decode_text, get_suffix, read_bytes
from qarr.errors import QarrError
from qarr.extraction.formats import xlsx
from qarr.extraction.formats.delimited import DelimitedGrid
from qarr.extraction.formats.grid import MAX_HEADER_ROWS, Grid
from qarr.text.sanitization import INVISIBLE_MARKS

log = logging.getLogger("qarr")

type QuestionSource = str | os.PathLike[str] | Sequence[str] | Mapping[str, str]
type _Entry = tuple[str, str, str]  # A location such as "row 3", a question and its field, which may be empty.

_QUESTION_HEADERS = ("question", "questions", "question text", "query", "prompt")
_FIELD_HEADERS = ("field", "field name", "fields", "name", "column", "column name", "key", "label", "id")
_UNSUPPORTED_SUFFIXES = (".json", ".jsonl", ".toml", ".yaml", ".yml", ".xls", ".ods", ".doc", ".docx", ".pdf", ".rtf")
_MAX_FIELD_WORDS = 3
_QUOTED_LINE = re.compile(r'"(?:[^"]|"")*"')
_LIST_MARKER = re.compile(r"\A\s*(?:[-*•]|\d{1,3}[.)])\s+")


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    field: str | None = None


def load_questions(source: QuestionSource, encoding: str | None = None) -> list[Question]:
    """Return the distinct questions of a text, CSV or xlsx file, a list, or a mapping from fields to questions."""
    entries: list[_Entry]
    if isinstance(source, str | os.PathLike):
        name, entries = os.fspath(source), _read_entries(Path(source).expanduser(), encoding)
        entries = [(location, _remove_markup(text), field) for location, text, field in entries]
    elif isinstance(source, Mapping):
        name, entries = "questions", [(f"key {field!r}", text, field) for field, text in source.items()]
    elif isinstance(source, Iterable):
        name, entries = "questions", [(f"index {index}", text, "") for index, text in enumerate(source)]
    else:
        raise QarrError(f"questions must be a path, a list or a mapping, got {type(source).__name__}.")
    questions: dict[str, Question] = {}
    field_locations: dict[str, str] = {}
    for location, text, field in entries:
        if not (isinstance(text, str) and isinstance(field, str)):
            raise QarrError(f"{name}, {location}: a question and its field must be strings.")
        text, field = collapse_whitespace(text), collapse_whitespace(field)
        if field and not text:
            raise QarrError(f"{name}, {location}: the field {field!r} has no question.")
        if text.casefold() in questions:
            log.warning("%s, %s: skipped, because it repeats the question %r", name, location, text)
        elif text:
            if field and (first_location := field_locations.setdefault(field.casefold(), location)) != location:
                raise QarrError(f"{name}, {location}: the field {field!r} has another question in {first_location}.")
            questions[text.casefold()] = Question(text, field or None)
    if not questions:
        raise QarrError(f"{name} contains no question.")
    return list(questions.values())


def collapse_whitespace(text: str) -> str:
    return " ".join(text.split()).strip(f" \ufeff{INVISIBLE_MARKS}")


def _read_entries(path: Path, encoding: str | None) -> list[_Entry]:
    suffix = get_suffix(path)
    if str(path).endswith("?") and not os.path.lexists(path):
        raise QarrError(f"{str(path)!r} is not a file. Write the questions in a text file, one on each line.")
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise QarrError(f"{path}: questions can't be read from {suffix} files. Save them as text, CSV or xlsx.")
    grids: Sequence[Grid]
    if suffix == ".xlsx":
        grids = xlsx.load_grids(path, values_only=True)
    else:
        text = decode_text(read_bytes(path), str(path), encoding)
        grids = [DelimitedGrid(text, delimiter, skip_spaces=True) for delimiter in DELIMITERS]
    # With the right delimiter, no row is longer than the header. A list of one column may have unquoted commas.
    tables = [(grid, index) for grid in grids if (index := _find_header(grid)) is not None]
    if tables:
        return _read_named_columns(*min(tables, key=lambda table: _find_long_row(*table) is not None), path)
    if suffix in (".csv", ".tsv", ".xlsx"):
        return _read_unnamed_columns(grids, path)
    return [(f"line {number}", line, "") for number, line in enumerate(re.split(r"\r*\n|\r", text), 1)]


def _find_header(grid: Grid) -> int | None:
    """Return the index of the row that names a question column. Only titles may precede it."""
    for index in range(min(len(grid.rows), MAX_HEADER_ROWS)):
        header = _normalize_header(grid.get_row_texts(index))
        is_question = any(cell.endswith("?") for cell in header)  # One that contains ", question," is no header.
        has_field_column = _find_column(header, _FIELD_HEADERS) is not None
        if _find_column(header, _QUESTION_HEADERS) is not None and (has_field_column or not is_question):
            return index
        if is_question:
            break
    return None


def _find_long_row(grid: Grid, header_index: int) -> int | None:
    width = len(grid.rows[header_index])
    row_indexes = range(header_index, len(grid.rows))
    return next((index for index in row_indexes if any(map(str.strip, grid.get_row_texts(index)[width:]))), None)


def _read_named_columns(grid: Grid, header_index: int, path: Path) -> list[_Entry]:
    header = _normalize_header(grid.get_row_texts(header_index))
    if grid.syntax_error:
        raise QarrError(f"{path}, {grid.syntax_error}.")
    if (index := _find_long_row(grid, header_index)) is not None:
        raise QarrError(
            f"{path}, row {index + 1}: {len(grid.rows[index])} cells under a header of {len(header)}. "
            "Put quotes around a question that contains the delimiter."
        )
    column_indexes = [_find_column(header, names) for names in (_QUESTION_HEADERS, _FIELD_HEADERS)]
    if None in column_indexes and sum(map(bool, header)) > 1:
        log.warning("%s has no column named field, so only its questions are used", path)
    entries = []
    for index in range(header_index + 1, len(grid.rows)):
        text, field = ("" if column is None else grid.get_text(index, column) for column in column_indexes)
        if _normalize_header(grid.get_row_texts(index)) != header:  # Concatenated files repeat their header.
            entries.append((f"row {index + 1}", text, field))
    return entries


def _read_unnamed_columns(grids: Sequence[Grid], path: Path) -> list[_Entry]:
    """Without a header, each row must be a question that ends in a question mark, after a short field or alone."""
    tables = [rows for grid in grids if not grid.syntax_error and (rows := _list_rows(grid))]
    if not tables and not any(grid.syntax_error for grid in grids):
        return []
    for width in (2, 1):
        for rows in tables:
            if all(len(cells) == width and cells[-1].endswith("?") for _, cells in rows):
                entries = [(location, cells[-1], "".join(cells[:-1])) for location, cells in rows]
                if all(len(field.split()) <= _MAX_FIELD_WORDS for _, _, field in entries):
                    return entries
    raise QarrError(f"{path} has no column named question. Add a header row, such as: field,question")


def _remove_markup(text: str) -> str:
    """Remove a bullet or number, and the quotes that a spreadsheet puts around a line of a text file."""
    text = _LIST_MARKER.sub("", text).strip()
    return text[1:-1].replace('""', '"') if _QUOTED_LINE.fullmatch(text) else text


def _list_rows(grid: Grid) -> list[tuple[str, list[str]]]:
    """Return the location and the non-blank cells of each non-blank row."""
    rows = ([*filter(None, map(str.strip, grid.get_row_texts(index)))] for index in range(len(grid.rows)))
    return [(f"row {number}", cells) for number, cells in enumerate(rows, 1) if cells]


def _normalize_header(cells: Iterable[str]) -> list[str]:
    return [collapse_whitespace(re.sub(r"[_:-]", " ", cell)).casefold() for cell in cells]


def _find_column(header: list[str], names: Sequence[str]) -> int | None:
    return next((header.index(name) for name in names if name in header), None)
