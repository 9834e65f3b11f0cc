import os
from dataclasses import replace
from unittest.mock import Mock

import pytest
from document_files import build_pdf, write_file

from qarr.documents import cache, load_document, pdf

PDF = build_pdf("First.", "Second.")


@pytest.fixture
def parse_pdf(monkeypatch):
    monkeypatch.setattr(pdf, "parse_pdf", Mock(wraps=pdf.parse_pdf))
    return pdf.parse_pdf


def test_content_is_parsed_once_for_each_extractor_version(parse_pdf, monkeypatch):
    document = load_document(write_file("a.pdf", PDF))
    assert (load_document(write_file("b.pdf", PDF)), parse_pdf.call_count) == (replace(document, name="b.pdf"), 1)
    assert load_document(write_file("b.pdf", build_pdf("Edited."))).text == "Edited."
    monkeypatch.setattr(cache, "EXTRACTOR_VERSION", cache.EXTRACTOR_VERSION + 1)
    assert (load_document("a.pdf"), parse_pdf.call_count) == (document, 3)


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda data: data[:-9], lambda data: data.replace(b"First", b"Fixed")]
)
def test_a_damaged_entry_is_replaced(parse_pdf, cache_directory, damage):
    document = load_document(write_file("a.pdf", PDF))
    [entry] = cache_directory.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert ([load_document("a.pdf"), load_document("a.pdf")], parse_pdf.call_count) == ([document] * 2, 2)


def test_an_unwritable_cache_is_ignored(monkeypatch):
    monkeypatch.setenv("QARR_CACHE", write_file("regular-file", "x"))
    assert load_document(write_file("a.pdf", PDF)).text == "First.\n\nSecond."


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
def test_the_cache_is_private_or_unused(parse_pdf, cache_directory):
    load_document(write_file("a.pdf", PDF))
    assert [path.stat().st_mode & 0o777 for path in (cache_directory, *cache_directory.iterdir())] == [0o700, 0o600]
    cache_directory.chmod(0o777)
    load_document("a.pdf")
    assert parse_pdf.call_count == 2


def test_the_cache_can_be_cleared_and_disabled(run_cli, cache_directory, monkeypatch):
    load_document(write_file("a.pdf", PDF))
    download = cache_directory.with_name("squad.json")
    download.touch()
    assert [run_cli("text", "--clear-cache").returncode for _ in range(2)] == [0, 0]
    monkeypatch.setenv("QARR_TEXT_CACHE", "0")
    load_document("a.pdf")
    assert list(cache_directory.parent.iterdir()) == [download]
