"""Each official script's edge cases, as tables of prediction, references and score."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qarr import Answer, Example, Examples, Span
from qarr.metrics import METRICS, score_predictions


def compute_scores(metric, *questions):
    examples = [
        Example(str(index), "Q?", "Text.", tuple(Answer(tuple(map(Span, texts))) for texts in references))
        for index, (_, references) in enumerate(questions)
    ]
    predictions = {str(index): prediction for index, (prediction, _) in enumerate(questions) if prediction is not None}
    return tuple(score_predictions(predictions, Examples(examples), metric).values.values())


@pytest.mark.parametrize("metric", ["squad", "mrqa"])
@pytest.mark.parametrize(
    ("prediction", "golds", "expected_exact", "expected_f1"),
    [
        ("The  Otters!", ["otters"], 100, 100),
        ("3-yard", ["3 yard"], 0, 0),
        ("3-yard", ["3yard"], 100, 100),
        ("“Oslo”", ["Oslo"], 0, 0),
        ("theatre", ["atre"], 0, 0),
        ("go go go", ["go"], 0, 50),
        ("the", ["a"], 100, 0),
        ("the", ["a", "Oslo"], 100, 0),
        ("Oslo Bergen", ["Rome", "Bergen Oslo"], 0, 100),
        ("12.0", ["12"], 0, 0),
    ],
)
def test_squad(metric, prediction, golds, expected_exact, expected_f1):
    assert compute_scores(metric, (prediction, [[gold] for gold in golds])) == (expected_exact, expected_f1)


@pytest.mark.parametrize(
    ("prediction", "golds", "expected"),
    [
        ("", [], 100),
        ("the", [], 100),
        ("Oslo", [], 0),
        ("", ["Oslo"], 0),
        ("", ["the", "Oslo"], 0),
        ("", ["."], 100),
        (None, [], 0),
    ],
)
def test_squad2(prediction, golds, expected):
    assert compute_scores("squad2", (prediction, [[gold] for gold in golds])) == (expected, expected)


@pytest.mark.parametrize("metric", ["drop", "quoref"])
@pytest.mark.parametrize(
    ("prediction", "references", "expected_exact", "expected_f1"),
    [
        ("12.0", [["12"]], 100, 100),
        ("1,200", [["1200"]], 100, 100),
        ("-5", [["5"]], 100, 100),
        ("1e3", [["1000"]], 100, 100),
        ("3.5.", [["3.5"]], 0, 0),
        ("3-yard", [["3 yard"]], 100, 100),
        ("3\u00a0yards", [["3 yards"]], 0, 0),
        ("8 yards", [["7 yards"]], 0, 0),
        ("7", [["7 yards"]], 0, 67),
        ("go go", [["go"]], 0, 100),
        ("the", [["a"]], 100, 100),
        (["Bergen", "Oslo"], [["Oslo", "Bergen"]], 100, 100),
        (["Oslo", "Oslo"], [["Oslo"]], 0, 50),
        ("Oslo Bergen", [["Oslo", "Bergen"]], 0, 33),
        (["x y", "x"], [["x y z", "y"]], 0, 58),
        (["Oslo"] + ["no"] * 39, [["Oslo"]], 0, 2),
        ("Oslo", [["Oslo", "Bergen"], ["Oslo"]], 100, 100),
        ("", [[" "], ["Oslo"]], 0, 0),
        ([], [["Oslo"]], 0, 0),
    ],
)
def test_drop(metric, prediction, references, expected_exact, expected_f1):
    assert compute_scores(metric, (prediction, references)) == (expected_exact, expected_f1)


@pytest.mark.parametrize(
    ("prediction", "gold", "expected_exact", "expected_overlap"),
    [
        (["the Oslo", "Oslo", "Bergen"], ["Bergen", "Oslo"], 100, 100),
        (["Oslo"], ["Oslo", "Kiev"], 200 / 3, 200 / 3),
        (["abcd"], ["bc"], 0, 200 / 3),
        (["xy"], ["xy z", "xy w"], 0, 200 / 3),
        (["St. John's"], ["St. John 's"], 0, 1400 / 17),
        ([], [], 100, 100),
        ([""], [], 0, 100),
        ([], ["Oslo"], 0, 0),
        (["Oslo"], [], 0, 0),
        (None, [], 0, 0),
    ],
)
def test_multispanqa(prediction, gold, expected_exact, expected_overlap):
    assert compute_scores("multispanqa", (prediction, [gold] if gold else [])) == pytest.approx(
        (expected_exact, expected_overlap)
    )


def test_multispanqa_is_micro_averaged_and_a_missing_prediction_counts():
    correct, missing = (["x", "y", "z"], [["x", "y", "z"]]), (None, [["w"]])
    assert compute_scores("multispanqa", correct, missing) == (75, 75)


@pytest.mark.parametrize("metric", METRICS)
@given(prediction=st.lists(st.text("a1.,- é", max_size=6), max_size=3), gold=st.text("bc2", min_size=1, max_size=6))
def test_scores_are_percentages_and_the_reference_scores_100(metric, prediction, gold):
    assert all(0 <= value <= 100 for value in compute_scores(metric, (prediction, [[gold]])))
    assert compute_scores(metric, ([gold], [[gold]])) == (100, 100)
