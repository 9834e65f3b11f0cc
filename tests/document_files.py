"""Writers of small PDF, DOCX and other document files."""

import io
from pathlib import Path

import docx
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

NAMESPACES = nsdecls("w") + ' xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'


def write_file(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def build_pdf(*pages, **canvas_options):
    """Return an A4 PDF. A page is its body text with a line per line, or a function that draws on the canvas."""
    canvas = Canvas(io.BytesIO(), invariant=True, **canvas_options)
    for page in pages:
        page(canvas) if callable(page) else draw_lines(canvas, page)
        canvas.showPage()
    return canvas.getpdfdata()


def draw_lines(canvas, text, *, left=72, top=750, size=11, leading=13):
    canvas.setFont("Helvetica", size)
    for index, line in enumerate(text.split("\n")):
        canvas.drawString(left, top - index * leading, line)


def draw_scan(canvas):
    canvas.drawImage(ImageReader(Image.new("L", (8, 8))), 0, 0, 595, 842)


def build_docx(body_xml, *, footnotes_xml=None, numbering_xml=None, header=None, footer=None):
    document = docx.Document()
    document.element.body[0:0] = list(parse_xml(f"<w:body {NAMESPACES}>{body_xml}</w:body>"))
    if footnotes_xml:
        blob = f"<w:footnotes {NAMESPACES}>{footnotes_xml}</w:footnotes>".encode()
        part = Part(PackURI("/word/footnotes.xml"), CONTENT_TYPE.WML_FOOTNOTES, blob, document.part.package)
        document.part.relate_to(part, RELATIONSHIP_TYPE.FOOTNOTES)
    if numbering_xml:
        document.part.numbering_part.element[:] = list(
            parse_xml(f"<w:numbering {NAMESPACES}>{numbering_xml}</w:numbering>")
        )
    for margin, text in ((document.sections[0].header, header), (document.sections[0].footer, footer)):
        if text:
            margin.paragraphs[0].text = text
    return serialize_docx(document)


def serialize_docx(document):
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def format_run(text):
    return f'<w:r><w:t xml:space="preserve">{text}</w:t></w:r>'


def format_paragraph(text):
    return f"<w:p>{format_run(text)}</w:p>"
