"""The evaluation path of `evaluate` and of few-shot trials: sample a test set, predict, score and save."""

import json
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qarr.datasets.formats.prediction_files import format_official_prediction, write_predictions
from qarr.errors import QarrError
from qarr.examples import SKIPPED_NO_ANSWER, Example, Examples, sample_in_order
from qarr.inference.config import InferenceConfig
from qarr.metrics import Scores, score_predictions
from qarr.models.config import QarrModelConfig
from qarr.predictions import Prediction
from qarr.progress import ProgressLogger
from qarr.runs.hashing import hash_examples
from qarr.runs.records import ANSWERS_FILE, PREDICTIONS_FILE
from qarr.storage import write_atomically
from qarr.validation import check_range

if TYPE_CHECKING:  # These modules import torch, which endpoint evaluation does not need.
    from qarr.inference.queries import Query
    from qarr.inference.reader import Reader

log = logging.getLogger("qarr")

QUESTION_COST = 0.3  # Relative to training on one feature. It affects only estimates of the remaining time.


@dataclass(frozen=True)
class EvaluationSet:
    """The `examples` sampled from the `total_count` questions of `source`."""

    examples: Examples
    total_count: int
    source: Any
    has_unanswerable: bool  # Of all the questions, so that the sample size does not change how a reader answers.

    def resolve_threshold(self, config: InferenceConfig) -> InferenceConfig:
        """Disable abstention if every question is answerable, unless `config` sets `no_answer_threshold`."""
        is_decided = self.has_unanswerable or config.no_answer_threshold is not None
        return config if is_decided else replace(config, no_answer_threshold=1.0)

    def to_settings(self, hash_key: str) -> dict[str, Any]:
        """Return the run settings that identify the questions. `hash_key` is "data" or "test"."""
        identity = {hash_key: hash_examples(self.examples), f"{hash_key}_name": self.examples.name}
        return identity | {"questions": self.total_count, "metric": self.examples.metric}


@dataclass(frozen=True)
class Evaluation:
    examples: Examples
    predictions: Sequence[Prediction]
    scores: Scores
    abstention_disabled: bool = False  # The reader can abstain, and its `no_answer_threshold` is 1.

    def to_record(self) -> dict[str, Any]:
        """Return the scores and answer counts, with the keys that results and `cell.json` store."""
        answered = [prediction for prediction in self.predictions if prediction.parts]
        return self.scores.to_dict() | {
            "in_passage": 100 * sum(prediction.grounded for prediction in answered) / max(len(answered), 1),
            "declined": len(self.predictions) - len(answered),
            "truncated": sum(prediction.truncated for prediction in self.predictions),
            "abstention_disabled": self.abstention_disabled,
        }


def build_evaluation_set(examples: Examples, limit: int | None, source: Any) -> EvaluationSet:
    has_unanswerable = any(example.answers == () and not example.references for example in examples)
    return EvaluationSet(sample_test_examples(examples, limit), len(examples), source, has_unanswerable)


def sample_test_examples(examples: Examples, limit: int | None) -> Examples:
    """Return the labelled `examples`, or a sample of `limit` of them that is the same for every model.

    A sample excludes DROP's questions with a blank answer.
    """
    check_range("limit", limit, 1)
    name, labelled = examples.name, [example for example in examples if example.answers is not None]
    if not labelled:
        raise QarrError(f"{name} has no labelled question to score. `qarr answer --data` answers without labels.")
    if len(labelled) < len(examples):
        log.warning("%s: %d questions without an answer are excluded", name, len(examples) - len(labelled))
    if limit is not None and limit < len(labelled):
        return examples.subset(sample_in_order(labelled, limit, seed=0))
    return select_scored_examples(examples, labelled)


def select_scored_examples(examples: Examples, selection: Iterable[Example]) -> Examples:
    """Return the subset `selection`, with the notes of blank-answer questions, which DROP's metric counts."""
    subset = examples.subset(selection)
    blank_answer_issues = (issue for issue in examples.notes if issue.reason == SKIPPED_NO_ANSWER)
    subset.notes += tuple(issue for issue in blank_answer_issues if issue not in subset.notes)
    return subset


def get_inference_overrides(config: InferenceConfig) -> dict[str, Any]:
    """Return the fields that differ from their defaults, so that a new field changes no existing run's settings."""
    return {field.name: value for field in fields(config) if (value := getattr(config, field.name)) != field.default}


def get_inference_settings(config: InferenceConfig, model_config: QarrModelConfig) -> dict[str, Any]:
    """Return the inference settings that an `evaluate` run stores."""
    defaults = {"grounding": model_config.grounding, "min_confidence": config.min_confidence}
    return defaults | get_inference_overrides(config)


def predict_queries(
    reader: "Reader", queries: Sequence["Query"], progress: ProgressLogger, title: str
) -> list[Prediction]:
    predictions: list[Prediction] = []
    progress.record_progress(0, f"{title}: testing")
    for start_index in range(0, len(queries), reader.chunk_size):
        chunk = queries[start_index : start_index + reader.chunk_size]
        predictions += reader.predict_batch(chunk)
        progress.record_progress(QUESTION_COST * len(chunk), f"{title}: {len(predictions):,} questions answered")
    return predictions


def evaluate_reader(
    reader: "Reader",
    examples: Examples,
    queries: Sequence["Query"],
    directory: Path,
    progress: ProgressLogger,
    title: str,
) -> Evaluation:
    """Answer `queries`, which are the tokenized `examples`, then score the predictions and save them in `directory`."""
    evaluation = evaluate_predictions(examples, predict_queries(reader, queries, progress, title), directory)
    is_disabled = reader.can_abstain and reader.inference_config.no_answer_threshold == 1
    return replace(evaluation, abstention_disabled=is_disabled)


def evaluate_predictions(examples: Examples, predictions: Sequence[Prediction], directory: Path) -> Evaluation:
    """Score `predictions`, and save them in `directory` both in the official format and in full."""
    official_answers = {item.id: format_official_prediction(item.answers, examples.metric) for item in predictions}
    write_predictions(directory / PREDICTIONS_FILE, official_answers)
    with write_atomically(directory / ANSWERS_FILE) as temporary_path:
        temporary_path.write_text("".join(json.dumps(prediction.to_dict()) + "\n" for prediction in predictions))
    return Evaluation(examples, predictions, score_predictions(official_answers, examples))
