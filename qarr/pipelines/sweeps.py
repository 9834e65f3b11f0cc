"""Expanding stages into steps: one for each combination of a stage's inputs and sweep values."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from qarr.errors import QarrError
from qarr.pipelines.schema import Pipeline, PipelineStage, add_error_location, check_option_keys
from qarr.pipelines.stages import COMMANDS
from qarr.pipelines.variables import BLANK, normalize_keys, substitute_variables
from qarr.runs.hashing import hash_values
from qarr.runs.records import PathLike

_SLUG = re.compile(r"[a-z0-9][a-z0-9.,-]{0,29}(?<!\.)")

type StepInputs = dict[str, int | list[int]]  # Option -> indices of the steps whose output supplies it.


@dataclass(frozen=True)
class SweepValue:
    """One value of one sweep."""

    stage_name: str
    key: str
    value: Any
    options: dict[str, Any]  # `{key: value}`, or the items of `value` if it is a table of options.


@dataclass(frozen=True)
class PipelineStep:
    """One call of a stage's command."""

    command: str
    options: dict[str, Any]
    inputs: StepInputs
    stage_name: str
    id: str  # "2" for the second stage, "2.3" for the third step of its sweep.
    sweep_values: tuple[SweepValue, ...]  # Those of its ancestors, then its own.

    @property
    def swept_options(self) -> dict[str, Any]:
        return _merge_options(self.sweep_values)

    @property
    def location(self) -> str:
        return f"Stage {self.id} ({self.stage_name})"


type _InputCombination = tuple[StepInputs, tuple[SweepValue, ...]]


def expand_pipeline(pipeline: Pipeline, output_directory: PathLike | None) -> list[PipelineStep]:
    steps: list[PipelineStep] = []
    for stage in pipeline.stages:
        with add_error_location(pipeline.path, stage.position):
            combine_inputs = _group_report_inputs if stage.command == "report" else _join_inputs
            combinations = [
                (inputs, (*inherited, *tail))
                for inputs, inherited in combine_inputs(stage, steps)
                for tail in product(*(_parse_sweep(stage, key, _get_scope(pipeline, inherited)) for key in stage.sweep))
            ]
            for index, (inputs, values) in enumerate(combinations):
                options = _resolve_options(pipeline, stage, values)
                if missing := [key for key in COMMANDS[stage.command].required_options if key not in options | inputs]:
                    raise QarrError(f"{stage.command} needs {' and '.join(missing)}.")
                if "out" in options or output_directory is not None:
                    stage_directory = options.get("out") or Path(output_directory or "", stage.name)
                    options["out"] = Path(stage_directory, format_directory_name(values))
                step_id = f"{stage.position}.{index + 1}" if len(combinations) > 1 else str(stage.position)
                steps.append(PipelineStep(stage.command, options, inputs, stage.name, step_id, values))
            if duplicate := _find_duplicate(step.options["out"] for step in steps if "out" in step.options):
                raise QarrError(f"two steps would write to {duplicate}.")
    return steps


def format_directory_name(values: Sequence[SweepValue]) -> str:
    """The name depends only on the step's `values`, so an extended sweep reuses the runs of a shorter one."""
    return "_".join(f"{_format_slug(item.key.replace('_', '-'))}-{_format_slug(item.value)}" for item in values)


def _find_step_indices(stage_names: Sequence[str], steps: Sequence[PipelineStep]) -> list[int]:
    return [index for index, step in enumerate(steps) if step.stage_name in stage_names]


def _join_inputs(stage: PipelineStage, steps: Sequence[PipelineStep]) -> Iterator[_InputCombination]:
    """Two inputs that descend from the same sweep are combined only if they have the same value of it."""
    for indices in product(*(_find_step_indices(names, steps) for names in stage.sources.values())):
        values = [item for index in indices for item in steps[index].sweep_values]
        for (key, names), index in zip(stage.sources.items(), indices, strict=True):
            if len(names) > 1:
                values.append(SweepValue(stage.name, f"{key}-from", steps[index].stage_name, {}))
        distinct = {(item.stage_name, item.key): item for item in values}
        if all(item == distinct[item.stage_name, item.key] for item in values):
            yield dict(zip(stage.sources, indices, strict=True)), tuple(distinct.values())


def _group_report_inputs(stage: PipelineStage, steps: Sequence[PipelineStep]) -> Iterator[_InputCombination]:
    """Yield one group of all input runs, or one group for each combination of the values of `group_by`."""
    if not stage.sources and not stage.group_by:
        yield {}, ()
        return
    groups: dict[str, tuple[tuple[SweepValue, ...], list[int]]] = {}
    indices = _find_step_indices([*stage.sources.get("runs", ()), *stage.sources.get("baseline", ())], steps)
    for index in indices:
        swept = steps[index].swept_options
        if all(key in swept for key in stage.group_by):
            values = tuple(SweepValue(stage.name, key, swept[key], {key: swept[key]}) for key in stage.group_by)
            groups.setdefault(repr(values), (values, []))[1].append(index)
    if not groups and (indices or not stage.sources):
        raise QarrError(f"by lists {', '.join(stage.group_by)}, and no run of the report is swept over all of them.")
    for values, members in groups.values():
        inputs: StepInputs = {"runs": members} if "runs" in stage.sources else {}
        if "baseline" in stage.sources:
            baselines = [index for index in members if steps[index].stage_name in stage.sources["baseline"]]
            if len(baselines) != 1:
                raise QarrError(f"baseline must match one run of each report, got {len(baselines)}. Check `by`.")
            inputs["baseline"] = baselines[0]
        yield inputs, values


def _merge_options(values: Iterable[SweepValue]) -> dict[str, Any]:
    return {key: value for item in values for key, value in item.options.items()}


def _get_scope(pipeline: Pipeline, values: Sequence[SweepValue]) -> dict[str, Any]:
    return (pipeline.variables or {}) | _merge_options(values)


def _parse_sweep(stage: PipelineStage, key: str, scope: dict[str, Any]) -> list[SweepValue]:
    raw_values = substitute_variables(stage.sweep[key], scope)
    if not isinstance(raw_values, list):
        raise QarrError(f"sweep.{key} must be a list, got {raw_values!r}.")
    is_option = key in COMMANDS[stage.command].option_types
    values = []
    for value in raw_values:
        options = normalize_keys(value) if isinstance(value, dict) and value and not is_option else {key: value}
        check_option_keys(stage.command, options)
        if conflicts := options.keys() & {*stage.options, *stage.sources, *(stage.sweep.keys() - {key})}:
            raise QarrError(f"{min(conflicts)} is both set and swept.")
        if BLANK not in options.values():
            values.append(SweepValue(stage.name, key, value, options))
    if duplicate := _find_duplicate(repr(item.value) for item in values):
        raise QarrError(f"sweep.{key} lists {duplicate} twice.")
    return values


def _resolve_options(pipeline: Pipeline, stage: PipelineStage, values: Sequence[SweepValue]) -> dict[str, Any]:
    options = stage.options
    if pipeline.variables is not None:
        options = substitute_variables(options, _get_scope(pipeline, values))
        options = {key: value for key, value in options.items() if value != BLANK}
    stage_values = (item for item in values if item.stage_name == stage.name and item.key in stage.sweep)
    return COMMANDS[stage.command].validate_options(options | _merge_options(stage_values))


def _format_slug(value: Any) -> str:
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    text = text.lower() if isinstance(value, bool) else text
    if _SLUG.fullmatch(text):
        return text
    prefix = str(next(iter(value.values()), "")) if isinstance(value, dict) else text
    return f"{re.sub(r'[^a-z0-9]+', '-', Path(prefix).name.lower()).strip('-')[:20]}-{hash_values([text])[:6]}"


def _find_duplicate[T](values: Iterable[T]) -> T | None:
    return next((value for value, count in Counter(values).items() if count > 1), None)
