"""Saving trained weights, and loading their mean (a model soup, Wortsman et al. 2022)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from qarr.errors import QarrError
from qarr.storage import write_atomically


def save_trained_weights(model: Any, path: Path) -> None:
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        torch.save({name: weight.detach() for name, weight in model.named_parameters() if weight.requires_grad}, file)


def load_averaged_weights(model: Any, paths: Sequence[Path]) -> None:
    """Replace each weight of `model` that is saved in `paths` by its mean."""
    for count, path in enumerate(paths, 1):
        try:
            weights = torch.load(path, map_location=model.device, weights_only=True)
        except (OSError, RuntimeError, EOFError):
            raise QarrError(f"{path} is missing or damaged. Delete {path.parent} and repeat the command.") from None
        for name, weight in weights.items():
            model.get_parameter(name).detach().lerp_(weight, 1 / count)
