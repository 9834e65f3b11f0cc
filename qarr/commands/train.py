"""`train`: the best model that a few labels allow, with a cross-validated estimate of its F1."""

import logging
import shutil
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from qarr.commands.options import accept_options, build_config
from qarr.datasets.config import DatasetConfig
from qarr.errors import QarrError
from qarr.evaluation.training_summary import INTERVAL_LEVEL, format_summary, summarize_training
from qarr.experiments.labelled_set import build_labelled_set, check_labels
from qarr.experiments.recipes import PLAN_FILE, Recipe, list_recipes, read_plan, write_plan
from qarr.experiments.selection import System, predict_nested, select_system
from qarr.experiments.stages import StageRunner, TrainingJob
from qarr.experiments.timing import Costs, measure_speed
from qarr.models.averaging import load_averaged_weights
from qarr.models.calibration import Calibration
from qarr.models.card import CardScore
from qarr.models.device import configure_process, select_device
from qarr.models.loading import open_model
from qarr.models.registry import ModelSource, select_model
from qarr.models.settings import get_model_settings
from qarr.progress import StageProgress, format_duration
from qarr.runs.directory import open_run_directory
from qarr.runs.hashing import hash_examples
from qarr.runs.records import PathLike
from qarr.runs.run import Run
from qarr.training.config import TrainingConfig
from qarr.training.planning import plan_training
from qarr.validation import check_range

log = logging.getLogger("qarr")

_WORKING_DIRECTORY = "cross-validation"
_DEFAULT_MINUTES, _DEFAULT_LABEL_COUNT, _MAX_DEFAULT_MINUTES = 20, 32, 80


@dataclass(frozen=True)
class TrainOptions:
    model: ModelSource | None = None
    time: float | None = None
    plan: PathLike | None = None
    seed: int = 42
    out: PathLike | None = None
    device: str = "auto"
    precision: str = "auto"

    def __post_init__(self) -> None:
        check_range("time", self.time, 0.01)
        if self.time is not None and self.plan is not None:
            raise QarrError("Give either --time or --plan, not both: a stored plan determines the time.")


@accept_options(TrainOptions, DatasetConfig)
def train(data: Any, **options: Any) -> Run:
    """Train the best model that the labels allow within a time limit, and estimate its F1 by cross-validation.

    Args:
        data: Labelled questions, in any form that `load_examples` reads.
        **options: The remaining keywords of the signature. `model` is the base model, by default the default reader.
            `time` is the limit in minutes: by default 20 for 32 labels, and up to 80 for more. `plan` is an earlier
            run, or its plan file, whose recipe is repeated. The others are those of `finetune`.

    Returns:
        The finished run, whose directory holds the model. Its result holds `f1_before`, `f1_after`, their intervals
        and the `summary`.

    Raises:
        QarrError: An option, the model or the data is invalid, the labels are too few or from one document, or
            `out` holds another run.
        TrainingError: Training failed.
    """
    start_time, train_options = monotonic(), build_config(TrainOptions, options)
    config = TrainingConfig(seed=train_options.seed)
    examples = build_config(DatasetConfig, options).load_examples(data)
    check_labels(examples, examples.name)
    configure_process()
    device_config = select_device(train_options.device, train_options.precision)
    loader = open_model(select_model(train_options.model))
    recipe = None if train_options.plan is None else read_plan(Path(train_options.plan).expanduser(), loader.adapter)
    plan = plan_training(loader, examples, config, "train")
    labels = build_labelled_set(loader, examples, plan)
    settings: dict[str, Any] = {"data": hash_examples(examples)}
    settings |= get_model_settings(loader, device_config)
    settings |= {"time": train_options.time, "plan": recipe and asdict(recipe), "seed": config.seed}
    with open_run_directory("train", settings, train_options.out, parents={"model": loader.name}) as run:
        if not run.is_complete:
            job = TrainingJob(loader, plan, labels, device_config, run.path / _WORKING_DIRECTORY)
            if (run.path / PLAN_FILE).is_file():  # A resumed run keeps its recipe, whatever the machine's speed is now.
                recipe = read_plan(run.path, loader.adapter)
            recipe, costs = _select_recipe(job, recipe, train_options.time, start_time)
            write_plan(recipe, run.path)
            result = _train_and_save(StageRunner(job, recipe), costs, run.path)
            run.save_result(result | {"recipe": asdict(recipe), "seconds": round(monotonic() - start_time, 1)})
        shutil.rmtree(run.path / _WORKING_DIRECTORY, ignore_errors=True)
    return run.to_run()


def _select_recipe(
    job: TrainingJob, stored_recipe: Recipe | None, minutes: float | None, start_time: float
) -> tuple[Recipe, Costs]:
    """Return the first recipe that fits the remaining time, with its estimated costs."""
    recipes = [stored_recipe] if stored_recipe else list_recipes(job.base_loader.adapter)
    speed = measure_speed(job, recipes[0])
    label_count = job.labels.label_count
    default_minutes = min(_DEFAULT_MINUTES * max(label_count / _DEFAULT_LABEL_COUNT, 1), _MAX_DEFAULT_MINUTES)
    remaining_seconds = 60 * (minutes or default_minutes) - (monotonic() - start_time)
    for recipe in recipes:
        if (costs := speed.estimate_costs(job, recipe)).total_seconds <= remaining_seconds:
            break
    else:
        if not stored_recipe:
            log.warning("No recipe fits in %g min on this machine, so the fastest is used", minutes or default_minutes)
    log.info("Plan for %s labels in %s folds: %s, on %s", label_count, job.labels.fold_count, recipe, job.device_config)
    if recipe != recipes[0]:
        best_duration = format_duration(speed.estimate_costs(job, recipes[0]).total_seconds)
        log.info("The full recipe would take about %s; a larger --time allows it", best_duration)
    log.info("0%% Starting; about %s left", format_duration(costs.total_seconds))
    return recipe, costs


def _train_and_save(runner: StageRunner, costs: Costs, output_directory: Path) -> dict[str, Any]:
    """Run the stages, save the selected model with its calibration, and return the run's result."""
    loader, labels, plan = runner.job.base_loader, runner.job.labels, runner.job.plan
    progress = StageProgress(costs.total_seconds)
    with progress.track_stage("Testing the base model", costs.base_seconds) as on_progress:
        base_result = runner.evaluate_base(on_progress)
    results, fold_count = [], labels.fold_count
    for index in range(fold_count if runner.recipe.epochs else 0):
        title = f"Training fold {index + 1} of {fold_count}"
        with progress.track_stage(title, costs.fold_seconds / fold_count) as on_progress:
            results.append(runner.evaluate_fold(index, on_progress))
    base = System.from_loader(loader, base_result.outcomes)
    trained_outcomes = labels.merge_folds([result.outcomes for result in results]) if results else []
    trained = System.from_loader(loader.with_config(plan.model_config), trained_outcomes) if results else None
    selected = select_system(base, trained, labels, np.ones(len(labels.examples), bool))
    is_trained = selected.outcomes is trained_outcomes

    before = [base.predict_answer(labels, index) for index in range(labels.label_count)]
    document_indexes = labels.document_indexes[labels.is_label].tolist()
    result = summarize_training(before, predict_nested(base, trained, labels), document_indexes)
    losses = [loss for stage_result in results for loss in stage_result.losses]
    result |= {"weights_changed": is_trained}
    result |= {"model": loader.name, "data": labels.examples.name, "rows": len(plan.features), "notes": plan.issues}
    result |= {"steps": len(losses), "losses": losses}
    _save_model(runner, selected.calibration, result, output_directory)
    return {"summary": format_summary(result), **result}


def _save_model(runner: StageRunner, calibration: Calibration, result: dict[str, Any], output_directory: Path) -> None:
    loader, labels, config = runner.job.base_loader, runner.job.labels, runner.job.plan.model_config
    step_count = result["steps"] if result["weights_changed"] else 0
    stage = replace(config.history[-1], steps=step_count)
    model = loader.load_model(select_device("cpu").device)
    if result["weights_changed"]:
        load_averaged_weights(model, runner.list_weight_paths())
    else:
        config = replace(loader.config, head="none")
    config = replace(config, history=(*loader.config.history, stage), calibration=calibration)
    method = f"{labels.fold_count}-fold cross-validation by document on {labels.label_count:,} labels"
    scores = [
        CardScore(f"F1 {name} training", result[f"f1_{name}"], result[f"interval_{name}"], method, INTERVAL_LEVEL)
        for name in ("before", "after")
    ]
    loader.save_model(model, config, output_directory, scores=scores)
