"""Evaluating a span head's tags."""

from collections.abc import Sequence
from itertools import batched

import torch

from qarr.training.collator import LossWeights
from qarr.training.features import TrainingFeature
from qarr.training.loss import TrainingModule

_BATCH_SIZE = 4


@torch.inference_mode()
def compute_tag_f1(module: TrainingModule, features: Sequence[TrainingFeature]) -> float | None:
    """Return the F1, from 0 to 100, of the passage tokens tagged as inside, over the features with located answers."""
    features = sorted(
        (item for item in features if item.answer_positions is not None), key=lambda item: len(item.window)
    )
    correct_count = total_count = 0
    for batch_features in batched(features, _BATCH_SIZE):
        batch = module.collate_batch(batch_features, LossWeights())
        predicted_tags = module.compute_logits(batch)[1].argmax(-1) * batch["passage_mask"]
        correct_count += int((predicted_tags * batch["tags"]).sum())
        total_count += int((predicted_tags + batch["tags"]).sum())
    return 200 * correct_count / total_count if total_count else None
