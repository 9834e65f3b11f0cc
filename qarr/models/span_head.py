"""The span head of QASE (Ai et al. 2024), which tags each passage token as inside or outside the answer."""

import torch
from torch import nn

HEAD_FILE = "qarr-head.safetensors"
_HIDDEN_SIZE, _ATTENTION_HEADS = 512, 2


class SpanHead(nn.Module):
    """The `qase` head, or the paper's `baseline`, which has no attention. Its attribute names are stored keys."""

    def __init__(self, kind: str, input_size: int) -> None:
        super().__init__()
        self.projection = nn.Linear(input_size, _HIDDEN_SIZE)
        self.tagger = nn.Linear(_HIDDEN_SIZE, 2)
        self.attention = (
            nn.MultiheadAttention(_HIDDEN_SIZE, _ATTENTION_HEADS, batch_first=True) if kind == "qase" else None
        )

    def forward(self, states: torch.Tensor, question_positions: torch.Tensor) -> torch.Tensor:
        """Return outside and inside logits for every token. `question_positions` is padded with -1.

        Each token attends over the question, which exchanges the paper's roles: docs/qase.md gives the reason.
        """
        states = self.projection(states).relu()
        if self.attention is not None:
            keys = states.take_along_dim(question_positions.clamp(min=0)[..., None], dim=1)
            states = states + self.attention(states, keys, keys, question_positions < 0, need_weights=False)[0]
        return self.tagger(states)
