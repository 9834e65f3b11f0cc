"""The default reader, with its real weights."""

import logging
import shutil

import pytest
from huggingface_hub import hf_hub_download

import qarr
from qarr.models.registry import DEFAULT_READER, get_training_datasets


@pytest.fixture(scope="module")
def reader():
    return qarr.Reader.load()


@pytest.fixture(scope="module")
def examples():
    return qarr.load_examples("sample", split="dev")[::5]


def test_it_answers_among_documents(reader, examples):
    documents = [example.context for example in examples]
    answers = {example.id: reader.answer(example.question, documents).answer for example in examples}
    assert qarr.score(answers, examples)["f1"] > 70


@pytest.mark.parametrize("document_count", [1, 12])
def test_it_declines_an_unrelated_question(reader, examples, document_count):
    prediction = reader.answer("Who is the president of Peru?", [item.context for item in examples[:document_count]])
    assert (prediction.answer, prediction.document) == ("", None)
    assert prediction.no_answer_probability > 0.8


def test_an_answer_may_be_a_whole_clause(reader):
    clause = (
        "if the Licensee fails to pay any fee within thirty days of written notice, becomes insolvent, assigns this "
        "Agreement without consent, or uses the Software in breach of any applicable export control law or regulation"
    )
    context = f"The term is two years. The Licensor may terminate this Agreement {clause}. Notices must be in writing."
    assert reader.answer("Under what conditions may the Licensor terminate?", context).answer == clause


def test_loading_names_its_licence_and_training_data(get_tiny_model_directory, monkeypatch, caplog):
    monkeypatch.setattr("qarr.models.registry.DEFAULT_READER", get_tiny_model_directory("roberta"))
    with caplog.at_level(logging.WARNING):
        qarr.Reader.load()
    assert "CC BY 4.0" in caplog.text
    assert "SQuAD 2.0" in caplog.text


def test_a_local_copy_is_known_to_have_seen_squad(tmp_path):
    shutil.copy(hf_hub_download(DEFAULT_READER, "model.safetensors"), tmp_path)
    assert get_training_datasets(str(tmp_path)) == get_training_datasets(DEFAULT_READER) == ("SQuAD",)
