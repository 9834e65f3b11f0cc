"""Lexical matching between a question and texts."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import regex

# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces between words, and Hangul attaches particles to them.
UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_WORD = regex.compile(rf"([{UNSPACED}]+)|([^\W{UNSPACED}]+)")  # The `\w` of `re` excludes combining marks.
_ASCII_WORD = re.compile(r"\w+")
_STEM_LENGTH = 5  # Comparing only a word's prefix lets "founded" match "founder".
K1 = 1.2
_NEIGHBORHOOD_LENGTH = 120  # Characters on each side of an answer that are compared with the question.
_MAX_SEGMENT_LENGTH = 240  # The maximum characters of a sentence or clause on each side of an answer.
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])[\"')\]”’]*\s+(?=[^\sa-z])|\n\s*\n")
_CLAUSE_BREAK = re.compile(r"[,;.!?]\s|\n|\s(?:and|but|while|whereas)\s")
_STOP_TERMS = frozenset(
    _ASCII_WORD.findall("a an the of in on at to for by is are was were do does did what which who when where why how")
)


def extract_terms(text: str) -> list[str]:
    """Return word stems, and character bigrams for unspaced scripts."""
    if text.isascii():  # A faster path with the same result.
        return [word[:_STEM_LENGTH] for word in _ASCII_WORD.findall(text.lower())]
    terms = []
    for unspaced, word in _WORD.findall(unicodedata.normalize("NFKC", text).casefold()):
        if word:
            terms.append(word[:_STEM_LENGTH])
        else:
            terms += [unspaced[index : index + 2] for index in range(max(len(unspaced) - 1, 1))]
    return terms


def count_terms(text: str) -> Counter[str]:
    return Counter(extract_terms(text))


def compute_bm25(question: str, texts: Sequence[str]) -> list[float]:
    """Score each of `texts` for `question`, without length normalization, because windows have equal sizes."""
    return score_term_counts(question, [count_terms(text) for text in texts])


def score_term_counts(question: str, term_counts: Sequence[Counter[str]]) -> list[float]:
    """`compute_bm25` for texts whose `count_terms` results are known."""
    query_terms = set(extract_terms(question))
    term_frequencies = [{term: counts[term] for term in counts if term in query_terms} for counts in term_counts]
    document_frequencies = Counter(term for frequencies in term_frequencies for term in frequencies)
    text_count = len(term_counts)
    idf = {term: math.log((text_count + 1) / (frequency + 0.5)) for term, frequency in document_frequencies.items()}
    return [
        sum(idf[term] * frequency * (K1 + 1) / (frequency + K1) for term, frequency in frequencies.items())
        for frequencies in term_frequencies
    ]


def compute_term_coverage(question: str, text: str) -> float:
    """Return the fraction of the keywords of `question` that occur in `text`."""
    keywords = set(extract_terms(question)) - _STOP_TERMS
    return _count_matches(keywords, text) / max(len(keywords), 1)


def count_nearby_terms(query_terms: set[str], text: str, start: int, end: int) -> tuple[int, ...]:
    """Return a sort key for `text[start:end]`: matches of `query_terms` in its sentence, clause and neighborhood."""
    segments = [find_segment(text, start, end, separator) for separator in (_SENTENCE_BREAK, _CLAUSE_BREAK)]
    segments.append((max(start - _NEIGHBORHOOD_LENGTH, 0), end + _NEIGHBORHOOD_LENGTH))
    return tuple(_count_matches(query_terms - _STOP_TERMS, text[slice(*segment)]) for segment in segments)


def find_segment(text: str, start: int, end: int, separator: re.Pattern[str] = _SENTENCE_BREAK) -> tuple[int, int]:
    """Return the offsets of the sentence around `text[start:end]`, or of the segment that `separator` delimits."""
    lower, upper = max(start - _MAX_SEGMENT_LENGTH, 0), end + _MAX_SEGMENT_LENGTH
    lower = max((match.end() for match in separator.finditer(text, lower, start + 1)), default=lower)
    return min(lower, start), next((match.end() for match in separator.finditer(text, end, upper)), upper)


def _count_matches(keywords: set[str], text: str) -> int:
    """Terms match on one character less than a stem, so that "open" matches "opened"."""
    prefixes = {term[: _STEM_LENGTH - 1] for term in extract_terms(text)}
    return sum(keyword[: _STEM_LENGTH - 1] in prefixes for keyword in keywords)
