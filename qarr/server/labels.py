"""Durable labels and questions, shared with other servers and with a spreadsheet.

A change is appended to the journal, and then the labels file is replaced. Its labels carry the revision of the newest
change, which shows which changes the editor of a copy had loaded. Later changes are applied to that copy again.
"""

import logging
import os
import secrets
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from threading import RLock

from filelock import FileLock, Timeout

from qarr.errors import QarrError
from qarr.examples import Span
from qarr.extraction.rows import PREDICTION_COLUMNS
from qarr.extraction.table import get_file_signature
from qarr.server.catalog import DocumentCatalog
from qarr.server.errors import RequestError
from qarr.server.journal import Cells, QuestionChange, RowChange, append_change, read_journal
from qarr.server.label_table import Label, LabelTable, Pair
from qarr.storage import write_atomically

log = logging.getLogger("qarr")

_LOCK_TIMEOUT_SECONDS = 30
_DEBOUNCE_SECONDS = 0.2
_MAX_NOTICES = 20


class LabelConflictError(QarrError):
    """The stored label of `pair` is not the one that the client last read."""

    def __init__(self, pair: Pair) -> None:
        super().__init__("This label was changed in another tab or in the labels file.")
        self.pair = pair


@dataclass(frozen=True)
class LabelState:
    """An immutable copy of the store's content."""

    labels: dict[Pair, Label]  # The most recently saved is last.
    questions: dict[str, str | None]  # The values are field names.


class LabelStore:
    """Thread-safe. No file is created before the first change."""

    def __init__(self, path: Path, catalog: DocumentCatalog, seed_questions: Mapping[str, str | None]) -> None:
        self.path, self._catalog, self._seed_questions = path, catalog, seed_questions
        self._real_path = path.resolve()
        self._journal_path = self._real_path.with_name(f"{self._real_path.name}.journal")
        self._file_lock = FileLock(self._real_path.with_name(f".{self._real_path.name}.lock"), _LOCK_TIMEOUT_SECONDS)
        self._thread_lock = RLock()
        self.notices: deque[tuple[int, str]] = deque(maxlen=_MAX_NOTICES)
        self._table: LabelTable
        self._changes: list[RowChange | QuestionChange] = []
        self._signature = ("", "")  # Of the labels file and the journal, as last read or written.
        self._has_unwritten_rows = self._has_write_error = False
        self._read_error = ""
        self._state = LabelState({}, dict(seed_questions))
        try:
            self._load_files()
        except QarrError as error:
            if catalog.documents:
                raise
            self._read_error = str(error)  # Without documents nothing is labelled, so the file must not stop the API.
        if catalog.documents:
            self._report_limitations()
            self.read_state()

    def read_state(self) -> LabelState:
        """Return the current content, or the last readable content while the file is unreadable."""
        with self._thread_lock:
            if self._has_unwritten_rows or self._signature != self._compute_signature():
                with suppress(QarrError), self._open_transaction():
                    pass
            return self._state

    def save_label(self, pair: Pair, span: Span | None, version: str | None) -> str:
        """Store `span`, or "no answer" for None, and return the change's revision."""
        label = Label((span,) if span else ())
        values = asdict(label.build_row(self._catalog.documents[pair[0]], pair[1]))
        with self._open_transaction():
            if self._table.labels.get(pair) != label:
                self._check_version(pair, version)
            cells = self._table.get_cells(pair) or {
                "document": self._catalog.relative_paths[pair[0]],
                "question": pair[1],
                "field": self._state.questions.get(pair[1]) or "",
            }
            for name in (*PREDICTION_COLUMNS, "checked"):
                cells[name] = "" if values[name] is None else str(values[name])
            return self._change_row(pair, cells)

    def delete_label(self, pair: Pair, version: str) -> str:
        with self._open_transaction():
            self._check_version(pair, version)
            return self._change_row(pair, None)

    def undo_change(self, revision: str) -> tuple[Pair, str]:
        """Restore the row that the change `revision` replaced. Return its pair and the new revision."""
        with self._open_transaction():
            changes = (item for item in self._list_row_changes() if item[1].revision == revision)
            pair, change = next(changes, (None, None))
            if pair is None or change is None or pair[0] not in self._catalog.documents:
                raise RequestError(404, f"No change to a served document has the id {revision!r}.", "change")
            if _get_content(self._table.get_cells(pair)) != _get_content(change.after):
                raise LabelConflictError(pair)
            return pair, self._change_row(pair, change.before)

    def set_question(self, question: str, *, is_listed: bool) -> None:
        with self._open_transaction():
            if not is_listed and (count := sum(pair[1] == question for pair in self._table.labels)):
                raise RequestError(409, f"The question has labels ({count:,}). Delete them first.", "question")
            self._append_change(QuestionChange(question, is_listed))

    def add_notice(self, message: str) -> None:
        """Log `message`, and have the page show it."""
        log.warning("%s", message)
        self.notices.append((time.time_ns() // 1000, message))

    def _report_limitations(self) -> None:
        if unserved_count := len({pair[0] for pair in self._table.row_indexes} - self._catalog.documents.keys()):
            self.add_notice(
                f"{self.path} has rows for documents that are not served ({unserved_count:,}). "
                "They are kept, but not shown or trained on."
            )
        try:
            self._check_writable()
        except QarrError as error:
            self.add_notice(str(error))

    def _check_writable(self) -> None:
        for path in (self._real_path.parent, self._real_path, self._journal_path):
            if path.exists() and not os.access(path, os.W_OK):
                raise RequestError(409, f"{path} is read-only, so no label can be saved. Give another --labels.")

    def _check_version(self, pair: Pair, version: str | None) -> None:
        label = self._table.labels.get(pair)
        if version != (label.version if label else None):
            raise LabelConflictError(pair)

    def _change_row(self, pair: Pair, cells: Cells | None) -> str:
        revision = f"r{secrets.token_hex(6)}"  # The letter keeps a spreadsheet from parsing it as a number.
        after = cells and cells | {"revision": revision}
        document = self._catalog.relative_paths[pair[0]]
        self._append_change(RowChange(revision, document, pair[1], self._table.get_cells(pair), after))
        self._table.set_cells(pair, after)
        self._has_unwritten_rows = True
        return revision

    def _append_change(self, change: RowChange | QuestionChange) -> None:
        append_change(self._journal_path, change)
        self._changes.append(change)
        self._signature = (self._signature[0], get_file_signature(self._journal_path))

    def _list_row_changes(self) -> list[tuple[Pair, RowChange]]:
        changes = (change for change in self._changes if isinstance(change, RowChange))
        return [((self._catalog.resolve_path(change.document), change.question), change) for change in changes]

    @contextmanager
    def _lock_files(self) -> Iterator[None]:
        self._check_writable()
        try:
            self._file_lock.acquire()
        except Timeout:
            raise RequestError(503, f"Another process has locked {self.path}. Retry later.") from None
        except OSError as error:
            raise RequestError(409, f"Could not write beside {self.path}: {error.strerror}.") from None
        try:
            yield
        finally:
            self._file_lock.release()

    @contextmanager
    def _open_transaction(self) -> Iterator[None]:
        """Lock the files and load any outside change. After the block, write the labels file if it changed."""
        with self._thread_lock, self._lock_files():
            if self._read_error or self._signature != self._compute_signature():
                self._reload_files()
            if self._read_error:
                raise RequestError(409, self._read_error)
            try:
                yield
            finally:
                self._write_table()
                self._update_state()

    def _compute_signature(self) -> tuple[str, str]:
        return get_file_signature(self._real_path), get_file_signature(self._journal_path)

    def _reload_files(self) -> None:
        # While a spreadsheet saves, the file may be missing or incomplete.
        signature = None
        while signature != (signature := self._compute_signature()):
            time.sleep(_DEBOUNCE_SECONDS)
        try:
            self._load_files()
        except QarrError as error:
            if (message := f"{error} No label can be saved until the file is repaired.") != self._read_error:
                self._read_error = message
                self.add_notice(message)

    def _load_files(self) -> None:
        self._signature = self._compute_signature()
        self._table, self._changes = LabelTable(self.path, self._catalog), read_journal(self._journal_path)
        self._has_unwritten_rows = self._has_write_error = False
        self._read_error = ""
        self._replay_changes()
        self._update_state()

    def _replay_changes(self) -> None:
        """Apply the changes that are newer than every revision in the file, except to rows that its editor changed."""
        changes, restored_count = self._list_row_changes(), 0
        revisions = {revision for _, revision in self._table.list_column("revision")}
        loaded_count = max((index for index, (_, c) in enumerate(changes, 1) if c.revision in revisions), default=0)
        past_contents = {(pair, _get_content(change.before)) for pair, change in changes}
        for pair, change in dict(changes[loaded_count:]).items():
            content = _get_content(cells := self._table.get_cells(pair))
            if content == _get_content(change.after):
                continue
            is_prediction = pair[0] in self._catalog.documents and pair not in self._table.labels
            if cells is None or (pair, content) in past_contents or (is_prediction and change.after):
                self._table.set_cells(pair, change.after)
                restored_count += 1
            elif change.after:
                self.add_notice(
                    f"{self.path} has the answer {content[0]!r} to {change.question!r} in {change.document}. "
                    f"It replaces {change.after['answer']!r}, which remains in {self._journal_path.name}."
                )
        if restored_count:
            self._has_unwritten_rows = True
            self.add_notice(
                f"{self.path} lacked the latest changes to its labels ({restored_count:,}), which are now restored "
                f"from {self._journal_path.name}. If a spreadsheet has the file open, reload it."
            )

    def _write_table(self) -> None:
        """Replace the labels file. On failure the journal has the changes, and the next transaction retries."""
        if not self._has_unwritten_rows:
            return
        try:
            with write_atomically(self._real_path, unique_name=True) as temporary_path:
                self._table.save_file(temporary_path, self._list_row_changes()[-1][1].revision)
                if get_file_signature(self._real_path) != self._signature[0]:
                    raise QarrError(f"{self.path} was changed by another program during the write.")
                signature = get_file_signature(temporary_path)
        except QarrError as error:
            if not self._has_write_error:
                self.add_notice(f"{error} The labels are saved in {self._journal_path.name}; the write is retried.")
            self._has_write_error = True
        else:
            self._signature = (signature, self._signature[1])
            self._has_unwritten_rows = self._has_write_error = False

    def _update_state(self) -> None:
        change_indexes = {pair: index for index, (pair, _) in enumerate(self._list_row_changes())}
        labels = dict(sorted(self._table.labels.items(), key=lambda item: change_indexes.get(item[0], -1)))
        added = dict.fromkeys(change.question for change in self._changes if isinstance(change, QuestionChange))
        in_file = [question for _, question in self._table.row_indexes if question not in added]
        is_listed = dict.fromkeys([*self._seed_questions, *in_file, *added], True)
        is_listed |= {change.question: isinstance(change, RowChange) or change.is_listed for change in self._changes}
        is_listed |= {question: True for _, question in labels}
        fields = {question: name for (_, question), name in self._table.list_column("field")}
        questions = {item: self._seed_questions.get(item) or fields.get(item) for item in is_listed if is_listed[item]}
        self._state = LabelState(labels, questions)


def _get_content(cells: Cells | None) -> tuple[str, ...]:
    """Return the cells that determine a label. A spreadsheet may change their line endings."""
    return tuple(" ".join((cells or {}).get(name, "").split()) for name in ("answer", "start", "end", "checked"))
