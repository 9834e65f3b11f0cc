"""The run directory of `score`. With a system name, it holds what a report needs to compare the predictions."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qarr.datasets.formats.prediction_files import format_official_prediction, write_predictions
from qarr.errors import QarrError
from qarr.evaluation.caveats import build_caveats
from qarr.evaluation.evaluator import EvaluationSet
from qarr.examples import Examples
from qarr.metrics import Scores
from qarr.models.registry import compute_model_fingerprint
from qarr.runs.directory import open_run_directory
from qarr.runs.hashing import hash_examples, hash_values
from qarr.runs.questions import save_questions
from qarr.runs.records import PREDICTIONS_FILE, SCORES_FILE, PathLike
from qarr.runs.run import Run

_UNKNOWN_TRAINING_CAVEAT = "What this system was trained on is unknown: it may have seen these questions."
_SUMMARY_KEYS = ("metric", "values", "count", "missing", "signature")
_RUN_KEYS = ("predictions", "data", "model", "caveats")


@dataclass(frozen=True)
class ScoringTask:
    predictions: dict[str, list[str]]
    predictions_path: Path | None
    examples: Examples
    options: Mapping[str, Any]  # The given keywords of `score` that select the metric and Q²'s models.


@dataclass(frozen=True)
class ReportedSystem:
    """The row name and the test set under which reports show a run."""

    name: str
    test_set: EvaluationSet


def save_score_run(
    task: ScoringTask,
    compute_scores: Callable[[ScoringTask], Scores],
    system: ReportedSystem | None,
    output_directory: PathLike | None,
) -> Run:
    """Score `task` in a run directory, unless that run is finished. Reports omit a run whose `system` is None."""
    predictions, path, options = task.predictions, task.predictions_path, task.options
    settings = {"metric": task.examples.metric, **options}
    settings |= {key: compute_model_fingerprint(str(value)) for key, value in options.items() if key.startswith("q2_")}
    settings |= {"predictions": hash_values(map(repr, sorted(predictions.items())))}
    settings |= {"data": hash_examples(task.examples)}
    if system:
        if not any(example.id in predictions for example in system.test_set.examples):
            raise QarrError(f"No prediction is for a question of {task.examples.name}. Check --data and --split.")
        settings |= system.test_set.to_settings("test") | {"model": system.name}
    with open_run_directory("score", settings, output_directory, {"predictions": path and path.parent}) as run:
        if not run.is_complete:
            scores = compute_scores(task)
            scores.write_per_question(run.path / SCORES_FILE)
            result = scores.to_dict() | {"values": scores.values, "predictions": path and str(path)}
            result["data"] = task.examples.name
            if system:
                _save_reported_files(predictions, system.test_set.examples, run.path)
                caveats = [*build_caveats(None, system.test_set, [result]), _UNKNOWN_TRAINING_CAVEAT]
                result |= {"model": system.name, "caveats": caveats}
            run.save_result(result)
    return run.to_run()


def read_scores(run: Run) -> Scores:
    """Return the scores that `save_score_run` stored."""
    rows = map(json.loads, (run.path / SCORES_FILE).read_bytes().splitlines())
    per_question = {row.pop("id"): row for row in rows}
    details = {key: run[key] for key in run.result if key not in (*_SUMMARY_KEYS, *_RUN_KEYS, *run["values"])}
    return Scores(**{key: run[key] for key in _SUMMARY_KEYS}, per_question=per_question, details=details)


def _save_reported_files(predictions: Mapping[str, list[str]], examples: Examples, directory: Path) -> None:
    save_questions(examples, directory)
    ids = (example.id for example in examples if example.id in predictions)
    answers = {id: format_official_prediction(predictions[id], examples.metric) for id in ids}
    write_predictions(directory / PREDICTIONS_FILE, answers)
