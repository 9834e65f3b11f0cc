"""JSON Lines files in which each record's `context` is one document."""

import io
import json
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from qarr.documents import files
from qarr.errors import QarrError

JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
RECORD_NAME = re.compile(r"(?P<path>.+\.(?:jsonl|ndjson)(?:\.gz)?)#(?P<line>\d{1,12})", re.IGNORECASE)


def read_lines(path: Path, encoding: str | None) -> dict[int, str]:
    """Return the nonblank lines by their 1-based number. The last file is cached, for access to single records."""
    with files.translate_read_errors(str(path)):
        status = path.stat()
    return _read_lines(path, encoding, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=1)
def _read_lines(path: Path, encoding: str | None, file_version: tuple[int, ...]) -> dict[int, str]:
    text = files.decode_text(files.read_bytes(path), str(path), encoding)
    lines = io.StringIO(text, newline=None)  # `splitlines` would also split at U+2028, which JSON allows in a string.
    return {number: line for number, line in enumerate(lines, 1) if line.strip()}


def parse_context(line: str, name: str) -> str:
    record = _parse_record(line, name)
    if not isinstance(context := record.get("context"), str):
        raise QarrError(f"{name}: context is missing or not a string (keys: {', '.join(record) or 'none'}).")
    return context


def has_document_records(path: Path, encoding: str | None) -> bool:
    """Return whether the first record has a `context` and no `question`, unlike labels and answer tables."""
    try:
        record = _parse_record(next(iter(read_lines(path, encoding).values()), ""), str(path))
    except QarrError:
        return True  # Loading reports the cause.
    return "context" in record and "question" not in record


def _parse_record(line: str, name: str) -> dict[str, Any]:
    try:
        # Concatenating files with `cat` leaves their byte-order marks at the start of lines.
        record = json.loads(line.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise QarrError(f"{name}: broken JSON ({getattr(error, 'msg', error)}).") from None
    if not isinstance(record, dict):
        raise QarrError(f"{name}: the record is not a JSON object.")
    return {key.lower(): value for key, value in record.items()}
