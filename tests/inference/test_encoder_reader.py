"""Encoder models as readers: their inputs, span decoding, training and storage."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from tiny_models import ENCODERS, build_rows, has_same_weights
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

import qarr
from qarr.inference.queries import build_queries
from qarr.models.batching import collate_windows
from qarr.models.loading import open_model
from qarr.training import trainer
from qarr.training.config import TrainingConfig
from qarr.training.planning import plan_training

QUESTION, CONTEXT = "Where was Muñoz born?", "Ana Muñoz was born in Łódź in 1950, and moved to St. John's."
FILLER = "The tide is slow there. " * 150


def build_window(loader, context=CONTEXT, question=QUESTION):
    return build_queries(loader.prompt_encoder, [qarr.Example("1", question, context)])[0].windows[0].window


@pytest.mark.parametrize("name", ENCODERS)
def test_inputs_equal_the_tokenizers_sentence_pair(get_tiny_model_directory, name):
    loader = open_model(get_tiny_model_directory(name))
    inputs = collate_windows(loader.adapter, [build_window(loader)], torch.device("cpu"))
    expected = AutoTokenizer.from_pretrained(get_tiny_model_directory(name))(QUESTION, CONTEXT)
    assert {key: tensor[0].tolist() for key, tensor in inputs.items()} == dict(expected)
    assert loader.config.max_length == 512


@pytest.mark.parametrize("name", ENCODERS)
def test_special_tokens_in_a_passage_stay_text(get_tiny_model_directory, name):
    loader = open_model(get_tiny_model_directory(name))
    window = build_window(loader, "Use </s>, <s>, <mask>, [SEP] or [CLS] here.")
    tokenizer = loader.adapter.tokenizer
    assert not set(window.passage_ids) & set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}


@pytest.mark.parametrize("name", ENCODERS)
def test_candidates_are_ranked_disjoint_spans_of_their_documents(get_tiny_model_directory, name):
    documents = {"short": CONTEXT, "long": FILLER + CONTEXT}
    reader = qarr.Reader.load(get_tiny_model_directory(name), no_answer_threshold=1, max_answer_tokens=8)
    prediction = reader.answer(QUESTION, documents, top_k=5)
    candidates = prediction.candidates
    assert len(candidates) == 5
    assert prediction.answer == candidates[0].answer == reader.answer(QUESTION, documents).answer
    assert all(documents[item.document][item.start : item.end] == item.answer for item in candidates)
    characters = [(item.document, offset) for item in candidates for offset in range(item.start, item.end)]
    assert len(characters) == len(set(characters))
    confidences = [item.confidence for item in candidates]
    assert confidences == sorted(confidences, reverse=True)
    assert sum(confidences) <= 1 + 1e-9
    assert json.loads(json.dumps(prediction.to_dict()))["candidates"][1]["start"] == candidates[1].start


@pytest.mark.parametrize(("decoding", "expected"), [("argmax", "red"), ("expected-f1", "old stone pier")])
def test_expected_f1_prefers_a_span_that_overlaps_many_likely_ones(get_tiny_model_directory, decoding, expected):
    reader = qarr.Reader.load(get_tiny_model_directory("bert"), decoding=decoding)
    window = build_window(reader, "red boats by the big old stone pier head")
    logits = np.full((2, len(window)), -30, np.float32)
    offset = window.passage_positions.start
    logits[0, [offset, offset + 4, offset + 5, offset + 6]] = [2, 0.9, 1, 0.9]
    logits[1, [offset, offset + 6, offset + 7, offset + 8]] = [2, 0.9, 1, 0.9]
    predictor = replace(reader.predictor, max_answer_tokens=5)
    assert predictor.decode_logits(window, logits, 1).candidates[0].parts[0].text == expected


@pytest.mark.parametrize("name", [*ENCODERS, "bare-roberta"])
def test_training_fits_the_labels_and_opens_in_transformers(get_tiny_model_directory, name):
    model = qarr.finetune(
        get_tiny_model_directory(name), build_rows(6), max_steps=80, learning_rate=1e-2, dropout=False
    )
    reader = qarr.Reader.load(model, no_answer_threshold=1)
    assert [prediction.answer for prediction in reader.answer_all(build_rows(6))] == [
        row["answer"] for row in build_rows(6)
    ]
    _, report = AutoModelForQuestionAnswering.from_pretrained(model.path, output_loading_info=True)
    assert not report["missing_keys"]
    assert qarr.evaluate(model, build_rows(8))["left_out"] == 6


def test_untrained_head_is_reported_and_repeatable(get_tiny_model_directory, caplog):
    answers = [qarr.Reader.load(get_tiny_model_directory("bare-bert")).answer(QUESTION, CONTEXT) for _ in range(2)]
    assert answers[0] == answers[1]
    assert "no trained QA head" in caplog.text


def test_lora_trains_the_head_and_resumes_exactly(get_tiny_model_directory, monkeypatch):
    options = {"max_steps": 4, "lora": True, "save_every": 0}
    expected = qarr.finetune(get_tiny_model_directory("bare-roberta"), build_rows(8), out="expected", **options)
    assert expected["trainable_parameters"] == 2 * 2 * 8 * 16 + 2 * 16 + 2
    save_checkpoint = trainer.save_checkpoint

    def save_and_interrupt(*arguments):
        save_checkpoint(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer, "save_checkpoint", save_and_interrupt)
        qarr.finetune(get_tiny_model_directory("bare-roberta"), build_rows(8), out="resumed", **options)
    assert has_same_weights(
        expected, qarr.finetune(get_tiny_model_directory("bare-roberta"), build_rows(8), out="resumed", **options)
    )


def test_accumulated_micro_batches_give_the_loss_of_one_batch(get_tiny_model_directory):
    options = {"max_steps": 2, "dropout": False}
    losses = qarr.finetune(get_tiny_model_directory("bert"), build_rows(8), batch_size=4, **options)["losses"]
    assert qarr.finetune(get_tiny_model_directory("bert"), build_rows(8), batch_size=1, accumulate=4, **options)[
        "losses"
    ] == pytest.approx(losses, abs=1e-3)


def test_rows_of_an_augment_dataset_that_are_not_one_span_are_counted(get_tiny_model_directory):
    run = qarr.pretrain(get_tiny_model_directory("roberta"), qarr.augment("sample", limit=20, cloze=4), max_steps=1)
    assert run["template"] == "encoder"
    assert run["notes"]["left out: an encoder model needs an answer that is one span of its passage"]
    assert (
        qarr.fewshot(run, "sample", shots=[4], seeds=[1], limit=3, max_steps=1, control=True)["results"][0]["shots"]
        == 4
    )


def test_training_adds_windows_and_documents_that_lack_the_answer(get_tiny_model_directory):
    long_row = {"id": "long", "question": QUESTION, "context": FILLER + CONTEXT, "answer": "Łódź"}
    plan = plan_training(
        open_model(get_tiny_model_directory("bare-roberta")),
        qarr.load_examples([*build_rows(7), long_row]),
        TrainingConfig(),
        "finetune",
    )
    answers = {row["id"]: row["answer"] for row in [*build_rows(7), long_row]}
    negatives = [feature for feature in plan.features if not feature.answer_positions]
    assert len(negatives) == 3
    assert not any(answers[feature.example.id] in feature.window.text for feature in negatives)
    assert (plan.model_config.abstains, len(plan.example_ids)) == (True, 8)


def test_options_of_generative_models_are_refused(get_tiny_model_directory):
    with pytest.raises(qarr.QarrError, match="decoding must be expected-f1 or argmax"):
        qarr.Reader.load(get_tiny_model_directory("bert"), decoding="head")
    with pytest.raises(qarr.QarrError, match="head must be none"):
        qarr.finetune(get_tiny_model_directory("bert"), build_rows(2), head="qase")
