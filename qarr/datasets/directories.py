"""Resolving a split name, and finding the split's files in a directory."""

import re
from collections.abc import Collection
from pathlib import Path

from qarr.documents.directories import scan_directory
from qarr.documents.files import get_suffix
from qarr.errors import MissingSplitError, QarrError

DATA_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet", ".xlsx")
DEV_ALIASES = ("dev", "validation", "valid", "val")
_SPLIT_NAMES = ("train", *DEV_ALIASES, "test")
_SHARD_SUFFIX = re.compile(r"-\d+-of-\d+")


def resolve_split_name(split: str, available: Collection[str], source_name: str) -> str:
    """Return the name of `split` in `available`, where the names in `DEV_ALIASES` are equivalent."""
    for name in _list_aliases(split):
        if name in available:
            return name
    raise MissingSplitError(f"{source_name} has no {split} split. Choose from {', '.join(available)} with --split.")


def find_split_files(directory: Path, split: str) -> list[Path]:
    """Return the file of `split`, or its shards. A directory's only data file needs no split in its name."""
    paths = list_data_files(directory)
    if not paths:
        skip_counts = scan_directory(directory).format_skip_counts()
        raise QarrError(
            f"{directory} contains no data file ({', '.join(DATA_SUFFIXES)}) and is not a saved dataset."
            + (f" Skipped: {skip_counts}." if skip_counts else "")
        )
    matches = [path for path in paths if has_split_in_name(path, split)]
    if not matches and len(paths) == 1 and not _split_file_name(paths[0]) & set(_SPLIT_NAMES):
        return paths
    if not matches:
        hint = f"Name one of {_format_file_names(paths)}, or use --split."
        raise MissingSplitError(f"{directory} has no file with {split} in its name. {hint}")
    if len({_SHARD_SUFFIX.split(path.name)[0] for path in matches}) > 1:
        raise QarrError(
            f"{directory} has several files for the {split} split. Name one: {_format_file_names(matches)}."
        )
    return matches


def has_split_in_name(path: Path, split: str) -> bool:
    return bool(_split_file_name(path) & set(_list_aliases(split)))


def has_splits(directory: Path) -> bool:
    return any(_split_file_name(path) & set(_SPLIT_NAMES) for path in list_data_files(directory))


def list_data_files(directory: Path) -> list[Path]:
    # A copy of a Hub repository keeps its files in data/. Excel leaves a ~$ file beside an open workbook.
    paths = [path for path in (*directory.glob("*"), *directory.glob("data/*")) if get_suffix(path) in DATA_SUFFIXES]
    return sorted(path for path in paths if path.is_file() and not path.name.startswith((".", "~$")))


def _list_aliases(split: str) -> tuple[str, ...]:
    return (split, *DEV_ALIASES) if split in DEV_ALIASES else (split,)


def _split_file_name(path: Path) -> set[str]:
    return {*re.split(r"[\W_]+", path.name.lower()), path.name.split(".")[0]}


def _format_file_names(paths: list[Path]) -> str:
    return ", ".join(path.name for path in paths[:8]) + (" and others" if len(paths) > 8 else "")
