import io
import zipfile

import docx
import pytest
from document_files import build_docx, format_paragraph, format_run, serialize_docx, write_file
from PIL import Image

from qarr import QarrError
from qarr.documents import files, load_document

TEXT_BOX = f"<w:txbxContent>{format_paragraph('Boxed.')}</w:txbxContent>"


def read_docx(content):
    return load_document(write_file("a.docx", content)).text


@pytest.mark.parametrize(
    ("xml", "expected"),
    [
        (f"<w:sdt><w:sdtContent>{format_run('X')}</w:sdtContent></w:sdt>", "aXb"),
        (f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{format_run('X')}</w:sdtContent></w:sdt>", "ab"),
        (f"<w:ins>{format_run('X')}</w:ins><w:del><w:r><w:tab/><w:delText>Y</w:delText></w:r></w:del>", "aXb"),
        (f"<w:moveFrom>{format_run('Y')}</w:moveFrom><w:moveTo>{format_run('X')}</w:moveTo>", "aXb"),
        (f"<w:hyperlink><w:smartTag>{format_run(' X ')}</w:smartTag></w:hyperlink>", "a X b"),
        (f"<w:r><w:instrText>DATE</w:instrText></w:r><w:fldSimple>{format_run('X')}</w:fldSimple>", "aXb"),
        ("<w:r><w:rPr><w:vanish/></w:rPr><w:t>Y</w:t></w:r>", "ab"),
        ('<w:r><w:rPr><w:vanish w:val="0"/></w:rPr><w:t>X</w:t></w:r>', "aXb"),
        ("<w:r><w:softHyphen/><w:noBreakHyphen/><w:tab/><w:t>X</w:t><w:br/></w:r><!-- c -->", "a-\tX\nb"),
        (
            f"<w:r><mc:AlternateContent><mc:Choice>{TEXT_BOX}</mc:Choice><mc:Fallback>{TEXT_BOX}</mc:Fallback>"
            "</mc:AlternateContent></w:r>",
            "ab\n\nBoxed.",
        ),
    ],
)
def test_docx_paragraph_has_its_visible_text(xml, expected):
    assert read_docx(build_docx(f"<w:p>{format_run('a')}{xml}{format_run('b')}</w:p>")) == expected


def test_docx_tables_are_in_reading_order_with_merged_cells_once():
    document = docx.Document()
    document.add_paragraph("Before.")
    table = document.add_table(3, 3)
    table.cell(0, 0).merge(table.cell(0, 2)).text = "Parties"
    table.cell(1, 0).merge(table.cell(2, 0)).text = "Tenants"
    for (row, column), text in {(1, 1): "Ada", (1, 2): "Oslo", (2, 1): "Bo", (2, 2): "Bergen"}.items():
        table.cell(row, column).text = text
    table.cell(2, 2).add_table(1, 1).cell(0, 0).text = "Nested"
    document.add_paragraph("After.")
    assert (
        read_docx(serialize_docx(document)) == "Before.\n\nParties\nTenants\tAda\tOslo\nBo\tBergen\n\nNested\n\nAfter."
    )


def test_docx_footnote_follows_its_paragraph_and_margins_surround_the_body():
    reference = '<w:r><w:footnoteReference w:id="2"/></w:r>'
    body = f"<w:p>{format_run('Rent')}{reference}{format_run(' is due.')}</w:p>{format_paragraph('Next.')}"
    footnote = f'<w:footnote w:id="2">{format_paragraph("In euros.")}<w:p>{reference}</w:p></w:footnote>'
    content = build_docx(body, footnotes_xml=footnote, header="Lease 77", footer="Page 1 of 2")
    assert read_docx(content) == "Lease 77\n\nRent is due.\n\nIn euros.\n\nNext."


def test_docx_automatic_numbers_are_generated():
    levels = [("upperRoman", "Article %1"), ("decimal", "%1.%2"), ("lowerLetter", "(%3)"), ("bullet", "o")]
    numbering = "".join(
        f'<w:lvl w:ilvl="{index}"><w:start w:val="1"/><w:numFmt w:val="{format}"/>{"<w:isLgl/>" * (index == 1)}'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for index, (format, text) in enumerate(levels)
    )
    numbering = (
        f'<w:abstractNum w:abstractNumId="0">{numbering}</w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num><w:num w:numId="2"><w:abstractNumId w:val="0"/>'
        '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="14"/></w:lvlOverride></w:num>'
    )
    body = "".join(
        f'<w:p><w:pPr><w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{list_id}"/></w:numPr></w:pPr>'
        f"{format_run('x')}</w:p>"
        for list_id, level in [(1, 0), (1, 1), (1, 2), (1, 2), (1, 3), (1, 0), (1, 1), (0, 0), (2, 0), (2, 0)]
    )
    expected_labels = ["Article I", "1.1", "(a)", "(b)", "", "Article II", "2.1", "", "Article XIV", "Article XV"]
    text = read_docx(build_docx(body, numbering_xml=numbering))
    assert text.split("\n\n") == [f"{label} x".strip() for label in expected_labels]


def test_docx_numbers_are_inherited_from_styles():
    document = docx.Document()
    for text in ("Rent", "Term"):
        document.add_paragraph(text, "List Number")
    assert read_docx(serialize_docx(document)) == "1. Rent\n\n2. Term"


def test_docx_whose_content_is_not_text_is_rejected():
    Image.new("L", (8, 8)).save("scan.png")
    document = docx.Document()
    document.add_picture("scan.png")
    with pytest.raises(QarrError, match="only images"):
        read_docx(serialize_docx(document))
    with pytest.raises(QarrError, match="altChunk"):
        read_docx(build_docx(format_paragraph("Cover.") + "<w:altChunk/>"))


def test_docx_expansion_is_limited_before_parsing(monkeypatch):
    monkeypatch.setattr(files, "MAX_MARKUP_BYTES", 10_000)
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", " " * 10_001)
    with pytest.raises(QarrError, match="limit of 10,000 bytes"):
        read_docx(file.getvalue())


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("Rent is $5.", "Rent is $5."),
        (
            "<h1>Lease</h1><p>The <b>T</b>en&shy;ant\n pays&nbsp;&euro;5.<p>Yes<p>Yes",
            "Lease\n\nThe Tenant pays €5.\n\nYes\n\nYes",
        ),
        ("<ul><li>Cats<li><a href=x>Dogs</a></ul><aside>Fee</aside><footer>Bo</footer>", "Cats\n\nDogs\n\nFee\n\nBo"),
        ("A<table><tr><th>Tenant<td><p>Ada</p><tr><th>Rent<td><div>5</div></table>B", "A\n\nTenant\tAda\nRent\t5\n\nB"),
        ("a<br>b<br><br>c<pre>d\ne</pre>", "a\nb\n\nc\n\nd\ne"),
        ("<title>T</title><style>p{}</style>a<script>b</script><!-- c --><del>d</del><ins>e</ins>", "ae"),
        ("<body hidden>a<p hidden>b</p><span style='DISPLAY: none'>c</span></body></html>d", "ad"),
        pytest.param("<span>" * 5000 + "a", "a", id="deep"),
    ],
)
def test_html_has_all_of_its_visible_text(markup, expected):
    assert load_document(write_file("a.html", markup)).text == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1251"])
def test_html_is_decoded_as_declared(encoding):
    content = f'<meta charset="{encoding}"><p>Аренда'.encode(encoding)
    assert load_document(write_file("a.htm", content)).text == "Аренда"
