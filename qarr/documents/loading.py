"""Listing and loading the documents that paths name."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from qarr.documents import files, json_lines
from qarr.documents.directories import scan_directory
from qarr.documents.document import Document, DocumentFailure
from qarr.documents.parsing import MARKDOWN_SUFFIXES, parse_document
from qarr.errors import QarrError

log = logging.getLogger("qarr")

type Sources = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


@dataclass(frozen=True, slots=True)
class DocumentSource:
    """A document that is not parsed yet. `name` is a path, "-", or `PATH#LINE` for a JSON Lines record."""

    name: str
    _read: Callable[[], Document] = field(repr=False, compare=False)

    def load(self) -> Document:
        """Return the document, or raise QarrError with its name and the cause. It may be called from any thread."""
        document, display_name = self._read(), _get_display_name(self.name)
        if not document.text or document.text.isspace():
            raise QarrError(f"{display_name}: the document is empty.")
        files.check_length(len(document.text), display_name)
        if document.scanned_pages:
            pages = document.format_scanned_pages()
            log.warning("%s: scanned pages have no text and are not searched: %s. Run OCR on it.", display_name, pages)
        return document


def list_documents(sources: Sources, *, encoding: str | None = None) -> list[DocumentSource]:
    """List documents in the order of `sources`, each once, without parsing them.

    Args:
        sources: One or more files, directories, JSON Lines files of `context`, or "-" for standard input.
        encoding: The encoding of text files. By default it is detected.

    Raises:
        QarrError: If a path does not exist, or a directory contains no document.
    """
    files.check_encoding(encoding)
    documents: dict[str, DocumentSource] = {}
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        for document in _list_source(os.fspath(source).replace(os.sep, "/"), encoding):
            documents.setdefault(os.path.abspath(document.name), document)  # noqa: PTH100 - it must also normalize.
    return list(documents.values())


def load_documents(sources: Sources, *, encoding: str | None = None) -> tuple[list[Document], list[DocumentFailure]]:
    """Load what `list_documents` lists, and return the documents and the failures. The caller reports the failures."""
    documents, failures = [], []
    for source in list_documents(sources, encoding=encoding):
        try:
            documents.append(source.load())
        except QarrError as error:
            failures.append(DocumentFailure.from_error(source.name, error))
    return documents, failures


def load_document(name: str | os.PathLike[str], *, encoding: str | None = None) -> Document:
    """Load one document by any name that `list_documents` returns."""
    first_source, *other_sources = list_documents(name, encoding=encoding)
    if other_sources:
        raise QarrError(f"{name} contains {len(other_sources) + 1:,} documents. Name one, such as {first_source.name}.")
    return first_source.load()


def extract_prose(document: Document) -> str:
    """Return a Markdown document's paragraphs separated by blank lines, or any other document's text unchanged."""
    if files.get_suffix(document.name) not in MARKDOWN_SUFFIXES:
        return document.text
    from qarr.documents.markdown import extract_paragraphs  # Deferred, so that other commands do not import the parser.

    return "\n\n".join(extract_paragraphs(document.text))


def _list_source(name: str, encoding: str | None) -> Iterator[DocumentSource]:
    if name == "-":  # Cached, because standard input can be read only once.
        yield DocumentSource(name, cache(lambda: _parse_stdin(encoding)))
        return
    path = _expand_path(name)
    if os.path.isdir(name and path):  # noqa: PTH112 - unlike pathlib's before Python 3.14, it never raises.
        scan = scan_directory(path, encoding)
        scan.report_skipped_files()
        for file_path in scan.document_paths:
            yield from _list_file(file_path.as_posix(), file_path, encoding)
    elif not os.path.lexists(path) and (match := json_lines.RECORD_NAME.fullmatch(name)):
        line = json_lines.read_lines(_expand_path(match["path"]), encoding).get(int(match["line"]))
        if line is None:
            raise QarrError(f"{match['path']} has no record on line {match['line']}.")
        yield DocumentSource(name, partial(_parse_record, line, name))
    else:
        with files.translate_read_errors(name or "''"):
            os.stat(name and path)  # noqa: PTH116 - pathlib takes "" for the current directory.
        yield from _list_file(name, path, encoding)


def _list_file(name: str, path: Path, encoding: str | None) -> list[DocumentSource]:
    if files.get_suffix(path) not in json_lines.JSON_LINES_SUFFIXES:
        return [DocumentSource(name, lambda: parse_document(files.read_bytes(path, name), name, encoding))]
    try:
        lines = {f"{name}#{number}": line for number, line in json_lines.read_lines(path, encoding).items()}
    except QarrError as error:
        return [DocumentSource(name, partial(_raise_error, error))]
    sources = [DocumentSource(key, partial(_parse_record, line, key)) for key, line in lines.items()]
    return sources or [DocumentSource(name, partial(Document, name, ""))]


def _parse_stdin(encoding: str | None) -> Document:
    return replace(parse_document(files.read_stdin(), _get_display_name("-"), encoding), name="-")


def _parse_record(line: str, name: str) -> Document:
    return Document(name, json_lines.parse_context(line, name))


def _raise_error(error: QarrError) -> Document:
    raise error


def _expand_path(name: str) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111 - unlike pathlib's, it accepts a file named "~draft.txt".


def _get_display_name(name: str) -> str:
    return "standard input" if name == "-" else name
