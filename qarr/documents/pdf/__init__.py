"""Extracting text from PDF: reading the lines, removing running headers and footers, and joining paragraphs."""

from qarr.documents.document import Document
from qarr.documents.pdf.margins import separate_margins
from qarr.documents.pdf.pages import MAX_STAMP_CHARACTERS, read_pages
from qarr.documents.pdf.reflow import join_pages
from qarr.errors import QarrError


def parse_pdf(content: bytes, name: str) -> Document:
    pages = read_pages(content, name)
    scanned_pages = tuple(number for number, page in enumerate(pages, 1) if page.is_scanned)
    has_text_page = any(page.lines and not page.is_scanned for page in pages)
    pages = separate_margins(pages)
    body_length = sum(len(line.text) for page in pages for line in page.lines)
    if scanned_pages and not has_text_page and body_length <= MAX_STAMP_CHARACTERS:
        raise QarrError(f"{name}: the PDF is scanned, or has no extractable text. Run OCR on it, as with ocrmypdf.")
    text, page_offsets = join_pages(pages)
    return Document(name, text, page_offsets, scanned_pages)
