import pytest
from hypothesis import given
from hypothesis import strategies as st

from qarr.text.alignment import find_text_matches
from qarr.text.boundaries import is_inside_word


@pytest.mark.parametrize(
    ("text", "context", "options", "expected_matches"),
    [
        ("art", "Art, party, art", {}, [(12, 15)]),
        ("art", "Art, party, art", {"end": 8}, [(0, 3)]),
        ("art", "party", {"start": 1, "end": 4}, []),
        ("St. John's", "St. John 's", {}, [(0, 11)]),
        ("St. John's", "St. John 's", {"spacing": "words"}, []),
        ('"cannot"', "`` can not ''", {"spacing": "ignored"}, [(0, 13)]),
        ("Mu\u00f1oz", "Mun\u0303oz", {}, [(0, 6)]),
        ("Mu\u00f1oz", "Mun\u0303oz", {"normalize_unicode": False}, []),
        (" ", "a b", {}, []),
    ],
)
def test_matching_options(text, context, options, expected_matches):
    assert find_text_matches(text, context, **options) == expected_matches


@given(st.text("aA1. ", max_size=4), st.text("aA1. ", max_size=20))
def test_matches_differ_only_in_case_and_spacing(text, context):
    for start, end in find_text_matches(text, context):
        assert context[start:end].lower().replace(" ", "") == text.lower().replace(" ", "")


@pytest.mark.parametrize(("text", "offset"), [("A3", 1), ("3rd", 1), ("東京都", 2), ("1,30", 1)])
def test_alphanumeric_option_joins_more_characters(text, offset):
    assert (is_inside_word(text, offset), is_inside_word(text, offset, alphanumeric=True)) == (False, True)
