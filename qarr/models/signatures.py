"""Identification of a model directory as a copy of a published checkpoint, from a few of its stored weights."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from safetensors import safe_open

_VALUE_COUNT = 6
_RELATIVE_TOLERANCE = 0.01  # Conversion to bf16 changes a value by at most 0.4%.


@dataclass(frozen=True)
class Signature:
    """The first values of a matrix that distinguishes a checkpoint from the one that it was initialised from."""

    tensor_name: str
    values: tuple[float, ...]


# qarr freezes embeddings by default, so these also match a model that was fine-tuned from the checkpoint.
SIGNATURES = {
    "google-t5/t5-small": Signature("shared.weight", (-2.0156, 0.2236, -7.0938, -0.7812, -1.6953, 1.5156)),
    "google-t5/t5-base": Signature("shared.weight", (-0.7539, 0.5977, -2.4375, 5.5625, 0.1777, -1.5234)),
    "google-t5/t5-large": Signature("shared.weight", (0.0364, -0.2363, -0.2236, -2.25, -4.1562, -4.0312)),
    "google/flan-t5-small": Signature("shared.weight", (3.0904, 0.1937, -0.2758, 0.6146, 0.0026, 0.0536)),
    "google/flan-t5-base": Signature("shared.weight", (-0.4081, 1.2728, -0.1339, 1.2564, -0.1715, -0.2235)),
    "google/flan-t5-large": Signature("shared.weight", (-0.1693, -4.5699, -0.3729, -0.1514, -0.5741, -0.0816)),
    # A reader's embeddings hardly differ from its base encoder's, so these match only an unchanged copy.
    "deepset/roberta-base-squad2": Signature(
        "qa_outputs.weight", (-0.03293, -0.02556, 0.0133, -0.02119, -0.00128, 0.01426)
    ),
    "deepset/tinyroberta-squad2": Signature(
        "qa_outputs.weight", (-0.01983, 0.00635, 0.03369, -0.00398, -0.00442, 0.05018)
    ),
}


def identify_checkpoint(model_directory: Path) -> str | None:
    """The Hub id of the checkpoint whose signature matches the weights in `model_directory`, or None."""
    paths = sorted(model_directory.glob("model*.safetensors")) or sorted(model_directory.glob("pytorch_model*.bin"))
    for path in paths:
        with suppress(Exception):  # A damaged file matches nothing. Loading its weights reports the error.
            stored = _read_first_values(path, {signature.tensor_name for signature in SIGNATURES.values()})
            for hub_id, signature in SIGNATURES.items():
                values, tolerance = (
                    stored.get(signature.tensor_name),
                    _RELATIVE_TOLERANCE * math.hypot(*signature.values),
                )
                if values and math.dist(values, signature.values) <= tolerance:
                    return hub_id
    return None


def _read_first_values(path: Path, tensor_names: set[str]) -> dict[str, list[float]]:
    """Both formats are memory-mapped, so the cost does not depend on the file size."""
    if path.suffix == ".safetensors":
        with safe_open(path, "pt") as file:
            return {name: file.get_slice(name)[0, :_VALUE_COUNT].tolist() for name in tensor_names & set(file.keys())}
    import torch

    tensors = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    return {name: tensors[name][0, :_VALUE_COUNT].tolist() for name in tensor_names & set(tensors)}
