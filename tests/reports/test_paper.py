"""The table across test sets, shot counts and methods."""

import csv
import io
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import qarr
from qarr.storage import RUN_FILE, write_record

PUBLISHED = """
[[row]]
name = "Rival"
source = "Doe (2024), Table 2"
f1."North.csv" = { 16 = 99.5, 64 = 99.9 }
f1.south = 71
"""
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on the PATH")


@pytest.fixture
def report(write_grid, write_second_round, build_questions):
    """Two test sets. The second round wins clearly on the first, and loses clearly on the second at 32 shots."""
    models = {"ours": write_second_round("model"), "plain": {}}
    correct_counts = {"north.csv": {"ours": (18, 19), "plain": (6, 18)}, "south": {"ours": (9, 2), "plain": (9, 14)}}
    for index, (name, counts) in enumerate(correct_counts.items()):
        test = qarr.Examples(build_questions(start_index=index), name=name)
        for method, options in models.items():

            def get_answer(index, shots, seed, counts=counts[method]):
                return ["Oslo" if index < counts[shots == 32] else "Bergen"]

            write_grid(
                f"runs/{name}-{method}", test=test, shots=(16, 32), answer=get_answer, trained_on=name, **options
            )
    Path("published.toml").write_text(PUBLISHED)
    return qarr.report(published="published.toml")


def compile_latex(text, class_options=""):
    """Return the log of a document that inputs `text`, after asserting that it compiles."""
    Path("table.tex").write_text(text, encoding="utf-8")
    Path("main.tex").write_text(
        rf"\documentclass[{class_options}]{{article}}\usepackage{{booktabs,graphicx}}"
        r"\begin{document}\listoftables\input{table}\end{document}"
    )
    for _ in range(2):  # The second pass reads the captions and the label that the first one wrote.
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "main"]
        process = subprocess.run(command, capture_output=True, text=True, errors="replace")
        assert process.returncode == 0, process.stdout
    return process.stdout


def test_test_sets_are_columns_and_shot_counts_are_blocks(report):
    [table] = report.paper.part.tables
    assert [table.header, *table.rows] == [
        ["Method", "north.csv", "south"],
        ["16 shots", "", ""],
        ["base + second round", "90.0 ± 0.0↑", "45.0 ± 0.0"],
        ["base", "30.0 ± 0.0", "45.0 ± 0.0"],
        ["Rival (published [1])", "99.5", ""],
        ["32 shots", "", ""],
        ["base + second round", "95.0 ± 0.0", "10.0 ± 0.0↓"],
        ["base", "90.0 ± 0.0", "70.0 ± 0.0"],
        ["64 shots", "", ""],
        ["Rival (published [1])", "99.9", ""],
        ["As evaluated", "", ""],
        ["Rival (published [1])", "", "71.0"],
    ]
    assert [cell for cell, style in table.styles.items() if style == "best"] == [(1, 1), (1, 2), (2, 2), (5, 1), (6, 2)]
    assert {"The baseline is base.", "[1] Doe (2024), Table 2."} <= {*table.notes}


def test_with_one_test_set_shot_counts_are_columns(report, caplog):
    [table] = qarr.report("runs/north.csv-ours", published="published.toml").paper.part.tables
    assert [table.header, *table.rows] == [
        ["Method", "16 shots", "32 shots", "64 shots"],
        ["base + second round", "90.0 ± 0.0", "95.0 ± 0.0", ""],
        ["Rival (published [1])", "99.5", "", "99.9"],
    ]
    assert "best" not in table.styles.values()
    assert "row 1: 'south' is left out" in caplog.text


def test_every_format_has_the_marks(report):
    latex, markdown = report.paper.latex(), MarkdownIt().enable("table").render(report.paper.markdown())
    for expected in (r"\label{tab:qarr-results}", r"\textbf{90.0 $\pm$ 0.0\rlap{$^\uparrow$}}", r"\textit{99.5}"):
        assert expected in latex
    for expected in ("<strong>90.0 ± 0.0↑</strong>", "<em>Rival (published [1])</em>", "<em>99.5</em>"):
        assert expected in markdown
    for page in (report.paper.html(), report.html()):
        assert '<b class="best">90.0 ± 0.0↑</b>' in page
        assert "<i>Rival (published [1])</i>" in page
    keys = ("origin", "f1", "best", "significance", "source")
    rows = [[row[key] for key in keys] for row in csv.DictReader(io.StringIO(report.paper.csv()))]
    assert rows[0] == ["measured", "90.0", "True", "higher", ""]
    assert rows[8] == ["published", "99.5", "False", "", "Doe (2024), Table 2"]
    assert [entry["f1"] for entry in report["paper"]] == [float(row[1]) for row in rows]


def test_published_figures_change_no_measured_result(report):
    measured = qarr.report()
    assert (measured["tests"], measured["paper"]) == (report["tests"], report["paper"][:8])
    assert (measured.csv(), measured.markdown()) == (report.csv(), report.markdown())


def test_command_prints_and_saves_the_table(report, run_cli):
    process = run_cli("report", "--published", "published.toml", "--print=latex", "--latex-label=t:a", "--out=out")
    assert (
        process.stdout == Path("out/paper.tex").read_text() == report.paper.latex().replace("tab:qarr-results", "t:a")
    )
    assert re.search(r"^base \+ second round +90\.0 ± 0\.0↑ +45\.0 ± 0\.0$", run_cli("report", "--paper").stdout, re.M)
    assert "--latex-label must be" in run_cli("report", "--latex-label", "a}b").stderr
    assert "needs scores" in run_cli("report", "runs/model", "--paper").stderr


def test_baseline_applies_to_its_method_on_every_test_set(report):
    entries = qarr.report(baseline="runs/south-ours")["paper"]
    assert {(entry["method"], entry["baseline"]) for entry in entries} == {
        ("base", "base + second round"),
        ("base + second round", None),
    }
    assert [entry["significance"] for entry in entries if entry["baseline"]] == [
        "lower",
        "neither",
        "neither",
        "higher",
    ]


def test_different_methods_on_different_test_sets_have_separate_rows(write_grid, write_second_round, build_questions):
    write_grid("runs/a", **write_second_round("one", 0.25))
    write_grid("runs/b", test=build_questions(start_index=1), **write_second_round("two", 0.5))
    entries = qarr.report()["paper"]
    assert [entry["method"] for entry in entries] == [f"base + second round (ratio {ratio})" for ratio in (0.25, 0.5)]
    assert [entry["test"][-3:] for entry in entries] == ["(1)", "(2)"]
    assert len(qarr.report(names={"runs/a": "Ours", "runs/b": "Ours"}).paper.part.tables[0].rows) == 2


def test_caveats_and_missing_intervals_are_stated(write_grid):
    write_grid("runs/a")
    write_grid("runs/b", shots=(16, 32), head="qase", caveats=["Only a few were used."])
    shutil.rmtree(write_grid("runs/c", seeds=(1,), finished=False) / "shots-16-seed-1")
    markdown = qarr.report().paper.markdown()
    assert "- c has no result yet" in markdown
    assert "- base, qase head: Only a few were used." in markdown
    assert re.search("no interval and no mark: .*, 32 shots.", markdown)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('source = "Doe (2024), Table 2"', "", "row 1: source is required"),
        ('"Rival"', '" "', "row 1: name is required"),
        ("source", "url", "row 1: unknown key 'url'"),
        ("99.5", "995", "test set 'North.csv': F1 must be a number from 0 to 100, got 995"),
        ("99.5", "nan", "got nan"),
        ("99.5", '"99,5"', "got '99,5'"),
        ("= 71", "= {}", "got {}"),
        ('"North.csv"', "North.csv", "'csv' is not a shot count. Quote a name"),
        ("south", '"north.csv"', "names the test set 'north.csv' twice"),
        ("[[row]]", "[row]", "must hold only [[row]] tables"),
        ("= 71", "71", "line 6"),
        ("= 71", f"= 71{PUBLISHED}", "row 2: an earlier row has the same name and source"),
        ("North", "West", "No published figure is for a test set of this report ('north.csv')"),
    ],
)
def test_invalid_published_file_is_rejected(write_grid, build_questions, old, new, message):
    Path("published.toml").write_text(PUBLISHED.replace(old, new))
    run = write_grid("a", test=qarr.Examples(build_questions(), name="north.csv"))
    with pytest.raises(qarr.QarrError, match=re.escape(message)):
        qarr.report(run, published="published.toml")


@needs_latex
@pytest.mark.parametrize("class_options", ["", "twocolumn"])
def test_latex_compiles_with_special_characters(report, write_grid, build_questions, special_text, class_options):
    name = f"{special_text} ~^#{{ \"'` \\\\ Łódź ą þ «é» – 日本 Ж α 😀 e\u0301 ↑"
    test = qarr.Examples(build_questions(start_index=5), name="[a]_#%\\日")
    write_grid("runs/special", test=test, caveats=[name])
    Path("published.toml").write_text(PUBLISHED.replace('"Rival"', "'*[1] & \\x'").replace("Doe", "a.org/~b_c#d%20"))
    report = qarr.report(names={"runs/special": name, "runs/south-ours": "[x]"}, published="published.toml")
    assert "Overfull" not in compile_latex(report.paper.latex(), class_options)
    assert r"\newlabel{tab:qarr-results}{{1}" in Path("main.aux").read_text(errors="replace")
    compile_latex(report.latex() + report.paper.latex(), class_options)


def test_summary_of_a_train_run_is_not_a_caveat(run_cli):
    result = {"model": "a", "data": "b", "rows": 9, "steps": 2, "seconds": 1, "losses": [1], "summary": ["A_1.", "B."]}
    Path("mine").mkdir()
    write_record(Path("mine", RUN_FILE), {"kind": "train", "settings": {}, "result": result})
    report = qarr.report("mine")
    assert report.markdown().endswith("### Summary of mine\n\nA\\_1. B.\n")
    assert report.latex().endswith("\\end{table}\n\n\\paragraph*{Summary of mine.} A\\_1. B.\n")
    assert '<h3>Summary of mine</h3><p class="summary">A_1. B.</p>' in report.html()
    assert "\nSummary of mine\nA_1. B.\n" in run_cli("report", "mine").stdout
    assert (report.latex().count("B."), report.parts[0].caveats) == (1, [])
