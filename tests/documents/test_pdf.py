import io
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest
from document_files import build_pdf, draw_lines, draw_scan, write_file
from hypothesis import given
from hypothesis import strategies as st
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

from qarr import QarrError
from qarr.documents import load_document
from qarr.documents.pdf import pages, parse_pdf

WORDS = "The tenant shall pay rent of $950 to Ada Berg, monthly. Page 12 Article (a) third-party".split()  # noqa: SIM905


def parse_pages(*page_contents):
    return parse_pdf(build_pdf(*page_contents), "a.pdf")


def add_margins(body, header, footer):
    def draw_page(canvas):
        draw_lines(canvas, footer, top=40, size=9)
        draw_lines(canvas, header, top=805, size=9)
        draw_lines(canvas, body)

    return draw_page


def test_wrapped_lines_are_joined_and_short_lines_and_paragraphs_are_kept():
    text = "The tenant shall pay the monthly rent to\nAda Berg on the first day of each month\nby transfer."
    expected = "The tenant shall pay the monthly rent to Ada Berg on the first day of each month by transfer."
    assert parse_pages(text + "\n\nAda Berg\na. Oslo").text == expected + "\n\nAda Berg\na. Oslo"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("This agree-\nment ends.", "This agreement ends."),
        ("This con-\ntract ends.", "This contract ends."),
        ("THIS AGREE-\nMENT ENDS.", "THIS AGREEMENT ENDS."),
        ("A third-\nparty claim.", "A third-party claim."),
        ("An Anglo-\nDutch firm.", "An Anglo-Dutch firm."),
        ("A 30-\nday term.", "A 30-day term."),
        ("Form W-\n9 is due.", "Form W-9 is due."),
        ("Any pre-\nand post-closing costs.", "Any pre- and post-closing costs."),
        ("We co-operate to co-\noperate.", "We co-operate to co-operate."),
        ("Bluefern is Blue-\nfern Ltd.", "Bluefern is Bluefern Ltd."),
        ("Buy and/\nor sell -\nor not.", "Buy and/or sell - or not."),
    ],
)
@pytest.mark.parametrize("is_page_break", [False, True])
def test_line_end_hyphen_is_removed_only_from_a_split_word(text, expected, is_page_break):
    assert parse_pages(*(text.split("\n") if is_page_break else [text])).text == expected


def test_ligatures_are_expanded():
    def draw_page(canvas):
        pdfmetrics.registerFont(TTFont("Vera", "Vera.ttf"))
        canvas.setFont("Vera", 11)
        canvas.drawString(72, 750, "The ﬁnal ﬂoor.")

    assert parse_pages(draw_page).text == "The final floor."


@pytest.mark.parametrize("footer", ["{}", "- {} -", "Page {} of 3", "Lease 77 | Page {}"])
@pytest.mark.parametrize("first_number", [1, 41])
def test_running_lines_are_kept_once_and_never_interrupt_a_sentence(footer, first_number):
    bodies = ["The term\nis long.\n\nThe rent is", "nine hundred dollars, and the", "deposit is nil."]
    document = parse_pages(
        *(add_margins(body, "Harbour Lease", footer.format(number)) for number, body in enumerate(bodies, first_number))
    )
    expected_footers = [footer.format(first_number)] if "Lease" in footer else []
    sentence = "The rent is nine hundred dollars, and the deposit is nil."
    assert document.text.split("\n\n") == ["Harbour Lease", "The term is long.", *expected_footers, sentence]
    assert [document.get_page(document.text.index(word)) for word in ("Harbour", "rent", "nine", "nil")] == [1, 1, 2, 3]


def test_margin_lines_whose_numbers_are_data_are_kept():
    text = parse_pages(*(add_margins("Paid.", f"Invoice {number}", f"Total: ${number}0") for number in (1, 2, 3))).text
    assert all(f"Invoice {number}" in text and f"Total: ${number}0" in text for number in (1, 2, 3))


def test_a_footnote_and_a_chapter_header_move_out_of_the_sentence_within_their_pages():
    def draw_first_page(canvas):
        draw_lines(canvas, "The term is long.\n\nThe rent is payable to the")
        draw_lines(canvas, "1 See the annex.", top=100, size=8)

    document = parse_pages(draw_first_page, add_margins("landlord monthly.", "Chapter One", ""))
    sentence = "The rent is payable to the landlord monthly."
    assert document.text.split("\n\n") == ["The term is long.", "1 See the annex.", sentence, "Chapter One"]
    assert [document.get_page(document.text.index(word)) for word in ("annex", "Chapter")] == [1, 2]


@pytest.mark.parametrize("angle", [0, 90, 180, 270])
def test_columns_are_read_in_order_at_any_rotation(angle):
    def draw_page(canvas):
        canvas.setPageRotation(angle)
        canvas.translate(300, 300)
        canvas.rotate(angle)
        draw_lines(
            canvas, "The lease of the old harbour\nMill starts in May. The rent\n\nIt is paid", left=-200, top=100
        )
        draw_lines(canvas, "monthly.", left=50, top=100)

    assert (
        parse_pages(draw_page).text
        == "The lease of the old harbour Mill starts in May. The rent\n\nIt is paid monthly."
    )


def test_table_rows_stay_on_separate_lines():
    def draw_page(canvas):
        draw_lines(canvas, "Name of the tenant\nAmount of the deposit")
        for index, row in enumerate([("Name of the landlord", "Ada Berg"), ("Address of the office", "Quay 12")]):
            draw_lines(canvas, row[0], top=724 - 13 * index)
            draw_lines(canvas, row[1], left=400, top=724 - 13 * index)

    assert parse_pages(draw_page).text.split("\n")[2:] == [
        "Name of the landlord Ada Berg",
        "Address of the office Quay 12",
    ]


def test_a_form_field_value_follows_its_label():
    canvas = Canvas(file := io.BytesIO())
    draw_lines(canvas, "Tenant:\nRent:\nNotes:", leading=30)
    canvas.acroForm.textfield(value="950", x=130, y=715, height=18)
    canvas.acroForm.textfield(value="Ada Berg", x=130, y=745, height=18)
    canvas.acroForm.textfield(value="None", x=72, y=660, height=18)
    canvas.save()
    assert " ".join(parse_pdf(file.getvalue(), "a.pdf").text.split()) == "Tenant: Ada Berg Rent: 950 Notes: None"


@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=150), st.integers(20, 80), st.integers(2, 9))
def test_every_word_is_extracted_in_order_on_its_page(words, width, lines_per_page):
    lines = textwrap.wrap(" ".join(words), width, break_on_hyphens=False)
    bodies = ["\n".join(lines[index : index + lines_per_page]) for index in range(0, len(lines), lines_per_page)]
    document = parse_pages(*(lambda canvas, body=body: draw_lines(canvas, body, top=600) for body in bodies))
    ends = [*document.page_offsets[1:], None]
    page_texts = [document.text[start:end] for start, end in zip(document.page_offsets, ends, strict=True)]
    assert [text.split() for text in page_texts] == [body.split() for body in bodies]


def test_scanned_pages_are_named_and_blank_pages_are_not(caplog):
    document = load_document(write_file("a.pdf", build_pdf("First.", draw_scan, "", "Last.")))
    assert (document.scanned_pages, document.get_page(document.text.index("Last"))) == ((2,), 4)
    assert load_document("a.pdf") == document
    assert caplog.text.count("a.pdf: scanned pages") == 2


def test_a_scan_is_read_only_with_an_ocr_layer():
    def draw_page(canvas, text):
        draw_scan(canvas)
        draw_lines(canvas, text, top=800)

    assert parse_pages(lambda canvas: draw_page(canvas, "The rent is $950.\n" * 20)).scanned_pages == ()
    with pytest.raises(QarrError, match=r"a\.pdf: the PDF is scanned"):
        parse_pages(*[lambda canvas: draw_page(canvas, "Scanned by a phone")] * 20)


def test_a_pdf_that_needs_no_password_to_open_is_read():
    assert parse_pdf(build_pdf("Rent.", encrypt=""), "a.pdf").text == "Rent."


def test_too_many_pages_are_refused(monkeypatch):
    monkeypatch.setattr(pages, "MAX_PAGES", 2)
    with pytest.raises(QarrError, match="3 pages, over the limit of 2"):
        parse_pages("a", "b", "c")


def test_threads_get_the_results_of_serial_calls():
    contents = [build_pdf(*[f"Lease {number} is\nsigned." for number in range(count)]) for count in range(1, 9)] * 8
    with ThreadPoolExecutor(8) as executor:
        documents = list(executor.map(parse_pdf, contents, ["a.pdf"] * len(contents)))
    assert documents == [parse_pdf(content, "a.pdf") for content in contents]
