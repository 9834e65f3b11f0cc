import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import qarr
from qarr.metrics import METRICS, Scores
from qarr.outputs import check_output_path
from qarr.reports.output_directory import write_files

GOLD = [{"id": "a", "question": "Who?", "context": "Åsa did.", "answer": "Åsa"}]


@pytest.fixture
def scores():
    return qarr.score({"a": "Åsa"}, GOLD)


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_per_question_does_not_overwrite_gold_labels(fault_files, run_cli, link):
    output_path = gold_path = fault_files / "gold/dev.jsonl"
    expected = gold_path.read_bytes()
    if link:
        link(gold_path, output_path := Path("link.jsonl"))
    result = run_cli(
        "score", fault_files / "predictions.json", "--data", gold_path.parent, "--per-question", output_path
    )
    assert (result.returncode, gold_path.read_bytes()) == (2, expected)


@pytest.mark.parametrize("content", [b"notes", b"\xff\xfe", b"\n", b"[1]\n", b'{"id": "a", "f1": 1}\n', b"[" * 10**5])
def test_write_per_question_does_not_overwrite_other_files(scores, content):
    Path("file").write_bytes(content)
    with pytest.raises(qarr.QarrError, match="would overwrite"):
        scores.write_per_question("file")
    assert Path("file").read_bytes() == content


@pytest.mark.parametrize("metric", METRICS)
def test_own_file_is_replaced_unless_annotated(metric):
    path = Path("new/scores.jsonl")
    qarr.score({"a": "Åsa"}, GOLD, metric=metric).write_per_question(path)
    scores = qarr.score({"a": "Bo"}, GOLD, metric=metric)
    scores.write_per_question(path)
    row = json.loads(path.read_text())
    assert row["prediction"] == ["Bo"]
    path.write_text(path.read_text() + json.dumps({**row, "comment": "checked"}) + "\n")
    with pytest.raises(qarr.QarrError, match="would overwrite"):
        scores.write_per_question(path)


def test_own_file_is_not_replaced_while_it_is_the_input(scores, run_cli):
    scores.write_per_question("scores.jsonl")
    result = run_cli("score", "scores.jsonl", "--data", "sample", "--per-question", "scores.jsonl")
    assert (result.returncode, json.loads(Path("scores.jsonl").read_text())["id"]) == (2, "a")


def test_own_q2_file_is_replaced(scores):
    row = {"q2_f1": 0.0, "q2_nli": 0.0, "response": "", "questions": [], "prediction": None}
    Scores("q2", {}, 1, 0, "", {"a": row}).write_per_question("scores.jsonl")
    scores.write_per_question("scores.jsonl")
    assert json.loads(Path("scores.jsonl").read_text())["f1"] == 100


def test_links_and_partial_files_are_preserved(scores):
    Path("scores.jsonl.partial").write_text("user data")
    Path("scores.jsonl").touch()
    Path("backup").hardlink_to("scores.jsonl")
    Path("link").symlink_to("scores.jsonl")
    scores.write_per_question("link")
    assert json.loads(Path("scores.jsonl").read_text())["id"] == "a"
    assert Path("link").is_symlink()
    assert (Path("backup").read_text(), Path("scores.jsonl.partial").read_text()) == ("", "user data")


def test_report_keeps_a_user_file_named_partial():
    write_files(Path("report"), {"a.csv": b"1"})
    Path("report/a.csv.partial").write_text("user data")
    write_files(Path("report"), {"a.csv": b"2"})
    assert (Path("report/a.csv").read_text(), Path("report/a.csv.partial").read_text()) == ("2", "user data")


def test_per_question_writes_to_redirected_stdout(fault_files):
    arguments = [fault_files / "predictions.json", "--data", fault_files / "gold", "--per-question", "/dev/stdout"]
    with Path("output").open("w") as output:
        subprocess.run([sys.executable, "-m", "qarr", "score", *arguments, "--json"], stdout=output, check=True)
    *rows, summary = map(json.loads, Path("output").read_text().splitlines())
    assert len(rows) == summary["count"] > 0


@pytest.mark.parametrize("kind", ["run", "report", "scores", "new"])
def test_user_file_and_directory_are_refused_for_every_kind(kind):
    Path("directory").mkdir()
    Path("directory/file").write_text("user data")
    check_output_path("missing", kind)
    for path in ("directory", "directory/file"):
        with pytest.raises(qarr.QarrError, match=path):
            check_output_path(path, kind)
    assert not Path("missing").exists()
