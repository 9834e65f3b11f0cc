"""The model card of a saved model: a README.md in the Hub's format that holds no training text and no local path."""

import hashlib
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from huggingface_hub import ModelCard, ModelCardData, try_to_load_from_cache

from qarr.models.adapters.encoder import EncoderAdapter
from qarr.models.config import QarrModelConfig
from qarr.models.history import TrainingStage, list_generators
from qarr.models.registry import ALIASES, DEFAULT_READER, get_training_datasets
from qarr.models.signatures import SIGNATURES, identify_checkpoint
from qarr.storage import write_atomically
from qarr.text.fingerprints import decode_fingerprint

log = logging.getLogger("qarr")

CARD_FILE = "README.md"

# By prefix of the Hub id, as the checkpoints' own cards declare.
_LICENSES = {
    DEFAULT_READER: "cc-by-4.0",
    "deepset/tinyroberta-squad2": "cc-by-4.0",
    "FacebookAI/roberta-base": "mit",
    "facebook/bart-base": "apache-2.0",
    "google-t5/t5-": "apache-2.0",
    "google/flan-t5-": "apache-2.0",
    "HuggingFaceTB/SmolLM2-": "apache-2.0",
}


@dataclass(frozen=True)
class CardScore:
    """One row of the card's scores. `method` says how it was measured, and `level` is the coverage of `interval`."""

    name: str
    value: float
    interval: tuple[float, float] | None = None
    method: str = ""
    level: float = 0.95


def write_model_card(config: QarrModelConfig, directory: Path, scores: Sequence[CardScore] = ()) -> None:
    """Write the card of the model in `directory`, unless the user has edited the existing one."""
    path = directory / CARD_FILE
    if path.is_file() and not _has_valid_checksum(path.read_bytes()):
        log.warning("%s was edited, so it is not updated", path)
        return
    content = str(_build_card(config, scores)).encode(errors="replace") + b"\n"
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content + _format_checksum(content))


def find_hub_id(base: str) -> str | None:
    """Return the Hub id of `base`, or of the checkpoint that it is a copy of. Return None for any other directory."""
    if Path(base).is_dir():
        return identify_checkpoint(Path(base))
    if base in SIGNATURES or base in ALIASES.values():
        return base
    try:  # A relative path from another working directory looks like a Hub id, but is not in the Hub's cache.
        return base if isinstance(try_to_load_from_cache(base, "config.json"), str) else None
    except ValueError:
        return None


def get_data_name(stage: TrainingStage) -> str:
    """Return the name of the stage's data without any directory. PureWindowsPath splits at both separators."""
    return PureWindowsPath(stage.data).name


def _build_card(config: QarrModelConfig, scores: Sequence[CardScore]) -> ModelCard:
    base = find_hub_id(config.base)
    license_id = next((value for prefix, value in _LICENSES.items() if base and base.startswith(prefix)), None)
    metadata = ModelCardData(
        base_model=base,
        license=license_id,
        library_name="transformers",
        pipeline_tag="question-answering",
        tags=["qarr", "extractive-qa"],
    )
    return ModelCard.from_template(
        metadata,
        template_path=str(Path(__file__).with_suffix(".md.jinja")),
        config=config,
        is_encoder=config.objective in EncoderAdapter.objectives,
        base_datasets=get_training_datasets(base) if base else (),
        generators={name: get_training_datasets(name) for name in list_generators(config.history)},
        stages=[(stage, get_data_name(stage), _count_questions(stage)) for stage in config.history],
        scores=scores,
        escape=_escape_markdown,
    )


def _count_questions(stage: TrainingStage) -> int:
    return len(stage.questions) + sum(len(decode_fingerprint(item).question_hashes) for item in stage.fingerprints)


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(text.split()))


def _format_checksum(content: bytes) -> bytes:
    return f"<!-- qarr {hashlib.sha256(content).hexdigest()[:16]} -->\n".encode()


def _has_valid_checksum(card: bytes) -> bool:
    content = card.rpartition(b"<!-- qarr ")[0]
    return card == content + _format_checksum(content)
