"""Detecting a document's format from its content and suffix, and dispatching to its parser."""

import logging
import re

from qarr.documents import cache, files
from qarr.documents.document import Document
from qarr.errors import QarrError

log = logging.getLogger("qarr")

MARKDOWN_SUFFIXES = (".md", ".markdown")
TEXT_SUFFIXES = (".txt", ".text", ".rst", *MARKDOWN_SUFFIXES)
_HTML_SUFFIXES = (".html", ".htm", ".xhtml")
DOCUMENT_SUFFIXES = (".pdf", ".docx", *_HTML_SUFFIXES, *TEXT_SUFFIXES)

_PDF_SIGNATURE = b"%PDF-"
_PDF_HEADER_BYTES = 1024  # PDF readers accept other bytes before the signature.
_HTML_PREFIX = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html)\b", re.IGNORECASE)
_UNSUPPORTED_SIGNATURES: dict[tuple[bytes, ...], str] = {
    (b"\xd0\xcf\x11\xe0",): "a password-protected Office file, or an old one such as .doc. Save it as plain DOCX",
    (b"{\\rtf",): "an RTF file. Save it as DOCX",
    (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*"): "an image. Run OCR on it",
}


def parse_document(content: bytes, name: str, encoding: str | None) -> Document:
    """Return the document in `content`, from the cache if it is there. Errors start with `name`."""
    if not content:
        return Document(name, "")
    format = _detect_format(content, name)
    cache_key = cache.compute_key(content, format, encoding)
    if (document := cache.read_entry(cache_key, name)) is None:
        document = _parse_format(content, name, format, encoding)
        files.check_length(len(document.text), name)
        cache.write_entry(cache_key, document)
    return document


def _detect_format(content: bytes, name: str) -> str:
    """Return "pdf", "docx", "html" or "text". A signature overrides the suffix."""
    suffix = files.get_suffix(name)
    for signatures, description in _UNSUPPORTED_SIGNATURES.items():
        if content.startswith(signatures):
            raise QarrError(f"{name}: the file is {description}.")
    if content.startswith(b"PK\x03\x04"):
        format = "docx"
    elif content.startswith(_PDF_SIGNATURE) or (suffix == ".pdf" and _PDF_SIGNATURE in content[:_PDF_HEADER_BYTES]):
        format = "pdf"
    elif suffix in (".pdf", ".docx"):
        # Not read as text: such a file is usually the error page of a failed download.
        actual_format = "an HTML page" if _HTML_PREFIX.match(content) else "damaged or of another format"
        raise QarrError(f"{name}: the suffix is {suffix}, but the file is {actual_format}. Replace or rename it.")
    else:
        is_html = suffix in _HTML_SUFFIXES or (suffix not in TEXT_SUFFIXES and _HTML_PREFIX.match(content))
        return "html" if is_html else "text"
    if suffix in DOCUMENT_SUFFIXES and suffix != f".{format}":
        log.warning("%s: the suffix does not match the content, which is read as %s.", name, format.upper())
    return format


def _parse_format(content: bytes, name: str, format: str, encoding: str | None) -> Document:
    # The imports are deferred, so that text files and cache hits load no parser.
    if format == "pdf":
        from qarr.documents.pdf import parse_pdf

        return parse_pdf(content, name)
    if format == "docx":
        from qarr.documents.docx import extract_docx_text

        return Document(name, extract_docx_text(content, name))
    files.check_markup_size(len(content), name)
    text = files.decode_text(content, name, encoding)
    if format == "html":
        from qarr.documents.html import extract_html_text

        text = extract_html_text(text)
    return Document(name, text)
