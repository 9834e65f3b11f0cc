"""Answer tables in JSON Lines, where text is neither escaped nor truncated."""

import json
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from qarr.documents.files import decode_text, read_bytes
from qarr.errors import QarrError
from qarr.extraction.formats.grid import Grid, TableRow


class JsonLinesGrid(Grid):
    """The first row holds the keys of all records."""

    def save_file(self, path: Path) -> None:
        _write_records(path, (dict(zip_longest(self.rows[0], values)) for values in self.rows[1:]))


def load_grids(path: Path) -> list[JsonLinesGrid]:
    records = []
    for line_number, line in enumerate(decode_text(read_bytes(path), str(path), None).split("\n"), 1):
        try:
            records += [{**json.loads(line)}] if line.strip() else []
        except (ValueError, TypeError, RecursionError):
            raise QarrError(f"{path}, line {line_number}: expected one JSON object.") from None
    keys = list(dict.fromkeys(key for record in records for key in record))
    return [JsonLinesGrid([keys, *([record.get(key) for key in keys] for record in records)])]


def write_rows(path: Path, header: Sequence[str], rows: Iterable[TableRow]) -> None:
    _write_records(path, ({column: row.values.get(column) for column in header} for row in rows))


def _write_records(path: Path, records: Iterable[dict[str, Any]]) -> None:
    with path.open("w", encoding="ascii", newline="") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
