"""Reading the lines of a PDF page, and of its filled form fields, with their positions."""

import ctypes
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from qarr.documents.fragments import normalize_text

# PDFium returns U+FFFE in place of both a hyphen at the end of a line and the line break.
_LINE = re.compile(r"[^\s\ufffe](?:[^\r\n\ufffe]*[^\s\ufffe])?\ufffe?")
_TEXT_FIELD_TYPES = (pdfium_c.FPDF_FORMFIELD_TEXTFIELD, pdfium_c.FPDF_FORMFIELD_COMBOBOX)

type _Box = tuple[float, float, float, float]


@dataclass(frozen=True, slots=True)
class Line:
    """A line's text and bounding box in points. Whatever its rotation, x runs along the text and y runs down."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    position: float  # The distance from the top of the page, as a fraction of the page's height.

    @property
    def height(self) -> float:
        return self.bottom - self.top


def iterate_text_lines(text_page: pdfium.PdfTextPage, text: str, page_box: _Box) -> Iterator[Line]:
    """Yield the lines of `text`, the content of `text_page`, in the order in which they are drawn."""
    offset = end_index = 0
    for match in _LINE.finditer(text):
        start_index = end_index + _count_code_units(text[offset : match.start()])
        offset, end_index = match.end(), start_index + _count_code_units(match[0])
        if line_text := normalize_text(re.sub("[\ufffe\xad]$", "-", match[0])).strip():
            indexes = [pdfium_c.FPDFText_GetCharIndexFromTextIndex(text_page, i) for i in (start_index, end_index - 1)]
            # Rounding to a right angle ignores the slant of synthetic italics and the skew of an OCR layer.
            turns = round(pdfium_c.FPDFText_GetCharAngle(text_page, indexes[0]) / (math.pi / 2)) % 4
            first_box, last_box = (_measure_character(text_page, index, turns) for index in indexes)
            # The taller box is used, because the other may be that of a superscript.
            _, top, _, bottom = max(first_box, last_box, key=lambda box: box[3] - box[1])
            box = (min(first_box[0], last_box[0]), top, max(first_box[2], last_box[2]), bottom)
            yield _build_line(line_text, box, _rotate_box(page_box, turns))


def iterate_field_lines(page: pdfium.PdfPage) -> Iterator[Line]:
    """Yield the values of text fields and the text typed onto `page`, which are annotations, not page content."""
    for index in range(pdfium_c.FPDFPage_GetAnnotCount(page)):
        annotation, rectangle = pdfium_c.FPDFPage_GetAnnot(page, index), pdfium_c.FS_RECTF()
        text = normalize_text(_read_annotation_text(annotation, page.formenv)).strip()
        pdfium_c.FPDFAnnot_GetRect(annotation, rectangle)
        pdfium_c.FPDFPage_CloseAnnot(annotation)
        if text:
            box = (rectangle.left, rectangle.bottom, rectangle.right, rectangle.top)
            yield _build_line(text, _rotate_box(box, 0), _rotate_box(page.get_bbox(), 0))


def _read_annotation_text(annotation: Any, form: pdfium.PdfFormEnv | None) -> str:
    if pdfium_c.FPDFAnnot_GetFlags(annotation) & pdfium_c.FPDF_ANNOT_FLAG_HIDDEN:
        return ""
    if pdfium_c.FPDFAnnot_GetSubtype(annotation) == pdfium_c.FPDF_ANNOT_FREETEXT:
        return _read_string(partial(pdfium_c.FPDFAnnot_GetStringValue, annotation, b"Contents"))
    if form and pdfium_c.FPDFAnnot_GetFormFieldType(form, annotation) in _TEXT_FIELD_TYPES:
        return _read_string(partial(pdfium_c.FPDFAnnot_GetFormFieldValue, form, annotation))
    return ""


def _read_string(fill_buffer: Callable[[Any, int], int]) -> str:
    """Call a PDFium function that fills a buffer with UTF-16 and returns the required size in bytes."""
    size = fill_buffer(None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    fill_buffer(buffer, size)
    return bytes(buffer).decode("utf-16-le", "ignore")


def _build_line(text: str, box: _Box, page_box: _Box) -> Line:
    return Line(text, *box, position=((box[1] + box[3]) / 2 - page_box[1]) / (page_box[3] - page_box[1] or 1))


def _count_code_units(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _measure_character(text_page: pdfium.PdfTextPage, index: int, turns: int) -> _Box:
    """Return a box from the baseline up to the font size. The height of PDFium's box varies with the glyph."""
    left, top, right, bottom = _rotate_box(text_page.get_charbox(index, loose=True), turns)
    x, y, matrix = ctypes.c_double(), ctypes.c_double(), pdfium_c.FS_MATRIX()
    pdfium_c.FPDFText_GetCharOrigin(text_page, index, x, y)
    pdfium_c.FPDFText_GetMatrix(text_page, index, matrix)
    baseline = _rotate_box((x.value, y.value, x.value, y.value), turns)[1]
    font_size = pdfium_c.FPDFText_GetFontSize(text_page, index) * math.hypot(matrix.c, matrix.d)
    return left, baseline - max(font_size, (bottom - top) / 2), right, baseline  # A Type 3 font's size may be tiny.


def _rotate_box(box: _Box, turns: int) -> _Box:
    """Convert PDFium's (left, bottom, right, top) to (left, top, right, bottom) for text after clockwise `turns`."""
    left, top, right, bottom = box[0], -box[3], box[2], -box[1]
    for _ in range(turns):
        left, top, right, bottom = top, -right, bottom, -left
    return left, top, right, bottom
