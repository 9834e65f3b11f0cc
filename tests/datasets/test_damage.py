"""Corrupt or oversized input either raises QarrError or loads as valid examples."""

import copy
import gzip
import io
import json
import zipfile

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from qarr import QarrError, Span
from qarr.datasets import load_examples, read_document
from qarr.documents import files
from qarr.metrics import score_predictions

CONTEXT = "Ada and Bo met in 1911."
QUESTION = {"question": "Who?", "id": "q"}
FLAT = {**QUESTION, "context": CONTEXT}
SQUAD = {"context": CONTEXT, "qas": [{**QUESTION, "answers": [{"text": "Bo", "answer_start": 8}]}]}
DATE = {"number": "", "spans": [], "date": {"year": "1911"}}
DETECTED = [{"text": "Bo", "char_spans": [[8, 9]]}]
DOCUMENTS = {
    "drop": {
        "p": {"passage": CONTEXT, "qa_pairs": [{**QUESTION, "answer": DATE, "validated_answers": [{"spans": ["Bo"]}]}]}
    },
    "squad": {"data": [{"paragraphs": [SQUAD]}]},
    "quoref": {"data": [{"url": "u", "paragraphs": [{**SQUAD, "context_id": "c"}]}]},
    "mrqa": {"context": CONTEXT, "qas": [{**QUESTION, "answers": ["Bo"], "detected_answers": DETECTED}]},
    "multispanqa": {"data": [{"id": "q", "question": ["Who"], "context": ["Ada", "Bo"], "label": ["B", "I"]}]},
    "hub squad": [{**FLAT, "answers": {"text": ["Bo"], "answer_start": [8]}}],
    "hub drop": [{**FLAT, "answers_spans": {"spans": ["Bo"], "types": ["span"]}}],
    "flat": [
        {**FLAT, "answer_spans": ["Ada", "Bo"], "answer_starts": [0, 8], "answer_kind": "span", "unanswerable": 0}
    ],
    "by column": {key: [value] for key, value in FLAT.items() if key != "question"} | {"query": ["Who?"]},
}
INVALID_VALUES = [None, True, -1, 10**30, 1.5, "", " ", "x", "[", "[1]", "\ud800", [], [[]], [None], [""], {}, {"a": 1}]
allow_function_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def build_table_files():
    row = {**FLAT, "answer": "Bo"}
    workbook, xlsx, parquet = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    workbook.active.append(list(row))
    workbook.active.append(list(row.values()))
    workbook.save(xlsx)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), parquet)
    csv = f'id,question,context,answers\nq,Who?,"{CONTEXT}","[""Bo""]"\n'.encode()
    jsonl = (json.dumps(row) + "\n" + json.dumps({**row, "id": "r"})).encode()
    return {
        "csv": csv,
        "gzip": gzip.compress(csv),
        "jsonl": jsonl,
        "xlsx": xlsx.getvalue(),
        "parquet": parquet.getvalue(),
    }


FILES = build_table_files()


def is_loadable(path):
    """Return whether `path` loads, and assert the invariants of its examples if it does."""
    try:
        examples = load_examples(path)
    except QarrError as error:
        assert path.name in str(error)
        return False
    for example in examples:
        assert example.id and example.question.strip() and example.context.strip()
        for answer in example.answers or ():
            assert answer.spans
            for span in answer.spans:
                assert span.text.strip()
                assert span == Span(span.text) or example.context[span.start : span.end] == span.text
    if any(example.answers is not None for example in examples):
        assert all(0 <= value <= 100 for value in score_predictions({examples[0].id: "Bo"}, examples).values.values())
    return True


def iterate_key_paths(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from iterate_key_paths(child, (*path, key))


@pytest.mark.parametrize("layout", DOCUMENTS)
def test_any_value_replaced_or_removed(write, layout):
    assert is_loadable(write("a.json", DOCUMENTS[layout]))
    outcomes = set()
    for *parents, last_key in iterate_key_paths(DOCUMENTS[layout]):
        for value in (*INVALID_VALUES, ...):
            parent = document = copy.deepcopy(DOCUMENTS[layout])
            for key in parents:
                parent = parent[key]
            parent[last_key] = value
            if value is ...:
                del parent[last_key]
            outcomes.add(is_loadable(write("a.json", document)))
    assert outcomes == {True, False}


@pytest.mark.parametrize("file_format", FILES)
@allow_function_fixtures
@given(
    relative_offset=st.floats(0, 1),
    removed_count=st.sampled_from([0, 1, 1, 2, 8, 10**6]),
    inserted_bytes=st.binary(max_size=2),
)
def test_any_bytes_changed(write, file_format, relative_offset, removed_count, inserted_bytes):
    offset = int(relative_offset * len(FILES[file_format]))
    is_loaded = is_loadable(
        write("a.data", FILES[file_format][:offset] + inserted_bytes + FILES[file_format][offset + removed_count :])
    )
    assert is_loaded or removed_count or inserted_bytes


@allow_function_fixtures
@given(st.text("qA ,;\t\n\r\"'[]{}:\\\ufeff", max_size=30))
def test_any_text_under_a_header(write, text):
    is_loaded = is_loadable(write("a.csv", "question,context,answers\nWho?,Ada,Ada\n" + text))
    assert is_loaded or text.strip()


@pytest.mark.parametrize("depth", [101, 100_000])
def test_deep_nesting_is_rejected(write, depth):
    with pytest.raises(QarrError, match="nested deeper than the limit of 100"):
        load_examples(write("a.json", "[" * depth + "]" * depth))


def test_passage_length_is_limited(write):
    path = write("a.csv", "question,context,answer\nWho?," + "word " * 400_000 + "Ada,Ada\n")
    assert load_examples(path)[0].answers[0].spans == (Span("Ada", 2_000_000, 2_000_003),)
    with pytest.raises(QarrError, match="10,000,001 characters, over the limit of 10,000,000"):
        read_document(write("a.txt", "x" * 10_000_001))


@pytest.mark.parametrize("file_format", ["plain", "gzip", "xlsx", "parquet"])
def test_uncompressed_size_is_limited(write, monkeypatch, file_format):
    monkeypatch.setattr(files, "MAX_BYTES", 100_000)
    monkeypatch.setattr(files, "_INITIAL_READ_BYTES", 1000)
    content = io.BytesIO()
    if file_format == "xlsx":
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("xl/sharedStrings.xml", " " * 200_000)
    elif file_format == "parquet":
        pyarrow.parquet.write_table(pyarrow.table({"question": ["Q"] * 200, "context": ["x" * 1000] * 200}), content)
    else:
        content.write(gzip.compress(b" " * 200_000) if file_format == "gzip" else b" " * 200_000)
    with pytest.raises(QarrError, match="exceeds the limit of 100,000 bytes"):
        load_examples(write("a.data", content.getvalue()))


def test_a_large_gzip_within_the_limit_is_read_whole(write, monkeypatch):
    monkeypatch.setattr(files, "_INITIAL_READ_BYTES", 10)
    assert files.read_bytes(write("a.gz", FILES["gzip"])) == FILES["csv"]
