"""A section of a report: the rows that share a test set, their scores, and their differences."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from qarr.evaluation.comparison import compare_trials, group_by_shots
from qarr.evaluation.prediction_scorer import PredictionScorer
from qarr.evaluation.summary import average_answerability
from qarr.metrics.base import get_metric
from qarr.reports.question_types import QUESTION_TYPES, classify_question
from qarr.reports.rows import Row
from qarr.runs.records import BASE_DIRECTORY, EvaluationSettings, TrialResult
from qarr.storage import CONTROL_DIRECTORY


@dataclass(eq=False)
class Section:
    rows: list[Row]
    scorer: PredictionScorer | None = None  # None if the test questions are unavailable.
    baseline: Row | None = None  # Set by the `baseline` parameter.
    notices: list[str] = field(default_factory=list)

    @property
    def test_set(self) -> EvaluationSettings:
        return self.rows[0].runs[0].evaluation_settings

    @property
    def name(self) -> str:
        return self.test_set.test_name

    @property
    def count(self) -> int:
        return max(trial.count + trial.left_out for trial in self.trials)

    @property
    def trials(self) -> list[TrialResult]:
        return [trial for row in self.rows for trial in row.trials]

    @property
    def has_repeats(self) -> bool:
        """Whether a row has several second rounds."""
        return any(row.repeats for row in self.rows)

    @property
    def title(self) -> str:
        return f"{self.name}: {self.count:,} questions, {self.test_set.metric} metric"

    @property
    def score_names(self) -> dict[str, str]:
        metric = get_metric(self.test_set.metric)
        names = metric.display_names
        return {"f1": names[metric.primary_key], "exact_match": names[metric.secondary_key], "tag_f1": "Tag F1"}

    def get_baseline_row(self, row: Row) -> Row | None:
        """Return the requested baseline, else the row's own control, else the closest substitute, else its base row."""
        base_rows = [self.get_base_row(other) for other in self.rows]
        if row in base_rows and not self.baseline:
            return None
        controls = (other for other in self.rows if other.is_nested_in(row, CONTROL_DIRECTORY))
        baseline = self.baseline or next(controls, None)
        baseline = baseline or min(
            (other for other in self.rows if other not in base_rows),
            key=lambda other: (not other.is_control, other.kind != "fewshot", bool(other.lineage.stages)),
        )
        return self.get_base_row(row) if baseline is row else baseline

    def get_base_row(self, row: Row) -> Row | None:
        """Return the row of the untrained checkpoint that `row` started from, preferring the one in its own grid."""
        if row.is_base or row.kind == "score":
            return None
        base_rows = [other for other in self.rows if other.is_base]
        own_rows = [other for other in base_rows if other.is_nested_in(row, BASE_DIRECTORY)]
        return next(iter(own_rows or [other for other in base_rows if other.base_model == row.base_model]), None)

    @cached_property
    def differences(self) -> list[dict[str, Any]]:
        second_rounds = {directory: name for row in self.rows for directory, name in row.second_rounds.items()}
        return [
            {"run": row.label, "baseline": baseline.label, **difference}
            for row in self.rows
            for baseline in dict.fromkeys([self.get_baseline_row(row), self.get_base_row(row)])
            if self.scorer and baseline
            for difference in compare_trials(row.trials, baseline.trials, self.scorer, second_rounds)
        ]

    @cached_property
    def question_types(self) -> np.ndarray:
        """The type of each test question."""
        questions = self.scorer.questions if self.scorer else []
        return np.array([classify_question(example.question) for example in questions])

    @cached_property
    def type_counts(self) -> dict[str, int]:
        return {name: count for name in QUESTION_TYPES if (count := int((self.question_types == name).sum()))}

    def compute_f1_by_type(self, trials: list[TrialResult]) -> dict[str, float]:
        """Return the mean F1 of `trials` for each question type."""
        means = {}
        for name in self.type_counts:
            mask = self.question_types == name
            scores = (self.scorer.compute_f1(trial, mask) for trial in trials if self.scorer)
            if defined_scores := [f1 for f1 in scores if f1 is not None]:
                means[name] = fmean(defined_scores)
        return means

    def split_scores(self, trials: list[TrialResult]) -> dict[str, dict[str, float]]:
        """Return the mean `answerable` and `unanswerable` scores of `trials`, if they have unanswerable questions."""
        return average_answerability(list(map(self.scorer.split_scores, trials))) if self.scorer else {}

    @cached_property
    def featured_trials(self) -> list[tuple[Row, list[TrialResult]]]:
        """Each row's trials at the largest shot count that all grids share, or else at the row's own largest."""
        shot_counts = [{trial.shots or 0 for trial in row.trials} for row in self.rows if row.kind == "fewshot"]
        shots = max(set.intersection(*shot_counts), default=0) if shot_counts else 0
        groups = {row: group_by_shots(row.trials) for row in self.rows}
        return [(row, (shots and group.get(shots)) or [*group.values()][-1]) for row, group in groups.items()]

    def summarize_row(self, row: Row) -> list[dict[str, Any]]:
        summaries = row.summaries
        return [
            summaries[shots] | {"f1_by_type": self.compute_f1_by_type(trials)} | self.split_scores(trials)
            for shots, trials in group_by_shots(row.trials).items()
        ]

    @property
    def caveats(self) -> list[str]:
        """The caveats of all rows, prefixed with the row labels if a caveat does not apply to every row."""
        return group_notes({row.label: row.caveats for row in self.rows}) + self.notices

    def to_dict(self) -> dict[str, Any]:
        rows = [
            {
                "name": row.label,
                "kind": row.kind,
                "folders": [str(run.directory) for run in row.runs],
                "results": self.summarize_row(row),
                "caveats": row.caveats,
            }
            for row in self.rows
        ]
        record: dict[str, Any] = {"test": self.name, "count": self.count, "metric": self.test_set.metric}
        record |= {"question_types": self.type_counts, "rows": rows}
        return record | {"differences": self.differences, "caveats": self.caveats}


def group_notes(notes_by_label: Mapping[str, Iterable[str]]) -> list[str]:
    """Return each distinct note, prefixed with the labels that have it unless all of them do."""
    labels_by_note: dict[str, list[str]] = {}
    for label, notes in notes_by_label.items():
        for note in dict.fromkeys(notes):
            labels_by_note.setdefault(note, []).append(label)
    return [
        note if len(labels) == len(notes_by_label) else f"{'; '.join(labels)}: {note}"
        for note, labels in labels_by_note.items()
    ]


def get_difference_notes(difference: dict[str, Any], question_count: int) -> list[str]:
    """Return the notes that qualify the confidence interval of `difference`."""
    notes = []
    if difference["one_seed"]:
        notes.append("With one seed, the interval leaves out how that run varies with seeds.")
    if not difference["paired_seeds"]:
        notes.append("The two runs have different seeds, or none, so only questions are paired.")
    if difference["one_second_round"]:
        notes.append("With one second round, the interval leaves out how that run varies with the second round's seed.")
    if (count := difference["questions"]) < question_count:
        notes.append(f"Compared on the {count:,} of {question_count:,} questions that no cell of either left out.")
    return notes
