"""Data sets on the Hugging Face Hub, named OWNER/NAME or OWNER/NAME:CONFIG."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qarr import network
from qarr.datasets.directories import DATA_SUFFIXES
from qarr.documents.parsing import DOCUMENT_SUFFIXES
from qarr.errors import QarrError

_HUB_ID = re.compile(r"(?P<owner>\w[\w.-]*)/\w[\w.-]*(:[\w.-]+)?", re.ASCII)


def is_hub_id(source: str) -> bool:
    """Return whether `source`, which is not an existing path, is more likely a Hub id than a mistyped path."""
    match = _HUB_ID.fullmatch(source)
    has_suffix = Path(source).suffix.lower() in (*DATA_SUFFIXES, *DOCUMENT_SUFFIXES, ".gz", ".zip", ".xls")
    return match is not None and not has_suffix and not Path(match["owner"]).is_dir()


def load_hub_splits(source: str) -> Mapping[str, Any]:
    """Return the data set's splits, from the `datasets` cache if the Hub is unreachable."""
    repository, _, config = source.partition(":")
    is_reachable = _is_reachable(repository, source)
    import datasets

    was_offline = datasets.config.HF_HUB_OFFLINE
    # Unless it is offline, `datasets` retries for minutes before it reads its cache.
    datasets.config.HF_HUB_OFFLINE = was_offline or not is_reachable
    try:
        return datasets.load_dataset(repository, config or None)
    except Exception as error:  # `datasets` propagates any exception of its HTTP client and file readers.
        if not is_reachable:
            raise _build_not_found_error(source, "the Hub can't be reached to search for that name") from None
        hint = f"Choose a configuration with {repository}:CONFIG. " if "config" in str(error).lower() else ""
        raise QarrError(f"Can't load {source} from the Hub: {error}\n{hint}{network.OFFLINE_HINT}") from None
    finally:
        datasets.config.HF_HUB_OFFLINE = was_offline


def _is_reachable(repository: str, source: str) -> bool:
    from huggingface_hub import HfApi, errors
    from huggingface_hub.utils import httpx

    try:
        network.call_with_timeout(lambda: HfApi().dataset_info(repository, timeout=network.TIMEOUT_SECONDS))
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise _build_not_found_error(source, "the Hub has no data set of that name that you can read") from None
    except (httpx.HTTPError, OSError, ValueError):  # ValueError: a proxy's response that is not JSON.
        return False
    return True


def _build_not_found_error(source: str, cause: str) -> QarrError:
    return QarrError(f"{source}: no such file or directory, and {cause}.\n{network.OFFLINE_HINT}")
