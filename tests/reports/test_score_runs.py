"""Runs that `score --out` makes of another system's predictions."""

import json
from pathlib import Path

import pytest

import qarr
from qarr.pipelines.stages import run_score_stage

GOLD = [
    {"id": f"q{index}", "question": f"Who built pier {index}?", "context": "Ada Lee did.", "answers": answers}
    for index, answers in enumerate([["Ada Lee"]] * 4 + [[]] * 2)
]
PERFECT = {row["id"]: "".join(row["answers"]) for row in GOLD}
PARTIAL = {"q0": "Ada Lee", "q1": "Ada", "q2": "", "q3": "did", "q4": ""}  # q5 has no prediction.


@pytest.fixture(autouse=True)
def _write_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("gold.jsonl").write_text("".join(json.dumps(row) + "\n" for row in GOLD))
    Path("perfect.json").write_text(json.dumps(PERFECT))
    Path("partial.json").write_text(json.dumps(PARTIAL))


def test_a_saved_run_returns_the_same_scores_and_is_reused():
    expected = qarr.score("partial.json", "gold.jsonl")
    assert expected["answerable"] == {"count": 4, "f1": pytest.approx(125 / 3), "exact_match": 25}
    assert expected["unanswerable"] == {"count": 2, "f1": 50, "exact_match": 50}
    assert [qarr.score("partial.json", "gold.jsonl", out="run") for _ in range(2)] == [expected] * 2


def test_a_missing_prediction_scores_zero_in_the_report(run_cli):
    output = run_cli("score", "partial.json", "--data", "gold.jsonl", "--out", "runs/a", "--name", "my/squad reader")
    assert "Unanswerable F1 50.00, exact match 50.00 on 2 questions" in output.stdout
    qarr.score("perfect.json", "gold.jsonl", out="runs/b")
    report = qarr.report(baseline="perfect.json", out="report")
    [section], scores = report["tests"], qarr.score(PARTIAL, GOLD)
    [difference] = section["differences"]
    assert (difference["run"], difference["questions"]) == ("my/squad reader", 6)
    assert difference["difference"] == pytest.approx(scores["f1"] - 100)
    assert section["rows"][0]["results"][0]["unanswerable"] == scores["unanswerable"]
    assert section["caveats"] == [
        "my/squad reader: 1 test questions have no prediction, and score 0.",
        "What this system was trained on is unknown: it may have seen these questions.",
    ]
    assert "F1 on answerable and unanswerable questions" in report.markdown()
    assert "Who built pier 5?" in report.html()


def test_rows_with_one_name_are_distinguished_by_directory():
    for directory, predictions in {"a": PERFECT, "b": PARTIAL}.items():
        qarr.score(predictions, "gold.jsonl", metric="drop", out=directory)
    [section] = qarr.report("a", "b")["tests"]
    assert [row["name"] for row in section["rows"]] == ["predictions [a]", "predictions [b]"]
    assert section["metric"] == "drop"


def test_limit_ignores_predictions_outside_the_sample(caplog):
    scores = qarr.score("perfect.json", "gold.jsonl", limit=3)
    assert (scores.count, scores["f1"], caplog.text) == (3, 100, "")


def test_a_stage_reuses_a_run_without_a_test_set():
    run = run_score_stage("partial.json", "gold.jsonl", out="run")
    manifest = json.loads((path := run.path / "qarr-run.json").read_text())
    settings = {key: manifest["settings"][key] for key in ("metric", "predictions", "data")} | {"qarr": "0.5.0"}
    path.write_text(json.dumps(manifest | {"settings": settings}))
    for name in ("questions.json", "predictions.json"):
        (run.path / name).unlink()
    assert run_score_stage("partial.json", "gold.jsonl", out="run").settings == settings


@pytest.mark.parametrize(
    ("predictions", "options", "message"),
    [
        (PERFECT, {"out": "."}, "not a qarr run"),
        (PERFECT, {"name": "a"}, "only to --out"),
        (PERFECT, {"name": " ", "out": "run"}, "blank"),
        (PERFECT, {"limit": 0, "out": "run"}, "limit"),
        ({"other": "Ada"}, {"out": "run"}, "No prediction is for a question"),
    ],
)
def test_invalid_input_writes_nothing(predictions, options, message):
    with pytest.raises(qarr.QarrError, match=message):
        qarr.score(predictions, "gold.jsonl", **options)
    assert sorted(path.name for path in Path().iterdir()) == ["gold.jsonl", "partial.json", "perfect.json"]
