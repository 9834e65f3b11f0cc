"""Ranked candidates, abstention and span-head decoding of generative models."""

import pytest
from tiny_models import build_rows

import qarr

CONTEXT = "Pier 1 stands in Oslo, and pier 2 stands in Bergen. The tide is slow there."


@pytest.mark.parametrize("model_type", ["bart", "t5", "llama"])
def test_further_candidates_exclude_the_earlier_ones(get_tiny_model_directory, model_type):
    reader = qarr.Reader.load(get_tiny_model_directory(model_type), max_answer_tokens=3)
    candidates = reader.answer("Which town has pier 2?", CONTEXT, top_k=3).candidates
    assert len(candidates) == 3
    assert candidates[0].answer == reader.answer("Which town has pier 2?", CONTEXT).answer
    assert all(CONTEXT[item.start : item.end] == item.answer for item in candidates)
    offsets = [offset for item in candidates for offset in range(item.start, item.end)]
    assert len(offsets) == len(set(offsets))


@pytest.mark.parametrize("model_type", ["bart", "llama"])
def test_the_head_answers_with_lists_and_reranks(get_tiny_model_directory, model_type):
    data = [
        *build_rows(3),
        {"id": "list", "question": "Which towns?", "context": CONTEXT, "answer_spans": ["Oslo", "Bergen"]},
    ]
    model = qarr.finetune(
        get_tiny_model_directory(model_type), data, head="qase", max_steps=60, learning_rate=3e-3, dropout=False
    )
    expected = [["Oslo"], ["Bergen"], ["Port Ellen"], ["Oslo", "Bergen"]]
    assert [item.answers for item in qarr.Reader.load(model, decoding="head").answer_all(data)] == expected
    generated, reranked = (
        qarr.Reader.load(model, decoding=decoding, max_answer_tokens=3).answer("Which towns?", CONTEXT, top_k=3)
        for decoding in ("generate", "rerank")
    )
    assert {item.parts for item in reranked.candidates} == {item.parts for item in generated.candidates}
    assert reranked.candidates[-1].confidence < generated.candidates[-1].confidence


def test_head_decoding_needs_a_head(get_tiny_model_directory):
    with pytest.raises(qarr.QarrError, match="decoding must be generate for a generative model without a span head"):
        qarr.Reader.load(get_tiny_model_directory("t5"), decoding="head")
