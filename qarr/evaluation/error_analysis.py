"""Selection of the incorrect predictions that an `evaluate` run stores for inspection."""

from typing import Any

from qarr.evaluation.evaluator import Evaluation

_MAX_ERROR_COUNT = 20


def find_worst_errors(evaluation: Evaluation) -> list[dict[str, Any]]:
    """Return the predictions with the lowest F1. Ties are ordered by descending confidence."""
    errors = [
        {
            "id": example.id,
            "question": example.question,
            "expected": ["; ".join(reference) for reference in dict.fromkeys(example.references)],
            "answer": prediction.answer,
            "confidence": prediction.confidence,
            "f1": f1,
        }
        for example, prediction in zip(evaluation.examples, evaluation.predictions, strict=True)
        if (f1 := evaluation.scores.per_question[example.id]["f1"]) < 100
    ]
    return sorted(errors, key=lambda error: (error["f1"], -error["confidence"]))[:_MAX_ERROR_COUNT]
