"""Splits plain text into paragraph-sized contexts."""

import math
import re
from collections.abc import Iterator

MIN_CONTEXT_WORDS = 60
MAX_CONTEXT_WORDS = 180
# A longer word is a hash, encoded data or unsegmented text, on which the tokenizer's affix rules take quadratic time.
_MAX_WORD_LENGTH = 60
_MIN_WRAPPED_LINE_LENGTH = 40

_LIST_MARKER = re.compile(r"(?:[-*+•]|\d{1,3}[.)])\s+")
# A blank line, a line of punctuation such as "* * *", or a table row between "|" borders.
_SEPARATOR_LINE = re.compile(r"(?:[\W_]{3,}|\|.*\|)?")
# Every repetition is bounded, so matching takes linear time on a line of unclosed brackets.
_NON_PROSE_SUBSTITUTIONS = (
    (re.compile(r"\[TLE\][^\[\]]{0,300}\[SEP\]"), ""),  # The title of an MRQA passage.
    (re.compile(r"\[\d{1,3}\](?!\()|\[(?:TLE|DOC|PAR|SEP)\]"), ""),  # Citation numbers and MRQA markers.
    # Of two Wikipedia notes after a sentence ("[page needed][note 3]"), the first label stays. Any change to the
    # contexts of a data set changes the questions that a seed gives.
    (re.compile(r"(?<=\.)\[([^\[\]]{0,99})\]\[[^\[\]]{0,99}\]"), r"\1"),
    (re.compile(r"</?[A-Za-z][^<>]{0,300}>"), " "),  # HTML tags.
    # Backticks (MRQA's tokenized quotation marks), and zero-width, surrogate and control characters.
    (re.compile(r"[`\ufeff\u200b\ud800-\udfff\x00-\x08]"), ""),
)
_SENTENCE_FINAL_WORD = re.compile(r"(?:\w{2}|[%)\]])[\"”’']?[.!?][\"”’')]?$")
ABBREVIATIONS = frozenset(
    {"mr.", "mrs.", "ms.", "dr.", "st.", "mt.", "no.", "vs.", "jr.", "sr.", "gen.", "col.", "lt.", "capt.", "prof."}
)


def split_contexts(document: str) -> list[str]:
    """Return the prose of `document` as contexts of at most `MAX_CONTEXT_WORDS` words.

    A chunk of fewer than `MIN_CONTEXT_WORDS` words is merged with its neighbour if the result is within the maximum.
    """
    contexts: list[list[str]] = []
    for paragraph in _extract_paragraphs(document):
        for chunk in _split_paragraph(paragraph):
            previous = contexts[-1] if contexts else []
            is_short = min(len(previous), len(chunk)) < MIN_CONTEXT_WORDS
            if previous and is_short and len(previous) + len(chunk) <= MAX_CONTEXT_WORDS:
                previous.extend(chunk)
            else:
                contexts.append(chunk)
    return [" ".join(words) for words in contexts]


def _extract_paragraphs(document: str) -> Iterator[list[str]]:
    """Yield the prose words of each paragraph of `document`."""
    paragraphs = list(_join_lines(document))
    for index, text in enumerate(paragraphs):
        for pattern, replacement in _NON_PROSE_SUBSTITUTIONS:
            text = pattern.sub(replacement, text)
        words = [word for word in text.split() if len(word) <= _MAX_WORD_LENGTH]
        if not words:
            continue
        # Without a period, a heading or list item would merge with the next paragraph's first sentence.
        ends_with_parenthetical = index + 1 < len(paragraphs) and re.search(r"[^.!?]\)$", words[-1])
        if words[-1][-1].isalnum() or ends_with_parenthetical:
            words[-1] += "."
        yield words


def _join_lines(document: str) -> Iterator[str]:
    """Yield each paragraph or list item of `document` as one line, without its list marker."""
    lines: list[str] = []
    is_list_item = False
    for line in map(str.strip, [*document.lstrip("\ufeff").splitlines(), ""]):
        is_separator = _SEPARATOR_LINE.fullmatch(line)
        # After a hard-wrapped line, "12. " or "- " continues the sentence and is not a list marker.
        is_wrapped = lines and len(lines[-1]) >= _MIN_WRAPPED_LINE_LENGTH and not lines[-1].endswith(":")
        marker = _LIST_MARKER.match(line) if is_list_item or not is_wrapped else None
        if lines and (is_separator or marker):
            yield " ".join(lines)
            lines, is_list_item = [], False
        if not is_separator:
            is_list_item = is_list_item if lines else bool(marker)
            lines.append(line[marker.end() :] if marker else line)


def _split_paragraph(words: list[str]) -> Iterator[list[str]]:
    """Yield `words` in chunks of similar length, split at sentence boundaries unless a sentence exceeds the maximum."""
    start = 0
    while (remaining_count := len(words) - start) > MAX_CONTEXT_WORDS:
        chunk_count = math.ceil(remaining_count / (MAX_CONTEXT_WORDS - 30))
        target_end = start + remaining_count // chunk_count
        ends = [end for end in range(start + 1, start + MAX_CONTEXT_WORDS + 1) if _is_sentence_boundary(words, end)]
        end = min(ends, key=lambda end: abs(end - target_end), default=target_end)
        yield words[start:end]
        start = end
    yield words[start:]


def _is_sentence_boundary(words: list[str], index: int) -> bool:
    """Return whether a sentence starts at `words[index]`."""
    word, next_word = words[index - 1], words[index]
    return bool(_SENTENCE_FINAL_WORD.search(word)) and word.lower() not in ABBREVIATIONS and not next_word[0].islower()
