"""Word and number boundaries, which constrain the start and end offsets of an answer."""

import re
import unicodedata

_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
_NUMBER_SEPARATOR = re.compile(r"(?<=\d)\.\d|(?<=\d)(?<!\d{4}),\d{3}(?!\d)")
_SYMBOLS = "%‰#&@§"  # Unicode classes these as punctuation.


def is_combining_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")


def has_content(text: str) -> bool:
    """Return whether `text` contains a letter, digit or symbol, as every answer must."""
    return any(unicodedata.category(character)[0] in "LNS" or character in _SYMBOLS for character in text)


def is_inside_word(text: str, offset: int, *, alphanumeric: bool = False) -> bool:
    """Return whether `offset` splits two letters, a number such as 3,371.5, or a combining mark from its base.

    With `alphanumeric`, a word is any run of letters and digits, so "A3" and "東京都" are one word each. The loader
    uses that option, and stored data hashes include the offsets that it finds.
    """
    if not 0 < offset < len(text):
        return False
    left, right = text[offset - 1], text[offset]
    if alphanumeric:
        return (left.isalnum() and right.isalnum()) or is_inside_number(text, offset)
    if is_combining_mark(right):
        return True
    if left.isalpha() or unicodedata.combining(left) or unicodedata.category(left) == "Mc":
        return right.isalpha() and not unicodedata.name(right, "").startswith(_UNSPACED_SCRIPTS)
    return (left.isnumeric() and right.isnumeric()) or any(_NUMBER_SEPARATOR.match(text, offset - i) for i in (1, 0))


def is_inside_number(text: str, offset: int) -> bool:
    """Return whether `offset` splits digits that are adjacent or joined by a period or comma, as in 3.5 or 1,300."""
    before, after = text[max(offset - 2, 0) : offset].rjust(2), text[offset : offset + 2].ljust(2)
    if before[1].isdigit():
        return after[0].isdigit() or (after[0] in ".," and after[1].isdigit())
    return before[0].isdigit() and before[1] in ".," and after[0].isdigit()
