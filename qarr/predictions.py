"""The results of span prediction: for one window, and for a whole question."""

import math
from dataclasses import dataclass, replace
from typing import Any

from qarr.examples import Span


@dataclass(frozen=True, slots=True)
class SpanCandidate:
    """One possible answer in a window."""

    parts: tuple[Span, ...]
    score: float  # The log of its probability or expected F1, given that the window has an answer.
    generated: str = ""
    truncated: bool = False


@dataclass(frozen=True, slots=True)
class WindowPrediction:
    """A window's candidates, best first, and the log-odds that it has no answer."""

    candidates: tuple[SpanCandidate, ...]
    null_score: float = -math.inf


class _AnswerParts:
    __slots__ = ()
    parts: tuple[Span, ...]

    @property
    def answers(self) -> list[str]:
        return [part.text for part in self.parts]

    @property
    def answer(self) -> str:
        return "; ".join(self.answers)

    @property
    def spans(self) -> list[Span]:
        """The parts that are the passage's own characters."""
        return [part for part in self.parts if part.start is not None]

    @property
    def grounded(self) -> bool:
        return bool(self.parts) and len(self.spans) == len(self.parts)

    def __str__(self) -> str:
        return self.answer

    def _serialize(self, *keys: str) -> dict[str, Any]:
        spans = [{"text": span.text, "start": span.start, "end": span.end} for span in self.spans]
        return {key: spans if key == "spans" else getattr(self, key) for key in keys}


@dataclass(frozen=True, slots=True)
class Candidate(_AnswerParts):
    """One of a question's ranked answers. `start` and `end` are the offsets of its first span."""

    parts: tuple[Span, ...]
    confidence: float
    document: str | None = None
    page: int | None = None  # The 1-based page of `start`, if the document has pages.

    @property
    def start(self) -> int | None:
        return self.spans[0].start if self.spans else None

    @property
    def end(self) -> int | None:
        return self.spans[0].end if self.spans else None

    def to_dict(self) -> dict[str, Any]:
        return self._serialize("answer", "start", "end", "document", "page", "confidence", "spans")


@dataclass(frozen=True, slots=True)
class Prediction(_AnswerParts):
    id: str
    parts: tuple[Span, ...]  # Empty when the reader gives no answer.
    confidence: float
    document: str | None = None  # The name of the document that the offsets index.
    generated: str = ""  # The model's output before grounding.
    truncated: bool = False  # The answer reached max_answer_tokens or the end of its window.
    candidates: tuple[Candidate, ...] = ()  # Best first. They are present also when the reader gives no answer.
    no_answer_probability: float = 0.0

    @property
    def page(self) -> int | None:
        """The 1-based page on which the answer starts, if its document has pages."""
        return self.candidates[0].page if self.parts and self.candidates else None

    def apply_min_confidence(self, min_confidence: float) -> "Prediction":
        """Return this prediction, or an abstention if its confidence is below `min_confidence`."""
        return self if self.confidence >= min_confidence else replace(self, parts=(), document=None)

    def to_dict(self) -> dict[str, Any]:
        keys = ("id", "answer", "answers", "confidence", "spans", "grounded", "document", "generated", "truncated")
        candidates = [candidate.to_dict() for candidate in self.candidates]
        return self._serialize(*keys, "page", "no_answer_probability") | {"candidates": candidates}
