"""Hashes of whole texts and of word n-grams. Saved models store them, so the values must never change."""

import hashlib
import re
import unicodedata
import zlib
from dataclasses import dataclass

import numpy as np
import regex
from numpy.typing import NDArray

type Hashes = NDArray[np.uint32]

NGRAM_SIZE = 4
WINNOWING_WINDOW = 5

_UNSPACED_LETTER = (
    r"[\p{L}&&[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\N{KATAKANA-HIRAGANA "
    r"PROLONGED SOUND MARK}]]"
)
# A word is a letter of a script without spaces, a number with its sign and separators, a run of letters, or a symbol.
# A sentence boundary matches outside the group, so `findall` returns it as an empty string.
_TOKEN = regex.compile(
    rf"([a-z]++(?![^\x00-\x7f])#?|{_UNSPACED_LETTER}\p{{M}}*|(?:(?<![^\s(])-)?\d+(?:[.,:/]\d+)*"
    rf"|[[\p{{L}}\p{{M}}\p{{Nl}}\p{{No}}]--{_UNSPACED_LETTER}]+#?|[\p{{Sm}}\p{{Sc}}\p{{So}}%])"
    r"|\p{Sentence_Terminal}|\n[^\S\n]*\n",
    regex.VERSION1,
)
_INSIGNIFICANT_SPACE = re.compile(r"(?<!\d) | (?!\d)")
_NOT_A_LETTER_OR_DIGIT = re.compile(r"[\W_]+")
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class HashedText:
    """The hash of each n-gram of a text, in order, and the word index at which each sentence ends."""

    word_count: int
    ngrams: Hashes
    sentence_ends: NDArray[np.intp]

    def sample_hashes(self) -> Hashes:
        """Return the minimum hash of each `WINNOWING_WINDOW` n-grams (winnowing), and the hash of each sentence.

        Both depend only on nearby words, so the sample of an excerpt is part of the sample of its document.
        """
        sentence_hashes = self._hash_sentence_suffixes(np.append(0, self.sentence_ends[:-1]))
        if len(self.ngrams) < WINNOWING_WINDOW:
            return sentence_hashes
        windows = np.lib.stride_tricks.sliding_window_view(self.ngrams, WINNOWING_WINDOW)
        return np.append(sentence_hashes, windows.min(axis=1))

    def compute_all_hashes(self) -> Hashes:
        """Return every hash that `sample_hashes` can select from this text, or from a suffix of it."""
        return np.append(self.ngrams, self._hash_sentence_suffixes(np.arange(self.word_count)))

    def _hash_sentence_suffixes(self, start_indices: NDArray[np.intp]) -> Hashes:
        """Sum the n-gram hashes from each start index to the end of its sentence."""
        start_indices = start_indices[start_indices < len(self.ngrams)]
        end_indices = self.sentence_ends[np.searchsorted(self.sentence_ends, start_indices, "right")] - NGRAM_SIZE + 1
        prefix_sums = np.cumulative_sum(self.ngrams, dtype=np.uint32, include_initial=True)
        has_ngram = end_indices > start_indices
        return prefix_sums[end_indices[has_ngram]] - prefix_sums[start_indices[has_ngram]]


def hash_ngrams(text: str) -> HashedText:
    """Hash each run of `NGRAM_SIZE` words of `text` to 32 bits."""
    tokens = _tokenize_text(text)
    token_hashes = np.fromiter(map(zlib.crc32, map(str.encode, tokens)), np.uint64, len(tokens))
    is_word = token_hashes != 0  # The CRC of a sentence boundary, an empty string, is 0.
    word_hashes = token_hashes[is_word]
    state = np.zeros(max(len(word_hashes) - NGRAM_SIZE + 1, 0), np.uint64)
    for offset in range(NGRAM_SIZE):
        state = (state ^ (state >> 29) ^ word_hashes[offset : offset + len(state)]) * _MULTIPLIER
    sentence_ends = np.append(np.cumsum(is_word)[~is_word], len(word_hashes))
    return HashedText(len(word_hashes), (state >> 32).astype(np.uint32), sentence_ends)


def deduplicate_hashes(hashes: Hashes) -> Hashes:
    """Keep the first occurrence of each hash, in order."""
    return hashes[np.sort(np.unique(hashes, return_index=True)[1])]


def hash_text(text: str) -> str:
    """Hash `text`, ignoring case, spacing and punctuation, but not symbols, combining marks or a number's format."""
    return _compute_digest(_INSIGNIFICANT_SPACE.sub("", " ".join(filter(None, _tokenize_text(text)))))


def hash_alphanumerics(text: str) -> str:
    """Hash only the letters and digits of `text`. Histories without fingerprints and the held-out split use it."""
    return _compute_digest(_NOT_A_LETTER_OR_DIGIT.sub("", _normalize_text(text)))


def _tokenize_text(text: str) -> list[str]:
    return _TOKEN.findall(_normalize_text(text).replace("\N{MINUS SIGN}", "-"))


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _compute_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
