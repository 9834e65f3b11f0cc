"""One trial of a few-shot grid: train fresh weights on k examples, if k is not 0, and evaluate them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic
from typing import Any

from qarr.evaluation.contamination import remove_contaminated_examples
from qarr.evaluation.evaluator import QUESTION_COST, evaluate_reader
from qarr.examples import Examples, sample_in_order
from qarr.inference.config import InferenceConfig
from qarr.inference.queries import Query
from qarr.inference.reader import Reader
from qarr.models.adapters.encoder import is_bare_encoder
from qarr.models.card import CardScore, write_model_card
from qarr.models.device import DeviceConfig
from qarr.models.loading import ModelLoader
from qarr.progress import ProgressLogger
from qarr.runs.records import MODEL_DIRECTORY, ZERO_SHOT_DIRECTORY
from qarr.training.config import MonitoringConfig, TrainingConfig
from qarr.training.features import build_features
from qarr.training.planning import TrainingPlan, plan_training
from qarr.training.runner import format_step, train_model
from qarr.training.tagging import compute_tag_f1

type TrialRecord = dict[str, Any]  # The content of `cell.json`.

_TAG_F1_SAMPLE_SIZE = 100  # Tagging costs one more forward pass for each question.


@dataclass(frozen=True)
class TrialConfig:
    """The options that all trials of a grid share, apart from their training plans."""

    inference: InferenceConfig
    monitoring: MonitoringConfig
    keep_model: bool

    def get_zero_shot_inference(self, loader: ModelLoader) -> InferenceConfig:
        """Return `inference`, with the default decoding if it needs a span head that `loader` does not have yet."""
        lacks_head = self.inference.decoding in ("head", "rerank") and loader.config.head == "none"
        return replace(self.inference, decoding=None) if lacks_head else self.inference


@dataclass(frozen=True)
class Trial:
    """A validated unit of work. No weights are loaded yet. `plan` is None if the trial does not train."""

    name: str  # Of its directory.
    test_examples: Examples
    overlap_counts: dict[str, int]
    shots: int = 0
    plan: TrainingPlan | None = None

    @property
    def title(self) -> str:
        return f"{self.shots} shots, seed {self.plan.config.seed}" if self.plan else self.name.capitalize()

    @property
    def cost(self) -> float:
        training_cost = self.plan.step_count * self.plan.config.rows_per_step if self.plan else 0
        return training_cost + QUESTION_COST * len(self.test_examples)


def plan_zero_shot_trial(loader: ModelLoader, test_examples: Examples) -> Trial:
    return Trial(ZERO_SHOT_DIRECTORY, *remove_contaminated_examples(loader.config, test_examples))


def plan_trial(
    loader: ModelLoader, shots: int, train_examples: Examples, test_examples: Examples, config: TrainingConfig
) -> Trial:
    plan = plan_training(loader, train_examples, config, "fewshot")
    test_examples, overlap_counts = remove_contaminated_examples(plan.model_config, test_examples)
    return Trial(f"shots-{shots}-seed-{config.seed}", test_examples, overlap_counts, shots, plan)


def run_trial(
    trial: Trial,
    loader: ModelLoader,
    config: TrialConfig,
    device_config: DeviceConfig,
    queries_by_id: Mapping[str, Query],
    directory: Path,
    progress: ProgressLogger,
) -> TrialRecord:
    """Train if `trial` has a plan, write its predictions to `directory`, and return its record."""
    start_time, examples = monotonic(), trial.test_examples
    if plan := trial.plan:

        def report_step(losses: list[float]) -> None:
            message = f"{trial.title}: {format_step(losses, plan.step_count)}"
            progress.record_progress(plan.config.rows_per_step, message)

        module, training_record = train_model(loader, plan, device_config, directory, config.monitoring, report_step)
        if config.keep_model:
            loader.save_model(module.model, plan.model_config, directory / MODEL_DIRECTORY, module.head)
        if module.head is not None:
            features, _ = build_features(loader.prompt_encoder, sample_in_order(examples, _TAG_F1_SAMPLE_SIZE, seed=0))
            training_record["tag_f1"] = compute_tag_f1(module, features)
        training_record = {"example_ids": plan.example_ids, "notes": plan.issues} | training_record
        trained_loader = loader.with_config(plan.model_config)
        reader = Reader.from_loader(trained_loader, device_config, config.inference, module.model, module.head)
    else:
        training_record = {"example_ids": [], "notes": {}, "steps": 0, "losses": []}
        reader = Reader.from_loader(loader, device_config, config.get_zero_shot_inference(loader))
    queries = [queries_by_id[example.id] for example in examples]
    evaluation = evaluate_reader(reader, examples, queries, directory, progress, trial.title)
    if plan and config.keep_model:
        method = f"{evaluation.scores.metric} metric on {evaluation.scores.count:,} held-out questions"
        scores = [CardScore(name, value, None, method) for name, value in evaluation.scores.values.items()]
        write_model_card(plan.model_config, directory / MODEL_DIRECTORY, scores)
    record = {"shots": trial.shots, "seed": plan.config.seed if plan else None} | evaluation.to_record()
    record["random_head"] = plan is None and is_bare_encoder(loader.adapter.hf_config)
    return record | trial.overlap_counts | training_record | {"seconds": round(monotonic() - start_time, 1)}
