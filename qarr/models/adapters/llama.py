"""Decoder-only models, such as Llama, Alpaca and SmolLM2, generate the target after the input."""

from functools import cached_property
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from qarr.models.adapters.base import Tensors
from qarr.models.adapters.generative import DecoderState, GenerativeAdapter, TargetAffixes, forward_with_cache


class LlamaAdapter(GenerativeAdapter):
    auto_class = AutoModelForCausalLM
    objectives = ("continue",)
    learning_rate = 2e-5
    window_size = 1024
    preserves_layout = True
    is_decoder_only = True
    supports_int8 = False  # Outlier activations are thousands of times the rest, which would quantize to zero.

    def __init__(self, hf_config: Any, tokenizer: Any) -> None:
        super().__init__(hf_config, tokenizer)
        # Llama 2's tokenizer starts every text with this token, and SmolLM2's doesn't.
        self.start_ids = [id_ for id_ in tokenizer("a").input_ids[:1] if id_ == tokenizer.bos_token_id]
        # Few of them have a padding token. Padding is masked by position, so the end token is still trained.
        self.pad_id, self.end_ids = tokenizer.eos_token_id, []

    @property
    def max_length(self) -> int:
        return self.hf_config.max_position_embeddings - self.max_target_length

    @property
    def max_target_length(self) -> int:
        return min(256, self.hf_config.max_position_embeddings // 4)

    @cached_property
    def _stop_ids(self) -> frozenset[int]:
        """An untrained model ends its answer with a newline, which Llama 3 merges with preceding punctuation."""
        texts = self.tokenizer.backend_tokenizer.decode_batch([[id_] for id_ in range(len(self.tokenizer))])
        return frozenset({self.tokenizer.eos_token_id, *(id_ for id_, text in enumerate(texts) if "\n" in text)})

    def build_affixes(self, prefix: list[int], suffix: list[int], objective: str, has_mask: bool) -> TargetAffixes:
        return TargetAffixes(prefix, [*suffix, self.tokenizer.eos_token_id], self._stop_ids)

    def get_default_template(self, base: str) -> str:
        return "qase"

    def compute_training_logits(self, model: Any, inputs: Tensors, targets: torch.Tensor) -> tuple[Any, Any]:
        ids, target_length = inputs["input_ids"], targets.shape[1]
        positions = inputs["attention_mask"].sum(1, keepdim=True) + torch.arange(target_length, device=ids.device)
        # Each target overwrites its input's padding. Causal attention never reaches the rest, so it needs no mask.
        sequences = torch.nn.functional.pad(ids, (0, target_length), value=self.pad_id).scatter(1, positions, targets)
        states = model.get_decoder()(input_ids=sequences[:, :-1], use_cache=False).last_hidden_state
        logits = model.get_output_embeddings()(states.take_along_dim(positions[..., None] - 1, dim=1))
        return logits, states[:, : ids.shape[1]]

    def encode_inputs(self, model: Any, inputs: Tensors) -> torch.Tensor:
        return torch.empty(*inputs["input_ids"].shape, 0, device=model.device)

    def get_decoder_prompt(self, input_ids: list[int]) -> list[int]:
        return input_ids

    def compute_next_logits(self, model: Any, state: DecoderState) -> torch.Tensor:
        return forward_with_cache(
            model, state, input_ids=state.token_ids, attention_mask=state.decoder_mask, position_ids=state.position_ids
        )
