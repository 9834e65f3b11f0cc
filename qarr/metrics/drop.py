"""DROP and Quoref, as their official scripts score them."""

import re
from collections.abc import Sequence

import numpy as np

from qarr.metrics.squad import ARTICLE_PATTERN, PUNCTUATION_TABLE

_SEPARATOR_PATTERN = re.compile("[ -]")


def score_drop(prediction: Sequence[str], references: Sequence[Sequence[str]]) -> tuple[float, float]:
    """Return (exact match, F1) for one question, from 0 to 100."""
    if not references:
        # Neither data set has unanswerable questions, but a user's file of multi-span answers can.
        score = 100.0 * (not any(span.strip() for span in prediction))
        return score, score
    predicted = [normalize_span(span) for span in prediction]
    # The official script treats a reference as blank if its first span is.
    golds = {tuple(map(normalize_span, reference)) for reference in references if reference and reference[0].strip()}
    is_exact_match = any(set(predicted) == set(gold) and len(predicted) == len(gold) for gold in golds)
    return 100.0 * is_exact_match, float(max((_compute_aligned_f1(predicted, gold) for gold in golds), default=0))


def normalize_span(span: str) -> str:
    """Lowercase `span`, remove punctuation and articles, and format each number as a float."""
    tokens = (_normalize_token(token.lower()) for token in _SEPARATOR_PATTERN.split(span))
    return " ".join(filter(None, tokens))


def _normalize_token(token: str) -> str:
    if not _is_number(token):
        token = token.translate(PUNCTUATION_TABLE)
    if _is_number(token):
        token = str(float(token))
    return " ".join(ARTICLE_PATTERN.sub(" ", token).split())


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _compute_aligned_f1(predicted: Sequence[str], gold: Sequence[str]) -> int:
    """Return the mean F1 of the optimal one-to-one assignment of spans, as an integer percentage."""
    f1_matrix = np.array([[_compute_span_f1(span, gold_span) for span in predicted] for gold_span in gold])
    assigned_f1 = np.zeros(max(len(gold), len(predicted)))
    if len(gold) == len(predicted) == 1:
        assigned_f1[0] = f1_matrix[0, 0]
    elif predicted:
        from scipy.optimize import linear_sum_assignment  # Takes 0.5 s to import, and single spans don't need it.

        rows, columns = linear_sum_assignment(-f1_matrix)
        assigned_f1[rows] = f1_matrix[rows, columns]
    # NumPy rounds by scaling first, so 0.025 gives 0.02 where Python's round gives 0.03.
    return int(np.rint(assigned_f1.mean() * 100))


def _compute_span_f1(predicted_span: str, gold_span: str) -> float:
    predicted, gold = set(predicted_span.split()), set(gold_span.split())
    gold_numbers = set(filter(_is_number, gold))
    if gold_numbers and not gold_numbers & predicted:
        return 0.0
    common_count = len(predicted & gold)
    precision = common_count / len(predicted) if predicted else 1.0
    recall = common_count / len(gold) if gold else 1.0
    # The official script's order of operations: the last bit determines how x.5 is rounded.
    return 2 * precision * recall / (precision + recall) if precision or recall else 0.0
