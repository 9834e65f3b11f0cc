"""Finding run directories and reading their results, whether the runs are finished or not."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from qarr.errors import QarrError
from qarr.runs import records
from qarr.runs.migrations import fill_implicit_settings
from qarr.runs.records import BASE_DIRECTORY, EvaluationSettings, TrainingResult, TrialResult, parse_record
from qarr.storage import CONTROL_DIRECTORY, RUN_FILE, TRIAL_FILE, read_record

_REPORTED_KINDS = records.EVALUATION_KINDS + records.TRAINING_KINDS
_MAX_SEARCH_DEPTH = 3


class _Caveats(BaseModel):
    caveats: list[str] = []


@dataclass(frozen=True, eq=False)
class StoredRun:
    """A run as reports read it."""

    directory: Path
    kind: str
    settings: dict[str, Any]  # Including the implicit ones; see `fill_implicit_settings`.
    result: dict[str, Any]  # Empty until the run has finished.
    parents: dict[str, Path] | None = None  # Input runs by option name. None if the release recorded none.

    @property
    def name(self) -> str:
        directory = self.directory.resolve()
        is_nested = self.is_control or not (directory / RUN_FILE).is_file()
        return f"{directory.parent.name}/{directory.name}" if is_nested else directory.name

    @property
    def is_control(self) -> bool:
        directory = self.directory.resolve()
        return directory.name == CONTROL_DIRECTORY and (directory.parent / RUN_FILE).is_file()

    @property
    def evaluation_settings(self) -> EvaluationSettings:
        return parse_record(EvaluationSettings, self.settings, self.directory / RUN_FILE)

    @property
    def caveats(self) -> list[str]:
        return parse_record(_Caveats, self.result, self.directory / RUN_FILE).caveats

    @property
    def training_result(self) -> TrainingResult:
        return parse_record(TrainingResult, self.result, self.directory / RUN_FILE)

    def read_trials(self) -> list[TrialResult]:
        """Return the results of the finished trials."""
        metric_name = self.evaluation_settings.metric
        if self.kind != "fewshot":
            record = self.result | {"shots": None, "seed": None}
            return [records.parse_trial_result(record, metric_name, self.directory / RUN_FILE)] if self.result else []
        patterns = (f"{records.ZERO_SHOT_DIRECTORY}/{TRIAL_FILE}", f"shots-*/{TRIAL_FILE}")
        paths = [path for pattern in patterns for path in sorted(self.directory.glob(pattern))]
        return [records.parse_trial_result(read_record(path), metric_name, path) for path in paths]


def open_run(directory: Path) -> StoredRun:
    if (manifest := records.read_manifest(directory)) is None:
        raise QarrError(f"{directory} is not a qarr run: it has no {RUN_FILE}.")
    parents = None
    if manifest.parents is not None:
        parents = {option: (directory.resolve() / path).resolve() for option, path in manifest.parents.items()}
    settings = fill_implicit_settings(manifest.settings)
    return StoredRun(directory, manifest.kind, settings, manifest.result or {}, parents)


def find_runs(directories: Iterable[Path]) -> list[StoredRun]:
    """Return the runs in or below `directories`, in order and without duplicates."""
    runs: dict[Path, StoredRun] = {}
    for directory in directories:
        if not directory.is_dir():
            raise QarrError(f"{directory} is not a directory. Give run directories, or their parent, such as runs.")
        if not (matches := list(_search_directory(directory, _MAX_SEARCH_DEPTH))):
            raise QarrError(f"{directory} holds no run of {', '.join(_REPORTED_KINDS)} or score --out (Q² excluded).")
        for run in matches:
            runs.setdefault(run.directory.resolve(), run)
    return list(runs.values())


def _open_base_trial(grid: StoredRun) -> StoredRun:
    """Present a grid's base trial as the equivalent `evaluate` run."""
    path, test_set = grid.directory / BASE_DIRECTORY / TRIAL_FILE, grid.evaluation_settings
    record = read_record(path)
    settings = parse_record(records.Manifest, record | {"kind": "evaluate"}, path).settings
    settings |= {"data": test_set.test_hash, "data_name": test_set.test_name}
    settings |= {"questions": test_set.question_count, "metric": test_set.metric}
    return StoredRun(path.parent, "evaluate", fill_implicit_settings(settings), record | {"is_base": True})


def _search_directory(directory: Path, depth: int) -> Iterator[StoredRun]:
    try:
        run = open_run(directory) if (directory / RUN_FILE).is_file() else None
        children = sorted(path for path in directory.iterdir() if path.is_dir() and not path.name.startswith("."))
    except OSError as error:
        raise QarrError(f"Could not read {directory}: {error.strerror}.") from None
    if run and (run.kind in _REPORTED_KINDS or records.has_trial_results(run.kind, run.settings)):
        yield run
        if run.kind == "fewshot" and (directory / BASE_DIRECTORY / TRIAL_FILE).is_file():
            yield _open_base_trial(run)
        if (directory / CONTROL_DIRECTORY / RUN_FILE).is_file():
            yield open_run(directory / CONTROL_DIRECTORY)
    elif depth:
        for child in children:
            yield from _search_directory(child, depth - 1)
