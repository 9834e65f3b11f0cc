import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qarr.endpoints.placing import align_answer
from qarr.endpoints.response_parser import parse_response
from qarr.examples import Example, Span
from qarr.metrics.squad import normalize_answer
from qarr.templates import Template, load_template

LIST_TEMPLATE, SINGLE_TEMPLATE = load_template("qase-list"), load_template("qase")


@pytest.mark.parametrize(
    "response",
    [
        '["Oslo", "Bergen"]',
        "['Oslo', 'Bergen']",
        "[“Oslo”, “Bergen”]",
        '["Oslo", "Bergen",]',
        '["Oslo", "Bergen", ...].',
        '["Oslo", "Bergen',
        '["Oslo", "Bergen", "Oslo", "", null]',
        '```json\n[\n  "Oslo",\n  "Bergen"\n]\n```',
        'As [1] says, the towns are ["Oslo", "Bergen"]. Not ["Bodø"].',
        'In the format ["answer1", "answer2", ...]: ["Oslo", "Bergen"]',
        '<think>Is it ["Bodø"]?</think>\n["Oslo", "Bergen"]',
        '{"answers": ["Oslo", "Bergen"]}',
        '[["Oslo"], ["Bergen"]]',
        '["Oslo"],\n["Bergen"]',
        "Answer: [Oslo, Bergen]",
        "```\n[Oslo, Bergen]\n```",
        '"Oslo", "Bergen"',
        "They are:\n1. Oslo\n2. Bergen",
        "- Oslo\n- Bergen",
    ],
)
def test_list_formats_are_parsed(response):
    assert parse_response(response, LIST_TEMPLATE) == ["Oslo", "Bergen"]


@pytest.mark.parametrize(
    ("response", "expected_parts"),
    [
        ("Oslo, Norway", ["Oslo, Norway"]),
        ("Oslo [1]", ["Oslo [1]"]),
        ('"Heroes" by Bowie', ['"Heroes" by Bowie']),
        ("['St. John's', 'the Joneses', 1911]", ["St. John's", "the Joneses", "1911"]),
        ('["the "Blue" Album", "a [b], c"]', ['the "Blue" Album', "a [b], c"]),
        ("[1.50, 1,200]", ["1.50", "1,200"]),
        ('["a", 1.50]', ["a", "1.50"]),
        ("[]", []),
        ("", []),
    ],
)
def test_item_boundaries_are_detected(response, expected_parts):
    assert parse_response(response, LIST_TEMPLATE) == expected_parts


def test_single_answer_is_returned_verbatim():
    assert parse_response(' It is ["Oslo", "Bergen"].\n', SINGLE_TEMPLATE) == ['It is ["Oslo", "Bergen"].']


def test_template_separator_splits_the_response():
    template = Template("own", "{question} {context}", "{answer}", lists=True)
    assert parse_response("Oslo; Bergen", template) == ["Oslo", "Bergen"]


@given(st.lists(st.text("abŁ 1,[]'\"\\\n").map(str.strip).filter(bool), min_size=1, max_size=4, unique=True))
def test_json_and_python_lists_round_trip(items):
    for serialized in (json.dumps(items), repr(items)):
        assert parse_response(f"Here they are: {serialized} I hope that helps.", LIST_TEMPLATE) == items


@given(st.text("a1 ,.:-[]{}'\"“”\\`\n", max_size=30))
def test_parts_are_distinct_and_not_blank(response):
    parts = parse_response(response, LIST_TEMPLATE)
    assert len(set(parts)) == len(parts)
    assert all(part == part.strip() != "" for part in parts)


@pytest.mark.parametrize(
    ("text", "context", "is_tokenized", "expected_span"),
    [
        ("oslo.", "In Oslo today", False, Span("Oslo", 3, 7)),
        ('**"Oslo"**', "In Oslo today", False, Span("Oslo", 3, 7)),
        ("Oslo", "In Osloer", False, Span("Oslo")),
        ("It is Oslo", "In Oslo today", False, Span("It is Oslo")),
        ("St. John's", "At St. John 's .", False, Span("St. John's")),
        ("St. John's", "At St. John 's .", True, Span("St. John 's", 3, 14)),
        ('the "Don’t Go" tour', "the `` Do n't Go '' tour", True, Span("the `` Do n't Go '' tour", 0, 24)),
        ("Oslo", f"Oslo.{' x' * 100} The pier is in Oslo", False, Span("Oslo", 221, 225)),
    ],
)
def test_answer_is_aligned_to_the_passage(text, context, is_tokenized, expected_span):
    assert align_answer(text, Example("a", "Where is the pier?", context), is_tokenized=is_tokenized) == expected_span


@given(st.text("aAb .'*", min_size=1, max_size=5), st.text("aAb .'\n", max_size=30))
def test_alignment_has_valid_offsets_and_preserves_the_score(text, context):
    span = align_answer(text, Example("a", "Who?", context))
    assert span.start is None or context[span.start : span.end] == span.text
    assert normalize_answer(span.text) == normalize_answer(text)
