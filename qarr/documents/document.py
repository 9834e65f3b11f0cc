"""The records that the document loader returns."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Self

from qarr.errors import QarrError
from qarr.progress import format_ids


@dataclass(frozen=True, slots=True)
class Document:
    """A document's name and the text that answer offsets index. A text or Markdown file's text is unmodified.

    Attributes:
        page_offsets: The offset in `text` at which each page of a PDF starts. It is empty for other formats.
        scanned_pages: The 1-based numbers of the pages that are images, whose content is missing from `text`.
    """

    name: str
    text: str
    page_offsets: tuple[int, ...] = ()
    scanned_pages: tuple[int, ...] = ()

    def get_page(self, offset: int) -> int | None:
        """Return the 1-based number of the page that contains `offset`, or None if the document has no pages."""
        return bisect_right(self.page_offsets, offset) or None

    def format_scanned_pages(self) -> str:
        return format_ids([str(page) for page in self.scanned_pages])


@dataclass(frozen=True, slots=True)
class DocumentFailure:
    """A document that could not be loaded. `reason` does not repeat `name`, and `str` gives both."""

    name: str
    reason: str

    @classmethod
    def from_error(cls, name: str, error: QarrError) -> Self:
        """Return the failure for an error that `DocumentSource.load` raised."""
        return cls(name, str(error).removeprefix(name).lstrip(":, "))

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"
