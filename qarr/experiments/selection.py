"""Choosing between the base and the trained model, and fitting decoding and calibration, on held-out outcomes."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from qarr.evaluation.reliability import MIN_CORRECT_F1
from qarr.evaluation.training_summary import HeldOutAnswer
from qarr.experiments.labelled_set import LabelledSet
from qarr.experiments.outcomes import LENGTH_WEIGHTS, Outcome, Outcomes
from qarr.inference.calibration import fit_calibration, select_calibration
from qarr.models.calibration import Calibration
from qarr.models.loading import ModelLoader

# A length weight w must add this many F1 points times w squared, summed over the labels, to replace the default.
_LENGTH_PENALTY = 40.0
# The base model is kept if training loses more than this many standard errors: a one-sided test at 10%.
_MAX_STANDARD_ERRORS = 1.3
# An answer near the threshold has about this fraction of the mean F1.
_MARGINAL_F1_RATIO = 0.7
# Few labels misjudge how many questions have no answer, so the threshold adds this many, at this fraction.
_PRIOR_LABEL_COUNT, _PRIOR_UNANSWERABLE_FRACTION = 16, 0.4
_MIN_THRESHOLD = 0.15

type Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class System:
    """A model's held-out outcomes, and the calibration with which it answers."""

    outcomes: Outcomes
    calibration: Calibration
    can_abstain: bool

    @classmethod
    def from_loader(cls, loader: ModelLoader, outcomes: Outcomes) -> "System":
        return cls(outcomes, select_calibration(loader.prompt_encoder, None), loader.config.abstains)

    def predict_answer(self, labels: LabelledSet, index: int) -> HeldOutAnswer:
        """As in `evaluate`, abstention affects the score only if some labels are unanswerable."""
        outcome, example = self._get_outcome(index), labels.examples[index]
        no_answer_probability = self.calibration.predict_no_answer(outcome.features) if self.can_abstain else 0.0
        is_declined = no_answer_probability > self.calibration.no_answer_threshold
        score = 100.0 * (not example.answers) if is_declined and labels.has_unanswerable else outcome.score
        confidence = self.calibration.predict_correct(outcome.features) * (1 - no_answer_probability)
        return HeldOutAnswer(example, outcome.answer, score, confidence, is_declined)

    def compute_scores(self, labels: LabelledSet, mask: Mask) -> NDArray[np.float64]:
        indexes = np.flatnonzero(mask & labels.is_label).tolist()
        return np.fromiter((self.predict_answer(labels, index).score for index in indexes), np.float64)

    def fit_decoding(self, labels: LabelledSet, mask: Mask) -> "System":
        """Return this system with the length weight, calibration and threshold that the `mask` questions support."""
        is_answerable = labels.is_answerable
        if not (mask & is_answerable).any():
            return self
        scores = np.array([[outcome.score for outcome in row] for row in self.outcomes])[mask & is_answerable]
        weights = np.array(LENGTH_WEIGHTS[: scores.shape[1]])
        best_index = int((scores.sum(axis=0) - _LENGTH_PENALTY * weights**2).argmax())
        outcomes = [self.outcomes[index][best_index] for index in np.flatnonzero(mask)]
        is_correct = [outcome.score >= MIN_CORRECT_F1 for outcome in outcomes]
        features = [outcome.features for outcome in outcomes]
        calibration = fit_calibration(features, is_answerable[mask].tolist(), is_correct, self.calibration)
        threshold = Calibration.no_answer_threshold
        if labels.has_unanswerable:
            threshold = _compute_threshold(scores[:, best_index].mean() / 100, is_answerable[mask])
        calibration = replace(calibration, length_weight=LENGTH_WEIGHTS[best_index], no_answer_threshold=threshold)
        return replace(self, calibration=calibration)

    def _get_outcome(self, index: int) -> Outcome:
        row = self.outcomes[index]
        return row[LENGTH_WEIGHTS.index(self.calibration.length_weight)] if len(row) > 1 else row[0]


def _compute_threshold(mean_f1: float, is_answerable: Mask) -> float:
    """At a probability p of no answer, abstaining has the expected F1 p, and answering (1 - p) times its F1."""
    answer_count, null_count = int(is_answerable.sum()), max(int((~is_answerable).sum()), 1)
    prior_null_count = _PRIOR_LABEL_COUNT * _PRIOR_UNANSWERABLE_FRACTION
    smoothed_odds = (null_count + prior_null_count) / (answer_count + _PRIOR_LABEL_COUNT - prior_null_count)
    odds = _MARGINAL_F1_RATIO * mean_f1 * (null_count / answer_count) / smoothed_odds
    return round(max(float(odds / (1 + odds)), _MIN_THRESHOLD), 3)


def select_system(base: System, trained: System | None, labels: LabelledSet, mask: Mask) -> System:
    """Return the fitted `trained`, or else the fitted `base`, or else `base`, judging by the `mask` questions.

    Training and fitting help in most domains, so only clear evidence rejects either.
    """
    selected = base
    for system in filter(None, (base, trained)):
        system = system.fit_decoding(labels, mask)
        gains = system.compute_scores(labels, mask) - selected.compute_scores(labels, mask)
        if gains.mean() >= -_MAX_STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)):
            selected = system
    return selected


def predict_nested(base: System, trained: System | None, labels: LabelledSet) -> list[HeldOutAnswer]:
    """Answer each label with the system that the other folds select, so that selection does not inflate the score."""
    systems = [select_system(base, trained, labels, labels.fold_indexes != index) for index in range(labels.fold_count)]
    return [systems[labels.fold_indexes[index]].predict_answer(labels, index) for index in range(labels.label_count)]
