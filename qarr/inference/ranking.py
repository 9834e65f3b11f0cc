"""Ranking the candidates of a question's windows.

A candidate's score is the sum of three log-probabilities: its window's retrieval prior, that the window has an answer,
and its own score in that window. None is above 0, so a window whose prior is below the k-th best score is skipped.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from scipy.special import log_expit

from qarr.inference.predictor import SpanPredictor
from qarr.inference.queries import Query, RetrievedWindow
from qarr.predictions import SpanCandidate


@dataclass(frozen=True, slots=True)
class RankedCandidate:
    candidate: SpanCandidate
    source: RetrievedWindow
    null_score: float
    score: float


def rank_candidates(
    queries: Sequence[Query], predictor: SpanPredictor, top_k: int, max_windows: int | None = None
) -> list[list[RankedCandidate]]:
    """Return each query's `top_k` best candidates that don't overlap, from at most `max_windows` of its windows.

    It reads one window of each query, then two more, then four, for as long as any could change the result.
    """
    pools: list[list[RankedCandidate]] = [[] for _ in queries]
    rankings: list[list[RankedCandidate]] = [[] for _ in queries]
    start_index, count = 0, 1
    while pending := [
        (index, source)
        for index, query in enumerate(queries)
        for source in query.windows[:max_windows][start_index : start_index + count]
        if source.log_prior > (rankings[index][-1].score if len(rankings[index]) == top_k else -math.inf)
    ]:
        predictions = predictor.predict_spans([source.window for _, source in pending], top_k)
        for (index, source), prediction in zip(pending, predictions, strict=True):
            window_score = source.log_prior + float(log_expit(-prediction.null_score))
            # No candidate outranks an earlier one of its window, so the best answer doesn't depend on `top_k`.
            scores = accumulate((candidate.score for candidate in prediction.candidates), min)
            pools[index] += [
                RankedCandidate(candidate, source, prediction.null_score, window_score + score)
                for candidate, score in zip(prediction.candidates, scores, strict=True)
                if candidate.parts
            ]
        for index in {index for index, _ in pending}:
            rankings[index] = _remove_overlaps(pools[index], top_k)
        start_index, count = start_index + count, count * 2
    return rankings


def _remove_overlaps(pool: list[RankedCandidate], top_k: int) -> list[RankedCandidate]:
    ranking: list[RankedCandidate] = []
    for item in sorted(pool, key=lambda item: -item.score):
        if len(ranking) < top_k and not any(_has_overlap(item, other) for other in ranking):
            ranking.append(item)
    return ranking


def _has_overlap(item: RankedCandidate, other: RankedCandidate) -> bool:
    """Parts without offsets overlap only if their texts are equal."""
    return item.source.document == other.source.document and any(
        part == other_part or max(part.start or 0, other_part.start or 0) < min(part.end or 0, other_part.end or 0)
        for part in item.candidate.parts
        for other_part in other.candidate.parts
    )
