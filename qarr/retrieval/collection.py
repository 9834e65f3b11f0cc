"""The documents that a question is asked of: validation of a `context` argument, and indexing."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from qarr.documents import Document, DocumentFailure, load_documents
from qarr.documents.files import MAX_PASSAGE_CHARACTERS
from qarr.errors import QarrError
from qarr.progress import format_ids
from qarr.retrieval.index import PassageIndex

log = logging.getLogger("qarr")

# Tokenizing this many characters takes about a second. A larger collection gets a passage index.
MAX_UNINDEXED_CHARACTERS = 1_000_000

type Context = str | Path | Document | Sequence[str | Path | Document] | Mapping[str, str] | DocumentIndex


@dataclass(frozen=True, eq=False)
class DocumentIndex:
    """Validated documents, with a passage index if they are a large collection. It is valid for any model."""

    documents: dict[str | None, Document] = field(repr=False)  # A single text has the name None.
    passage_index: PassageIndex | None = field(default=None, repr=False)

    @cached_property
    def texts(self) -> tuple[str, ...]:
        return tuple(document.text for document in self.documents.values())


def build_document_index(context: Context, index_texts: Callable[[tuple[str, ...]], PassageIndex]) -> DocumentIndex:
    """Validate `context`, and call `index_texts` if it has several documents and over `MAX_UNINDEXED_CHARACTERS`."""
    if isinstance(context, DocumentIndex):
        return context
    documents = _collect_documents(context)
    texts = tuple(document.text for document in documents.values())
    for name, document in documents.items():
        if (length := len(document.text)) > MAX_PASSAGE_CHARACTERS:
            subject = "The context" if name is None else f"Document {name}"
            raise QarrError(
                f"{subject} has {length:,} characters, over the limit of {MAX_PASSAGE_CHARACTERS:,}. Split it."
            )
    if not any(text.strip() for text in texts):
        raise QarrError(f"There is no text to read in {format_ids(list(filter(None, documents))) or 'the context'}.")
    is_large = len(texts) > 1 and sum(map(len, texts)) > MAX_UNINDEXED_CHARACTERS
    return DocumentIndex(documents, index_texts(texts) if is_large else None)


def load_readable_documents(
    sources: Sequence[str | Path], encoding: str | None = None
) -> tuple[list[Document], list[DocumentFailure]]:
    """Call `load_documents` and log each failure. Raise QarrError if no document is readable."""
    documents, failures = load_documents(sources, encoding=encoding)
    if not documents and len(failures) == 1:
        raise QarrError(str(failures[0]))
    for failure in failures:
        log.warning("Skipped %s", failure)
    if not documents:
        raise QarrError(f"None of the {len(failures):,} documents could be read.")
    return documents, failures


def _collect_documents(context: Context) -> dict[str | None, Document]:
    """Return the documents by name. A text in a list is named by its index."""
    if isinstance(context, str):
        return {None: Document("", context)}
    if isinstance(context, Mapping):
        items = [Document(str(name), text) for name, text in context.items()]
    else:
        values = context if isinstance(context, list | tuple) else [context]
        items = [
            value if isinstance(value, Document) else Document(str(index), value)  # type: ignore[arg-type]
            for index, value in enumerate(values)
            if not isinstance(value, Path)
        ]
        if paths := [value for value in values if isinstance(value, Path)]:
            items += load_readable_documents(paths)[0]
    documents: dict[str | None, Document] = {}
    for item in items:
        if not isinstance(item.text, str):
            raise QarrError(
                "The context must be text, a Path, a Document, a list of those, or a mapping from names to texts; "
                f"found {type(item.text).__name__}."
            )
        if documents.setdefault(item.name, item).text != item.text:
            raise QarrError(f"Two different documents have the name {item.name!r}.")
    return documents
