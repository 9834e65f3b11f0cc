"""The file names and record schemas that the writers and the readers of a run directory share.

Field names and aliases are the stored keys.
"""

import os
from pathlib import Path
from typing import Any, Self

from pydantic import AliasChoices, BaseModel, Field, FiniteFloat, NonNegativeInt, ValidationError, model_validator

from qarr.errors import QarrError
from qarr.metrics.base import get_metric
from qarr.storage import RUN_FILE, read_record, write_record

QUESTIONS_FILE = "questions.json"
PREDICTIONS_FILE = "predictions.json"
ANSWERS_FILE = "answers.jsonl"
SCORES_FILE = "scores.jsonl"
ZERO_SHOT_DIRECTORY = "zero-shot"
BASE_DIRECTORY = "base"
MODEL_DIRECTORY = "model"
EVALUATION_KINDS = ("fewshot", "evaluate")
TRAINING_KINDS = ("pretrain", "finetune", "train")

PathLike = str | os.PathLike[str]


class Manifest(BaseModel, extra="allow"):
    """The content of `qarr-run.json`."""

    kind: str
    settings: dict[str, Any]
    parents: dict[str, str] | None = None  # Option name -> input run, relative to this run. None up to qarr 0.5.0.
    versions: dict[str, str] | None = None
    qarr_versions: list[str | None] | None = None
    result: dict[str, Any] | None = None
    finished: str | None = None

    @model_validator(mode="after")
    def _require_result(self) -> Self:
        if self.finished and self.result is None:
            raise ValueError("a finished run must have a result")
        return self


class EvaluationSettings(BaseModel):
    """The settings that identify the test set and the trials of a `fewshot`, `evaluate` or `score` run."""

    test_hash: str = Field(validation_alias=AliasChoices("test", "data"))
    test_name: str = Field(validation_alias=AliasChoices("test_name", "data_name"))
    metric: str
    question_count: int = Field(validation_alias="questions")
    model: str
    shots: list[int] = []
    seeds: list[int] = []


class TrialResult(BaseModel, frozen=True):
    """One model's scores. Zero-shot has `shots` 0 and no `seed`; `evaluate` and `score` have neither."""

    directory: Path
    shots: NonNegativeInt | None
    seed: int | None
    primary_score: FiniteFloat = Field(validation_alias="f1")
    secondary_score: FiniteFloat = Field(validation_alias="exact_match")
    tag_f1: FiniteFloat | None = None
    count: NonNegativeInt
    missing: NonNegativeInt = 0
    left_out: NonNegativeInt = 0
    shared_passages: NonNegativeInt = 0
    example_ids: tuple[str, ...] = ()
    losses: tuple[float, ...] = ()


class TrainingResult(BaseModel):
    """The result of `pretrain`, `finetune` or `train`."""

    model: str
    data: str
    rows: int
    steps: int
    seconds: float
    losses: list[float]
    summary: list[str] = []  # The sentences with which `train` ends.


def has_trial_results(kind: str, settings: dict[str, Any]) -> bool:
    """Return whether a run has predictions that reports compare. A `score` run has them if it records a test set."""
    return kind in EVALUATION_KINDS or (kind == "score" and "test" in settings)


def format_trial_name(shots: int, seed: int | None) -> str:
    """Return the name of a trial's directory within its grid."""
    return f"shots-{shots}-seed-{seed}" if shots else ZERO_SHOT_DIRECTORY


def parse_record[Record: BaseModel](schema: type[Record], record: Any, source_location: object) -> Record:
    """Validate `record` against `schema`, or raise a QarrError that names `source_location` and the invalid key."""
    try:
        return schema.model_validate(record)
    except ValidationError as error:
        details = error.errors()[0]
        key = ".".join(map(str, details["loc"])) or "the record"
        raise QarrError(f"{source_location} is damaged: {key}: {details['msg'].lower()}.") from None


def parse_trial_result(record: dict[str, Any], metric_name: str, path: Path) -> TrialResult:
    """Validate the trial record read from `path`, taking its two scores from the keys that the metric names."""
    metric = get_metric(metric_name)
    scores = {"f1": record.get(metric.primary_key), "exact_match": record.get(metric.secondary_key)}
    return parse_record(TrialResult, record | scores | {"directory": path.parent}, path)


def read_manifest(directory: Path) -> Manifest | None:
    """Return the manifest of `directory`, or None if it has none."""
    path = directory / RUN_FILE
    return parse_record(Manifest, read_record(path), path) if path.is_file() else None


def write_manifest(directory: Path, manifest: Manifest) -> None:
    write_record(directory / RUN_FILE, manifest.model_dump(exclude_none=True))
