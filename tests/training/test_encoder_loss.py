"""An encoder's loss accepts every alternative answer, and gives partial credit."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import qarr
from qarr.models.device import select_device
from qarr.models.loading import open_model
from qarr.training.collator import LossWeights
from qarr.training.features import build_features, select_negative_windows
from qarr.training.loss import EncoderTrainingModule, compute_span_f1

bounds = st.tuples(st.integers(0, 7), st.integers(0, 7)).map(sorted)


@given(bounds, st.lists(bounds, min_size=1, max_size=3))
def test_span_f1_is_the_best_f1_of_the_position_sets(span, targets):
    positions, target_sets = set(range(span[0], span[1] + 1)), [set(range(start, end + 1)) for start, end in targets]
    expected = max(2 * len(positions & target) / (len(positions) + len(target)) for target in target_sets)
    padded_targets = torch.tensor([[*targets, [-1, -1]]]).mT
    assert compute_span_f1(padded_targets, 8)[0, span[0], span[1]].item() == pytest.approx(expected)


@pytest.fixture
def compute_loss(get_tiny_model_directory, monkeypatch):
    """The loss of a model that is sure of the span `prediction`, or for None that there is no answer."""
    loader = open_model(get_tiny_model_directory("roberta"))
    module = EncoderTrainingModule(torch.nn.Identity(), None, loader.adapter, select_device("cpu", "fp32"))

    def compute_value(answers, prediction):
        row = {"question": "Where?", "context": "It is the old stone pier or the harbour wall."}
        examples = qarr.load_examples([row | {"answers": answers}, row | {"answers": prediction}])
        feature, predicted_feature = build_features(loader.prompt_encoder, examples)[0]
        logits = torch.zeros(1, 2, len(feature.window))
        logits[0, [0, 1], (predicted_feature.answer_bounds or [(0, 0)])[0]] = 15
        monkeypatch.setattr(loader.adapter, "compute_span_logits", lambda *_: logits)
        return module(module.collate_batch([feature], LossWeights(0.5))).item()

    return compute_value


def test_loss_is_zero_for_any_accepted_answer_and_lower_for_overlap(compute_loss):
    answers = ["old stone pier", "harbour wall"]
    first, second, partial, wrong, declined = (
        compute_loss(answers, prediction) for prediction in (answers[:1], answers[1:], ["stone pier"], ["or"], [])
    )
    assert (first, second, compute_loss([], [])) == pytest.approx((0, 0, 0), abs=1e-3)
    assert 1 < partial < min(wrong, declined, compute_loss([], ["It"])) / 3


def test_negative_gets_the_window_of_its_rank_among_those_without_the_answer(get_tiny_model_directory):
    encoder = open_model(get_tiny_model_directory("roberta")).prompt_encoder
    row = {"id": "a", "question": "Where?", "context": "It is in Oslo. " + "The sea is calm. " * 200}
    answerable, unanswerable = (qarr.load_examples([row | {"answers": answers}]) for answers in (["Oslo"], []))
    features = build_features(encoder, [*answerable, *unanswerable])[0]
    windows = encoder.split_windows(features[0].window.prompt, features[0].window.passage)
    for rank, expected in enumerate([windows[2], windows[1], windows[2]]):
        selected_features = select_negative_windows(features, answerable, [[windows[0], windows[2], windows[1]]], rank)
        assert [feature.window for feature in selected_features] == [windows[0], expected]
