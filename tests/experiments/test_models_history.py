"""The configuration and training history of a saved model, and their effect on evaluation."""

import json

import pytest
from tiny_models import build_rows

import qarr

FAST_OPTIONS = {"max_steps": 1}


def test_the_last_stage_decides_the_grounding(get_tiny_model_directory):
    numeric_rows = [{**row, "answer": "999", "answer_kind": "number"} for row in build_rows(4)]
    numeric_model = qarr.pretrain(
        get_tiny_model_directory("t5"), numeric_rows, template="modified1", max_length=100, **FAST_OPTIONS
    )
    assert qarr.Reader.load(numeric_model).grounding == "free"
    assert qarr.Reader.load(numeric_model, grounding="passage").grounding == "passage"
    config = qarr.Reader.load(
        qarr.finetune(numeric_model, build_rows(15, start_index=4) + numeric_rows[:1], **FAST_OPTIONS)
    ).config
    assert (config.grounding, config.template.name, config.max_length) == ("passage", "modified1", 100)
    assert [stage.kind for stage in config.history] == ["pretrain", "finetune"]


def test_the_answer_token_limit_grows_to_the_longest_label(get_tiny_model_directory):
    long_text = "tide " * 99 + "tide"
    model = qarr.finetune(
        get_tiny_model_directory("t5"),
        [{"question": "What?", "context": long_text, "answer": long_text}],
        **FAST_OPTIONS,
    )
    assert qarr.Reader.load(model).config.max_answer_tokens == 100


def test_questions_trained_on_are_excluded_or_rejected(get_tiny_model_directory):
    model = qarr.finetune(
        qarr.pretrain(get_tiny_model_directory("t5"), build_rows(2), **FAST_OPTIONS),
        build_rows(2, start_index=2),
        **FAST_OPTIONS,
    )
    reformatted_rows = [
        {**row, "id": f"new-{row['id']}", "context": row["context"].upper().replace(" ", "  ")} for row in build_rows(6)
    ]
    run = qarr.evaluate(model, reformatted_rows, max_answer_tokens=3)
    assert (run["count"], run["left_out"], run["in_passage"]) == (2, 4, 100)
    assert list(json.loads((run.path / "predictions.json").read_text())) == ["new-q4", "new-q5"]
    assert qarr.score(run.path / "predictions.json", reformatted_rows[4:])["f1"] == run["f1"]
    with pytest.raises(qarr.QarrError, match="trained on all 4"):
        qarr.evaluate(model, reformatted_rows[:4])


def test_a_model_learns_lists_and_no_answer():
    text = "Ferries sail to Oslo and to Bergen."
    ferries = qarr.load_examples(
        [{"question": "Where do ferries sail?", "context": text, "answer_spans": ["Oslo", "Bergen"]}]
    )
    data = [*ferries, qarr.Example("none", "Who is the mayor?", text, ())]
    reader = qarr.Reader.load(qarr.finetune("t5-small", data, max_steps=16, learning_rate=1e-3))
    assert reader.answer("Where do ferries sail?", text).spans == [
        qarr.Span("Oslo", 16, 20),
        qarr.Span("Bergen", 28, 34),
    ]
    assert reader.answer("Who is the mayor?", text).answers == []


def test_drop_questions_with_a_blank_answer_count_as_in_score(get_tiny_model_directory, tmp_path):
    answers = [["Oslo"], ["Bergen"], []]
    pairs = [
        {"query_id": f"q{index}", "question": f"Where is pier {index}?", "answer": {"number": "", "spans": spans}}
        for index, spans in enumerate(answers)
    ]
    (tmp_path / "drop.json").write_text(json.dumps({"p": {"passage": "In Oslo and Bergen.", "qa_pairs": pairs}}))
    run = qarr.evaluate(get_tiny_model_directory("t5"), "drop.json", max_answer_tokens=2)
    official = qarr.score(run.path / "predictions.json", "drop.json")
    assert (run["count"], run["signature"]) == (3, official["signature"])
    assert qarr.evaluate(get_tiny_model_directory("t5"), "drop.json", limit=1, max_answer_tokens=2)["count"] == 1
    grid = qarr.fewshot(
        get_tiny_model_directory("t5"),
        data=build_rows(2),
        test="drop.json",
        shots=[2],
        seeds=[1],
        max_answer_tokens=2,
        **FAST_OPTIONS,
    )
    assert json.loads((grid.path / "shots-2-seed-1" / "cell.json").read_text())["count"] == 3
    assert "recorded F1" not in qarr.report(grid).markdown()
