"""Loading a RoBERTa reader for int8 inference without transformers' model classes, whose import takes over a second."""

from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from qarr.models.optimization.packed_encoder import (
    PackedLayer,
    Weights,
    build_layer_norm,
    build_linear,
    supports_packing,
)
from qarr.models.pretrained import find_model_file

_EMBEDDINGS, _LAYERS = "roberta.embeddings", "roberta.encoder.layer"
_UNUSED_PREFIXES = ("roberta.pooler.", f"{_EMBEDDINGS}.position_ids")
_UNSUPPORTED_CONFIG_KEYS = ("transformers_weights", "quantization_config", "add_cross_attention")


class PackedModel(nn.Module):
    """The attributes of `RobertaForQuestionAnswering` that `compute_packed_logits` and a `Reader` use."""

    device = torch.device("cpu")

    def __init__(self, weights: Weights, hf_config: Any) -> None:
        super().__init__()
        layers = nn.ModuleList(
            PackedLayer(weights, hf_config, f"{_LAYERS}.{index}.") for index in range(hf_config.num_hidden_layers)
        )
        self.base_model = nn.ModuleDict(
            {"embeddings": _Embeddings(weights, hf_config), "encoder": nn.ModuleDict({"layer": layers})}
        )
        self.config, self.qa_outputs = hf_config, build_linear(weights, "qa_outputs")


class _Embeddings(nn.Module):
    def __init__(self, weights: Weights, hf_config: Any) -> None:
        super().__init__()
        self._words, self._types, self._positions = (
            weights[f"{_EMBEDDINGS}.{kind}_embeddings.weight"] for kind in ("word", "token_type", "position")
        )
        self.norm = build_layer_norm(weights, f"{_EMBEDDINGS}.LayerNorm", hf_config)
        self._pad_id = hf_config.pad_token_id

    def forward(self, input_ids: torch.Tensor, token_type_ids: torch.Tensor | None) -> torch.Tensor:
        is_token = input_ids != self._pad_id
        types = self._types[0 if token_type_ids is None else token_type_ids]
        return self.norm(self._words[input_ids] + types + self._positions[is_token.cumsum(1) * is_token + self._pad_id])


def load_packed_model(name: str, hf_config: Any, local_files_only: bool) -> PackedModel | None:
    """Return None unless model.safetensors has exactly the finite weights that `hf_config` declares.

    The caller then loads the model with transformers, which reads every other layout and explains every fault.
    """
    if not supports_packing(hf_config) or any(getattr(hf_config, key, None) for key in _UNSUPPORTED_CONFIG_KEYS):
        return None
    try:
        path = find_model_file(name, "model.safetensors", local_files_only)
        if not path or find_model_file(name, "adapter_config.json", local_files_only):
            return None
        weights = {key: value.float() for key, value in load_file(path).items() if not key.startswith(_UNUSED_PREFIXES)}
    except (OSError, SafetensorError):
        return None
    is_valid = {key: value.shape for key, value in weights.items()} == _list_shapes(hf_config)
    is_valid = is_valid and hf_config.hidden_size % hf_config.num_attention_heads == 0
    is_valid = is_valid and all(value.sum().isfinite() for value in weights.values())
    return PackedModel(weights, hf_config) if is_valid else None


def _list_shapes(hf_config: Any) -> dict[str, tuple[int, ...]]:
    width, inner_width = hf_config.hidden_size, hf_config.intermediate_size
    layer_shapes = {
        **{f"attention.{name}": (width, width) for name in ("self.query", "self.key", "self.value", "output.dense")},
        "attention.output.LayerNorm": (width,),
        "intermediate.dense": (inner_width, width),
        "output.dense": (width, inner_width),
        "output.LayerNorm": (width,),
    }
    modules = {f"{_EMBEDDINGS}.LayerNorm": (width,), "qa_outputs": (2, width)} | {
        f"{_LAYERS}.{index}.{name}": shape
        for index in range(hf_config.num_hidden_layers)
        for name, shape in layer_shapes.items()
    }
    return {
        f"{_EMBEDDINGS}.word_embeddings.weight": (hf_config.vocab_size, width),
        f"{_EMBEDDINGS}.token_type_embeddings.weight": (hf_config.type_vocab_size, width),
        f"{_EMBEDDINGS}.position_embeddings.weight": (hf_config.max_position_embeddings, width),
        **{f"{name}.weight": shape for name, shape in modules.items()},
        **{f"{name}.bias": shape[:1] for name, shape in modules.items()},
    }
