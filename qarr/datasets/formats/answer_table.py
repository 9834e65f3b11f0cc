"""The table that `qarr extract` and `qarr serve` write, whose checked and corrected rows are labels."""

import logging
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from qarr.datasets.builder import OFFSET_REPAIRED, ExamplesBuilder, Record, is_blank
from qarr.datasets.document_paths import is_document_path
from qarr.datasets.formats.columns import Columns, normalize_name
from qarr.datasets.typed_answers import fold_text, is_same_answer, locate_typed_answer
from qarr.errors import QarrError
from qarr.examples import Answer, Span
from qarr.text.boundaries import is_inside_word
from qarr.text.spreadsheet import GENERATED_EVIDENCE, SCANNED_EVIDENCE, is_escaped_cell, truncate_cell, unescape_cell

log = logging.getLogger("qarr")

CONFIRMED = "confirmed answer"
CORRECTED = "corrected answer"
SKIPPED_UNCHECKED = "skipped: unchecked prediction"

_CHECK_HINT = "Type x in the checked column where the answer is right"
_CELL_KEYS = {"id", "question", "context", "answer", "start", "end", "evidence", "checked"}
# Excel saves TRUE and FALSE in its own language.
_CHECKED_VALUE = re.compile(r"x|y|yes|ok|okay|1([.,]0+)?|[✓✔✅☑☒√×]\ufe0f?|true|wahr|vrai|verdadero|vero|waar")
UNCHECKED_VALUE = re.compile(r"|n|no|0([.,]0+)?|[-☐]|false|falsch|faux|falso|onwaar")
_OFFSET = re.compile(r"(\d{1,3}(?:[.,'’\s]\d{3})+|\d{1,12})(?:[.,]0{1,2})?")


@dataclass(frozen=True, slots=True)
class _Row:
    """A row's cells. `start`, `end` and `evidence` describe the prediction, even if the user has changed `answer`."""

    location: str
    id: str
    document: str
    question: str
    answer: str
    start: int | None
    end: int | None
    evidence: str | None  # None if the column is absent, and blank if the prediction is "no answer".
    has_offset_columns: bool
    checked: str


def is_answer_table(names: Iterable[str]) -> bool:
    """Return whether a table of documents has predictions, even after some of its columns are deleted."""
    keys = set(map(normalize_name, names))
    return "checked" in keys or len(keys & {"confidence", "evidence", "start"}) > 1


def read_answer_table(records: Iterable[Record], builder: ExamplesBuilder, columns: Columns, *, is_json: bool) -> None:
    rows = [row for record in records if (row := _parse_row(record, builder, columns, is_json))]
    if unknown := [
        r for r in rows if not (_CHECKED_VALUE.fullmatch(r.checked) or UNCHECKED_VALUE.fullmatch(r.checked))
    ]:
        message = "%s, %s: checked is %r, which is read as unchecked (rows affected: %d). Type x to check a row."
        log.warning(message, builder.source_name, unknown[0].location, unknown[0].checked[:40], len(unknown))
    # The user may have removed a document that has no labels, so a read error is raised only for a label.
    contexts: dict[str, str] = {}
    for name in dict.fromkeys(row.document for row in rows if row.start is not None):
        with suppress(QarrError):
            contexts[name] = builder.read_document(name)
    stale_documents = {row.document for row in rows if _has_stale_offsets(row, contexts.get(row.document, ""))}
    for row in rows:
        builder.location = row.location
        id = builder.parse_id(row.id, "id")
        is_stale = row.document in stale_documents
        is_corrected = _is_corrected(row, contexts.get(row.document, ""), is_stale)
        if is_corrected or _CHECKED_VALUE.fullmatch(row.checked):
            _add_label(id, row, builder, is_corrected, is_stale)
        elif builder.every_row:
            builder.add_example(id, row.question, builder.parse_document(row.document), None)
        else:
            builder.skip_question(id, SKIPPED_UNCHECKED)


def report_label_counts(builder: ExamplesBuilder) -> None:
    """Log how the rows of a whole table were read. Raise QarrError if all of them are unchecked predictions."""
    counts = Counter(note.reason for note in builder.notes)
    if not builder.examples and list(counts) == [SKIPPED_UNCHECKED]:
        raise QarrError(
            f"{builder.source_name} has no labels: its {counts.total():,} rows are unchecked predictions.\n"
            f"{_CHECK_HINT}, and correct the answer where it is wrong. Clear an answer if the document has none."
        )
    summary = (
        f"{builder.source_name}: the labels are {counts[CORRECTED]:,} corrected and {counts[CONFIRMED]:,} confirmed "
        f"answers. Rows left out because they are unchanged and unchecked: {counts[SKIPPED_UNCHECKED]:,}."
    )
    if counts[CORRECTED] and not (counts[CONFIRMED] or builder.every_row):
        bias = "Every label is therefore a mistake of the model, which biases training and scores."
        log.warning("%s\n%s %s; if you reviewed every row, fill that column with x.", summary, bias, _CHECK_HINT)
    elif counts[SKIPPED_UNCHECKED]:
        log.info("%s", summary)


def _parse_row(record: Record, builder: ExamplesBuilder, columns: Columns, is_json: bool) -> _Row | None:
    builder.location, row = record[0], record[1] or {}
    names = {normalize_name(name): name for name in builder.check_type(row, dict, "the row")}
    names |= {field: matches[0] for field, matches in columns.find_candidates(row).items()}
    if "context" not in columns.mapping and is_document_path(row.get(names.get("document"))):
        names["context"] = names["document"]  # The user may have added a column such as `paragraph`.
    cells = {key: _parse_cell(row[names[key]], key, builder, is_json) for key in names.keys() & _CELL_KEYS}
    if not (cells.get("question") or cells.get("answer")):  # A blank row, or one of totals.
        return None
    if "answer" not in cells:  # It must not be read as a cleared answer.
        raise builder.build_error("there is no answer column. Name it with --columns answer=COLUMN.")
    if cells.get("evidence", "").startswith(SCANNED_EVIDENCE):
        cells["evidence"] = ""
    matches = (_OFFSET.fullmatch(cells.get(key, "")) for key in ("start", "end"))
    start, end = (int(re.sub(r"\D", "", match[1])) if match else None for match in matches)
    id, document, question, checked = (cells.get(key, "") for key in ("id", "context", "question", "checked"))
    return _Row(
        *(builder.location, id, document, question, cells["answer"], start, end),
        evidence=cells.get("evidence"),
        has_offset_columns="start" in cells and "end" in cells,
        checked=checked.casefold(),
    )


def _parse_cell(value: Any, key: str, builder: ExamplesBuilder, is_json: bool) -> str:
    text = "" if is_blank(value) else str(value) if isinstance(value, bool) else builder.parse_text(value, key)
    # An apostrophe that `escape_cell` would not have added belongs to the text, as in an xlsx cell.
    return (unescape_cell(text) if not is_json and is_escaped_cell(text) else text).strip()


def _find_predicted_spans(row: _Row, context: str) -> list[Span]:
    """Return the spans of the answer if it is still the text at the row's offsets, or else no spans."""
    if row.start is None or row.end is None or not row.answer or row.end > len(context):
        return []
    span = Span(context[row.start : row.end], row.start, row.end)
    if is_same_answer(row.answer, span.text) or row.answer == truncate_cell(span.text):
        return [span]
    # The offsets of a list are those of its first item.
    first_item, *other_items = row.answer.split("; ")
    if first_item == span.text and locate_typed_answer(row.answer, context).start is None:
        other_spans = [locate_typed_answer(item, context, row.start) for item in other_items]
        if all(other_span.start is not None for other_span in other_spans):
            return [span, *other_spans]
    return []


def _has_stale_offsets(row: _Row, context: str) -> bool:
    """Return whether the text at the row's offsets can't be its prediction, because the document has changed."""
    if row.start is None or row.end is None or _find_predicted_spans(row, context):
        return False
    text = context[row.start : row.end]
    return (
        row.end > len(context)
        or text != text.strip()
        or any(is_inside_word(context, offset) for offset in (row.start, row.end))
        or (bool(row.evidence) and fold_text(text) not in fold_text(row.evidence or ""))
    )


def _is_corrected(row: _Row, context: str, is_stale: bool) -> bool:
    """Return whether the user changed the answer. If the row does not show that, it is taken for a prediction."""
    if not row.answer:
        return row.start is not None or bool(row.evidence)
    if row.evidence and row.evidence.startswith(GENERATED_EVIDENCE):
        return not is_same_answer(row.answer, row.evidence.removeprefix(GENERATED_EVIDENCE))
    if row.start is None or row.end is None:
        is_outside_evidence = row.evidence is not None and locate_typed_answer(row.answer, row.evidence).start is None
        return row.has_offset_columns or is_outside_evidence
    if _find_predicted_spans(row, context):
        return False
    if not is_stale:
        return True
    # In a changed document, what remains of the prediction is its length and the evidence that contains it.
    length = row.end - row.start
    if not row.evidence:
        return len(row.answer) != length != len(locate_typed_answer(row.answer, context, row.start).text)
    span = locate_typed_answer(row.answer, row.evidence)
    if span.start is None:
        return True
    return length not in (len(row.answer), len(span.text)) and length != len(_locate_answer(row, context).text)


def _locate_answer(row: _Row, context: str) -> Span:
    """Return the occurrence of the answer in the evidence, or else the one nearest to the row's offset."""
    start_hint = row.start
    if row.evidence and (offset := locate_typed_answer(row.answer, row.evidence).start) is not None:
        evidence_start = locate_typed_answer(row.evidence, context, row.start).start
        start_hint = start_hint if evidence_start is None else evidence_start + offset
    return locate_typed_answer(row.answer, context, start_hint)


def _add_label(id: str, row: _Row, builder: ExamplesBuilder, is_corrected: bool, is_stale: bool) -> None:
    context = builder.parse_document(row.document)
    if not (row.answer and context):
        spans = []
    elif predicted_spans := _find_predicted_spans(row, context):
        spans = predicted_spans
    elif is_stale or row.start is None:
        spans = [_locate_answer(row, context)]
        if not is_corrected and None not in (row.start, spans[0].start):
            builder.add_issue(id, OFFSET_REPAIRED)
    else:
        spans = [locate_typed_answer(row.answer, context, row.start)]
    if context and row.question:
        builder.add_issue(id, CORRECTED if is_corrected else CONFIRMED)
    answers = [Answer(tuple(spans))] if spans else []
    builder.add_example(id, row.question, context, answers, [answer.texts for answer in answers])
