"""Replacing the characters that can control a terminal, reorder text or make a document invalid."""

import re
import unicodedata

_NOT_PRINTABLE_ASCII = re.compile(r"[^\t\n -~]")
# Controls, surrogates, line separators, and format characters, which include the bidirectional overrides.
_UNSAFE_CATEGORIES = {"Cc", "Cs", "Zl", "Zp", "Cf"}
# Format characters that spelling needs: ZWNJ, ZWJ, the soft hyphen, and the Arabic and Syriac prefix signs.
_SAFE_FORMAT_CHARACTERS = "\u200c\u200d\xad\u0600\u0601\u0602\u0603\u0604\u0605\u06dd\u070f"
_INVALID_IN_XML = "\ufffe\uffff"
# Thai and Khmer separate words with U+200B, and right-to-left text needs these marks. Terminals get none of them.
INVISIBLE_MARKS = "\u200b\u200e\u200f\u061c"


def sanitize_text(text: str, *, keep_marks: bool = False) -> str:
    """Replace each unsafe character with a space or U+FFFD. Tabs, newlines and the length are preserved.

    `keep_marks` preserves `INVISIBLE_MARKS`, for text that is written to a file.
    """
    kept = INVISIBLE_MARKS if keep_marks else ""
    return _NOT_PRINTABLE_ASCII.sub(lambda match: match[0] if match[0] in kept else _sanitize_character(match[0]), text)


def sanitize_line(text: str, *, keep_marks: bool = False) -> str:
    """Return the result of `sanitize_text` with a space in place of each tab and newline."""
    return sanitize_text(text, keep_marks=keep_marks).replace("\t", " ").replace("\n", " ")


def _sanitize_character(character: str) -> str:
    is_unsafe = character in _INVALID_IN_XML or unicodedata.category(character) in _UNSAFE_CATEGORIES
    if not is_unsafe or character in _SAFE_FORMAT_CHARACTERS:
        return character
    return " " if character.isspace() else "\ufffd"
