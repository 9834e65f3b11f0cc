"""Encoder models, such as BERT, RoBERTa and XLM-R, score each token as the start and as the end of the answer."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoModelForQuestionAnswering
from transformers.models.auto.modeling_auto import (
    MODEL_FOR_MASKED_LM_MAPPING_NAMES,
    MODEL_FOR_QUESTION_ANSWERING_MAPPING_NAMES,
)

from qarr.models.adapters.base import ModelAdapter, Tensors
from qarr.models.optimization.packed_encoder import compute_packed_logits, is_packed, pack_layers

ENCODER_TEMPLATE = "encoder"
_DEFAULT_MAX_LENGTH = 512
_CACHEABLE_MODEL_TYPES = ("bert", "roberta", "xlm-roberta")  # Their layers pass on only hidden states.
_RESERVED_POSITIONS = 2  # RoBERTa's position ids start after the padding id.


def has_qa_head(hf_config: Any) -> bool:
    return any("ForQuestionAnswering" in name for name in hf_config.architectures or ())


def is_bare_encoder(hf_config: Any) -> bool:
    """Return whether the checkpoint is a bidirectional encoder that can be given a new QA head."""
    mappings = (MODEL_FOR_MASKED_LM_MAPPING_NAMES, MODEL_FOR_QUESTION_ANSWERING_MAPPING_NAMES)
    is_encoder = not getattr(hf_config, "is_encoder_decoder", False) and not has_qa_head(hf_config)
    return is_encoder and all(hf_config.model_type in mapping for mapping in mappings)


class EncoderAdapter(ModelAdapter):
    auto_class = AutoModelForQuestionAnswering
    objectives = ("span",)
    learning_rate = 3e-5
    lora_targets = ("query", "value", "query_proj", "value_proj", "q_lin", "v_lin", "q_proj", "v_proj", "Wqkv")
    window_overlap = 128
    max_answer_tokens = 256
    supports_cuda_graphs = False

    def __init__(self, hf_config: Any, tokenizer: Any) -> None:
        super().__init__(hf_config, tokenizer)
        self.supports_int8 = hf_config.model_type == "roberta"  # The only one whose int8 accuracy was measured.
        if hf_config.model_type in _CACHEABLE_MODEL_TYPES:
            self.cacheable_layer_count = hf_config.num_hidden_layers
        self.pad_id = tokenizer.pad_token_id or 0
        # The tokenizer's own layout of a sentence pair gives the special tokens and the token types.
        pair = tokenizer("a", "b", return_token_type_ids=True)
        first_part, second_part = ([i for i, part in enumerate(pair.sequence_ids()) if part == id_] for id_ in (0, 1))
        self.start_ids, self.end_ids = pair.input_ids[: first_part[0]], pair.input_ids[second_part[-1] + 1 :]
        self.separator_ids = pair.input_ids[first_part[-1] + 1 : second_part[0]]
        uses_types = "token_type_ids" in tokenizer.model_input_names and getattr(hf_config, "type_vocab_size", 0) > 1
        self._passage_type_id = pair.token_type_ids[second_part[0]] if uses_types else 0

    @property
    def max_length(self) -> int:
        position_count = getattr(self.hf_config, "max_position_embeddings", 0)
        if position_count < 1:  # Relative positions have no limit.
            return _DEFAULT_MAX_LENGTH
        limit = self.tokenizer.model_max_length
        return limit if limit <= position_count else position_count - _RESERVED_POSITIONS

    def get_null_position(self, input_length: int) -> int:
        """Return the position of the classification token, whose span stands for "no answer"."""
        return 0 if self.start_ids else input_length - 1

    def get_default_template(self, base: str) -> str:
        return ENCODER_TEMPLATE

    def build_extra_inputs(self, passage_positions: Sequence[range], attention_mask: torch.Tensor) -> Tensors:
        if not self._passage_type_id:
            return {}
        starts = torch.tensor([[positions.start] for positions in passage_positions])
        is_passage = torch.arange(attention_mask.shape[1]) >= starts
        return {"token_type_ids": is_passage * attention_mask * self._passage_type_id}

    def compute_span_logits(self, model: Any, inputs: Tensors) -> torch.Tensor:
        """Return the start and end logits, with shape (batch size, 2, length)."""
        output = model(**inputs)
        return torch.stack([output.start_logits, output.end_logits], dim=1).float()

    def prepare_quantization(self, model: Any) -> Any:
        pack_layers(model)
        return model.base_model  # The QA head stays in fp32.

    def run_sample_pass(self, model: Any, inputs: Tensors, answer_ids: list[int]) -> None:
        if is_packed(model):
            compute_packed_logits(model, [inputs])
        else:
            self.compute_span_logits(model, inputs)
