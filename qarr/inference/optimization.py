"""Converting a model's weights to the inference precision."""

from typing import Any

import torch

from qarr.models.adapters.generative import GenerativeAdapter
from qarr.models.batching import collate_windows
from qarr.models.device import DeviceConfig
from qarr.models.loading import ModelLoader
from qarr.models.optimization.packed_loading import load_packed_model
from qarr.models.optimization.quantization import quantize_model
from qarr.models.targets import TargetEncoder
from qarr.models.windows import PromptEncoder

# The calibration input of int8 quantization. It is fixed, so that no answer depends on the other questions.
_SAMPLE_QUESTION = "Who built it?"
_SAMPLE_PASSAGE = (
    "The lighthouse at Port Ellen was built in 1832 by Walter Campbell, whose estate paid £4,300 for the stone. "
    "Although two storms damaged it (the worse in March 1911), it still guides about 340 ships a year. Because the "
    'keepers had left, local schools now use the tower to teach physics, and call it "the old lamp".'
)
_SAMPLE_ANSWER_TOKENS = 16


def load_inference_model(loader: ModelLoader, device_config: DeviceConfig) -> Any:
    """Return a model for `optimize_for_inference`. A subclass of `ModelLoader` has other weights than its files."""
    model = None
    if device_config.for_inference(loader.adapter).precision == "int8" and type(loader) is ModelLoader:
        model = load_packed_model(loader.name, loader.adapter.hf_config, loader.local_files_only)
    return model or loader.load_model(device_config.device)


def optimize_for_inference(model: Any, prompt_encoder: PromptEncoder, device_config: DeviceConfig) -> None:
    """Convert `model` in place. It can't be trained or saved afterwards."""
    if device_config.precision == "bf16":  # Autocast would otherwise convert the weights at every step.
        for layer in model.modules():
            if isinstance(layer, torch.nn.Linear):
                layer.weight = torch.nn.Parameter(layer.weight.bfloat16(), requires_grad=False)
    elif device_config.precision == "int8":
        [passage] = prompt_encoder.tokenize_passages([_SAMPLE_PASSAGE]).values()
        window = prompt_encoder.split_windows(prompt_encoder.build_prompt(_SAMPLE_QUESTION), passage)[0]
        adapter, target_ids = prompt_encoder.adapter, window.passage_ids[:_SAMPLE_ANSWER_TOKENS]
        if isinstance(adapter, GenerativeAdapter):
            prefix_ids = TargetEncoder(prompt_encoder).get_affixes(_SAMPLE_QUESTION).prefix_ids
            target_ids = (prefix_ids + target_ids)[: adapter.max_target_length]
        inputs = collate_windows(adapter, [window], device_config.device)
        quantize_model(adapter.prepare_quantization(model), lambda: adapter.run_sample_pass(model, inputs, target_ids))
