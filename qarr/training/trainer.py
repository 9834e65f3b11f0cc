"""The training loop."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from inspect import signature
from itertools import islice
from time import monotonic
from typing import Any

import torch
from torch.nn.parallel import DistributedDataParallel

from qarr.errors import TrainingError
from qarr.models.adapters.base import Tensors
from qarr.models.optimization.cpu_kernels import create_training_kernels
from qarr.training.checkpoints import CheckpointConfig, load_checkpoint, save_checkpoint
from qarr.training.collator import LossWeights
from qarr.training.config import NEW_LAYERS_LEARNING_RATE, TrainingConfig
from qarr.training.cuda_graphs import CudaGraphRunner, is_graph_capture_useful
from qarr.training.distributed import SINGLE_PROCESS, DistributedState
from qarr.training.features import TrainingFeature
from qarr.training.lora import apply_lora
from qarr.training.loss import TrainingModule
from qarr.training.sampler import sample_batches

_WARMUP_FRACTION, _DECAY_FRACTION = 0.1, 0.3
_WEIGHT_DECAY, _MAX_GRADIENT_NORM = 0.01, 1.0


def run_training_loop(
    module: TrainingModule,
    features: Sequence[TrainingFeature],
    step_count: int,
    config: TrainingConfig,
    state: DistributedState = SINGLE_PROCESS,
    checkpoint: CheckpointConfig | None = None,
    on_step: Callable[[list[float]], None] = lambda losses: None,
) -> tuple[list[float], int]:
    """Train `module` in place. Return the loss of each step, and the number of trained parameters."""
    module.train(config.dropout)
    torch.manual_seed(config.seed)
    with apply_lora(module.model, module.adapter) if config.lora else nullcontext():
        for layer in filter(None, (module.model.get_input_embeddings(), module.model.get_output_embeddings())):
            layer.weight.requires_grad_(config.train_embeddings)
        weights = {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
        parameter_count = sum(weight.numel() for weight in weights.values())
        optimizer = _create_optimizer(weights, config.get_learning_rate(module.adapter.learning_rate))
        losses = load_checkpoint(checkpoint, weights, optimizer, state)
        accumulator = _GradientAccumulator(module, features, config, state)
        remark = ", in CUDA graphs" if accumulator.graph_runner else ""
        module.device_config.log_once(f"{parameter_count:,} trainable parameters{remark}")

        batches = sample_batches([len(feature.window) for feature in features], config.rows_per_step, config.seed)
        save_time = monotonic()
        for step, indexes in islice(enumerate(batches), len(losses), step_count):
            if config.dropout or config.lora:  # A resumed run must get the same dropout masks.
                torch.manual_seed((config.seed * 1_000_003 + step * state.size + state.rank) % 2**32)
            warmup, decay = (
                (step + 1) / (_WARMUP_FRACTION * step_count),
                (step_count - step) / (_DECAY_FRACTION * step_count),
            )
            for group in optimizer.param_groups:
                group["lr"] = group["peak"] * min(1.0, warmup, decay)
            loss = accumulator.compute_gradients([features[index] for index in indexes])
            if not math.isfinite(loss + torch.nn.utils.clip_grad_norm_(weights.values(), _MAX_GRADIENT_NORM)):
                message = f"The loss or its gradient is not finite at step {step + 1}. Lower --learning-rate."
                if checkpoint and checkpoint.path.exists():
                    message += f" The last good checkpoint is {checkpoint.path}."
                raise TrainingError(message)
            losses.append(float(loss))
            optimizer.step()
            optimizer.zero_grad(set_to_none=not accumulator.graph_runner)
            if checkpoint and step + 1 < step_count and monotonic() - save_time >= checkpoint.interval_seconds:
                save_checkpoint(checkpoint.path, weights, optimizer, losses)
                save_time = monotonic()
            on_step(losses)
        optimizer.zero_grad()
    module.eval()
    return losses, parameter_count


def _create_optimizer(weights: Tensors, learning_rate: float) -> Any:
    groups = [
        {"params": [weight for name, weight in weights.items() if name.startswith(prefix)], "peak": peak}
        for prefix, peak in (("model.", learning_rate), ("head.", max(learning_rate, NEW_LAYERS_LEARNING_RATE)))
    ]
    return torch.optim.AdamW(groups, weight_decay=_WEIGHT_DECAY, fused=True)


def _wrap_distributed(module: TrainingModule) -> Any:
    """Buffers are not synchronized in forward passes, because the processes run different numbers of them."""
    has_option = "forward_sync_buffers" in signature(DistributedDataParallel).parameters  # Not in older CUDA builds.
    return DistributedDataParallel(module, **{"forward_sync_buffers" if has_option else "broadcast_buffers": False})


class _GradientAccumulator:
    """Computes the gradient of one step in micro-batches, which are distributed among the processes."""

    def __init__(
        self,
        module: TrainingModule,
        features: Sequence[TrainingFeature],
        config: TrainingConfig,
        state: DistributedState,
    ) -> None:
        self._module, self._config, self._state, device = module, config, state, module.device_config.device
        self._wrapped_module = module if state.size == 1 else _wrap_distributed(module)
        self._kernels = create_training_kernels() if device.type == "cpu" else nullcontext()
        use_graphs = state.size == 1 and is_graph_capture_useful(module.adapter, device, features, config.batch_size)
        self.graph_runner = CudaGraphRunner(self._run_pass, device) if use_graphs else None

    def compute_gradients(self, features: list[TrainingFeature]) -> torch.Tensor:
        """Return the loss of `features`."""
        state, size = self._state, self._config.batch_size
        weights = LossWeights.from_features(features, self._config.beta)
        starts = range(state.rank * size, len(features), state.size * size)
        # An epoch's last step may have no features for this process, and the others would wait for it.
        batches = [(features[start : start + size], weights) for start in starts] or [(features[:1], LossWeights())]
        loss = torch.zeros((), device=self._module.device_config.device)
        for count, (batch_features, weights) in enumerate(batches, 1):
            batch = self._module.collate_batch(batch_features, weights, size if self.graph_runner else 0)
            with self._wrapped_module.no_sync() if state.size > 1 and count < len(batches) else nullcontext():
                loss += (self.graph_runner or self._run_pass)(batch)
        return state.sum_tensor(loss)

    def _run_pass(self, batch: Tensors) -> torch.Tensor:
        with self._kernels:
            loss = self._wrapped_module(batch)
        (loss * self._state.size).backward()  # DistributedDataParallel averages gradients, and these must be summed.
        return loss.detach()
