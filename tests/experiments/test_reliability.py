"""The best no-answer threshold, the calibration error, and the caveats for readers trained on SQuAD."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qarr.evaluation.caveats import build_caveats
from qarr.evaluation.evaluator import Evaluation, build_evaluation_set
from qarr.evaluation.reliability import compute_calibration_error, find_best_threshold
from qarr.examples import Answer, Example, Examples, Span
from qarr.metrics import score_predictions
from qarr.predictions import Candidate, Prediction


def build_examples(golds, **metadata):
    answers = [(Answer((Span(gold, None, None),)),) if gold else () for gold in golds]
    return Examples((Example(str(index), "Who?", "Ada Lee", item) for index, item in enumerate(answers)), **metadata)


def build_evaluation(rows, threshold=0.5, metric="squad2"):
    """Each row is (gold, best candidate, no-answer probability, confidence)."""
    examples, predictions = build_examples([row[0] for row in rows], metric=metric), []
    for example, (_, text, probability, confidence) in zip(examples, rows, strict=True):
        best = Candidate((Span(text, None, None),), confidence)
        parts = best.parts if probability <= threshold else ()
        predictions.append(Prediction(example.id, parts, confidence, None, "", False, (best,), probability))
    return Evaluation(examples, predictions, score_predictions({p.id: p.answers for p in predictions}, examples))


PROBABILITIES = [0.0, 0.2, 0.7, 1.0]
ROW = st.tuples(
    st.sampled_from(["", "Ada Lee"]), st.sampled_from(["Ada", "Bo"]), st.sampled_from(PROBABILITIES), st.just(0.5)
)


@given(st.lists(ROW, min_size=1, max_size=8), st.sampled_from(["squad2", "drop", "multispanqa"]))
def test_no_threshold_scores_above_the_best(rows, metric):
    def compute_f1(threshold):
        values = build_evaluation(rows, threshold, metric).scores.values
        return values.get("f1", values.get("overlap_f1"))

    best = find_best_threshold(build_evaluation(rows, metric=metric))
    assert best["f1"] == pytest.approx(compute_f1(best["no_answer_threshold"]))
    assert best["f1"] == pytest.approx(max(map(compute_f1, PROBABILITIES)))


def test_calibration_error_weights_each_bin_by_its_size():
    top_bin = [("Ada Lee", "Ada", 0, 1.0), ("Ada Lee", "Bo", 0, 0.9)]  # One correct: |1.9 - 1|.
    abstentions = [("", "Bo", 0.75, 0.75), ("Ada Lee", "Ada", 0.65, 0.65)]  # |0.75 - 1| and |0.65 - 0|.
    assert compute_calibration_error(build_evaluation(top_bin + abstentions)) == pytest.approx((0.9 + 0.25 + 0.65) / 4)


@pytest.mark.parametrize("name", ["dev-v2.0.json", "dev-v2.0.json.gz", "dev-v1.1.json.gz", "squad/dev.jsonl.gz"])
def test_a_reader_trained_on_squad_has_a_caveat(name):
    test_set = build_evaluation_set(build_examples(["Ada"], name=name), None, None)
    [caveat] = build_caveats("deepset/roberta-base-squad2", test_set, [{}])
    assert "trained on SQuAD, which this test set is from" in caveat
