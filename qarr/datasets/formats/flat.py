"""Flat rows of question, context and answer: users' own files, the Hub's layouts, and what `qarr augment` writes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from qarr.datasets.builder import BLANK_ANSWER, ExamplesBuilder, Record, is_blank
from qarr.datasets.document_paths import is_document_path
from qarr.datasets.formats.columns import ANSWER_FIELDS, Columns
from qarr.datasets.formats.literals import is_span_list, looks_like_literal, parse_literal
from qarr.datasets.formats.published import build_typed_answer, parse_answer_kind
from qarr.datasets.typed_answers import locate_typed_answer
from qarr.examples import Answer, Example, Span
from qarr.text.alignment import locate_answer

_TRUE_VALUES = {"true", "yes", "y", "1", "1.0", "x"}
_FALSE_VALUES = {"false", "no", "n", "0", "0.0"}

# One accepted answer as it was labelled: each part's text, and its offset if there is one.
_Label = list[tuple[str, int | None]]


def iterate_fields(records: Iterable[Record], columns: Columns, builder: ExamplesBuilder) -> Iterator[dict[str, Any]]:
    """Yield each nonblank row, keyed by field. JSON rows need not all have the same keys."""
    layouts: dict[tuple[str, ...], dict[str, str]] = {}
    for location, record in records:
        builder.location = location
        if record is None or all(map(is_blank, builder.check_type(record, dict, "the row").values())):
            continue
        names = tuple(record)
        if names not in layouts:
            candidates = {field: matches[0] for field, matches in columns.find_candidates(names).items()}
            row_name = f"{builder.source_name}, {location}"
            # A column that the first row lacks is probably misnamed, which `resolve_fields` reports.
            layouts[names] = candidates if layouts else columns.resolve_fields(names, row_name)
        yield {field: _convert_numpy_value(record[name]) for field, name in layouts[names].items()}


def _convert_numpy_value(value: Any) -> Any:
    """Convert the NumPy arrays and scalars in a data frame's cell to Python values."""
    if isinstance(value, dict):
        return {key: item.tolist() if hasattr(item, "tolist") else item for key, item in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value


def read_flat(records: Iterable[Record], builder: ExamplesBuilder, columns: Columns, *, is_quoref: bool = False) -> str:
    is_hub_drop, unlabelled_ids = False, []
    for row in iterate_fields(records, columns, builder):
        id = builder.parse_id(row.get("id"), "id")
        context = parse_context(row.get("context"), builder)
        if isinstance(row.get("answer_spans"), dict):
            is_hub_drop = True
            _add_hub_drop_example(id, row, context, builder)
        elif (labels := _parse_labels(row, builder)) is None:
            unlabelled_ids.append(id)
            builder.add_example(id, row.get("question"), context, None)
        else:
            if is_quoref and labels:
                labels = [[part for label in labels for part in label]]
            answers = [_build_answer(id, label, row, context, builder) for label in labels]
            references = [tuple(text for text, _ in label) for label in labels]
            builder.add_example(id, row.get("question"), context, answers, references)
    if len(unlabelled_ids) < len(builder.examples):
        for id in unlabelled_ids:
            builder.add_issue(id, BLANK_ANSWER)
    return "quoref" if is_quoref else "drop" if is_hub_drop else infer_metric(builder.examples)


def parse_context(value: Any, builder: ExamplesBuilder) -> str:
    """Return the passage in a context cell, or the text of the document whose path it contains."""
    if builder.resolver and is_document_path(value) and not builder.pairs_only:
        return builder.parse_document(value)
    return builder.parse_passage(value, "context")


def infer_metric(examples: Sequence[Example]) -> str:
    """Return the simplest metric that supports every answer kind in `examples`."""
    answers = (answer for example in examples for answer in example.answers or ())
    if any(len(answer.spans) > 1 or answer.kind in ("number", "date") for answer in answers):
        return "drop"
    return "squad2" if any(example.answers == () for example in examples) else "squad"


def _add_hub_drop_example(id: str, row: dict[str, Any], context: str, builder: ExamplesBuilder) -> None:
    """Add a row of the Hub's DROP, which merges all accepted answers; only numbers and dates can be separated."""
    texts = builder.parse_texts(row["answer_spans"].get("spans"), "spans")
    kinds = builder.parse_texts(row["answer_spans"].get("types") or [], "types") + ["span"] * len(texts)
    typed_texts = [(kind, text) for kind, text in dict.fromkeys(zip(kinds, texts, strict=False)) if text.strip()]
    spans = tuple(text for kind, text in typed_texts if kind == "span")
    labels = list(dict.fromkeys((kind, spans if kind == "span" else (text,)) for kind, text in typed_texts))
    if labels:
        answers = [build_typed_answer(kind, parts, context) for kind, parts in labels]
        builder.add_example(id, row.get("question"), context, answers, [parts for _, parts in labels])
    else:
        builder.add_answerless_example(id, row.get("question"), context)


def _build_answer(id: str, label: _Label, row: dict[str, Any], context: str, builder: ExamplesBuilder) -> Answer:
    kind = parse_answer_kind(row.get("answer_kind"))
    # `qarr augment` writes both columns, and omits an offset only if the text is not in the context.
    has_final_offsets = "answer_kind" in row and "answer_start" in row
    spans = []
    for text, start in label:
        if builder.resolver and kind == "span":
            spans.append(builder.locate_span(id, locate_typed_answer(text, context, start).text, context, start))
        elif start is not None:
            spans.append(builder.locate_span(id, text, context, start))
        else:
            spans.append(Span(text) if has_final_offsets else locate_answer(text, context, whole_words=kind != "span"))
    return Answer(tuple(spans), kind)


def _parse_labels(row: dict[str, Any], builder: ExamplesBuilder) -> list[_Label] | None:
    """Return the accepted answers: [] for an unanswerable question, and None for an unlabelled one."""
    labels: list[_Label] | None = None
    for field in ANSWER_FIELDS:
        if not labels and not is_blank(row.get(field)):
            parsed = _parse_label_cell(row[field], field, row.get("answer_start"), builder)
            labels = labels if parsed is None else parsed
    if not _parse_unanswerable_flag(row.get("unanswerable"), builder):
        return labels
    if labels:
        raise builder.build_error("the question is marked unanswerable, but has an answer. Clear one of the two.")
    return []


def _parse_unanswerable_flag(value: Any, builder: ExamplesBuilder) -> bool:
    text = str(value).strip().lower()
    if not (is_blank(value) or text in _TRUE_VALUES or text in _FALSE_VALUES):
        raise builder.build_error(f"unanswerable should be true or false, but is {text[:40]!r}.")
    return text in _TRUE_VALUES


def _parse_label_cell(value: Any, field: str, starts: Any, builder: ExamplesBuilder) -> list[_Label] | None:
    if field != "answer":
        value = _parse_list_cell(value, field, builder)
    elif is_span_list(parsed := parse_literal(value)) or is_span_list([parsed]):
        value = parsed
    starts = _parse_list_cell(starts, "answer_start", builder)
    if isinstance(value, dict):
        starts = value.get("answer_start", value.get("start"))
        value = value.get("text")
    items = list(value) if isinstance(value, list | tuple) else [value]
    starts = list(starts) if isinstance(starts, list | tuple) else [starts]
    starts += [None] * (len(items) - len(starts))
    labels = [_parse_label(item, start, field, builder) for item, start in zip(items, starts, strict=False)]
    if field == "answer_spans":
        labels = [[part for label in labels for part in label]]
    labels = [label for label in labels if label]
    return labels if labels or not items else None


def _parse_label(item: Any, start: Any, field: str, builder: ExamplesBuilder) -> _Label:
    parts = item if isinstance(item, list | tuple) else [item]
    label = []
    for part in parts:
        raw_offset = start if part is item else None
        if isinstance(part, dict):
            raw_offset = part.get("answer_start", part.get("start", part.get("start_offset")))
            part = part.get("text")
        text = str(part) if isinstance(part, bool) else builder.parse_text(part, f"the text of {field}")
        if text.strip():
            offset = None if is_blank(raw_offset) else builder.parse_offset(raw_offset, "answer_start")
            label.append((text.strip(), offset if offset is None else offset + len(text) - len(text.lstrip())))
    return label


def _parse_list_cell(value: Any, field: str, builder: ExamplesBuilder) -> Any:
    """Parse a cell that contains a JSON or Python list or dict. Return any other cell unchanged."""
    parsed = parse_literal(value)
    if looks_like_literal(parsed):
        hint = 'Write it as ["first", "second"].'
        raise builder.build_error(f"{field} looks like a list, but can't be read as one. {hint}")
    return parsed
