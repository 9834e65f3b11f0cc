"""A model's best candidate for each held-out question, kept so that decoding can be fitted without inference."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from qarr.examples import Example
from qarr.inference.calibration import extract_features
from qarr.inference.queries import Query
from qarr.inference.ranking import RankedCandidate
from qarr.inference.reader import Reader
from qarr.inference.span_prediction import EncoderPredictor, Logits
from qarr.metrics.base import Metric
from qarr.models.calibration import CandidateFeatures
from qarr.models.windows import Window

LENGTH_WEIGHTS = (0.0, -1.0, -0.5, 0.25, 0.5)  # The first is the default.


@dataclass(frozen=True)
class Outcome:
    answer: str
    score: float  # From 0 to 100, if the reader does not abstain.
    features: CandidateFeatures


type Outcomes = list[list[Outcome]]  # By question, then by index in `LENGTH_WEIGHTS`. A generative model has only one.


def predict_outcomes(reader: Reader, examples: Sequence[Example], queries: Sequence[Query], metric: Metric) -> Outcomes:
    predictor, predictors = reader.predictor, [reader.predictor]
    if isinstance(predictor, EncoderPredictor):
        cached_predictor = replace(predictor, compute_logits=_cache_logits(predictor.compute_logits))
        predictors = [replace(cached_predictor, length_weight=weight) for weight in LENGTH_WEIGHTS]
    rankings = [reader.rank_candidates(queries, 1, item) for item in predictors]
    return [
        [_build_outcome(example, query, ranking, metric, reader.can_abstain) for ranking in query_rankings]
        for example, query, *query_rankings in zip(examples, queries, *rankings, strict=True)
    ]


def _build_outcome(
    example: Example, query: Query, ranking: Sequence[RankedCandidate], metric: Metric, can_abstain: bool
) -> Outcome:
    if not ranking:
        return Outcome("", 0.0 if example.answers else 100.0, CandidateFeatures(0.0, 0.0, 0.0, 0.0))
    texts = [part.text for part in ranking[0].candidate.parts]
    references = example.references or [answer.texts for answer in example.answers or ()]
    score = metric.compute_primary_score(np.array(metric.compute_statistics(texts, references))) if references else 0
    return Outcome("; ".join(texts), float(score), extract_features(query, ranking[0], can_abstain=can_abstain))


def _cache_logits(
    compute_logits: Callable[[Sequence[Window]], list[Logits]],
) -> Callable[[Sequence[Window]], list[Logits]]:
    logits_by_id: dict[int, Logits] = {}  # The queries keep their windows alive, so no id is reused.

    def get_logits(windows: Sequence[Window]) -> list[Logits]:
        pending_windows = [window for window in windows if id(window) not in logits_by_id]
        logits_by_id.update(zip(map(id, pending_windows), compute_logits(pending_windows), strict=True))
        return [logits_by_id[id(window)] for window in windows]

    return get_logits
