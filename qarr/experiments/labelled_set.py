"""The labels of `train`: those that can be used, tokenized and split into folds that share no document."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold

from qarr.datasets.splits import group_overlapping_passages
from qarr.errors import QarrError
from qarr.examples import Example, Examples
from qarr.inference.queries import Query, build_queries
from qarr.models.history import find_overlap
from qarr.models.loading import ModelLoader
from qarr.retrieval.negatives import generate_unanswerable_examples
from qarr.text.hashing import hash_alphanumerics
from qarr.training.planning import TrainingPlan

MIN_LABEL_COUNT, MIN_ANSWER_COUNT = 8, 4
_FOLD_COUNT = 4
_SYNTHETIC_RATIO = 0.25


@dataclass(frozen=True)
class LabelledSet:
    """`examples` are the user's labels, followed by synthetic unanswerable questions if the labels have none.

    The synthetic ones are used only to fit abstention, and are never scored.
    """

    examples: Examples
    label_count: int
    queries: list[Query]
    document_indexes: NDArray[np.intp]
    fold_indexes: NDArray[np.intp]

    @cached_property
    def fold_count(self) -> int:
        return int(self.fold_indexes.max()) + 1

    @cached_property
    def is_label(self) -> NDArray[np.bool_]:
        return np.arange(len(self.examples)) < self.label_count

    @cached_property
    def is_answerable(self) -> NDArray[np.bool_]:
        return np.array([bool(example.answers) for example in self.examples])

    @cached_property
    def has_unanswerable(self) -> bool:
        return not self.is_answerable[: self.label_count].all()

    def merge_folds[T](self, folds: Sequence[Sequence[T]]) -> list[T]:
        """Return the items of `folds`, which have one for each of their examples, in the order of `examples`."""
        iterators = list(map(iter, folds))
        return [next(iterators[fold_index]) for fold_index in self.fold_indexes]


def check_labels(examples: Sequence[Example], name: str) -> None:
    """Raise QarrError unless the labelled `examples` allow cross-validation by document."""
    labels = [example for example in examples if example.answers is not None]
    answer_count = sum(bool(example.answers) for example in labels)
    if len(labels) < MIN_LABEL_COUNT:
        raise QarrError(
            f"{name} has {len(labels)} usable labels, and train needs at least {MIN_LABEL_COUNT}, because it tests on "
            "labels that it holds out of training. About 32 is a good start; `qarr serve` helps to make them."
        )
    if answer_count < MIN_ANSWER_COUNT:
        raise QarrError(
            f"{answer_count} of the {len(labels)} labels of {name} have an answer, and train needs at least "
            f"{MIN_ANSWER_COUNT}. A model trained on the others would only learn to give no answer."
        )
    if len({hash_alphanumerics(example.context) for example in labels}) == 1:
        raise QarrError(
            f"All {len(labels)} labels of {name} are from one document. train tests on documents that it holds out of "
            f"training, so label at least 2 documents, and preferably {2 * _FOLD_COUNT} or more. "
            "`qarr finetune` trains without testing."
        )


def build_labelled_set(loader: ModelLoader, examples: Examples, plan: TrainingPlan) -> LabelledSet:
    """Keep the `examples` that `plan` trains on."""
    trained_ids = set(plan.example_ids)
    labels = [example for example in examples if example.id in trained_ids]
    check_labels(labels, examples.name)
    if seen_ids := find_overlap(loader.config.history, labels).questions:
        raise QarrError(
            f"{loader.name} was already trained on {len(seen_ids)} of these labels, so testing on them would overstate "
            f"its F1. Train on all labels from its base model: --model {loader.config.base}."
        )
    document_indexes = _assign_document_indexes(labels)
    fold_indexes = np.zeros(len(labels), np.intp)
    splitter = GroupKFold(min(_FOLD_COUNT, len(set(document_indexes))))
    for fold_index, (_, indexes) in enumerate(splitter.split(labels, groups=document_indexes)):
        fold_indexes[indexes] = fold_index

    rows, source_indexes = list(labels), list(range(len(labels)))
    if plan.model_config.abstains and all(example.answers for example in labels):
        indexes_by_id = {example.id: index for index, example in enumerate(labels)}
        for fold_index in range(splitter.n_splits):
            fold = [labels[index] for index in np.flatnonzero(fold_indexes == fold_index)]
            for negative in generate_unanswerable_examples(fold, _SYNTHETIC_RATIO, plan.config.seed):
                source_indexes.append(indexes_by_id[negative.id])
                rows.append(replace(negative, id=f"{negative.id}-unanswerable"))
    queries = build_queries(loader.prompt_encoder, rows)
    return LabelledSet(
        examples.subset(rows), len(labels), queries, document_indexes[source_indexes], fold_indexes[source_indexes]
    )


def _assign_document_indexes(labels: Sequence[Example]) -> NDArray[np.intp]:
    """Passages that overlap are one document, unless that leaves too few for the folds, as with filled-in forms."""
    hashes = {context: hash_alphanumerics(context) for context in dict.fromkeys(label.context for label in labels)}
    groups = group_overlapping_passages(hashes)
    group_hashes = {item: min(group) for group in groups for item in group} if len(groups) >= _FOLD_COUNT else {}
    keys = [group_hashes.get(hashes[label.context], hashes[label.context]) for label in labels]
    return np.unique(keys, return_inverse=True)[1]
