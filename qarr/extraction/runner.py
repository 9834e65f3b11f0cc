"""Answering the questions that an answer table lacks, one batch of documents at a time."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qarr.documents import Document, DocumentFailure, DocumentSource
from qarr.errors import QarrError
from qarr.extraction.questions import Question
from qarr.extraction.rows import build_row
from qarr.extraction.table import AnswerTable, get_file_signature
from qarr.progress import ProgressLogger

if TYPE_CHECKING:
    from qarr.inference.reader import Reader

log = logging.getLogger("qarr")

type ProgressCallback = Callable[[int, int], None]

# A batch ends with the document that reaches either limit. It is the most work that a killed run loses.
_BATCH_ANSWERS = {"cpu": 8, "cuda": 256}
_BATCH_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class ExtractionResult:
    """What `extract` did. `os.fspath` of it is the table's path."""

    path: Path
    documents: int  # Those that could be read.
    questions: int
    rows: int  # In the file, including rows of earlier runs.
    computed: int  # Answers that the model gave in this run.
    reused: int  # Answers of an earlier run that are still valid.
    edited: int  # Answers that the user edited or checked, and that were kept.
    stale: int  # Rows with a warning in the qarr_warning column.
    failures: tuple[DocumentFailure, ...]

    def __fspath__(self) -> str:
        return str(self.path)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"path": str(self.path), "failures": list(map(asdict, self.failures))}


class Extraction:
    """One run. Its documents have the names that the table already uses for their files."""

    def __init__(
        self, table: AnswerTable, sources: Sequence[DocumentSource], questions: Mapping[str, Question]
    ) -> None:
        self._table, self._state, self._questions = table, table.state, questions
        if table.is_new():
            self._state.clear_tables()
        edited_table = table.load_edited_table()
        paths = {name: get_absolute_path(name) for name in edited_table.list_documents()} if edited_table else {}
        paths |= self._state.get_document_paths()
        names_by_path = {path: name for name, path in paths.items()}
        self._sources: dict[str, DocumentSource] = {}
        own_names = {source.name for source in sources}
        for source in sources:
            alias = names_by_path.get(get_absolute_path(source.name), source.name)
            self._sources[source.name if source.name in paths or alias in own_names else alias] = source
        self._state.add_documents({name: get_absolute_path(source.name) for name, source in self._sources.items()})
        self._state.add_questions(questions)
        if edited_table and not table.wide:
            edited_table.identify_predictions(lru_cache(maxsize=1)(self._load_if_readable))
        self._failures: list[DocumentFailure] = []

    def answer_questions(
        self, reader: "Reader", fingerprint: str, min_confidence: float, on_progress: ProgressCallback | None
    ) -> ExtractionResult:
        """Compute each answer that is missing or stale. `fingerprint` identifies `reader` and `min_confidence`."""
        state, table = self._state, self._table
        state.set_setting("reader", fingerprint)
        state.set_setting("wide", table.wide)
        table.write_answers(self._sources, self._questions)
        total_count = len(self._sources) * len(self._questions)
        work_estimates = {name: self._estimate_work(name) for name in self._sources}
        completed_count, computed_count = total_count - sum(work_estimates.values()), 0
        on_progress = on_progress or _create_progress_logger(total_count)
        on_progress(completed_count, total_count)
        try:
            for names, requests in self._generate_batches(reader):
                pairs = [(self._questions[key].text, document) for key, document in requests]
                predictions = reader.answer_batch(pairs, min_confidence=min_confidence)
                for (key, document), prediction in zip(requests, predictions, strict=True):
                    state.store_answer(key, build_row(document, self._questions[key].text, prediction))
                state.commit_changes()
                table.write_checkpoint(self._sources, self._questions)
                computed_count += len(requests)
                completed_count += sum(work_estimates[name] for name in names)
                on_progress(completed_count, total_count)
        except KeyboardInterrupt:
            with suppress(QarrError):
                table.write_answers(self._sources, self._questions)
            log.warning("Interrupted. Repeat the command to continue %s", table.path)
            raise
        try:
            counts = table.write_answers(self._sources, self._questions)
        except QarrError as error:
            raise QarrError(f"{error} The answers are stored, and repeating the command writes them.") from None
        document_count = len(self._sources) - len(self._failures)
        return ExtractionResult(
            path=table.path,
            documents=document_count,
            questions=len(self._questions),
            rows=counts.row_count,
            computed=computed_count,
            reused=document_count * len(self._questions) - computed_count,
            edited=counts.edited_count,
            stale=counts.stale_count,
            failures=tuple(self._failures),
        )

    def _generate_batches(self, reader: "Reader") -> Iterator[tuple[list[str], list[tuple[str, Document]]]]:
        """Yield document names with their (key, document) requests. A resumed run yields the same later batches."""
        max_requests = _BATCH_ANSWERS.get(reader.device_config.device.type, _BATCH_ANSWERS["cpu"])
        names: list[str] = []
        requests: list[tuple[str, Document]] = []
        character_count = 0
        for name in self._sources:
            names.append(name)
            if new_requests := self._build_requests(name, reader):
                requests += new_requests
                character_count += len(new_requests[0][1].text)
            if len(requests) >= max_requests or character_count >= _BATCH_CHARACTERS:
                yield names, requests
                names, requests, character_count = [], [], 0
        yield names, requests

    def _build_requests(self, name: str, reader: "Reader") -> list[tuple[str, Document]]:
        source = self._sources[name]
        try:
            signature, document = get_file_signature(source.name), replace(source.load(), name=name)
            content = f"{tuple(document.page_offsets)}{document.text}".encode(errors="surrogatepass")
            self._state.record_document(name, hashlib.sha256(content).hexdigest(), signature)
            if keys := self._list_pending_keys(name):
                reader.validate_request(self._questions[keys[0]].text, document)
        except QarrError as error:
            self._state.record_failure(name)
            self._failures.append(failure := DocumentFailure.from_error(source.name, error))
            log.warning("Could not read %s: %s", failure.name, failure.reason)
            return []
        return [(key, document) for key in keys]

    def _list_pending_keys(self, name: str) -> list[str]:
        answers = self._state.get_answers(name)
        return [key for key in self._questions if key not in answers or answers[key].stale_reason]

    def _estimate_work(self, name: str) -> int:
        """Return the number of answers that a document is likely to need, without parsing it."""
        is_unchanged = self._state.get_file_signature(name) == get_file_signature(self._sources[name].name)
        return len(self._list_pending_keys(name) if is_unchanged else self._questions)

    def _load_if_readable(self, name: str) -> Document | None:
        with suppress(QarrError):  # `_build_requests` reports it.
            return self._sources[name].load() if name in self._sources else None
        return None


def get_absolute_path(name: str | os.PathLike[str]) -> str:
    """Unlike `Path.resolve`, this keeps two links to one file distinct, as `list_documents` does."""
    return os.path.abspath(os.path.expanduser(name))  # noqa: PTH100, PTH111


def _create_progress_logger(total_count: int) -> ProgressCallback:
    logger = ProgressLogger(total_count)

    def log_progress(completed_count: int, total_count: int) -> None:
        logger.record_progress(completed_count - logger.completed, f"{completed_count:,} of {total_count:,} answers")

    return log_progress
