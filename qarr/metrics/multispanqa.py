"""MultiSpanQA's exact and overlap F1, micro-averaged over spans as its official script does."""

from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np

from qarr.metrics.bootstrap import Array
from qarr.metrics.squad import normalize_answer


def compute_statistics(prediction: Sequence[str] | None, references: Sequence[Sequence[str]]) -> tuple[float, ...]:
    """Return (exact matches, overlap of the predicted spans, overlap of the gold spans, predicted count, gold count).

    Of several references, which only users' files have, the one with the highest scores is used.
    """
    golds = [{normalize_answer(span) for span in reference} for reference in references] or [set()]
    if prediction is None:
        return 0, 0, 0, 1, max(len(golds[0]), 1)
    predicted = {normalize_answer(span) for span in prediction}
    candidates = [_compare_span_sets(predicted, gold) for gold in golds]
    return max(candidates, key=lambda statistics: tuple(aggregate_statistics(np.array(statistics)).values()))


def aggregate_statistics(totals: Array) -> dict[str, Array]:
    """Return both F1 scores from sums or means of `compute_statistics`, which are on the last axis of `totals`."""
    exact_count, predicted_overlap, gold_overlap, predicted_count, gold_count = np.moveaxis(totals, -1, 0)
    return {
        "exact_f1": _compute_f1(exact_count / predicted_count, exact_count / gold_count),
        "overlap_f1": _compute_f1(predicted_overlap / predicted_count, gold_overlap / gold_count),
    }


def _compare_span_sets(predicted: set[str], gold: set[str]) -> tuple[float, ...]:
    exact_count = len(predicted & gold) if predicted or gold else 1
    return exact_count, *_compute_overlap(sorted(predicted), sorted(gold)), max(len(predicted), 1), max(len(gold), 1)


def _compute_overlap(predicted: list[str], gold: list[str]) -> tuple[float, float]:
    """Return, for the predicted and the gold spans, the summed fractions in their longest common substrings."""
    if predicted == [""]:
        predicted = []
    if not predicted or not gold:
        overlap = float(not predicted and not gold)
        return overlap, overlap
    sizes = [[SequenceMatcher(None, target, span).find_longest_match().size for span in predicted] for target in gold]
    return (
        sum(max(column) / len(span) for span, column in zip(predicted, zip(*sizes, strict=True), strict=True) if span),
        sum(max(row) / len(span) for span, row in zip(gold, sizes, strict=True) if span),
    )


def _compute_f1(precision: Array, recall: Array) -> Array:
    return 200 * precision * recall / np.maximum(precision + recall, np.finfo(float).tiny)
