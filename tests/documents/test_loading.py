import gzip
import io
import json
import sys
import zipfile
from pathlib import Path

import pytest
from document_files import build_docx, build_pdf, draw_scan, format_paragraph, write_file
from hypothesis import example, given
from hypothesis import strategies as st

from qarr import QarrError
from qarr.documents import Document, list_documents, load_document, load_documents
from qarr.documents.files import decode_text

PDF, DOCX = build_pdf("Rent."), build_docx(format_paragraph("Rent."))


def build_zip(name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, "x")
    return file.getvalue()


def test_a_directory_is_listed_recursively_in_name_order_and_other_files_are_counted(caplog):
    contents = {
        "a/z.PDF": PDF,
        "b.docx": DOCX,
        "c.html": "<p>Rent.",
        "d.md": "Rent.",
        "e.txt.gz": gzip.compress(b"Rent."),
    }
    for name, content in {**contents, "f.jsonl": '{"context": "Rent."}\n\n{"Context": "Rent."}\r\n'}.items():
        write_file(f"leases/{name}", content)
    write_file("leases/labels.jsonl", '{"question": "What?", "context": "Rent."}')
    for name in ("a.odt", "a/b.odt", "train.csv", "~$b.docx", ".git/c.txt"):
        write_file(f"leases/{name}", "x")
    documents, failures = load_documents(["leases/", "./leases/d.md"])
    expected_names = [f"leases/{name}" for name in (*contents, "f.jsonl#1", "f.jsonl#3")]
    assert ([document.name for document in documents], failures) == (expected_names, [])
    assert {document.text for document in documents} == {"Rent."}
    assert all(count in caplog.text for count in ("2 unsupported .odt", "1 unsupported .csv", "2 hidden", "1 .jsonl"))
    assert [load_document(name) for name in expected_names] == documents


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.pdf", build_pdf(draw_scan), "the PDF is scanned"),
        ("a.pdf", build_pdf("Rent.", encrypt="secret"), "the PDF is encrypted"),
        ("a.pdf", PDF[:300], "the PDF is damaged"),
        ("a.pdf", build_pdf(""), "the document is empty"),
        ("a.pdf", b"", "the document is empty"),
        ("a.pdf", b"<!DOCTYPE html><p>Sign in", "the suffix is .pdf, but the file is an HTML page"),
        ("a.pdf", b"\xff\xd8\xff\xe0", "the file is an image"),
        ("a.docx", DOCX[:-300], "the DOCX is damaged"),
        ("a.docx", build_zip("word/document.xml"), "the DOCX is damaged"),
        ("a.docx", build_zip("xl/workbook.xml"), "the file is a zip archive but not a DOCX"),
        ("a.docx", b"\xd0\xcf\x11\xe0\xa1\xb1", "the file is a password-protected"),
        ("a.docx", b"Rent.", "the suffix is .docx"),
        ("a.txt", b"{\\rtf1 Rent.}", "the file is an RTF"),
        ("a.txt", b" \r\n", "the document is empty"),
        ("a.txt", bytes(range(256)), "line 2: this is not UTF-8 text"),
        ("a.html", b"<script>render()</script>", "the document is empty"),
        ("a.jsonl", b"", "the document is empty"),
        ("a.jsonl", b"\x1f\x8b\x08", "is a damaged or incomplete gzip file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named_with_its_cause_and_the_rest_are_loaded(name, content, reason):
    write_file(f"leases/{name}", content)
    documents, [failure] = load_documents(Path(write_file("leases/b.pdf", PDF)).parent)
    assert (documents, failure.name) == ([Document("leases/b.pdf", "Rent.", (0,))], f"leases/{name}")
    assert failure.reason.startswith(reason)


def test_each_invalid_json_lines_record_fails_alone():
    documents, failures = load_documents(write_file("a.jsonl", '{"context": "a\u2028b"}\r{"cont\n[]\n{"body": "b"}'))
    assert documents == [Document("a.jsonl#1", "a\u2028b")]
    for failure, expected in zip(failures, ("#2: broken JSON", "#3: the record is not", "keys: body"), strict=True):
        assert expected in str(failure)
    assert load_document(write_file("a.jsonl", '{"context": "Changed."}') + "#1").text == "Changed."


@pytest.mark.parametrize(
    ("name", "content"), [("a.docx", PDF), ("a.txt", PDF), ("a.pdf", DOCX)], ids=["docx", "txt", "pdf"]
)
def test_the_signature_overrides_the_suffix_with_a_warning(caplog, name, content):
    assert load_document(write_file(name, content)).text == "Rent."
    assert f"{name}: the suffix does not match" in caplog.text


@pytest.mark.parametrize("content", [PDF, DOCX, b"<html><p>Rent.", b"Rent."], ids=["pdf", "docx", "html", "text"])
def test_standard_input_is_any_format_and_loads_twice(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    [source] = list_documents("-")
    assert [(document.name, document.text) for document in (source.load(), source.load())] == [("-", "Rent.")] * 2


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("b.pdf", "b.pdf: no such file"),
        ("", "no such file"),
        ("other", r"contains no document .*1 unsupported \.odt"),
        ("a.jsonl#3", "no record on line 3"),
        ("a.jsonl", "contains 2 documents"),
    ],
)
def test_an_invalid_name_is_rejected(name, message):
    write_file("other/a.odt", "x")
    write_file("a.jsonl", '{"context": "a"}\n' * 2)
    with pytest.raises(QarrError, match=message):
        load_document(name)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
@example("a" * 300_000 + "é")
@example('<meta charset="latin-1">é')
@example("1+AGE-b ~{abcd~} \x1b$Bab\x1b(B")
@example("GIF89a")
def test_valid_utf8_is_never_misread(text):
    assert decode_text(text.encode(), "a.txt", None) == text


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_the_encoding_is_detected_and_the_text_is_unmodified(encoding):
    text = "The café’s rent is £950 –\r\n  “payable” monthly.\r\n"
    assert load_document(write_file("a.txt", text.encode(encoding))).text == text


def test_a_guessed_encoding_is_named(run_cli):
    result = run_cli("text", write_file("ansi.txt", "It’s £950.".encode("cp1252")), write_file("ascii.txt", "Rent."))
    assert result.stderr.startswith("ansi.txt is not UTF-8, and is read as Windows-1252")
    assert "ascii.txt" not in result.stderr


def test_utf8_with_a_corrupt_byte_is_reported_with_a_garbled_sample(run_cli):
    write_file("a.txt", "The café is let to Muñoz.\nIt".encode() + b"\x92s small.")
    assert "'cafÃ© MuÃ±oz. It’s'. If that is garbled" in run_cli("text", "a.txt").stderr
    assert "a.txt, line 2: this is not utf-8" in run_cli("text", "a.txt", "--encoding", "utf-8").stderr


def test_the_encoding_option_overrides_detection_and_the_cache():
    assert load_document(write_file("a.txt", "café")).text == "café"
    assert load_document("a.txt", encoding="cp1252").text == "cafÃ©"
    with pytest.raises(QarrError, match="klingon is not a known"):
        load_documents("a.txt", encoding="klingon")


def test_text_command_prints_the_indexed_text_and_continues_after_a_failure(run_cli):
    assert run_cli("text", write_file("a.txt", "Łódź\r\n\tis\x0c")).stdout == "Łódź\r\n\tis\x0c"
    result = run_cli("text", write_file("b.pdf", PDF[:99]), write_file("c.pdf", PDF), "a.txt")
    assert (result.returncode, "b.pdf: the PDF is damaged" in result.stderr) == (2, True)
    assert result.stdout.startswith("==> c.pdf <==\nRent.\n\n==> a.txt <==")
    expected = {"name": "c.pdf", "text": "Rent.", "page_offsets": [0], "scanned_pages": []}
    assert json.loads(run_cli("text", "c.pdf", "--json").stdout) == expected
