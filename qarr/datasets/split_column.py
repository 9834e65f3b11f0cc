"""Selecting a split's rows by the `split` column."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from typing import Any

from qarr.datasets.builder import Record, find_unused_id, is_blank
from qarr.datasets.directories import DEV_ALIASES
from qarr.datasets.formats.columns import Columns
from qarr.datasets.formats.detection import NESTED_FORMATS, RecordSource
from qarr.errors import MissingSplitError, QarrError

log = logging.getLogger("qarr")

_STANDARD_SPLITS = ("train", "dev", "test")
_ALIASES = {"training": "train", "testing": "test", "development": "dev"} | dict.fromkeys(DEV_ALIASES, "dev")
# A source without a split value in these first rows is streamed instead of being held in memory.
_LOOKAHEAD_ROW_COUNT = 1000


def select_split(source: RecordSource, columns: Columns, split: str, *, is_explicit: bool) -> RecordSource:
    """Return `source` with only the rows of `split`. Unless `is_explicit`, "dev" falls back to "test"."""
    rows, source_name = iterate_rows_with_splits(source, columns), source.source_name
    first_rows = list(islice(rows, _LOOKAHEAD_ROW_COUNT))
    if not any(row_split for _, row_split in first_rows):
        if is_explicit and not source.is_named_split:
            raise MissingSplitError(
                f"{source_name} has no split column, so --split {split} selects nothing. "
                "Omit --split, or name the column with --columns split=COLUMN."
            )
        return replace(source, records=_reject_split_values(chain(first_rows, rows), source_name))

    all_rows = [*first_rows, *rows]
    row_counts = Counter(row_split for _, row_split in all_rows if row_split is not None)
    available_splits = ", ".join(sorted(filter(None, row_counts))[:10])
    split = _normalize_split(split)
    if split == "dev" and not is_explicit and "dev" not in row_counts and "test" in row_counts:
        split = "test"
    if split not in row_counts:
        if not source.is_named_split:
            if is_explicit or row_counts.keys() & _STANDARD_SPLITS:
                raise MissingSplitError(
                    f"{source_name} has no {split} split in its split column. "
                    f"Choose from {available_splits} with --split."
                )
            message = "The split column of %s has no train, dev or test value (found: %s), so all rows are read."
            log.warning(message + " Select one value with --split.", source_name, available_splits)
        return replace(source, records=[record for record, _ in all_rows])

    log.info("Reading the %s split of %s: %d of %d rows", split, source_name, row_counts[split], row_counts.total())
    if unassigned_counts := [
        f"{count:,} with {repr(name[:40]) if name else 'a blank value'}"
        for name, count in row_counts.most_common()
        if name not in (split, *_STANDARD_SPLITS)
    ]:
        log.warning("Skipped rows of %s by their split column: %s.", source_name, ", ".join(unassigned_counts[:10]))
    return replace(source, records=_filter_rows(all_rows, split, columns))


def iterate_rows_with_splits(source: RecordSource, columns: Columns) -> Iterator[tuple[Record, str | None]]:
    """Yield each record with its normalized split: "" if that is blank or absent, and None if it is no data row."""
    find_split_columns = cache(lambda names: columns.find_candidates(names).get("split", ()))
    is_nested = source.format in NESTED_FORMATS
    for location, row in source.records:
        if is_nested or not isinstance(row, dict) or row.keys() == {"header"} or all(map(is_blank, row.values())):
            yield (location, row), None
        else:
            names = find_split_columns(tuple(row))
            if len(names) > 1:
                raise QarrError(f"{source.source_name}, {location}: {len(names)} split columns. Keep one.")
            yield (location, row), _normalize_split(row[names[0]]) if names else ""


def _normalize_split(value: Any) -> str:
    name = "" if is_blank(value) else str(value).strip().casefold()
    return _ALIASES.get(name, name)


def _filter_rows(rows: Sequence[tuple[Record, str | None]], split: str, columns: Columns) -> Iterator[Record]:
    """Yield the rows of `split`. A missing id becomes the row number in the source, so that splits share no id."""
    find_id_columns = cache(lambda names: columns.find_candidates(names).get("id", ["id"]))
    data_rows = [row for (_, row), row_split in rows if row_split is not None]
    provided_ids = {str(row.get(find_id_columns(tuple(row))[0])).strip().removesuffix(".0") for row in data_rows}
    row_number = 0
    for (location, row), row_split in rows:
        row_number += row_split is not None
        if row_split is None:
            yield location, row  # The format's parser skips or rejects it.
        elif row_split == split:
            id_column = find_id_columns(tuple(row))[0]
            yield (
                location,
                {**row, id_column: find_unused_id(str(row_number), provided_ids)}
                if is_blank(row.get(id_column))
                else row,
            )


def _reject_split_values(rows: Iterable[tuple[Record, str | None]], source_name: str) -> Iterator[Record]:
    for (location, row), row_split in rows:
        if row_split:
            raise QarrError(
                f"{source_name}, {location}: split is {row_split[:40]!r}, but the first {_LOOKAHEAD_ROW_COUNT:,} "
                "rows have no split value. Give every row one."
            )
        yield location, row
