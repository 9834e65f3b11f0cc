"""Locating a generated answer in its passage, so that the answer is the passage's own characters."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from qarr.examples import Span
from qarr.models.targets import TargetEncoder
from qarr.models.tokenization import PlainTokenizer
from qarr.models.windows import Window
from qarr.retrieval.bm25 import count_nearby_terms, extract_terms
from qarr.text.alignment import CharSpan, find_text_matches
from qarr.text.boundaries import has_content, is_inside_word

_MIN_SIMILARITY = 0.5
_WORD = re.compile(r"[\w\u0300-\u036f]+")

type OccurrenceScorer = Callable[[Window, list[int], list[CharSpan]], list[float]]


def ground_answer(
    encoder: TargetEncoder,
    window: Window,
    ids: list[int],
    *,
    fuzzy: bool = False,
    scorer: OccurrenceScorer | None = None,
) -> list[Span]:
    """Return the parts of the generated answer `ids`, with offsets where `window` contains them.

    Ids are matched before text because decoding loses characters: T5's vocabulary has no "Ł" or "½". `fuzzy` also
    accepts a span that shares most of a part's words. `scorer` ranks occurrences that have the same ids but different
    unknown characters, such as "≥ 5" and "≤ 5".
    """
    context, tokenizer = window.passage.text, encoder.tokenizer
    segments = _split_ids(ids, encoder.separator_ids) if encoder.config.lists else [range(len(ids))]
    parts: list[Span] = []
    while segments:
        # A span may itself contain the separator, so the longest run of segments that is in the passage is used.
        for segment_count in range(len(segments), 0, -1):
            part_ids = ids[segments[0].start : segments[segment_count - 1].stop]
            if matches := list(_match_ids(window, part_ids)):
                break
        if scorer and tokenizer.unknown_id in part_ids and len({context[start:end] for start, end in matches}) > 1:
            scores = scorer(window, part_ids, matches)
            matches = [matches[scores.index(max(scores))]]
        text = tokenizer.decode_ids(ids[segments[0].start : segments[0].stop])
        matches = matches or find_text_matches(text, context, *window.char_span)
        if matches := matches or (_match_words(tokenizer, window, text) if fuzzy else []):
            query_terms = set(extract_terms(window.prompt.question))
            start, end = max(matches, key=lambda match: count_nearby_terms(query_terms, context, *match))
            parts.append(Span(context[start:end], start, end))
        elif text:
            parts.append(Span(text))
        segments = segments[segment_count:]
    return [part for part in dict.fromkeys(parts) if has_content(part.text)]


def _split_ids(ids: list[int], separator_ids: list[int]) -> list[range]:
    ends = _find_sublist(ids, separator_ids)
    return list(map(range, [0, *(end + len(separator_ids) for end in ends)], [*ends, len(ids)]))


def _find_sublist(ids: list[int], sublist: list[int]) -> list[int]:
    starts = [index for index, id_ in enumerate(ids) if id_ == sublist[0]] if sublist else []
    return [start for start in starts if ids[start : start + len(sublist)] == sublist]


def _match_ids(window: Window, ids: list[int]) -> Iterator[CharSpan]:
    for index in _find_sublist(window.passage_ids, ids):
        start_index, end_index = window.start_index + index, window.start_index + index + len(ids)
        start, end = window.passage.get_char_span(start_index, end_index)
        if start < end and window.passage.is_boundary(start_index) and window.passage.is_boundary(end_index):
            yield start, end


def _match_words(tokenizer: PlainTokenizer, window: Window, text: str) -> list[CharSpan]:
    """Return the spans most similar to `text`, by an F1 over words weighted by length, so "of" counts for little."""
    expected = Counter(_WORD.findall(text.casefold()))
    expected_length, context = sum(map(len, expected.elements())), window.passage.text
    matches = list(_WORD.finditer(context, *window.char_span))
    # The passage's words are compared in the spelling that the vocabulary allows.
    words = [match[0] for match in matches]
    words = [
        (word if word.isascii() else tokenizer.decode_ids(tokenizer.encode_text(word))).casefold() for word in words
    ]
    similarities: dict[CharSpan, float] = {}
    for start_index in (index for index, word in enumerate(words) if word in expected):
        remaining, shared_length, length = expected.copy(), 0, 0
        for index in range(start_index, min(start_index + 3 * expected.total(), len(words))):
            length += len(words[index])
            if remaining[words[index]] > 0:
                remaining[words[index]] -= 1
                shared_length += len(words[index])
                span = matches[start_index].start(), matches[index].end()
                if not any(is_inside_word(context, offset) for offset in span):
                    similarities[span] = 2 * shared_length / (expected_length + length)
    max_similarity = max([_MIN_SIMILARITY, *similarities.values()])
    return [span for span, similarity in similarities.items() if similarity == max_similarity]
