"""Stored passage indexes, by content hash. Any failure to read or write one is a cache miss."""

import hashlib
import logging
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from qarr.documents import cache
from qarr.retrieval.index import PassageIndex
from qarr.storage import sync_paths

log = logging.getLogger("qarr")

_INDEX_VERSION = 1  # Increment it with any change to passage boundaries, terms or scores.
_MAX_STORED_INDEXES = 4


def open_passage_index(texts: Sequence[str]) -> PassageIndex:
    """Load the stored index of `texts`, or build and store it."""
    directory = _find_index_directory(texts)
    if directory:
        with suppress(OSError, ValueError, TypeError, EOFError):
            os.utime(directory)  # The least recently used index is evicted first.
            return PassageIndex.from_directory(directory)
    log.info("Indexing %s documents", f"{len(texts):,}")
    index = PassageIndex.from_texts(texts)
    if directory:
        with suppress(OSError):
            _store_index(index, directory)
    return index


def _find_index_directory(texts: Sequence[str]) -> Path | None:
    """An index reveals its texts' words, so it shares the permissions, opt-out and deletion of the text cache."""
    with suppress(OSError):
        if parent := cache.find_private_directory():
            digest = hashlib.sha256(repr((_INDEX_VERSION, list(map(len, texts)))).encode())
            for text in texts:
                digest.update(text.encode(errors="surrogatepass"))
            return parent / "passage-indexes" / digest.hexdigest()
    return None


def _store_index(index: PassageIndex, directory: Path) -> None:
    directory.parent.mkdir(exist_ok=True)
    shutil.rmtree(directory, ignore_errors=True)  # It exists only if it is damaged, or another process just stored it.
    paths = sorted(directory.parent.iterdir(), key=lambda path: -path.stat().st_mtime_ns)
    for path in paths[_MAX_STORED_INDEXES - 1 :]:
        shutil.rmtree(path, ignore_errors=True)
    with TemporaryDirectory(".partial", dir=directory.parent) as name:
        index.save_files(temporary_directory := Path(name, "index"))
        sync_paths(*temporary_directory.iterdir())
        temporary_directory.rename(directory)
