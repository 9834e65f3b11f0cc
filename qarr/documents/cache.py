"""The cache of extracted text, by content hash. Any failure to read or write it is a cache miss."""

import hashlib
import json
import os
import shutil
import tempfile
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

from qarr.documents.document import Document
from qarr.errors import QarrError

EXTRACTOR_VERSION = 2  # Increment it with any change to the text that a parser extracts.
_LIBRARIES = {
    "pdf": ("pypdfium2", "pyspellchecker"),
    "docx": ("python-docx",),
    "html": ("chardet", "selectolax"),
    "text": ("chardet",),
}


def compute_key(content: bytes, format: str, encoding: str | None) -> str:
    digest = hashlib.sha256(repr((EXTRACTOR_VERSION, format, encoding, _get_library_versions(format))).encode())
    digest.update(content)
    return digest.hexdigest()


def read_entry(key: str, name: str) -> Document | None:
    with suppress(OSError, ValueError, TypeError, zlib.error):
        if directory := find_private_directory():
            header, _, text = zlib.decompress((directory / key).read_bytes()).partition(b"\n")
            page_offsets, scanned_pages = json.loads(header)
            return Document(name, text.decode(errors="surrogatepass"), tuple(page_offsets), tuple(scanned_pages))
    return None


def write_entry(key: str, document: Document) -> None:
    with suppress(OSError):
        if directory := find_private_directory():
            header = json.dumps([document.page_offsets, document.scanned_pages])
            entry = f"{header}\n{document.text}".encode(errors="surrogatepass")
            with tempfile.NamedTemporaryFile(dir=directory, suffix=".partial", delete_on_close=False) as file:
                # Level 0 only adds a checksum. It detects an entry that a power failure truncated, so fsync is omitted.
                file.write(zlib.compress(entry, 0))
                file.close()
                Path(file.name).replace(directory / key)


def clear_cache() -> Path:
    """Delete all extracted text, and return the directory that held it."""
    directory = _get_entry_directory()
    try:
        shutil.rmtree(directory)
    except FileNotFoundError:
        pass
    except OSError as error:
        raise QarrError(f"Could not delete {directory}: {error.strerror or error}.") from None
    return directory


def _get_entry_directory() -> Path:
    return _resolve_entry_directory(os.environ.get("QARR_CACHE"))


def find_private_directory() -> Path | None:
    """Return the directory of entries, created if missing, or None if it is disabled or other users have access."""
    if os.environ.get("QARR_TEXT_CACHE") == "0":
        return None
    directory = _get_entry_directory()
    try:
        status = directory.stat()
    except FileNotFoundError:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = directory.stat()
    return directory if os.name == "nt" or (status.st_uid == os.getuid() and not status.st_mode & 0o077) else None


@cache
def _resolve_entry_directory(cache_directory: str | None) -> Path:
    cache_directory = cache_directory or platformdirs.user_cache_dir("qarr")
    return Path(os.path.expanduser(cache_directory), "extracted-text")  # noqa: PTH111 - it never raises.


@cache
def _get_library_versions(format: str) -> list[str]:
    from importlib.metadata import version  # Deferred, because it slows the start-up of every command.

    return [version(library) for library in _LIBRARIES[format]]
