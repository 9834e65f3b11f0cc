"""The caveats that accompany scores: sampling, contamination, truncation and the training data of other models."""

from collections.abc import Mapping, Sequence
from typing import Any

from qarr.evaluation.contamination import identify_dataset
from qarr.evaluation.evaluator import EvaluationSet
from qarr.models.history import TrainingStage, list_generators
from qarr.models.registry import get_training_datasets

COUNT_CAVEATS = {
    "missing": "test questions have no prediction, and score 0.",
    "left_out": "test questions were trained on, and are left out.",
    "shared_passages": "test questions have a passage seen in training.",
    "truncated": "of the answers reached --max-answer-tokens.",
}


def build_caveats(
    base_model: str | None,
    test_set: EvaluationSet,
    records: Sequence[Mapping[str, Any]],
    history: Sequence[TrainingStage] = (),
) -> list[str]:
    """Return the caveats for the evaluation `records` of a model that `history` trained from `base_model`, if known."""
    examples = test_set.examples
    counts = {key: max(record.get(key, 0) for record in records) for key in COUNT_CAVEATS}
    dataset_name = identify_dataset(examples, test_set.source)
    sizes = len(examples), test_set.total_count
    caveats = format_caveats(
        base_model, examples.name, *sizes, counts, is_upper_bound=len(records) > 1, dataset_name=dataset_name
    )
    for generator in list_generators(history):
        subject = f"{generator}, which paraphrased training questions,"
        caveats += _describe_training_datasets(generator, subject, dataset_name)
    return caveats + describe_reader(base_model, test_set, records)


def describe_reader(base_model: str | None, test_set: EvaluationSet, records: Sequence[Mapping[str, Any]]) -> list[str]:
    """Return the caveats for disabled abstention and for an untrained QA head."""
    caveats = []
    if not test_set.has_unanswerable and any(record.get("abstention_disabled") for record in records):
        caveats.append("The test set has no unanswerable question, so declining was off (--no-answer-threshold 1).")
    if any(record.get("random_head") for record in records):
        caveats.append(f"{base_model} has no trained QA head: before training, its scores are a random head's.")
    return caveats


def format_caveats(
    base_model: str | None,
    test_name: str,
    used_count: int,
    total_count: int,
    counts: Mapping[str, int],
    *,
    is_upper_bound: bool,
    dataset_name: str | None = None,
) -> list[str]:
    """Return one sentence for each caveat that applies to scores on `used_count` of `total_count` test questions.

    `counts` may hold any key of `COUNT_CAVEATS`; `is_upper_bound` says that they are maxima over several trials.
    `dataset_name` is the public dataset that the test set is from, if known.
    """
    caveats = []
    if test_name == "sample":
        caveats.append("These results are on the bundled, model-written sample: they are no benchmark.")
    if used_count < total_count:
        caveats.append(f"Only {used_count:,} of the {total_count:,} test questions were used.")
    prefix = "Up to " if is_upper_bound else ""
    caveats += [f"{prefix}{counts[key]:,} {text}" for key, text in COUNT_CAVEATS.items() if counts.get(key)]
    return caveats + (_describe_training_datasets(base_model, base_model, dataset_name) if base_model else [])


def _describe_training_datasets(model: str, subject: str, dataset_name: str | None) -> list[str]:
    """Return the caveat for the QA datasets that `model` was trained on, if any. `subject` starts the sentence."""
    datasets = get_training_datasets(model)
    if dataset_name in datasets:
        return [f"{subject} was trained on {dataset_name}, which this test set is from: these scores are not few-shot."]
    return (
        [f"{subject} was trained on {', '.join(datasets)}: scores on such data are not few-shot."] if datasets else []
    )
