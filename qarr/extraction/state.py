"""The SQLite database beside an answer table. It stores each answer with the model and document that produced it.

It also records what qarr wrote in each row, which is how a user's edit is recognized.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qarr.errors import QarrError
from qarr.extraction.questions import Question
from qarr.extraction.rows import AnswerRow
from qarr.storage import FORMAT_VERSION

UNREADABLE_DOCUMENT = "document unreadable"
CHANGED_DOCUMENT = "document changed"
CHANGED_QUESTION = "question changed"
CHANGED_MODEL = "answered by another model or settings"

# A question's `key` is its column in a wide table, and otherwise its text.
_SCHEMA = f"""
BEGIN;
CREATE TABLE settings (name PRIMARY KEY, value);
CREATE TABLE questions (key PRIMARY KEY, position, text, field);
CREATE TABLE documents (name PRIMARY KEY, position, path, file_signature, digest, table_digest, is_unreadable);
CREATE TABLE answers (document, key, question, reader, digest, cells, PRIMARY KEY (document, key));
CREATE TABLE written_cells (document, key, cells, generation, PRIMARY KEY (document, key, cells));
CREATE TABLE generated_files (digest PRIMARY KEY, generation);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_TABLE_NAMES = ("settings", "questions", "documents", "answers", "written_cells", "generated_files")


@dataclass(frozen=True, slots=True)
class StoredAnswer:
    row: AnswerRow
    stale_reason: str  # Empty if the current reader gave it, for the current document and question.


class ExtractionState:
    """Changes are saved by `commit_changes`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        # Strings are stored as bytes, because a file name or a document can contain a lone surrogate.
        connection.row_factory = lambda _, values: tuple(
            value.decode(errors="surrogatepass") if isinstance(value, bytes) else value for value in values
        )

    def commit_changes(self) -> None:
        self._connection.commit()

    def clear_tables(self) -> None:
        for name in _TABLE_NAMES:
            self._execute_query(f"DELETE FROM {name}")

    def get_setting(self, name: str) -> Any:
        return self._fetch_value("SELECT value FROM settings WHERE name = ?", name)

    def set_setting(self, name: str, value: str | int) -> None:
        self._execute_query("REPLACE INTO settings VALUES (?, ?)", name, value)

    def get_questions(self) -> dict[str, Question]:
        """Return the questions of this and all earlier runs by key, in the order of the table."""
        rows = self._execute_query("SELECT key, text, field FROM questions ORDER BY position")
        return {key: Question(text, field) for key, text, field in rows}

    def add_questions(self, questions: Mapping[str, Question]) -> None:
        all_questions = self.get_questions()
        keys = _merge_order(list(all_questions), list(questions))
        for position, key in enumerate(keys):
            question = questions.get(key) or all_questions[key]
            self._execute_query("REPLACE INTO questions VALUES (?,?,?,?)", key, position, question.text, question.field)

    def get_document_paths(self) -> dict[str, str]:
        """Return the absolute path of each document of this and all earlier runs by name, in the order of the table."""
        return dict(self._execute_query("SELECT name, path FROM documents ORDER BY position"))

    def add_documents(self, paths: Mapping[str, str]) -> None:
        for position, name in enumerate(_merge_order(list(self.get_document_paths()), list(paths))):
            self._execute_query("INSERT OR IGNORE INTO documents (name) VALUES (?)", name)
            query = "UPDATE documents SET position = ?, path = coalesce(?, path) WHERE name = ?"
            self._execute_query(query, position, paths.get(name), name)

    def get_file_signature(self, name: str) -> str | None:
        return self._fetch_value("SELECT file_signature FROM documents WHERE name = ?", name)

    def record_document(self, name: str, digest: str, file_signature: str) -> None:
        query = "UPDATE documents SET digest = ?, file_signature = ?, is_unreadable = 0 WHERE name = ?"
        self._execute_query(query, digest, file_signature, name)

    def record_failure(self, name: str) -> None:
        self._execute_query("UPDATE documents SET is_unreadable = 1 WHERE name = ?", name)

    def record_earlier_version(self, name: str) -> None:
        """Record that the table was made from another text of a document that this database has not seen."""
        self._execute_query("UPDATE documents SET table_digest = '' WHERE name = ? AND digest IS NULL", name)

    def list_changed_documents(self) -> set[str]:
        """Return the documents whose text has changed since the table was last written."""
        return {name for (name,) in self._execute_query("SELECT name FROM documents WHERE digest != table_digest")}

    def get_answers(self, name: str) -> dict[str, StoredAnswer]:
        """Return the stored answers of a document by key, in the order of the questions."""
        query = f"""
            SELECT key, text, field, cells, CASE
                WHEN is_unreadable THEN '{UNREADABLE_DOCUMENT}'
                WHEN answers.digest != documents.digest THEN '{CHANGED_DOCUMENT}'
                WHEN question != text THEN '{CHANGED_QUESTION}'
                WHEN reader != ? THEN '{CHANGED_MODEL}'
                ELSE '' END
            FROM answers JOIN questions USING (key) JOIN documents ON name = document
            WHERE document = ? ORDER BY questions.position
        """
        return {
            key: StoredAnswer(AnswerRow(name, text, **json.loads(cells), field=field), stale_reason)
            for key, text, field, cells, stale_reason in self._execute_query(query, self.get_setting("reader"), name)
        }

    def store_answer(self, key: str, row: AnswerRow) -> None:
        cells = json.dumps(row.get_predicted_cells(wide=False))
        query = "REPLACE INTO answers SELECT name, ?, ?, ?, digest, ? FROM documents WHERE name = ?"
        self._execute_query(query, key, row.question, self.get_setting("reader"), cells, row.document)

    def get_written_cells(self, name: str, key: str) -> list[dict[str, str]]:
        """Return each version of an answer's cells that qarr may have left in the table."""
        query = "SELECT cells FROM written_cells WHERE document = ? AND key = ?"
        return [json.loads(cells) for (cells,) in self._execute_query(query, name, key)]

    def record_written_cells(self, name: str, key: str, cells: Mapping[str, str]) -> None:
        query = "REPLACE INTO written_cells VALUES (?, ?, ?, ?)"
        self._execute_query(query, name, key, json.dumps(cells), self.get_setting("generation"))

    def begin_table_write(self) -> None:
        self.set_setting("generation", (self.get_setting("generation") or 0) + 1)

    def finish_table_write(self, *, keep_history: bool) -> None:
        """Call this after the file is replaced. Until then, it may contain either the old or the new cells."""
        self._execute_query("UPDATE documents SET table_digest = digest WHERE digest IS NOT NULL")
        generation = self.get_setting("generation")
        self._execute_query("DELETE FROM generated_files WHERE generation != ?", generation)
        if not keep_history:
            query = """
                DELETE FROM written_cells WHERE generation != ?
                AND (document, key) IN (SELECT document, key FROM written_cells WHERE generation = ?)
            """
            self._execute_query(query, generation, generation)
        self.commit_changes()

    def is_generated_file(self, digest: str) -> bool:
        """Return whether the file with this digest contains nothing but what this database does."""
        return bool(self._fetch_value("SELECT 1 FROM generated_files WHERE digest = ?", digest))

    def record_generated_file(self, digest: str) -> None:
        self._execute_query("REPLACE INTO generated_files VALUES (?, ?)", digest, self.get_setting("generation"))

    def _execute_query(self, query: str, *parameters: object) -> Iterable[Any]:
        values = [value.encode(errors="surrogatepass") if isinstance(value, str) else value for value in parameters]
        return self._connection.execute(query, values).fetchall()

    def _fetch_value(self, query: str, *parameters: object) -> Any:
        return next((value for (value,) in self._execute_query(query, *parameters)), None)


def get_state_path(table_path: Path) -> Path:
    return table_path.with_name(f".{table_path.name}.qarr")


@contextmanager
def open_state(table_path: Path) -> Iterator[ExtractionState]:
    """Open the database with an exclusive lock, which the operating system releases if the process is killed."""
    path, is_unused = get_state_path(table_path), False
    try:
        with closing(sqlite3.connect(path, timeout=0)) as connection:
            for pragma in ("locking_mode = EXCLUSIVE", "journal_mode = WAL", "synchronous = NORMAL"):
                connection.execute(f"PRAGMA {pragma}")
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version not in (0, FORMAT_VERSION):
                raise QarrError(f"{path} has format {version}, and this qarr reads {FORMAT_VERSION}. Upgrade qarr.")
            connection.executescript("BEGIN EXCLUSIVE; COMMIT;" if version else _SCHEMA)
            state = ExtractionState(connection)
            try:
                yield state
            finally:
                connection.rollback()
                is_unused = state.get_setting("reader") is None
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise QarrError(
                f"Another process is writing to {table_path}. Wait for it, or give another --out."
            ) from None
        if error.sqlite_errorcode in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            raise QarrError(f"{path} is damaged ({error}). Delete it, and unedited rows are computed again.") from None
        raise QarrError(f"Could not write {path}, which stores the answers of {table_path.name}: {error}.") from None
    finally:
        if is_unused:
            path.unlink()


def _merge_order(earlier_keys: Sequence[str], keys: Sequence[str]) -> list[str]:
    """A run that includes every earlier key defines the order. Any other run appends its new keys."""
    return list(keys) if set(earlier_keys) <= set(keys) else list(dict.fromkeys([*earlier_keys, *keys]))
