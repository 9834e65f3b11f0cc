"""`calibration_data`: held-out labels on which a trained model is calibrated."""

import json
from pathlib import Path

import pytest
from tiny_models import build_rows, has_same_weights

import qarr
from qarr.commands import calibration, training
from qarr.inference.calibration import fit_calibration

TRAINING_ROWS, HELD_OUT_ROWS = build_rows(6), build_rows(16, 100)


def test_calibration_is_stored_and_its_questions_are_never_scored(get_tiny_model_directory, run_cli):
    Path("train.json").write_text(json.dumps(TRAINING_ROWS))
    Path("held-out.json").write_text(json.dumps(TRAINING_ROWS[:2] + HELD_OUT_ROWS))
    arguments = (
        "--model",
        get_tiny_model_directory("roberta"),
        "--data",
        "train.json",
        "--max-steps",
        1,
        "--out",
        "model",
    )
    result = run_cli("finetune", *arguments, "--calibration-data", "held-out.json")
    assert "calibrated on 16 held-out questions" in result.stdout
    assert "2 are in the training data" in result.stderr

    uncalibrated = qarr.finetune(get_tiny_model_directory("roberta"), "train.json", max_steps=1)
    assert "calibration_data" not in uncalibrated.settings
    assert "| calibration | held-out.json | 16 | 0 |" in Path("model/README.md").read_text()
    assert has_same_weights("model", uncalibrated)
    reader = qarr.Reader.load("model")
    assert reader.calibration == reader.config.calibration != qarr.Reader.load(uncalibrated).calibration
    assert [stage.kind for stage in reader.config.history] == ["finetune", "calibration"]

    evaluation = qarr.evaluate("model", HELD_OUT_ROWS + build_rows(2, 200))
    assert (evaluation["left_out"], evaluation["count"]) == (16, 2)
    assert "fine-tuning" in qarr.report(evaluation).markdown()
    assert qarr.finetune("model", build_rows(2, 300), max_steps=1, calibration_data=HELD_OUT_ROWS)[
        "calibration_questions"
    ]


def test_a_candidate_is_correct_from_an_f1_of_50(get_tiny_model_directory, monkeypatch):
    options = {"max_steps": 1, "precision": "fp32"}
    reader = qarr.Reader.load(
        qarr.finetune(get_tiny_model_directory("bert"), TRAINING_ROWS, **options), precision="fp32"
    )
    labels = []
    for row, prediction in zip(HELD_OUT_ROWS, reader.answer_all(HELD_OUT_ROWS), strict=True):
        word_count = len(prediction.candidates[0].answer.split())
        padding_count = 2 * word_count + len(labels) % 2  # Twice the prediction's length gives an F1 of exactly 50.
        answer = prediction.candidates[0].answer + " pad" * padding_count
        labels.append(row | {"answer": answer, "answer_kind": "text"})
    labels.append(build_rows(1, 200)[0] | {"answer": "", "unanswerable": True})
    calls = []
    monkeypatch.setattr(calibration, "fit_calibration", lambda *args: calls.append(args) or fit_calibration(*args))
    qarr.finetune(get_tiny_model_directory("bert"), TRAINING_ROWS, calibration_data=labels, **options)
    [(_, is_answerable, is_correct, _)] = calls
    assert is_answerable == [True] * 16 + [False]
    assert not any(is_correct[1:16:2])
    assert any(is_correct[:16:2])


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (TRAINING_ROWS + HELD_OUT_ROWS[1:], "15 of the 21 questions .* at least 16"),
        ([row | {"answer": ""} for row in HELD_OUT_ROWS], "16 are unreadable or have no valid label"),
        ([row | {"answer": "", "unanswerable": True} for row in HELD_OUT_ROWS], "no answerable question"),
        ("missing.csv", "missing.csv"),
    ],
)
def test_unusable_labels_are_refused_before_training(get_tiny_model_directory, labels, cause):
    with pytest.raises(qarr.QarrError, match=cause):
        qarr.finetune(get_tiny_model_directory("bert"), TRAINING_ROWS, calibration_data=labels)
    assert not Path("runs").exists()


def test_a_run_interrupted_during_calibration_resumes(get_tiny_model_directory, monkeypatch, caplog):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    options = {"max_steps": 2, "save_every": 0, "calibration_data": HELD_OUT_ROWS, "out": "model"}
    with monkeypatch.context() as patch:
        patch.setattr(training, "calibrate_reader", raise_interrupt)
        with pytest.raises(KeyboardInterrupt):
            qarr.pretrain(get_tiny_model_directory("t5"), TRAINING_ROWS, **options)
    caplog.set_level("INFO", "qarr")
    run = qarr.pretrain(get_tiny_model_directory("t5"), TRAINING_ROWS, **options)
    assert "Resuming after step 1" in caplog.text
    assert run["calibration_questions"] == 16
    assert qarr.Reader.load(run).config.calibration
