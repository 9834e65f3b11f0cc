"""Parsing Parquet files and saved Arrow datasets with pyarrow, which imports much faster than `datasets`."""

import io
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from qarr.datasets import files
from qarr.datasets.builder import ExamplesBuilder, Record
from qarr.documents.files import check_size
from qarr.errors import QarrError

_BATCH_SIZE = 128


def read_parquet_records(content: bytes, source_name: str) -> Iterator[Record]:
    def read_batches() -> Iterable[Any]:
        import pyarrow.parquet

        file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
        groups = (file.metadata.row_group(index) for index in range(file.num_row_groups))
        check_size(sum(group.total_byte_size for group in groups), source_name)
        return file.iter_batches(_BATCH_SIZE, use_threads=False)

    return _iterate_records(read_batches, source_name, "Parquet")


def read_saved_records(directory: Path) -> Iterator[Record]:
    """Return the rows of a directory written by `Dataset.save_to_disk`."""
    builder = ExamplesBuilder(str(directory / "state.json"))
    state = builder.check_type(files.read_json(directory / "state.json"), dict, "the file")
    names = [
        builder.check_type(builder.get_field(entry, "an item of _data_files", "filename"), str, "filename")
        for entry in builder.check_type(state.get("_data_files"), list, "_data_files")
    ]

    def read_batches() -> Iterable[Any]:
        import pyarrow

        for name in names:
            with pyarrow.OSFile(str(directory / Path(name).name)) as file:
                yield from pyarrow.ipc.open_stream(file)

    return _iterate_records(read_batches, str(directory), "a saved Arrow dataset")


def _iterate_records(read_batches: Callable[[], Iterable[Any]], source_name: str, format_name: str) -> Iterator[Record]:
    import pyarrow

    row_number = byte_count = 0
    try:
        for batch in read_batches():
            batch.validate(full=True)
            # Parquet stores a repeated passage once, so its header can understate the size by any factor.
            byte_count += batch.nbytes
            check_size(byte_count, source_name)
            for row in batch.to_pylist():
                row_number += 1
                yield f"row {row_number}", row
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise QarrError(f"{source_name} can't be read as {format_name}: {str(error).strip()}") from None
