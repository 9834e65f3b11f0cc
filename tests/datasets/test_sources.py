import io
import json
import sys

import datasets
import pandas
import pytest

from qarr import Answer, Example, QarrError, Span
from qarr.datasets import find_splinter_splits, load_examples, load_passages, read_document


def build_row(id, context="Ada did."):
    return {"id": id, "question": "Who?", "context": context, "answer": "Ada"}


def build_mrqa(id):
    return {"context": "Ada did.", "qas": [{"qid": id, "question": "Who?", "answers": ["Ada"]}]}


def load_ids(source, **options):
    return [example.id for example in load_examples(source, **options)]


def test_data_in_memory():
    rows = [build_row("a"), build_row("b")]
    examples = load_examples(rows)
    assert load_examples(examples) is examples
    dataset = datasets.Dataset.from_list(rows)
    for source in (list(examples), iter(rows), dataset, dataset.with_format("pandas"), pandas.DataFrame(rows)):
        assert load_examples(source) == examples
    assert load_ids(datasets.DatasetDict(train=dataset, validation=dataset.select([1])), split="dev") == ["b"]


def test_an_empty_cell_does_not_turn_a_data_frames_years_into_decimals():
    frame = pandas.DataFrame([{**build_row("a"), "answer": 2019}, {**build_row("b"), "answer": None}])
    for source in (frame, frame.to_dict("records")):
        assert [example.references for example in load_examples(source)] == [(("2019",),), ()]


@pytest.mark.parametrize(
    ("source", "message"),
    [(7, "not int"), ([], "no questions"), (["text"], "row 1"), ([Example("a", "Who?", "Ada")] * 2, "repeated")],
)
def test_invalid_data_in_memory_is_rejected(source, message):
    with pytest.raises(QarrError, match=message):
        load_examples(source)


def test_augmented_directory_keeps_its_answers(tmp_path):
    base = {
        "source_id": "s",
        "kind": "qarr",
        "question": "Q",
        "context": "Ada, Ada, 3",
        "input_text": "",
        "target_text": "",
    }
    rows = [
        {**base, "id": "a", "answer_spans": ["Ada", "ada"], "answer_starts": [5, -1], "answer_kind": "span"},
        {**base, "id": "b", "answer_spans": ["3"], "answer_starts": [-1], "answer_kind": "number"},
    ]
    datasets.Dataset.from_list(rows).save_to_disk(tmp_path / "run")
    (tmp_path / "run" / "qarr-run.json").write_text("{}")
    examples = load_examples(tmp_path / "run", default_split="dev")
    assert [example.answers for example in examples] == [
        (Answer((Span("Ada", 5, 8), Span("ada"))),),
        (Answer((Span("3"),), "number"),),
    ]
    assert (examples.name, examples.format, load_passages(tmp_path / "run")) == ("run", "arrow", ["Ada, Ada, 3"])
    next((tmp_path / "run").glob("*.arrow")).write_bytes(b"damaged")
    with pytest.raises(QarrError, match="can't be read as a saved Arrow dataset"):
        load_examples(tmp_path / "run")


def test_a_saved_dataset_with_splits(tmp_path):
    splits = {name: datasets.Dataset.from_list([build_row(name)]) for name in ("train", "validation")}
    datasets.DatasetDict(splits).save_to_disk(tmp_path)
    assert (load_ids(tmp_path), load_ids(tmp_path, split="dev")) == (["train"], ["validation"])


def test_file_names_select_the_split(write, tmp_path):
    for name in ("train-00000-of-00002", "train-00001-of-00002", "my_valid"):
        write(f"{name}.jsonl", build_row(name))
    assert (len(load_ids(tmp_path)), load_ids(tmp_path, split="dev")) == (2, ["my_valid"])
    with pytest.raises(QarrError, match="no file with test in its name"):
        load_examples(tmp_path, split="test")
    write("old-train.json", build_row("old"))
    with pytest.raises(QarrError, match="several files for the train split"):
        load_examples(tmp_path)


def test_single_file_is_not_read_as_another_split(write):
    assert load_ids(write("one/questions.json", build_row("a")).parent, default_split="dev") == ["a"]
    with pytest.raises(QarrError, match="no file with dev"):
        load_examples(write("two/train.json", build_row("a")).parent, split="dev")


def test_splinter_directory(write, tmp_path):
    for shots, seed in ((16, 42), (16, 43), (32, 42)):
        write(f"x-train-seed-{seed}-num-examples-{shots}.jsonl", build_mrqa(f"{shots}/{seed}"))
    splits = find_splinter_splits(tmp_path)
    assert (splits.load_train_examples(16, 43)[0].id, load_ids(tmp_path)) == ("16/43", ["32/42"])
    with pytest.raises(QarrError, match="It has 16 shots with seeds 42, 43; 32 shots with seeds 42"):
        splits.load_train_examples(32, 43)
    with pytest.raises(QarrError, match="--test"):
        splits.load_test_examples()
    write("dev.jsonl", build_mrqa("test"))
    assert find_splinter_splits(str(tmp_path)).load_test_examples() == load_examples(tmp_path, split="dev")


@pytest.mark.parametrize("name", ["squad", "hotpotqa", "naturalquestions"])
def test_real_splinter_splits_have_their_sizes(shared_data, name):
    splits = find_splinter_splits(shared_data / name)
    assert [len(splits.load_train_examples(shots, seed)) for seed in range(42, 47) for shots in splits.sizes] == [
        16,
        32,
        64,
        128,
    ] * 5


def test_sample_has_three_splits_and_is_not_shadowed_by_a_directory(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("sample/mine.json", build_row("mine"))
    splits = [load_examples("sample", split=split) for split in (None, "dev", "drop")]
    assert [(examples.name, examples.format) for examples in splits] == [("sample", "squad")] * 2 + [("sample", "drop")]
    assert splits[0] != splits[1]
    assert load_ids("./sample") == ["mine"]


def test_passages_are_distinct_and_come_from_any_source(write):
    assert load_passages([build_row("a"), build_row("b"), build_row("c", "Ada too.")]) == ["Ada did.", "Ada too."]
    assert load_passages(write("a.csv", 'Text\n"One, two."\nThree.\nThree.\n')) == ["One, two.", "Three."]
    assert load_passages(write("a.jsonl", build_mrqa("a"))) == ["Ada did."]
    for name, text in {
        "b.txt": "B",
        "a/z.MD": "A",
        "blank.txt": " ",
        ".hidden/c.txt": "C",
        "settings.json": "{}",
    }.items():
        write(f"docs/{name}", text)
    assert load_passages(write("docs/c.png", b"\x89PNG").parent) == ["A", "B"]


def test_real_passages(shared_data):
    assert len(load_passages(shared_data / "squad/passages.jsonl.gz")) == 2224


def test_a_document_keeps_its_line_ends_and_drops_its_byte_order_mark(write, monkeypatch):
    content = "\ufeffŁódź\r\nis a city.\n".encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert read_document(write("a.txt", content)) == read_document("-") == "Łódź\r\nis a city.\n"


@pytest.mark.parametrize(("content", "message"), [(b"\0\1\xe9", "--encoding"), (b"\n", "empty"), (b"%PDF-1.7", "PDF")])
def test_invalid_document_is_rejected(write, content, message):
    with pytest.raises(QarrError, match=message):
        read_document(write("a.txt", content))


def test_inspect_reports_problems_by_id_and_shows_a_row(write, run_cli):
    path = write("a.json", [{**build_row("moved"), "answer_start": 1}, build_row("unlocated", "[bold]Bo\x1b did.")])
    report = json.loads(run_cli("inspect", path, "--json", "--template", "t5-native").stdout)
    assert (report["format"], report["count"], report["answer_types"]) == ("json", 2, {"span": 2})
    assert report["notes"] == {"offset repaired": ["moved"], "answer not in the passage": ["unlocated"]}
    assert (report["row"]["input"], report["row"]["target"]) == ("question: Who? context: Ada did.", "Ada")
    stdout = run_cli("inspect", path, "--id", "unlocated").stdout
    assert "offset repaired (1): moved" in stdout
    assert "Context: [bold]Bo\ufffd did." in stdout
    assert run_cli("inspect", path, "--id", "other").returncode == 2
