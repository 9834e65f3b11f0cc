"""Parse a chat model's response into answer parts. Models format a list in many ways."""

import json
import re
from collections.abc import Iterator
from typing import Any

from qarr.templates import Template

# Some chat templates put <think> in the prompt, so only the closing tag is returned. Truncation removes that tag.
_REASONING_PATTERN = re.compile(r"\A(?:.*</think>|\s*<think>.*)", re.DOTALL)
_CODE_FENCE_PATTERN = re.compile(r"```(?:\w*[ \t]*\n)?(.*?)(?:```|\Z)", re.DOTALL)
_BULLET_PATTERN = re.compile(r"^[ \t]*(?:[-*•]|\d{1,2}[.)])[ \t]+(.+)$", re.MULTILINE)
# Unquoted brackets are a list only at the start or after a colon, and so not in "Oslo [1]" or "[sic]".
_UNQUOTED_LIST_PATTERN = re.compile(r"(?:^|:)\s*\[([^\[\]]*)\]\.?[ \t]*$", re.MULTILINE)
_LIST_START_PATTERN = re.compile(r"""\[(?=[\s\[]*["'“‘{])""")
_LIST_SEPARATOR_PATTERN = re.compile(r"[\s,]*")

_CLOSING_QUOTES = {'"': '"”', "'": "'’", "“": '”"', "‘": "’'"}
# A quote closes an item only if the list continues or ends there, so `'St. John's'` is one item.
_ITEM_END_LOOKAHEAD = r"""(?=\s*(?:,\s*(?:["'“‘\[\]\d…]|\.\.\.|\Z)|\]|\.?\s*\Z))"""
_QUOTED_ITEM_PATTERNS = {
    opening_quote: re.compile(rf".((?:\\.|[^\\])*?)(?:[{closing_quotes}]{_ITEM_END_LOOKAHEAD}|\\?\Z)", re.DOTALL)
    for opening_quote, closing_quotes in _CLOSING_QUOTES.items()
}
_ITEM_SEPARATOR_PATTERN = re.compile(r"(?:[\s,…]|\.\.\.)*")
_NUMBER_PATTERN = re.compile(r"-?\d+(?:\.\d+)?")
_ESCAPE_PATTERN = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5}|[nrt\\'\"])")
_PLACEHOLDER_PATTERN = re.compile(r"answer\d|\.\.\.")
_JSON_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)  # Preserves 1.50 as written.


def parse_response(response: str, template: Template) -> list[str]:
    """Return the distinct answer parts of `response`: its whole text, unless `template` requests a list."""
    text = _REASONING_PATTERN.sub("", response).strip()
    parts = _parse_list(text, template.separator) if template.lists else [text]
    return list(dict.fromkeys(part.strip() for part in parts if part.strip()))


def _parse_list(text: str, separator: str) -> list[str]:
    # A model may repeat the prompt's example before its own list.
    if lists := list(_find_quoted_lists(text)):
        return min(lists, key=lambda items: all(map(_PLACEHOLDER_PATTERN.fullmatch, items)))
    if fence_match := _CODE_FENCE_PATTERN.search(text):
        text = fence_match[1].strip()
    if list_match := _UNQUOTED_LIST_PATTERN.search(text):
        return re.split(r",(?!\d{3}(?!\d))", list_match[1])  # Not at the comma of 1,200.
    if bullets := _BULLET_PATTERN.findall(text):
        return bullets
    if text[:1] in _CLOSING_QUOTES and text.rstrip(".")[-1] in _CLOSING_QUOTES[text[0]]:
        return _scan_list_items(text, 0)[0]
    return text.split(separator.strip())


def _find_quoted_lists(text: str) -> Iterator[list[str]]:
    """Yield the items of each list that starts with a quote. Lists separated only by commas are merged."""
    items: list[str] = []
    end_offset = 0
    while list_start := _LIST_START_PATTERN.search(text, end_offset):
        if items and not _LIST_SEPARATOR_PATTERN.fullmatch(text, end_offset, list_start.start()):
            yield items
            items = []
        try:
            value, end_offset = _JSON_DECODER.raw_decode(text, list_start.start())
            items += _collect_strings(value)
        except (ValueError, RecursionError):
            scanned_items, end_offset = _scan_list_items(text, list_start.start())
            items += scanned_items
    if items:
        yield items


def _collect_strings(value: Any) -> list[str]:
    if isinstance(value, list | dict):
        return [
            text for item in (value.values() if isinstance(value, dict) else value) for text in _collect_strings(item)
        ]
    return [value] if isinstance(value, str) else []


def _scan_list_items(text: str, offset: int) -> tuple[list[str], int]:
    """Return the items and end offset of a non-JSON list (single or curly quotes, trailing comma, truncation)."""
    items, depth = [], 0
    while (offset := _ITEM_SEPARATOR_PATTERN.match(text, offset).end()) < len(text):  # type: ignore[union-attr]
        if text[offset] in "[]":
            depth += 1 if text[offset] == "[" else -1
            offset += 1
            if depth <= 0:
                break
        elif text[offset] in _QUOTED_ITEM_PATTERNS and (
            item := _QUOTED_ITEM_PATTERNS[text[offset]].match(text, offset)
        ):
            items.append(_ESCAPE_PATTERN.sub(_decode_escape, item[1]))
            offset = item.end()
        elif number_match := _NUMBER_PATTERN.match(text, offset):
            items.append(number_match[0])
            offset = number_match.end()
        else:
            break
    return items, offset


def _decode_escape(escape: re.Match[str]) -> str:
    return escape[0].encode().decode("unicode_escape")
