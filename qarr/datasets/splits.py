"""The training samples and test set of a few-shot grid."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

from scipy.cluster.hierarchy import DisjointSet

from qarr.datasets import find_splinter_splits, load_examples
from qarr.datasets.source_types import has_splits
from qarr.errors import MissingSplitError, QarrError
from qarr.examples import Examples
from qarr.text.hashing import hash_alphanumerics
from qarr.text.overlap import find_overlapping_pairs

SHOTS, SEEDS = (16, 32, 64, 128), (42, 43, 44, 45, 46)  # Splinter's.
_TEST_FRACTION = 0.2
_MAX_GROUP_FRACTION = 0.5  # A group of overlapping passages with a larger fraction of the questions stays in training.


@dataclass(frozen=True)
class Splits:
    name: str  # The name of the training data.
    train: Callable[[int, int], Examples]  # Returns the sample for (shots, seed).
    test: Examples
    protocol: str
    test_source: Any  # The source of the test set.

    def sample_training_sets(self, shots: Sequence[int], seeds: Sequence[int]) -> dict[tuple[int, int], Examples]:
        return {(size, seed): self.train(size, seed) for size, seed in product(shots, seeds)}


def open_splits(data: Any, test: Any, split: str | None, **options: Any) -> Splits:
    """Return the splits of `data`. No sample, and no test set, depends on which other trials are run."""
    test_examples = None if test is None else load_examples(test, default_split="dev", **options)
    if (splinter := find_splinter_splits(data)) is not None:
        source = splinter.test_file if test_examples is None else test
        test_examples = splinter.load_test_examples() if test_examples is None else test_examples
        return Splits(splinter.name, splinter.load_train_examples, test_examples, "Splinter's splits", source)
    pool = load_examples(data, split=split, **options)
    pool = pool.subset(example for example in pool if example.answers is not None)
    if test_examples is None and has_splits(
        data, **{key: options.get(key) for key in ("format", "columns", "encoding")}
    ):
        with suppress(MissingSplitError):
            test_examples = load_examples(data, default_split="dev", **options)
    protocol, holdout_description = "seeded samples", ""
    if test_examples is None:
        pool, test_examples = _hold_out_test_set(pool)
        protocol += ", with a test set held out by passage"
        holdout_description = f" beside the {len(test_examples):,} held out as a test set (--test gives another)"
    sample_examples = partial(_sample_examples, pool, holdout_description)
    return Splits(pool.name, sample_examples, test_examples, protocol, data if test is None else test)


def _sample_examples(pool: Examples, holdout_description: str, shots: int, seed: int) -> Examples:
    """Return `shots` random examples. For one `seed`, each sample is a prefix of every larger sample."""
    if shots > len(pool):
        raise QarrError(
            f"{shots} shots need {shots} labelled questions, and {pool.name} has {len(pool):,}{holdout_description}. "
            "Ask for fewer shots."
        )
    return pool.subset(random.Random(seed).sample(pool, len(pool))[:shots])


def _hold_out_test_set(examples: Examples) -> tuple[Examples, Examples]:
    passage_hashes = {context: hash_alphanumerics(context) for context in dict.fromkeys(e.context for e in examples)}
    question_counts = Counter(passage_hashes[example.context] for example in examples)
    groups = group_overlapping_passages(passage_hashes)
    if len(groups) < 2:
        raise QarrError(
            f"{examples.name} has labelled questions on {len(groups)} passages (overlapping ones count as one), and "
            "holding out a test set takes at least 2. Give a test set with --test."
        )

    def count_questions(group: set[str]) -> int:
        return sum(question_counts[passage_hash] for passage_hash in group)

    # Sorting by hash is a shuffle that is independent of the row order. The last group is never held out.
    groups.sort(key=lambda g: (len(g) > 1 and count_questions(g) > _MAX_GROUP_FRACTION * len(examples), min(g)))
    test_hashes: set[str] = set()
    test_count = 0
    for group in groups[:-1]:
        if test_count < _TEST_FRACTION * len(examples):
            test_hashes |= group
            test_count += count_questions(group)
    return (
        examples.subset(example for example in examples if passage_hashes[example.context] not in test_hashes),
        examples.subset(example for example in examples if passage_hashes[example.context] in test_hashes),
    )


def group_overlapping_passages(passage_hashes: dict[str, str]) -> list[set[str]]:
    """Return the connected components of the overlap relation, as sets of the values of `passage_hashes`."""
    hashes = list(passage_hashes.values())
    groups = DisjointSet(hashes)
    for index, other_index in find_overlapping_pairs(list(passage_hashes)):
        groups.merge(hashes[index], hashes[other_index])
    return groups.subsets()
