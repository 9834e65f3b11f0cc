"""Turning ranked candidates into a prediction with calibrated confidence, and fitting that calibration."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
from scipy.special import expit, log_expit, logit

from qarr.inference.queries import Query
from qarr.inference.ranking import RankedCandidate
from qarr.models.adapters.encoder import EncoderAdapter
from qarr.models.calibration import (
    DEFAULT_CALIBRATION,
    GENERATIVE_CALIBRATION,
    RAW_CALIBRATION,
    Calibration,
    CandidateFeatures,
    Weights,
)
from qarr.models.windows import PromptEncoder
from qarr.predictions import Candidate, Prediction
from qarr.retrieval.bm25 import compute_term_coverage

_MAX_LOG_ODDS = 12.0
_PRIOR_STRENGTH = 2.0  # The L2 penalty on leaving the initial weights, which matters when there are few labels.


def select_calibration(prompt_encoder: PromptEncoder, decoding: str | None) -> Calibration:
    """A stored calibration was fitted with the model's default decoding, and applies only to that."""
    if decoding == "argmax":
        return RAW_CALIBRATION
    if prompt_encoder.config.calibration and decoding not in ("head", "rerank"):
        return prompt_encoder.config.calibration
    return DEFAULT_CALIBRATION if isinstance(prompt_encoder.adapter, EncoderAdapter) else GENERATIVE_CALIBRATION


def extract_features(query: Query, item: RankedCandidate, *, can_abstain: bool) -> CandidateFeatures:
    window = item.source.window
    return CandidateFeatures(
        float(np.clip(-item.null_score, -_MAX_LOG_ODDS, _MAX_LOG_ODDS)) if can_abstain else 0.0,
        float(np.clip(logit(math.exp(item.candidate.score)), -10 * _MAX_LOG_ODDS, _MAX_LOG_ODDS)),
        item.source.log_prior - query.total_log_prior,
        compute_term_coverage(window.prompt.question, window.text),
    )


def build_prediction(
    query: Query, ranking: Sequence[RankedCandidate], calibration: Calibration, threshold: float, *, can_abstain: bool
) -> Prediction:
    """Abstain if the probability of no answer is above `threshold`. At 1, confidence assumes an answer exists."""
    if not ranking:
        return Prediction(query.id, (), 0.0, no_answer_probability=1.0)
    features = [extract_features(query, item, can_abstain=can_abstain) for item in ranking]
    no_answer_probability = calibration.predict_no_answer(features[0]) if can_abstain else 0.0
    candidates: list[Candidate] = []
    for item, item_features in zip(ranking, features, strict=True):
        confidence = calibration.predict_correct(item_features) * (1 - no_answer_probability if threshold < 1 else 1)
        if candidates:  # At most one candidate is correct, and none is more likely than a better one.
            confidence = min(confidence, candidates[-1].confidence, 1 - sum(other.confidence for other in candidates))
        candidates.append(Candidate(item.candidate.parts, max(confidence, 0.0), item.source.document))
    best, details = ranking[0].candidate, (tuple(candidates), no_answer_probability)
    if no_answer_probability > threshold:
        return Prediction(query.id, (), no_answer_probability, None, best.generated, False, *details)
    confidence, document = candidates[0].confidence, candidates[0].document
    return Prediction(query.id, best.parts, confidence, document, best.generated, best.truncated, *details)


def fit_calibration(
    features: Sequence[CandidateFeatures],
    is_answerable: Sequence[bool],
    is_correct: Sequence[bool],
    initial: Calibration,
) -> Calibration:
    """Fit to the best candidates of held-out questions. Abstention is refitted only if some are unanswerable."""
    inputs, answerable = np.array(features), np.array(is_answerable)
    answerable_weights = initial.answerable_weights
    if answerable.any() and not answerable.all():
        answerable_weights = _fit_logistic(inputs, answerable, answerable_weights)
    correct_weights = _fit_logistic(inputs[answerable], np.array(is_correct)[answerable], initial.correct_weights)
    return replace(initial, answerable_weights=answerable_weights, correct_weights=correct_weights)


def _fit_logistic(inputs: np.ndarray, labels: np.ndarray, initial_weights: Weights) -> Weights:
    from scipy.optimize import minimize  # Deferred, because it slows the start-up of answering.

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, change = inputs @ weights, weights - initial_weights
        loss = -log_expit(np.where(labels, logits, -logits)).sum() + _PRIOR_STRENGTH * change @ change / 2
        return loss, inputs.T @ (expit(logits) - labels) + _PRIOR_STRENGTH * change

    return cast(Weights, tuple(minimize(compute_loss, initial_weights, jac=True).x.round(4).tolist()))
