"""Errors that name the damaged file of a model, and checks of the weights that were loaded from it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open

from qarr.errors import QarrError

CONFIG_FILES = ("config.json",)
TOKENIZER_FILES = ("tokenizer*", "*tokens*.json", "*.model", "vocab.*", "merges.txt")
WEIGHT_FILES = ("model*.safetensors", "pytorch_model*.bin")
MODEL_FILES = (*WEIGHT_FILES, "*.index.json", "generation_config.json", *CONFIG_FILES)


@contextmanager
def translate_load_errors(name: str, patterns: Sequence[str], option: str = "--model") -> Iterator[None]:
    """Raises a QarrError for any failure in a block that reads the files of model `name` that match `patterns`."""
    try:
        yield
    except QarrError:
        raise
    except Exception as error:  # The parsers raise many types, and tokenizers raises Exception itself.
        reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        if not Path(name).is_dir():
            raise QarrError(
                f"Could not load the model {name}: {reason}. "
                f"Check its name and the network, or give {option} a local directory."
            ) from None
        paths = _find_files(name, patterns)
        file_names = ", ".join(path.name for path in [path for path in paths if not _is_parsable(path)] or paths)
        raise QarrError(f"Could not load the model {name} from {file_names or 'its files'}: {reason}.") from None


def check_loading_report(name: str, model: Any, report: Mapping[str, Any]) -> None:
    """Refuses weights that have other shapes, or more layers, than config.json declares."""
    prefix = f"{name}: config.json does not match {describe_weight_files(name)}"
    if report["mismatched_keys"]:
        key, stored_shape, expected_shape = min(report["mismatched_keys"])
        raise QarrError(f"{prefix}: {key} has shape {list(stored_shape)}, expected {list(expected_shape)}.")

    def remove_layer_index(key: str) -> str:
        return re.sub(r"\.\d+\.", ".", key.removeprefix(f"{model.base_model_prefix}."), count=1)

    # Other unexpected keys, such as those of another task's output layer, are harmless.
    expected_keys = set(map(remove_layer_index, model.state_dict()))
    if extra_keys := [key for key in report["unexpected_keys"] if remove_layer_index(key) in expected_keys]:
        raise QarrError(f"{prefix}: {min(extra_keys)} belongs to a layer that is not declared.")


def check_finite_weights(name: str, file_name: str, module: torch.nn.Module) -> None:
    for key, weight in module.named_parameters():
        if not weight.detach().sum().isfinite():  # A sum propagates NaN and infinity, and allocates no mask.
            raise QarrError(f"{name} is damaged: {key} in {file_name} is not finite. Restore the file or train again.")


def describe_weight_files(name: str) -> str:
    return ", ".join(path.name for path in _find_files(name, WEIGHT_FILES)) or "the weights"


def _find_files(name: str, patterns: Sequence[str]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(Path(name).glob(pattern))]


def _is_parsable(path: Path) -> bool:
    """False if the file is JSON or safetensors and cannot be parsed as such."""
    try:
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        elif path.suffix == ".safetensors":
            safe_open(path, "pt")
    except (OSError, ValueError, SafetensorError):
        return False
    return True
