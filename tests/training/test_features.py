from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_models import SEQ2SEQ_MODEL_TYPES, build_example

from qarr import Example
from qarr.models.config import PromptConfig
from qarr.models.loading import open_model
from qarr.models.targets import TargetEncoder
from qarr.training.config import TrainingConfig
from qarr.training.features import build_features
from qarr.training.sampler import sample_batches


@pytest.mark.parametrize(
    ("model_type", "objective", "expected"),
    [
        ("bart", None, "<s>Question: Where is it? Answer: Oslo.</s>"),
        ("led", None, "<s>Question: Where is it? Answer: Oslo.</s>"),
        ("t5", None, "<extra_id_0> Oslo<extra_id_1></s>"),
        ("t5", "rebuild", "Question: Where is it? Answer: Oslo .</s>"),
    ],
)
def test_each_model_type_keeps_its_objective(get_tiny_model_directory, model_type, objective, expected):
    loader = open_model(get_tiny_model_directory(model_type), PromptConfig(objective=objective))
    (feature,), _ = build_features(loader.prompt_encoder, [build_example("It is in Oslo now.", "Oslo")])
    assert loader.adapter.tokenizer.decode(feature.target_ids, clean_up_tokenization_spaces=False) == expected


def test_target_ids_are_the_passages_own(get_tiny_model_directory):
    encoder = open_model(get_tiny_model_directory("bart")).prompt_encoder
    (feature,), _ = build_features(encoder, [build_example("The port (Trondheim) froze.", "Trondheim")])
    prefix_ids = TargetEncoder(encoder).get_affixes(feature.window.prompt.question).prefix_ids
    answer_ids = feature.target_ids[len(prefix_ids) : -2]
    assert answer_ids == encoder.tokenizer.encode_text("Trondheim") != encoder.tokenizer.encode_text(" Trondheim")


@pytest.mark.parametrize("model_type", SEQ2SEQ_MODEL_TYPES)
@pytest.mark.parametrize("prefix_word_count", [0, 37, 450, 900])
def test_the_training_window_contains_the_answer(get_tiny_model_directory, model_type, prefix_word_count):
    encoder = open_model(get_tiny_model_directory(model_type), PromptConfig(max_length=64)).prompt_encoder
    text = "tide " * prefix_word_count + "Port Ellen" + " tide" * (900 - prefix_word_count)
    (feature,), _ = build_features(encoder, [build_example(text, "Port Ellen")])
    assert "Port Ellen" in text[slice(*feature.window.char_span)]
    assert len(feature.window) <= 64


def test_spans_in_different_inference_windows_get_a_window_that_contains_both(get_tiny_model_directory):
    encoder = open_model(get_tiny_model_directory("t5")).prompt_encoder
    text = "tide " * 500 + "Oslo " + "tide " * 450 + "Bergen" + " tide" * 500
    (feature,), _ = build_features(encoder, [build_example(text, ["Oslo", "Bergen"])])
    assert {"Oslo", "Bergen"} <= set(text[slice(*feature.window.char_span)].split())


def test_an_example_without_a_usable_window_is_rejected_by_id(get_tiny_model_directory):
    encoder = open_model(get_tiny_model_directory("bart"), PromptConfig(max_length=64)).prompt_encoder
    text = "Oslo " + "tide " * 300 + "Bergen"
    examples = [
        build_example(text, ["Oslo", "Bergen"]),
        build_example(text, "42"),
        Example("unlabelled", "Where?", "Oslo"),
    ]
    features, rejections = build_features(encoder, examples)
    assert not features
    assert [issue.id for issue in rejections] == [item.id for item in examples]


@given(
    lengths=st.lists(st.integers(1, 500), min_size=1, max_size=300),
    batch_size=st.integers(1, 5),
    seed=st.integers(0, 9),
)
def test_an_epoch_has_every_index_once(lengths, batch_size, seed):
    epoch = list(islice(sample_batches(lengths, batch_size, seed), -(-len(lengths) // batch_size)))
    assert sorted(index for batch in epoch for index in batch) == list(range(len(lengths)))


@pytest.mark.parametrize(
    ("options", "feature_count", "is_pretraining", "expected"),
    [
        ({}, 16, False, 32),
        ({}, 128, False, 88),
        ({}, 1001, True, 251),
        ({"max_steps": 500}, 16, True, 500),
        ({"epochs": 3, "accumulate": 2}, 16, False, 6),
        ({"epochs": 3, "max_steps": 5}, 16, False, 5),
    ],
)
def test_step_count_follows_from_the_feature_count_and_limits(options, feature_count, is_pretraining, expected):
    assert TrainingConfig(**options).compute_step_count(feature_count, is_pretraining=is_pretraining) == expected
