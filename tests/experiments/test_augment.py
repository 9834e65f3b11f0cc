import os
from collections import Counter

import pytest
from datasets import load_from_disk
from tiny_models import build_rows

import qarr


def load_rows(run):
    return load_from_disk(os.fspath(run)).to_list()


def test_augment_keeps_originals_and_rewrites_a_fraction():
    source = qarr.load_examples("sample", split="drop")
    run = qarr.augment("sample", ratio=0.25, template="modified2")
    data = load_rows(run)
    assert Counter(row["kind"] for row in data) == {"original": len(source), "qarr": round(len(source) / 4)}
    assert {row["source_id"] for row in data} == {example.id for example in source}
    for row in data:
        assert row["input_text"] == f"question: {row['question']} The answer is <mask>. context: {row['context']}"
        assert row["target_text"] == f"question: {row['question']} The answer is {' ; '.join(row['answer_spans'])}."
    assert [example.answers[0] for example in qarr.load_examples(run)[: len(source)]] == [
        example.answers[0] for example in source
    ]


def test_limit_sets_the_row_counts():
    assert qarr.augment("sample", limit=20, cloze=30)["counts"] == {"original": 20, "qarr": 5, "cloze": 30}


def test_the_same_seed_gives_the_same_rows():
    rows_a, rows_b, other_rows = (
        load_rows(qarr.augment("sample", cloze=9, seed=seed, out=out)) for seed, out in ((1, "a"), (1, "b"), (2, "c"))
    )
    assert rows_a == rows_b != other_rows


@pytest.mark.parametrize(("ask", "target"), [("tail", "the third quarter"), ("answer", "Dana Ruiz")])
def test_ask_selects_the_rewrite_target(ask, target):
    text = "In the third quarter, Dana Ruiz kicked a field goal."
    data = [
        {"question": "Who kicked a field goal in the third quarter?", "context": text, "answer": "Dana Ruiz"},
        {"question": "Name the kicker.", "context": text, "answer": "Dana Ruiz"},
    ]
    run = qarr.augment(data, ratio=1, ask=ask)
    rewritten_row = load_rows(run)[-1]
    assert (rewritten_row["question"], rewritten_row["answer_spans"]) == ("Dana Ruiz kicked a field goal in", [target])
    assert run["counts"]["qarr"] == sum(run["skipped"].values()) == 1


def test_cloze_rows_from_documents_mix_with_other_sources_and_enter_the_history(get_tiny_model_directory, tmp_path):
    (tmp_path / "docs").mkdir()
    text = " ".join(dict.fromkeys(example.context for example in qarr.load_examples("sample", split="dev")[:25]))
    (tmp_path / "docs" / "notes.md").write_text(text)
    assert qarr.augment("docs", cloze=12)["counts"] == {"original": 0, "qarr": 0, "cloze": 12}
    mixed = qarr.augment([build_rows(3), build_rows(3), "docs"], ratio=0, cloze=12)
    assert len({row["id"] for row in load_rows(mixed)}) == 18
    model = qarr.pretrain(get_tiny_model_directory("t5"), max_steps=1)
    test = [{"question": "What comes first?", "context": text, "answer": text.split()[0]}]
    assert qarr.evaluate(model, test, max_answer_tokens=2)["shared_passages"] == 1
    with pytest.raises(qarr.QarrError, match="--cloze"):
        qarr.augment("docs")


@pytest.mark.parametrize("column_name", ["body", "context"])
def test_columns_apply_to_a_passages_file_that_has_them(tmp_path, column_name):
    (tmp_path / "labels.csv").write_text("ask,body,answer\nWhere is it?,It is in Oslo.,Oslo\n")
    (tmp_path / "passages.csv").write_text(f'{column_name}\n"{qarr.load_examples("sample")[0].context}"\n')
    run = qarr.augment("labels.csv", passages="passages.csv", columns="question=ask,context=body", ratio=0, cloze=3)
    assert run["counts"] == {"original": 1, "qarr": 0, "cloze": 3}
    assert qarr.augment("passages.csv", columns=f"context={column_name}", cloze=2)["rows"] == 2


@pytest.mark.parametrize(
    ("function_name", "arguments", "keyword", "expected_keyword"),
    [
        ("augment", ["sample"], "ratoi", "ratio"),
        ("pretrain", ["t5"], "max_step", "max_steps"),
        ("finetune", ["t5", "sample"], "templat", "template"),
        ("run", ["cloze"], "variable", "variables"),
    ],
)
def test_a_mistyped_keyword_names_the_nearest_valid_one(function_name, arguments, keyword, expected_keyword):
    with pytest.raises(qarr.QarrError, match=f"'{keyword}'.*'{expected_keyword}'"):
        getattr(qarr, function_name)(*arguments, **{keyword: 1})
