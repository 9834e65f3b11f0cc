"""Differences in F1 between two runs on one test set, with their paired intervals."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qarr.errors import QarrError
from qarr.evaluation.prediction_scorer import PredictionScorer, load_saved_questions
from qarr.metrics.bootstrap import TrialKey, compute_paired_interval
from qarr.runs.discovery import open_run
from qarr.runs.records import PathLike, TrialResult, has_trial_results

type Trials = Sequence[TrialResult]
type SecondRounds = Mapping[Path, str]  # By trial directory, the name of the second round of the trial's model.


def compute_differences(run_directory: PathLike, baseline_directory: PathLike) -> list[dict[str, Any]]:
    """Return the run's F1 minus the baseline's, with a 95% interval, for each shot count that both have finished.

    The keys are `shots` (0 for zero-shot), `difference`, `low`, `high`, `questions`, `paired_seeds` and `one_seed`.
    """
    run, baseline = runs = [open_run(Path(directory)) for directory in (run_directory, baseline_directory)]
    for item in runs:
        if not has_trial_results(item.kind, item.settings):
            raise QarrError(f"{item.directory} holds a run of `qarr {item.kind}`, which has no scores to compare.")
    if len({(item.evaluation_settings.test_hash, item.evaluation_settings.metric) for item in runs}) > 1:
        raise QarrError(f"Cannot compare {run.directory} and {baseline.directory}: they have different test sets.")
    if (questions := load_saved_questions(runs)) is None:
        raise QarrError(f"{run.directory} did not keep its test questions. `qarr report --data FILE` takes them.")
    return compare_trials(run.read_trials(), baseline.read_trials(), PredictionScorer(questions))


def group_by_shots(trials: Iterable[TrialResult]) -> dict[int | None, list[TrialResult]]:
    groups: dict[int | None, list[TrialResult]] = {}
    for trial in sorted(trials, key=lambda trial: (trial.shots or 0, trial.seed or 0)):
        groups.setdefault(trial.shots, []).append(trial)
    return groups


def format_shots(shots: int | None) -> str:
    return {None: "as evaluated", 0: "zero-shot", 1: "1 shot"}.get(shots, f"{shots} shots")


def compare_trials(
    run: Trials, baseline: Trials, scorer: PredictionScorer, second_rounds: SecondRounds | None = None
) -> list[dict[str, Any]]:
    """Compare trials with equal shot counts. An `evaluate` run has no shot count and is compared with every one.

    If `second_rounds` is given, the intervals include their variance, and each result has the key `one_second_round`.
    """
    return [
        {"shots": baseline_shots if shots is None else shots, **difference}
        for shots, run_trials in group_by_shots(run).items()
        for baseline_shots, baseline_trials in group_by_shots(baseline).items()
        if shots == baseline_shots or None in (shots, baseline_shots)
        if (difference := _compute_difference(run_trials, baseline_trials, scorer, second_rounds))
    ]


def _compute_difference(
    run: Trials, baseline: Trials, scorer: PredictionScorer, second_rounds: SecondRounds | None
) -> dict[str, Any] | None:
    common_mask = np.all([scorer.score_trial(trial).answered_mask for trial in (*run, *baseline)], axis=0)
    if not common_mask.any():
        return None
    keys = {
        trial.directory: TrialKey(trial.seed, (second_rounds or {}).get(trial.directory)) for trial in (*run, *baseline)
    }
    run_statistics, baseline_statistics = (
        {keys[trial.directory]: scorer.score_trial(trial).statistics[common_mask] for trial in group}
        for group in (run, baseline)
    )
    interval = compute_paired_interval(run_statistics, baseline_statistics, scorer.metric.compute_primary_score)
    return {
        "difference": interval.difference,
        "low": interval.low,
        "high": interval.high,
        "questions": int(common_mask.sum()),
        "paired_seeds": interval.paired_seeds,
        "one_seed": interval.one_seed,
    } | ({} if second_rounds is None else {"one_second_round": interval.one_second_round})
