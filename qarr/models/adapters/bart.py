"""BART reconstructs the whole target around the mask, as in its own pretraining."""

from typing import Any

import torch

from qarr.models.adapters.generative import DecoderState, TargetAffixes
from qarr.models.adapters.seq2seq import Seq2SeqAdapter


class BartAdapter(Seq2SeqAdapter):
    objectives = ("rebuild",)
    learning_rate = 2e-5

    def __init__(self, hf_config: Any, tokenizer: Any) -> None:
        super().__init__(hf_config, tokenizer)
        self.mask_id, self.start_ids = tokenizer.mask_token_id, [tokenizer.bos_token_id]

    @property
    def max_length(self) -> int:
        return self.hf_config.max_position_embeddings  # bart-base's tokenizer declares no limit.

    @property
    def max_target_length(self) -> int:
        return self.hf_config.max_position_embeddings

    def build_affixes(self, prefix: list[int], suffix: list[int], objective: str, has_mask: bool) -> TargetAffixes:
        return TargetAffixes(self.start_ids + prefix, suffix + self.end_ids, frozenset(self.end_ids))

    def compute_next_logits(self, model: Any, state: DecoderState) -> torch.Tensor:
        # The decoder takes no position ids, so a hook replaces its position embeddings for this call.
        embeddings = model.get_decoder().embed_positions
        with embeddings.register_forward_hook(lambda *_: embeddings.weight[state.position_ids + embeddings.offset]):
            return super().compute_next_logits(model, state)
