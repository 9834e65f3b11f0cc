"""Extracting text from DOCX, in reading order and with tracked changes accepted.

The XML is traversed directly: python-docx's `Paragraph.text` omits content controls, insertions and text boxes.
"""

import io
import zipfile
from collections.abc import Iterator
from typing import Any

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from qarr.documents import files
from qarr.documents.docx_numbering import ListNumbering, find_value
from qarr.documents.fragments import PAGE_NUMBER, Boundary, Fragment, join_fragments
from qarr.errors import QarrError

_BOUNDARIES = {"p": Boundary.PARAGRAPH, "tc": Boundary.CELL, "tr": Boundary.ROW, "tbl": Boundary.TABLE}
_CHARACTERS: dict[str, Fragment] = {
    "tab": Boundary.TAB,
    "ptab": Boundary.TAB,
    "br": Boundary.LINE,
    "cr": Boundary.LINE,
    "noBreakHyphen": "-",
}
# Deletions, properties (which contain tab stops), and the duplicate of a text box for older versions of Word.
_SKIPPED_TAGS = {"del", "moveFrom", "pPr", "rPr", "sdtPr", "Fallback"}
_HIDING_PROPERTIES = {"r": "w:rPr/w:vanish", "sdt": "w:sdtPr/w:showingPlcHdr", "tr": "w:trPr/w:del"}
_BINARY_DIRECTORIES = ("/media/", "/embeddings/", "/fonts/")


def extract_docx_text(content: bytes, name: str) -> str:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _check_archive(archive, name)
        document = docx.Document(io.BytesIO(content))
        if document.element.find(f".//{qn('w:altChunk')}") is not None:
            raise QarrError(f"{name}: the file embeds unconverted content (altChunk). Open it in Word and save it.")
        text = join_fragments(_DocxReader(document).iterate_document())
    except QarrError:
        raise
    except Exception as error:  # python-docx propagates any exception of zipfile, zlib and lxml.
        raise QarrError(f"{name}: the DOCX is damaged or incomplete ({error}).") from None
    if not text and document.part.package.image_parts:
        raise QarrError(f"{name}: the DOCX has only images, as if scanned. Run OCR on it.")
    return text


def _check_archive(archive: zipfile.ZipFile, name: str) -> None:
    entries = archive.infolist()
    if not any(entry.filename.startswith("word/") for entry in entries):
        raise QarrError(f"{name}: the file is a zip archive but not a DOCX. Unzip it, or save it as DOCX or PDF.")
    files.check_size(sum(entry.file_size for entry in entries), name)
    xml_entries = (entry for entry in entries if not any(part in entry.filename for part in _BINARY_DIRECTORIES))
    files.check_markup_size(sum(entry.file_size for entry in xml_entries), name)


class _DocxReader:
    """Yields a document's fragments. Text boxes and notes follow the paragraph that refers to them."""

    def __init__(self, document: Any) -> None:
        self._document = document
        self._deferred_elements: list[Any] = []
        self._notes = {
            (f"{kind}Reference", note.get(qn("w:id"))): note
            for kind, relationship in (
                ("footnote", RELATIONSHIP_TYPE.FOOTNOTES),
                ("endnote", RELATIONSHIP_TYPE.ENDNOTES),
            )
            for root in self._parse_parts(relationship)
            for note in root
        }
        self._numbering = ListNumbering(
            self._parse_parts(RELATIONSHIP_TYPE.NUMBERING), self._parse_parts(RELATIONSHIP_TYPE.STYLES)
        )

    def iterate_document(self) -> Iterator[Fragment]:
        yield from self._iterate_margins(RELATIONSHIP_TYPE.HEADER)
        yield from self._iterate_element(self._document.element.body)
        yield from self._iterate_margins(RELATIONSHIP_TYPE.FOOTER)

    def _parse_parts(self, relationship_type: str) -> list[Any]:
        relationships = self._document.part.rels.values()
        return [parse_xml(item.target_part.blob) for item in relationships if item.reltype == relationship_type]

    def _iterate_margins(self, relationship_type: str) -> Iterator[Fragment]:
        """Yield each distinct header or footer once."""
        roots = self._parse_parts(relationship_type)
        distinct_margins = {
            join_fragments(item): item for item in (list(self._iterate_element(root)) for root in roots)
        }
        for text, fragments in distinct_margins.items():
            if not PAGE_NUMBER.fullmatch(text):
                yield from fragments

    def _iterate_element(self, element: Any) -> Iterator[Fragment]:
        tag = str(element.tag).rpartition("}")[2]
        if tag in _SKIPPED_TAGS or _is_hidden(element, tag):
            return
        if tag == "t":
            yield element.text or ""
        elif tag in _CHARACTERS:
            yield _CHARACTERS[tag]
        elif tag == "txbxContent":
            self._deferred_elements.extend(element)
        elif tag in ("footnoteReference", "endnoteReference"):
            self._deferred_elements.extend(self._notes.pop((tag, element.get(qn("w:id"))), ()))
        else:
            boundaries = [_BOUNDARIES[tag]] if tag in _BOUNDARIES else []
            yield from boundaries
            if tag == "p":
                yield self._numbering.generate_label(element)
            for child in element:
                yield from self._iterate_element(child)
            yield from boundaries
            if tag == "p":
                deferred_elements, self._deferred_elements = self._deferred_elements, []
                for deferred_element in deferred_elements:
                    yield from self._iterate_element(deferred_element)


def _is_hidden(element: Any, tag: str) -> bool:
    """Return whether `element` is hidden text, a content control's placeholder or a deleted table row."""
    path = _HIDING_PROPERTIES.get(tag)
    return path is not None and find_value(element, path) not in (None, "0", "false", "off")
