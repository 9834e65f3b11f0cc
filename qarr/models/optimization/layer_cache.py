"""Running an encoder's frozen lower layers once for each input, across epochs, folds and predictions."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import nn

from qarr.models.device import DeviceConfig
from qarr.models.loading import ModelLoader

_MAX_CACHED_INPUTS = 2048  # 1.2 GB for a base-size model and windows of 400 tokens.


class LayerCache:
    """The hidden states after the first `layer_count` layers of `model`, which it truncates in place."""

    def __init__(self, model: Any, layer_count: int, pad_id: int, device_config: DeviceConfig) -> None:
        self._encoder, self._layer_count = model.base_model, layer_count
        self._pad_id, self._device_config = pad_id, device_config
        del self._encoder.encoder.layer[layer_count:]
        self._get_states = lru_cache(_MAX_CACHED_INPUTS)(self._compute_states)

    def attach_model(self, model: Any) -> None:
        """Make `model` read the cache instead of running its lower layers. Its other weights keep their names."""
        layers, embeddings = model.base_model.encoder.layer, model.base_model.embeddings
        for index in range(self._layer_count):
            layers[index] = _SkippedLayer()
        embeddings.requires_grad_(False)
        embeddings.forward = self._look_up_batch

    def _look_up_batch(
        self, input_ids: torch.Tensor, token_type_ids: torch.Tensor | None = None, **_: Any
    ) -> torch.Tensor:
        type_ids = torch.zeros_like(input_ids) if token_type_ids is None else token_type_ids
        rows = []
        for ids, types in zip(input_ids.tolist(), type_ids.tolist(), strict=True):
            length = len(ids) - ids.count(self._pad_id)
            rows.append(
                nn.functional.pad(self._get_states(*ids[:length], *types[:length]), (0, 0, 0, len(ids) - length))
            )
        return torch.stack(rows).float()

    def _compute_states(self, *ids_and_types: int) -> torch.Tensor:
        """Each input runs alone, so that its states do not depend on its batch, or on whether the run was resumed."""
        device = self._device_config.device
        ids, types = torch.tensor(ids_and_types, device=device).view(2, 1, -1)
        with torch.no_grad(), torch.autocast(device.type, enabled=False), self._device_config.autocast():
            return self._encoder(input_ids=ids, token_type_ids=types).last_hidden_state[0].half()


class _SkippedLayer(nn.Module):
    def forward(self, hidden_states: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        return hidden_states


@dataclass(frozen=True, kw_only=True)
class CachedModelLoader(ModelLoader):
    """Loads models that share `cache`. They lack their lower layers, so they can't be saved."""

    cache: LayerCache

    def load_model(self, device: torch.device) -> Any:
        model = super().load_model(device)
        self.cache.attach_model(model)
        return model
