"""Detecting deleted or truncated files in a finished run.

Each file format shows its own truncation, so the check needs no recorded sizes and applies to runs of every release.
"""

import json
import os
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from qarr.errors import QarrError
from qarr.runs import records
from qarr.runs.migrations import has_questions_file
from qarr.runs.records import ANSWERS_FILE, PREDICTIONS_FILE, QUESTIONS_FILE, Manifest
from qarr.storage import CONTROL_DIRECTORY, RUN_FILE, TRIAL_FILE

_ARROW_END_OF_STREAM = b"\xff\xff\xff\xff\x00\x00\x00\x00"
_WEIGHTS_INDEX_FILE = "model.safetensors.index.json"


def check_run_files(directory: Path, manifest: Manifest) -> None:
    """Raise a QarrError that names the first missing or truncated file of a run that has a result."""
    if damage := _find_damage(_list_run_files(directory, manifest)):
        hint = f"Restore the file, or delete {directory} and repeat its command."
        raise QarrError(f"{directory} is damaged: {damage}. {hint}")


def find_trial_damage(directory: Path, settings: dict[str, Any]) -> str | None:
    """Describe the first missing or truncated file of a trial of the grid with these `settings`, or return None."""
    return _find_damage(_list_trial_files(directory, settings))


def _find_damage(paths: Iterator[Path]) -> str | None:
    """`paths` is lazy: an index file is validated here before the generator reads it."""
    for path in paths:
        if not path.is_file():
            return f"{path} is missing"
        try:
            if not _is_complete(path):
                return f"{path} is truncated"
        except (ValueError, SafetensorError):
            return f"{path} is truncated or corrupt"
        except OSError as error:
            return f"{path} is unreadable ({error.strerror or error})"
    return None


def _is_complete(path: Path) -> bool:
    if path.suffix == ".safetensors":
        with safe_open(path, "numpy"):  # Compares the header's offsets with the file size, and reads no tensor.
            return True
    if path.suffix == ".arrow":
        with path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - len(_ARROW_END_OF_STREAM), 0))
            return file.read() == _ARROW_END_OF_STREAM
    if path.suffix == ".json":
        return isinstance(_read_json(path), dict)
    content = path.read_bytes()
    if path.name == ANSWERS_FILE:
        return content.count(b"\n") >= len(_read_json(path.with_name(PREDICTIONS_FILE)))
    return content.endswith(b"\n")


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _list_run_files(directory: Path, manifest: Manifest) -> Iterator[Path]:
    kind, settings, result = manifest.kind, manifest.settings, manifest.result or {}
    if records.has_trial_results(kind, settings) and has_questions_file(settings):
        yield directory / QUESTIONS_FILE
    if kind == "augment":
        yield from (directory / name for name in ("dataset_info.json", "sources.json", "state.json"))
        yield from (directory / file["filename"] for file in _read_json(directory / "state.json")["_data_files"])
    elif kind in records.TRAINING_KINDS:
        yield from _list_model_files(directory, settings)
    elif kind == "evaluate":
        yield from (directory / PREDICTIONS_FILE, directory / ANSWERS_FILE)
    elif kind == "score":
        yield directory / records.SCORES_FILE
        if records.has_trial_results(kind, settings):
            yield directory / PREDICTIONS_FILE
    elif kind == "fewshot":
        yield from _list_grid_files(directory, settings, result)
        if result.get("control"):
            yield from (directory / CONTROL_DIRECTORY / name for name in (RUN_FILE, QUESTIONS_FILE))
            yield from _list_grid_files(directory / CONTROL_DIRECTORY, settings, result["control"])


def _list_grid_files(directory: Path, settings: dict[str, Any], result: dict[str, Any]) -> Iterator[Path]:
    optional_trials = {"zero_shot": records.ZERO_SHOT_DIRECTORY, "base": records.BASE_DIRECTORY}
    names = [name for key, name in optional_trials.items() if result.get(key)]
    names += [records.format_trial_name(shots, seed) for shots, seed in product(settings["shots"], settings["seeds"])]
    for name in names:
        yield from _list_trial_files(directory / name, settings)


def _list_trial_files(directory: Path, settings: dict[str, Any]) -> Iterator[Path]:
    yield from (directory / name for name in (TRIAL_FILE, PREDICTIONS_FILE, ANSWERS_FILE))
    if settings.get("keep_models") and directory.name.startswith("shots-"):
        yield from _list_model_files(directory / records.MODEL_DIRECTORY, settings)


def _list_model_files(directory: Path, settings: dict[str, Any]) -> Iterator[Path]:
    weight_files = ["model.safetensors"]
    if (index_path := directory / _WEIGHTS_INDEX_FILE).exists():
        yield index_path
        weight_files = sorted(set(_read_json(index_path)["weight_map"].values()))
    if settings.get("head", "none") != "none":
        weight_files.append("qarr-head.safetensors")
    json_files = ["config.json", "qarr-model.json", "tokenizer.json", "tokenizer_config.json"]
    yield from (directory / name for name in weight_files + json_files)
