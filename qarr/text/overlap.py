"""Finding passages that share text, with an inverted index of their n-gram hashes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from qarr.text.hashing import Hashes, deduplicate_hashes, hash_ngrams, hash_text

# A hash in more passages than this is boilerplate.
_MAX_DISTINCTIVE_FREQUENCY = 4
# The limit rises up to this for a passage without rarer hashes, such as a sliding window. It bounds the join's size.
_MAX_FREQUENCY = 32
# A partial match is this fraction of a passage's distinctive hashes, plus a margin that stock phrases don't reach.
# The consecutive fraction is lower because documents filled in from one form share many short runs.
_MIN_CONSECUTIVE_FRACTION, _MIN_TOTAL_FRACTION = 0.25, 0.8
NGRAM_MARGIN, SAMPLED_MARGIN = 8, 2


class PassageIndex:
    """The distinct hashes of some passages, sorted by hash, each with its passage's index and document frequency."""

    def __init__(self, hash_arrays: Sequence[Hashes], word_counts: Sequence[int]) -> None:
        self.word_counts = np.array(word_counts, np.int64)
        self.passage_hashes = list(map(deduplicate_hashes, hash_arrays))
        hashes = np.concatenate([np.empty(0, np.uint32), *self.passage_hashes])
        self.text_positions = np.argsort(hashes)
        self.hashes = hashes[self.text_positions]
        passage_indices = np.repeat(np.arange(len(hash_arrays)), list(map(len, self.passage_hashes)))
        self.passage_indices = passage_indices[self.text_positions]
        frequencies = np.unique(self.hashes, return_counts=True)[1]
        self.frequencies = np.repeat(frequencies, frequencies)
        self._hash_sets: dict[int, set[int]] = {}

    def find_matches(
        self, targets: "PassageIndex", margins: int | NDArray[np.int64] = NGRAM_MARGIN
    ) -> Iterator[tuple[int, int]]:
        """Yield (index, target_index) for each passage that is wholly or substantially inside a target passage."""
        passage_count, target_count = len(self.word_counts), len(targets.word_counts)
        starts = np.searchsorted(targets.hashes, self.hashes, "left")
        target_frequencies = np.searchsorted(targets.hashes, self.hashes, "right") - starts
        frequencies = target_frequencies + (0 if targets is self else self.frequencies)
        limits = np.clip(2 * self._find_minimums(frequencies), _MAX_DISTINCTIVE_FREQUENCY, _MAX_FREQUENCY)
        is_distinctive = frequencies <= limits[self.passage_indices]
        distinctive_counts = np.bincount(self.passage_indices[is_distinctive], minlength=passage_count)

        repeats = target_frequencies * is_distinctive
        positions = np.repeat(starts - np.cumsum(repeats) + repeats, repeats) + np.arange(repeats.sum())
        pair_keys = np.repeat(self.passage_indices, repeats) * target_count + targets.passage_indices[positions]
        ranks = np.zeros(len(self.hashes), np.int64)  # Text order, counting only distinctive hashes.
        ranks[self.text_positions] = is_distinctive
        ranks = np.repeat(np.cumsum(ranks)[self.text_positions], repeats)
        pair_keys, shared_counts, run_lengths = _count_shared_hashes(pair_keys, ranks)
        indices, target_indices = np.divmod(pair_keys, target_count)

        is_substantial = (run_lengths >= (_MIN_CONSECUTIVE_FRACTION * distinctive_counts + margins)[indices]) | (
            shared_counts >= np.maximum(_MIN_TOTAL_FRACTION * distinctive_counts, 2 * margins)[indices]
        )
        is_candidate = is_substantial | (shared_counts == distinctive_counts[indices])
        # A passage that occurs in many targets is boilerplate, except in a target that is mostly that passage.
        is_boilerplate = self._find_minimums(target_frequencies) > _MAX_DISTINCTIVE_FREQUENCY
        is_candidate &= ~is_boilerplate[indices] | (2 * self.word_counts[indices] > targets.word_counts[target_indices])
        for pair_index in np.flatnonzero(is_candidate):
            index, target_index = int(indices[pair_index]), int(target_indices[pair_index])
            if is_substantial[pair_index] or targets._has_hashes(target_index, self.passage_hashes[index]):
                yield index, target_index

    def _has_hashes(self, index: int, hashes: Hashes) -> bool:
        if index not in self._hash_sets:
            self._hash_sets[index] = set(self.passage_hashes[index].tolist())
        return self._hash_sets[index].issuperset(hashes.tolist())

    def _find_minimums(self, frequencies: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return each passage's minimum of `frequencies`, capped at `_MAX_FREQUENCY`."""
        minimums = np.full(len(self.word_counts), _MAX_FREQUENCY)
        np.minimum.at(minimums, self.passage_indices, frequencies)
        return minimums


def find_overlapping_pairs(texts: Sequence[str], other_texts: Sequence[str] | None = None) -> set[tuple[int, int]]:
    """Return (index, other_index) for each two texts that overlap. `other_texts` defaults to `texts`."""
    index, copies = _index_texts(texts)
    other_index, other_copies = (index, copies) if other_texts is None else _index_texts(other_texts)
    digests, other_digests = list(copies), list(other_copies)
    matches = {(digest, digest) for digest in digests if digest in other_copies}
    matches.update((digests[left], other_digests[right]) for left, right in index.find_matches(other_index))
    if other_texts is None:
        matches |= {(right, left) for left, right in matches}
    else:
        matches.update((digests[left], other_digests[right]) for right, left in other_index.find_matches(index))
    return {(left, right) for key, other_key in matches for left in copies[key] for right in other_copies[other_key]}


def _index_texts(texts: Sequence[str]) -> tuple[PassageIndex, dict[str, list[int]]]:
    """Index one copy of each text, so that copies don't count as boilerplate, and list the copies by `hash_text`."""
    copies = defaultdict(list)
    for index, text in enumerate(texts):
        copies[hash_text(text)].append(index)
    hashed_texts = [hash_ngrams(texts[indices[0]]) for indices in copies.values()]
    return PassageIndex([text.ngrams for text in hashed_texts], [text.word_count for text in hashed_texts]), copies


def _count_shared_hashes(pair_keys: NDArray[np.int64], ranks: NDArray[np.int64]) -> tuple[NDArray[np.int64], ...]:
    """Return the distinct `pair_keys`, the count of each, and each one's longest run of consecutive `ranks`."""
    order = np.lexsort((ranks, pair_keys))
    pair_keys, ranks = pair_keys[order], ranks[order]
    run_starts = np.flatnonzero(np.diff(pair_keys, prepend=-1) | (np.diff(ranks, prepend=0) != 1))
    run_lengths = np.diff(run_starts, append=len(ranks))
    distinct_keys, first_runs = np.unique(pair_keys[run_starts], return_index=True)
    return distinct_keys, np.add.reduceat(run_lengths, first_runs), np.maximum.reduceat(run_lengths, first_runs)
