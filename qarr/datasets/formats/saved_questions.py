"""Parsing the `questions.json` in which a run saves its test set."""

from typing import Any

from qarr.datasets.builder import ExamplesBuilder
from qarr.datasets.formats.published import parse_answer_kind
from qarr.examples import Answer, DataIssue, Examples, Span

KEYS = frozenset({"data_format", "metric", "passages", "questions"})


def read_saved_questions(document: dict[str, Any], builder: ExamplesBuilder) -> Examples:
    """Return the examples as they were saved, with the name, format, metric and notes of their source."""
    passages = dict(enumerate(builder.parse_texts(document["passages"], "passages")))
    for question_number, entry in enumerate(builder.check_type(document["questions"], list, "questions"), 1):
        builder.location = f"question {question_number}"
        id = builder.parse_id(builder.get_field(entry, "the question", "id"), "id")
        context = builder.parse_passage(
            passages.get(builder.check_type(entry.get("context"), int, "context")), "context"
        )
        answers = entry.get("answers")
        if answers is not None:
            answers = [
                _parse_answer(id, item, context, builder) for item in builder.check_type(answers, list, "answers")
            ]
        references = builder.check_type(entry.get("references"), list, "references")
        references = [tuple(builder.parse_texts(texts, "an item of references")) for texts in references]
        builder.add_example(id, entry.get("question"), context, answers, references, may_repeat=True)
    builder.location = ""
    saved_notes = [
        DataIssue(*(builder.parse_text(builder.get_field(note, "a note", key), key) for key in ("id", "reason")))
        for note in builder.check_type(document.get("notes", []), list, "notes")
    ]
    builder.notes = list(dict.fromkeys([*saved_notes, *builder.notes]))
    return builder.build_examples(*(builder.parse_text(document.get(k), k) for k in ("name", "data_format", "metric")))


def _parse_answer(id: str, entry: Any, context: str, builder: ExamplesBuilder) -> Answer:
    spans = []
    for span in builder.check_type(builder.get_field(entry, "an item of answers", "spans"), list, "spans"):
        text = builder.parse_text(builder.get_field(span, "an item of spans", "text"), "text")
        start = builder.parse_offset(span.get("start"), "start")
        spans.append(Span(text) if start is None else builder.locate_span(id, text, context, start))
    return Answer(tuple(spans), parse_answer_kind(entry.get("kind")))
