"""Running trials in worker processes. A worker returns each trial's files, so it needs no shared file system."""

import sys
from collections.abc import Callable
from concurrent.futures import Future, as_completed
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from qarr.experiments.base_model import extract_prompt_config
from qarr.experiments.executors.serial import SerialExecutor, TrialResults
from qarr.experiments.trial import Trial, TrialConfig, TrialRecord
from qarr.models.config import QarrModelConfig
from qarr.models.device import DeviceConfig, configure_process, select_device
from qarr.models.loading import open_model
from qarr.models.registry import ModelSource
from qarr.progress import ProgressLogger
from qarr.storage import write_atomically

type FileContents = dict[str, bytes]  # By relative POSIX path.
type TrialOutput = tuple[TrialRecord, FileContents]


@dataclass(frozen=True)
class TrialPayload:
    """What a worker needs to run one trial, apart from the model."""

    trial: Trial
    config: TrialConfig
    model_config: QarrModelConfig
    device: str
    device_config: DeviceConfig  # Its precisions apply on every worker, whatever that worker would select.


def run_payload(payload: TrialPayload, model: ModelSource | FileContents) -> TrialOutput:
    """Run one trial in a worker. `model` is the content of a model directory, or a source that the worker can open."""
    configure_process()
    with TemporaryDirectory(prefix="qarr-trial-") as directory_name:
        directory = Path(directory_name)
        if isinstance(model, dict):
            _write_files(model, directory / "model")
            model = directory / "model"
        executor = SerialExecutor(replace(payload.device_config, device=select_device(payload.device).device))
        loader = open_model(model, extract_prompt_config(payload.model_config))
        # A checkpoint in a temporary directory could never be resumed.
        config = replace(payload.config, monitoring=replace(payload.config.monitoring, save_every=sys.float_info.max))
        [(trial, record)] = executor.run_trials(loader, [payload.trial], config, directory, ProgressLogger(0))
        return record, read_files(directory / trial.name, "**/*")


def collect_results(
    submit_trial: Callable[[Trial], Future[TrialOutput]], trials: list[Trial], directory: Path, progress: ProgressLogger
) -> TrialResults:
    """Submit `trials` in order of descending cost, and write the files of each to `directory` when it completes."""
    pending_trials = {submit_trial(trial): trial for trial in sorted(trials, key=lambda trial: -trial.cost)}
    progress.record_progress(0)
    for future in as_completed(pending_trials):
        trial = pending_trials.pop(future)  # The future may hold a whole model, which must not stay in memory.
        record, files = future.result()
        _write_files(files, directory / trial.name)
        yield trial, record
        progress.record_progress(trial.cost, f"{len(trials) - len(pending_trials)} of {len(trials)} trials done")


def read_files(directory: Path, pattern: str) -> FileContents:
    paths = filter(Path.is_file, directory.glob(pattern))
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def _write_files(files: FileContents, directory: Path) -> None:
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(directory / name) as temporary_path:
            temporary_path.write_bytes(content)
