"""Checking the models and data of every step before the first step runs."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from qarr.commands.options import build_config
from qarr.datasets import hub
from qarr.datasets.config import DatasetConfig
from qarr.datasets.sources import DATASET_NAMES, find_local_path
from qarr.datasets.splits import SEEDS, SHOTS
from qarr.errors import QarrError
from qarr.models.registry import resolve_model
from qarr.pipelines.sweeps import PipelineStep
from qarr.runs.directory import RUNS_DIRECTORY

_SOURCE_KEYS: tuple[str, ...] = ("model", "data", "test")


def find_input_errors(steps: Sequence[PipelineStep]) -> list[str]:
    """Return a message for each invalid model or data source, except those that the pipeline itself may write."""
    output_paths = [Path(step.options["out"]).expanduser() for step in steps if "out" in step.options]
    output_paths = [path.resolve() for path in (RUNS_DIRECTORY, *output_paths)]

    def is_external(source: str) -> bool:
        path = Path(os.path.realpath(os.path.expanduser(source)))  # noqa: PTH111 - pathlib raises on an unknown ~user.
        return not any(map(path.is_relative_to, output_paths))

    messages: dict[str, str] = {}
    checked_grids: list[tuple[Any, ...]] = []
    for step in steps:
        sources = {key: step.options[key] for key in _SOURCE_KEYS if key in step.options}
        external = {key: source for key, source in sources.items() if isinstance(source, str) and is_external(source)}
        errors = list(_find_missing_sources(step, external))
        data_keys = {"data", *sources} - {"model"}
        has_local_data = all(key in external and find_local_path(external[key]) for key in data_keys)
        if not errors and step.command == "fewshot" and has_local_data:  # Drawing the samples needs no download.
            config, data, test = build_config(DatasetConfig, step.options), sources["data"], sources.get("test")
            shots, seeds = step.options.get("shots", SHOTS), step.options.get("seeds", SEEDS)
            if (grid := (config, data, test, shots, seeds)) not in checked_grids:
                checked_grids.append(grid)
                try:
                    config.open_splits(data, test).sample_training_sets(shots, seeds)
                except QarrError as error:
                    errors.append(("data", str(error)))
        for key, message in errors:
            messages.setdefault(message, f"{step.location}, {key}: {message}")
    return list(messages.values())


def _find_missing_sources(step: PipelineStep, sources: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Yield the option name and the error message of each source that does not exist."""
    for key, source in sources.items():
        if key != "model":
            if not (source in DATASET_NAMES or find_local_path(source) or hub.is_hub_id(source)):
                yield key, f"{source}: no such file or directory."
        elif "endpoint" not in step.options:
            try:
                resolve_model(source)
            except QarrError as error:
                yield key, str(error)
