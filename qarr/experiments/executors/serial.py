"""The executor protocol, and the executor that runs trials sequentially in this process."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from qarr.experiments.trial import Trial, TrialConfig, TrialRecord, run_trial
from qarr.inference.queries import build_queries
from qarr.models.device import DeviceConfig
from qarr.models.loading import ModelLoader
from qarr.progress import ProgressLogger

type TrialResults = Iterator[tuple[Trial, TrialRecord]]


class TrialExecutor(Protocol):
    @property
    def device_config(self) -> DeviceConfig: ...

    def run_trials(
        self, loader: ModelLoader, trials: list[Trial], config: TrialConfig, directory: Path, progress: ProgressLogger
    ) -> TrialResults:
        """Yield each trial with its record, in any order, once its other files are in `directory / trial.name`."""


@dataclass(frozen=True)
class SerialExecutor:
    device_config: DeviceConfig

    def run_trials(
        self, loader: ModelLoader, trials: list[Trial], config: TrialConfig, directory: Path, progress: ProgressLogger
    ) -> TrialResults:
        # The test set is tokenized once for all trials.
        examples = {example.id: example for trial in trials for example in trial.test_examples}
        queries = {query.id: query for query in build_queries(loader.prompt_encoder, list(examples.values()))}
        for trial in trials:
            (directory / trial.name).mkdir(exist_ok=True)
            yield trial, run_trial(trial, loader, config, self.device_config, queries, directory / trial.name, progress)
