"""The summary of `train`: what its held-out answers say about the model and about the labels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from scipy.stats import t as student_t

from qarr.examples import REJECTION_PREFIX, Example
from qarr.progress import format_ids
from qarr.text.boundaries import is_inside_word

INTERVAL_LEVEL = 0.9
_LISTED_COUNT = 3
_LOW_F1, _HIGH_F1 = 50, 90
_MIN_DISPUTE_CONFIDENCE = 0.6
_MAX_QUOTE_LENGTH = 70


@dataclass(frozen=True)
class HeldOutAnswer:
    """The best candidate of a model that was not trained on `example`, or on its document."""

    example: Example
    answer: str
    score: float
    confidence: float
    is_declined: bool


def compute_interval(scores: Sequence[float], documents: Sequence[int], minimum: float = 0) -> list[float]:
    """Return a t interval for the mean of `scores`, allowing for correlation within each of their `documents`."""
    values, count = np.array(scores), len(scores)
    residuals = values - values.mean()
    document_count = len(set(documents))
    clustered_variance = np.square(np.bincount(documents, residuals)).sum() * document_count / (document_count - 1)
    # One pseudo-observation, 50 from the mean, keeps the interval from collapsing when all scores are equal.
    independent_variance = (np.square(residuals).sum() + 50**2) * count / (count - 1)
    quantile = student_t.ppf((1 + INTERVAL_LEVEL) / 2, document_count - 1)
    margin = quantile * np.sqrt(max(clustered_variance, independent_variance)) / count
    return np.clip([values.mean() - margin, values.mean() + margin], minimum, 100).tolist()


def summarize_training(
    before: Sequence[HeldOutAnswer], after: Sequence[HeldOutAnswer], documents: Sequence[int]
) -> dict[str, Any]:
    """Return the figures of the result of `train`. The sequences have one item for each label."""
    scores = {"before": [item.score for item in before], "after": [item.score for item in after]}
    scores["change"] = np.subtract(scores["after"], scores["before"]).tolist()
    result: dict[str, Any] = {"labels": len(after), "documents": len(set(documents))}
    for name, values in scores.items():
        interval = compute_interval(values, documents, -100 if name == "change" else 0)
        result |= {f"f1_{name}": fmean(values), f"interval_{name}": interval}
    for name, is_answerable in (("answerable", True), ("unanswerable", False)):
        answers = [item for item in after if bool(item.example.answers) == is_answerable]
        result[name] = {"count": len(answers), "declined": sum(item.is_declined for item in answers)}
    return result | {"worst_questions": _find_worst_questions(after), "doubtful_labels": _find_doubtful_labels(after)}


def format_summary(result: dict[str, Any]) -> list[str]:
    """Return the sentences for the `result` of `train`."""
    before, after, change = (
        f"{result[f'f1_{name}']:{sign}.1f} ({low:{sign}.0f} to {high:{sign}.0f})"
        for name, sign in (("before", ""), ("after", ""), ("change", "+"))
        for low, high in [result[f"interval_{name}"]]
    )
    sentences = [
        f"F1 on held-out documents is {before} before training and {after} after, a change of {change}. "
        f"The ranges are {INTERVAL_LEVEL:.0%} intervals, from {result['labels']:,} labels in "
        f"{result['documents']:,} documents."
    ]
    if not result["weights_changed"]:
        cause = "Training lowered F1" if result["steps"] else "The plan has no training steps"
        sentences.append(f"{cause}, so the model keeps the base's weights, with a calibration fitted to the labels.")
    sentences.append(_describe_abstention(result["answerable"], result["unanswerable"]))
    if worst := result["worst_questions"]:
        entries = (
            f"{_quote_text(item['question'])} (F1 {item['f1']:.0f}, {_format_count(item['count'], 'label')})"
            for item in worst
        )
        sentences.append(f"It does worst on {'; '.join(entries)}.")
    doubtful = result["doubtful_labels"]
    sentences += [
        f"Check label {item['id']}, {_quote_text(item['question'])}: {item['reason']}."
        for item in doubtful[:_LISTED_COUNT]
    ]
    if len(doubtful) > _LISTED_COUNT:
        sentences.append(f"The result's doubtful_labels (--json) has {len(doubtful) - _LISTED_COUNT:,} more to check.")
    rejections = {reason: ids for reason, ids in result["notes"].items() if reason.startswith(REJECTION_PREFIX)}
    sentences += [f"Check {format_ids(ids)}, {reason}." for reason, ids in rejections.items()]
    if not doubtful and not rejections:
        sentences.append("No label looks wrong.")
    return [*sentences, _describe_outlook(result)]


def _find_worst_questions(answers: Sequence[HeldOutAnswer]) -> list[dict[str, Any]]:
    """Rank question texts by the F1 that they lose in all, so that one asked of many documents comes first."""
    scores = defaultdict(list)
    for item in answers:
        scores[item.example.question].append(item.score)
    questions = sorted(scores, key=lambda question: sum(scores[question]) - 100 * len(scores[question]))
    rows = [{"question": text, "f1": fmean(scores[text]), "count": len(scores[text])} for text in questions]
    return [row for row, text in zip(rows, questions, strict=True) if fmean(scores[text]) < _LOW_F1][:_LISTED_COUNT]


def _find_doubtful_labels(answers: Sequence[HeldOutAnswer]) -> list[dict[str, str]]:
    doubtful_labels, first_labels = [], dict[tuple[str, str], Example]()
    for item in sorted(answers, key=lambda item: -item.confidence):
        example = item.example
        other = first_labels.setdefault((example.question, example.context), example)
        if reason := _find_doubt(item, other):
            doubtful_labels.append({"id": example.id, "question": example.question, "reason": reason})
    return doubtful_labels


def _find_doubt(item: HeldOutAnswer, other: Example) -> str | None:
    """`other` is a label with the same question and document, which may be that of `item`."""
    example = item.example
    if bool(example.answers) != bool(other.answers):
        return f"of this label and label {other.id}, which has the same question and document, only one has an answer"
    label = _quote_text("; ".join(example.answers[0].texts)) if example.answers else "no answer"
    offsets = [
        offset for answer in (example.answers or ())[:1] for span in answer.spans for offset in (span.start, span.end)
    ]
    if any(offset and offset < len(example.context) and is_inside_word(example.context, offset) for offset in offsets):
        return f"{label} starts or ends inside a word"
    if item.score == 0 and not item.is_declined and item.confidence >= _MIN_DISPUTE_CONFIDENCE:
        return (
            f"it says {label}, and the model answers {_quote_text(item.answer)} with confidence {item.confidence:.2f}"
        )
    return None


def _describe_abstention(answerable: dict[str, int], unanswerable: dict[str, int]) -> str:
    wrong_text = (
        f"wrongly declines {answerable['declined']:,} of the {answerable['count']:,} questions that have an answer"
    )
    if not unanswerable["count"]:
        return f'It {wrong_text}. No label says "no answer"; add some if your documents can lack the answer.'
    right_text = f"rightly declines {unanswerable['declined']:,} of the {unanswerable['count']:,} with no answer"
    return f"It {right_text}, and {wrong_text}."


def _describe_outlook(result: dict[str, Any]) -> str:
    low, high = result["interval_change"]
    if result["f1_after"] >= _HIGH_F1:
        return "More labels are unlikely to add much, because F1 is already high."
    if low > 0:
        return "More labels are likely to help, because these clearly did."
    if result["weights_changed"] and high > 0:
        return "More labels may help. With these, the change in F1 could be chance."
    return "More labels of this kind may not help. First check that similar questions are labelled in the same way."


def _quote_text(text: str) -> str:
    text = " ".join(text.split())
    return f'"{text if len(text) <= _MAX_QUOTE_LENGTH else text[:_MAX_QUOTE_LENGTH].rstrip() + "..."}"'


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
