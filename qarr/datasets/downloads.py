"""Download, verify and cache the files of the named data sets."""

import hashlib
import logging
import os
import tempfile
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from qarr import network
from qarr.documents import files
from qarr.errors import QarrError

if TYPE_CHECKING:
    import requests

log = logging.getLogger("qarr")

# The registry entry of each split. A colon separates an archive from the path of its member.
NAMED_DATASETS = {
    "drop": {
        "train": "drop/drop_dataset.zip:drop_dataset/drop_dataset_train.json",
        "dev": "drop/drop_dataset.zip:drop_dataset/drop_dataset_dev.json",
    },
    "squad": {"train": "squad/train-v1.1.json", "dev": "squad/dev-v1.1.json"},
    "hotpotqa": {"train": "hotpotqa/train.jsonl.gz", "dev": "hotpotqa/dev.jsonl.gz"},
    "naturalquestions": {"train": "naturalquestions/train.jsonl.gz", "dev": "naturalquestions/dev.jsonl.gz"},
    "quoref": {
        "train": "quoref/quoref-train-dev-v0.1.zip:quoref-train-dev-v0.1/quoref-train-v0.1.json",
        "dev": "quoref/quoref-train-dev-v0.1.zip:quoref-train-dev-v0.1/quoref-dev-v0.1.json",
    },
    "multispanqa": {"train": "multispanqa/train.json", "dev": "multispanqa/valid.json"},
}

_READ_TIMEOUT_SECONDS = 30
_MAX_RETRIES = 5
_MAX_RETRY_DELAY_SECONDS = 60


@dataclass(frozen=True)
class RemoteFile:
    """A published file. Its checksum is "sha256:..." or, where only Git's is known, "git-blob-sha1:..."."""

    checksum: str
    url: str


@cache
def load_registry() -> dict[str, RemoteFile]:
    lines = Path(__file__).with_name("registry.txt").read_text(encoding="utf-8").splitlines()
    entries = (line.split() for line in lines if line and not line.startswith("#"))
    return {name: RemoteFile(checksum, url) for name, checksum, url in entries}


def get_cache_directory() -> Path:
    import pooch

    return Path(os.environ.get("QARR_CACHE") or pooch.os_cache("qarr")).expanduser()


def read_download(entry: str) -> bytes:
    """Return the content of the registry file or archive member that `entry` names."""
    name, _, member = entry.partition(":")
    if not member:
        return files.read_bytes(fetch_file(name))
    with zipfile.ZipFile(fetch_file(name)) as archive:
        return archive.read(member)


def fetch_file(name: str) -> Path:
    """Return the cache path of the registry file `name`, downloading it if it is missing or corrupt."""
    remote_file, path = load_registry()[name], get_cache_directory() / name
    try:
        if path.is_file() and _has_checksum(path, remote_file.checksum):
            return path
        path.parent.mkdir(parents=True, exist_ok=True)
        # Write and then rename atomically, so that no other process reads a partial file.
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as temporary_directory:
            partial_path = Path(temporary_directory) / path.name
            _download_file(name, remote_file.url, partial_path)
            if not _has_checksum(partial_path, remote_file.checksum):
                raise _build_download_error(name, remote_file.url, "its checksum does not match the registry's")
            partial_path.replace(path)
    except OSError as error:
        cause = error.strerror or error
        raise QarrError(
            f"The cache {path.parent} can't be used: {cause}. Set QARR_CACHE to another directory."
        ) from None
    return path


def _download_file(name: str, url: str, path: Path) -> None:
    import requests

    log.info("Downloading %s to %s", url, get_cache_directory() / name)
    try:
        response = _request_with_retries(url)
    except OSError:
        raise _build_download_error(name, url, "the server can't be reached") from None
    with response, path.open("wb") as file:
        if not response.ok:
            raise _build_download_error(name, url, f"the server returned status {response.status_code}")
        try:
            file.writelines(response.iter_content(2**16))
        except requests.RequestException:
            raise _build_download_error(name, url, "the connection was interrupted") from None


def _request_with_retries(url: str) -> "requests.Response":
    """Return the streaming response to a GET of `url`, retrying on status 429 and 5xx.

    The loop is not in an `HTTPAdapter`, because the timeout must cover each attempt but not the delays between them.
    """
    import requests
    from urllib3 import Retry
    from urllib3.exceptions import InvalidHeader

    retry = Retry(_MAX_RETRIES, backoff_factor=1, retry_after_max=_MAX_RETRY_DELAY_SECONDS)
    while True:
        response = network.call_with_timeout(lambda: requests.get(url, stream=True, timeout=_READ_TIMEOUT_SECONDS))
        if not retry.total or not (response.status_code == 429 or response.status_code >= 500):
            return response
        response.close()
        log.info("The server returned status %s; retrying", response.status_code)
        retry = retry.increment("GET", url, response.raw)
        try:
            retry.sleep(response.raw)
        except InvalidHeader:  # Retry-After is malformed, so use the exponential backoff.
            retry.sleep()


def _build_download_error(name: str, url: str, cause: str) -> QarrError:
    return QarrError(
        f"Can't download {name.split('/')[0]} from {url}: {cause}.\n"
        f"A copy of that file saved as {get_cache_directory() / name} will be used.\n{network.OFFLINE_HINT}"
    )


def _has_checksum(path: Path, checksum: str) -> bool:
    algorithm, _, expected = checksum.partition(":")
    hasher = hashlib.sha256() if algorithm == "sha256" else hashlib.sha1(b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hasher).hexdigest() == expected
