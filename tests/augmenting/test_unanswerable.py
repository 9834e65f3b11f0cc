"""The unanswerable rows of `augment`."""

from datasets import load_from_disk
from hypothesis import given
from hypothesis import strategies as st
from tiny_models import build_rows

import qarr
from qarr.augmenting.unanswerable_examples import generate_unanswerable_pairs


def test_unanswerable_rows_round_trip_and_train_a_model_that_abstains(get_tiny_model_directory, run_cli):
    result = run_cli(
        "augment", "--data", "sample", "--limit", 12, "--cloze", 12, "--unanswerable", 0.5, "--out", "data"
    )
    assert "12 unanswerable" in result.stdout
    records = {record["id"]: record for record in load_from_disk("data")}
    examples = [example for example in qarr.load_examples("data") if example.answers == ()]
    assert [example.id for example in examples] == [id for id in records if records[id]["kind"] == "unanswerable"]
    sources = [records[records[example.id]["source_id"]] for example in examples]
    assert {source["kind"] for source in sources} == {"original", "cloze"}
    for example, source in zip(examples, sources, strict=True):
        assert example.question == source["question"]
        assert source["answer_spans"][0] not in example.context
        assert "no answer" in records[example.id]["target_text"]
    assert qarr.Reader.load(qarr.pretrain(get_tiny_model_directory("t5"), "data", max_steps=1)).can_abstain


def test_the_default_adds_no_row_and_no_setting():
    run = qarr.augment(build_rows(4), ratio=0)
    assert "unanswerable" not in run.settings | run["counts"]


def test_a_shortfall_is_reported(caplog):
    assert qarr.augment(build_rows(1), ratio=0, unanswerable=1)["rows"] == 1
    assert "only 0 of the 1 requested unanswerable questions" in caplog.text


@given(st.integers(0, 1000), st.integers(0, 5))
def test_a_copy_never_gets_an_overlapping_passage_or_has_a_computed_answer(seed, count):
    shared_text = " ".join(f"word{index}" for index in range(40))
    examples = qarr.load_examples(
        [
            {"id": "left", "question": "Who follows word1?", "context": f"{shared_text} Ann", "answer": "Ann"},
            {"id": "right", "question": "Who follows word2?", "context": f"{shared_text} Bob", "answer": "Bob"},
            {"id": "computed", "question": "How many came?", "context": "Eve came alone.", "answer": "77"},
        ]
    )
    pairs = list(generate_unanswerable_pairs(examples, count, seed))
    assert len(pairs) <= count
    assert all(source.id != "computed" and copy.context == "Eve came alone." for source, copy in pairs)
