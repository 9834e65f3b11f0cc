"""Detecting the format from the content, and dispatching to its parser."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from qarr.datasets import files
from qarr.datasets.builder import ExamplesBuilder, Record, is_blank
from qarr.datasets.document_paths import DocumentPaths, DocumentResolver, has_document_paths
from qarr.datasets.formats import (
    annotation_tools,
    answer_table,
    arrow,
    delimited,
    flat,
    nested,
    published,
    saved_questions,
    xlsx,
)
from qarr.datasets.formats.columns import Columns
from qarr.datasets.label_hints import find_marker_issues, infer_answer_column
from qarr.documents.files import decode_text, read_bytes
from qarr.errors import QarrError
from qarr.examples import Examples

PUBLISHED_FORMATS = ("drop", "squad", "quoref", "mrqa", "multispanqa")
_SAVED_QUESTIONS = "saved-questions"
NESTED_FORMATS = ("drop", "squad", "quoref", _SAVED_QUESTIONS)  # Their one record is the whole file.
_CONTAINER_FORMATS = ("json", "jsonl", "csv", "tsv", "parquet", "xlsx")
FORMATS = (*PUBLISHED_FORMATS, *annotation_tools.CONVERTERS, "flat", *_CONTAINER_FORMATS)

_JSON_PREFIX = re.compile(r'\s*(\{\s*["}]|\[\s*[\[\]{])')
_LOOKAHEAD_ROW_COUNT = 100
_CODE_FENCE = re.compile(r"\s*+```\w*+(.*)```\s*", re.DOTALL)  # Around text that is copied from Markdown.
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_HUB_QUOREF_COLUMNS = {"id", "question", "context", "title", "url", "answers"}


@dataclass(frozen=True)
class ParseOptions:
    """The validated `columns`, `format`, `encoding` and `documents` options."""

    columns: Columns
    format: str | None = None
    encoding: str | None = None
    documents: DocumentPaths = None

    def __post_init__(self) -> None:
        if self.format is not None and self.format not in FORMATS:
            raise QarrError(f"There is no format {self.format!r}. Choose from {', '.join(FORMATS)}.")


@dataclass(frozen=True)
class LabelOptions:
    """The options of `load_examples` that apply after the source is opened."""

    documents: DocumentPaths = None
    no_answer_text: str | None = None
    lenient: bool = False
    every_row: bool = False


@dataclass(frozen=True)
class RecordSource:
    """An opened source of a known format. `source_name` is for messages; `records` can be iterated once."""

    source_name: str
    name: str
    format: str
    records: Iterable[Record]
    is_published: bool = False  # Whether it is downloaded data, which the user cannot edit.
    directory: Path = Path()  # The base of the relative document paths in `records`.
    is_named_split: bool = False  # Whether the source selected these records by the name of a split.


def open_file(path: Path, options: ParseOptions) -> RecordSource:
    return replace(open_bytes(read_bytes(path), str(path), options), name=path.name, directory=path.parent)


def open_bytes(content: bytes, source_name: str, options: ParseOptions) -> RecordSource:
    format, columns = options.format, options.columns
    if format == "parquet" or content.startswith(b"PAR1"):
        return open_rows(arrow.read_parquet_records(content, source_name), source_name, "parquet", options)
    if format == "xlsx" or content.startswith(b"PK\x03\x04"):
        return open_rows(xlsx.read_xlsx_records(content, source_name, columns), source_name, "xlsx", options)
    if content.startswith(_OLE_SIGNATURE):
        raise QarrError(f"{source_name} is an xls or password-protected Office file. Save it as plain xlsx or CSV.")
    text = decode_text(content, source_name, options.encoding)
    if fenced := _CODE_FENCE.fullmatch(text):
        text = fenced[1]
    if not text or text.isspace():
        raise QarrError(f"{source_name} is empty.")
    is_delimited = format in ("csv", "tsv")
    if format in ("json", "jsonl") or (not is_delimited and _JSON_PREFIX.match(text)):
        return _open_json(text, source_name, options)
    delimiter, has_header = delimited.find_delimiter(text, columns)
    if (
        not is_delimited
        and (text.lstrip().startswith("//") or not has_header)
        and (".json" in Path(source_name).name or text.lstrip()[0] == "{")
    ):
        return _open_json(text, source_name, options)
    delimiter = "\t" if format == "tsv" else delimiter
    records = delimited.read_delimited_records(text, delimiter, source_name, columns)
    return open_rows(records, source_name, "tsv" if delimiter == "\t" else "csv", options)


def _open_json(text: str, source_name: str, options: ParseOptions) -> RecordSource:
    head, records = _peek_values(files.iterate_json_records(text, source_name), 2)
    if len(head) == 1:
        return open_json_value(head[0], source_name, "json", options)
    if all(isinstance(value, list) for value in head):
        arrays = ((line, value if isinstance(value, list) else [value]) for line, value in records)
        rows = ((f"{line}, {location}", row) for line, array in arrays for location, row in enumerate_records(array))
        return open_rows(rows, source_name, "json", options)
    return open_rows(records, source_name, "jsonl", options)


def enumerate_records(rows: Iterable[Any]) -> Iterator[Record]:
    return ((f"row {row_number}", row) for row_number, row in enumerate(rows, 1))


def open_json_value(document: Any, source_name: str, container: str, options: ParseOptions) -> RecordSource:
    """Open one JSON value: a published layout, or rows as a list, by id or by column."""
    if isinstance(document, list):
        return open_rows(enumerate_records(document), source_name, container, options)
    if not isinstance(document, dict):
        raise QarrError(f"{source_name} should contain an object or a list of rows.")
    if document.keys() >= saved_questions.KEYS:
        return RecordSource(source_name, source_name, _SAVED_QUESTIONS, [("", document)])
    format = options.format or nested.detect_nested_format(document, source_name)
    if format == "drop" or (format in ("squad", "quoref") and nested.list_articles(document)):
        return RecordSource(source_name, source_name, format, [("", document)])
    return open_rows(_extract_rows(document, options.columns), source_name, container, options)


def _extract_rows(document: dict[Any, Any], columns: Columns) -> Iterable[Record]:
    values = list(document.values())
    is_task = any(isinstance(document.get(key), dict) for key in ("data", "fields"))  # Of an annotation tool.
    if "qas" in document or document.keys() == {"header"} or is_task or nested.has_squad_layout([document]):
        return [("line 1", document)]
    if columns.has_required_fields(document):
        # By column, as pandas and `datasets` export: {"question": [...]} or {"question": {"0": ...}}.
        if all(isinstance(value, list) for value in values) and len(set(map(len, values))) == 1:
            return enumerate_records(dict(zip(document, row, strict=True)) for row in zip(*values, strict=True))
        if all(isinstance(value, dict) for value in values):
            return enumerate_records({name: column.get(key) for name, column in document.items()} for key in values[0])
        return [("line 1", document)]
    if values and all(isinstance(value, dict) for value in values) and columns.has_required_fields(values[0]):
        return ((f"id {key!r}", _add_default_id(row, key, columns)) for key, row in document.items())
    lists = [value for value in values if isinstance(value, list) and all(isinstance(row, dict) for row in value[:1])]
    if isinstance(document.get("data"), list) or len(lists) == 1:
        return enumerate_records(document["data"] if isinstance(document.get("data"), list) else lists[0])
    return [("line 1", document)]


def _add_default_id(row: dict[str, Any], key: str, columns: Columns) -> dict[str, Any]:
    return row if "id" in columns.find_candidates(row) else {"id": key, **row}


def open_rows(records: Iterable[Record], source_name: str, container: str, options: ParseOptions) -> RecordSource:
    rows, records = _peek_rows(records)
    first_row = rows[0] if rows else {}
    squad_format = options.format if options.format in ("squad", "quoref") else None
    if options.format != "mrqa" and nested.has_squad_layout(rows, is_expected=bool(squad_format)):
        document = nested.build_squad_document([row for _, row in records])
        format = squad_format or nested.detect_nested_format(document, source_name) or "squad"
        return RecordSource(source_name, source_name, format, [("", document)])
    tool = options.format
    if tool is None or tool in _CONTAINER_FORMATS:
        tool = annotation_tools.detect_tool(rows, options.columns)
    if tool in annotation_tools.CONVERTERS:
        records = annotation_tools.convert_records(records, tool, source_name)
        return RecordSource(source_name, source_name, tool, records)
    if options.format in PUBLISHED_FORMATS:
        # The Hub has SQuAD, DROP and Quoref as flat rows.
        format = {"squad": container, "drop": container, "quoref": "hub-quoref"}.get(options.format, options.format)
    elif options.format is None and ("qas" in first_row or set(first_row) == {"header"}):
        format = "mrqa"
    elif options.format is None and all(isinstance(first_row.get(key), list) for key in ("question", "context")):
        format = "multispanqa"
    elif options.format is None and set(first_row) == _HUB_QUOREF_COLUMNS and isinstance(first_row["answers"], dict):
        format = "hub-quoref"
    else:
        format = container
    return RecordSource(source_name, source_name, "hub-drop" if "answers_spans" in first_row else format, records)


def _peek_rows(records: Iterable[Record]) -> tuple[list[dict[str, Any]], Iterable[Record]]:
    values, records = _peek_values(records, _LOOKAHEAD_ROW_COUNT)
    return [value for value in values if isinstance(value, dict)], records


def _peek_values(records: Iterable[Record], count: int) -> tuple[list[Any], Iterable[Record]]:
    iterator = iter(records)
    head = list(islice(iterator, count))
    return [value for _, value in head], chain(head, iterator)


def read_examples(source: RecordSource, columns: Columns, options: LabelOptions | None = None) -> Examples:
    options = options or LabelOptions()
    builder = ExamplesBuilder(
        source.source_name,
        is_lenient=source.is_published or options.lenient,
        pairs_only="context" not in columns.required,
        every_row=options.every_row,
        is_published=source.is_published,
        no_answer_text=options.no_answer_text,
    )
    format = source.format
    if format == _SAVED_QUESTIONS:
        return saved_questions.read_saved_questions(next(iter(source.records))[1], builder)
    if format == "drop":
        metric = published.read_drop(source.records, builder)
    elif format in ("squad", "quoref"):
        metric = published.read_squad(source.records, builder, is_quoref=format == "quoref")
    elif format == "mrqa":
        metric = published.read_mrqa(source.records, builder)
    elif format == "multispanqa":
        metric = published.read_multispanqa(source.records, builder)
    else:
        format, metric = _read_rows(source, columns, builder, options.documents)
    if not source.is_published:
        builder.notes += find_marker_issues(builder.examples)
    return builder.build_examples(source.name, format, metric)


def read_contexts(source: RecordSource, options: ParseOptions) -> list[str]:
    """Return the passage or document text of every row, whether or not it has a question or a label."""
    if source.format in (*PUBLISHED_FORMATS, *NESTED_FORMATS):
        return [example.context for example in read_examples(source, options.columns, LabelOptions(lenient=True))]
    builder = ExamplesBuilder(source.source_name)
    _, records = _open_documents(source, options.columns, builder, options.documents)
    cells = (row.get("context") for row in flat.iterate_fields(records, options.columns, builder))
    return ["" if is_blank(cell) else flat.parse_context(cell, builder) for cell in cells]


def _open_documents(
    source: RecordSource, columns: Columns, builder: ExamplesBuilder, documents: DocumentPaths
) -> tuple[list[dict[str, Any]], Iterable[Record]]:
    """Set `builder.resolver` if the context column contains paths. Return the first rows, and all records."""
    rows, records = _peek_rows(source.records)
    if not source.is_published and has_document_paths(rows, columns):  # Downloaded data must not read local files.
        builder.resolver = DocumentResolver(source.directory, documents)
    return rows, records


def _read_rows(
    source: RecordSource, columns: Columns, builder: ExamplesBuilder, documents: DocumentPaths
) -> tuple[str, str]:
    """Add the examples of a source that has a row for each question, and return its format and metric."""
    rows, records = _open_documents(source, columns, builder, documents)
    if source.format in annotation_tools.CONVERTERS:
        return source.format, annotation_tools.read_annotations(records, builder, columns)
    if builder.resolver and answer_table.is_answer_table(name for row in rows for name in row):
        columns.resolve_fields(rows[0], source.source_name)
        answer_table.read_answer_table(records, builder, columns, is_json=source.format not in ("csv", "tsv", "xlsx"))
        answer_table.report_label_counts(builder)
        return "answer-table", flat.infer_metric(builder.examples)
    if builder.resolver and "start" in rows[0] and "answer_start" not in columns.find_candidates(rows[0]):
        columns = replace(columns, mapping={**columns.mapping, "answer_start": "start"})
    columns = infer_answer_column(rows, columns, source.source_name)
    return source.format, flat.read_flat(records, builder, columns, is_quoref=source.format == "hub-quoref")
