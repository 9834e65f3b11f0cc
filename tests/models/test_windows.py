from functools import cache

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny_models import SEQ2SEQ_MODEL_TYPES

from qarr import QarrError
from qarr.models.batching import collate_windows
from qarr.models.config import PromptConfig
from qarr.models.loading import open_model

SPECIAL_TOKEN_TEXT = "a </s> b <mask> c <extra_id_0> d {question} e <s> <pad> <unk> <extra_id_1>"


@cache
def load_encoder(directory, **options):
    return open_model(directory, PromptConfig(**options)).prompt_encoder


def build_windows(encoder, question, text):
    return encoder.split_windows(encoder.build_prompt(question), encoder.tokenize_passages([text])[text])


@pytest.mark.parametrize("model_type", SEQ2SEQ_MODEL_TYPES)
def test_users_text_never_becomes_a_special_token(get_tiny_model_directory, model_type):
    encoder = load_encoder(get_tiny_model_directory(model_type))
    tokenizer = encoder.adapter.tokenizer
    (window,) = build_windows(encoder, SPECIAL_TOKEN_TEXT, SPECIAL_TOKEN_TEXT)
    special_ids = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
    actual_ids = [token for token in window.input_ids if token in special_ids]
    assert actual_ids == [*encoder.adapter.start_ids, encoder.adapter.mask_id, tokenizer.eos_token_id]
    assert window.input_ids[-1] == tokenizer.eos_token_id


@pytest.mark.parametrize("model_type", ["bart", "t5"])
@pytest.mark.parametrize("name", ["predefined", "modified1", "modified2", "t5-native"])
def test_ordinary_text_gets_the_tokenizers_own_ids(get_tiny_model_directory, model_type, name):
    encoder = load_encoder(get_tiny_model_directory(model_type), template=name)
    question, text = "Who won in 1911?", "Dana Ruiz (born 1880) won, by 3.5 points."
    rendered = encoder.config.template.render_input(question, text)
    rendered = rendered.replace(" <mask>", "<mask>" if model_type == "bart" else " <extra_id_0>")
    assert build_windows(encoder, question, text)[0].input_ids == encoder.adapter.tokenizer(rendered).input_ids


@pytest.mark.parametrize("model_type", ["bart", "t5"])
def test_whitespace_does_not_change_the_ids(get_tiny_model_directory, model_type):
    texts = ["The pier is in Oslo.", "  The pier\r\nis   in\tOslo.\n"]
    unwrapped, wrapped = load_encoder(get_tiny_model_directory(model_type)).tokenize_passages(texts).values()
    assert unwrapped.ids == wrapped.ids


@pytest.mark.parametrize("model_type", ["bart", "t5"])
@given(words=st.lists(st.sampled_from(["tide", "Łódź", "3.5", "a,\n", "日本", "(x)"]), min_size=1, max_size=200))
@pytest.mark.parametrize("question", ["Where?", "Where " * 25])
def test_windows_cover_every_character_and_keep_the_prompt(get_tiny_model_directory, model_type, question, words):
    encoder, text = load_encoder(get_tiny_model_directory(model_type), max_length=48), " ".join(words)
    covered = set()
    for window in build_windows(encoder, question, text):
        assert len(window.input_ids) == len(window) <= 48
        assert window.input_ids.count(encoder.adapter.mask_id) == 1
        assert question.strip() in encoder.tokenizer.decode_ids(window.input_ids)
        covered.update(range(*window.char_span))
    assert all(offset in covered for offset, character in enumerate(text) if not character.isspace())


def test_a_question_that_exceeds_the_token_budget_is_rejected(get_tiny_model_directory):
    with pytest.raises(QarrError, match="takes 70 of 48 tokens"):
        load_encoder(get_tiny_model_directory("bart"), max_length=48).build_prompt("Where " * 60)


def test_led_attends_globally_to_question_and_mask_and_not_to_padding(get_tiny_model_directory):
    encoder = load_encoder(get_tiny_model_directory("led"))
    windows = [build_windows(encoder, "Who won?", text)[0] for text in ("Ann.", "Ann won it by a mile.")]
    inputs = collate_windows(encoder.adapter, windows, torch.device("cpu"))
    for ids, is_global in zip(inputs["input_ids"], inputs["global_attention_mask"], strict=True):
        global_text = encoder.adapter.tokenizer.decode(ids[is_global == 1])
        assert global_text == "<s>Question: Who won? Answer:<mask>. Context:</s>"


def test_led_fits_a_long_passage_in_one_window(get_tiny_model_directory):
    assert len(build_windows(load_encoder(get_tiny_model_directory("led")), "Who?", "tide " * 1500)) == 1


def test_led_pads_a_short_input_less_and_gives_the_same_states(get_tiny_model_directory):
    loader = open_model(get_tiny_model_directory("led"))
    model, ids = loader.load_model(torch.device("cpu")), torch.arange(10, 30).view(2, 10)
    inputs = {"input_ids": ids, "attention_mask": (ids < 27).long(), "global_attention_mask": (ids % 10 < 3).long()}
    widths = []
    model.get_encoder().layers[0].fc1.register_forward_pre_hook(lambda _, args: widths.append(args[0].shape[1]))
    actual = loader.adapter.encode_inputs(model, inputs)
    expected = model.get_encoder()(**inputs).last_hidden_state
    assert widths == [20, 32]
    torch.testing.assert_close(actual[ids < 27], expected[:, :10][ids < 27])
