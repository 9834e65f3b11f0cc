"""The served documents, by the id that clients use and by the path that a labels file uses."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from qarr.datasets.document_paths import DocumentResolver
from qarr.documents import Document, DocumentFailure
from qarr.errors import QarrError
from qarr.server.errors import RequestError


class DocumentCatalog:
    """A document's id is a hash of its real path, so it does not depend on how the path was typed.

    `relative_paths` are relative to the labels file.
    """

    def __init__(
        self, documents: Sequence[Document], failures: Sequence[DocumentFailure], resolver: DocumentResolver
    ) -> None:
        self.documents = {_hash_path(document.name): document for document in documents}
        self.failures = failures
        self.scanned_documents = [document for document in self.documents.values() if document.scanned_pages]
        self._resolver = resolver
        self._ids_by_name = {document.name: id_ for id_, document in self.documents.items()}
        directory = resolver.directory.resolve()
        self.relative_paths = {id_: _make_relative(item.name, directory) for id_, item in self.documents.items()}
        self._ids_by_path = {path: id_ for id_, path in self.relative_paths.items()}

    def get_document(self, document_id: str) -> Document:
        if document_id not in self.documents:
            message = f"No document has the id {document_id!r}. GET /api/documents lists the ids."
            raise RequestError(404, message, "document_id")
        return self.documents[document_id]

    def get_id(self, name: str) -> str:
        return self._ids_by_name[name]

    def resolve_path(self, path: str) -> str:
        """Return the id for a `document` cell, as `load_examples` resolves it. The document may not be served."""
        if path not in self._ids_by_path:
            try:
                source = self._resolver.find_source(path) if path else None
            except QarrError:  # The path is ambiguous.
                source = None
            self._ids_by_path[path] = _hash_path(source.name) if source else f"unresolved:{path}"
        return self._ids_by_path[path]


def _hash_path(name: str) -> str:
    return hashlib.sha256(os.fsencode(os.path.realpath(os.path.expanduser(name)))).hexdigest()[:16]  # noqa: PTH111


def _make_relative(name: str, directory: Path) -> str:
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - unlike pathlib's, it accepts a file named "~draft.txt".
    path = path.parent.resolve() / path.name
    return (path.relative_to(directory, walk_up=True) if path.anchor == directory.anchor else path).as_posix()
