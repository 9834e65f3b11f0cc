"""Batches of requests, the token cache, large collections, and documents as the context."""

import json
import textwrap
from pathlib import Path

import pytest
from reportlab.pdfgen.canvas import Canvas
from tiny_models import build_rows

import qarr
from qarr.documents import Document
from qarr.inference import token_cache
from qarr.inference.queries import build_collection_query, build_queries
from qarr.inference.token_cache import TokenCache
from qarr.retrieval import collection
from qarr.retrieval.bm25 import compute_bm25

FILLER = "The tide is slow there. " * 150
QUESTION, FACT = "Who keeps the lighthouse?", "Ana Muñoz keeps the lighthouse."
COLLECTION = {f"{index}.txt": f"Pier {index} stands in Oslo." for index in range(300)} | {
    "long.txt": f"{FILLER * 3}{FACT} {FILLER * 3}"
}


@pytest.fixture
def reader(get_tiny_model_directory):
    return qarr.Reader.load(get_tiny_model_directory("roberta"), no_answer_threshold=1)


@pytest.fixture
def tokenized_texts(reader, monkeypatch):
    """Every text that `reader` tokenizes."""
    texts, tokenize_passages = [], reader.prompt_encoder.tokenize_passages
    monkeypatch.setattr(
        reader.prompt_encoder, "tokenize_passages", lambda items: texts.extend(items) or tokenize_passages(items)
    )
    return texts


@pytest.fixture
def low_index_threshold(tmp_path, monkeypatch):
    monkeypatch.setenv("QARR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(collection, "MAX_UNINDEXED_CHARACTERS", 1000)


@pytest.mark.parametrize("model_type", ["roberta", "t5"])
def test_batch_equals_single_answers(get_tiny_model_directory, model_type):
    reader = qarr.Reader.load(get_tiny_model_directory(model_type), max_answer_tokens=4)
    requests = [(row["question"], row["context"]) for row in build_rows(5)]
    requests += [(QUESTION, requests[0][1]), (QUESTION, {"a": requests[0][1]}), (QUESTION, [FILLER, FACT])]
    assert reader.answer_batch(requests, top_k=2) == [reader.answer(*request, top_k=2) for request in requests]
    assert reader.answer_batch([]) == []
    with pytest.raises(qarr.QarrError, match="pair"):
        reader.answer_batch([QUESTION, FACT])


def test_each_text_is_tokenized_and_counted_once(reader, tokenized_texts, monkeypatch):
    counted, count_terms = [], token_cache.count_terms
    monkeypatch.setattr(token_cache, "count_terms", lambda text: counted.append(text) or count_terms(text))
    long_text = " ".join(f"pier{index}" for index in range(600))
    reader.answer_batch([(question, text) for question in (QUESTION, "Where?") for text in (long_text, FACT)])
    reader.answer("Which pier is it?", {"a": long_text, "b": FACT})
    assert tokenized_texts == [long_text, FACT]
    assert len(counted) == len(set(counted)) > 2


def test_batch_tokenizes_once_when_its_texts_exceed_the_cache(reader, tokenized_texts):
    reader._token_cache = TokenCache(reader.prompt_encoder, max_characters=1)
    texts = [row["context"] for row in build_rows(3)]
    reader.answer_batch([(question, text) for question in (QUESTION, "Where?") for text in texts])
    assert tokenized_texts == texts


def test_cache_evicts_the_least_recently_used_text(reader, tokenized_texts):
    cache = TokenCache(reader.prompt_encoder, max_characters=2500)
    for letter in "abacab":
        cache.tokenize_texts([f"{letter} " * 500])
    assert [text[0] for text in tokenized_texts] == list("abcb")


def test_cached_priors_are_the_bm25_scores_of_the_windows(reader):
    # The long question leaves room only for smaller windows.
    questions = [QUESTION, QUESTION + " Is the tide slow?" * 40, "Where is Ana?"]
    examples = [qarr.Example("1", question, COLLECTION["long.txt"]) for question in questions]
    for question, query in zip(questions, build_queries(reader.prompt_encoder, examples), strict=True):
        scores = compute_bm25(question, [item.window.text for item in query.windows])
        assert [item.log_prior for item in query.windows] == [(score - max(scores)) / 2 for score in scores]


@pytest.mark.parametrize(
    ("question", "context", "message"),
    [
        (" ", FACT, "question is blank"),
        ("Why? " * 600, FACT, "Shorten it"),
        ("図書館はどこにありますか？", FACT, "vocabulary lacks"),
        (QUESTION, [" "], "no text to read"),
        (QUESTION, b"bytes", "must be text"),
        (QUESTION, [Document("a", "x"), Document("a", "y")], "have the name 'a'"),
        (QUESTION, Path("missing.txt"), "missing.txt"),
    ],
)
def test_validation_raises_the_error_of_answer(get_tiny_model_directory, question, context, message):
    reader = qarr.Reader.load(get_tiny_model_directory("t5"))
    reader.validate_request(QUESTION, FACT)
    for method in (reader.validate_request, reader.answer):
        with pytest.raises(qarr.QarrError, match=message):
            method(question, context)


@pytest.mark.usefixtures("low_index_threshold")
def test_large_collection_tokenizes_only_retrieved_passages(reader, tokenized_texts):
    prediction = reader.answer(QUESTION, COLLECTION, top_k=3)
    assert prediction.document == "long.txt"
    assert all(COLLECTION[item.document][item.start : item.end] == item.answer for item in prediction.candidates)
    assert abs(prediction.candidates[0].start - len(FILLER * 3)) < 1500
    assert len(tokenized_texts) <= 128
    assert max(map(len, tokenized_texts)) < 1500
    index = reader.index_documents(list(COLLECTION.values()))
    assert index.passage_index is reader.index_documents(dict(COLLECTION)).passage_index is not None
    assert reader.answer(QUESTION, index, top_k=3).parts == prediction.parts
    assert len(tokenized_texts) == len(set(tokenized_texts))
    assert reader.index_documents({"long.txt": COLLECTION["long.txt"]}).passage_index is None


@pytest.mark.usefixtures("low_index_threshold")
@pytest.mark.parametrize("question", ["Where is pier 7?", "Zebra?"])
def test_retrieval_preserves_the_total_prior(reader, question):
    index = reader.index_documents(list(COLLECTION.values())[:300])
    cache, prompt = TokenCache(reader.prompt_encoder), reader.prompt_encoder.build_prompt(question)
    retrieved, complete = (
        build_collection_query(cache, prompt, item, 5)[0] for item in (index, collection.DocumentIndex(index.documents))
    )
    assert [item.document for item in retrieved.windows] == [item.document for item in complete.windows[:5]]
    assert retrieved.total_log_prior == pytest.approx(complete.total_log_prior, abs=1e-4)


@pytest.mark.usefixtures("low_index_threshold")
def test_retrieved_window_knows_whether_its_document_continues(reader):
    prompt = reader.prompt_encoder.build_prompt("Is the tide slow?")
    index = reader.index_documents([FILLER, FACT])
    query, _ = build_collection_query(TokenCache(reader.prompt_encoder), prompt, index, 99)
    for window in (item.window for item in query.windows):
        assert (window.end_index < len(window.passage.ids)) == (window.char_span[1] < len(window.passage.text.strip()))


@pytest.mark.parametrize("model_type", ["roberta", "bert", "t5"])
def test_hard_wrapped_text_gives_the_same_answer(get_tiny_model_directory, model_type):
    reader = qarr.Reader.load(get_tiny_model_directory(model_type), max_answer_tokens=6, no_answer_threshold=1)
    text = f"{FILLER}{FACT} It was built (in 1832) for £4,300."
    lines = textwrap.wrap(text, 37)
    variants = [text, "\n".join(lines) + "\n", "\r\n" + "".join(f"    {line} \r\n" for line in lines)]
    results = [
        (item.answer.split(), item.confidence) for item in reader.answer_batch([(QUESTION, v) for v in variants])
    ]
    assert results[0] == results[1] == results[2]


def test_pages_of_documents_are_reported(reader):
    document = Document("a.pdf", f"{FACT}\n{FACT}\n{FACT}", (0, len(FACT) + 1, 2 * len(FACT) + 2))
    prediction = reader.answer(QUESTION, document, top_k=5)
    assert [item.page for item in prediction.candidates] == [
        1 + item.start // (len(FACT) + 1) for item in prediction.candidates
    ]
    assert prediction.to_dict()["page"] == prediction.to_dict()["candidates"][0]["page"] == prediction.page
    assert prediction.apply_min_confidence(1).page is reader.answer(QUESTION, FACT).page is None


def test_path_is_read_and_string_stays_text(reader, caplog):
    Path("notes").mkdir()
    Path("notes/a.txt").write_text(FACT, encoding="utf-8")
    Path("notes/b.pdf").write_bytes(b"%PDF-1.7 truncated")
    assert reader.answer(QUESTION, Path("notes")) == reader.answer(QUESTION, {"notes/a.txt": FACT})
    assert "Skipped notes/b.pdf: " in caplog.text
    assert reader.answer(QUESTION, "notes/a.txt").answer in "notes/a.txt"
    assert set(reader.index_documents([Path("notes/a.txt"), FACT]).documents) == {"notes/a.txt", "1"}


def test_command_prints_pages_and_names_unreadable_files(run_cli, get_tiny_model_directory):
    Path("notes").mkdir()
    canvas = Canvas("notes/a.pdf")
    canvas.showPage()
    canvas.drawString(72, 700, FACT)
    canvas.save()
    Path("notes/b.pdf").write_bytes(b"%PDF-1.7 truncated")
    command = ["answer", QUESTION, "--model", get_tiny_model_directory("roberta"), "--no-answer-threshold"]
    result = run_cli(*command, 1, "notes")
    assert (result.returncode, "notes/a.pdf, page 2, " in result.stdout) == (0, True)
    assert "Skipped notes/b.pdf: " in result.stderr
    output = json.loads(run_cli(*command, 1, "notes", "--json").stdout)
    assert (output["page"], [item["document"] for item in output["unreadable"]]) == (2, ["notes/b.pdf"])
    assert "Not searched, because unreadable: notes/b.pdf" in run_cli(*command, 0, "notes").stdout
    result = run_cli(*command, 1, "notes/b.pdf")
    assert (result.returncode, result.stdout, "Error: notes/b.pdf: " in result.stderr) == (2, "", True)
