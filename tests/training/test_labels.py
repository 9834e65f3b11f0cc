"""Which labels are trained on, and which data is rejected."""

import pytest
from tiny_models import build_rows

import qarr
from qarr.models.loading import open_model
from qarr.training.config import TrainingConfig
from qarr.training.planning import plan_training


def plan_features(loader, examples):
    plan = plan_training(loader, examples, TrainingConfig(), "finetune")
    return plan.features, plan.issues


def get_rejected_ids(issues):
    return sorted(id_ for reason, ids in issues.items() if reason.startswith("left out") for id_ in ids)


def test_placeholder_cells_are_reported_and_grounding_stays_enabled(get_tiny_model_directory, fault_files):
    run = qarr.finetune(get_tiny_model_directory("t5"), fault_files / "two-na.csv", max_steps=1)
    assert (run["grounding"], run["rows"], get_rejected_ids(run["notes"])) == ("passage", 14, ["q3", "q7"])


@pytest.mark.parametrize("convert", [list, qarr.load_examples])
def test_unlocated_answers_of_extractive_data_are_skipped(get_tiny_model_directory, convert):
    data = build_rows(4)
    data[1]["answer"], data[2]["answer"] = "Brgen", "none"
    data[3] |= {"context": "Of the piers, none is open.", "answer": "none"}
    features, issues = plan_features(
        open_model(get_tiny_model_directory("t5")), qarr.load_examples(convert(qarr.load_examples(data)))
    )
    assert ([feature.example.id for feature in features], get_rejected_ids(issues)) == (["q0", "q3"], ["q1", "q2"])


@pytest.mark.parametrize("located_count", [0, 1])
def test_data_with_too_few_located_answers_is_rejected(get_tiny_model_directory, tmp_path, located_count):
    data = [row | {"answer": "999"} for row in build_rows(10)] + build_rows(located_count, start_index=10)
    with pytest.raises(qarr.QarrError, match="answer_kind"):
        qarr.finetune(get_tiny_model_directory("t5"), data, max_steps=1, out=tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_free_form_answers_are_trained_on_but_placeholders_are_not(get_tiny_model_directory):
    data = [row | {"answer": "999", "answer_kind": "number"} for row in build_rows(4)]
    data[0]["answer"] = "n/a"
    run = qarr.finetune(get_tiny_model_directory("t5"), data, max_steps=1)
    assert (run["grounding"], run["rows"], get_rejected_ids(run["notes"])) == ("free", 3, ["q0"])


def test_unlocated_tails_of_an_augment_dataset_are_trained_on(get_tiny_model_directory, tmp_path):
    data = [row | {"question": f"Which town has pier number {index}?"} for index, row in enumerate(build_rows(4))]
    dataset = qarr.augment(data, ratio=1.0, out=tmp_path / "augmented").path
    examples = qarr.load_examples(dataset)
    assert not all(example.answers[0].is_located for example in examples)
    assert qarr.pretrain(get_tiny_model_directory("t5"), dataset, max_steps=1)["rows"] == len(examples)


def test_unknown_script_is_skipped_or_rejected(get_tiny_model_directory, fault_files, caplog):
    with pytest.raises(qarr.QarrError, match="vocabulary lacks"):
        qarr.finetune(get_tiny_model_directory("t5"), fault_files / "unspaced-gold.csv", max_steps=1)
    chinese = {"id": "zh", "question": "会议在哪里举行？", "context": "会议在图书馆举行。", "answer": "图书馆"}
    polish = {"id": "pl", "question": "Where is Muñoz?", "context": "In Łódź.", "answer": "Łódź"}
    features, issues = plan_features(open_model(get_tiny_model_directory("t5")), qarr.load_examples([chinese, polish]))
    assert ([feature.example.id for feature in features], get_rejected_ids(issues)) == (["pl"], ["zh"])
    assert "vocabulary lacks" in caplog.text
