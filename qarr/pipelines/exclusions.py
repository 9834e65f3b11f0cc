"""Keeping a pipeline's test sets out of the data that its `augment` steps write."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from qarr.commands.augment import list_sources
from qarr.commands.options import build_config
from qarr.datasets.config import DatasetConfig
from qarr.errors import QarrError
from qarr.examples import Examples
from qarr.pipelines.sweeps import PipelineStep
from qarr.runs.records import EVALUATION_KINDS


def add_exclusions(step_index: int, steps: Sequence[PipelineStep]) -> dict[str, Any]:
    """Return the options of an `augment` step, with the test set of each step that depends on it added to `exclude`."""
    test_sets: dict[str, Examples] = {}
    for step in _find_dependent_steps(step_index, steps):
        config = build_config(DatasetConfig, step.options)
        arguments = (step.command, config, step.options.get("data"), step.options.get("test"))
        if step.command in EVALUATION_KINDS and repr(arguments) not in test_sets:
            # A later step may write this test set. If it is still unreadable at its own step, that step reports it.
            with suppress(QarrError):
                test_sets[repr(arguments)] = _load_test_set(*arguments)
    options = steps[step_index].options
    return options | {"exclude": [*list_sources(options.get("exclude", ())), *test_sets.values()]}


def _find_dependent_steps(step_index: int, steps: Sequence[PipelineStep]) -> Iterator[PipelineStep]:
    dependent_indices = {step_index}
    for index, step in enumerate(steps):
        if any(isinstance(source, int) and source in dependent_indices for source in step.inputs.values()):
            dependent_indices.add(index)
            yield step


def _load_test_set(command: str, config: DatasetConfig, data: Any, test: Any) -> Examples:
    if command == "evaluate":
        return config.load_examples(data, default_split="dev")
    return config.open_splits(os.environ.get("QARR_DATA") or "squad" if data is None else data, test).test
