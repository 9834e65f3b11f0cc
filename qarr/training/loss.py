"""The training loss: the language model's plus beta times the span head's, or an encoder model's."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from qarr.models.adapters.base import Tensors
from qarr.models.batching import build_range_mask, collate_windows
from qarr.models.device import DeviceConfig
from qarr.models.span_head import SpanHead
from qarr.training.collator import LABEL_KEYS, LossWeights, collate_features
from qarr.training.features import TrainingFeature

# An encoder's loss is -log E[F1 ** _F1_EXPONENT] - _EXACT_WEIGHT * log P(an accepted answer).
_F1_EXPONENT, _EXACT_WEIGHT = 2, 0.2
_MASKED_LOGIT = -1e4


class TrainingModule(torch.nn.Module):
    """A model with its span head, if it has one."""

    def __init__(self, model: Any, head: SpanHead | None, adapter: Any, device_config: DeviceConfig) -> None:
        super().__init__()
        self.model, self.head, self.adapter, self.device_config = model, head, adapter, device_config

    def collate_batch(self, features: Sequence[TrainingFeature], weights: LossWeights, fixed_size: int = 0) -> Tensors:
        batch = collate_features(self.adapter, features, weights, tags=self.head is not None, fixed_size=fixed_size)
        return {name: tensor.to(self.device_config.device) for name, tensor in batch.items()}

    def forward(self, batch: Tensors) -> torch.Tensor:
        token_logits, tag_logits = self.compute_logits(batch)
        loss = _compute_loss(token_logits, batch["targets"].flatten()[batch["target_indexes"]], batch["target_weights"])
        return loss if tag_logits is None else loss + _compute_loss(tag_logits, batch["tags"], batch["tag_weights"])

    def compute_logits(self, batch: Tensors) -> tuple[torch.Tensor, Any]:
        """Return the logits of the tokens at `target_indexes`, and those of the tags (None without a head)."""
        inputs = {name: tensor for name, tensor in batch.items() if name not in LABEL_KEYS}
        output_layer, indexes = self.model.get_output_embeddings(), batch["target_indexes"]
        with (
            self.device_config.autocast(),
            output_layer.register_forward_pre_hook(lambda _, args: args[0].flatten(0, 1).index_select(0, indexes)),
        ):
            logits, states = self.adapter.compute_training_logits(self.model, inputs, batch["targets"])
            return logits, None if self.head is None else self.head(states, batch["question"])


class EncoderTrainingModule(TrainingModule):
    """An encoder model. Its loss gives partial credit to spans that overlap any accepted answer, as F1 does."""

    def collate_batch(self, features: Sequence[TrainingFeature], weights: LossWeights, fixed_size: int = 0) -> Tensors:
        device, windows = self.device_config.device, [feature.window for feature in features]
        batch = collate_windows(self.adapter, windows, device)
        bounds, ranges = [], []
        for feature, window in zip(features, windows, strict=True):
            null_position = self.adapter.get_null_position(len(window))
            bounds.append(torch.tensor(feature.answer_bounds or [(null_position, null_position)]))
            ranges.append(
                window.passage_positions if feature.answer_bounds else range(null_position, null_position + 1)
            )
        labels = {
            "targets": pad_sequence(bounds, batch_first=True, padding_value=-1).mT,
            "passage_mask": build_range_mask(ranges, batch["input_ids"].shape[1]),
            "target_weights": torch.tensor(weights.target),
        }
        return batch | {name: tensor.to(device) for name, tensor in labels.items()}

    def forward(self, batch: Tensors) -> torch.Tensor:
        inputs = {name: tensor for name, tensor in batch.items() if name not in LABEL_KEYS}
        with self.device_config.autocast():
            logits = self.adapter.compute_span_logits(self.model, inputs)
        # Without the mask, a row's loss would depend on the padding of its batch.
        log_probabilities = logits.masked_fill(inputs["attention_mask"][:, None] == 0, _MASKED_LOGIT).log_softmax(-1)
        targets = batch["targets"]  # With shape (batch size, 2, answer count), and -1 for padding.
        exact_scores = log_probabilities.gather(-1, targets.clamp(min=0)).masked_fill(targets < 0, _MASKED_LOGIT)
        start_scores, end_scores = log_probabilities.masked_fill(~batch["passage_mask"][:, None], _MASKED_LOGIT).unbind(
            1
        )
        log_rewards = _F1_EXPONENT * compute_span_f1(targets, logits.shape[-1]).log()
        overlap_scores = (start_scores[:, :, None] + end_scores[:, None] + log_rewards).logsumexp((1, 2))
        scores = overlap_scores + _EXACT_WEIGHT * exact_scores.sum(1).logsumexp(-1)
        return -scores.sum() * batch["target_weights"]


def compute_span_f1(targets: torch.Tensor, length: int) -> torch.Tensor:
    """Return each span's highest token F1 with a row's `targets`, indexed by row, first position and last position."""
    positions = torch.arange(length, device=targets.device)
    starts, ends = positions[:, None], positions + 1
    target_starts, target_ends = targets[:, 0, :, None, None], targets[:, 1, :, None, None] + 1
    overlaps = (torch.minimum(ends, target_ends) - torch.maximum(starts, target_starts)).clamp(min=0)
    return (2 * overlaps / ((ends - starts).clamp(min=1) + target_ends - target_starts)).amax(1)


def _compute_loss(logits: torch.Tensor, labels: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return cross_entropy(logits.flatten(0, -2).float(), labels.flatten(), reduction="none") @ weights.flatten().float()
