"""Datasets, models and runs that qarr 0.5.0 wrote are opened, reported, reused, resumed and trained further."""

import json
import logging
import shutil
from pathlib import Path

import datasets
import pytest
import torch
from safetensors.torch import load_file

import qarr

CPU = {"device": "cpu", "precision": "fp32"}
GRID = {"data": "labels.csv", "shots": [4], "seeds": [42, 43], "max_steps": 4, "max_answer_tokens": 4, **CPU}
COMMANDS = {
    "augmented": lambda out: qarr.augment("sample", limit=8, ratio=0.25, cloze=4, out=out),
    "pretrained": lambda out: qarr.pretrain("./base", "augmented", max_steps=4, out=out, **CPU),
    "head-lora": lambda out: qarr.finetune(
        "./pretrained", "labels.csv", max_steps=3, head="qase", lora=True, out=out, **CPU
    ),
    "evaluated": lambda out: qarr.evaluate("./head-lora", "sample", limit=6, max_answer_tokens=4, out=out, **CPU),
    "finished-grid": lambda out: qarr.fewshot("./pretrained", control=True, out=out, **GRID),
}


@pytest.fixture(autouse=True)
def _copy_stored_files(tmp_path):
    shutil.copytree(Path(__file__).parent / "stored" / "0.5.0", tmp_path, dirs_exist_ok=True)


def read_json(path):
    return json.loads(Path(path).read_text())


def read_files(directory):
    """The content of each file but the manifest, whose `finished` timestamp a repeated command updates."""
    paths = [path for path in Path(directory).rglob("*") if path.is_file() and path.name != ".qarr-lock"]
    return {path: path.read_bytes() for path in paths if path != Path(directory, "qarr-run.json")}


def test_the_dataset_opens():
    examples = qarr.load_examples("augmented")
    assert len(examples) == 14
    assert [example.id for example in examples] == list(datasets.load_from_disk("augmented")["id"])


@pytest.mark.parametrize(("model", "stages"), [("pretrained", ["pretrain"]), ("head-lora", ["pretrain", "finetune"])])
def test_each_model_opens_and_answers(model, stages):
    reader = qarr.Reader.load(f"./{model}", max_answer_tokens=4, **CPU)
    example = qarr.load_examples("labels.csv")[0]
    [span] = reader.answer(example.question, example.context).spans
    assert example.context[span.start : span.end] == span.text != ""
    assert [stage.kind for stage in reader.config.history] == stages


def test_the_runs_are_reported():
    report = qarr.report("finished-grid", "evaluated", "pretrained", "head-lora", "unfinished-pretrain", out="report")
    grid, evaluated = report["tests"]
    assert [row["name"] for row in grid["rows"]] == ["base + second round", "base (control)"]
    stored = read_json("finished-grid/qarr-run.json")["result"]
    assert stored["results"][0].items() <= grid["rows"][0]["results"][1].items()
    assert [difference["shots"] for difference in grid["differences"]] == [0, 4]
    assert evaluated["count"] == 6
    for test in (grid, evaluated):
        assert "No row shows base untrained" in test["caveats"][-1]
    assert [len(run["losses"]) for run in report["training"]] == [4, 3]
    assert "unfinished-pretrain has no result yet" in report.notices[0]
    assert "Unfinished: the scores come from 1 of 2 cells" in qarr.report("unfinished-grid").markdown()


@pytest.mark.parametrize("name", COMMANDS)
def test_a_finished_command_is_reused(name):
    files, manifest = read_files(name), read_json(f"{name}/qarr-run.json")
    run = COMMANDS[name](name)
    assert read_files(name) == files
    assert read_json(f"{name}/qarr-run.json") | {"finished": manifest["finished"]} == manifest
    assert all(run[key] == value for key, value in manifest["result"].items() if key != "caveats")
    if name == "finished-grid":
        assert run["base"] is None
        assert "qarr 0.5.0, which did not score the untrained base" in run["caveats"][-1]


def test_the_unfinished_pretraining_resumes_from_its_checkpoint(caplog):
    caplog.set_level(logging.INFO, "qarr")
    run = COMMANDS["pretrained"]("unfinished-pretrain")
    assert "Resuming after step 2" in caplog.text
    assert "was started by qarr 0.5.0" in caplog.text
    assert read_json(run.path / "qarr-run.json")["qarr_versions"] == ["0.5.0", qarr.__version__]
    assert run["losses"] == pytest.approx(read_json("pretrained/qarr-run.json")["result"]["losses"], abs=2e-4)
    weights, expected = (load_file(f"{directory}/model.safetensors") for directory in (run, "pretrained"))
    torch.testing.assert_close(weights, expected, rtol=0, atol=2e-6)
    assert not (run.path / "checkpoint.pt").exists()


def test_the_unfinished_grid_resumes_and_gains_the_base_row(caplog):
    caplog.set_level(logging.INFO, "qarr")
    finished_trials = read_files("unfinished-grid/zero-shot") | read_files("unfinished-grid/shots-4-seed-42")
    run = qarr.fewshot("./pretrained", out="unfinished-grid", **GRID)
    assert "Resuming after step 2" in caplog.text
    assert finished_trials.items() <= read_files(run).items()
    trial, expected = (read_json(f"{directory}/shots-4-seed-43/cell.json") for directory in (run, "finished-grid"))
    assert trial["losses"] == pytest.approx(expected["losses"], abs=2e-4)
    assert trial["example_ids"] == expected["example_ids"]
    assert run["results"] == read_json("finished-grid/qarr-run.json")["result"]["results"]
    assert (run["base"]["model"], run["base"]["template"]) == ("base", "predefined")


def test_other_settings_and_newer_formats_are_rejected_and_unchanged():
    path = Path("unfinished-pretrain/qarr-run.json")
    original = path.read_text()
    with pytest.raises(qarr.QarrError, match="max_steps was 4, now 5"):
        qarr.pretrain("./base", "augmented", max_steps=5, out=path.parent, **CPU)
    assert path.read_text() == original
    path.write_text(newer := original.replace('"format": 1', '"format": 2'))
    with pytest.raises(qarr.QarrError, match="format 2"):
        COMMANDS["pretrained"](path.parent)
    assert path.read_text() == newer


@pytest.mark.parametrize("model", ["pretrained", "head-lora"])
def test_training_continues_from_the_dataset_and_each_model(model):
    stored = read_json(f"{model}/qarr-model.json")
    run = qarr.pretrain(f"./{model}", "augmented", max_steps=2, head=stored["head"], **CPU)
    *earlier_stages, last_stage = read_json(run.path / "qarr-model.json")["history"]
    assert all(old.items() <= new.items() for old, new in zip(stored["history"], earlier_stages, strict=True))
    assert (last_stage["data"], last_stage["steps"], run["rows"]) == ("augmented", 2, 14)
    weights, initial_weights = (load_file(f"{directory}/model.safetensors") for directory in (run, model))
    assert any(not torch.equal(weights[name], initial_weights[name]) for name in initial_weights)


def test_a_stored_history_still_excludes_its_training_questions():
    run = qarr.finetune("./head-lora", "augmented", max_steps=1, **CPU)
    with pytest.raises(qarr.QarrError, match="trained on all 20 questions"):
        qarr.evaluate(run, "labels.csv", **CPU)


@pytest.mark.parametrize("damage", ["delete", "truncate"])
@pytest.mark.parametrize(
    "file",
    [
        "augmented/data-00000-of-00001.arrow",
        "augmented/sources.json",
        "pretrained/model.safetensors",
        "pretrained/tokenizer.json",
        "head-lora/qarr-head.safetensors",
        "evaluated/predictions.json",
        "evaluated/answers.jsonl",
        "finished-grid/questions.json",
        "finished-grid/shots-4-seed-43/predictions.json",
        "finished-grid/control/zero-shot/answers.jsonl",
    ],
)
def test_a_damaged_finished_run_is_reported_with_the_file_name(file, damage):
    path, name = Path(file), file.partition("/")[0]
    if damage == "delete":
        path.unlink()
    elif path.suffix == ".jsonl":  # At a line boundary, so that the remainder parses.
        path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    else:
        path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(qarr.QarrError, match="is damaged") as error:
        COMMANDS[name](name)
    assert str(path) in str(error.value)


def test_a_damaged_newest_run_is_not_replaced_by_an_older_one():
    shutil.copytree("pretrained", "runs/older")
    shutil.copytree("pretrained", "runs/newer")
    COMMANDS["pretrained"]("runs/newer")
    Path("runs/newer/model.safetensors").write_bytes(b"")
    with pytest.raises(qarr.QarrError, match=r"newer is damaged: .*model\.safetensors"):
        qarr.fewshot(**GRID)


def test_a_damaged_trial_of_an_unfinished_grid_is_rerun():
    predictions = Path("unfinished-grid/shots-4-seed-42/predictions.json")
    predictions.write_text("{")
    qarr.fewshot("./pretrained", out="unfinished-grid", **GRID)
    assert len(read_json(predictions)) == 4
