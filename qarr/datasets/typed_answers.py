"""Locating an answer that a person typed, or a spreadsheet reformatted, in a document."""

import re
import unicodedata
from functools import cache, lru_cache

from qarr.datasets.cell_values import find_common_values, find_value_matches
from qarr.examples import Span
from qarr.text.alignment import CharSpan
from qarr.text.boundaries import is_combining_mark, is_inside_word

_PUNCTUATION = str.maketrans(dict.fromkeys('"`‘’‚‛“”„‟«»‹›′ʼ´', "'") | dict.fromkeys("‐‑‒–—―−", "-"))
_ENCLOSING_PUNCTUATION = " \"'“”‘’.,;:"


def locate_typed_answer(text: str, context: str, start_hint: int | None = None) -> Span:
    """Return the occurrence of `text` nearest to `start_hint`, or a span without offsets if there is none.

    In order, it matches verbatim, after `fold_text`, by its numeric or date value, and without enclosing punctuation.
    """
    text = text.strip()
    if start_hint is not None and context.startswith(text, start_hint):
        end = start_hint + len(text)
        if not any(is_inside_word(context, offset) for offset in (start_hint, end)):
            return Span(text, start_hint, end)
    matches = (
        find_typed_matches(text, context)
        or _find_equal_values(text, context)
        or find_typed_matches(text.strip(_ENCLOSING_PUNCTUATION), context)
    )
    if not matches:
        return Span(text)
    start, end = min(matches, key=lambda match: abs(match[0] - (start_hint or 0)))
    return Span(context[start:end], start, end)


def is_same_answer(cell: str, text: str) -> bool:
    """Return whether `cell` is `text`, apart from what typing it or saving it in a spreadsheet changes."""
    if fold_text(cell) == fold_text(text):
        return True
    if "?" in cell and re.fullmatch(re.escape(cell).replace(r"\?", r"[?\x80-\U0010ffff]"), text):
        return True  # Saving in a legacy encoding replaces each character that it lacks with "?".
    # Shortening "$500" to "500", or extending "March 3" to "March 3, 2021", is an edit.
    is_resized = find_typed_matches(cell, text) or find_typed_matches(text, cell)
    return bool(find_common_values(cell.strip(), text)) and not is_resized


def find_typed_matches(text: str, context: str) -> list[CharSpan]:
    """Return the whole-word occurrences of `text` after `fold_text`, or only the verbatim ones if there are any."""
    folded_text = fold_text(text)
    folded_context, offsets = _fold_with_offsets(context)
    matches = []
    for match in re.finditer(f"(?={re.escape(folded_text)})", folded_context) if folded_text else ():
        start, end = offsets[match.start()], offsets[match.start() + len(folded_text) - 1] + 1
        while end < len(context) and is_combining_mark(context[end]) and not _fold_character(context[end]):
            end += 1
        if not any(is_inside_word(context, offset) for offset in (start, end)):
            matches.append((start, end))

    def rank_match(match: CharSpan) -> tuple[bool, bool]:
        splits_token = any(is_inside_word(context, offset, alphanumeric=True) for offset in match)
        return splits_token, context[slice(*match)].split() != text.split()

    best_rank = min(map(rank_match, matches), default=None)
    return [match for match in matches if rank_match(match) == best_rank]


def fold_text(text: str) -> str:
    """Remove case, accents, spacing, ligatures, hyphenation and the typography of quotes and dashes."""
    return _fold_with_offsets.__wrapped__(text)[0]


@lru_cache(maxsize=8)
def _fold_with_offsets(text: str) -> tuple[str, list[int]]:
    """Return `fold_text(text)`, and the offset in `text` of each of its characters."""
    characters: list[str] = []
    offsets: list[int] = []
    for offset, character in enumerate(text):
        for folded in _fold_character(character):
            previous = characters[-1] if characters else ""
            if folded == "-" and (previous.isalpha() or previous == "-"):
                continue
            if folded.isdigit() and previous.isdigit() and text[offset - 1].isspace():  # "1 5" is not "15".
                characters.append(" ")
                offsets.append(offset - 1)
            characters.append(folded)
            offsets.append(offset)
    return "".join(characters), offsets


@cache
def _fold_character(character: str) -> str:
    folded = unicodedata.normalize("NFKD", character.translate(_PUNCTUATION)).casefold()
    return "".join(
        part
        for part in folded
        if not (part.isspace() or "\u0300" <= part <= "\u036f" or unicodedata.category(part) in ("Cc", "Cf"))
    )


def _find_equal_values(text: str, context: str) -> list[CharSpan]:
    """Return the expressions with the value of `text`, or none if two of its interpretations are in `context`."""
    matches = sorted(find_value_matches(text, context), key=lambda match: match[0])
    # "$5" is a better match than "5" for "$5.00", and "4 March 2021" is better than its part "4 March".
    ranks = [(sum(value[1] is not None for value in values), len(values)) for _, values in matches]
    best_rank = max(ranks, default=None)
    matches = [match for match, rank in zip(matches, ranks, strict=True) if rank == best_rank]
    if any(values.isdisjoint(matches[0][1]) for _, values in matches):
        return []
    return list({end: (start, end) for (start, end), _ in matches}.values())  # The shortest span with each end.
