"""Text that is shared between training and test data, in histories, held-out splits and pipelines."""

import json
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_models import build_rows

import qarr
from qarr.datasets.config import DatasetConfig
from qarr.models.config import read_model_config
from qarr.models.history import create_stage, find_overlap
from qarr.pipelines.runner import load_pipeline, run_steps
from qarr.runs.questions import read_questions
from qarr.text.hashing import hash_text

STORED_DIRECTORY = Path(__file__).parents[1] / "stored" / "0.5.0"


def generate_text(word_count, seed):
    generator = random.Random(seed)
    words = ["".join(generator.choices("abcdefghijklmnop", k=6)) for _ in range(word_count)]
    return " ".join(word + "." * (index % 12 == 11) for index, word in enumerate(words))


def create_examples(contexts, question="Who signed?"):
    return [qarr.Example(str(index), question, context) for index, context in enumerate(contexts)]


def count_overlap(training_examples, test_examples):
    overlap = find_overlap([create_stage("finetune", "data", 1, training_examples)], test_examples)
    return len(overlap.questions), len(overlap.passages)


@pytest.mark.parametrize(
    ("text", "other_text"),
    [("C++", "C#"), ("C", "C#"), ("1.12", "11.2"), ("1 12", "11 2"), ("-5", "5"), ("≤ 5", "≥ 5"), ("काल", "कुल")],
)
def test_text_hash_distinguishes_different_texts(text, other_text):
    assert hash_text(text) != hash_text(other_text)


def test_text_hash_ignores_case_spacing_and_punctuation():
    assert hash_text("Don't go to the U.S. (1990-95)!") == hash_text("do n't  go to the us ( 1990 - 95 )")


def test_a_title_does_not_hide_trained_questions(fault_files):
    untitled, titled = (qarr.load_examples(fault_files / name) for name in ("piers.csv", "piers-titled.csv"))
    assert count_overlap(untitled, titled) == count_overlap(titled, untitled) == (24, 0)


@pytest.mark.parametrize("training_count", [1, 4, 24])
def test_formulaic_passages_do_not_overlap(training_count):
    examples = qarr.load_examples(build_rows(48))
    assert count_overlap(examples[:training_count], examples[training_count:]) == (0, 0)


@given(st.integers(0, 340), st.integers(40, 400), st.sampled_from(["", "A title ", "# A title\n\n"]))
def test_an_excerpt_is_found_in_both_directions(start_index, word_count, title):
    document = generate_text(400, seed=0)
    excerpt = title + " ".join(document.split()[start_index : start_index + word_count])
    for training_text, test_text in ((document, excerpt), (excerpt, document)):
        training_examples = create_examples([training_text, generate_text(100, seed=1)])
        assert count_overlap(training_examples, create_examples([test_text])) == (1, 0)
        assert count_overlap(training_examples, create_examples([test_text], "When?")) == (0, 1)


@pytest.mark.parametrize("sentence", ["Pier 0 stands in Oslo.", "図書館は九時に開館しました。", "ห้องสมุดเปิดเก้าโมงเช้า."])
def test_a_short_passage_is_found_in_a_long_document(sentence):
    document = create_examples([f"{generate_text(120, seed=0)} {sentence} {generate_text(120, seed=1)}"])
    passage = create_examples([sentence])
    assert count_overlap(document, passage) == count_overlap(passage, document) == (1, 0)


def test_an_excerpt_of_unspaced_text_is_found():
    document = "".join(chr(0x4E00 + code) for code in random.Random(0).choices(range(3000), k=500))
    assert count_overlap(create_examples([document]), create_examples([document[101:161]])) == (1, 0)


@pytest.mark.parametrize("distinct_word_count", [4, 10, 100])
def test_boilerplate_is_not_a_leak_and_does_not_hide_one(distinct_word_count):
    contracts = [f"{generate_text(distinct_word_count, seed)}. {generate_text(204, seed=99)}" for seed in range(12)]
    training_examples = create_examples(contracts[:8])
    assert count_overlap(training_examples, create_examples(contracts[8:])) == (0, 0)
    assert count_overlap(training_examples, create_examples([*contracts[8:], f"Title. {contracts[0]}"])) == (1, 0)


def test_a_history_is_small_and_holds_no_text():
    document = generate_text(5000, seed=0)
    serialized = json.dumps(vars(create_stage("finetune", "data", 1, create_examples([document]))))
    assert len(serialized) < 3 * 5000
    assert not any(word in serialized for word in document.split())


def test_the_stored_fingerprint_encoding_is_stable():
    [fingerprint] = create_stage("finetune", "data", 1, create_examples([generate_text(60, seed=0)])).fingerprints
    assert fingerprint == (
        "7XZoOpNdc6Q8AAAAAQAAADYpbQ4cm7YvzDr7ZMG+yijxU7Xq7jsTtXUQyA6Yekk6DWtoY72lBzfejZcH3e8ZC88puV"
        "frLhBVftxoSKzBVxxfGKeqGjo5Y+E/thyMsqUQYqAlVxfBkwg+XNIEPxraC29uigs="
    )


def test_a_stored_history_detects_trained_questions():
    history = read_model_config(STORED_DIRECTORY / "head-lora" / "qarr-model.json").history
    assert len(find_overlap(history, qarr.load_examples(STORED_DIRECTORY / "labels.csv")).questions) == 20


def test_stored_source_hashes_enter_a_new_history(get_tiny_model_directory):
    source_hashes = json.loads((STORED_DIRECTORY / "augmented" / "sources.json").read_text())["passages"]
    model = qarr.pretrain(get_tiny_model_directory("t5"), STORED_DIRECTORY / "augmented", max_steps=1)
    config_path = model.path / "qarr-model.json"
    [stage] = read_model_config(config_path).history
    assert stage.passages == source_hashes
    config_path.write_text(config_path.read_text().replace(stage.fingerprints[0], stage.fingerprints[0][:12]))
    with pytest.raises(qarr.QarrError, match=r"qarr-model\.json is damaged"):
        read_model_config(config_path)


def test_overlapping_passages_fall_on_one_side_of_a_split(fault_files):
    splits = DatasetConfig().open_splits(fault_files / "leak" / "excerpts.csv")
    assert len(splits.test) == 4
    assert not {example.question for example in splits.test} & {example.question for example in splits.train(16, 0)}


def test_a_split_column_gives_the_test_set(fault_files):
    splits = DatasetConfig().open_splits(fault_files / "split-column.csv")
    assert (len(splits.test), splits.protocol) == (12, "seeded samples")


def test_sliding_windows_fall_on_one_side_of_a_split():
    documents = [generate_text(300, seed).split() for seed in range(5)]
    data = [
        {"question": f"Document {index}?", "context": " ".join(words[start : start + 100]), "answer": words[start]}
        for index, words in enumerate(documents)
        for start in range(0, 201, 20)
    ]
    test = DatasetConfig().open_splits(data).test
    assert (len(test), len({example.question for example in test})) == (11, 1)


def test_a_split_without_overlap_equals_the_stored_one():
    assert DatasetConfig().open_splits(STORED_DIRECTORY / "labels.csv").test == read_questions(
        STORED_DIRECTORY / "unfinished-grid"
    )


def test_a_paragraph_of_a_pretraining_document_is_reported(fault_files, get_tiny_model_directory):
    model = qarr.pretrain(
        get_tiny_model_directory("t5"), qarr.augment(fault_files / "leak" / "docs", cloze=2), max_steps=1
    )
    run = qarr.evaluate(model, fault_files / "leak" / "labels.csv", max_answer_tokens=2)
    assert run["left_out"] + run["shared_passages"] == 10


@pytest.mark.parametrize("separator", ["\n\n", "\n", " "])
def test_a_pipeline_keeps_its_test_set_out_of_the_second_round(fault_files, separator):
    document_path, labels_path = fault_files / "leak" / "docs" / "history.txt", fault_files / "leak" / "labels.csv"
    document_path.write_text(document_path.read_text().replace("\n\n", separator))
    variables = {"passages": str(document_path.parent), "data": str(labels_path), "shots": "4"}
    run = next(run_steps(load_pipeline("cloze", variables=variables)))
    examples, splits = qarr.load_examples(run), DatasetConfig().open_splits(labels_path)
    training_text = " ".join(example.context for example in examples)
    assert run["excluded"] == {"questions": 0, "paragraphs": 2 if separator == "\n\n" else 1}
    assert not any(example.answers[0].texts[0] in training_text for example in splits.test)
    assert all(example.answers[0].texts[0] in training_text for example in splits.train(8, 0))
    fingerprints = json.loads((run.path / "sources.json").read_text())["fingerprints"]
    overlap = find_overlap([create_stage("pretrain", "data", 1, examples, (), fingerprints)], splits.test)
    assert overlap.questions == overlap.passages == []


def test_exclude_removes_questions_and_changes_the_settings_only_then(run_cli, fault_files):
    Path("test.json").write_text(json.dumps(build_rows(3)))
    result = run_cli("augment", "--data", fault_files / "piers-titled.csv", "--ratio", 0, "--exclude", "test.json")
    assert "Excluded 3: questions" in result.stdout
    assert "21 original" in result.stdout
    assert qarr.augment("sample", ratio=0, exclude="sample").path == qarr.augment("sample", ratio=0).path
    with pytest.raises(qarr.QarrError, match="All of the data overlaps"):
        qarr.augment("test.json", exclude="test.json")
