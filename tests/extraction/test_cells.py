"""Cells stay text in a spreadsheet, and are read back unchanged."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import openpyxl
import pytest
from answer_tables import TableFile
from hypothesis import example, given
from hypothesis import strategies as st

import qarr
from qarr.documents import Document, load_document
from qarr.examples import Span
from qarr.extraction.formats import get_table_format
from qarr.extraction.rows import AnswerRow, build_row, write_table
from qarr.predictions import Prediction
from qarr.text.spreadsheet import MAX_CELL_LENGTH, escape_cell, truncate_cell, unescape_cell

TYPED_VALUES = ["=1+1", "+44 20", "-5", "@home", " =A1", "007", "1.50", "1e5", "2.125%", "(12)", "TRUE", "'tis", "#N/A"]
TYPED_VALUES += ["$0.005", "€875", "1/2", "3/4/2021", "March 2025", "1 Mar", "SEPT2", "10:30 pm", "123456789012"]
FRAGMENTS = [*TYPED_VALUES, "'", '"', ",", ";", "\n", "\r", "\r\n", "\x0c", "\x1a", "_x0041_", "_x005F_", "x005F_", "_"]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4), max_size=4).map("".join)
each_suffix = pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".jsonl"])


@given(texts | st.text(st.characters()))
@example("_x0041\x00\ud800")
def test_unescape_inverts_escape(text):
    cell = escape_cell(text)
    assert unescape_cell(cell) == text
    assert not cell.lstrip().startswith(("=", "+", "-", "@"))
    assert "\x00" not in cell.encode().decode()


@pytest.mark.parametrize("text", TYPED_VALUES)
def test_values_that_a_spreadsheet_would_alter_get_an_apostrophe(text):
    assert escape_cell(text) == f"'{text}"


@pytest.mark.parametrize("text", ["", "2019", "0", "May", "60 days", "O'Neil", "1st of March", "Łódź", "a\r\nb", "NA"])
def test_ordinary_text_is_not_altered(text):
    assert escape_cell(text) == text


@pytest.mark.parametrize("text", ["1,450", "$1,450.50", "£875", "2.5%", "March 1, 2025", "2025-03-01"])
def test_values_that_a_spreadsheet_only_reformats_get_no_apostrophe(text):
    assert escape_cell(text) == text


@pytest.mark.parametrize("character", ["a", "\x00", "😀"])
def test_long_text_is_truncated_to_the_cell_limit(character):
    cell = escape_cell(truncate_cell(character * (MAX_CELL_LENGTH + 1)))
    assert len(cell.encode("utf-16-le")) <= 2 * MAX_CELL_LENGTH
    assert cell.endswith(" [truncated]")


@each_suffix
@given(answers=st.lists(texts, min_size=1, max_size=5))
def test_written_answers_are_read_back(suffix, answers):
    path = Path(f"a{suffix}")
    write_table([AnswerRow("d.txt", "Who?", answer, 0.9) for answer in answers], path)
    grid = next(grid for grid in get_table_format(path).load_grids(path) if grid.get_text(0, 0) == "document")
    assert [grid.get_text(index, 2) for index in range(1, len(answers) + 1)] == answers


def write_checked_table(answers, path):
    """Write a document that contains `answers` and a checked row for each, and return their spans."""
    spans, text = [], ""
    for answer in answers:
        text += "The value is "
        spans.append(Span(answer, len(text), len(text) + len(answer)))
        text += f"{answer} here. "
    Path("d.txt").write_text(text, encoding="utf-8", newline="")
    document = load_document("d.txt", encoding="utf-8")
    rows = [build_row(document, f"Value {span.start}?", Prediction("1", (span,), 0.9)) for span in spans]
    write_table([replace(row, checked="x") for row in rows], path)
    return spans


def load_label_spans(path):
    return [example.answers[0].spans[0] for example in qarr.load_examples(path)]


@each_suffix
@given(answers=st.lists(texts.map(lambda text: text.replace("\x00", "").strip()).filter(bool), min_size=1, max_size=5))
@example(answers=["'07", "_x0000_"])
def test_checked_answers_come_back_unchanged_as_labels(suffix, answers):
    assert write_checked_table(answers, f"a{suffix}") == load_label_spans(f"a{suffix}")


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_libreoffice_saves_every_cell_unchanged(tmp_path):
    answers = [value.strip() for value in TYPED_VALUES] + ["2019", "Łódź", "two\nlines", "a\x0cb"]
    spans = write_checked_table(answers, "a.csv")
    command = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
    detect_special_numbers = "--infilter=CSV:44,34,76,1,,1033,false,true"
    subprocess.run([*command, detect_special_numbers, "--convert-to", "xlsx", "a.csv"], check=True, capture_output=True)
    saved_answers = [str(row["answer"]) for row in TableFile("a.xlsx").read_rows()]
    assert [unescape_cell(answer) for answer in saved_answers] == answers
    assert load_label_spans("a.xlsx") == spans


def test_csv_has_a_byte_order_mark_only_if_excel_needs_it():
    for answer, expected_start in (("Lodz", b"document,"), ("Łódź", b"\xef\xbb\xbfdocument,")):
        write_table([AnswerRow("d.txt", "Where?", answer, 0.9)], "a.csv")
        assert Path("a.csv").read_bytes().startswith(expected_start)


@pytest.mark.parametrize(
    ("wide", "addresses", "cell_range"), [(False, ["C2", "C3"], "A1:I3"), (True, ["B2", "C2"], "A1:C2")]
)
def test_workbook_has_text_cells_a_frozen_header_a_filter_and_marked_doubtful_answers(wide, addresses, cell_range):
    write_table([AnswerRow("d.txt", "Who?", "=1+1", 0.9), AnswerRow("d.txt", "What?", "007", 0.2)], "a.xlsx", wide=wide)
    sheet = openpyxl.load_workbook("a.xlsx").active
    cells = [(sheet[address].value, sheet[address].data_type, sheet[address].fill.fill_type) for address in addresses]
    assert cells == [("=1+1", "s", None), ("007", "s", "solid")]
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", cell_range)


def test_row_has_the_page_and_the_sentence_of_its_answer():
    document = Document("d.pdf", "Page one. It ends.\n\nThe rent is $5 a month. It rises.", page_offsets=(0, 20))
    row = build_row(document, "Rent?", Prediction("1", (Span("$5", 32, 34),), 0.91234))
    assert row == AnswerRow("d.pdf", "Rent?", "$5", 0.9123, 2, 32, 34, "The rent is $5 a month.")
    assert build_row(document, "Who?", Prediction("1", (), 0.8)) == AnswerRow("d.pdf", "Who?", "", 0.8)
    generated_row = build_row(document, "Rent a year?", Prediction("1", (Span("$60", None, None),), 0.8))
    assert (generated_row.start, generated_row.evidence) == (None, "Generated, not in the document: $60")
