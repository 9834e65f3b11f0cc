"""The calibration of a reader: two logistic regressions over the features of a candidate."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

type Weights = tuple[float, float, float, float, float]


class CandidateFeatures(NamedTuple):
    answer_log_odds: float  # The model's log-odds that the window has an answer.
    span_log_odds: float  # Of the candidate's score within its window.
    log_window_probability: float  # The window's retrieval prior, normalized over all of the question's windows.
    term_coverage: float  # The fraction of the question's keywords that occur in the window.
    bias: float = 1.0


@dataclass(frozen=True)
class Calibration:
    """Weights for `CandidateFeatures`. They are stored with a model, so the order of the features never changes."""

    answerable_weights: Weights
    correct_weights: Weights
    no_answer_threshold: float = 0.5  # The default probability of no answer above which the reader abstains.
    length_weight: float = 0.0  # An encoder model multiplies a span's probability by its token count to this power.

    def predict_no_answer(self, features: CandidateFeatures) -> float:
        """Return the probability that the documents hold no answer, from the features of the best candidate."""
        return _compute_sigmoid(-np.dot(self.answerable_weights, features))

    def predict_correct(self, features: CandidateFeatures) -> float:
        """Return the probability that the candidate is correct, given that the documents hold an answer."""
        return _compute_sigmoid(np.dot(self.correct_weights, features))


# The default reader's. benchmarks/calibration.py fits `correct_weights`. `answerable_weights` were set on its data:
# a free fit gives the window probability too little weight to keep false answers from growing with the collection.
DEFAULT_CALIBRATION = Calibration((0.6, 0.45, 0.55, 1.5, -1.2), (0.13, 1.15, 0.45, 0.52, -0.58))
# The model's own probabilities: it abstains when its null score beats its best span.
RAW_CALIBRATION = Calibration((1.0, 0.0, 0.0, 0.0, 0.0), (0.0, 1.0, 0.0, 0.0, 0.0))
GENERATIVE_CALIBRATION = Calibration(DEFAULT_CALIBRATION.answerable_weights, RAW_CALIBRATION.correct_weights)


def _compute_sigmoid(log_odds: float) -> float:
    from scipy.special import expit  # Deferred, because every command imports this module.

    return float(expit(log_odds))
