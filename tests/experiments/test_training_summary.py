"""The intervals and sentences with which `train` ends."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qarr import Answer, Example, Span
from qarr.evaluation.training_summary import HeldOutAnswer, compute_interval, format_summary, summarize_training

CONTEXT = "The rent is 950 dollars."


def build_answer(index, score, *, span=(12, 15), question="What is the rent?", confidence=0.1, is_declined=False):
    answers = (Answer((Span(CONTEXT[slice(*span)], *span),)),) if span else ()
    example = Example(f"q{index}", question, f"{CONTEXT} {index}", answers)
    return HeldOutAnswer(example, "dollars", score, confidence, is_declined)


def build_summary(answers, score_before=50, **values):
    before = [build_answer(index, score_before) for index in range(len(answers))]
    result = summarize_training(before, answers, range(len(answers)))
    defaults = {"weights_changed": True, "steps": 8, "notes": {}}
    return "\n".join(format_summary(result | defaults | values))


@given(st.lists(st.tuples(st.floats(0, 100), st.integers(0, 5)), min_size=6, max_size=40))
def test_interval_contains_the_mean_and_never_collapses(rows):
    scores, documents = zip(*rows, (50, 6), strict=True)
    low, high = compute_interval(scores, documents)
    assert 0 <= low < np.mean(scores) < high <= 100


@pytest.mark.parametrize("document_count", [4, 32])
def test_interval_covers_the_true_mean_when_scores_depend_on_the_document(document_count):
    rng, documents, covered_count = np.random.default_rng(0), np.arange(32) % document_count, 0
    for _ in range(500):
        scores = 100 * (rng.random(32) < rng.beta(3, 2, document_count)[documents])
        low, high = compute_interval(scores, documents)
        covered_count += low <= 60 <= high
    assert 0.87 <= covered_count / 500 <= 0.98


def test_summary_counts_abstentions_and_names_the_worst_question():
    answers = [build_answer(index, 100) for index in range(5)]
    answers += [build_answer(index, 0, question="Who pays?", is_declined=True) for index in (5, 6)]
    summary = build_summary([*answers, build_answer(7, 100, span=None, is_declined=True)])
    assert "rightly declines 1 of the 1 with no answer, and wrongly declines 2 of the 7" in summary
    assert 'worst on "Who pays?" (F1 0, 2 labels).' in summary
    assert "No label looks wrong" in summary


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"span": None, "confidence": 0.9}, 'it says no answer, and the model answers "dollars" with confidence 0.90'),
        ({"span": (5, 15)}, '"ent is 950" starts or ends inside a word'),
    ],
)
def test_summary_names_a_doubtful_label(values, expected):
    summary = build_summary([build_answer(0, 0, **values), *(build_answer(index, 100) for index in range(1, 8))])
    assert f'Check label q0, "What is the rent?": {expected}.' in summary


def test_summary_names_labels_that_were_left_out():
    summary = build_summary([build_answer(index, 60) for index in range(8)], notes={"left out: not found": ["q9"]})
    assert "Check q9, left out: not found." in summary
    assert "No label looks wrong" not in summary


@pytest.mark.parametrize(
    ("score", "expected"), [(95, "unlikely to add much"), (80, "are likely to help"), (52, "may help"), (20, "may not")]
)
def test_outlook_follows_the_measured_change(score, expected):
    assert expected in build_summary([build_answer(index, score) for index in range(16)]).splitlines()[-1]
