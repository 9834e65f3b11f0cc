"""Rescore stored predictions per question, since runs store only aggregate scores."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from qarr.datasets.formats.prediction_files import read_predictions
from qarr.errors import QarrError
from qarr.examples import Example, Examples
from qarr.metrics.base import get_metric
from qarr.metrics.bootstrap import Array
from qarr.metrics.scoring import score_by_answerability, score_predictions
from qarr.runs.discovery import StoredRun
from qarr.runs.questions import read_questions
from qarr.runs.records import PREDICTIONS_FILE, TrialResult


@dataclass(frozen=True)
class QuestionScores:
    """A trial's answers and scores in test-set order. A question that it excluded has the answer None."""

    answers: list[list[str] | None]
    f1: Array
    statistics: Array

    @cached_property
    def answered_mask(self) -> np.ndarray:
        return np.array([answer is not None for answer in self.answers])


class PredictionScorer:
    """Scores trials against one test set, and caches the result of each."""

    def __init__(self, questions: Examples) -> None:
        self.questions = questions
        self.metric = get_metric(questions.metric)
        with _suppress_logging():
            rows = score_predictions({}, questions).per_question
        self._references = {example.id: rows.get(example.id, {}).get("references", []) for example in questions}
        self._cache: dict[Path, QuestionScores] = {}

    def score_trial(self, trial: TrialResult) -> QuestionScores:
        if trial.directory not in self._cache:
            self._cache[trial.directory] = self._score_file(trial.directory / PREDICTIONS_FILE, trial.missing > 0)
        return self._cache[trial.directory]

    def compute_f1(self, trial: TrialResult, mask: np.ndarray) -> float | None:
        """Return the F1 of `trial` on the questions in `mask` that it answered, or None if there are none."""
        scores = self.score_trial(trial)
        rows = scores.statistics[scores.answered_mask & mask]
        return float(self.metric.compute_primary_score(rows.mean(axis=0))) if len(rows) else None

    def split_scores(self, trial: TrialResult) -> dict[str, dict[str, float]]:
        """Return the `answerable` and `unanswerable` scores of `trial`, if it has unanswerable questions."""
        scores, is_answerable = self.score_trial(trial), np.array(list(map(bool, self._references.values())))
        mask = scores.answered_mask
        return score_by_answerability(self.metric, scores.statistics[mask], is_answerable[mask])

    def recompute_score(self, trial: TrialResult) -> float:
        """Return the F1 over `trial.count` questions. Those without a prediction, such as DROP's blanks, score 0."""
        scores = self.score_trial(trial)
        rows = scores.statistics[scores.answered_mask]
        unanswered = np.array(self.metric.compute_statistics(None, [("",)])) * max(trial.count - len(rows), 0)
        return float(self.metric.compute_primary_score(rows.sum(axis=0) + unanswered))

    def _score_file(self, path: Path, has_missing: bool) -> QuestionScores:
        if not (predictions := read_predictions(path, None)):
            raise QarrError(f"{path} holds no predictions.")
        if unknown_ids := predictions.keys() - self._references.keys():
            raise QarrError(f"{path} answers {min(unknown_ids)!r}, which is not a question of {self.questions.name}.")
        answers = [predictions.get(id) for id in self._references]
        statistics = np.array(list(map(self.metric.compute_statistics, answers, self._references.values())), float)
        if has_missing:  # These questions were not excluded: they score 0, also in comparisons.
            answers = [answer or [] for answer in answers]
        return QuestionScores(answers, self.metric.compute_primary_score(statistics), statistics)


def get_accepted_answers(example: Example) -> list[str]:
    """Return the distinct accepted answers of `example`, each with its spans joined for display."""
    references = example.references or [answer.texts for answer in example.answers or ()]
    return list(dict.fromkeys("; ".join(reference) for reference in references))


def load_saved_questions(runs: Sequence[StoredRun]) -> Examples | None:
    """Return the test set that `runs` share, from the first run that saved it."""
    return next(filter(None, (read_questions(run.directory) for run in runs)), None)


@contextmanager
def _suppress_logging() -> Iterator[None]:
    """Suppress the metric's warnings about the test set, which the run has already logged."""

    def reject_record(record: logging.LogRecord) -> bool:
        return False

    log = logging.getLogger("qarr")
    log.addFilter(reject_record)
    try:
        yield
    finally:
        log.removeFilter(reject_record)
