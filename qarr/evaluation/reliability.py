"""How well a reader's probabilities fit a test set: the best no-answer threshold, and the calibration error."""

import numpy as np

from qarr.evaluation.evaluator import Evaluation
from qarr.metrics.base import get_metric

_BIN_COUNT = 10
MIN_CORRECT_F1 = 50


def find_best_threshold(evaluation: Evaluation, min_confidence: float = 0.0) -> dict[str, float]:
    """Return the `no_answer_threshold` with the highest F1 on these questions, and that `f1`. Ties take the largest."""
    metric, scores = get_metric(evaluation.scores.metric), evaluation.scores
    predictions = sorted(evaluation.predictions, key=lambda prediction: prediction.no_answer_probability)
    declined, answered = [], []
    for prediction in predictions:
        references = scores.per_question[prediction.id]["references"]
        best = next((item.answers for item in prediction.candidates if item.confidence >= min_confidence), [])
        declined.append(metric.compute_statistics([], references))
        answered.append(metric.compute_statistics(best, references))
    blank_totals = np.array(metric.compute_statistics(None, [("",)])) * (scores.count - len(predictions))  # DROP's.
    # Row k holds the totals when only the k predictions of lowest `no_answer_probability` are answered.
    totals = np.vstack([np.sum(declined, axis=0) + blank_totals, np.subtract(answered, declined)]).cumsum(axis=0)
    probabilities = np.array([prediction.no_answer_probability for prediction in predictions])
    distinct = np.unique(probabilities)
    thresholds = np.array([0.0, *(distinct[:-1] + distinct[1:]) / 2, 1.0])[::-1]
    f1 = metric.compute_primary_score(totals[np.searchsorted(probabilities, thresholds, side="right")])
    best_index = f1.round(9).argmax()
    return {"no_answer_threshold": float(thresholds[best_index]), "f1": float(f1[best_index])}


def compute_calibration_error(evaluation: Evaluation) -> float:
    """Return the expected calibration error of `confidence`, from 0 to 1, over equal-width bins.

    An answer is correct if its F1 is at least 50, and an abstention if the question is unanswerable.
    """
    errors = np.zeros(_BIN_COUNT)
    for prediction in evaluation.predictions:
        row = evaluation.scores.per_question[prediction.id]
        is_correct = row["f1"] >= MIN_CORRECT_F1 if prediction.parts else not row["references"]
        errors[min(int(prediction.confidence * _BIN_COUNT), _BIN_COUNT - 1)] += prediction.confidence - is_correct
    return float(np.abs(errors).sum() / len(evaluation.predictions))
