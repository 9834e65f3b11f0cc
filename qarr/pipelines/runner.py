"""Loading a pipeline and running its steps in order."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from qarr.commands.report import Report
from qarr.errors import QarrError
from qarr.pipelines.exclusions import add_exclusions
from qarr.pipelines.schema import read_pipeline
from qarr.pipelines.stages import COMMANDS
from qarr.pipelines.sweeps import PipelineStep, expand_pipeline
from qarr.pipelines.validation import find_input_errors
from qarr.runs.records import PathLike
from qarr.runs.run import Run
from qarr.validation import reject_unknown_keywords

log = logging.getLogger("qarr")


@reject_unknown_keywords
def run(
    pipeline: PathLike, *, variables: Mapping[str, Any] | None = None, out: PathLike | None = None
) -> list[Run | Report]:
    """Run a pipeline. Finished steps are reused.

    Args:
        pipeline: The name of a bundled pipeline, or the path of a TOML file.
        variables: Overrides of the file's `[variables]`.
        out: The parent of the steps' directories, which are named by stage and sweep values. The default is `./runs`,
            with directories named by the hash of their settings.

    Returns:
        The `Run` or `Report` of each step, in order.

    Raises:
        QarrError: The file or an input is invalid, or a step fails. The message names the stage.
    """
    return list(run_steps(load_pipeline(pipeline, variables, out)))


def load_pipeline(
    source: PathLike, variables: Mapping[str, Any] | None = None, output_directory: PathLike | None = None
) -> list[PipelineStep]:
    """Return a pipeline's steps. The keys and types of every stage are validated before any step runs."""
    pipeline = read_pipeline(source, variables or {})
    steps = expand_pipeline(pipeline, output_directory)
    if skipped := [stage.name for stage in pipeline.stages if all(step.stage_name != stage.name for step in steps)]:
        log.warning("Skipped, because a sweep has only blank values or none: %s", ", ".join(skipped))
    return steps


def run_steps(steps: Sequence[PipelineStep]) -> Iterator[Run | Report]:
    if messages := find_input_errors(steps):
        raise QarrError(messages[0])
    output_paths: list[Path] = []
    for index, step in enumerate(steps):
        log.info("[%d of %d] %s", index + 1, len(steps), describe_step(step, steps))
        inputs = {
            option: [output_paths[item] for item in source] if isinstance(source, list) else output_paths[source]
            for option, source in step.inputs.items()
        }
        options = add_exclusions(index, steps) if step.command == "augment" else step.options
        try:
            output = COMMANDS[step.command].function(**options, **inputs)
        except QarrError as error:
            raise error.add_location(step.location) from None
        output_paths.append(output.path)
        yield output


def describe_step(step: PipelineStep, steps: Sequence[PipelineStep]) -> str:
    inputs = {
        option: f"<{len(source)} runs>" if isinstance(source, list) else f"<stage {steps[source].id}>"
        for option, source in step.inputs.items()
    }
    settings = " ".join(f"{key}={value}" for key, value in (step.options | inputs).items())
    return f"Stage {step.id}: {step.command} {settings}".rstrip()
