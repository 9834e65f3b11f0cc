"""QarrReader in real Haystack pipelines."""

import pytest

pytest.importorskip("haystack")

from haystack import Document, ExtractedAnswer, Pipeline
from haystack.components.retrievers import InMemoryBM25Retriever
from haystack.document_stores.in_memory import InMemoryDocumentStore
from haystack.utils import ComponentDevice

import qarr
from qarr.integrations.haystack import QarrReader
from qarr.predictions import Candidate, Prediction

QUERY = "Which town has the pier?"
TEXTS = ["The pier 🌊 stands in Łódź.\r\nIt is old.", "No town has a longer pier than Oslo.", "Salt is mined here."]
DOCUMENTS = [Document(content=text) for text in TEXTS]


@pytest.fixture(scope="module")
def component(get_tiny_model_directory, reader_options):
    directory, device = get_tiny_model_directory("roberta"), ComponentDevice.from_str("cpu")
    return QarrReader(directory, device=device, top_k=3, reader_options=reader_options)


def test_a_reloaded_pipeline_gives_the_readers_answers(component, reader):
    store = InMemoryDocumentStore()
    store.write_documents(DOCUMENTS)
    original = Pipeline()
    original.add_component("retriever", InMemoryBM25Retriever(store, top_k=2))
    original.add_component("reader", component)
    original.connect("retriever.documents", "reader.documents")
    pipeline = Pipeline.loads(original.dumps(), allowed_modules=["qarr.integrations.haystack"])
    assert pipeline.to_dict() == original.to_dict()

    result = pipeline.run({"query": QUERY}, include_outputs_from={"retriever"})
    expected = reader.answer(QUERY, [document.content for document in result["retriever"]["documents"]], top_k=3)
    *answers, null_answer = result["reader"]["answers"]
    assert [(item.data, item.score) for item in answers] == [(c.answer, c.confidence) for c in expected.candidates]
    assert (len(answers), null_answer.data, null_answer.score) == (3, None, expected.no_answer_probability)
    for answer in answers:
        assert answer.document.content[answer.document_offset.start : answer.document_offset.end] == answer.data
        assert ExtractedAnswer.from_dict(answer.to_dict()) == answer


def test_the_model_is_loaded_once_by_warm_up(reader, monkeypatch):
    loaded_models = []
    monkeypatch.setattr(qarr.Reader, "load", lambda model: loaded_models.append(model) or reader)
    component = QarrReader("acme/reader")
    assert loaded_models == []
    component.warm_up()
    assert loaded_models == ["acme/reader"]
    component.run(QUERY, DOCUMENTS)
    assert loaded_models == ["acme/reader"]


def test_run_options_override_the_constructors(component):
    answers = component.run(QUERY, DOCUMENTS, top_k=2, no_answer=False)["answers"]
    assert len(answers) == 2
    assert component.run(QUERY, DOCUMENTS, no_answer=False, score_threshold=answers[0].score)["answers"] == answers[:1]
    for options in ({"top_k": 0}, {"score_threshold": 50}):
        with pytest.raises(qarr.QarrError, match="must be"):
            component.run(QUERY, DOCUMENTS, **options)


def test_an_abstention_is_the_first_answer(get_tiny_model_directory):
    component = QarrReader(get_tiny_model_directory("roberta"), top_k=1, reader_options={"no_answer_threshold": 0})
    assert [answer.data is None for answer in component.run(QUERY, DOCUMENTS)["answers"]] == [True, False]


def test_documents_without_text_are_skipped(component):
    blank_documents = [Document(), Document(content=" ")]
    assert component.run(QUERY, [])["answers"] == component.run(QUERY, blank_documents)["answers"] == []
    assert component.run(QUERY, blank_documents + DOCUMENTS[:1])["answers"][0].document is DOCUMENTS[0]


def test_only_a_single_span_has_an_offset(reader, monkeypatch):
    oslo, bergen = qarr.Span("Oslo", 0, 4), qarr.Span("Bergen", 5, 11)
    candidates = [Candidate(parts, 0.3, "0") for parts in ((bergen,), (oslo, bergen), (qarr.Span("2", None, None),))]
    monkeypatch.setattr(qarr.Reader, "load", lambda _: reader)
    monkeypatch.setattr(reader, "answer", lambda *_, **__: Prediction("1", (bergen,), 0.3, candidates=candidates))
    answers = QarrReader(no_answer=False).run(QUERY, [Document(content="Oslo\fBergen", meta={"page_number": 7})])
    assert [
        (answer.data, answer.document_offset, len(answer.meta["spans"]), answer.meta.get("answer_page_number"))
        for answer in answers["answers"]
    ] == [("Bergen", ExtractedAnswer.Span(5, 11), 1, 8), ("Oslo; Bergen", None, 2, 7), ("2", None, 0, None)]
