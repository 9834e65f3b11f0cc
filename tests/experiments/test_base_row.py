"""Grids and reports show the untrained base model in its own template."""

import json
import logging
import shutil
from pathlib import Path

import pytest
from tiny_models import build_rows

import qarr
from qarr.experiments.executors import serial

TEST_ROWS = build_rows(4, start_index=50)
INFERENCE_OPTIONS = {"max_answer_tokens": 3, "device": "cpu"}
GRID_OPTIONS = {
    "data": build_rows(4),
    "test": TEST_ROWS,
    "shots": [2],
    "seeds": [1],
    "max_steps": 1,
    **INFERENCE_OPTIONS,
}
BASE_LABEL = "start (untrained, predefined template)"


@pytest.fixture
def pretrain(get_tiny_model_directory):
    shutil.copytree(get_tiny_model_directory("bart"), "start")
    return lambda **options: qarr.pretrain(
        "./start", build_rows(4, start_index=90), max_steps=1, device="cpu", **options
    )


@pytest.fixture
def zero_shot_calls(monkeypatch):
    calls, run_trial = [], serial.run_trial

    def record_call(trial, loader, *args):
        if trial.plan is None:
            calls.append(loader.name)
        return run_trial(trial, loader, *args)

    monkeypatch.setattr(serial, "run_trial", record_call)
    return calls


@pytest.mark.parametrize("control", [False, True])
def test_the_base_row_equals_the_evaluate_result(pretrain, control):
    run = qarr.fewshot(pretrain(template="modified2"), control=control, **GRID_OPTIONS)
    evaluate_run = qarr.evaluate("./start", TEST_ROWS, **INFERENCE_OPTIONS)
    scores = {key: evaluate_run[key] for key in ("f1", "exact_match")}
    assert run["base"] == {"model": "start", "template": "predefined", **scores}
    assert (run.path / "base/answers.jsonl").read_text() == (evaluate_run.path / "answers.jsonl").read_text()

    report = qarr.report(run, evaluate_run)
    [test] = report["tests"]
    assert [row["name"] for row in test["rows"]].count(BASE_LABEL) == 1
    assert len(test["rows"]) == 2 + control
    assert [item["shots"] for item in test["differences"] if item["baseline"] == BASE_LABEL] == [0, 2] * (1 + control)
    for text in (report.markdown(), report.latex(), report.csv(), report.html()):
        assert BASE_LABEL in text
        assert "No row shows" not in text


def test_an_identical_zero_shot_trial_is_not_computed_twice(pretrain, zero_shot_calls):
    model = pretrain()
    run = qarr.fewshot("./start", **GRID_OPTIONS)
    assert (zero_shot_calls, run["base"]["f1"]) == (["start"], run["zero_shot"]["f1"])
    run = qarr.fewshot(model, control=True, **GRID_OPTIONS)
    assert (zero_shot_calls[1:], run["base"]["f1"]) == ([str(model), "start"], run["control"]["zero_shot"]["f1"])
    assert qarr.fewshot(model, zero_shot=False, **GRID_OPTIONS)["base"] is None
    assert len(zero_shot_calls) == 3


@pytest.mark.parametrize("damage_base", [lambda: shutil.rmtree("start"), Path("start/model.safetensors").unlink])
def test_a_grid_runs_without_its_base_and_adds_a_caveat(pretrain, damage_base):
    model = pretrain()
    damage_base()
    run = qarr.fewshot(model, **GRID_OPTIONS)
    assert (run["base"], len(run["results"])) == (None, 1)
    assert "The untrained base, start, has no row" in " ".join(run["caveats"])


def test_a_trained_row_below_the_base_has_a_caveat(pretrain, run_cli, monkeypatch):
    run_trial = serial.run_trial

    def run_with_negative_f1(trial, *args):
        return run_trial(trial, *args) | ({"f1": -1.0} if trial.plan else {})

    monkeypatch.setattr(serial, "run_trial", run_with_negative_f1)
    Path("rows.json").write_text(json.dumps(build_rows(10)))
    command = ["fewshot", "--model", pretrain(), "--data", "rows.json", "--shots", 2, "--seeds", 1, "--max-steps", 1]
    command += ["--max-answer-tokens", 3, "--out", "grid"]
    table = run_cli(*command).stdout
    assert "Untrained" in table
    assert "±" not in table
    [summary] = json.loads(run_cli(*command, "--json").stdout)["results"]
    assert (summary["f1_std"], summary["exact_match_std"]) == (None, None)
    for text in (table, qarr.report("grid").markdown()):
        assert text.count("The untrained model scores higher") == 1
        assert "-1.0 (2 shots)" in text


def test_a_stored_deviation_of_zero_for_one_seed_becomes_null(pretrain):
    model = pretrain()
    manifest = qarr.fewshot(model, control=True, **GRID_OPTIONS).path / "qarr-run.json"
    manifest.write_text(manifest.read_text().replace('_std": null', '_std": 0.0'))
    run = qarr.fewshot(model, control=True, **GRID_OPTIONS)
    assert [result["results"][0]["f1_std"] for result in (run, run["control"])] == [None, None]


def test_a_report_of_evaluate_runs_says_how_to_add_the_base_row(pretrain):
    trained = qarr.evaluate(pretrain(), TEST_ROWS, **INFERENCE_OPTIONS)
    other_template = qarr.evaluate("./start", TEST_ROWS, template="modified2", **INFERENCE_OPTIONS)
    assert "qarr evaluate --model start" in qarr.report(trained, other_template).markdown()
    report = qarr.report(trained, qarr.evaluate("./start", TEST_ROWS, **INFERENCE_OPTIONS))
    assert "No row shows" not in report.markdown()
    assert [item["baseline"] for item in report["tests"][0]["differences"]] == [BASE_LABEL]


def test_device_and_parameter_lines_are_logged_once(get_tiny_model_directory, caplog):
    caplog.set_level(logging.INFO, "qarr")
    qarr.fewshot(
        get_tiny_model_directory("bart"), **GRID_OPTIONS | {"seeds": [1, 2], "lora": True, "template": "modified2"}
    )
    assert caplog.text.count("Answering on") <= 1
    assert caplog.text.count("trainable parameters") <= 1
    assert caplog.text.count("trials to run") == 1
