"""The stages of `train`: test the base model, then train and test each fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from qarr.experiments.labelled_set import LabelledSet
from qarr.experiments.outcomes import Outcomes, predict_outcomes
from qarr.experiments.recipes import Recipe
from qarr.inference.config import InferenceConfig
from qarr.inference.optimization import optimize_for_inference
from qarr.inference.reader import Reader
from qarr.metrics.base import get_metric
from qarr.models.averaging import save_trained_weights
from qarr.models.device import DeviceConfig
from qarr.models.loading import ModelLoader
from qarr.models.optimization.layer_cache import CachedModelLoader, LayerCache
from qarr.runs.records import parse_record
from qarr.storage import read_record, write_record
from qarr.training.config import MonitoringConfig
from qarr.training.features import TrainingFeature, select_negative_windows
from qarr.training.planning import TrainingPlan
from qarr.training.runner import train_model

_RESULT_FILE, _WEIGHTS_FILE = "result.json", "weights.pt"
_CPU_CHUNK_QUESTIONS, _GPU_CHUNK_QUESTIONS = 4, 256

type ProgressCallback = Callable[[float], None]  # Receives the completed fraction of one stage.


class StageResult(BaseModel):
    outcomes: Outcomes = []
    losses: list[float] = []


@dataclass(frozen=True)
class TrainingJob:
    base_loader: ModelLoader
    plan: TrainingPlan  # For all labels.
    labels: LabelledSet
    device_config: DeviceConfig
    directory: Path


@dataclass(frozen=True)
class StageRunner:
    """Each stage saves its result in a subdirectory of `job.directory`, and is skipped if that result exists."""

    job: TrainingJob
    recipe: Recipe

    @cached_property
    def loader(self) -> ModelLoader:
        """Its models share one pass through the frozen layers, at the precision of inference."""
        loader = self.job.base_loader
        if not self.recipe.frozen_layers:
            return loader
        device_config = self.job.device_config.for_inference(loader.adapter)
        model = loader.load_model(device_config.device)
        optimize_for_inference(model, loader.prompt_encoder, device_config)
        cache = LayerCache(model, self.recipe.frozen_layers, loader.adapter.pad_id, device_config)
        return CachedModelLoader(**vars(loader), cache=cache)

    def create_reader(self, loader: ModelLoader, model: Any = None) -> Reader:
        inference_config = InferenceConfig(max_windows=self.recipe.max_windows)
        return Reader.from_loader(loader, self.job.device_config, inference_config, model)

    def plan_stage(self, features: list[TrainingFeature], epochs: float, seed_offset: int = 0) -> TrainingPlan:
        plan, recipe = self.job.plan, self.recipe
        config = replace(plan.config, epochs=epochs, learning_rate=recipe.learning_rate, dropout=recipe.dropout)
        config = replace(config, seed=(config.seed + seed_offset) % 2**32)
        step_count = config.compute_step_count(len(features), is_pretraining=False)
        return replace(plan, config=config, features=features, step_count=step_count)

    def evaluate_base(self, on_progress: ProgressCallback) -> StageResult:
        def predict_all(_: Path) -> StageResult:
            indexes = range(len(self.job.labels.queries))
            return StageResult(outcomes=self._predict_labels(self.create_reader(self.loader), indexes, on_progress))

        return self._run_stage("base", predict_all)

    def evaluate_fold(self, fold_index: int, on_progress: ProgressCallback) -> StageResult:
        """Train without the fold's documents, and predict its labels."""

        def train_and_predict(directory: Path) -> StageResult:
            labels = self.job.labels
            indexes = np.flatnonzero(labels.fold_indexes == fold_index).tolist()
            held_out = [labels.examples[index] for index in indexes]
            ids, contexts = {example.id for example in held_out}, {example.context for example in held_out}
            # Each fold learns from other windows without the answer, so their mean has seen more of each document.
            rankings = [[item.window for item in query.windows] for query in labels.queries]
            features = [
                feature
                for feature in select_negative_windows(self.job.plan.features, labels.examples, rankings, fold_index)
                if feature.example.id not in ids and feature.example.context not in contexts
            ]
            plan = self.plan_stage(features, self.recipe.epochs, fold_index)
            model, losses = self._train_weights(self.loader, plan, directory, on_progress)
            reader = self.create_reader(self.loader.with_config(plan.model_config), model)
            return StageResult(outcomes=self._predict_labels(reader, indexes, lambda _: None), losses=losses)

        return self._run_stage(f"fold-{fold_index}", train_and_predict)

    def list_weight_paths(self) -> list[Path]:
        """Return the files whose mean is the trained model."""
        return [self.job.directory / f"fold-{index}" / _WEIGHTS_FILE for index in range(self.job.labels.fold_count)]

    def _run_stage(self, name: str, compute_result: Callable[[Path], StageResult]) -> StageResult:
        path = self.job.directory / name / _RESULT_FILE
        if not path.is_file():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_record(path, compute_result(path.parent).model_dump())
        return parse_record(StageResult, read_record(path), path)

    def _train_weights(
        self, loader: ModelLoader, plan: TrainingPlan, directory: Path, on_progress: ProgressCallback
    ) -> tuple[Any, list[float]]:
        def report_step(losses: list[float]) -> None:
            on_progress(len(losses) / (plan.step_count + 1))

        module, record = train_model(loader, plan, self.job.device_config, directory, MonitoringConfig(), report_step)
        save_trained_weights(module.model, directory / _WEIGHTS_FILE)
        return module.model, record["losses"]

    def _predict_labels(self, reader: Reader, indexes: Sequence[int], on_progress: ProgressCallback) -> Outcomes:
        labels = self.job.labels
        outcomes: Outcomes = []
        chunk_size = _CPU_CHUNK_QUESTIONS if self.job.device_config.device.type == "cpu" else _GPU_CHUNK_QUESTIONS
        for chunk in batched(indexes, chunk_size):
            on_progress(len(outcomes) / len(indexes))
            examples, queries = [labels.examples[index] for index in chunk], [labels.queries[index] for index in chunk]
            outcomes += predict_outcomes(reader, examples, queries, get_metric(labels.examples.metric))
        return outcomes
