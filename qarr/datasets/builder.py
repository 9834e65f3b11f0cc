"""Validation that all formats share, and the record of repaired and skipped questions."""

import dataclasses
import logging
import math
import re
from collections.abc import Container, Iterator, Sequence
from datetime import date
from decimal import Decimal
from itertools import accumulate, count
from typing import Any

from qarr.datasets.document_paths import DocumentResolver
from qarr.documents import files
from qarr.errors import QarrError
from qarr.examples import SKIPPED_NO_ANSWER, Answer, DataIssue, Example, Examples, Span
from qarr.text.alignment import locate_answer

log = logging.getLogger("qarr")

type Record = tuple[str, Any]  # A source location such as "line 7", and the value there.

OFFSET_REPAIRED = "offset repaired"
NOT_IN_PASSAGE = "answer not in the passage"
BLANK_ANSWER = "blank answer, read as unlabelled"
REPEATED_ID = "repeated id"
SKIPPED_BLANK = "skipped: blank question or passage"

_LENIENT_HINT = "To skip such questions, give --lenient."
_MAX_WARNINGS = 20

_TYPE_NAMES = {dict: "an object", list: "a list", str: "a string", int: "an integer", bool: "a boolean"}
_SURROGATE = re.compile("[\ud800-\udfff]")


def is_blank(value: Any) -> bool:
    # A data frame marks an empty cell with NaN, the only value that is not equal to itself.
    return value is None or (isinstance(value, str) and not value.strip()) or (type(value) is float and value != value)


def find_unused_id(id: str, used_ids: Container[str]) -> str:
    """Return `id`, with the first suffix of -2, -3 and so on that is needed to make it unique."""
    candidates = (f"{id}-{number}" if number > 1 else id for number in count(1))
    return next(candidate for candidate in candidates if candidate not in used_ids)


@dataclasses.dataclass
class ExamplesBuilder:
    """Collects the examples of one source. Parsers update `location`, which error messages include.

    With `is_lenient`, blank rows and repeated ids are recorded as issues instead of raising. A repeated id gets a
    suffix, unless `is_published`: official scripts score by the published ids. With `pairs_only`, no passage is read.
    With `every_row`, a question that would be skipped for having no answer is kept as unlabelled. With `resolver`,
    passages are document paths.
    """

    source_name: str
    is_lenient: bool = False
    pairs_only: bool = False
    every_row: bool = False
    is_published: bool = False
    no_answer_text: str | None = None
    resolver: DocumentResolver | None = None
    location: str = ""
    examples: list[Example] = dataclasses.field(default_factory=list)
    notes: list[DataIssue] = dataclasses.field(default_factory=list)
    _id_locations: dict[str, str] = dataclasses.field(default_factory=dict)
    _passages: dict[str, str] = dataclasses.field(default_factory=dict)
    _generated_ids: dict[str, int] = dataclasses.field(default_factory=dict)  # Values are indices into `examples`.
    _skipped_count: int = 0
    _first_note_index: int = 0  # The index in `notes` at which the current question's notes start.
    _warning_count: int = 0

    def build_error(self, cause: str) -> QarrError:
        return QarrError(f"{self.source_name}{f', {self.location}' if self.location else ''}: {cause}")

    def check_type[T](self, value: Any, expected_type: type[T], field: str) -> T:
        if isinstance(value, expected_type):
            return value
        if value is None:
            raise self.build_error(f"{field} is missing.")
        actual_type = _TYPE_NAMES.get(type(value), type(value).__name__)
        raise self.build_error(f"{field} should be {_TYPE_NAMES[expected_type]}, but is {actual_type}.")

    def get_field(self, value: Any, description: str, key: str) -> Any:
        """Return `value.get(key)`. If `value` is not a dict, the error names it by `description`."""
        return self.check_type(value, dict, description).get(key)

    def parse_text(self, value: Any, field: str) -> str:
        """Return `value` as a string. Numbers are converted, since ids and answers are often stored as numbers."""
        if isinstance(value, float):
            # One empty cell turns a data frame's column of years into floats, and is itself NaN.
            value = None if math.isnan(value) else str(value).removesuffix(".0")
        text = str(value) if type(value) in (int, Decimal, date) else self.check_type(value, str, field)
        if not text.isascii() and (surrogate := _SURROGATE.search(text)):
            raise self.build_error(f"{field} contains the unpaired surrogate {surrogate[0]!a}. Remove it.")
        return text

    def parse_texts(self, value: Any, field: str) -> list[str]:
        return [self.parse_text(item, f"an item of {field}") for item in self.check_type(value, list, field)]

    def parse_offset(self, value: Any, field: str) -> int | None:
        """Return a character offset from 12, "12" or 12.0, or None if `value` is empty or negative."""
        if value is None or value == "":
            return None
        try:
            offset = value if type(value) is int else int(float(value))
        except (TypeError, ValueError, OverflowError):
            raise self.build_error(f"{field} should be an integer, but is {str(value)[:40]!r}.") from None
        return offset if offset >= 0 else None

    def parse_passage(self, value: Any, field: str) -> str:
        """Return a validated passage. Equal passages share one string object."""
        if self.pairs_only:
            return ""
        if isinstance(value, str) and value in self._passages:
            return self._passages[value]
        text = "" if value is None else self.parse_text(value, field)
        if len(text) > (limit := files.MAX_PASSAGE_CHARACTERS):
            raise self.build_error(f"{field} has {len(text):,} characters, over the limit of {limit:,}. Split it.")
        if not (self.is_lenient or text.strip()):
            raise self.build_error(f"{field} is {'missing' if value is None else 'blank'}. {_LENIENT_HINT}")
        self._passages[text] = text
        return text

    def read_document(self, name: str) -> str:
        if not (self.resolver and name):
            raise QarrError("document is blank.")
        return self.resolver.read_text(name)

    def parse_document(self, name: str) -> str:
        """Return the text of the document `name`. With `is_lenient`, it is blank if the document is unreadable."""
        try:
            return self.read_document(name)
        except QarrError as error:
            if not self.is_lenient:
                raise self.build_error(f"{error} {_LENIENT_HINT}") from None
            self._log_warning(str(error))
            return ""

    def _log_warning(self, cause: str) -> None:
        self._warning_count += 1
        if self._warning_count <= _MAX_WARNINGS:
            log.warning("%s", self.build_error(cause))
        elif self._warning_count == _MAX_WARNINGS + 1:
            log.warning("%s has more such rows. `qarr inspect --json` lists their ids.", self.source_name)

    def parse_id(self, value: Any, field: str) -> str:
        """Return the question's id or, if `value` is blank, its 1-based position in the source."""
        self._first_note_index = len(self.notes)
        if is_blank(value):
            id = find_unused_id(str(len(self.examples) + self._skipped_count + 1), self._id_locations)
            self._generated_ids[id] = len(self.examples)
            return id
        id = self.parse_text(value, field).strip()
        if (index := self._generated_ids.pop(id, None)) is not None and id in self._id_locations:
            new_id = find_unused_id(id, self._id_locations)  # A provided id takes precedence over a generated one.
            self._id_locations[new_id], self._generated_ids[new_id] = self._id_locations.pop(id), index
            self.examples[index] = dataclasses.replace(self.examples[index], id=new_id)
            self._rename_notes(id, new_id, 0)
        return id

    def _rename_notes(self, id: str, new_id: str, start_index: int) -> None:
        notes = self.notes[start_index:]
        self.notes[start_index:] = [DataIssue(new_id, note.reason) if note.id == id else note for note in notes]

    def skip_question(self, id: str, reason: str) -> None:
        self.add_issue(id, reason)
        self._skipped_count += not self.is_published

    def add_issue(self, id: str, reason: str) -> None:
        if (issue := DataIssue(id, reason)) not in self.notes[-2:]:
            self.notes.append(issue)

    def locate_span(self, id: str, text: str, context: str, start: int | None = None) -> Span:
        """Return the span of a labelled `text`, and record an issue if `start` is incorrect."""
        span = locate_answer(text, context, start)
        padding = len(text) - len(text.lstrip())
        if start is not None and span.start not in (start, start + padding) and not self.is_published:
            offsets = (offset for offset in _convert_offset(start, context) if context.startswith(text, offset))
            span = locate_answer(text, context, next(offsets, start))
        if start is not None and span.start not in (None, start, start + padding):
            self.add_issue(id, OFFSET_REPAIRED)
        return span

    def add_example(
        self,
        id: str,
        question: Any,
        context: str,
        answers: Sequence[Answer] | None,
        references: Sequence[tuple[str, ...]] = (),
        *,
        may_repeat: bool = False,
    ) -> None:
        is_missing = question is None
        question = "" if is_blank(question) else self.parse_text(question, "question").strip()
        if self.is_lenient and not (question and (self.pairs_only or context.strip())):
            self.skip_question(id, SKIPPED_BLANK)
            return
        if not question:
            raise self.build_error(f"question is {'missing' if is_missing else 'blank'}. {_LENIENT_HINT}")
        id = self._register_id(id, may_repeat)
        if answers and self.no_answer_text:
            marker = [self.no_answer_text.strip().casefold()]
            answers = [answer for answer in answers if [text.casefold() for text in answer.texts] != marker]
            references = [texts for texts in references if [text.strip().casefold() for text in texts] != marker]
        if answers and len(answers) > 1:
            answers = sorted(dict.fromkeys(answers), key=lambda answer: answer.kind == "span" and not answer.is_located)
        if answers and answers[0].kind == "span" and not (answers[0].is_located or self.pairs_only):
            self.add_issue(id, NOT_IN_PASSAGE)
            if self.resolver:
                text = ", ".join(answers[0].texts)
                self._log_warning(f"the answer {text[:80]!r} is not in the document. Copy it from there, or clear it.")
        accepted_answers = None if answers is None else tuple(answers)
        self.examples.append(Example(id, question, context, accepted_answers, tuple(references)))

    def _register_id(self, id: str, may_repeat: bool) -> str:
        """Return `id`, with a suffix if it is repeated and must be unique."""
        if id in self._id_locations:
            if not (self.is_lenient or may_repeat):
                raise self.build_error(
                    f"the id {id!r} is repeated (first at {self._id_locations[id]}). "
                    "Ids must be unique. To add a suffix to repeated ids, give --lenient."
                )
            new_id = id if self.is_published or may_repeat else find_unused_id(id, self._id_locations)
            self._rename_notes(id, new_id, self._first_note_index)
            self.add_issue(id, REPEATED_ID)
            id = new_id
        self._id_locations.setdefault(id, self.location)
        return id

    def add_answerless_example(self, id: str, question: Any, context: str, *, may_repeat: bool = False) -> None:
        """Handle a DROP question with an empty answer. DROP has no unanswerable questions, so it has no label."""
        if self.every_row:
            self.add_example(id, question, context, None, may_repeat=may_repeat)
        else:
            self.add_issue(id, SKIPPED_NO_ANSWER)

    def build_examples(self, name: str, format: str, metric: str) -> Examples:
        if not self.examples:
            skipped = f" ({len(self.notes):,} skipped)" if self.notes else ""
            raise QarrError(f"{self.source_name} contains no questions{skipped}.")
        if self.no_answer_text and metric in ("squad", "mrqa") and any(e.answers == () for e in self.examples):
            metric = "squad2"
        return Examples(self.examples, name=name, format=format, metric=metric, notes=self.notes)


def _convert_offset(offset: int, context: str) -> Iterator[int]:
    """Yield the character offset that `offset` denotes in each other unit that labelling tools count in."""
    lf_lengths = [len(line) + 1 for line in context.split("\r\n")]
    yield offset + sum(end <= offset for end in accumulate(lf_lengths))  # CRLF counted as one character.
    crlf_lengths = [len(line) + 2 for line in context.split("\n")]
    yield offset - sum(end <= offset for end in accumulate(crlf_lengths))  # LF counted as CRLF.
    for encoding, unit_size in (("utf-16-le", 2), ("utf-8", 1)):
        yield len(context.encode(encoding)[: offset * unit_size].decode(encoding, "ignore"))
