"""Parsing CSV and TSV, and finding a table's header row. Cells stay strings, so 007 is not converted to 7."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from qarr.datasets.builder import Record
from qarr.datasets.formats.columns import Columns
from qarr.errors import QarrError

Row = tuple[str, list[str]]  # A source location such as "line 7", and the row's cells.

MAX_HEADER_ROWS = 50
DELIMITERS = ",;\t|"
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_LINE_END = re.compile(r"\r+\n?")


def find_delimiter(text: str, columns: Columns) -> tuple[str, bool]:
    """Return the delimiter whose header matches the most fields, and whether it matches any."""
    lines = _LINE_END.sub("\n", text[:100_000]).split("\n")[: 2 * MAX_HEADER_ROWS]

    def score_delimiter(delimiter: str) -> tuple[int, int]:
        rows = ([cell for cell in line.split(delimiter) if cell.strip()] for line in lines)
        scores = [(len(columns.find_candidates(cells)), len(cells)) for cells in rows if cells] or [(0, 0)]
        return max(scores) if max(scores)[0] else scores[0]

    best_delimiter = max(DELIMITERS, key=score_delimiter)
    return best_delimiter, score_delimiter(best_delimiter)[0] > 0


def read_delimited_records(text: str, delimiter: str, source_name: str, columns: Columns) -> Iterator[Record]:
    # A long passage exceeds the default limit of 131,072 characters per cell.
    csv.field_size_limit(2**31 - 1)
    text = _LINE_END.sub("\n", text)
    try:
        rows = list(_parse_rows(text, delimiter, source_name))
    except QarrError:
        # TSV is often unquoted, in which case every line has the same cell count.
        lines = text.split("\n")
        rows = [(f"line {index + 1}", line.split("\t")) for index, line in enumerate(lines) if "\t" in line]
        widths = {len(cells) for _, cells in rows}
        if delimiter != "\t" or len(widths) != 1 or len(rows) != sum(map(bool, lines)):
            raise
    return apply_header(rows, source_name, columns)


def _parse_rows(text: str, delimiter: str, source_name: str) -> Iterator[Row]:
    lines = (match[0] for match in _LINE.finditer(text))
    # `csv` does not recognise a quote after a space. In other files spaces are kept, since offsets count them.
    skip_space = _has_space_after_delimiter(text, delimiter)
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=skip_space)
    line = 1
    try:
        for cells in reader:
            yield f"line {line}", cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise QarrError(
            f"{source_name}, line {line}: a quoted cell is not closed properly ({error}). "
            'Inside quotes, write a quotation mark as "".'
        ) from None


def _has_space_after_delimiter(text: str, delimiter: str) -> bool:
    first_line = next((line for line in text[:10_000].split("\n") if delimiter in line), "")
    return first_line.count(delimiter) == first_line.count(delimiter + " ") > 0


def filter_nonblank_rows(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if any(cell.strip() for cell in row[1]))


def find_header_index(leading_rows: list[Row], columns: Columns) -> int:
    """Return the index of the first row that matches the most fields. Earlier rows are titles."""
    return max(range(len(leading_rows)), key=lambda index: len(columns.find_candidates(leading_rows[index][1])))


def apply_header(
    rows: Iterable[Row], source_name: str, columns: Columns, *, allow_extra_cells: bool = False
) -> Iterator[Record]:
    """Yield each row as a dict keyed by the header. Unless `allow_extra_cells`, a longer row is an error."""
    nonblank_rows = filter_nonblank_rows(rows)
    leading_rows = list(islice(nonblank_rows, MAX_HEADER_ROWS))
    if not leading_rows:
        raise QarrError(f"{source_name} is empty.")
    header_index = find_header_index(leading_rows, columns)
    header = [cell.strip() for cell in leading_rows[header_index][1]]
    columns.resolve_fields(header, source_name)
    for location, cells in chain(leading_rows[header_index + 1 :], nonblank_rows):
        if not allow_extra_cells and any(cell.strip() for cell in cells[len(header) :]):
            raise QarrError(
                f"{source_name}, {location}: {len(cells)} cells under a header of {len(header)}. "
                "Put quotes around a cell that contains the delimiter."
            )
        # Concatenated files repeat their header.
        if any(cell.strip().lstrip("\ufeff") != name for cell, name in zip(cells, header, strict=False)):
            yield location, dict(zip(header, chain(cells, [""] * len(header)), strict=False))
