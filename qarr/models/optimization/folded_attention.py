"""T5's cross-attention without key and value tensors, for inference.

Computing them is a seventh of all operations and storing them is most of the memory, although an answer has few tokens.
The key matrix is applied to each query instead, and the value matrix to the attention output. BART gains nothing from
this, because its target repeats the question.
"""

from typing import Any

import torch
from torch import nn


class FoldedAttention(nn.Module):
    def __init__(self, attention: Any) -> None:
        super().__init__()
        self.q, self.o = attention.q, attention.o
        self._key = attention.k.weight.detach().unflatten(0, (attention.n_heads, -1))
        self._value = attention.v.weight.detach().unflatten(0, (attention.n_heads, -1)).transpose(1, 2)

    def forward(
        self, states: torch.Tensor, key_value_states: torch.Tensor, mask: torch.Tensor | None, **_: Any
    ) -> tuple[torch.Tensor, None, None]:
        batch_size, token_count = states.shape[:2]
        head_count, head_size, width = self._key.shape
        queries = self.q(states).view(-1, head_count, head_size).transpose(0, 1) @ self._key
        # Every head reads the same states, so the heads are treated as additional queries.
        encoder_states = key_value_states[:, None]
        attended = nn.functional.scaled_dot_product_attention(
            queries.transpose(0, 1).reshape(batch_size, 1, token_count * head_count, width),
            encoder_states,
            encoder_states,
            None if mask is None else mask[:, :, :1],
            scale=1.0,
        )
        values = attended.reshape(-1, head_count, width).transpose(0, 1) @ self._value
        return self.o(values.transpose(0, 1).reshape(batch_size, token_count, -1)), None, None
