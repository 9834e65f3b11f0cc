"""The run settings that identify a model and how it is prompted and executed."""

from typing import Any

from qarr.models.device import DeviceConfig
from qarr.models.loading import ModelLoader
from qarr.models.registry import compute_model_fingerprint


def get_model_settings(loader: ModelLoader, device_config: DeviceConfig) -> dict[str, Any]:
    config = loader.config
    return {
        "model": compute_model_fingerprint(loader.name),
        "template": config.template.to_record(),
        "objective": config.objective,
        "max_length": config.max_length,
        "max_answer_tokens": config.max_answer_tokens,
        "device": device_config.device.type,
        "precision": device_config.precision,
        "answering_precision": device_config.for_inference(loader.adapter).precision,
    }
