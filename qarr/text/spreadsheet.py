"""Escaping the text of a CSV cell, so that a spreadsheet neither evaluates it nor loses its value."""

import re

import regex

from qarr.text.sanitization import INVISIBLE_MARKS

MAX_CELL_LENGTH = 32_767  # Excel's limit, in UTF-16 code units.
TRUNCATION_MARK = " [truncated]"
GENERATED_EVIDENCE = "Generated, not in the document: "  # Precedes a copy of an answer that has no offsets.
SCANNED_EVIDENCE = "Scanned pages were not searched: "  # Precedes their numbers, beside an empty answer.

_FORMULA_START = re.compile(rf"[\s{INVISIBLE_MARKS}]*[-=+@＝＋－＠]")
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
# A number, amount, date, time, Boolean or error value, which a spreadsheet would parse and then reformat.
_TYPED_VALUE = regex.compile(
    rf"(?=\D*\d)(?:[\d\s\p{{Sc}}.,:/%()+-]|(?:{_MONTH}|[ap]m?|[etz])(?!\p{{L}}))++|\s*(?:true|false|#n/a|#\S+[!?])\s*",
    regex.IGNORECASE,
)
# The typed values that a spreadsheet may reformat, but does not alter. It rounds a longer number, completes a date that
# lacks a day or a four-digit year, and in some locales reads 1.5 as a date, swaps the day and month of
# 3/4/2021, or drops the symbol of €20.
_GROUPED_INTEGER = r"[1-9]\d{0,2}(?:,\d{3}){1,2}"
_DECIMALS = r"(?:\.\d\d?)?"
_AMOUNT = rf"(?:0|[1-9]\d{{0,8}}|{_GROUPED_INTEGER}){_DECIMALS}"
_YEAR = r"(?:19|20)\d\d"
_MONTH_NAME = "(?:January|February|March|April|May|June|July|August|September|October|November|December)"
_RECOVERABLE_VALUE = re.compile(
    rf"0|[1-9]\d{{0,10}}|{_GROUPED_INTEGER}{_DECIMALS}|[$£]{_AMOUNT}|(?:0|[1-9]\d{{0,2}}){_DECIMALS}%"
    rf"|(?:{_MONTH_NAME} \d\d?,|\d\d? {_MONTH_NAME}) {_YEAR}|{_YEAR}-\d\d-\d\d",
    re.ASCII,
)
# Characters that XML or UTF-8 cannot hold, a CR outside CRLF, a BOM, and the x of text that resembles an escape.
# Escaping its underscore instead would not survive openpyxl, which deletes every "x005F_".
_UNSAFE_CHARACTER = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff\ufeff\ufffe\uffff]|\r(?!\n)|(?<=_)x(?=[0-9A-Fa-f]{4})|x(?=005F)"
)
_CHARACTER_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")


def escape_cell(text: str) -> str:
    """Escape control characters, and prefix an apostrophe if a spreadsheet would evaluate `text` or alter its value."""
    is_altered = _TYPED_VALUE.fullmatch(text) and not _RECOVERABLE_VALUE.fullmatch(text)
    needs_prefix = text.startswith("'") or _FORMULA_START.match(text) or is_altered
    return ("'" if needs_prefix else "") + escape_characters(text)


def unescape_cell(cell: str) -> str:
    """The inverse of `escape_cell`."""
    return unescape_characters(cell.removeprefix("'"))


def is_escaped_cell(cell: str) -> bool:
    """Return whether `cell` is what `escape_cell` makes of some other text."""
    text = unescape_cell(cell)
    return text != cell and escape_cell(text) == cell


def escape_characters(text: str) -> str:
    """Write each control character as `_xHHHH_`, the notation of xlsx."""
    return _UNSAFE_CHARACTER.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def unescape_characters(cell: str) -> str:
    """The inverse of `escape_characters`."""
    return _CHARACTER_ESCAPE.sub(lambda match: chr(int(match[1], 16)), cell)


def truncate_cell(text: str) -> str:
    """Return `text`, or a prefix and `TRUNCATION_MARK` if its escaped form would exceed `MAX_CELL_LENGTH`."""
    max_escape_length = len("_x0000_")
    if len(text) < MAX_CELL_LENGTH // max_escape_length:
        return text
    if len(escape_cell(text).encode("utf-16-le")) <= 2 * MAX_CELL_LENGTH:
        return text
    return text[: (MAX_CELL_LENGTH - len(TRUNCATION_MARK) - 1) // max_escape_length] + TRUNCATION_MARK
