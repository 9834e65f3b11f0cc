"""Load the TOML file of published figures that the paper table shows beside the measured ones."""

import logging
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qarr.errors import QarrError

log = logging.getLogger("qarr")

_KEYS = ("name", "source", "f1")
_F1_EXAMPLE = 'as in f1."dev.jsonl" = { 16 = 81.7, 128 = 84.5 }'


@dataclass(frozen=True)
class PublishedRow:
    name: str
    source: str
    scores: dict[str, dict[int | None, float]]  # F1 by test set name and shot count. None is "as evaluated".
    location: str


def load_published_rows(path: Path) -> list[PublishedRow]:
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise QarrError(f"Could not read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise QarrError(f"{path} is not a UTF-8 TOML file of published figures: {error}.") from None
    tables = document.pop("row", None)
    if document or not (tables and isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise QarrError(f"{path} must hold only [[row]] tables, each with the keys {', '.join(_KEYS)}.")
    rows: dict[tuple[str, str], PublishedRow] = {}
    for number, table in enumerate(tables, 1):
        row = _parse_row(table, f"{path}, row {number}")
        if rows.setdefault((row.name, row.source), row) is not row:
            raise QarrError(
                f"{row.location}: an earlier row has the same name and source. Put their figures in one row."
            )
    return list(rows.values())


def _parse_row(table: dict[str, Any], location: str) -> PublishedRow:
    if unknown_keys := table.keys() - {*_KEYS}:
        raise QarrError(f"{location}: unknown key {min(unknown_keys)!r}. Expected {', '.join(_KEYS)}.")
    for key in ("name", "source"):
        if not (isinstance(table.get(key), str) and table[key].strip()):
            raise QarrError(f"{location}: {key} is required, and must be a non-empty string.")
    if not (isinstance(table.get("f1"), dict) and table["f1"]):
        raise QarrError(f"{location}: f1 is required, and must name a test set, {_F1_EXAMPLE}.")
    scores = {test: _parse_scores(value, f"{location}, test set {test!r}") for test, value in table["f1"].items()}
    return PublishedRow(table["name"].strip(), table["source"].strip(), scores, location)


def _parse_scores(value: Any, location: str) -> dict[int | None, float]:
    """Parse a table of F1 by shot count, or one number, which has no shot count."""
    scores: dict[int | None, float] = {}
    for key, f1 in value.items() if isinstance(value, dict) and value else [(None, value)]:
        if key is not None and not key.isdecimal():
            raise QarrError(f"{location}: {key!r} is not a shot count. Quote a name that has a dot, {_F1_EXAMPLE}.")
        if type(f1) not in (int, float) or not 0 <= f1 <= 100:
            raise QarrError(f"{location}: F1 must be a number from 0 to 100, got {f1!r}.")
        scores[None if key is None else int(key)] = float(f1)
    if max(scores.values()) <= 1:
        log.warning("%s: no F1 is above 1, but the table's scale is 0 to 100", location)
    return scores
