"""Deciding whether a hyphen at the end of a line splits a word ("agree-ment") or belongs to it ("third-party")."""

import re
from collections.abc import Container
from functools import cache

_WORD = re.compile(r"[^\W\d_]+")
_HYPHENATED_PAIR = re.compile(r"\b(?=([^\W\d_]+-[^\W\d_]+))")
_OPEN_ENDING = re.compile(r"(?:[^\s-](?:--?|[–—])|\w\w/)$")  # A line may wrap after these with no space.
_DASHED_NUMBER = re.compile(r"(?<!\S)-\d+-$")
_SUSPENDED_COMPOUND_END = re.compile(r"(?:and|or|to) \w+-")  # As in "pre- and post-closing".
_MAX_WORD_LENGTH = 60


class Dehyphenator:
    """Decides by the spellings in the document's own `lines`, then by an English word list."""

    def __init__(self, lines: list[str]) -> None:
        # The parts of split words are removed, so that they do not count as words.
        text = re.sub(r"\b\w+-\n\w+", " ", "\n".join(lines).lower())
        self._spellings = {*_WORD.findall(text), *_HYPHENATED_PAIR.findall(text)}

    def end_line(self, line: str, next_line: str) -> str:
        """Return `line` with the ending that joins it to `next_line`: a space, its hyphen, or neither."""
        if not _OPEN_ENDING.search(line[-_MAX_WORD_LENGTH:]) or _DASHED_NUMBER.search(line[-_MAX_WORD_LENGTH:]):
            return line + " "
        prefix, suffix = re.search(r"[^\W\d_]+(?=-$)", line[-_MAX_WORD_LENGTH:]), _WORD.match(next_line)
        if not (prefix and suffix):
            return line
        if _SUSPENDED_COMPOUND_END.match(next_line) and not self._is_word((prefix[0] + suffix[0]).lower()):
            return line + " "
        return line[:-1] if self._is_split_word(prefix[0], suffix[0]) else line

    def _is_split_word(self, prefix: str, suffix: str) -> bool:
        has_case_change = prefix[-1].isupper() != suffix[0].isupper()
        prefix, suffix = prefix.lower(), suffix.lower()
        if f"{prefix}-{suffix}" in self._spellings:
            return False
        if prefix + suffix in self._spellings:
            return True
        if has_case_change:
            return False
        return self._is_word(prefix + suffix) or not (self._is_word(prefix) and self._is_word(suffix))

    def _is_word(self, word: str) -> bool:
        return word in self._spellings or word in _load_english_words()


@cache
def _load_english_words() -> Container[str]:
    from spellchecker import SpellChecker

    return SpellChecker().word_frequency.dictionary
