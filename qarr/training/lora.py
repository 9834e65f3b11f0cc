"""LoRA through peft, with the QASE paper's settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from qarr.models.adapters.base import ModelAdapter

_RANK, _ALPHA, _DROPOUT = 8, 32, 0.05


@contextmanager
def apply_lora(model: Any, adapter: ModelAdapter) -> Iterator[None]:
    """Within the block only the LoRA weights train. They are then merged, which leaves an ordinary model."""
    from peft import LoraConfig, LoraModel

    config = LoraConfig(r=_RANK, lora_alpha=_ALPHA, lora_dropout=_DROPOUT, target_modules=list(adapter.lora_targets))
    lora_model = LoraModel(model, config, "default")
    for name, module in model.named_modules():
        if "lora_dropout" in name and isinstance(module, torch.nn.Dropout):
            module.train()  # Their own dropout is on even where the model's is off.
    if hasattr(model, "qa_outputs"):  # An encoder model's head may be new.
        model.qa_outputs.requires_grad_(True)
    yield
    lora_model.merge_and_unload()
