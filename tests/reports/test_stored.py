"""Reports over run directories written by the commands, of an earlier release and of this one."""

import json
from pathlib import Path

import pytest

import qarr
from qarr.runs.hashing import hash_examples
from qarr.runs.questions import read_questions, save_questions

FIRST_RELEASE = Path(__file__).parents[1] / "stored" / "0.1.0"


def test_first_release_runs_are_reported():
    report = qarr.report(FIRST_RELEASE)
    [test] = report["tests"]
    rows = {row["name"]: row for row in test["rows"]}
    assert list(rows) == ["tiny-bart + fine-tuning", "tiny-bart", "tiny-bart + second round"]
    stored = json.loads((FIRST_RELEASE / "second-round" / "qarr-run.json").read_text())["result"]
    assert stored["results"][0].items() <= rows["tiny-bart + second round"]["results"][0].items()
    assert rows["tiny-bart + second round"]["caveats"] == stored["caveats"]
    assert [(run["name"], len(run["losses"])) for run in report["training"]] == [("finetuned", 3), ("pretrained", 4)]
    assert test["differences"] == []
    assert "Give sample as --data" in report.html()


def test_data_supplies_missing_questions():
    report = qarr.report(FIRST_RELEASE, data="sample", out="report")
    [test] = report["tests"]
    assert [(difference["baseline"], difference["questions"]) for difference in test["differences"]] == [
        ("tiny-bart", 8)
    ] * 2
    assert sum(test["question_types"].values()) == 8
    assert "recorded F1" not in report.markdown()
    assert {"training-loss.png", "predictions.csv"} <= {path.name for path in Path("report").iterdir()}


def test_data_with_the_same_ids_but_other_text_is_refused():
    rows = [
        {"id": example.id, "question": example.question, "context": f"{example.context} More.", "answer": "More"}
        for example in qarr.load_examples("sample", split="dev")
    ]
    with pytest.raises(qarr.QarrError, match="does not hold the questions"):
        qarr.report(FIRST_RELEASE, data=rows)


def test_data_may_be_the_file_that_the_questions_were_held_out_of(write_grid, build_questions):
    all_examples = build_questions(30)
    (write_grid("a", test=all_examples.subset(all_examples[7:13])) / "questions.json").unlink()
    assert qarr.report("a", data=all_examples)["tests"][0]["question_types"] == {"who": 3, "where": 3}


@pytest.mark.parametrize("split", ["dev", "drop"])
def test_saved_questions_round_trip(tmp_path, split):
    assert read_questions(tmp_path) is None
    test = qarr.load_examples("sample", split=split)
    test += [qarr.Example("unlabelled", "Who?", "\ud800"), qarr.Example("unanswerable", "Who?", "\ud800", ())]
    test += [qarr.Example("free-form", "Why?", "It rained.", (qarr.Answer((qarr.Span("Weather"),), "text"),))]
    save_questions(test, tmp_path)
    loaded = read_questions(tmp_path)
    assert (loaded, loaded.name, loaded.metric, hash_examples(loaded)) == (
        test,
        test.name,
        test.metric,
        hash_examples(test),
    )
    assert (tmp_path / "questions.json").read_text().count(json.dumps(test[0].context)) == 1


def test_current_runs_are_reported_without_data(get_tiny_model_directory):
    model = qarr.pretrain(get_tiny_model_directory("bart"), qarr.augment("sample", limit=4, ratio=0), max_steps=1)
    options = {"data": "sample", "limit": 3, "max_answer_tokens": 2}
    for seed in (1, 2):
        run = qarr.fewshot(model, shots=[2], seeds=[seed], max_steps=1, control=True, head="qase", **options)
    qarr.evaluate(model, **options)
    [test] = qarr.report()["tests"]
    rows = {row["name"]: row["results"] for row in test["rows"]}
    base = "bart (untrained, predefined template)"
    assert list(rows) == ["bart + second round (evaluated)", "bart + second round", base, "bart (control)"]
    zero_shot, trained = rows["bart + second round"]
    assert (zero_shot["f1_mean"], sorted(trained["seeds"])) == (run["zero_shot"]["f1"], [1, 2])
    assert len(trained["tag_f1"]) == 2
    for baseline, expected_shots in (("bart (control)", [0, 2, 0, 2]), (base, [None, 0, 2, 0, 2])):
        assert [
            difference["shots"] for difference in test["differences"] if difference["baseline"] == baseline
        ] == expected_shots
