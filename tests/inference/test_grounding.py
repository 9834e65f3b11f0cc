from dataclasses import replace
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qarr import Span
from qarr.inference.constraints import SpanConstraint
from qarr.inference.grounding import ground_answer
from qarr.inference.outputs import DecoderOutput
from qarr.models.config import PromptConfig
from qarr.models.loading import open_model
from qarr.models.targets import TargetEncoder

parametrize_model_type = pytest.mark.parametrize("model_type", ["bart", "t5"])


@cache
def load_encoder(directory, lists=False, **options):
    encoder = open_model(directory, PromptConfig(**options)).prompt_encoder
    return encoder.with_config(replace(encoder.config, lists=lists))


def build_window(encoder, text, question="What?"):
    return encoder.split_windows(encoder.build_prompt(question), encoder.tokenize_passages([text])[text])[0]


def ground_text(encoder, context, generated, question="What?", **options):
    target_encoder, window = TargetEncoder(encoder), build_window(encoder, context, question)
    return ground_answer(target_encoder, window, target_encoder.encode_answer(generated), **options)


def decode_output(encoder, generated, question="What?", context="The tide is slow."):
    """Return the answer text and `is_truncated` after the tokens of `generated`, which includes special tokens."""
    output = DecoderOutput(TargetEncoder(encoder), build_window(encoder, context, question))
    for token_id in encoder.adapter.tokenizer(generated, add_special_tokens=False).input_ids:
        output.append_token(token_id, 0.0)
        if output.is_finished:
            break
    return encoder.tokenizer.decode_ids(output.ids), output.is_truncated


@parametrize_model_type
@pytest.mark.parametrize("answer", ["Łódź", "Muñoz", "<5%", "2½ miles", "U.S.", "O'Neil's", "東京"])
def test_the_answer_is_the_passages_own_characters(get_tiny_model_directory, model_type, answer):
    text = f"It was {answer} after all."
    assert ground_text(load_encoder(get_tiny_model_directory(model_type)), text, answer) == [
        Span(answer, 7, 7 + len(answer))
    ]


@parametrize_model_type
@pytest.mark.parametrize(
    ("text", "output", "expected"),
    [
        ("The port (Trondheim) froze.", "Trondheim", "Trondheim"),
        ("The Bank of\r\n  Oslo shut.", "bank of Oslo", "Bank of\r\n  Oslo"),
        ("In St. John 's today.", "St. John's", "St. John 's"),
        ("It is 80km away.", "80", "80"),
        ("It froze in 1990,1991 and 1994.", "1991", "1991"),
    ],
)
def test_case_and_spacing_come_from_the_passage(get_tiny_model_directory, model_type, text, output, expected):
    (span,) = ground_text(load_encoder(get_tiny_model_directory(model_type)), text, output)
    assert span.text == text[span.start : span.end] == expected


@parametrize_model_type
@pytest.mark.parametrize(
    ("text", "output"),
    [
        ("It had 170 piers.", "7"),
        ("They went north.", "no"),
        ("It had 3,371 piers.", "371"),
        ("It is 620.34 km.", "620"),
    ],
)
def test_part_of_a_word_or_number_is_not_a_match(get_tiny_model_directory, model_type, text, output):
    for fuzzy in (False, True):
        assert ground_text(load_encoder(get_tiny_model_directory(model_type)), text, output, fuzzy=fuzzy) == [
            Span(output)
        ]


def test_the_occurrence_nearest_to_the_query_terms_is_selected(get_tiny_model_directory):
    text = "Oslo is cold. " + "Tides turn. " * 20 + "The treaty was signed in Oslo."
    (span,) = ground_text(load_encoder(get_tiny_model_directory("bart")), text, "Oslo", "Where was the treaty signed?")
    assert span.start == text.rindex("Oslo")


@pytest.mark.parametrize(
    "text",
    [
        "The bakery closed in 1998. The bakery opened in 1998.",
        "The mill closed in 1998 and the bakery opened in 1998.",
        "Mill: 1998\nBakery: 1998",
        "When the mill did close, it was 1998. Bakeries were\nopening in 1998.",
    ],
)
def test_the_occurrence_in_the_matching_sentence_or_clause_is_selected(get_tiny_model_directory, text):
    (span,) = ground_text(load_encoder(get_tiny_model_directory("bart")), text, "1998", "When did the bakery open?")
    assert span.start == text.rindex("1998")


@parametrize_model_type
@pytest.mark.parametrize("output", ["Rene\u0301", "Ren\u00e9"])
def test_combining_marks_stay_with_their_letter(get_tiny_model_directory, model_type, output):
    assert ground_text(load_encoder(get_tiny_model_directory(model_type)), "It was Rene\u0301 again.", output) == [
        Span("Rene\u0301", 7, 12)
    ]


@parametrize_model_type
@pytest.mark.parametrize(("output", "expected"), [(".", []), ("),", []), ("$", ["$"]), ("%", ["%"])])
def test_an_answer_contains_a_letter_digit_or_symbol(get_tiny_model_directory, model_type, output, expected):
    spans = ground_text(load_encoder(get_tiny_model_directory(model_type)), "Signs ( such as $ or % ), vary .", output)
    assert [span.text for span in spans] == expected


@pytest.mark.parametrize(("model_type", "suffix"), [("bart", ".</s>"), ("bart", ". Context: w0 w1 w2"), ("t5", "</s>")])
def test_the_default_limit_truncates_only_output_that_is_not_copying(get_tiny_model_directory, model_type, suffix):
    encoder, words = load_encoder(get_tiny_model_directory(model_type)), [f"w{index}" for index in range(50)]
    text = " ".join(words)
    assert decode_output(encoder, f" {text}{suffix}", context=text) == (text, False)
    assert decode_output(encoder, f" {' '.join(reversed(words))}{suffix}", context=text)[1]


@parametrize_model_type
@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("The Bank of the North sued the Bank of the South.", ["Bank of the North", "Bank of the South"]),
        ("They read Love; Loss and then Tides.", ["Love; Loss", "Tides"]),
        ("They read Love ; Loss and then Tides .", ["Love ; Loss", "Tides"]),
        ("They saw Oslo; Bergen; and Bodø.", ["Oslo", "Bergen"]),
    ],
)
def test_lists_including_spans_with_the_separator(get_tiny_model_directory, model_type, text, parts):
    spans = ground_text(load_encoder(get_tiny_model_directory(model_type), lists=True), text, " ; ".join(parts))
    assert [text[span.start : span.end] for span in spans] == parts


@pytest.mark.parametrize(
    ("model_type", "output", "expected"),
    [
        ("t5", "Oslo <extra_id_1> Bergen", "Oslo"),
        ("bart", " 3.5.</s>", "3.5"),
        ("bart", " 7.</s>", "7"),
        ("bart", " the port (Oslo).</s>", "the port (Oslo)"),
        ("bart", " Oslo. Context: The tide is slow.</s>", "Oslo"),
    ],
)
def test_the_templates_own_text_is_not_part_of_the_answer(get_tiny_model_directory, model_type, output, expected):
    assert decode_output(load_encoder(get_tiny_model_directory(model_type)), output) == (expected, False)


def test_max_answer_tokens_counts_the_answer_only(get_tiny_model_directory):
    encoder, question = load_encoder(get_tiny_model_directory("bart"), max_answer_tokens=3), "Where " * 60
    assert decode_output(encoder, " one two three.</s>", question) == ("one two three", False)
    assert decode_output(encoder, " one two three four.</s>", question) == ("one two three", True)


@parametrize_model_type
@pytest.mark.parametrize("lists", [False, True])
@given(text=st.text("ab Łé½.;(1日\n<\u200b\U0001f600", max_size=30).map("x".__add__), rng=st.randoms())
def test_any_sequence_of_allowed_tokens_is_a_span(get_tiny_model_directory, model_type, lists, text, rng):
    encoder = load_encoder(get_tiny_model_directory(model_type), lists=lists)
    target_encoder, window = TargetEncoder(encoder), build_window(encoder, text)
    constraint = SpanConstraint(target_encoder, window)
    for _ in range(40):
        token_id = rng.choice(constraint.get_allowed_ids())
        constraint.accept_token(token_id)
        if token_id in target_encoder.get_affixes(window.prompt.question).stop_ids:
            assert constraint.get_spans()
            assert all(span.text.strip(" .;(\n\u200b") for span in constraint.get_spans())
            break
    assert all(span.text == text[span.start : span.end] for span in constraint.get_spans())
    assert lists or len(constraint.get_spans()) <= 1
