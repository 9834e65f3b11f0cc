"""The exports of Label Studio, doccano and Argilla, converted to rows that each have a list of annotations."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from qarr.datasets.builder import BLANK_ANSWER, ExamplesBuilder, Record, is_blank
from qarr.datasets.formats import flat
from qarr.datasets.formats.columns import ANSWER_FIELDS, Columns, normalize_name
from qarr.datasets.formats.literals import is_span_list, parse_literal
from qarr.examples import Answer, Span

log = logging.getLogger("qarr")

type _Row = dict[str, Any]
type _Annotation = dict[str, Any]  # One annotator's input: a list of span objects, or a text, for each control's name.

_ANNOTATIONS = ""  # The key that `convert_records` adds. Messages that list the columns omit a blank name.
_DOCCANO_KEYS = ("label", "labels", "entities")
_ARGILLA_SUFFIX = ".responses"


@dataclass(frozen=True)
class _Selection:
    """A part of an answer. Some tools export only its offsets."""

    tag: str
    text: Any
    start: int | None = None
    end: int | None = None


def detect_tool(rows: Sequence[_Row], columns: Columns) -> str | None:
    """Return the name of the tool that exported `rows`, if any."""
    for row in rows:
        fields = columns.find_candidates(row.keys() - _DOCCANO_KEYS).keys()
        if "context" not in fields and isinstance(row.get("data"), dict):
            return "label-studio"
        if "annotation_id" in row and any(is_span_list(parse_literal(cell)) for cell in row.values()):
            return "label-studio"
        if "context" not in fields and isinstance(row.get("fields"), dict):
            return "argilla"
        if any(str(name).endswith(_ARGILLA_SUFFIX) for name in row):
            return "argilla"
        if not fields & ANSWER_FIELDS and _list_doccano_spans(row):
            return "doccano"
    return None


def convert_records(records: Iterable[Record], tool: str, source_name: str) -> Iterator[Record]:
    builder = ExamplesBuilder(source_name)
    for location, row in records:
        builder.location = location
        fields, annotations = CONVERTERS[tool](builder.check_type(row, dict, "the row"), builder)
        yield location, fields | {_ANNOTATIONS: annotations}


def _list_objects(value: Any, field: str, builder: ExamplesBuilder) -> list[dict[str, Any]]:
    return [
        builder.check_type(item, dict, f"an item of {field}") for item in builder.check_type(value or [], list, field)
    ]


def _convert_label_studio(row: _Row, builder: ExamplesBuilder) -> tuple[_Row, list[_Annotation]]:
    if not isinstance(row.get("data"), dict):  # CSV and JSON-MIN have a row for each annotation.
        spans = {name: value for name, cell in row.items() if is_span_list(value := parse_literal(cell))}
        return row, [] if is_blank(row.get("annotation_id")) else [spans]
    annotations = []
    for entry in _list_objects(row.get("annotations", row.get("completions")), "annotations", builder):
        annotation: _Annotation = {}
        for result in _list_objects(entry.get("result"), "result", builder):
            name, value = str(result.get("from_name")), builder.check_type(result.get("value", {}), dict, "value")
            if "start" in value and isinstance(annotation.setdefault(name, []), list):
                annotation[name].append(value)
            elif isinstance(value.get("text"), list) and value["text"]:
                annotation.setdefault(name, value["text"][0])
        if not (entry.get("was_cancelled") or entry.get("skipped")):
            annotations.append(annotation)
    return row["data"] | {"id": row.get("id")}, annotations


def _convert_doccano(row: _Row, builder: ExamplesBuilder) -> tuple[_Row, list[_Annotation]]:
    fields = _merge_fields(row, "meta", "metadata")
    if isinstance(row.get("data"), str):  # Older versions' name for the text.
        fields.setdefault("text", row["data"])
    # An export includes the documents that nobody has annotated, so an empty list is not "no answer".
    return fields, [{"label": spans}] if (spans := _list_doccano_spans(row)) else []


def _list_doccano_spans(row: _Row) -> list[dict[str, Any]]:
    items = (item for key in _DOCCANO_KEYS if isinstance(value := parse_literal(row.get(key)), list) for item in value)
    spans = []
    for item in items:
        if isinstance(item, list) and len(item) == 3 and isinstance(item[2], str) and type(item[0]) is int:
            spans.append(dict(zip(("start", "end", "label"), item, strict=True)))
        elif isinstance(item, dict) and "start_offset" in item:
            spans.append({"start": item["start_offset"], "end": item.get("end_offset"), "label": item.get("label")})
    return spans


def _convert_argilla(row: _Row, builder: ExamplesBuilder) -> tuple[_Row, list[_Annotation]]:
    entries: list[tuple[Any, Any, str, Any]] = []  # The user, the status, the question's name and the value.
    if isinstance(responses := row.get("responses"), dict):
        for name, items in responses.items():
            objects = _list_objects(items, f"responses.{name}", builder)
            entries += [(item.get("user_id"), item.get("status"), name, item.get("value")) for item in objects]
    else:  # The layout of the REST API and of version 1.
        for index, item in enumerate(_list_objects(responses, "responses", builder)):
            for name, value in builder.check_type(item.get("values") or {}, dict, "values").items():
                entries.append((index, item.get("status"), name, builder.get_field(value, f"values.{name}", "value")))
    for key in (key for key in row if str(key).endswith(_ARGILLA_SUFFIX)):  # The flattened layout.
        values, users, statuses = (
            dict(enumerate(builder.check_type(parse_literal(row.get(key + suffix)) or [], list, key + suffix)))
            for suffix in ("", ".users", ".status")
        )
        name = key.removesuffix(_ARGILLA_SUFFIX)
        entries += [(users.get(index, index), statuses.get(index), name, value) for index, value in values.items()]
    annotations: dict[tuple[str, int], _Annotation] = {}
    for index, (user, status, name, value) in enumerate(entries):
        if status not in ("draft", "discarded"):
            is_repeated = name in annotations.get((str(user), 0), {})
            annotations.setdefault((str(user), index if is_repeated else 0), {})[name] = value
    return _merge_fields(row, "metadata", "fields"), list(annotations.values())


def _merge_fields(row: _Row, *keys: str) -> _Row:
    """Return `row` with the items of its nested objects `keys`."""
    return row | {name: value for key in keys if isinstance(row.get(key), dict) for name, value in row[key].items()}


CONVERTERS: dict[str, Callable[[_Row, ExamplesBuilder], tuple[_Row, list[_Annotation]]]] = {
    "label-studio": _convert_label_studio,
    "doccano": _convert_doccano,
    "argilla": _convert_argilla,
}


def read_annotations(records: Iterable[Record], builder: ExamplesBuilder, columns: Columns) -> str:
    """Add the rows of `convert_records`. Annotations are alternatives, and the spans of one are parts of an answer."""
    tasks = _merge_tasks(records)
    task_labels = []
    for location, row in tasks:
        builder.location = location
        task_labels.append([_list_selections(annotation, builder, columns) for annotation in row[_ANNOTATIONS]])
    tags = {selection.tag for labels in task_labels for label in labels for selection in label}
    if not tags:
        if names := ", ".join(dict.fromkeys(name for _, row in tasks for entry in row[_ANNOTATIONS] for name in entry)):
            message = "%s has no answer in its annotations (found: %s). Name it with --columns answer=NAME."
            log.warning(message, builder.source_name, names)
        return flat.read_flat(tasks, builder, columns)
    has_questions = any("question" in columns.find_candidates(row) for _, row in tasks)
    are_tags_questions = not has_questions and "answer" not in map(normalize_name, tags)
    if are_tags_questions:
        log.warning("%s has no question column, so each tag is read as a question.", builder.source_name)
    mapping = {field: name for field, name in columns.mapping.items() if field not in ANSWER_FIELDS}
    row_columns = Columns(mapping, ("context",) if has_questions or are_tags_questions else columns.required)
    for labels, fields in zip(task_labels, flat.iterate_fields(tasks, row_columns, builder), strict=True):
        if not are_tags_questions:
            _add_question(fields, labels, builder)
            continue
        for tag in dict.fromkeys(selection.tag for label in labels for selection in label):
            id = None if is_blank(fields.get("id")) else f"{fields['id']}-{tag}"
            tag_labels = [[selection for selection in label if selection.tag == tag] for label in labels]
            _add_question(fields | {"id": id, "question": tag}, tag_labels, builder)
    return flat.infer_metric(builder.examples)


def _add_question(fields: _Row, labels: Sequence[Sequence[_Selection]], builder: ExamplesBuilder) -> None:
    """Add a question. It is unlabelled if it has no `labels`, and unanswerable if all of them are empty."""
    id, context = builder.parse_id(fields.get("id"), "id"), flat.parse_context(fields.get("context"), builder)
    text = str(fields.get("context")) if builder.pairs_only else context  # A span may have only its offsets.
    answers = [answer for label in labels if text and (answer := _build_answer(id, label, text, builder)).spans]
    if not labels:
        builder.add_issue(id, BLANK_ANSWER)
    references = [answer.texts for answer in answers]
    builder.add_example(id, fields.get("question"), context, answers if labels else None, references)


def _merge_tasks(records: Iterable[Record]) -> list[Record]:
    """Merge Label Studio's rows for the annotations of one task, and apply a question that an annotator typed."""
    tasks: dict[object, Record] = {}
    for index, (location, row) in enumerate(records):
        key = str(row["id"]) if "annotation_id" in row and not is_blank(row.get("id")) else index
        if key in tasks:
            tasks[key][1][_ANNOTATIONS] += row[_ANNOTATIONS]
        else:
            questions = [text for entry in row[_ANNOTATIONS] if isinstance(text := entry.get("question"), str)]
            tasks[key] = location, {"question": questions[0]} | row if questions else row
    return list(tasks.values())


def _list_selections(annotation: _Annotation, builder: ExamplesBuilder, columns: Columns) -> list[_Selection]:
    """Return the spans, or else the typed answer. `--columns answer=NAME` selects a control or a tag."""
    selected_names = {normalize_name(name) for field, name in columns.mapping.items() if field in ANSWER_FIELDS}
    selections = []
    for name, spans in annotation.items():
        for span in spans if is_span_list(spans) else ():
            tags = span.get("labels", span.get("label"))
            tag = tags[0] if isinstance(tags, list) and tags else tags
            if not selected_names or selected_names & {normalize_name(name), normalize_name(tag)}:
                start, end = (builder.parse_offset(span.get(key), key) for key in ("start", "end"))
                selections.append(_Selection(str(tag or name), span.get("text"), start, end))
    candidates = columns.find_candidates(annotation)
    texts = (annotation[name] for field in ANSWER_FIELDS for name in candidates.get(field, ()))
    return selections or [_Selection("answer", text) for text in texts if isinstance(text, str) and text.strip()]


def _build_answer(id: str, label: Sequence[_Selection], context: str, builder: ExamplesBuilder) -> Answer:
    spans: dict[str, Span] = {}
    for selection in sorted(label, key=lambda selection: selection.start or 0):
        if selection.text is None:
            if selection.start is None or not selection.start < (selection.end or 0) <= len(context):
                bounds = f"{selection.start} to {selection.end}"
                raise builder.build_error(f"the span {bounds} is not within the text's {len(context):,} characters.")
            selection = replace(selection, text=context[selection.start : selection.end])
        text = builder.parse_text(selection.text, "the text of a span")
        if text not in context:  # Label Studio exports a line break in a span as a backslash and an n.
            text = text.replace("\\n", "\n")
        if text.strip():
            spans.setdefault(text.strip(), builder.locate_span(id, text, context, selection.start))
    return Answer(tuple(spans.values()))
