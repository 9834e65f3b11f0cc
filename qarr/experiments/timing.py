"""Estimating how long a recipe takes, from a few seconds of measurement."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from qarr.experiments.recipes import Recipe
from qarr.experiments.stages import StageRunner, TrainingJob
from qarr.inference.queries import build_query
from qarr.training.config import MonitoringConfig
from qarr.training.runner import train_model

_TIMED_STEPS = 2


@dataclass(frozen=True)
class Costs:
    """The estimated seconds of predicting every label with the base model, and of all folds together."""

    base_seconds: float
    fold_seconds: float

    @property
    def total_seconds(self) -> float:
        return self.base_seconds + self.fold_seconds


@dataclass(frozen=True)
class Speed:
    """Seconds for one token through all layers, and for loading one model."""

    inference_seconds: float
    training_seconds: float
    loading_seconds: float

    def estimate_costs(self, job: TrainingJob, recipe: Recipe) -> Costs:
        labels, fraction = job.labels, recipe.get_trainable_fraction(job.base_loader.adapter)
        window_tokens = sum(
            len(item.window) for query in labels.queries for item in query.windows[: recipe.max_windows]
        )
        feature_tokens = sum(len(feature.window) for feature in job.plan.features)
        inference_seconds = window_tokens * self.inference_seconds  # An upper bound, because ranking skips windows.
        # Each feature is in the training data of all folds but one.
        training_seconds = (labels.fold_count - 1) * recipe.epochs * feature_tokens * self.training_seconds
        fold_seconds = fraction * (training_seconds + inference_seconds) + labels.fold_count * self.loading_seconds
        base_seconds = inference_seconds + 2 * self.loading_seconds
        return Costs(base_seconds, fold_seconds if recipe.epochs else 0.0)


def measure_speed(job: TrainingJob, recipe: Recipe) -> Speed:
    """Predict one batch of typical length, and train on it. The first pass of each kind is a warm-up."""
    features = sorted(job.plan.features, key=lambda feature: len(feature.window))
    features = features[len(features) // 2 :][: job.plan.config.batch_size]
    token_count = sum(len(feature.window) for feature in features)
    queries = [build_query(feature.example.id, [(None, feature.window)]) for feature in features]
    runner = StageRunner(job, recipe)
    loader, start_time = runner.loader, monotonic()
    reader = runner.create_reader(loader)
    loading_seconds = monotonic() - start_time
    reader.rank_candidates(queries[:1])
    start_time = monotonic()
    reader.rank_candidates(queries[1:])
    inference_seconds = (monotonic() - start_time) / sum(len(feature.window) for feature in features[1:])

    plan, step_times = runner.plan_stage(features, 1 + _TIMED_STEPS), []

    def record_step(_: list[float]) -> None:
        step_times.append(monotonic())

    with TemporaryDirectory() as directory:
        train_model(loader, plan, job.device_config, Path(directory), MonitoringConfig(), record_step)
    training_seconds = (step_times[-1] - step_times[0]) / (_TIMED_STEPS * token_count)
    return Speed(inference_seconds, training_seconds / recipe.get_trainable_fraction(loader.adapter), loading_seconds)
