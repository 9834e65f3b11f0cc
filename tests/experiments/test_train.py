"""`qarr train` on tiny models: its files, its checks, resuming and the separation of its folds."""

import json
from dataclasses import asdict

import pytest
import torch
from tiny_models import build_rows, has_same_weights, load_weights
from transformers import AutoModelForQuestionAnswering

import qarr
from qarr import QarrError
from qarr.commands import train as train_command
from qarr.experiments import selection, stages
from qarr.experiments.recipes import PLAN_FILE, Recipe, list_recipes
from qarr.experiments.timing import Speed
from qarr.models.loading import open_model


@pytest.fixture
def base(get_tiny_model_directory):
    return get_tiny_model_directory("deep-roberta")


@pytest.fixture
def write_plan(tmp_path):
    def write_file(**values):
        path = tmp_path / "plan.json"
        path.write_text(json.dumps({"format": 1, "epochs": 2, "learning_rate": 0.01, "frozen_layers": 1} | values))
        return path

    return write_file


def build_mixed_rows(count):
    """Two questions about each passage, of which the second has no answer."""
    rows = build_rows(count // 2)
    unanswerable = {"question": "Who owns it?", "answer": "", "unanswerable": True}
    return rows + [row | unanswerable | {"id": f"{row['id']}-none"} for row in rows]


def test_command_saves_a_model_and_prints_the_summary_that_report_shows(base, run_cli, tmp_path):
    (tmp_path / "labels.json").write_text(json.dumps(build_mixed_rows(16)))
    process = run_cli("train", "--data", "labels.json", "--model", base, "--out", "model")
    assert process.returncode == 0, process.stderr
    assert "0% Starting; about" in process.stderr
    for expected in ("before training", "16 labels in 8 documents", "of the 8 with no answer", "More labels"):
        assert expected in process.stdout
        assert expected in run_cli("report", "model").stdout
    assert not (tmp_path / "model" / "cross-validation").exists()
    assert "F1 after training" in (tmp_path / "model" / "README.md").read_text()
    _, loading_info = AutoModelForQuestionAnswering.from_pretrained("model", output_loading_info=True)
    assert not loading_info["missing_keys"]
    result = json.loads(run_cli("train", "--data", "labels.json", "--model", base, "--out", "model", "--json").stdout)
    assert result["interval_after"][0] <= result["f1_after"] <= result["interval_after"][1]
    assert result["summary"][0] in process.stdout


def test_training_learns_and_changes_only_the_upper_layers(base, write_plan):
    run = qarr.train(build_rows(24), model=base, plan=write_plan(epochs=12))
    assert run["weights_changed"]
    assert run["f1_after"] > run["f1_before"] + 20
    assert qarr.evaluate(run, build_rows(12, 100))["f1"] > qarr.evaluate(base, build_rows(12, 100))["f1"] + 20
    weights, base_weights = load_weights(run), load_weights(base)
    changed_names = [name for name in weights if not torch.equal(weights[name], base_weights[name])]
    assert {name.split(".")[3] for name in changed_names if ".layer." in name} == {"1", "2"}
    assert not any("embeddings" in name for name in changed_names)


def test_no_fold_trains_on_a_document_that_it_predicts(base, write_plan, monkeypatch):
    trained_contexts, predicted_contexts = [], []
    train_model, predict_outcomes = stages.train_model, stages.predict_outcomes

    def record_training(loader, plan, *arguments):
        trained_contexts.append({feature.window.passage.text for feature in plan.features})
        predicted_contexts.append(set())
        return train_model(loader, plan, *arguments)

    def record_prediction(reader, examples, *arguments):
        for contexts in predicted_contexts[-1:]:
            contexts.update(example.context for example in examples)
        return predict_outcomes(reader, examples, *arguments)

    monkeypatch.setattr(stages, "train_model", record_training)
    monkeypatch.setattr(stages, "predict_outcomes", record_prediction)
    rows = build_rows(12)
    rows += [row | {"id": f"{row['id']}-b", "question": f"Where is pier {row['id'][1:]}?"} for row in rows]
    qarr.train(rows, model=base, plan=write_plan(epochs=1))
    assert len(trained_contexts) == 4
    for trained, predicted in zip(trained_contexts, predicted_contexts, strict=True):
        assert (len(trained), len(predicted), trained & predicted) == (9, 3, set())


def test_interrupted_run_resumes_with_its_plan_and_gives_the_same_model(base, monkeypatch, tmp_path):
    rows, train_model, calls = build_mixed_rows(16), stages.train_model, []

    def interrupt_third_fold(*arguments):
        calls.append(arguments)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return train_model(*arguments)

    monkeypatch.setattr(stages, "train_model", interrupt_third_fold)
    with pytest.raises(KeyboardInterrupt):
        qarr.train(rows, model=base, out="resumed")
    monkeypatch.setattr(train_command, "measure_speed", lambda *_: Speed(1, 1, 1))  # No recipe would fit now.
    resumed = qarr.train(rows, model=base, out="resumed")
    assert len(calls) == 5
    repeated = qarr.train(rows, model=base, plan=resumed, out="repeated")
    assert resumed["recipe"] == repeated["recipe"] == asdict(list_recipes(open_model(base).adapter)[0])
    assert resumed["summary"] == repeated["summary"]
    assert has_same_weights(resumed, repeated)
    assert (tmp_path / "resumed" / PLAN_FILE).read_text() == (tmp_path / "repeated" / PLAN_FILE).read_text()


def test_time_limit_selects_a_faster_recipe(base, monkeypatch, caplog):
    monkeypatch.setattr(train_command, "measure_speed", lambda *_: Speed(0.01, 1, 0))
    recipes = [Recipe(**qarr.train(build_rows(8), model=base, time=minutes)["recipe"]) for minutes in (600, 6, 0.01)]
    assert recipes[0].epochs > recipes[1].epochs > recipes[2].epochs == 0
    assert caplog.text.count("No recipe fits") == 1


def test_base_weights_are_kept_when_training_is_rejected(base, write_plan, monkeypatch):
    monkeypatch.setattr(
        train_command, "select_system", lambda base, _, *rest: selection.select_system(base, None, *rest)
    )
    run = qarr.train(build_mixed_rows(16), model=base, plan=write_plan())
    assert not run["weights_changed"]
    assert has_same_weights(run, base)
    assert "keeps the base's weights" in run["summary"][1]
    reader = qarr.Reader.load(run)
    assert reader.calibration == reader.config.calibration
    assert reader.calibration.no_answer_threshold < 0.5


@pytest.mark.parametrize("model_type", ["t5", "deep-bert", "bare-roberta"])
def test_other_base_models_are_trained(get_tiny_model_directory, model_type):
    run = qarr.train(build_mixed_rows(8), model=get_tiny_model_directory(model_type))
    assert run["steps"] > 0
    assert qarr.Reader.load(run).answer("Which town?", "Pier 9 stands in Oslo.").candidates


def test_long_documents_train_on_windows_with_and_without_the_answer(base, write_plan):
    rows = [row | {"context": "The sea is calm today. " * 150 + row["context"]} for row in build_rows(8)]
    assert qarr.train(rows, model=base, plan=write_plan(epochs=0.25))["rows"] >= 16


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (build_rows(7), "has 7 usable labels, and train needs at least 8"),
        ([*build_rows(7), build_rows(1, 7)[0] | {"answer": "Tromsø"}], "has 7 usable labels"),
        (build_mixed_rows(20)[7:], "3 of the 13 labels"),
        ([build_rows(1)[0] | {"id": str(index), "question": f"Town {index}?"} for index in range(9)], "one document"),
    ],
)
def test_labels_that_cannot_be_cross_validated_are_explained(base, rows, expected, tmp_path):
    with pytest.raises(QarrError, match=expected):
        qarr.train(rows, model=base, out="model")
    assert not (tmp_path / "model").exists()


def test_model_that_was_trained_on_the_labels_is_refused(base, write_plan):
    run = qarr.train(build_rows(8), model=base, plan=write_plan(epochs=0))
    with pytest.raises(QarrError, match="already trained on 8 of these labels"):
        qarr.train(build_rows(12), model=run)


@pytest.mark.parametrize(
    ("values", "expected"), [({"epochs": -1}, "is not a plan: epochs"), ({"frozen_layers": 3}, "allows at most 2")]
)
def test_invalid_plan_is_refused(base, write_plan, values, expected):
    with pytest.raises(QarrError, match=expected):
        qarr.train(build_rows(8), model=base, plan=write_plan(**values))
