"""Fingerprints: compact hashes of a passage and its questions, against which other passages are checked."""

import base64
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from qarr.text.hashing import Hashes, deduplicate_hashes, hash_ngrams, hash_text
from qarr.text.overlap import NGRAM_MARGIN, SAMPLED_MARGIN, PassageIndex

# A passage of up to this many words keeps every n-gram, since a sample of it would be too small to match.
_MAX_UNSAMPLED_WORDS = 48
_HEADER_LENGTH = 4


@dataclass(frozen=True)
class Fingerprint:
    digest: str
    word_count: int
    question_hashes: Hashes
    passage_hashes: Hashes


def hash_question(question: str) -> int:
    return int(hash_text(question)[:8], 16)


def create_fingerprints(texts: Iterable[str], questions: Iterable[tuple[str, str]] = ()) -> list[str]:
    """Return one fingerprint for each distinct text. `questions` are (text, question) pairs.

    A fingerprint is little-endian 32-bit integers in Base64: two for `hash_text`, the word count, the question count,
    the question hashes and the passage hashes.
    """
    question_hashes: dict[str, set[int]] = {text: set() for text in texts}
    for text, question in questions:
        question_hashes.setdefault(text, set()).add(hash_question(question))
    fingerprints = set()
    for text, hashes in question_hashes.items():
        hashed_text = hash_ngrams(text)
        is_sampled = hashed_text.word_count > _MAX_UNSAMPLED_WORDS
        passage_hashes = deduplicate_hashes(hashed_text.sample_hashes() if is_sampled else hashed_text.ngrams)
        values = np.array([hashed_text.word_count, len(hashes), *sorted(hashes), *passage_hashes.tolist()], "<u4")
        fingerprints.add(base64.b64encode(bytes.fromhex(hash_text(text)) + values.tobytes()).decode())
    return sorted(fingerprints)


def decode_fingerprint(encoded: str) -> Fingerprint:
    """Raise ValueError if `encoded` is malformed."""
    content = base64.b64decode(encoded, validate=True)
    values = np.frombuffer(content, "<u4")
    if len(values) < _HEADER_LENGTH or len(values) < (end_index := _HEADER_LENGTH + int(values[3])):
        raise ValueError("a fingerprint is truncated")
    return Fingerprint(content[:8].hex(), int(values[2]), values[_HEADER_LENGTH:end_index], values[end_index:])


# Every trial of a grid checks the same test passages against the same earlier stages.
@lru_cache(maxsize=8)
def match_fingerprints(fingerprints: tuple[str, ...], texts: tuple[str, ...]) -> dict[str, set[int]]:
    """Map each of `texts` that overlaps a fingerprinted passage to the hashes of the questions on those passages."""
    passages: dict[str, Fingerprint] = {}
    question_hashes: dict[str, set[int]] = defaultdict(set)
    for fingerprint in map(decode_fingerprint, fingerprints):
        passages.setdefault(fingerprint.digest, fingerprint)
        question_hashes[fingerprint.digest].update(fingerprint.question_hashes.tolist())
    stored_index = PassageIndex(
        [passage.passage_hashes for passage in passages.values()], [passage.word_count for passage in passages.values()]
    )
    copies, ngram_index, sampled_index, complete_index = _index_texts(texts)
    margins = np.where(stored_index.word_counts > _MAX_UNSAMPLED_WORDS, SAMPLED_MARGIN, NGRAM_MARGIN)
    pairs = {*ngram_index.find_matches(stored_index), *sampled_index.find_matches(stored_index, SAMPLED_MARGIN)}
    pairs.update((right, left) for left, right in stored_index.find_matches(complete_index, margins))

    digests, stored_digests = list(copies), list(passages)
    matches = {digest: set(question_hashes[digest]) for digest in digests if digest in passages}
    for index, stored_position in pairs:
        matches.setdefault(digests[index], set()).update(question_hashes[stored_digests[stored_position]])
    return {text: hashes for digest, hashes in matches.items() for text in copies[digest]}


@lru_cache(maxsize=1)
def _index_texts(texts: Sequence[str]) -> tuple[dict[str, list[str]], PassageIndex, PassageIndex, PassageIndex]:
    """Group `texts` by `hash_text`, and index the n-grams, the sampled hashes and all hashes of each group."""
    copies = defaultdict(list)
    for text in texts:
        copies[hash_text(text)].append(text)
    hashed_texts = [hash_ngrams(group[0]) for group in copies.values()]
    word_counts = [text.word_count for text in hashed_texts]
    return (
        copies,
        PassageIndex([text.ngrams for text in hashed_texts], word_counts),
        PassageIndex([text.sample_hashes() for text in hashed_texts], word_counts),
        PassageIndex([text.compute_all_hashes() for text in hashed_texts], word_counts),
    )
