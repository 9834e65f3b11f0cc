"""Label files in the layouts that other programs write. The files in inputs/ are model-written."""

import json
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qarr
from qarr import QarrError
from qarr.cli.options import DatasetOptions
from qarr.datasets import load_examples, load_passages
from qarr.datasets.config import DatasetConfig
from qarr.datasets.formats.literals import parse_literal
from qarr.datasets.summary import summarize_examples
from qarr.runs.questions import save_questions

INPUTS = Path(__file__).parent / "inputs"
MILL = "The mill opened in 1902. Its wheel is made of oak, and its roof of slate."
PARAGRAPHS = json.loads((INPUTS / "paragraph-list.json").read_text())
ARTICLES = [{"paragraphs": [paragraph]} for paragraph in PARAGRAPHS]


def list_spans(examples):
    return {
        example.id: example.answers and [(s.text, s.start) for answer in example.answers for s in answer.spans]
        for example in examples
    }


def format_lines(values):
    return "\n".join(map(json.dumps, values))


@pytest.mark.parametrize(
    ("name", "expected_spans"),
    [
        ("paragraph-list.json", {"01": [("1902", 19), ("in 1902", 16)], "02": (), "03": [("up to 40", 57)]}),
        ("article-lines.jsonl", {"a": [("oak", 46)], "b": [("the north quay", 22)]}),
        ("label-studio.json", {"1": [("slate", 67)], "2": [("7:15", 40)]}),
        ("label-studio.csv", {"1": [("slate", 67)], "2": [("7:15", 40)]}),
        ("answer-in-text-column.csv", {"21": [("1902", 19)], "22": [("the north quay", 22)]}),
        ("arrays.csv", {"a": [("1902", 19), ("in 1902", 16)], "b": [("7:15", 40)]}),
        ("crlf-offsets.json", {"1": [("4", 91)]}),
    ],
)
def test_file_is_read_without_options(name, expected_spans):
    assert list_spans(load_examples(INPUTS / name)) == expected_spans


@pytest.mark.parametrize("format", [None, "squad"])
@pytest.mark.parametrize(
    "content",
    [
        PARAGRAPHS,
        format_lines(PARAGRAPHS),
        {"paragraphs": PARAGRAPHS},
        {"data": PARAGRAPHS},
        ARTICLES,
        format_lines(ARTICLES),
        format_lines({"data": [article]} for article in ARTICLES),
    ],
    ids=range(7),
)
def test_squad_is_read_from_any_level(write, content, format):
    examples = load_examples(write("a.json", content), format=format)
    assert examples == load_examples({"data": ARTICLES})
    assert (len(examples), examples.format, examples.metric) == (3, "squad", "squad2")


def test_mrqa_with_squad_keys_is_still_mrqa():
    question = {"qid": "a", "question": "What?", "answers": ["oak"], "is_impossible": False}
    assert load_examples([{"context": MILL, "qas": [question]}]).format == "mrqa"


@given(st.lists(st.text(max_size=30), max_size=8), st.sampled_from([object, str]))
def test_printed_numpy_array_is_parsed(texts, dtype):
    strings, numbers = np.array(texts, dtype=dtype), np.arange(len(texts), dtype=np.int32) * 70 - 1
    expected = {"text": strings.tolist(), "start": numbers.tolist()}
    assert {
        key: list(value) for key, value in parse_literal(str({"text": strings, "start": numbers})).items()
    } == expected
    assert {"text": parse_literal(str(strings)), "start": parse_literal(str(numbers))} == expected


def test_answer_cell_with_span_objects_is_parsed():
    row = {"question": "What?", "context": MILL, "answer": '[{"start": 67, "end": 72, "text": "slate"}]'}
    assert list_spans(load_examples([row])) == {"1": [("slate", 67)]}


def test_probable_answer_column_is_suggested(caplog):
    assert load_examples([{"question": "What?", "context": MILL, "gold": "slate"}])[0].answers is None
    assert "--columns answer=gold" in caplog.text


@pytest.mark.parametrize(
    ("name", "expected_ids", "expected_notes"),
    [
        ("colliding-ids.json", ["5", "6", "5-2"], {"repeated id": ["5"]}),
        ("blank-entry.json", ["a", "c"], {"skipped: blank question or passage": ["b"]}),
    ],
)
def test_error_names_the_option_that_reads_the_file(run_cli, name, expected_ids, expected_notes):
    with pytest.raises(QarrError, match="--lenient"):
        load_examples(INPUTS / name)
    assert [example.id for example in load_examples(INPUTS / name, lenient=True)] == expected_ids
    assert json.loads(run_cli("inspect", INPUTS / name, "--lenient", "--json").stdout)["notes"] == expected_notes


def test_lenient_skips_missing_fields_and_keeps_row_numbers():
    rows = [{"question": "A?", "context": MILL}, {"context": MILL}, {"question": "C?"}]
    examples = load_examples([*rows, rows[0]], lenient=True)
    assert ([example.id for example in examples], [note.id for note in examples.notes]) == (["1", "4"], ["2", "3"])


@given(st.lists(st.sampled_from(["", "", "", "1", "2", "3", "2-2"]), min_size=1, max_size=6), st.booleans())
def test_generated_ids_never_collide_with_provided_ones(ids, has_split):
    ids = [id if ids.index(id) == index else "" for index, id in enumerate(ids)]
    rows = [{"id": id, "question": "Who?", "context": MILL, "split": "train" * has_split} for id in ids]
    loaded_ids = [example.id for example in load_examples(rows)]
    assert len(set(loaded_ids)) == len(ids)
    assert all(id in ("", loaded_id) for id, loaded_id in zip(ids, loaded_ids, strict=True))


@pytest.mark.parametrize("marker", ["NOANSWER", "CANNOTANSWER", "<nil>", "n/a"])
def test_no_answer_marker_is_noted_and_can_be_named(write, marker):
    path = write("a.csv", (INPUTS / "no-answer-marker.csv").read_text().replace("NOANSWER", marker))
    ((reason, ids),) = summarize_examples(load_examples(path)).notes.items()
    assert reason.startswith(f"{marker} is the answer to 4 of 5 questions")
    assert ("--no-answer-text" in reason, ids) == (True, ["2", "3", "4", "5"])
    summary = summarize_examples(load_examples(path, no_answer_text=marker.lower()))
    assert (summary.answer_types, summary.metric, summary.notes) == ({"unanswerable": 4, "span": 1}, "squad2", {})


def test_frequent_answer_is_not_taken_for_a_marker():
    assert load_examples([{"question": "What?", "context": MILL, "answer": "oak"}] * 5).notes == ()


@pytest.mark.parametrize(
    ("line", "count_units"),
    [
        ("a\r\n", lambda text: len(text.replace("\r\n", "\n"))),
        ("a\n", lambda text: len(text.replace("\n", "\r\n"))),
        ("😀 ", lambda text: len(text.encode("utf-16-le")) // 2),
        ("é ", lambda text: len(text.encode())),
    ],
)
def test_offset_in_another_unit_selects_the_labelled_occurrence(line, count_units):
    prefix = line * 7 + "4, 4, 4, "
    row = {"question": "Which?", "context": prefix + "4, 4, 4, 4", "answer": "4", "answer_start": count_units(prefix)}
    assert load_examples([row])[0].answers[0].spans[0].start == len(prefix)


@pytest.mark.parametrize("split", ["dev", "drop"])
def test_saved_questions_of_a_run_are_read(tmp_path, split):
    examples = load_examples("sample", split=split)
    save_questions(examples, tmp_path)
    loaded = load_examples(tmp_path / "questions.json")
    assert load_passages(tmp_path / "questions.json") == load_passages(examples)
    assert (loaded, vars(loaded)) == (examples, vars(examples))


def test_every_dataset_option_is_declared_for_the_cli():
    assert [field.name for field in fields(DatasetOptions)] == [field.name for field in fields(DatasetConfig)]


def test_score_accepts_the_dataset_options():
    predictions = {"1": "1902", "2": "", "3": "", "4": "", "5": ""}
    assert qarr.score(predictions, INPUTS / "no-answer-marker.csv", no_answer_text="NOANSWER")["f1"] == 100
