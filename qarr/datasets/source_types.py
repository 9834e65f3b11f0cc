"""Predicates on a data source, for commands whose behaviour depends on its type."""

from collections.abc import Iterator
from typing import Any

from qarr.datasets import directories
from qarr.datasets.formats.columns import ColumnMapping, parse_columns
from qarr.datasets.passages import build_passage_options, is_document_file, read_first_row, scan_document_directory
from qarr.datasets.sources import find_local_path, open_source
from qarr.datasets.split_column import iterate_rows_with_splits
from qarr.errors import QarrError


def is_unlabelled_text(
    source: Any, *, format: str | None = None, columns: ColumnMapping = None, encoding: str | None = None
) -> bool:
    """Return whether `source` is documents, or rows with only context, id and split columns.

    Any other column may be a misnamed question column, so it makes the result False.
    """
    if (path := find_local_path(source)) is None:
        return False
    if path.is_dir():
        scan = scan_document_directory(path)
        return bool(scan and scan.document_paths)
    options = build_passage_options(format, columns, encoding)
    if is_document_file(path, options):
        return True
    first_row = read_first_row(path, options)
    fields = parse_columns(columns).find_candidates(first_row).keys()
    return "context" in fields and len(first_row) == len(fields & {"context", "id", "split"})


def has_splits(
    source: Any, *, format: str | None = None, columns: ColumnMapping = None, encoding: str | None = None
) -> bool:
    """Return whether `source` has named splits, or a `split` column with dev or test rows."""
    path = find_local_path(source)
    if path is None and isinstance(source, str | Iterator):
        return isinstance(source, str)  # An iterator cannot be read a second time.
    if path and path.is_dir() and ((path / "dataset_dict.json").is_file() or directories.has_splits(path)):
        return True
    options = build_passage_options(format, columns, encoding)
    try:
        rows = iterate_rows_with_splits(open_source(source, "train", options), options.columns)
        return any(split in ("dev", "test") for _, split in rows)
    except QarrError:
        return False  # `load_examples` reports the error.


def get_pretraining_split(source: Any, split: str | None) -> str | None:
    """Return `split`, or for the bundled sample "drop", which shares no passage with its few-shot splits."""
    return split or ("drop" if isinstance(source, str) and source == "sample" else None)
