"""T5 and Flan-T5 fill the sentinel that stands for the mask, as in T5's own pretraining."""

from typing import Any

import torch

from qarr.models.adapters.base import Tensors
from qarr.models.adapters.generative import TargetAffixes
from qarr.models.adapters.seq2seq import Seq2SeqAdapter
from qarr.models.optimization.folded_attention import FoldedAttention
from qarr.models.registry import get_training_datasets

_MASK_PENALTY = 1e9


class T5Adapter(Seq2SeqAdapter):
    objectives = ("fill", "rebuild")
    learning_rate = 1e-4
    lora_targets = ("q", "v")

    def __init__(self, hf_config: Any, tokenizer: Any) -> None:
        super().__init__(hf_config, tokenizer)
        ids = tokenizer.convert_tokens_to_ids([f"<extra_id_{index}>" for index in range(100)])
        self._sentinel_ids = [id_ for id_ in ids if id_ not in (None, tokenizer.unk_token_id)]
        self.mask_id = self._sentinel_ids[0] if len(self._sentinel_ids) > 1 else None

    @property
    def max_length(self) -> int:
        return getattr(self.hf_config, "n_positions", 512)  # The training length: relative positions have no limit.

    @property
    def max_target_length(self) -> int:
        return max(self.max_length, 512)

    def build_affixes(self, prefix: list[int], suffix: list[int], objective: str, has_mask: bool) -> TargetAffixes:
        if has_mask and objective == "fill":
            prefix, suffix = self._sentinel_ids[:1], self._sentinel_ids[1:2]
        return TargetAffixes(prefix, suffix + self.end_ids, frozenset(self.end_ids + self._sentinel_ids))

    def compute_training_logits(self, model: Any, inputs: Tensors, targets: torch.Tensor) -> tuple[Any, Any]:
        return super().compute_training_logits(model, _use_additive_mask(inputs), targets)

    def encode_inputs(self, model: Any, inputs: Tensors) -> torch.Tensor:
        return super().encode_inputs(model, _use_additive_mask(inputs))

    def get_default_template(self, base: str) -> str:
        # The configs of the original checkpoints list the prefixes of their supervised tasks.
        if not (get_training_datasets(base) or getattr(self.hf_config, "task_specific_params", None)):
            return super().get_default_template(base)
        return "qase" if self.hf_config.is_gated_act else "t5-native"  # Flan-T5 is gated, and follows instructions.

    def patch_model(self, model: Any) -> None:
        # Flan-T5's config declares tied embeddings, and any call that ties them overwrites its output layer.
        if model.get_output_embeddings().weight is not model.get_input_embeddings().weight:
            model.config.tie_word_embeddings = False

    def prepare_quantization(self, model: Any) -> Any:
        for block in model.get_decoder().block:
            block.layer[1].EncDecAttention = FoldedAttention(block.layer[1].EncDecAttention)
        return model


def _use_additive_mask(inputs: Tensors) -> Tensors:
    """Every layer combines the mask with the position bias, and addition is much faster than selection."""
    return inputs | {"attention_mask": (inputs["attention_mask"][:, None, None] - 1) * _MASK_PENALTY}
