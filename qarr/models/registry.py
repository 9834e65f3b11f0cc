"""Model aliases, and what is known of the published checkpoints behind them."""

import hashlib
import logging
import os
from pathlib import Path

from qarr.errors import QarrError
from qarr.models.signatures import identify_checkpoint
from qarr.storage import RUN_FILE, read_record

log = logging.getLogger("qarr")

ModelSource = str | os.PathLike[str]

DEFAULT_READER = "deepset/roberta-base-squad2"
_DEFAULT_READER_ORIGIN = "by deepset, CC BY 4.0, RoBERTa-base trained on SQuAD 2.0"

ALIASES = {
    "roberta-squad2": DEFAULT_READER,
    "tinyroberta-squad2": "deepset/tinyroberta-squad2",
    "roberta": "FacebookAI/roberta-base",
    "bart": "facebook/bart-base",
    "t5": "google-t5/t5-base",
    "led": "allenai/led-base-16384",
    "t5-small": "google-t5/t5-small",
    "t5-v1.1": "google/t5-v1_1-base",
    "flan-t5-small": "google/flan-t5-small",
    "flan-t5-base": "google/flan-t5-base",
    "flan-t5-large": "google/flan-t5-large",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
}

_TRAINING_DATASETS = {
    "google-t5/t5-": ("SQuAD",),
    "google/flan-t5-": ("SQuAD", "DROP", "Quoref", "HotpotQA", "Natural Questions"),
}


def select_model(source: ModelSource | None) -> ModelSource:
    """Return `source`, or for None the default reader, which is named with its licence and training data."""
    if source is None:
        log.warning("Using the default reader, %s (%s)", DEFAULT_READER, _DEFAULT_READER_ORIGIN, extra={"notice": True})
    return DEFAULT_READER if source is None else source


def resolve_model(source: ModelSource) -> str:
    """Return the directory or Hub id for `source`. A directory with an alias's name is written as ./t5."""
    if isinstance(source, str) and source in ALIASES:
        return ALIASES[source]
    name = os.fspath(source)
    directory = Path(name).expanduser()
    if directory.is_dir():
        if (directory / RUN_FILE).is_file() and not read_record(directory / RUN_FILE).get("finished"):
            raise QarrError(f"{name} is an unfinished run. Repeat its command to finish it.")
        if not (directory / "config.json").is_file():
            raise QarrError(f"{name} is not a model directory: it has no config.json.")
        return str(directory)
    owner, _, repository = name.partition("/")
    if not owner.strip(".~") or not repository or "/" in repository or Path(owner).exists():
        raise QarrError(f"No model {name}. Give a directory, a Hub id (owner/name), or one of {', '.join(ALIASES)}.")
    return name


def get_training_datasets(base: str) -> tuple[str, ...]:
    """Return the QA datasets that a published checkpoint, or a local copy of it, was trained on."""
    if Path(base).is_dir():
        base = identify_checkpoint(Path(base)) or base
    if "squad" in base.casefold() and not Path(base).is_dir():  # Hub readers are named after their training data.
        return ("SQuAD",)
    return next((datasets for prefix, datasets in _TRAINING_DATASETS.items() if base.startswith(prefix)), ())


def compute_model_fingerprint(name: str) -> str:
    """Return a resolved model's identity: its Hub id, or a hash of a directory's weights and settings."""
    if not Path(name).is_dir():
        return name
    digest = hashlib.sha256()
    for path in sorted(Path(name).iterdir()):
        if path.suffix in (".safetensors", ".bin", ".json") and path.name != RUN_FILE:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]
