"""QarrRunnable in real LangChain chains."""

import asyncio

import pytest

pytest.importorskip("langchain_core")

from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.runnables import RunnablePassthrough
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langchain_core.vectorstores import InMemoryVectorStore

import qarr
from qarr.integrations.langchain import QarrRunnable

QUESTIONS = ["Which town has the pier?", "What is mined?"]
TEXTS = ["The pier 🌊 stands in Łódź.\r\nIt is old.", "No town has a longer pier than Oslo.", "Salt is mined here."]


def test_a_chain_after_a_retriever_gives_the_readers_answers(reader):
    retriever = InMemoryVectorStore.from_texts(TEXTS, DeterministicFakeEmbedding(size=8)).as_retriever()
    chain = {"context": retriever, "question": RunnablePassthrough()} | QarrRunnable(reader, top_k=3)
    for question, batched_result in zip(QUESTIONS, chain.batch(QUESTIONS), strict=True):
        documents = retriever.invoke(question)
        expected = reader.answer(question, [document.page_content for document in documents], top_k=3)
        for result in (chain.invoke(question), batched_result, asyncio.run(chain.ainvoke(question))):
            assert (result["answer"], result["document"]) == (expected.answer, documents[int(expected.document)])
            assert result["confidence"] == pytest.approx(expected.confidence, rel=1e-3)
            assert len(result["candidates"]) == 3
            for item in result["candidates"]:
                assert item["document"].page_content[item["start"] : item["end"]] == item["answer"]


def test_an_invalid_or_empty_input_does_not_affect_its_batch(reader):
    runnable, valid_input = QarrRunnable(reader), {"question": QUESTIONS[0], "context": TEXTS[0]}
    inputs = [valid_input | {"context": []}, valid_input | {"question": " "}, valid_input]
    empty_result, error, result = runnable.batch(inputs, return_exceptions=True)
    assert (empty_result["answer"], empty_result["document"], empty_result["no_answer_probability"]) == ("", None, 1)
    assert isinstance(error, qarr.QarrError)
    assert result == runnable.invoke(valid_input | {"context": [Document(TEXTS[0])]})
    assert runnable.batch(inputs[::2]) == [empty_result, result]
    with pytest.raises(qarr.QarrError, match="blank"):
        runnable.batch(inputs)


@pytest.mark.parametrize(
    ("value", "expected_message"),
    [
        ([Document("Oslo")], "got list. After a retriever"),
        ({"query": "Where?", "context": "Oslo"}, r"got the keys \['query', 'context'\]"),
        ({"question": "Where?", "context": [(Document("Oslo"), 0.9)]}, "context must be .* not tuple"),
        ({"question": None, "context": "Oslo"}, "question must be a string"),
    ],
)
def test_an_invalid_input_names_the_cause(reader, value, expected_message):
    with pytest.raises(qarr.QarrError, match=expected_message):
        QarrRunnable(reader).invoke(value)


def test_a_model_name_is_rejected_with_a_hint():
    with pytest.raises(qarr.QarrError, match=r"Reader\.load"):
        QarrRunnable("my-model")


def test_callbacks_receive_one_run_for_each_input(reader):
    collector = RunCollectorCallbackHandler()
    inputs = [{"question": question, "context": TEXTS} for question in QUESTIONS]
    results = QarrRunnable(reader).batch(inputs, {"callbacks": [collector]})
    assert [(run.name, run.outputs) for run in collector.traced_runs] == [("QarrRunnable", item) for item in results]
