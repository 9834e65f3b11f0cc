"""The answer table on disk: validating it, and replacing it atomically while the user may be editing it."""

import hashlib
import logging
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic, sleep

from qarr.errors import QarrError
from qarr.extraction.formats import get_table_format
from qarr.extraction.formats.grid import MAX_HEADER_ROWS, TableRow
from qarr.extraction.merging import (
    WARNING_COLUMN,
    EditedTable,
    TableCounts,
    format_warning,
    list_columns,
    normalize_cells,
    normalize_column,
)
from qarr.extraction.rows import format_long_row, format_wide_row
from qarr.extraction.state import ExtractionState, get_state_path, open_state
from qarr.storage import sync_paths

log = logging.getLogger("qarr")

_REQUIRED_COLUMNS = ("document", "question", "answer", "confidence", "evidence")
_MIN_CHECKPOINT_SECONDS = 2.0
_MAX_CHECKPOINT_TIME_SHARE = 0.05  # A checkpoint rewrites the whole file, so its interval must grow with the file.
_WRITE_ATTEMPTS, _RETRY_SECONDS = 3, 0.5


class _ConcurrentEditError(QarrError):
    pass


class AnswerTable:
    """A file that only qarr has written is generated again from `state`, row by row. Any other is edited in memory."""

    def __init__(self, path: Path, state: ExtractionState, *, wide: bool) -> None:
        self.path, self.state, self.wide = path, state, wide
        self._format = get_table_format(path)
        self._next_checkpoint_time = 0.0
        self._last_checkpoint_error = ""

    def is_new(self) -> bool:
        """Return whether the file is missing, or is empty although qarr did not write it so."""
        if self.path.exists() and self.path.stat().st_size:
            return False
        return not (self.path.exists() and self.state.is_generated_file(_hash_file(self.path)))

    def load_edited_table(self) -> EditedTable | None:
        """Return None if the file has no content from the user. Raise QarrError if it is not an answer table."""
        if self.is_new():
            return None
        if self.state.get_setting("wide") not in (None, self.wide):
            option = "without" if self.wide else "with"
            raise QarrError(f"{self.path} was written {option} --wide. Repeat that choice, or give another --out.")
        if self.state.is_generated_file(_hash_file(self.path)):
            return None
        keys = set(map(normalize_column, self.state.get_questions()))
        try:
            grids = self._format.load_grids(self.path)
        except QarrError as error:
            raise QarrError(f"{error} It is not overwritten: correct it, or give another --out.") from None
        for grid in grids:
            for index in range(min(len(grid.rows), MAX_HEADER_ROWS)):
                header = set(map(normalize_column, grid.get_row_texts(index)))
                if "document" in header and (header & keys if self.wide else header.issuperset(_REQUIRED_COLUMNS)):
                    if grid.syntax_error:
                        raise QarrError(f"{self.path}, {grid.syntax_error}.")
                    return EditedTable(grid, index, self.state, wide=self.wide)
        cause = f"it lacks one of the columns {', '.join(_REQUIRED_COLUMNS)}"
        if self.wide:
            state_name = get_state_path(self.path).name
            cause = "it lacks the columns that qarr wrote" if keys else f"a wide table needs its file {state_name}"
        raise QarrError(f"{self.path} exists, and is not an answer table to update: {cause}. Give another --out.")

    def check_writable(self) -> None:
        for name in (f".~lock.{self.path.name}#", f"~${self.path.name}"):  # LibreOffice and Excel.
            if os.path.lexists(lock_path := self.path.with_name(name)):
                raise QarrError(
                    f"{self.path} is open in a spreadsheet. Close it, or delete {lock_path} if it is not open."
                )
        try:
            self.path.open("r+b").close()
        except FileNotFoundError:
            pass
        except PermissionError:
            raise QarrError(f"{self.path} is read-only, or locked by a spreadsheet. Close or unlock it.") from None

    def write_checkpoint(self, document_names: Collection[str], keys: Collection[str]) -> None:
        """Update the file if a checkpoint is due. A failure is only logged, since the state has the answers."""
        start_time = monotonic()
        # An editor that is saving the file briefly removes or truncates it.
        if start_time < self._next_checkpoint_time or self.is_new():
            return
        try:
            self._write_file(document_names, keys)
        except _ConcurrentEditError:
            pass
        except QarrError as error:
            if str(error) != self._last_checkpoint_error:
                log.warning("%s The run continues, and writes its rows later.", error)
            self._last_checkpoint_error = str(error)
        interval = max(_MIN_CHECKPOINT_SECONDS, (monotonic() - start_time) / _MAX_CHECKPOINT_TIME_SHARE)
        self._next_checkpoint_time = monotonic() + interval

    def write_answers(self, document_names: Collection[str], keys: Collection[str]) -> TableCounts:
        """Update the file. `document_names` and `keys` are those of this run."""
        for _ in range(_WRITE_ATTEMPTS - 1):
            try:
                return self._write_file(document_names, keys)
            except _ConcurrentEditError:
                sleep(_RETRY_SECONDS)
        return self._write_file(document_names, keys)

    def _write_file(self, document_names: Collection[str], keys: Collection[str]) -> TableCounts:
        temporary_path = Path(f"{get_state_path(self.path)}.partial")
        try:
            self.check_writable()
            signature = get_file_signature(self.path)
            self.state.begin_table_write()
            if table := self.load_edited_table():
                table.merge_answers(document_names, keys)
                counts, is_modified = table.counts, table.is_modified
                if is_modified:
                    table.grid.save_file(temporary_path)
            else:
                counts = self._generate_file(temporary_path)
                self.state.record_generated_file(digest := _hash_file(temporary_path))
                is_modified = not signature or digest != _hash_file(self.path)
            self.state.commit_changes()
            if is_modified:
                if signature:
                    shutil.copymode(self.path, temporary_path)
                sync_paths(temporary_path)
                self.check_writable()
                if get_file_signature(self.path) != signature:
                    raise _ConcurrentEditError(f"Another program keeps changing {self.path}.")
                temporary_path.replace(self.path)
            # A wide cell has no offsets, so an earlier answer there may be the user's correction.
            self.state.finish_table_write(keep_history=not self.wide)
            return counts
        except OSError as error:
            raise QarrError(f"Could not write {self.path}: {error.strerror or error}.") from None
        finally:
            with suppress(OSError):
                temporary_path.unlink()

    def _generate_file(self, path: Path) -> TableCounts:
        names, counts = self.state.get_document_paths(), TableCounts()
        header = list_columns(self.state.get_questions(), wide=self.wide)

        def generate_rows() -> Iterator[TableRow]:
            for name in names:
                answers = self.state.get_answers(name)
                for key, answer in answers.items():
                    self.state.record_written_cells(name, key, normalize_cells(answer.row, wide=self.wide))
                for keys in filter(None, [list(answers)] if self.wide else [[key] for key in answers]):
                    rows = [answers[key].row for key in keys]
                    row = format_wide_row(name, rows, header[1:]) if self.wide else format_long_row(rows[0])
                    warning = format_warning({key: answers[key].stale_reason for key in keys}, wide=self.wide)
                    row.values[WARNING_COLUMN] = warning
                    counts.row_count += 1
                    counts.stale_count += bool(warning)
                    yield row

        is_stale = any(answer.stale_reason for name in names for answer in self.state.get_answers(name).values())
        self._format.write_rows(path, [*header, WARNING_COLUMN] if is_stale else header, generate_rows())
        return counts


@contextmanager
def open_table(path: Path, *, wide: bool) -> Iterator[AnswerTable]:
    """Lock the table at `path` against other runs. Raise QarrError if it can't be updated."""
    get_table_format(path)
    try:
        path = path.resolve() if path.is_symlink() else path
        if path.exists() and not path.is_file():
            raise QarrError(f"{path} is not a regular file. Give another --out.")
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise QarrError(f"Could not use {path} as the output path: {error.strerror}.") from None
    with open_state(path) as state:
        table = AnswerTable(path, state, wide=wide)
        table.check_writable()
        table.load_edited_table()
        yield table


def get_file_signature(path: str | Path) -> str:
    """Return a string that changes when the file does, or "" if there is no such file."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
