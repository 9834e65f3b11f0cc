"""Evaluating readers that can abstain, and selecting their decoding."""

import json
from pathlib import Path

import pytest

import qarr
from qarr.runs.migrations import migrate_settings

CPU = {"device": "cpu", "precision": "fp32"}
GRID = {"shots": [2], "seeds": [1], "max_steps": 1, "limit": 3, **CPU}


def write_questions(path, unanswerable_count, answerable_count=12):
    rows = [
        {
            "id": f"{path}-{index}",
            "question": f"Who built pier {index}?",
            "context": f"Ada built pier {index} in {path}.",
            "answers": ["Ada"] if index < answerable_count else [],
        }
        for index in range(answerable_count + unanswerable_count)
    ]
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_an_answerable_test_set_disables_abstention(get_tiny_model_directory, monkeypatch, run_cli):
    monkeypatch.setattr("qarr.models.registry.DEFAULT_READER", str(get_tiny_model_directory("roberta")))
    data = write_questions("test.jsonl", 0)
    output = run_cli("evaluate", "--data", data, "--json")
    result = json.loads(output.stdout)
    assert "Using the default reader" in output.stderr
    assert (result["abstention_disabled"], result["declined"], "answerable" in result) == (True, 0, False)
    assert "declining was off" in result["caveats"][-1]
    run = qarr.evaluate(data=data, no_answer_threshold=0, **CPU)
    assert (run["abstention_disabled"], run["declined"], run["caveats"]) == (False, 12, [])


def test_the_whole_test_set_decides_abstention(get_tiny_model_directory):
    run = qarr.evaluate(get_tiny_model_directory("roberta"), write_questions("test.jsonl", 1, 40), limit=2, **CPU)
    assert "unanswerable" not in run.result  # The sample has only answerable questions.
    assert not run["abstention_disabled"]


def test_the_best_threshold_reproduces_its_f1(get_tiny_model_directory, run_cli):
    data = write_questions("test.jsonl", 4)
    run = qarr.evaluate(get_tiny_model_directory("roberta"), data, **CPU)
    best = run["best_threshold"]
    repeated = qarr.evaluate(
        get_tiny_model_directory("roberta"), data, no_answer_threshold=best["no_answer_threshold"], **CPU
    )
    assert repeated["f1"] == pytest.approx(best["f1"])
    assert best["f1"] >= run["f1"] - 1e-9
    output = run_cli(
        "evaluate", "--model", get_tiny_model_directory("roberta"), "--data", data, "--precision", "fp32"
    ).stdout
    assert all(text in output for text in ("Unanswerable: F1", "on these very questions", "calibration error"))


def test_a_grid_shows_unanswerable_questions_apart(get_tiny_model_directory, run_cli):
    data = ["--data", write_questions("train.jsonl", 0), "--test", write_questions("test.jsonl", 2, 3)]
    output = run_cli(
        "fewshot",
        "--model",
        get_tiny_model_directory("roberta"),
        *data,
        "--shots=2",
        "--seeds=1",
        "--max-steps=1",
        "--out=grid",
    )
    assert "Unanswerable F1" in output.stdout
    record = json.loads(Path("grid/shots-2-seed-1/cell.json").read_text())
    assert (record["answerable"]["count"], record["unanswerable"]["count"]) == (3, 2)
    assert qarr.report("grid")["tests"][0]["rows"][0]["results"][1]["answerable"] == record["answerable"]


def test_scored_predictions_are_compared_with_an_evaluate_run(get_tiny_model_directory):
    data = write_questions("test.jsonl", 4)
    run = qarr.evaluate(get_tiny_model_directory("roberta"), data, limit=7, out="ours", **CPU)
    scores = qarr.score("ours/predictions.json", data, limit=7, out="theirs")
    assert (scores["f1"], scores.signature, scores.missing) == (run["f1"], run["signature"], 0)
    [section] = qarr.report("ours", "theirs", baseline="theirs")["tests"]
    assert [(item["baseline"], item["difference"]) for item in section["differences"]] == [("predictions.json", 0)]


def test_a_grid_on_answerable_questions_disables_abstention(get_tiny_model_directory):
    run = qarr.fewshot(get_tiny_model_directory("roberta"), "sample", **GRID)
    assert run["abstention_disabled"]
    assert sum("declining was off" in caveat for caveat in run["caveats"]) == 1


@pytest.mark.parametrize(("model_type", "decoding"), [("t5", "head"), ("t5", "argmax"), ("roberta", "generate")])
def test_an_invalid_decoding_is_rejected_before_any_work(get_tiny_model_directory, model_type, decoding):
    with pytest.raises(qarr.QarrError, match="decoding"):
        qarr.fewshot(get_tiny_model_directory(model_type), "sample", decoding=decoding, **GRID)
    with pytest.raises(qarr.QarrError, match="decoding"):
        qarr.evaluate(get_tiny_model_directory(model_type), "sample", decoding=decoding, **CPU)
    assert not Path("runs").exists()


def test_trials_without_a_head_use_the_default_decoding(get_tiny_model_directory):
    run = qarr.fewshot(
        get_tiny_model_directory("t5"), "sample", head="qase", decoding="head", max_answer_tokens=3, **GRID
    )
    assert run.settings["decoding"] == "head"
    assert "decoding" not in json.loads((run.path / "base/cell.json").read_text())["settings"]


def test_an_earlier_run_matches_only_the_implied_threshold():
    assert migrate_settings({}, {"no_answer_threshold": 1.0}) == {"no_answer_threshold": 1.0}
    for settings in ({"no_answer_threshold": 0.3}, {"decoding": "head"}, {"max_windows": 2}):
        assert migrate_settings({}, settings) != settings
