"""The behaviour that encoder-decoder architectures share."""

from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM
from transformers.modeling_outputs import BaseModelOutput

from qarr.models.adapters.base import Tensors
from qarr.models.adapters.generative import DecoderState, GenerativeAdapter, forward_with_cache


class Seq2SeqAdapter(GenerativeAdapter):
    auto_class = AutoModelForSeq2SeqLM

    def compute_training_logits(self, model: Any, inputs: Tensors, targets: torch.Tensor) -> tuple[Any, Any]:
        shifted_ids = torch.nn.functional.pad(targets[:, :-1], (1, 0), value=self.hf_config.decoder_start_token_id)
        output = model(**inputs, decoder_input_ids=shifted_ids, use_cache=False)
        return output.logits, output.encoder_last_hidden_state[:, : inputs["input_ids"].shape[1]]

    def encode_inputs(self, model: Any, inputs: Tensors) -> torch.Tensor:
        return model.get_encoder()(**inputs).last_hidden_state[:, : inputs["input_ids"].shape[1]]

    def get_decoder_prompt(self, input_ids: list[int]) -> list[int]:
        return [self.hf_config.decoder_start_token_id]

    def compute_next_logits(self, model: Any, state: DecoderState) -> torch.Tensor:
        encoder = {"encoder_outputs": BaseModelOutput(state.encoder_states), "attention_mask": state.encoder_mask}
        decoder = {"decoder_input_ids": state.token_ids, "decoder_attention_mask": state.decoder_mask}
        return forward_with_cache(model, state, **encoder, **decoder)
