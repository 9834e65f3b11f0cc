import json

import datasets
import pandas
import pytest

import qarr
from qarr.datasets import load_examples, load_passages
from qarr.datasets.source_types import has_splits, is_unlabelled_text
from qarr.errors import MissingSplitError

TRAIN_IDS, TEST_IDS = [f"q{index}" for index in range(12)], [f"q{index}" for index in range(12, 24)]


def build_rows(*splits, column="split"):
    return [
        {"question": "Who?", "context": f"Ada did {index}.", "answer": "Ada", column: split}
        for index, split in enumerate(splits, 1)
    ]


def load_ids(source, **options):
    return [example.id for example in load_examples(source, **options)]


def test_split_column_selects_rows(fault_files, run_cli):
    path = fault_files / "split-column.csv"
    assert load_ids(path, split="train") == load_ids(path) == TRAIN_IDS
    assert load_ids(path, split="test") == load_ids(path, default_split="dev") == TEST_IDS
    assert json.loads(run_cli("inspect", path, "--split", "train", "--json").stdout)["count"] == 12
    assert list(qarr.score({"q12": "Oslo"}, path).per_question) == TEST_IDS


def test_every_row_source_honours_the_column_and_keeps_row_numbers(write, tmp_path):
    rows = build_rows("train", "test", "train")
    frame, dataset = pandas.DataFrame(rows), datasets.Dataset.from_list(rows)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    dataset.save_to_disk(tmp_path / "saved")
    jsonl = write("only/a.jsonl", "\n".join(map(json.dumps, rows)))
    paths = [
        jsonl,
        jsonl.parent,
        write("a.json", rows),
        *(tmp_path / name for name in ("a.parquet", "a.xlsx", "saved")),
    ]
    for source in (rows, frame, dataset, *paths):
        assert (load_ids(source), load_ids(source, default_split="dev"), has_splits(source)) == (
            ["1", "3"],
            ["2"],
            True,
        )


@pytest.mark.parametrize("spelling", ["dev", " Validation ", "VAL", "valid"])
def test_dev_spellings_take_precedence_over_test(spelling):
    rows = build_rows("Training", "test", spelling, column=" Split")
    assert load_ids(rows) == ["1"]
    assert load_ids(rows, default_split="dev") == load_ids(rows, split="validation") == ["3"]


def test_columns_option_names_the_split_column():
    rows = build_rows("train", "test", column="fold")
    assert load_ids(rows, columns="split=fold") == ["1"]
    assert (has_splits(rows), has_splits(rows, columns="split=fold")) == (False, True)


def test_missing_split_lists_the_available_ones():
    with pytest.raises(MissingSplitError, match=r"no train split.*dev, test"):
        load_examples(build_rows("test", "val"))
    with pytest.raises(MissingSplitError, match="no dev split"):
        load_examples(build_rows("train"), default_split="dev")
    assert not has_splits(build_rows("train"))


def test_blank_and_nonstandard_values_are_counted(caplog):
    assert load_ids(build_rows("train", "", None, "trian", "test")) == ["1"]
    assert "2 with a blank value, 1 with 'trian'" in caplog.text


def test_column_without_standard_names_is_used_only_on_request(caplog):
    rows = build_rows("A", "B")
    assert (load_ids(rows), load_ids(rows, split="b"), has_splits(rows)) == (["1", "2"], ["2"], False)
    assert "all rows are read" in caplog.text
    assert load_ids(build_rows("", "")) == ["1", "2"]


def test_split_key_missing_from_the_first_rows_is_not_ignored():
    unassigned_row = {"question": "Who?", "context": "Ada did.", "answer": "Ada"}
    assert load_ids([unassigned_row, *build_rows("train", "test")]) == ["2"]
    with pytest.raises(qarr.QarrError, match=r"row 2001: .*split"):
        load_examples([unassigned_row] * 2000 + build_rows("test"))


def test_file_name_selects_the_split_and_the_column_narrows_it(write):
    write("data/dev.json", build_rows("test", "test"))
    directory = write("data/train.json", build_rows("train", "test")).parent
    assert (load_ids(directory), load_ids(directory, split="dev")) == (["1"], ["1", "2"])


def test_passages_honour_the_split_column(write):
    path = write("a.csv", "text,split\nOne.,train\nTwo.,test\n")
    assert (is_unlabelled_text(path), load_passages(path), load_passages(path, split="test")) == (
        True,
        ["One."],
        ["Two."],
    )


def test_fewshot_tests_on_the_test_rows(fault_files):
    from qarr.datasets.splits import open_splits

    splits = open_splits(fault_files / "split-column.csv", None, None)
    assert [example.id for example in splits.test] == TEST_IDS
    assert {example.id for example in splits.train(12, 0)} == set(TRAIN_IDS)


def test_explicit_split_is_refused_without_a_split_column(write):
    rows = build_rows("", "", column="comment")
    path = write("only/questions.json", rows)
    for source in (rows, path, path.parent):
        assert load_ids(source, default_split="dev") == ["1", "2"]
        with pytest.raises(MissingSplitError, match="no split column"):
            load_examples(source, split="train")


@pytest.mark.parametrize(
    "command", [["inspect"], ["score", "predictions.json", "--data"], ["evaluate", "--model", "t5", "--data"]]
)
def test_commands_refuse_an_explicit_split_on_a_single_file(write, run_cli, command):
    write("predictions.json", {"1": "Ada"})
    result = run_cli(*command, write("a.json", build_rows("", column="comment")), "--split", "dev")
    assert (result.returncode, "no split column" in result.stderr) == (2, True)


def test_explicit_dev_does_not_fall_back_to_test(fault_files):
    with pytest.raises(MissingSplitError, match="Choose from test, train"):
        load_examples(fault_files / "split-column.csv", split="dev")


def test_fewshot_finds_a_mapped_split_column(write):
    from qarr.datasets.splits import open_splits

    path = write("a.json", build_rows("train", "train", "test", "test", column="fold"))
    assert [example.id for example in open_splits(path, None, None, columns="split=fold").test] == ["3", "4"]
