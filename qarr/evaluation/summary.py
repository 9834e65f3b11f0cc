"""Mean and standard deviation of scores over seeds, as grids and reports store them."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from qarr.metrics.scoring import ANSWERABILITY_GROUPS


def summarize_scores(scores: Mapping[str, Sequence[float]]) -> dict[str, Any]:
    """Return `KEY_mean`, `KEY_std` and `KEY` for each non-empty sequence. `KEY_std` of a single value is None."""
    summary: dict[str, Any] = {}
    for key, values in scores.items():
        if values:
            deviation = stdev(values) if len(values) > 1 else None
            summary |= {f"{key}_mean": fmean(values), f"{key}_std": deviation, key: list(values)}
    return summary


def average_answerability(records: Sequence[Mapping[str, Any]]) -> dict[str, dict[str, float]]:
    """Return the mean scores of `answerable` and `unanswerable`, where every record has them, and the largest count."""
    return {
        group: {"count": max(record[group]["count"] for record in records)}
        | {key: fmean(record[group][key] for record in records) for key in ("f1", "exact_match")}
        for group in ANSWERABILITY_GROUPS
        if all(group in record for record in records)
    }
