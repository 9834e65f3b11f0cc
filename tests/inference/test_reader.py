import math
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny_models import GENERATIVE_MODEL_TYPES, build_rows
from transformers import GenerationConfig

import qarr
from qarr import Span
from qarr.inference import generation
from qarr.inference.decoding import GreedyDecoder
from qarr.inference.outputs import DecoderOutput
from qarr.inference.queries import Query, RetrievedWindow, build_queries
from qarr.inference.ranking import rank_candidates
from qarr.models.batching import collate_windows
from qarr.models.targets import TargetEncoder
from qarr.predictions import SpanCandidate, WindowPrediction


@pytest.mark.parametrize("model_type", GENERATIVE_MODEL_TYPES)
def test_batched_answers_equal_single_ones_in_input_order(get_tiny_model_directory, model_type):
    reader, data = (
        qarr.Reader.load(get_tiny_model_directory(model_type), max_answer_tokens=6, precision="fp32"),
        build_rows(7),
    )
    batched = list(reader.answer_all(data))
    assert [prediction.id for prediction in batched] == [row["id"] for row in data]
    for row, prediction in zip(data, batched, strict=True):
        single = reader.answer(row["question"], row["context"])
        assert (single.generated, single.spans) == (prediction.generated, prediction.spans)
        assert math.log(single.confidence) == pytest.approx(math.log(prediction.confidence), abs=1e-3)
        assert [row["context"][span.start : span.end] for span in prediction.spans] == [prediction.answer]


@pytest.mark.parametrize("model_type", GENERATIVE_MODEL_TYPES)
def test_decoding_equals_transformers_greedy_generation(get_tiny_model_directory, model_type):
    reader = qarr.Reader.load(get_tiny_model_directory(model_type), max_answer_tokens=6, device="cpu", precision="fp32")
    model, encoder = reader.model, reader.prompt_encoder
    decoder = GreedyDecoder(model, TargetEncoder(encoder), reader.device_config)
    window = build_queries(encoder, qarr.load_examples(build_rows(1)))[0].windows[0].window
    affixes = decoder.target_encoder.get_affixes(window.prompt.question)
    prefix_ids = encoder.adapter.get_decoder_prompt(window.input_ids) + affixes.prefix_ids
    model.generation_config = GenerationConfig(max_new_tokens=6, decoder_start_token_id=prefix_ids[0])
    with torch.inference_mode():
        (output,) = decoder.decode_batch(decoder.encode_windows([window]))
        inputs = collate_windows(encoder.adapter, [window], model.device)
        inputs["decoder_input_ids" if model.config.is_encoder_decoder else "input_ids"] = torch.tensor([prefix_ids])
        expected = model.generate(**inputs)[0, len(prefix_ids) :]
    assert output.ids == expected.tolist()[: len(output.ids)] != []


@pytest.mark.parametrize("model_type", ["bart", "t5"])
def test_deferring_rows_to_a_later_batch_changes_no_answer(get_tiny_model_directory, model_type, monkeypatch):
    data = build_rows(12)
    for index, row in enumerate(data):
        row["question"] += " Why?" * (index % 4)
        row["context"] += " tide" * index
    initialize_output, decode_batch, resumed_outputs = DecoderOutput.__init__, GreedyDecoder.decode_batch, []

    def initialize_with_budget(self, target_encoder, window):
        """A random model generates no stop token, so the token budget is what varies the output length."""
        with patch.object(target_encoder, "get_answer_token_budget") as get_budget:
            get_budget.return_value = 2 + 2 * window.prompt.question.count("Why")
            initialize_output(self, target_encoder, window)

    def record_resumed_outputs(*args, outputs=(), **options):
        resumed_outputs.extend(outputs)
        return decode_batch(*args, outputs=outputs, **options)

    def load_reader():
        return qarr.Reader.load(get_tiny_model_directory(model_type), precision="fp32", device="cpu")

    monkeypatch.setattr(DecoderOutput, "__init__", initialize_with_budget)
    monkeypatch.setattr(GreedyDecoder, "decode_batch", record_resumed_outputs)
    reader = load_reader()
    single_batch_predictions = list(reader.answer_all(data))
    assert not resumed_outputs

    queries = build_queries(reader.prompt_encoder, qarr.load_examples(data))
    monkeypatch.setitem(generation._BATCH_TOKENS, "cpu", 4 * max(len(query.windows[0].window) for query in queries))
    monkeypatch.setattr(generation, "_ROWS_PER_DEFERRED_ROW", 2)
    for expected, actual in zip(single_batch_predictions, load_reader().answer_all(data), strict=True):
        assert (actual.id, actual.generated, actual.spans) == (expected.id, expected.generated, expected.spans)
        assert math.log(actual.confidence) == pytest.approx(math.log(expected.confidence), abs=1e-3)
    assert len(resumed_outputs) > 1


def test_folded_attention_changes_no_answer(get_tiny_model_directory):
    data = build_rows(5)
    data[2]["context"] += "tide " * 30
    reader = qarr.Reader.load(get_tiny_model_directory("t5"), max_answer_tokens=6, precision="fp32", device="cpu")
    unfolded = list(reader.answer_all(data))
    reader.prompt_encoder.adapter.prepare_quantization(reader.model)
    for before, after in zip(unfolded, reader.answer_all(data), strict=True):
        assert (before.generated, before.spans) == (after.generated, after.spans)
        assert math.log(before.confidence) == pytest.approx(math.log(after.confidence), abs=1e-3)


def test_three_passages_with_a_long_middle_one_give_three_answers_in_order(get_tiny_model_directory):
    data = build_rows(3)
    data[1]["context"] += "tide " * 120
    reader = qarr.Reader.load(get_tiny_model_directory("bart"), max_length=64, max_answer_tokens=4)
    assert len(build_queries(reader.prompt_encoder, qarr.load_examples(data))[1].windows) >= 5
    assert [prediction.id for prediction in reader.answer_all(data)] == ["q0", "q1", "q2"]


def test_a_drop_question_with_a_blank_answer_is_answered_too(get_tiny_model_directory):
    pairs = [
        {"query_id": id_, "question": "How many?", "answer": {"number": number}}
        for id_, number in (("a", ""), ("b", "2"))
    ]
    answers = qarr.Reader.load(get_tiny_model_directory("t5"), max_answer_tokens=2).answer_all(
        {"p": {"passage": "Two.", "qa_pairs": pairs}}
    )
    assert [prediction.id for prediction in answers] == ["a", "b"]


def test_free_answers_are_returned_as_ungrounded(get_tiny_model_directory):
    prediction = qarr.Reader.load(get_tiny_model_directory("bart"), grounding="free", max_answer_tokens=4).answer(
        "Where?", "In Oslo."
    )
    assert prediction.answer == prediction.generated != ""
    assert (prediction.grounded, prediction.spans, prediction.truncated) == (False, [], True)


@pytest.mark.parametrize(("question", "context"), [(" ", "Oslo"), ("Where?", " \n"), ("Where?", []), ("Where?", b"x")])
def test_a_blank_question_or_invalid_context_is_an_error(get_tiny_model_directory, question, context):
    with pytest.raises(qarr.QarrError):
        qarr.Reader.load(get_tiny_model_directory("t5")).answer(question, context)


@given(st.lists(st.tuples(st.floats(-9, 0), st.floats(-9, 0), st.booleans()), min_size=1, max_size=20))
def test_skipping_windows_never_changes_the_best_score(windows):
    windows = sorted(windows, reverse=True)  # Each is (log_prior, log_probability, has_answer).
    query = Query("q", [RetrievedWindow(index, str(index), prior) for index, (prior, _, _) in enumerate(windows)])
    candidates = [SpanCandidate((Span("x"),) * has_answer, score) for _, score, has_answer in windows]

    def predict_spans(indexes, top_k):
        return [WindowPrediction((candidates[index],)) for index in indexes]

    (ranking,) = rank_candidates([query], SimpleNamespace(predict_spans=predict_spans), 1)
    scores = [prior + log_probability for prior, log_probability, has_answer in windows if has_answer]
    assert [item.score for item in ranking] == sorted(scores, reverse=True)[:1]
