"""The file formats of an answer table. Each can stream rows to a new file, and edit an existing one in memory."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from qarr.errors import QarrError
from qarr.extraction.formats import delimited, json_lines, xlsx
from qarr.extraction.formats.grid import Grid, TableRow


class TableFormat(NamedTuple):
    write_rows: Callable[[Path, Sequence[str], Iterable[TableRow]], None]
    load_grids: Callable[[Path], Iterable[Grid]]  # Each sheet of a workbook, or each delimiter's parse of a CSV file.


_FORMATS = {
    ".csv": TableFormat(delimited.write_rows, delimited.load_grids),
    ".tsv": TableFormat(partial(delimited.write_rows, delimiter="\t"), delimited.load_grids),
    ".xlsx": TableFormat(xlsx.write_rows, xlsx.load_grids),
    ".jsonl": TableFormat(json_lines.write_rows, json_lines.load_grids),
}


def get_table_format(path: Path) -> TableFormat:
    if path.suffix.lower() not in _FORMATS:
        raise QarrError(f"{path}: the name of an answer table must end in one of {', '.join(_FORMATS)}.")
    return _FORMATS[path.suffix.lower()]
