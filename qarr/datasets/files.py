"""Parsing JSON and JSON Lines, with a nesting limit."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from qarr.documents.files import decode_text, read_bytes
from qarr.errors import QarrError

MAX_NESTING = 100


def read_json(path: Path) -> Any:
    """Return the first value in a UTF-8 file, or None if the file is empty."""
    values = iterate_json_records(decode_text(read_bytes(path), str(path), None), str(path))
    return next((value for _, value in values), None)


def iterate_json_records(text: str, source_name: str) -> Iterator[tuple[str, Any]]:
    """Yield each top-level value with its source location, such as "line 7"."""
    # Decimals are parsed as strings, so that the answer 1.50 does not become 1.5.
    decoder = json.JSONDecoder(parse_float=str, parse_constant=lambda _: None)
    line, counted_offset, offset = 1, 0, 0
    while True:
        # Concatenating files with `cat` leaves their byte-order marks between the values.
        while offset < len(text) and text[offset] in " \t\r\n\ufeff":
            offset += 1
        if offset == len(text):
            return
        line += text.count("\n", counted_offset, offset)
        counted_offset = offset
        try:
            value, offset = decoder.raw_decode(text, offset)
        except json.JSONDecodeError as error:
            raise _build_syntax_error(error, source_name, line, is_first_value=counted_offset == 0) from None
        except RecursionError:
            raise _build_nesting_error(source_name, line) from None
        except ValueError:
            raise QarrError(f"{source_name}, line {line}: a number has too many digits. Put it in quotes.") from None
        if _is_too_deep(value):
            raise _build_nesting_error(source_name, line)
        yield f"line {line}", value


def _build_syntax_error(error: json.JSONDecodeError, source_name: str, line: int, is_first_value: bool) -> QarrError:
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    if error.lineno == line or is_first_value:
        excerpt = error.doc[error.pos : error.pos + 20].partition("\n")[0].strip()
        summary = f"broken JSON at {excerpt!r}" if excerpt else "broken JSON"
        return QarrError(f"{source_name}, line {error.lineno}, column {error.colno}: {summary} ({cause}).")
    # The parser detects a truncated row only on the following line.
    return QarrError(f"{source_name}, line {line}: broken JSON ({cause}, detected on line {error.lineno}).")


def _build_nesting_error(source_name: str, line: int) -> QarrError:
    return QarrError(f"{source_name}, line {line}: the JSON is nested deeper than the limit of {MAX_NESTING} levels.")


def _is_too_deep(value: Any) -> bool:
    containers = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_NESTING):
        children = chain.from_iterable(item.values() if type(item) is dict else item for item in containers)
        containers = [child for child in children if type(child) is dict or type(child) is list]
        if not containers:
            return False
    return True
