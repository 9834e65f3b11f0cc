"""The settings of a training stage."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from qarr.training.tracking import check_trackers
from qarr.validation import check_choice, check_range

HEADS = ("none", "baseline", "qase")
NEW_LAYERS_LEARNING_RATE = (
    1e-4  # The QASE paper's. Adapters and heads start from nothing, and learn too little at 2e-5.
)

# Few labels need a minimum step count more than they need epochs: 16 shots get 32 steps and 128 get 88.
_FINETUNING_EPOCHS, _FINETUNING_EXTRA_STEPS = 2, 24

_STORED_KEYS = (
    *("max_steps", "epochs", "batch_size", "accumulate", "learning_rate", "dropout"),
    *("train_embeddings", "head", "beta", "lora", "blend", "seed"),
)


@dataclass(frozen=True)
class MonitoringConfig:
    """The options that don't affect the trained weights: the seconds between checkpoints, and the loss trackers."""

    save_every: float = 300
    log_to: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_range("save_every", self.save_every, 0)
        check_trackers(self.log_to)


@dataclass(frozen=True)
class TrainingConfig:
    max_steps: int | None = None
    epochs: float | None = None
    batch_size: int = 4
    accumulate: int = 1
    learning_rate: float | None = None  # None takes the adapter's default.
    dropout: bool = True
    train_embeddings: bool = False
    head: str = "none"
    beta: float = 1.0  # The weight of the head's loss.
    lora: bool = False
    blend: float = 0.0  # The fraction of the initial weights in the result.
    seed: int = 42

    def __post_init__(self) -> None:
        check_range("max_steps", self.max_steps, 1)
        check_range("epochs", self.epochs, 0.001)
        check_range("batch_size", self.batch_size, 1)
        check_range("accumulate", self.accumulate, 1)
        check_range("learning_rate", self.learning_rate, 1e-9)
        check_choice("head", self.head, HEADS)
        check_range("beta", self.beta, 0)
        check_range("blend", self.blend, 0, 1)
        check_range("seed", self.seed, 0, 2**32 - 1)

    @property
    def rows_per_step(self) -> int:
        return self.batch_size * self.accumulate

    def to_record(self, default_rate: float) -> dict[str, Any]:
        """Return the run settings. These keys are stored, so they never change."""
        return {key: getattr(self, key) for key in _STORED_KEYS} | {
            "learning_rate": self.get_learning_rate(default_rate)
        }

    def get_learning_rate(self, default: float) -> float:
        return self.learning_rate or (NEW_LAYERS_LEARNING_RATE if self.lora else default)

    def compute_step_count(self, feature_count: int, *, is_pretraining: bool) -> int:
        """Apply the lower of `max_steps` and `epochs`, or with neither, the stage's default."""
        steps_per_epoch = math.ceil(feature_count / self.rows_per_step)
        limits = [self.max_steps, self.epochs and math.ceil(self.epochs * steps_per_epoch)]
        default = steps_per_epoch if is_pretraining else _FINETUNING_EPOCHS * steps_per_epoch + _FINETUNING_EXTRA_STEPS
        return min((int(limit) for limit in limits if limit), default=default)
