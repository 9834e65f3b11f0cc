"""Joining the text fragments and structural boundaries of a marked-up document into plain text."""

import re
import unicodedata
from collections.abc import Iterable
from enum import IntEnum, auto


class Boundary(IntEnum):
    """A structural boundary. Of adjacent ones the greatest applies, so a paragraph in a cell does not split its row."""

    SPACE = auto()
    TAB = auto()
    LINE = auto()
    PARAGRAPH = auto()
    CELL = auto()
    ROW = auto()
    TABLE = auto()


type Fragment = str | Boundary

PAGE_NUMBER = re.compile(r"[-–—\[| ]*(?:[Pp]age |PAGE )?(?P<number>\d{1,5})(?: ?(?:of|OF|/) ?\d{1,5})?[^\w.%]*")
_SEPARATORS = dict(zip(Boundary, (" ", "\t", "\n", "\n\n", "\t", "\n", "\n\n"), strict=True))
_LIGATURE = re.compile("[\ufb00-\ufb06]")
# Controls, the soft hyphen, the word joiner, surrogates, the BOM, and the private-use characters of symbol fonts.
_NON_TEXT = re.compile("[\0-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u2060\ud800-\uf8ff\ufeff\ufffe\uffff]")
_HYPHEN = re.compile("[\u2010\u2011]")


def normalize_text(text: str) -> str:
    """Expand ligatures, make hyphens ASCII, remove invisible characters and collapse whitespace, without stripping."""
    text = _LIGATURE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), _NON_TEXT.sub("", text))
    return re.sub(r"\s{2,}|[^\S ]", " ", _HYPHEN.sub("-", text))


def join_fragments(fragments: Iterable[Fragment]) -> str:
    """Return the normalized text of `fragments`, with one separator in place of each run of boundaries."""
    parts: list[str] = []
    boundaries: list[Boundary] = []
    for fragment in fragments:
        if isinstance(fragment, Boundary):
            boundaries.append(fragment)
            continue
        text = normalize_text(fragment)
        if text.startswith(" "):
            boundaries.append(Boundary.SPACE)
        if text.strip():
            if boundaries.count(Boundary.LINE) > 1:
                boundaries.append(Boundary.PARAGRAPH)
            if parts and boundaries:
                parts.append(_SEPARATORS[max(boundaries)])
            parts.append(text.strip())
            boundaries = [Boundary.SPACE] if text.endswith(" ") else []
    return "".join(parts)
