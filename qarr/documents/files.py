"""Reading and decoding files, with size limits."""

import gzip
import io
import logging
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from qarr.errors import QarrError

log = logging.getLogger("qarr")

MAX_BYTES = 2 * 2**30
MAX_MARKUP_BYTES = 2**28
MAX_PASSAGE_CHARACTERS = 10_000_000

_GZIP_SIGNATURE = b"\x1f\x8b"
_ESCAPE_ENCODINGS = ("iso2022_jp_2", "iso2022_jp_2004", "iso2022_jp_ext")  # Their bytes are also valid UTF-8.
_CHUNK_BYTES = 2**20
_INITIAL_READ_BYTES = 2**27
_MAX_SAMPLE_WORD_LENGTH = 20


def read_bytes(path: Path, source_name: str | None = None) -> bytes:
    """Return the content of `path`, decompressed if it is gzipped. Errors name `source_name`, by default `path`."""
    source_name = source_name or str(path)
    with translate_read_errors(source_name):
        check_size(path.stat().st_size, source_name)
        with path.open("rb") as file:
            return _read_decompressed(file, source_name)


@contextmanager
def translate_read_errors(source_name: str) -> Iterator[None]:
    """Raise QarrError in place of the errors of opening or reading a file."""
    try:
        yield
    except FileNotFoundError:
        raise QarrError(f"{source_name}: no such file or directory.") from None
    except (OSError, ValueError) as error:
        raise QarrError(f"{source_name} can't be read: {getattr(error, 'strerror', None) or error}.") from None


def read_stdin() -> bytes:
    return _read_decompressed(sys.stdin.buffer, "standard input")


def check_size(size: int, source_name: str) -> None:
    if size > MAX_BYTES:
        raise QarrError(f"{source_name} exceeds the limit of {MAX_BYTES:,} bytes uncompressed. Split it.")


def check_markup_size(size: int, source_name: str) -> None:
    if size > MAX_MARKUP_BYTES:
        raise QarrError(f"{source_name}: the text and markup exceed the limit of {MAX_MARKUP_BYTES:,} bytes. Split it.")


def check_length(length: int, source_name: str) -> None:
    if length > (limit := MAX_PASSAGE_CHARACTERS):
        raise QarrError(
            f"{source_name}: the text reaches {length:,} characters, over the limit of {limit:,}. Split it."
        )


def _read_decompressed(file: BinaryIO, source_name: str) -> bytes:
    content = _read_within_limit(file, source_name)
    if not content.startswith(_GZIP_SIGNATURE):
        return content
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as gzip_file:
            prefix = gzip_file.read(_INITIAL_READ_BYTES)
            # Measure the remainder without storing it, so that a decompression bomb cannot exhaust the memory.
            check_size(len(prefix), source_name)
            while gzip_file.read(_CHUNK_BYTES):
                check_size(gzip_file.tell(), source_name)
            if (size := gzip_file.tell()) == len(prefix):
                return prefix
            gzip_file.seek(0)
            return gzip_file.read(size)
    except (OSError, EOFError, zlib.error) as error:
        raise QarrError(f"{source_name} is a damaged or incomplete gzip file: {error}.") from None


def _read_within_limit(file: BinaryIO, source_name: str) -> bytes:
    content = io.BytesIO()
    while chunk := file.read(_CHUNK_BYTES):
        content.write(chunk)
        check_size(content.tell(), source_name)
    return content.getvalue()


def check_encoding(encoding: str | None, option: str = "--encoding") -> None:
    try:
        "".encode(encoding or "utf-8")
    except (LookupError, ValueError):
        raise QarrError(f"{option} {encoding} is not a known text encoding. Try cp1252 or utf-16.") from None


def decode_text(content: bytes, source_name: str, encoding: str | None, option: str = "--encoding") -> str:
    """Decode `content` as `encoding`, or as detected, and remove its byte-order mark. Messages suggest `option`."""
    check_encoding(encoding, option)
    codec = encoding or _detect_encoding(content)
    hint = f"If the file is text, name its encoding with {option}, such as cp1252 or utf-16."
    try:
        text = content.decode(codec)
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise QarrError(f"{source_name}, line {line}: this is not {codec} text. {hint}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise QarrError(f"{source_name}, line {line}: a NUL byte: the file is binary or corrupt. {hint}")
    if not (encoding or codec.lower().startswith("utf") or content.isascii()):
        # UTF-8 with one corrupt byte is read in this way too. The sample shows that, as "cafÃ©".
        sample = " ".join(islice((word[:_MAX_SAMPLE_WORD_LENGTH] for word in text.split() if not word.isascii()), 3))
        _log_once(
            f"{source_name} is not UTF-8, and is read as {codec}: {sample!r}. If that is garbled, give {option} with "
            "the right encoding, or with utf-8 to find the line of a corrupt byte."
        )
    return text.removeprefix("\ufeff")


@lru_cache(maxsize=16)
def _log_once(message: str) -> None:
    """A command may decode a file several times."""
    log.info("%s", message)


def _detect_encoding(content: bytes) -> str:
    import chardet  # Deferred, because it slows the start-up of every command.

    # All bytes are examined, because the first non-ASCII character may be anywhere.
    result = chardet.detect(
        content,
        max_bytes=len(content) or 1,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=_ESCAPE_ENCODINGS,
        prefer_superset=True,
    )
    return result["encoding"] or "UTF-8"  # chardet names no encoding if there are many control characters.


def get_suffix(path: str | Path) -> str:
    """Return the lowercase suffix of `path`, ignoring a final .gz."""
    return os.path.splitext(str(path).lower().removesuffix(".gz"))[1]  # noqa: PTH122 - pathlib's is far slower.
