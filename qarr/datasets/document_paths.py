"""Finding and reading the documents that a labels file names."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

from qarr.datasets.formats.columns import Columns, normalize_name
from qarr.documents import DocumentSource, list_documents, load_document
from qarr.documents.files import get_suffix
from qarr.documents.json_lines import RECORD_NAME
from qarr.documents.parsing import DOCUMENT_SUFFIXES
from qarr.errors import QarrError

log = logging.getLogger("qarr")

type DocumentPaths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None

_MAX_PATH_LENGTH = 1000
_FILE_NAME = re.compile(r"\S{1,200}\.[A-Za-z]{3,5}")


def is_document_path(value: object) -> bool:
    """Return whether `value` is one line that ends with a document suffix, or names a JSON Lines record."""
    if not isinstance(value, str) or len(value) > _MAX_PATH_LENGTH or re.search(r"[\n\0]|://", value.strip()):
        return False
    return get_suffix(Path(value.strip())) in DOCUMENT_SUFFIXES or bool(RECORD_NAME.fullmatch(value.strip()))


def has_document_paths(rows: Sequence[dict[str, Any]], columns: Columns) -> bool:
    """Return whether the context column of `rows` contains document paths instead of passages."""
    if rows and {"document", "confidence", "evidence", "checked"} <= set(map(normalize_name, rows[0])):
        return True
    cells = [row[name] for row in rows for name in columns.find_candidates(row).get("context", ())]
    paths = [cell for cell in cells if is_document_path(cell)]
    if cells and not paths and all(_FILE_NAME.fullmatch(str(cell)) for cell in cells):
        message = "%s is read as a passage, not as a path, because its suffix is not one of %s."
        log.warning(message, cells[0], ", ".join(DOCUMENT_SUFFIXES))
    # A passage can end with a file name too, but few passages of one file do.
    return 2 * len(paths) > len(cells) or any(len(path.split()) == 1 for path in paths)


@dataclass
class DocumentResolver:
    """Resolves a path relative to `directory`, then among `documents`, then relative to the current directory."""

    directory: Path
    documents: DocumentPaths = None
    _texts: dict[str, str] = field(default_factory=dict)
    _records: dict[str, dict[str, DocumentSource]] = field(default_factory=dict)
    _names_by_moved_source: dict[str, str] = field(default_factory=dict)

    def read_text(self, name: str) -> str:
        """Return the text of the document `name`. Each file is parsed once."""
        if (source := self.find_source(name)) is None:
            locations = f"relative to {self.directory.absolute()}" + ", among --documents," * bool(self.documents)
            raise QarrError(
                f"the document {name.strip()} is not found {locations} or relative to the current directory. "
                "Name its directory with --documents."
            )
        key = os.path.realpath(source.name)
        if key not in self._texts:
            self._texts[key] = source.load().text
        return self._texts[key]

    def find_source(self, name: str) -> DocumentSource | None:
        name = name.strip().replace("\\", "/")
        if source := self._open_path(self.directory, name):
            return source
        parts = _split_path(name)
        candidates = self._sources_by_file_name.get(parts[0], [])
        lengths = [_count_common_parts(parts, candidate.name) for candidate in candidates]
        matches = [source for source, length in zip(candidates, lengths, strict=True) if length == max(lengths)]
        # A match of only the end of the path means that the directory was moved, unless the path still exists.
        is_moved = not matches or max(lengths) < len(parts)
        if is_moved and (source := self._open_path(Path(), name)):
            return source
        if len(matches) > 1:
            raise QarrError(f"the document {name} could be {matches[0].name} or {matches[1].name}. Give its full path.")
        if matches and is_moved and (other := self._names_by_moved_source.setdefault(matches[0].name, name)) != name:
            raise QarrError(f"the documents {other} and {name} both match {matches[0].name}. Give their full paths.")
        return matches[0] if matches else None

    @cached_property
    def _sources_by_file_name(self) -> dict[str, list[DocumentSource]]:
        sources: dict[str, list[DocumentSource]] = {}
        for source in list_documents(self.documents) if self.documents else ():
            sources.setdefault(_split_path(source.name)[0], []).append(source)
        return sources

    def _open_path(self, directory: Path, name: str) -> DocumentSource | None:
        record = RECORD_NAME.fullmatch(name)
        path = directory / os.path.expanduser(record["path"] if record else name)  # noqa: PTH111 - pathlib can raise.
        if not (is_document_path(name) and os.path.isfile(path)):  # noqa: PTH113 - so can this, before Python 3.14.
            return None
        if not record:
            return DocumentSource(str(path), lambda: load_document(path))
        if str(path) not in self._records:
            self._records[str(path)] = {source.name.rpartition("#")[2]: source for source in list_documents(path)}
        return self._records[str(path)].get(name.rpartition("#")[2])


def _count_common_parts(parts: tuple[str, ...], path: str) -> int:
    pairs = zip(parts, _split_path(str(Path(path).absolute())), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _split_path(name: str) -> tuple[str, ...]:
    """Return the components of a path from last to first, in lowercase, since the labels may come from Windows."""
    return tuple(part for part in reversed(name.replace("\\", "/").lower().split("/")) if part != ".")
