import csv
import json
import re
import subprocess
import sys
from dataclasses import replace
from html import escape
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import qarr
from qarr.reports.output_directory import write_files
from qarr.reports.renderers.markdown import render_markdown
from qarr.reports.tables import Part, Table
from qarr.text.sanitization import sanitize_line

CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f\u202e]")


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_out_writes_every_format(special_text_report):
    directory = special_text_report.path
    for plot in ("f1", "question-types", "fewshot-loss"):
        assert (directory / f"{plot}.png").read_bytes().startswith(b"\x89PNG")
        assert (directory / f"{plot}.pdf").read_bytes().startswith(b"%PDF")
    assert json.loads((directory / "report.json").read_text())["tests"] == special_text_report["tests"]
    assert len(read_csv(directory / "predictions.csv")) == 5 * 45
    assert [row["loss"] for row in read_csv(directory / "losses.csv")[:3]] == ["2.0", "1.0", "0.5"]
    for path in directory.iterdir():
        if path.suffix in (".html", ".md", ".tex", ".csv"):
            assert not CONTROL.search(path.read_text(encoding="utf-8"))


def test_csv_escapes_formulas(special_text_report, special_text):
    expected = "'" + sanitize_line(special_text)
    scores, [difference], predictions = (
        read_csv(special_text_report.path / f"{name}.csv") for name in ("scores", "differences", "predictions")
    )
    assert (scores[-1]["run"], scores[-1]["caveats"], difference["caveats"]) == (expected, expected, expected)
    assert [row["question"] for row in predictions if row["answer"] == expected] == [expected, expected]


def test_csv_does_not_escape_negative_numbers(write_grid):
    from qarr.reports.renderers.csv import render_differences

    assert ",16,-25.0," in render_differences(qarr.report(write_grid("a"), write_grid("b", 5, head="qase"))._contents)


def test_markdown_escapes_markup(special_text_report, special_text):
    html = MarkdownIt().enable("table").render(special_text_report.markdown())
    text = escape(sanitize_line(special_text))
    assert f'<td style="text-align:left">{text}</td>' in html
    assert f"<li>{text}: {text}</li>" in html
    assert "\\$x\\$" in special_text_report.markdown()


@given(st.text("\\`*_[]()<>|$&~#!-+.=1a \n", min_size=1).filter(str.strip))
def test_markdown_escaping_round_trips(text):
    part = Part("T", [Table("t", ["h"], [[text]])], [text])
    html = MarkdownIt().enable(["table", "strikethrough"]).render(render_markdown([part], []))
    expected = escape(sanitize_line(text).strip())
    assert f">{expected}</td>" in html
    assert f"<li>{expected}</li>" in html


def test_latex_escapes_markup(special_text_report):
    expected = (
        r"=SUM(A1) \textless{}script\textgreater{}window.hit=1\textless{}/script\textgreater{} {[}bold{]} \%\_\& "
        r"a\textbar{}b \$x\$ \textbackslash{}input\{x\} {*}c{*} ?{[}31m?? end"
    )
    latex = special_text_report.latex()
    assert f"\n{expected} & " in latex
    assert latex.count(f"{expected}: {expected}}}") == latex.count(r"\caption") == 4


def test_plots_render_text_literally(special_text_report, special_text):
    svg = ElementTree.fromstring(special_text_report._plots[0][0].render_image("svg"))
    text = " ".join("".join(label.itertext()) for label in svg.iter("{http://www.w3.org/2000/svg}text"))
    for expected in (sanitize_line(special_text), "<i>$y$.csv", "_plain"):
        assert expected in text


def test_terminal_output_is_sanitized(run_cli, write_grid, special_text):
    write_grid("k=v", caveats=["A [red]caveat\x1b[2J."])
    process = run_cli("report", "k=v", "--name", f"k=v={special_text}")
    assert re.search(re.escape(sanitize_line(special_text)) + r" +50\.0 ± 0\.0 +2\n", process.stdout)
    assert "A [red]caveat\ufffd[2J." in process.stdout
    assert not CONTROL.search(process.stdout)


@pytest.mark.parametrize("mark", "\u200e\u200f\u061c", ids=ascii)
def test_terminal_titles_contain_no_bidirectional_marks(run_cli, write_grid, build_questions, mark):
    process = run_cli("report", write_grid("a", test=qarr.Examples(build_questions(), name=f"dev{mark}.csv")))
    assert process.stdout.startswith("dev\ufffd.csv: 20 questions")


def test_files_keep_word_separators_and_direction_marks(write_grid, build_questions):
    text = "\u200b=ก\u200bข\u200e\u200f\u061c"
    questions = [replace(example, question=text) for example in build_questions()]
    report = qarr.report(write_grid("a", test=qarr.Examples(questions, name=text)), out="report")
    assert text in report.markdown()
    assert text in report.html()
    assert not re.search(r"\ufffd|\\ufffd", report.html())
    assert read_csv(report.path / "predictions.csv")[0]["question"] == f"'{text}"


@given(st.text(st.characters()))
def test_sanitized_text_keeps_its_length_and_is_valid_xml(text):
    line = sanitize_line(text)
    assert len(line) == len(text)
    assert ElementTree.fromstring(f"<p>{escape(line)}</p>").findtext(".") == line


@pytest.mark.parametrize(
    ("option", "expected_prefix"),
    [("--print=markdown", "## "), ("--print=latex", "% "), ("--print=csv", "test,"), ("--json", '{"out": null')],
)
def test_printed_formats_include_caveats(run_cli, write_grid, option, expected_prefix):
    process = run_cli("report", write_grid("a", caveats=["Only a few were used."]), option)
    assert process.stdout.startswith(expected_prefix)
    assert "Only a few were used." in process.stdout


def test_only_files_in_the_manifest_are_replaced():
    directory = Path("report")
    write_files(directory, {"a.csv": b"1", "stale.csv": b"1"})
    (directory / "mine.txt").write_text("mine")
    write_files(directory, {"a.csv": b"2"})
    assert ((directory / "a.csv").read_text(), (directory / "stale.csv").exists()) == ("2", False)
    with pytest.raises(qarr.QarrError, match=r"mine\.txt was not made by qarr"):
        write_files(directory, {"a.csv": b"3", "mine.txt": b"3"})
    assert ((directory / "a.csv").read_text(), (directory / "mine.txt").read_text()) == ("2", "mine")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "nowhere is not a directory"),
        (["a/shots-16-seed-1"], "holds no run of"),
        (["a", "--out", "a"], "holds files that are not a qarr report"),
        (["a", "--out", "a/questions.json"], "Could not use"),
        (["a", "--baseline", "~nobody-at-all"], "The rows are: base."),
        (["a", "--name", "Ours"], "as in runs/a=Ours"),
        (["a", "--name", "a= "], "an empty name"),
        (["a", "--name", ".=Ours"], "not a run of this report"),
        (["a", "--print", "word"], "must be one of markdown"),
        (["a", "--format", "latex"], "give --print latex"),
        (["a", "--data", "sample"], "sample does not hold the questions"),
    ],
)
def test_invalid_arguments_exit_2(run_cli, write_grid, arguments, message):
    write_grid("a")
    process = run_cli("report", *arguments)
    assert (process.returncode, process.stdout) == (2, "")
    assert message in process.stderr


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("qarr-run.json", '"format": 1', '"format": 9', "has format 9"),
        ("qarr-run.json", '"metric"', '"other"', "is damaged: metric: field required"),
        ("questions.json", '"passages"', '"other"', "is damaged"),
        ("shots-16-seed-1/cell.json", '"f1": 50.0', '"f1": NaN', "is damaged: f1"),
        ("shots-16-seed-1/predictions.json", '"q3"', '"z3"', "answers 'z3'"),
        ("shots-16-seed-1/answers.jsonl", '"q3",', '"q3"', "line 4, is not JSON"),
    ],
)
def test_error_names_the_damaged_file(write_grid, file, old, new, message):
    path = write_grid("a") / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(qarr.QarrError, match=f"{re.escape(str(path))}.*{message}"):
        qarr.report("a").html()


def test_a_report_does_not_import_torch(write_grid):
    code = "import sys, qarr.cli; qarr.report('a').html(); sys.exit('torch' in sys.modules)"
    write_grid("a")
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
