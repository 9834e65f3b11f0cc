"""Opening a PDF with PDFium, reading its pages and detecting scanned ones."""

import threading
from contextlib import closing
from dataclasses import dataclass, field

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from qarr.documents import files
from qarr.documents.pdf.lines import Line, iterate_field_lines, iterate_text_lines
from qarr.errors import QarrError

MAX_PAGES = 10_000
MAX_STAMP_CHARACTERS = 150  # Scanners and signing services add a line or two of text to an image.
_MIN_OUTLINE_COUNT = 200  # A page with this many shapes and no text probably has its glyphs as outlines.
_PDFIUM_LOCK = threading.Lock()  # PDFium is not thread-safe, even for different documents.


@dataclass(frozen=True, slots=True)
class Page:
    """A page's `lines` in reading order. `asides` are lines outside the flow of text, such as footnotes."""

    lines: list[Line]
    is_scanned: bool
    asides: list[Line] = field(default_factory=list)


def read_pages(content: bytes, name: str) -> list[Page]:
    pages: list[Page] = []
    length = 0
    try:
        # Objects are closed explicitly, because a finalizer would call PDFium without the lock.
        with _PDFIUM_LOCK, closing(pdfium.PdfDocument(content)) as pdf:
            if len(pdf) > MAX_PAGES:
                raise QarrError(f"{name}: the PDF has {len(pdf):,} pages, over the limit of {MAX_PAGES:,}. Split it.")
            if pdf.get_formtype() == pdfium_c.FORMTYPE_XFA_FULL:
                raise QarrError(f"{name}: the PDF is a dynamic XFA form. Print it to a PDF file from Adobe Reader.")
            pdf.init_forms()
            for index in range(len(pdf)):
                pages.append(_read_page(pdf, index))
                length += sum(len(line.text) for line in pages[-1].lines)
                files.check_length(length, name)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium_c.FPDF_ERR_PASSWORD, pdfium_c.FPDF_ERR_SECURITY):
            raise QarrError(f"{name}: the PDF is encrypted. Save a copy without its password.") from None
        raise QarrError(f"{name}: the PDF is damaged or incomplete. {error}") from None
    return pages


def _read_page(pdf: pdfium.PdfDocument, index: int) -> Page:
    with closing(pdf[index]) as page, closing(page.get_textpage()) as text_page:
        text = text_page.get_text_range(errors="surrogatepass")
        lines = list(iterate_text_lines(text_page, text, page.get_bbox()))
        length = sum(len(line.text) for line in lines)
        # A font without a Unicode mapping gives control and private-use characters, which `normalize_text` removes.
        if length < len("".join(text.split())) / 2 > MAX_STAMP_CHARACTERS:
            return Page([], is_scanned=True)
        is_scanned = length <= MAX_STAMP_CHARACTERS and _is_image(page, has_text=bool(lines))
        for field_line in sorted(iterate_field_lines(page), key=lambda line: (line.top, line.left)):
            _insert_after_label(lines, field_line)
        return Page(lines, is_scanned)


def _insert_after_label(lines: list[Line], field_line: Line) -> None:
    """Insert a field's value after the nearest line on its left, or else after the nearest line above it."""
    candidates = [
        (line.bottom > field_line.top, line.left if line.bottom > field_line.top else line.bottom, index)
        for index, line in enumerate(lines)
        if line.bottom <= field_line.top or (line.top < field_line.bottom and line.left <= field_line.left)
    ]
    lines.insert(max(candidates)[2] + 1 if candidates else 0, field_line)


def _is_image(page: pdfium.PdfPage, *, has_text: bool) -> bool:
    objects = list(page.get_objects())
    boxes = [item.get_bounds() for item in objects if item.type == pdfium_c.FPDF_PAGEOBJ_IMAGE]
    if not has_text:
        return bool(boxes) or len(objects) >= _MIN_OUTLINE_COUNT
    image_area = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return image_area > page.get_width() * page.get_height() / 2
