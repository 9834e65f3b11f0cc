"""The commands that a pipeline stage can run, and the options of each."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from qarr.commands.augment import augment
from qarr.commands.evaluate import evaluate
from qarr.commands.fewshot import fewshot
from qarr.commands.options import build_config, get_option_types
from qarr.commands.report import Report, report
from qarr.commands.score import check_score_options, run_scoring_task, score
from qarr.commands.train import train
from qarr.commands.training import finetune, pretrain
from qarr.datasets.config import DatasetConfig
from qarr.datasets.formats.prediction_files import read_predictions
from qarr.endpoints.credentials import API_KEY_VARIABLE, parse_credentials
from qarr.errors import QarrError
from qarr.evaluation.evaluator import select_scored_examples
from qarr.evaluation.score_runs import ScoringTask
from qarr.runs.directory import RUNS_DIRECTORY
from qarr.runs.hashing import hash_values
from qarr.runs.questions import read_questions
from qarr.runs.records import EVALUATION_KINDS, PREDICTIONS_FILE, TRAINING_KINDS, PathLike
from qarr.runs.run import Run
from qarr.storage import RUN_FILE
from qarr.templates import load_template
from qarr.training.config import TrainingConfig

_STRICT_CONFIG = ConfigDict(strict=True, arbitrary_types_allowed=True)


@dataclass(frozen=True)
class StageCommand:
    """A function that stages call. Its parameter names are the TOML keys."""

    function: Callable[..., Any]
    input_commands: dict[str, tuple[str, ...]] = field(default_factory=dict)  # Option -> commands that can supply it.
    delegate: Callable[..., Any] | None = None  # The function that receives the `**options` of `function`.
    extra_required_options: tuple[str, ...] = ()  # In addition to the positional parameters without a default.

    @cached_property
    def option_types(self) -> dict[str, Any]:
        return (get_option_types(self.delegate) if self.delegate else {}) | get_option_types(self.function)

    @property
    def required_options(self) -> list[str]:
        parameters = inspect.signature(self.function).parameters.values()
        names = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD and p.default is p.empty]
        return [*names, *self.extra_required_options]

    def validate_options(self, options: dict[str, Any]) -> dict[str, Any]:
        """Return `options` with the types that the CLI passes, so that both derive the same run directory name."""
        options = {key: self.convert_option(key, value) for key, value in options.items()}
        if self.function in (pretrain, finetune, fewshot):
            build_config(TrainingConfig, options)
        if "template" in options:
            load_template(options["template"])
        # Options are logged and appear in directory names.
        if (url := options.get("endpoint")) and parse_credentials(url).redact_secrets(url) != url:
            raise QarrError(f"endpoint must not contain a password or a key. Set the key in {API_KEY_VARIABLE}.")
        return options

    def convert_option(self, key: str, value: Any) -> Any:
        if key in ("shots", "seeds") and type(value) is int:
            return [value]
        try:
            return TypeAdapter(self.option_types[key], config=_STRICT_CONFIG).validate_python(value)
        except ValidationError as error:
            raise QarrError(f"{key} can't be {value!r}. {error.errors()[0]['msg']}.") from None


def run_score_stage(predictions: PathLike, data: Any = None, *, out: PathLike | None = None, **options: Any) -> Run:
    """Run `score` in a run directory. Without `data`, score the questions that the `evaluate` run answered."""
    source = Path(predictions).expanduser()
    path = source / PREDICTIONS_FILE if source.is_dir() else source
    predicted = read_predictions(path, options.pop("predictions_encoding", None))
    dataset_config = build_config(DatasetConfig, options)
    options = {key: value for key, value in options.items() if key not in vars(dataset_config)}
    limit, name = options.pop("limit", None), options.pop("name", None)
    check_score_options(options, name)
    if data is not None:
        examples = dataset_config.load_examples(data, default_split="dev")
    elif (questions := read_questions(path.parent)) is not None:
        examples = select_scored_examples(questions, (example for example in questions if example.id in predicted))
    else:
        raise QarrError(f"A score stage needs data, because {source} is not a run that saved its questions.")
    if name is None and not (path.parent / RUN_FILE).is_file():  # A run's own predictions already have a report row.
        name = path.name
    return run_scoring_task(ScoringTask(predicted, path, examples, options), data, limit, name, out)


def run_report_stage(
    runs: Sequence[PathLike], *, out: PathLike | None = None, baseline: PathLike | None = None
) -> Report:
    """Run `report`, by default in a directory named by the hash of `runs`."""
    default_directory = RUNS_DIRECTORY / f"report-{hash_values(map(str, runs))[:8]}"
    return report(runs, out=default_directory if out is None else out, baseline=baseline)


COMMANDS = {
    "augment": StageCommand(augment),
    "pretrain": StageCommand(pretrain, {"data": ("augment",), "model": TRAINING_KINDS}),
    "finetune": StageCommand(finetune, {"data": ("augment",), "model": TRAINING_KINDS}),
    "train": StageCommand(train, {"model": TRAINING_KINDS}),
    "fewshot": StageCommand(fewshot, {"model": TRAINING_KINDS}),
    "evaluate": StageCommand(evaluate, {"model": TRAINING_KINDS}, extra_required_options=("data",)),
    "score": StageCommand(run_score_stage, {"predictions": ("evaluate",)}, delegate=score),
    "report": StageCommand(run_report_stage, {"runs": TRAINING_KINDS + EVALUATION_KINDS, "baseline": EVALUATION_KINDS}),
}
