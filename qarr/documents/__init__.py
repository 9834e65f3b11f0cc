"""Loading documents from PDF, DOCX, HTML, Markdown, text and JSON Lines files, and from directories of them."""

from qarr.documents.document import Document, DocumentFailure
from qarr.documents.loading import DocumentSource, extract_prose, list_documents, load_document, load_documents

__all__ = [
    "Document",
    "DocumentFailure",
    "DocumentSource",
    "extract_prose",
    "list_documents",
    "load_document",
    "load_documents",
]
