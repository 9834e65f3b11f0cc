"""Choosing a system, its decoding and its threshold from held-out outcomes."""

import numpy as np
import pytest

from qarr import Answer, Example, Examples, Span
from qarr.experiments.labelled_set import LabelledSet
from qarr.experiments.outcomes import LENGTH_WEIGHTS, Outcome
from qarr.experiments.selection import System, predict_nested, select_system
from qarr.models.calibration import DEFAULT_CALIBRATION, CandidateFeatures

LABEL_COUNT = 32
ALL_LABELS = np.ones(LABEL_COUNT, bool)


def build_labels(unanswerable_count=0):
    answers = [()] * unanswerable_count + [(Answer((Span("a", 0, 1),)),)] * (LABEL_COUNT - unanswerable_count)
    examples = Examples(Example(str(index), "Which?", f"a {index}", item) for index, item in enumerate(answers))
    indexes = np.arange(LABEL_COUNT)
    return LabelledSet(examples, LABEL_COUNT, [], indexes, indexes % 4)


def build_system(scores, answer_log_odds=5.0):
    """`scores` broadcasts to one row for each label, and one column for each length weight."""
    scores = np.broadcast_to(scores, (LABEL_COUNT, len(LENGTH_WEIGHTS)))
    features = [CandidateFeatures(value, 0, 0, 0.5) for value in np.broadcast_to(answer_log_odds, LABEL_COUNT)]
    outcomes = [[Outcome("a", score, item) for score in row] for row, item in zip(scores, features, strict=True)]
    return System(outcomes, DEFAULT_CALIBRATION, True)


@pytest.mark.parametrize(("mean_gain", "keeps_base"), [(10, False), (0, False), (-3, False), (-15, True)])
def test_only_a_clear_loss_rejects_training(mean_gain, keeps_base):
    base, trained = build_system(50), build_system(50 + mean_gain + np.resize([30, -30], (LABEL_COUNT, 1)))
    assert (select_system(base, trained, build_labels(), ALL_LABELS).outcomes is base.outcomes) == keeps_base


@pytest.mark.parametrize(("gain", "expected_weight"), [(0.2, 0.0), (10, LENGTH_WEIGHTS[1])])
def test_length_weight_changes_only_for_a_gain_above_its_penalty(gain, expected_weight):
    system = build_system([50, 50 + gain, 50, 50, 50]).fit_decoding(build_labels(), ALL_LABELS)
    assert system.calibration.length_weight == expected_weight


def test_abstention_is_refitted_after_training_shifts_the_null_score():
    labels, is_answerable = build_labels(12), np.arange(LABEL_COUNT) >= 12
    system = build_system(90 * is_answerable[:, None], np.where(is_answerable, 11, 3))
    assert system.compute_scores(labels, ~is_answerable).tolist() == [0] * 12
    assert system.fit_decoding(labels, ALL_LABELS).compute_scores(labels, ALL_LABELS).tolist() == [100] * 12 + [90] * 20


def test_nested_scores_are_not_inflated_by_selection_among_equal_systems():
    rng, labels, nested_means, selected_means = np.random.default_rng(0), build_labels(), [], []
    for _ in range(40):
        base, trained = (build_system(100 * rng.integers(2, size=(LABEL_COUNT, len(LENGTH_WEIGHTS)))) for _ in "ab")
        nested_means.append(np.mean([answer.score for answer in predict_nested(base, trained, labels)]))
        selected_means.append(
            select_system(base, trained, labels, ALL_LABELS).compute_scores(labels, ALL_LABELS).mean()
        )
    assert np.mean(nested_means) == pytest.approx(50, abs=4)
    assert np.mean(selected_means) > 57
