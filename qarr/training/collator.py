"""Collating training features into tensors, with a loss weight for each label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import torch

from qarr.models.adapters.base import ModelAdapter, Tensors
from qarr.models.adapters.generative import GenerativeAdapter
from qarr.models.batching import build_range_mask, collate_windows, pad_sequences
from qarr.training.features import TrainingFeature

# The keys of a batch that are not model inputs.
LABEL_KEYS = ("targets", "target_indexes", "target_weights", "question", "passage_mask", "tags", "tag_weights")
_INPUT_WIDTH_MULTIPLE, _LABEL_WIDTH_MULTIPLE = 128, 64


@dataclass(frozen=True)
class LossWeights:
    """The weight of one label. They are computed for a whole step, so that its micro-batches add up to one batch."""

    target: float = 0.0
    outside: float = 0.0
    inside: float = 0.0

    @classmethod
    def from_features(cls, features: Sequence[TrainingFeature], beta: float) -> "LossWeights":
        """Average over target tokens or span endpoints, and over tags weighted by inverse class frequency."""
        tagged = [feature for feature in features if feature.answer_positions is not None]
        inside_count = sum(len(feature.answer_positions or ()) for feature in tagged)
        counts = (sum(len(feature.window.passage_positions) for feature in tagged) - inside_count, inside_count)
        class_count, target_count = sum(map(bool, counts)), sum(len(feature.target_ids) for feature in features)
        return cls(1 / (target_count or 2 * len(features)), *(count and beta / class_count / count for count in counts))


def collate_features(
    adapter: ModelAdapter, features: Sequence[TrainingFeature], weights: LossWeights, *, tags: bool, fixed_size: int = 0
) -> Tensors:
    """With `fixed_size`, zero-weight padding extends the batch to that many rows, and to one of a few widths."""
    is_real_row = (torch.arange(max(fixed_size, len(features))) < len(features))[:, None]
    features = [*features, *[features[0]] * (fixed_size - len(features))]
    windows, target_ids = [feature.window for feature in features], [feature.target_ids for feature in features]

    def get_width(rows: Sequence[Sequence[object]], multiple: int, max_width: int) -> int:
        return min(-(-max(map(len, rows)) // multiple) * multiple, max_width) if fixed_size else 0

    width = get_width([range(len(window)) for window in windows], _INPUT_WIDTH_MULTIPLE, adapter.max_length)
    batch = collate_windows(adapter, windows, torch.device("cpu"), width)
    width = get_width(target_ids, _LABEL_WIDTH_MULTIPLE, cast(GenerativeAdapter, adapter).max_target_length)
    batch["targets"] = pad_sequences(target_ids, adapter.pad_id, width=width)
    target_mask = build_range_mask([range(len(ids)) for ids in target_ids], batch["targets"].shape[1])
    # Padding gets no logits, unless shapes are fixed.
    batch["target_indexes"] = (target_mask | bool(fixed_size)).flatten().nonzero()[:, 0]
    batch["target_weights"] = (target_mask & is_real_row).flatten()[batch["target_indexes"]] * weights.target
    if tags:
        questions = [window.question_positions for window in windows]
        passage_mask = build_range_mask([window.passage_positions for window in windows], batch["input_ids"].shape[1])
        is_inside = torch.zeros_like(passage_mask)
        for row, feature in enumerate(features):
            is_inside[row, list(feature.answer_positions or ())] = True
        is_tagged = torch.tensor([[feature.answer_positions is not None] for feature in features]) & is_real_row
        batch["question"] = pad_sequences(
            questions, -1, width=get_width(questions, _LABEL_WIDTH_MULTIPLE, adapter.max_length)
        )
        batch["tag_weights"] = (is_tagged & passage_mask) * torch.where(is_inside, weights.inside, weights.outside)
        batch |= {"passage_mask": passage_mask, "tags": is_inside.long()}
    return batch
