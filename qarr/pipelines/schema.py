"""Parsing a pipeline file: its stages, their options, and the earlier stages that supply their inputs."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qarr.errors import QarrError
from qarr.pipelines.stages import COMMANDS
from qarr.pipelines.variables import apply_overrides, normalize_keys
from qarr.resources import read_toml
from qarr.runs.records import PathLike

_STAGE_NAME = re.compile(r"[A-Za-z0-9][\w-]*", re.ASCII)  # Also a directory name.
# These inputs need a `from` reference. Any other omitted input defaults to the output of earlier stages.
_EXPLICIT_INPUTS = {("finetune", "data"), ("report", "baseline")}


@dataclass(frozen=True)
class PipelineStage:
    position: int  # 1-based, as messages show it.
    name: str
    command: str
    options: dict[str, Any]
    sweep: dict[str, Any]
    sources: dict[str, list[str]]  # Option -> names of the stages whose output supplies it.
    group_by: list[str]  # The `by` key: one report for each combination of these swept keys' values.


@dataclass(frozen=True)
class Pipeline:
    path: Path
    variables: dict[str, Any] | None  # None if the file has no variables or sweeps; `${` is then literal text.
    stages: list[PipelineStage]


@contextmanager
def add_error_location(path: Path, stage_position: int | None = None) -> Iterator[None]:
    try:
        yield
    except QarrError as error:
        raise error.add_location(f"{path}, stage {stage_position}" if stage_position else str(path)) from None


def read_pipeline(source: PathLike, overrides: Mapping[str, Any]) -> Pipeline:
    path, document = read_toml("pipeline", source)
    with add_error_location(path):
        if unknown := [key for key in document if key not in ("description", "variables", "defaults", "stage")]:
            raise QarrError(f"unknown key {unknown[0]}. Expected description, [variables], [defaults] or [[stage]].")
        tables = document.get("stage")
        if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            raise QarrError("expected [[stage]] tables.")
        variables = apply_overrides(_pop_table(document, "variables"), overrides)
        defaults = _pop_table(document, "defaults")
    stages: list[PipelineStage] = []
    for position, table in enumerate(tables, 1):
        with add_error_location(path, position):
            stages.append(_parse_stage(normalize_keys(table), defaults, stages))
    if unused := [key for key in defaults if not any(key in COMMANDS[stage.command].option_types for stage in stages)]:
        raise QarrError(f"{path}: [defaults] has {unused[0]}, which is no option of any stage.")
    return Pipeline(path, variables if variables or any(stage.sweep for stage in stages) else None, stages)


def check_option_keys(command: str, options: Mapping[str, Any]) -> None:
    option_types = COMMANDS[command].option_types
    if unknown := [key for key in options if key not in option_types]:
        raise QarrError(f"{command} has no option {unknown[0]}. It has {', '.join(option_types)}.")


def _pop_table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(table := parent.pop(key, {}), dict):
        raise QarrError(f"{key} must be a table, got {table!r}.")
    return normalize_keys(table)


def _parse_stage(options: dict[str, Any], defaults: dict[str, Any], previous: list[PipelineStage]) -> PipelineStage:
    position, command = len(previous) + 1, str(options.pop("command", None))
    if command not in COMMANDS:
        raise QarrError(f"command must be one of {', '.join(COMMANDS)}.")
    used_names = [stage.name.lower() for stage in previous]
    name = options.pop("name", f"{command}-{position}" if command in used_names else command)
    if not isinstance(name, str) or not _STAGE_NAME.fullmatch(name):
        raise QarrError(f"name must be letters, digits, - and _, got {name!r}.")
    if name.lower() in used_names:
        raise QarrError(f"an earlier stage is named {name} too.")
    sweep = _pop_table(options, "sweep")
    group_by = _parse_names(options.pop("by", []), "by") if command == "report" else []
    check_option_keys(command, options)
    if conflicts := options.keys() & sweep.keys():
        raise QarrError(f"{min(conflicts)} is both set and swept.")

    reference_keys = [key for key, value in options.items() if isinstance(value, dict) and "from" in value]
    sources = {key: _resolve_reference(command, key, options.pop(key), previous) for key in reference_keys}
    sweep_values = [value for values in sweep.values() if isinstance(values, list) for value in values]
    table_keys = [key for value in sweep_values if isinstance(value, dict) for key in normalize_keys(value)]
    provided_keys = {*options, *sweep, *sources, *table_keys}
    default_keys = COMMANDS[command].option_types.keys() - provided_keys
    options |= {key: value for key, value in defaults.items() if key in default_keys}
    for key, commands in COMMANDS[command].input_commands.items():
        candidates = [stage.name for stage in previous if stage.command in commands]
        if candidates and key not in provided_keys | options.keys() and (command, key) not in _EXPLICIT_INPUTS:
            sources[key] = candidates if key == "runs" else candidates[-1:]
    return PipelineStage(position, name, command, options, sweep, sources, [key.replace("-", "_") for key in group_by])


def _resolve_reference(command: str, key: str, reference: dict[str, Any], previous: list[PipelineStage]) -> list[str]:
    if key not in COMMANDS[command].input_commands:
        raise QarrError(f"{key} of {command} can't come from another stage.")
    if len(reference) > 1:
        raise QarrError(f'{key} must be {{ from = "NAME" }}, with no other key.')
    candidates = [stage.name for stage in previous if stage.command in COMMANDS[command].input_commands[key]]
    names = _parse_names(reference["from"], "from")
    for name in names or [""]:
        if name not in candidates:
            raise QarrError(f"{key} can't come from {name!r}. Valid earlier stages: {', '.join(candidates) or 'none'}.")
    return names


def _parse_names(value: Any, key: str) -> list[str]:
    names = value if isinstance(value, list) else [value]
    if not all(isinstance(name, str) for name in names):
        raise QarrError(f"{key} must be a name or a list of names, got {value!r}.")
    return names
