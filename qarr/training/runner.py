"""The one training path of `pretrain`, `finetune` and `fewshot`: load fresh weights and execute a plan."""

from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from qarr.models.adapters.encoder import EncoderAdapter
from qarr.models.device import DeviceConfig
from qarr.models.loading import ModelLoader
from qarr.storage import CHECKPOINT_FILE
from qarr.training.checkpoints import CheckpointConfig
from qarr.training.config import MonitoringConfig
from qarr.training.distributed import SINGLE_PROCESS, DistributedState
from qarr.training.loss import EncoderTrainingModule, TrainingModule
from qarr.training.planning import TrainingPlan
from qarr.training.tracking import track_losses
from qarr.training.trainer import run_training_loop

_LOSS_AVERAGING_STEPS = 10


def train_model(
    loader: ModelLoader,
    plan: TrainingPlan,
    device_config: DeviceConfig,
    output_directory: Path,
    monitoring: MonitoringConfig,
    on_step: Callable[[list[float]], None],
    state: DistributedState = SINGLE_PROCESS,
) -> tuple[TrainingModule, dict[str, Any]]:
    """Return the trained module and its training record.

    Training resumes from the checkpoint in `output_directory`, which the caller deletes after saving its results.
    `on_step` receives the losses of all completed steps.
    """
    config, device = plan.config, device_config.device
    head = loader.load_head(config.head, config.seed, device)
    module_class = EncoderTrainingModule if isinstance(loader.adapter, EncoderAdapter) else TrainingModule
    module = module_class(loader.load_model(device), head, loader.adapter, device_config)
    checkpoint = CheckpointConfig(output_directory / CHECKPOINT_FILE, monitoring.save_every)
    with track_losses(monitoring.log_to if state.is_main_process else (), output_directory) as log_losses:

        def report_step(losses: list[float]) -> None:
            log_losses(losses)
            on_step(losses)

        losses, parameter_count = run_training_loop(
            module,
            plan.features,
            plan.step_count,
            config,
            state,
            checkpoint if state.is_main_process else None,
            report_step,
        )
    if config.blend:
        _blend_weights(module.model, loader.load_model(torch.device("cpu")), config.blend)
    losses = [round(loss, 4) for loss in losses]
    return module, {"steps": plan.step_count, "trainable_parameters": parameter_count, "losses": losses}


def _blend_weights(model: Any, initial_model: Any, initial_fraction: float) -> None:
    """Interpolate between the trained and the initial weights, as WiSE-FT does (Wortsman et al. 2022)."""
    for name, weight in model.named_parameters():
        weight.detach().lerp_(initial_model.get_parameter(name).detach().to(weight.device), initial_fraction)


def format_step(losses: list[float], step_count: int) -> str:
    return f"step {len(losses):,} of {step_count:,}, loss {fmean(losses[-_LOSS_AVERAGING_STEPS:]):.3f}"
