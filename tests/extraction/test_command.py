"""`qarr extract` and `qarr sample` on the command line."""

import json
import logging
import signal
from functools import partial
from itertools import count
from pathlib import Path

import pytest
from answer_tables import QUESTIONS, TableFile, kill_at_call, write_lease
from children import ChildProcess
from document_files import build_pdf, draw_scan
from rich.console import Console

import qarr
from qarr import progress
from qarr.cli import extract as extract_command

COMMAND = ("extract", "--questions", "questions.txt", "leases/", "--no-answer-threshold", "1")


@pytest.fixture
def command(run_extract, get_tiny_model_directory):
    Path("questions.txt").write_text("\n".join(QUESTIONS.values()))
    return (*COMMAND, "--model", get_tiny_model_directory("roberta"))


def test_rows_index_their_documents(run_cli, command):
    result = run_cli(*command)
    assert (result.returncode, result.stdout) == (
        0,
        "Answers are in answers.csv (rows: 6, documents: 3, questions: 2)\n",
    )
    assert run_cli(*command, "--out", "new/a.jsonl").returncode == 0
    rows = TableFile("new/a.jsonl").read_rows()
    assert " ".join(rows[0]) == "document question answer confidence page start end evidence checked"
    for row in rows:
        assert row["answer"] == Path(row["document"]).read_text(encoding="utf-8")[row["start"] : row["end"]]
        assert row["answer"] in row["evidence"]


def test_unreadable_document_is_reported_and_the_exit_status_is_1(run_cli, command):
    Path("leases/00.pdf").write_bytes(b"%PDF-1.7 damaged")
    result = run_cli(*command, "--json")
    summary = json.loads(result.stdout)
    assert (result.returncode, summary["rows"], summary["failures"][0]["name"]) == (1, 6, "leases/00.pdf")
    assert f"leases/00.pdf: {summary['failures'][0]['reason']}" in result.stderr
    assert "1 of 4 documents could not be read" in result.stderr


@pytest.mark.parametrize("wide", [False, True])
def test_empty_answer_of_a_partly_scanned_pdf_names_the_scanned_pages(run_extract, wide):
    Path("a.pdf").write_bytes(build_pdf("The lease is attached.", draw_scan, draw_scan))
    options = {"documents": ["a.pdf", "leases/00.txt"], "no_answer_threshold": 0, "wide": wide}
    table, note = TableFile(run_extract("a.csv", ["Who?"], **options)), "Scanned pages were not searched: 2, 3"
    assert [row["Who?" if wide else "evidence"] for row in table.read_rows()] == [f"({note})" if wide else note, ""]
    table.update_row(0, note="a column of the user's")
    assert run_extract("a.csv", ["Who?"], **options).edited == 0
    if not wide:
        Path(".a.csv.qarr").unlink()
        result = run_extract("a.csv", ["Who?"], **options)
        assert (result.edited, result.stale) == (0, 0)
        with pytest.raises(qarr.QarrError, match="has no labels"):
            qarr.load_examples("a.csv")


def test_no_answer_from_a_partly_scanned_pdf_names_the_scanned_pages(run_cli, get_tiny_model_directory):
    Path("a.pdf").write_bytes(build_pdf("The lease is attached.", draw_scan))
    command = ["answer", "Who?", "a.pdf", "--model", get_tiny_model_directory("roberta"), "--no-answer-threshold", 0]
    assert "Not searched, because unreadable: a.pdf (scanned pages: 2)" in run_cli(*command).stdout
    assert json.loads(run_cli(*command, "--json").stdout)["scanned"] == [{"document": "a.pdf", "pages": [2]}]


@pytest.mark.parametrize(
    ("questions", "options", "expected_message"),
    [
        (["Who?"], {"out": "a.xls"}, r"must end in one of \.csv"),
        (["Who " * 600], {"out": "a.csv"}, "Shorten it"),
        ({"Document": "Which?"}, {"out": "a.csv", "wide": True}, "'Document' is already in use"),
        (["Who?"], {"out": "a.csv", "documents": []}, "no document"),
    ],
)
def test_invalid_arguments_leave_no_file(run_extract, questions, options, expected_message):
    with pytest.raises(qarr.QarrError, match=expected_message):
        run_extract(questions=questions, **options)
    assert [path.name for path in Path().iterdir()] == ["leases"]


def test_progress_is_logged_with_an_estimate(run_extract, monkeypatch, caplog):
    monkeypatch.setattr(progress, "monotonic", partial(next, count(step=6)))
    for index in range(12):
        write_lease(index)
    with caplog.at_level(logging.INFO, "qarr"):
        run_extract("a.csv")
    assert any(message.startswith("8 of 24 answers; about") for message in caplog.messages)


def test_terminal_shows_a_progress_bar(run_cli, command, monkeypatch):
    monkeypatch.setattr(extract_command, "stderr", Console(stderr=True, force_terminal=True, force_interactive=True))
    monkeypatch.setenv("TERM", "xterm")
    assert "0/6" in run_cli(*command).stderr


@pytest.mark.parametrize(
    ("options", "method_name", "call_number", "expected_rows", "expected_computed"),
    [
        (["--out", "a.csv"], "store_answer", 12, 8, 16),  # Within a batch.
        (["--out", "a.xlsx"], "record_generated_file", 3, 8, 8),  # Before the file is replaced.
        (["--out", "a.jsonl", "--wide"], "finish_table_write", 3, 8, 8),  # After it is replaced.
    ],
)
def test_killed_run_resumes_to_an_identical_file(
    run_cli, command, options, method_name, call_number, expected_rows, expected_computed
):
    for index in range(12):
        write_lease(index)
    child = ChildProcess(*command, *options, prepare=partial(kill_at_call, method_name, call_number))
    assert child.wait() == -signal.SIGKILL, child.stderr
    name = options[1]
    assert len(TableFile(name).read_rows()) == expected_rows
    assert json.loads(run_cli(*command, *options, "--json").stdout)["computed"] == expected_computed
    assert [path.name for path in Path().glob(".a.*")] == [f".{name}.qarr"]
    run_cli(*command, *options, "--out", f"fresh-{name}")
    assert Path(name).read_bytes() == Path(f"fresh-{name}").read_bytes()


def test_interrupted_run_writes_its_rows(run_extract):
    def interrupt_run(completed_count, total_count):
        if completed_count == 16:
            raise KeyboardInterrupt

    for index in range(12):
        write_lease(index)
    with pytest.raises(KeyboardInterrupt):
        run_extract("a.csv", on_progress=interrupt_run)
    assert len(TableFile("a.csv").read_rows()) == 16


def test_sample_is_copied_without_overwriting(run_cli):
    for _ in range(2):
        assert "qarr extract --questions questions.txt leases" in run_cli("sample").stdout
    Path("questions.txt").write_text("My question?")
    result = run_cli("sample")
    assert (result.returncode, Path("questions.txt").read_text()) == (2, "My question?")
    assert "questions.txt exists, and is not from the sample" in result.stderr
