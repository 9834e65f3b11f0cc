"""`export`: a copy of a trained model without the private records of its run."""

import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from qarr.errors import QarrError
from qarr.models.card import CARD_FILE, find_hub_id, get_data_name, write_model_card
from qarr.models.config import MODEL_CONFIG_FILE, QarrModelConfig, write_model_config
from qarr.models.loading import open_model
from qarr.models.registry import ModelSource
from qarr.models.span_head import HEAD_FILE
from qarr.models.validation import MODEL_FILES, TOKENIZER_FILES
from qarr.outputs import check_output_path
from qarr.runs.directory import read_run
from qarr.runs.records import PathLike
from qarr.validation import reject_unknown_keywords

# An allow list, because a run directory also holds its manifest, logs and any file that the user put there.
_FILE_PATTERNS = (*MODEL_FILES, *TOKENIZER_FILES, "chat_template.jinja", HEAD_FILE, CARD_FILE, "LICENSE*", "NOTICE*")
_LOCAL_BASE = "local-checkpoint"


@reject_unknown_keywords
def export(model: ModelSource, out: PathLike, *, keep_fingerprints: bool = False) -> Path:
    """Copy a trained model without its run's records, local paths or the fingerprints of its training text.

    Args:
        model: The directory of a model that qarr saved.
        out: The directory to create.
        keep_fingerprints: Keep the hashes with which `evaluate` detects trained questions. They can confirm a guess
            of the training text.

    Returns:
        The new directory, which is a model.

    Raises:
        QarrError: `model` is damaged or was not saved by qarr, or `out` exists or can't be written.
    """
    source, destination = Path(model).expanduser(), Path(out).expanduser()
    if not (source / MODEL_CONFIG_FILE).is_file():
        raise QarrError(f"{source} has no {MODEL_CONFIG_FILE}. Give the directory of a model that qarr trained.")
    check_output_path(destination, "new")
    read_run(source)  # Raises if a file of a finished run is missing or truncated.
    config = open_model(source).config
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix="qarr-", suffix=".partial", dir=destination.parent) as temporary_directory:
            (staging_directory := Path(temporary_directory, "model")).mkdir()
            for path in {path for pattern in _FILE_PATTERNS for path in source.glob(pattern) if path.is_file()}:
                shutil.copyfile(path, staging_directory / path.name)
            write_model_config(_remove_private_values(config, keep_fingerprints), staging_directory)
            if not (source / CARD_FILE).is_file():
                write_model_card(config, staging_directory)
            staging_directory.rename(destination)
    except OSError as error:
        raise QarrError(f"Could not export {source} to {destination}: {error}.") from None
    return destination


def _remove_private_values(config: QarrModelConfig, keep_fingerprints: bool) -> QarrModelConfig:
    history = [replace(stage, data=get_data_name(stage)) for stage in config.history]
    if not keep_fingerprints:
        history = [replace(stage, questions=[], passages=[], fingerprints=()) for stage in history]
    return replace(config, base=find_hub_id(config.base) or _LOCAL_BASE, history=tuple(history))
