"""Reading runs that earlier releases wrote."""

from collections.abc import Sequence
from typing import Any

from qarr.datasets.formats.prediction_files import read_predictions
from qarr.examples import Examples, sample_in_order
from qarr.runs.hashing import hash_examples
from qarr.runs.records import PREDICTIONS_FILE, EvaluationSettings, TrialResult

# The behaviour of runs that do not record these settings.
_IMPLICIT_SETTINGS = {"head": "none", "beta": 1.0, "lora": False, "blend": 0.0}
_DISABLED_FEATURES = _IMPLICIT_SETTINGS | {"control": None, "lists": False, "decoding": None, "max_windows": None}
_DISABLED_FEATURES |= {"unanswerable": 0.0, "calibration_data": None, "paraphrase": 0}


def fill_implicit_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Return `settings` with the implicit value of each training setting that it lacks or has as None."""
    return settings | {key: value for key, value in _IMPLICIT_SETTINGS.items() if settings.get(key) is None}


def is_implicit_setting(key: str, value: Any) -> bool:
    """Return whether `value` is the behaviour of a run that does not record `key`."""
    return key in _IMPLICIT_SETTINGS and value == _IMPLICIT_SETTINGS[key]


def migrate_settings(stored: dict[str, Any], current: dict[str, Any]) -> dict[str, Any]:
    """Add the keys of `current` that an earlier release's `stored` settings lack. A missing feature was disabled."""
    merged = {key: _DISABLED_FEATURES.get(key, value) for key, value in current.items()}
    if merged.get("no_answer_threshold", 1) != 1:  # The test set can imply 1; any other value is the user's change.
        del merged["no_answer_threshold"]
    merged |= stored
    nested_keys = [key for key in stored if type(stored[key]) is type(current.get(key)) is dict]
    return merged | {key: migrate_settings(stored[key], current[key]) for key in nested_keys}


def has_questions_file(settings: dict[str, Any]) -> bool:
    """Return whether the release that wrote `settings` saved the test questions."""
    return settings.get("qarr") != "0.1.0"


def find_matching_questions(
    data: Examples, settings: EvaluationSettings, trials: Sequence[TrialResult]
) -> Examples | None:
    """Return the subset of `data` with the test hash in `settings`, or None. For runs without a questions file."""
    labelled = [example for example in data if example.answers is not None]
    subset = sample_in_order(labelled, trials[0].count + trials[0].left_out, seed=0)  # The sample that `limit` draws.
    if hash_examples(subset) != settings.test_hash:  # The test set may be a holdout of `data`.
        ids = {id for trial in trials for id in read_predictions(trial.directory / PREDICTIONS_FILE, None)}
        subset = [example for example in labelled if example.id in ids]
    if hash_examples(subset) != settings.test_hash:
        return None
    return Examples(subset, name=settings.test_name, format=data.format, metric=settings.metric)
