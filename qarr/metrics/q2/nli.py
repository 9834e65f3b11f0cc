"""Q²'s natural language inference (NLI) model."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification

from qarr.errors import QarrError
from qarr.metrics.q2.algorithm import CONTRADICTION, ENTAILMENT, NEUTRAL, TextPair
from qarr.metrics.q2.batched_model import BatchedModel
from qarr.models.device import DeviceConfig
from qarr.models.registry import ModelSource


class NliClassifier(BatchedModel):
    """Predicts the label of each (premise, hypothesis)."""

    def __init__(self, source: ModelSource, device_config: DeviceConfig) -> None:
        super().__init__(source, AutoModelForSequenceClassification, "--q2-nli", device_config)
        self._labels = {int(index): name.lower() for index, name in self.model.config.id2label.items()}
        if sorted(self._labels.values()) != sorted((ENTAILMENT, NEUTRAL, CONTRADICTION)):
            raise QarrError(
                f"{self.name} has the labels {', '.join(self._labels.values())}, and --q2-nli needs "
                f"{ENTAILMENT}, {NEUTRAL} and {CONTRADICTION}. If it is an NLI model, name them in its id2label."
            )

    def __call__(self, pairs: Sequence[TextPair]) -> list[str]:
        row_keys, rows = [], []
        for pair_index, (premise, hypothesis) in enumerate(pairs):
            hypothesis_budget = max(self.token_budget // 2, self.token_budget - self.count_tokens(premise))
            for segment_index, segment in enumerate(self.split_windows(hypothesis, hypothesis_budget)):
                for window in self.split_windows(premise, max(self.token_budget - self.count_tokens(segment), 1)):
                    row_keys.append((pair_index, segment_index))
                    rows.append((window, segment))
        row_labels = self.map_batches(rows, self._classify_batch, "comparing answers")
        label_sets: list[dict[int, set[str]]] = [defaultdict(set) for _ in pairs]
        for (pair_index, segment_index), label in zip(row_keys, row_labels, strict=True):
            label_sets[pair_index][segment_index].add(label)
        return [_merge_labels(labels_by_segment.values()) for labels_by_segment in label_sets]

    def _classify_batch(self, batch: Any) -> list[str]:
        # BART requires the same EOS count in every row of a batch, and a text that contains "</s>" adds one.
        eos_counts = (batch["input_ids"] == (self.tokenizer.eos_token_id or -1)).sum(1)
        label_ids = torch.zeros_like(eos_counts)
        for eos_count in eos_counts.unique():
            mask = eos_counts == eos_count
            label_ids[mask] = self.model(**{name: tensor[mask] for name, tensor in batch.items()}).logits.argmax(-1)
        return [self._labels[label_id] for label_id in label_ids.tolist()]


def _merge_labels(label_sets: Iterable[set[str]]) -> str:
    """Return ENTAILMENT if each hypothesis segment is entailed by at least one window of the premise."""
    unsupported_labels = {label for labels in label_sets if ENTAILMENT not in labels for label in labels}
    return CONTRADICTION if CONTRADICTION in unsupported_labels else NEUTRAL if unsupported_labels else ENTAILMENT
