"""Aligning an answer's text to character offsets in its context."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Literal

from qarr.examples import Span
from qarr.text.boundaries import is_inside_number, is_inside_word

type CharSpan = tuple[int, int]
type Spacing = Literal["words", "tokens", "ignored"]

_WORD = re.compile(r"\w+")
_ARTICLES = frozenset({"a", "an", "the"})
_MIN_SUBWORD_LENGTH = 4
_TOKENIZED_QUOTE_PATTERNS = {'"': "(?:\"|``|'')", "“": '(?:[“"]|``)', "”": "(?:[”\"]|'')", "’": "[’']"}


def find_text_matches(
    text: str,
    context: str,
    start: int = 0,
    end: int | None = None,
    *,
    spacing: Spacing = "tokens",
    normalize_unicode: bool = True,
) -> list[CharSpan]:
    """Find the whole-word matches of `text` in `context[start:end]`, ignoring case.

    Args:
        text: The text to find.
        context: The text to search. Word boundaries are evaluated in all of it.
        start: The offset at which the search starts.
        end: The offset at which the search ends, or None for the end of `context`.
        spacing: "words" matches each run of whitespace with any other. "tokens" makes whitespace optional around
            every word and punctuation mark. "ignored" allows it anywhere, and accepts Penn Treebank quotes.
        normalize_unicode: Whether the NFC and NFD forms of `text` match too.

    Returns:
        The `(start, end)` offsets in `context` of the verbatim matches or, if there are none, of all matches.
    """
    if not text.strip():
        return []
    variants = _list_unicode_forms(text) if normalize_unicode else [text]
    pattern = re.compile("|".join(_build_pattern(variant, spacing) for variant in variants), re.IGNORECASE)
    matches = [
        match
        for match in pattern.finditer(context, start, len(context) if end is None else end)
        if not any(is_inside_word(context, offset) for offset in match.span())
    ]
    return [match.span() for match in matches if match[0] == text] or [match.span() for match in matches]


def locate_answer(text: str, context: str, start_hint: int | None = None, *, whole_words: bool = False) -> Span:
    """Return the span of a labelled `text`: at `start_hint`, else at the nearest match, else without offsets.

    Matches are tried in this order: verbatim whole words, whole words in any case and spacing, and, unless
    `whole_words`, part of a word.
    """
    stripped = text.strip()
    if start_hint is not None and start_hint >= 0:
        for start in (start_hint + len(text) - len(text.lstrip()), start_hint):
            if context.startswith(stripped, start):
                return Span(stripped, start, start + len(stripped))

    def is_whole_word(span: CharSpan) -> bool:
        return not any(is_inside_word(context, offset, alphanumeric=True) for offset in span)

    def has_whole_numbers(span: CharSpan) -> bool:
        return not any(is_inside_number(context, offset) for offset in span)

    is_caseless = stripped.lower() == stripped.upper()
    match = _select_nearest(filter(is_whole_word, _find_substrings(stripped, context)), start_hint)
    if match is None and not (whole_words and is_caseless):
        match = _select_nearest(filter(is_whole_word, _find_normalized_substrings(stripped, context)), start_hint)
    # "no" must not match in "north", but caseless scripts are often written without spaces.
    if match is None and not whole_words and (len(stripped) >= _MIN_SUBWORD_LENGTH or is_caseless):
        match = _select_nearest(filter(has_whole_numbers, _find_substrings(stripped, context)), start_hint)
    return Span(stripped) if match is None else Span(context[match[0] : match[1]], *match)


def has_same_words(text: str, other_text: str) -> bool:
    """Return whether two texts differ at most in case, articles, spacing and punctuation."""
    return text == other_text or _normalize_words(text) == _normalize_words(other_text)


def _normalize_words(text: str) -> str:
    return "".join(word for word in _WORD.findall(text.casefold()) if word not in _ARTICLES)


def _list_unicode_forms(text: str) -> list[str]:
    return list(dict.fromkeys([text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)]))


def _build_pattern(text: str, spacing: Spacing) -> str:
    if spacing == "words":
        return r"\s+".join(map(re.escape, text.split()))
    if spacing == "tokens":
        return r"\s*".join(map(re.escape, re.findall(r"\w+|\S", text)))
    return r"\s*".join(_TOKENIZED_QUOTE_PATTERNS.get(char, re.escape(char)) for char in "".join(text.split()))


def _find_substrings(text: str, context: str) -> Iterator[CharSpan]:
    start = -1
    while (start := context.find(text, start + 1)) >= 0:
        yield start, start + len(text)


def _find_normalized_substrings(text: str, context: str) -> Iterator[CharSpan]:
    lowercase_context = context.lower()
    for variant in _list_unicode_forms(text):
        # Compiling a pattern costs far more than this check, and most answers that reach it are not in the context.
        if all(word.lower() in lowercase_context for word in variant.split()):
            yield from (match.span() for match in re.finditer(_build_pattern(variant, "words"), context, re.IGNORECASE))


def _select_nearest(spans: Iterable[CharSpan], offset: int | None) -> CharSpan | None:
    if offset is None:
        return next(iter(spans), None)
    return min(spans, key=lambda span: abs(span[0] - offset), default=None)
