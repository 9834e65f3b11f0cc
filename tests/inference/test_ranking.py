"""Ranking across windows, abstention and calibration, with scripted window predictions."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, log_expit

from qarr import Span, load_examples
from qarr.inference.calibration import build_prediction, fit_calibration
from qarr.inference.queries import Query, RetrievedWindow
from qarr.inference.ranking import rank_candidates
from qarr.models.calibration import DEFAULT_CALIBRATION, RAW_CALIBRATION, CandidateFeatures
from qarr.predictions import SpanCandidate, WindowPrediction
from qarr.retrieval.negatives import generate_unanswerable_examples


class ScriptedPredictor:
    def __init__(self):
        self.window_count = 0

    def predict_spans(self, windows, top_k):
        self.window_count += len(windows)
        return [window.prediction for window in windows]


def create_window(log_prior, score, null_score=-math.inf, start=0, document="a"):
    prediction = WindowPrediction((SpanCandidate((Span("Oslo", start, start + 4),), score),), null_score)
    window = SimpleNamespace(
        prediction=prediction, text="Oslo has a pier.", prompt=SimpleNamespace(question="Which town has a pier?")
    )
    return RetrievedWindow(window, document, log_prior)


def predict_answer(windows, calibration=RAW_CALIBRATION, threshold=0.5):
    query = Query("1", windows)
    [ranking] = rank_candidates([query], ScriptedPredictor(), 1)
    return build_prediction(query, ranking, calibration, threshold, can_abstain=True)


@given(
    st.lists(st.tuples(st.floats(-9, 0), st.floats(-9, 0), st.floats(-5, 5)), min_size=1, max_size=20),
    st.integers(1, 4),
)
def test_skipping_windows_gives_the_ranking_of_reading_all(rows, top_k):
    windows = [create_window(*row, start=10 * index) for index, row in enumerate(sorted(rows, reverse=True))]
    [ranking] = rank_candidates([Query("1", windows)], ScriptedPredictor(), top_k)
    expected = sorted((prior + score + log_expit(-null_score) for prior, score, null_score in rows), reverse=True)
    assert [item.score for item in ranking] == pytest.approx(expected[:top_k])


@pytest.mark.parametrize(("log_prior", "max_windows", "expected_count"), [(-5, None, 1), (0, None, 20), (0, 8, 8)])
def test_windows_are_read_only_while_they_can_win(log_prior, max_windows, expected_count):
    predictor = ScriptedPredictor()
    rank_candidates(
        [Query("1", [create_window(0, -1), *[create_window(log_prior, -1)] * 19])], predictor, 1, max_windows
    )
    assert predictor.window_count == expected_count


def test_overlaps_are_removed_within_a_document_only():
    windows = [create_window(0, -1), create_window(0, -2, start=2), create_window(0, -3, document="b")]
    [ranking] = rank_candidates([Query("1", windows)], ScriptedPredictor(), 3)
    assert [(item.source.document, item.score) for item in ranking] == [("a", -1), ("b", -3)]


def test_abstention_keeps_the_candidates_and_threshold_1_disables_it():
    windows = [create_window(0, math.log(0.8), null_score=math.log(3))]
    declined, answered = predict_answer(windows), predict_answer(windows, threshold=1)
    assert (declined.answer, declined.confidence) == ("", pytest.approx(0.75))
    assert (declined.candidates[0].answer, declined.candidates[0].confidence) == ("Oslo", pytest.approx(0.2))
    assert (answered.answer, answered.confidence) == ("Oslo", pytest.approx(0.8))


def test_more_equally_relevant_windows_make_an_answer_less_likely():
    probabilities = [
        predict_answer([create_window(0, -1, null_score=0)] * count, DEFAULT_CALIBRATION).no_answer_probability
        for count in (1, 10, 100)
    ]
    assert probabilities[0] < probabilities[1] < probabilities[2]


def test_fitting_recovers_the_weights_that_generated_the_labels():
    rng = np.random.default_rng(0)
    features = [CandidateFeatures(*row) for row in rng.normal(size=(4000, 4))]
    weights = np.array([[2, 0, 1, 0, -1], [0, 1, 0, -1, 0.5]])
    is_answerable, is_correct = rng.random((2, 4000)) < expit(weights @ np.array(features).T)
    calibration = fit_calibration(features, is_answerable, is_correct, RAW_CALIBRATION)
    assert np.array([calibration.answerable_weights, calibration.correct_weights]) == pytest.approx(weights, abs=0.2)
    assert (
        fit_calibration(features, [True] * 4000, is_correct, RAW_CALIBRATION).answerable_weights
        == RAW_CALIBRATION.answerable_weights
    )


def test_a_question_that_is_asked_of_several_passages_gives_no_unanswerable_example():
    rows = [
        {"question": "Who is the tenant?", "context": f"The tenant is {name}.", "answer": name}
        for name in ("Ada", "Bo")
    ]
    examples = load_examples(
        [*rows, {"question": "When is rent due?", "context": "Rent is due in May.", "answer": "May"}]
    )
    [negative] = generate_unanswerable_examples(examples, 1, seed=0)
    assert (negative.question, negative.answers, "May" in negative.context) == ("When is rent due?", (), False)
