"""Resolving a `--data` value: a data set name, a file, a directory, a Hub id, or rows in memory."""

import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from qarr.datasets import directories, downloads, files, hub
from qarr.datasets.builder import ExamplesBuilder
from qarr.datasets.directories import resolve_split_name
from qarr.datasets.formats import arrow, detection
from qarr.datasets.formats.detection import ParseOptions, RecordSource, enumerate_records, open_file, open_rows
from qarr.datasets.splinter import find_splinter_splits
from qarr.errors import QarrError
from qarr.resources import get_resource_directory

log = logging.getLogger("qarr")

DATASET_NAMES = (*downloads.NAMED_DATASETS, "sample")
_SAMPLE_FILES = {"train": "squad-train.json", "dev": "squad-dev.json", "drop": "drop.json"}


def find_local_path(source: Any) -> Path | None:
    """Return the existing path that `source` names, or None. A name in `DATASET_NAMES` is never a path."""
    if not isinstance(source, str | os.PathLike) or source in DATASET_NAMES:
        return None
    path = os.path.expanduser(source)  # noqa: PTH111 - unlike pathlib's, these two never raise on invalid names.
    return Path(path) if os.path.exists(path) else None  # noqa: PTH110


def open_source(source: Any, split: str, options: ParseOptions) -> RecordSource:
    if path := find_local_path(source):
        return _open_directory(path, split, options) if path.is_dir() else open_file(path, options)
    if not isinstance(source, str | os.PathLike):
        return _open_in_memory(source, split, options)
    if source in DATASET_NAMES:
        return replace(_open_named_dataset(str(source), split, options), is_named_split=True)
    if isinstance(source, str) and hub.is_hub_id(source):
        splits = hub.load_hub_splits(source)
        rows = enumerate_records(splits[resolve_split_name(split, splits, source)])
        return replace(open_rows(rows, source, "hub", options), is_published=True, is_named_split=True)
    hint = f" The known names are {', '.join(DATASET_NAMES)}." if str(source).isalnum() else ""
    raise QarrError(f"{source or repr(source)}: no such file or directory.{hint}")


def _open_named_dataset(name: str, split: str, options: ParseOptions) -> RecordSource:
    if Path(name).exists():
        log.warning("Reading the data set %s. For the local one of that name, write ./%s", name, name)
    # A named data set has a fixed format and encoding; the options may describe another file of the command.
    options = ParseOptions(options.columns)
    if name == "sample":
        path = get_resource_directory("data/samples") / _SAMPLE_FILES[resolve_split_name(split, _SAMPLE_FILES, name)]
        return replace(open_file(path, options), name=name)
    entry = downloads.NAMED_DATASETS[name][resolve_split_name(split, downloads.NAMED_DATASETS[name], name)]
    return replace(detection.open_bytes(downloads.read_download(entry), name, options), is_published=True)


def is_dataset_directory(directory: Path) -> bool:
    is_saved_dataset = any((directory / name).is_file() for name in ("state.json", "dataset_dict.json"))
    return is_saved_dataset or directories.has_splits(directory)


def _open_directory(directory: Path, split: str, options: ParseOptions) -> RecordSource:
    name = directory.resolve().name
    if (index_path := directory / "dataset_dict.json").is_file():
        builder = ExamplesBuilder(str(index_path))
        splits = builder.parse_texts(builder.get_field(files.read_json(index_path), "the file", "splits"), "splits")
        directory = directory / resolve_split_name(split, splits, str(directory))
    if index_path.is_file() or (directory / "state.json").is_file():
        record_source = open_rows(arrow.read_saved_records(directory), str(directory), "arrow", options)
        return replace(record_source, name=name, is_named_split=index_path.is_file())
    if splinter := find_splinter_splits(directory):
        largest = min(splinter.train_files, key=lambda size_and_seed: (-size_and_seed[0], size_and_seed[1]))
        available = {"train": splinter.train_files[largest], "dev": splinter.test_file}
        available = {key: path for key, path in available.items() if path}
        path = Path(str(available[resolve_split_name(split, available, str(directory))]))
        log.info("Reading %s from the Splinter directory %s.", path.name, directory)
        return replace(open_file(path, options), is_named_split=True)
    paths = directories.find_split_files(directory, split)
    if len(paths) == 1:
        return replace(open_file(paths[0], options), is_named_split=directories.has_split_in_name(paths[0], split))
    shards = [(path.name, open_file(path, options)) for path in paths]
    records = ((f"{file}, {location}", value) for file, shard in shards for location, value in shard.records)
    return RecordSource(
        str(directory), name, shards[0][1].format, records, directory=paths[0].parent, is_named_split=True
    )


def _open_in_memory(source: Any, split: str, options: ParseOptions) -> RecordSource:
    source_name = "the data"
    if isinstance(source, Mapping) and source and all(hasattr(value, "features") for value in source.values()):
        dataset = source[resolve_split_name(split, [str(name) for name in source], source_name)]
        return replace(_open_in_memory(dataset, split, options), is_named_split=True)
    if hasattr(source, "iterrows"):  # Iterating over a pandas data frame yields its column names.
        source = source.astype(object).where(source.notna(), None).to_dict("records")
    if isinstance(source, Mapping):
        return replace(detection.open_json_value(dict(source), source_name, "flat", options), name="examples")
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        raise QarrError(f"Data should be a path, a name, a dataset or a list of rows, not {type(source).__name__}.")
    if hasattr(source, "with_format"):
        source = source.with_format(None)
    return replace(open_rows(enumerate_records(source), source_name, "flat", options), name="examples")
