"""The example records that all packages share. Stored data hashes include the `repr` of `Answer` and `Span`."""

import logging
import random
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, SupportsIndex, overload

log = logging.getLogger("qarr")

type AnswerKind = Literal["span", "number", "date", "text"]

SKIPPED_NO_ANSWER = "skipped: no answer"  # The reason of a `DataIssue` for a DROP question with a blank answer.
REJECTION_PREFIX = "left out: "  # Starts the reason of a `DataIssue` for a label that is not trained on.


@dataclass(frozen=True, slots=True)
class Span:
    """One part of an answer. With offsets, `context[start:end] == text`; without them, it is not in the context."""

    text: str
    start: int | None = None
    end: int | None = None


@dataclass(frozen=True, slots=True)
class Answer:
    """One answer. Multiple `spans` are its parts, such as "Oslo" and "Bergen", and not alternatives.

    Only the kind "span" is expected to be in the context. "text" is a free-form answer.
    """

    spans: tuple[Span, ...]
    kind: AnswerKind = "span"

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(span.text for span in self.spans)

    @property
    def is_located(self) -> bool:
        return all(span.start is not None for span in self.spans)


@dataclass(frozen=True, slots=True)
class Example:
    """A question about a passage.

    `answers` are the accepted alternatives, and training uses the first. It is empty for an unanswerable
    question and None for an unlabelled one. `references` are the accepted answers as published, one tuple of
    strings each: scoring uses those, because locating an answer may change its case or articles.
    """

    id: str
    question: str
    context: str
    answers: tuple[Answer, ...] | None = None
    references: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True, slots=True)
class DataIssue:
    """A repair or problem that concerns one question, such as "offset repaired"."""

    id: str
    reason: str


class Examples(list[Example]):
    """A list of examples, with the name and format of its source, its metric and the loader's issues (`notes`)."""

    def __init__(
        self,
        examples: Iterable[Example] = (),
        *,
        name: str = "examples",
        format: str = "flat",
        metric: str = "squad",
        notes: Iterable[DataIssue] = (),
    ) -> None:
        super().__init__(examples)
        self.name = name
        self.format = format
        self.metric = metric
        self.notes = tuple(notes)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Example: ...
    @overload
    def __getitem__(self, index: slice) -> "Examples": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "Example | Examples":
        if not isinstance(index, slice):
            return super().__getitem__(index)
        selected = super().__getitem__(index)
        # A full slice keeps the notes on skipped questions, which DROP's denominator includes.
        return self._copy_metadata(selected, self.notes) if len(selected) == len(self) else self.subset(selected)

    def __add__(self, other: list[Example]) -> list[Example]:  # type: ignore[override]
        """Concatenate. If metrics or ids conflict, return a plain list, which `load_examples` validates again."""
        combined = super().__add__(other)
        if isinstance(other, Examples) and other.metric != self.metric:
            log.warning("Concatenated examples with the metrics %s and %s; neither is kept.", self.metric, other.metric)
            return combined
        if {example.id for example in self} & {example.id for example in other}:
            return combined
        return self._copy_metadata(combined, self.notes + (other.notes if isinstance(other, Examples) else ()))

    def copy(self) -> "Examples":
        return self[:]

    def _copy_metadata(self, examples: Iterable[Example], notes: Iterable[DataIssue]) -> "Examples":
        return Examples(examples, name=self.name, format=self.format, metric=self.metric, notes=notes)

    def subset(self, examples: Iterable[Example]) -> "Examples":
        """Return `examples` with this list's metadata, and the notes whose ids are among them."""
        subset = list(examples)
        ids = {example.id for example in subset}
        return self._copy_metadata(subset, [issue for issue in self.notes if issue.id in ids])


def sample_in_order(examples: list[Example], limit: int | None, seed: int) -> list[Example]:
    """Return at most `limit` random examples in source order. A prefix would often cover only one topic."""
    if limit is None or limit >= len(examples):
        return examples
    return [examples[index] for index in sorted(random.Random(seed).sample(range(len(examples)), limit))]
