"""LED is BART with local attention over long inputs, and global attention on selected tokens."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from qarr.models.adapters.bart import BartAdapter
from qarr.models.adapters.base import Tensors
from qarr.models.adapters.seq2seq import Seq2SeqAdapter


class LedAdapter(BartAdapter):
    lora_targets = ("q_proj", "v_proj", "query", "value")
    window_size = 4096
    supports_cuda_graphs = False  # Its attention depends on the number of global tokens.
    supports_decoder_padding = False  # Its decoder ignores the attention mask for a one-token input.
    compute_next_logits = Seq2SeqAdapter.compute_next_logits  # Without padding, the default positions are correct.

    @property
    def max_length(self) -> int:
        # The encoder pads its input to a multiple of the attention window, and the padding needs positions too.
        sizes = self.hf_config.attention_window
        size = sizes if isinstance(sizes, int) else max(sizes)
        return self.hf_config.max_encoder_position_embeddings // size * size

    @property
    def max_target_length(self) -> int:
        return self.hf_config.max_decoder_position_embeddings

    def build_extra_inputs(self, passage_positions: Sequence[range], attention_mask: torch.Tensor) -> Tensors:
        """Attention is global on the prompt, which holds the question and the mask, and not on passage or padding."""
        is_global = attention_mask.clone()
        for row, positions in enumerate(passage_positions):
            is_global[row, positions.start : positions.stop] = 0
        return {"global_attention_mask": is_global}

    def compute_training_logits(self, model: Any, inputs: Tensors, targets: torch.Tensor) -> tuple[Any, Any]:
        with _shrink_attention_window(model.get_encoder(), inputs["input_ids"].shape[1]):
            return super().compute_training_logits(model, inputs, targets)

    def encode_inputs(self, model: Any, inputs: Tensors) -> torch.Tensor:
        with _shrink_attention_window(model.get_encoder(), inputs["input_ids"].shape[1]):
            return super().encode_inputs(model, inputs)


@contextmanager
def _shrink_attention_window(encoder: Any, input_length: int) -> Iterator[None]:
    """Avoid padding a short input to a full attention window. Any window that spans the input gives equal states."""
    original_sizes = encoder.config.attention_window

    def set_window_sizes(sizes: list[int]) -> None:
        encoder.config.attention_window = sizes
        for layer, size in zip(encoder.layers, sizes, strict=True):
            layer.self_attn.longformer_self_attn.one_sided_attn_window_size = size // 2

    if 2 * input_length <= min(original_sizes):
        set_window_sizes([2 * input_length] * len(original_sizes))
    try:
        yield
    finally:
        set_window_sizes(original_sizes)
