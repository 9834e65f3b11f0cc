import pytest
from hypothesis import given
from hypothesis import strategies as st

from qarr.datasets.typed_answers import is_same_answer, locate_typed_answer


@pytest.mark.parametrize(
    ("typed_text", "expected_text"),
    [
        ("ACME  corp", "Acme\nCorp"),
        ('the "Tenant\'s" share', "the “Tenant’s” share"),
        ("2019-2020", "2019–2020"),
        ("termination fee", "termi-\nnation fee"),
        ("office", "oﬃce"),
        ("Munoz", "Muñoz"),
        ("café", "cafe\u0301"),
        ("30 days", "30\u00a0days"),
        ('"Acme".', "Acme"),
        ("1500", "1,500.00"),
        ("1.500,00", "1,500.00"),
        ("$1,500.00 ", "$1,500"),
        ("-1204", "(1,204)"),
        ("5.00%", "5%"),
        ("0,05", "5%"),
        ("7", "007"),
        ("1.23457E+11", "123456789012"),
        ("3/14/2021", "March 14, 2021"),
        ("14-Mar-21", "14th of March, 2021"),
        ("2021-03-14 00:00:00", "14 March 2021"),
        ("14.03.2021", "2021-03-14"),
        ("Mar-21", "March 2021"),
        ("2-Jan", "1/2"),
        ("01:30:00 PM", "1:30 p.m."),
        ("07:15:00", "7:15"),
    ],
)
def test_typed_or_reformatted_answer_is_located(typed_text, expected_text):
    span = locate_typed_answer(typed_text, f"See item 42, where {expected_text} is given, and 6 June 1999.")
    assert (span.text, span.start) == (expected_text, 19)


@pytest.mark.parametrize(
    ("text", "context"),
    [
        ("3", "In 1933 it was 3.5 m."),
        ("15", "Rooms 1 5 and 9."),
        ("no", "Go north."),
        ("-5", "It is 5 m."),
        ("3/4/2021", "From March 4, 2021 to April 3, 2021."),
        ("3/4/2021", "On March 4, 2022."),
        ("...", "A b"),
    ],
)
def test_absent_or_ambiguous_answer_is_not_located(text, context):
    assert locate_typed_answer(text, context, 3).start is None


def test_stale_offset_only_breaks_ties():
    assert [locate_typed_answer("3", "30 or 3 or 3", hint).start for hint in (None, 0, 10)] == [6, 6, 11]


@pytest.mark.parametrize(
    ("cell", "text"),
    [("500", "$500"), ("March 3, 2021", "March 3"), ("04/03/2021", "03/04/2021"), ("123456789099", "123456789012")],
)
def test_edit_is_not_taken_for_reformatting(cell, text):
    assert not is_same_answer(cell, text)


@given(st.text("aB1 ,.-/:%$’ﬁ\n\u0301", max_size=6), st.text("aB1 ,.-/:%$’ﬁ\n\u0301", max_size=30))
def test_located_span_is_the_context_slice(text, context):
    span = locate_typed_answer(text, context)
    assert span.start is None or context[span.start : span.end] == span.text != ""
