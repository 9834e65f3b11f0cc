"""A run's test questions, saved in its directory so that a report needs no other file."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, NonNegativeInt

from qarr.errors import QarrError
from qarr.examples import Answer, AnswerKind, DataIssue, Example, Examples, Span
from qarr.runs.records import QUESTIONS_FILE, parse_record
from qarr.storage import read_record, write_record


class _SpanRecord(BaseModel):
    text: str
    start: int | None
    end: int | None


class _AnswerRecord(BaseModel):
    spans: list[_SpanRecord]
    kind: AnswerKind

    def to_answer(self) -> Answer:
        return Answer(tuple(Span(span.text, span.start, span.end) for span in self.spans), self.kind)


class _QuestionRecord(BaseModel):
    id: str
    question: str
    context: NonNegativeInt  # An index into `passages`.
    answers: list[_AnswerRecord] | None
    references: tuple[tuple[str, ...], ...]

    def to_example(self, passages: list[str]) -> Example:
        answers = None if self.answers is None else tuple(answer.to_answer() for answer in self.answers)
        return Example(self.id, self.question, passages[self.context], answers, self.references)


class _IssueRecord(BaseModel):
    id: str
    reason: str


class _TestSetRecord(BaseModel):
    name: str
    data_format: str
    metric: str
    notes: list[_IssueRecord]
    passages: list[str]
    questions: list[_QuestionRecord]


def save_questions(examples: Examples, directory: Path) -> None:
    passages = list(dict.fromkeys(example.context for example in examples))
    passage_indices = {passage: index for index, passage in enumerate(passages)}
    record = {
        "name": examples.name,
        "data_format": examples.format,
        "metric": examples.metric,
        "notes": [{"id": issue.id, "reason": issue.reason} for issue in examples.notes],
        "passages": passages,
        "questions": [_serialize_example(example, passage_indices[example.context]) for example in examples],
    }
    write_record(directory / QUESTIONS_FILE, record)


def read_questions(directory: Path) -> Examples | None:
    """Return the saved questions, or None if the run saved none."""
    path = Path(directory) / QUESTIONS_FILE
    if not path.is_file():
        return None
    record = parse_record(_TestSetRecord, read_record(path), path)
    if any(question.context >= len(record.passages) for question in record.questions):
        raise QarrError(f"{path} is damaged: a question's context is not an index into passages.")
    examples = (question.to_example(record.passages) for question in record.questions)
    issues = (DataIssue(issue.id, issue.reason) for issue in record.notes)
    return Examples(examples, name=record.name, format=record.data_format, metric=record.metric, notes=issues)


def _serialize_example(example: Example, passage_index: int) -> dict[str, Any]:
    answers = None if example.answers is None else [_serialize_answer(answer) for answer in example.answers]
    record = {"id": example.id, "question": example.question, "context": passage_index}
    return record | {"answers": answers, "references": example.references}


def _serialize_answer(answer: Answer) -> dict[str, Any]:
    spans = [{"text": span.text, "start": span.start, "end": span.end} for span in answer.spans]
    return {"spans": spans, "kind": answer.kind}
