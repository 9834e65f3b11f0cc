"""RoBERTa's layers on the concatenated tokens of several windows, for int8 inference on a CPU.

No token is padding, and each int8 product treats rows independently, so a window's logits don't depend on its batch.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional

type Weights = Mapping[str, torch.Tensor]


class PackedLayer(nn.Module):
    """An encoder layer with one product for queries, keys and values. `weights` has transformers' names."""

    def __init__(self, weights: Weights, hf_config: Any, prefix: str = "") -> None:
        super().__init__()
        weights = {key.removeprefix(prefix): value for key, value in weights.items()}
        self._head_count = hf_config.num_attention_heads
        self.attention_input = build_linear(weights, *(f"attention.self.{part}" for part in ("query", "key", "value")))
        self.attention_output = build_linear(weights, "attention.output.dense")
        self.attention_norm = build_layer_norm(weights, "attention.output.LayerNorm", hf_config)
        self.intermediate = build_linear(weights, "intermediate.dense")
        self.output = build_linear(weights, "output.dense")
        self.output_norm = build_layer_norm(weights, "output.LayerNorm", hf_config)

    def forward(
        self, states: torch.Tensor, attention_mask: Any = None, *_: Any, lengths: Sequence[int] = (), **__: Any
    ) -> torch.Tensor:
        """Each row of `states` has consecutive windows of `lengths` tokens, or by default one window."""
        projections = self.attention_input(states).unflatten(-1, (3, self._head_count, -1)).permute(2, 0, 3, 1, 4)
        contexts = [
            functional.scaled_dot_product_attention(query, key, value, attention_mask).transpose(1, 2).flatten(2)
            for query, key, value in projections.split(lengths or states.shape[1], dim=3)
        ]
        states = self.attention_norm(self.attention_output(torch.cat(contexts, dim=1)).add_(states))
        return self.output_norm(self.output(torch.ops.aten.gelu_(self.intermediate(states))).add_(states))


def supports_packing(hf_config: Any) -> bool:
    return hf_config.model_type == "roberta" and hf_config.hidden_act == "gelu" and not hf_config.is_decoder


def pack_layers(model: Any) -> None:
    """Replace the layers of `model` if it supports packing. Those that a `LayerCache` replaced have no weights."""
    if supports_packing(model.config):
        layers = model.base_model.encoder.layer
        for index, layer in enumerate(layers):
            if hasattr(layer, "attention"):
                layers[index] = PackedLayer(layer.state_dict(), model.config)


def is_packed(model: Any) -> bool:
    return any(isinstance(module, PackedLayer) for module in model.modules())


def compute_packed_logits(model: Any, window_inputs: Sequence[Weights]) -> list[torch.Tensor]:
    """Return the start and end logits, with shape (2, length), for each batch of one window in `window_inputs`."""
    embeddings = [
        model.base_model.embeddings(input_ids=inputs["input_ids"], token_type_ids=inputs.get("token_type_ids"))
        for inputs in window_inputs
    ]
    states, lengths = torch.cat(embeddings, dim=1), [rows.shape[1] for rows in embeddings]
    for layer in model.base_model.encoder.layer:
        states = layer(states, lengths=lengths)
    # The rounding of an fp32 product depends on its row count and alignment, so each window has its own.
    return [model.qa_outputs(rows.clone()).T for rows in states[0].split(lengths)]


def build_linear(weights: Weights, *names: str) -> nn.Linear:
    """Return a layer whose output concatenates those of the layers `names`."""
    with torch.random.fork_rng(devices=[]):  # Its random initialization must not affect later training.
        layer = nn.Linear(1, 1)
    for key in ("weight", "bias"):
        parts = [weights[f"{name}.{key}"] for name in names]
        setattr(layer, key, nn.Parameter(torch.cat(parts) if len(parts) > 1 else parts[0], requires_grad=False))
    layer.out_features, layer.in_features = layer.weight.shape
    return layer


def build_layer_norm(weights: Weights, name: str, hf_config: Any) -> nn.LayerNorm:
    layer = nn.LayerNorm(hf_config.hidden_size, hf_config.layer_norm_eps).requires_grad_(False)
    layer.load_state_dict({key: weights[f"{name}.{key}"] for key in ("weight", "bias")})
    return layer
