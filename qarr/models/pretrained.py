"""Reading transformers checkpoints from a directory, the Hub or its cache, with errors that name the file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import get_session, hf_hub_url
from transformers import AutoTokenizer
from transformers.utils import cached_file, logging

from qarr.errors import QarrError
from qarr.models import validation
from qarr.network import call_with_timeout


def load_pretrained(
    auto_class: Any, name: str, dtype: torch.dtype, local_files_only: bool, option: str = "--model"
) -> tuple[Any, list[str]]:
    """Return the validated model, and the sorted keys that its weight files lack. Errors refer to `option`."""
    # For a Hub checkpoint with only .bin weights, transformers would also download a conversion in the background.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    with validation.translate_load_errors(name, validation.MODEL_FILES, option), suppress_output():
        model, report = auto_class.from_pretrained(
            name, dtype=dtype, output_loading_info=True, ignore_mismatched_sizes=True, local_files_only=local_files_only
        )
    validation.check_loading_report(name, model, report)
    validation.check_finite_weights(name, validation.describe_weight_files(name), model)
    return model, sorted(report["missing_keys"])


def load_tokenizer(name: str, local_files_only: bool, option: str = "--model") -> Any:
    with validation.translate_load_errors(name, validation.TOKENIZER_FILES, option), suppress_output():
        tokenizer = AutoTokenizer.from_pretrained(name, local_files_only=local_files_only)
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise QarrError(f"{name} has no tokenizer files. Save the tokenizer in the same directory as the model.")
    return tokenizer


def find_model_file(name: str, file_name: str, local_files_only: bool) -> str | None:
    options = {"_raise_exceptions_for_missing_entries": False, "_raise_exceptions_for_connection_errors": False}
    return cached_file(name, file_name, local_files_only=local_files_only, **options)


def get_hub_revision(name: str) -> str | None:
    """Return the commit hash of the downloaded Hub model `name`, or None for a directory."""
    path = None if Path(name).is_dir() else find_model_file(name, "config.json", local_files_only=True)
    return path and Path(path).parent.name


def is_offline(name: str) -> bool:
    """Return whether `name` must be read from disk. transformers retries each file for 30 s before using its cache."""
    try:
        return (
            Path(name).is_dir()
            or call_with_timeout(lambda: get_session().head(hf_hub_url(name, "config.json"))) is None
        )
    except Exception:  # The Hub's HTTP client, and so its exceptions, differ between versions.
        return True


@contextmanager
def suppress_output() -> Iterator[None]:
    """Hide transformers' progress bars for weights, and its warnings about what qarr patches or validates."""
    hook = logging.set_tqdm_hook(lambda factory, args, options: factory(*args, **{**options, "disable": True}))
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)
