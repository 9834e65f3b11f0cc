"""The state from which an interrupted training stage resumes."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from qarr.errors import QarrError
from qarr.models.adapters.base import Tensors
from qarr.storage import write_atomically
from qarr.training.distributed import DistributedState

log = logging.getLogger("qarr")


@dataclass(frozen=True)
class CheckpointConfig:
    path: Path
    interval_seconds: float


def save_checkpoint(path: Path, weights: Tensors, optimizer: Any, losses: list[float]) -> None:
    """`weights` are the trainable ones: the others are in the model that the run started from."""
    checkpoint = {"network": _use_stored_keys(weights), "optimizer": optimizer.state_dict(), "losses": losses}
    with write_atomically(path) as temporary_path:
        try:
            torch.save(checkpoint, temporary_path)
        except RuntimeError as error:  # torch reports a full disk with this type.
            raise QarrError(f"Could not write {path}, perhaps because the disk is full: {error}") from None


def load_checkpoint(
    config: CheckpointConfig | None, weights: Tensors, optimizer: Any, state: DistributedState
) -> list[float]:
    """Restore the saved state, if there is one, and return the losses of the completed steps."""
    weights = _use_stored_keys(weights)
    checkpoint = state.broadcast_object(
        _read_checkpoint(config.path, weights) if config and config.path.exists() else None
    )
    if checkpoint is None:
        return []
    for name, weight in weights.items():
        weight.detach().copy_(checkpoint["network"][name])
    optimizer.load_state_dict(checkpoint["optimizer"])
    log.info("Resuming after step %d", len(checkpoint["losses"]))
    return checkpoint["losses"]


def _read_checkpoint(path: Path, weights: Tensors) -> dict[str, Any]:
    """The file must hold a finite tensor of the right shape for each of `weights`."""
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        is_valid = {"optimizer", "losses"} <= checkpoint.keys() and all(
            checkpoint["network"][name].shape == weight.shape and checkpoint["network"][name].sum().isfinite()
            for name, weight in weights.items()
        )
    except (PermissionError, MemoryError):
        raise
    except Exception:  # The type depends on which bytes of the archive or its pickle are damaged.
        is_valid = False
    if not is_valid:
        raise QarrError(f"{path} is damaged. Delete it and repeat the command to train again from step 1.")
    return checkpoint


def _use_stored_keys(weights: Tensors) -> Tensors:
    """Checkpoint files name the model's parameters with the prefix "network."."""
    return {re.sub(r"^model\.", "network.", name): weight for name, weight in weights.items()}
