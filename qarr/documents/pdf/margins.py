"""Separating page numbers, running headers and footers, and footnotes from the body of each page."""

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from statistics import median

from qarr.documents.fragments import PAGE_NUMBER
from qarr.documents.pdf.lines import Line
from qarr.documents.pdf.pages import Page
from qarr.documents.pdf.reflow import compute_line_gap, is_sentence_end, is_separated

_MARGIN_FRACTION = 0.15  # Of the page's height, at the top and at the bottom.
_MAX_MARGIN_LINES = 5
_MIN_REPEAT_COUNT = 3
_POSITION_BIN_COUNT = 50
_FOOTNOTE_HEIGHT_RATIO = 0.92
_ROMAN_PAGE_NUMBER = re.compile(r"[- ]*[ivx]{1,6}[- ]*")
_NAMED_PAGE_NUMBER = re.compile(r"\bpage:? \d+|\b\d+ of \d+$", re.IGNORECASE)
_UNFINISHED_LINE = re.compile(r"[a-z,-]$")
_PAGE_NUMBER_KEY = ("", 1)  # A number that equals the page's own is removed even if it is the only one.

# A line's text and vertical position, or "" and the difference between a page number and the page index.
type _Key = tuple[str, int]


def separate_margins(pages: list[Page]) -> list[Page]:
    """Remove page numbers and repeated margin lines. The first copy of each line and any footnotes become asides."""
    line_gap = compute_line_gap(pages)
    edges = [_list_edges(page) for page in pages]
    counts = Counter(
        key
        for index, page_edges in enumerate(edges)
        for key in {_build_key(line, index) for edge in page_edges for line in edge if _is_in_margin(line)}
    )
    min_count = _MIN_REPEAT_COUNT if len(pages) > _MIN_REPEAT_COUNT else 2
    repeated_keys = {key for key, count in counts.items() if count >= min_count} | {_PAGE_NUMBER_KEY}
    seen_texts, body_pages = set(), []
    for index, (page, page_edges) in enumerate(zip(pages, edges, strict=True)):
        removed_lines, asides = set(), []
        for edge in page_edges:
            for line in _find_running_lines(edge, index, repeated_keys, line_gap):
                text, _ = _build_key(line, index)
                is_first_copy = text not in seen_texts and not _is_page_number(line)
                seen_texts.add(text)
                if not (is_first_copy and index == 0 and line.position < _MARGIN_FRACTION):
                    removed_lines.add(line)
                    asides += [line] if is_first_copy else []
        body_pages.append(Page([line for line in page.lines if line not in removed_lines], page.is_scanned, asides))
    body_pages[:-1] = [_separate_footnotes(page, line_gap) for page in body_pages[:-1]]
    body_pages[1:] = [_separate_header(*pair, line_gap) for pair in pairwise(body_pages)]
    return body_pages


def _list_edges(page: Page) -> tuple[list[Line], list[Line]]:
    """Return the outermost lines at the top and at the bottom, each from the edge inwards."""
    lines = sorted(page.lines, key=lambda line: line.position)
    return lines[: _MAX_MARGIN_LINES + 1], lines[::-1][: _MAX_MARGIN_LINES + 1]


def _is_in_margin(line: Line) -> bool:
    return not _MARGIN_FRACTION < line.position < 1 - _MARGIN_FRACTION


def _is_page_number(line: Line) -> bool:
    return bool(PAGE_NUMBER.fullmatch(line.text) or _ROMAN_PAGE_NUMBER.fullmatch(line.text))


def _build_key(line: Line, page_index: int) -> _Key:
    """Return a key that is equal for a running line on every page, although its page number changes."""
    if match := PAGE_NUMBER.fullmatch(line.text):
        return "", int(match["number"]) - page_index
    if _is_page_number(line):
        return _PAGE_NUMBER_KEY
    return _NAMED_PAGE_NUMBER.sub("#", line.text), round(line.position * _POSITION_BIN_COUNT)


def _find_running_lines(edge: list[Line], page_index: int, repeated_keys: set[_Key], line_gap: float) -> list[Line]:
    """Return the longest prefix of `edge` whose lines are repeated, and which a gap separates from the body."""
    count = 0
    for index, line in enumerate(edge[:_MAX_MARGIN_LINES]):
        if not _is_in_margin(line) or _build_key(line, page_index) not in repeated_keys:
            break
        if index + 1 == len(edge) or is_separated(line, edge[index + 1], min(line_gap, line.height / 4)):
            count = index + 1
    return edge[:count]


def _separate_footnotes(page: Page, line_gap: float) -> Page:
    """Make an aside of the footnotes, or of a footer that is not repeated, after an unfinished sentence."""
    for index, (previous_line, line) in enumerate(pairwise(page.lines), 1):
        if not (_UNFINISHED_LINE.search(previous_line.text) and is_separated(previous_line, line, line_gap)):
            continue
        remainder = page.lines[index:]
        is_smaller = median(item.height for item in remainder) < _FOOTNOTE_HEIGHT_RATIO * previous_line.height
        is_footer = len(remainder) == 1 and line.position > 1 - _MARGIN_FRACTION / 2
        is_below = all(item.top > previous_line.top for item in remainder)
        if is_below and (is_footer or (is_smaller and re.match(r"[\d*†‡¹²³]", line.text) and line.position > 0.5)):
            return replace(page, lines=page.lines[:index], asides=remainder + page.asides)
    return page


def _separate_header(previous_page: Page, page: Page, line_gap: float) -> Page:
    """Make an aside of a header that is not repeated, such as a chapter's title, before the rest of a sentence."""
    if len(page.lines) < 2 or not (previous_page.lines and _UNFINISHED_LINE.search(previous_page.lines[-1].text)):
        return page
    header, line = page.lines[:2]
    is_header = header.position < _MARGIN_FRACTION and not (header.text[0].islower() or is_sentence_end(header.text))
    is_header = is_header and (line.text[0].islower() or header.position < _MARGIN_FRACTION / 2)
    if is_header and is_separated(header, line, line_gap):
        return replace(page, lines=page.lines[1:], asides=[header, *page.asides])
    return page
