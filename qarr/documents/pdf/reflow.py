"""Joining the hard-wrapped lines of PDF pages into paragraphs, across columns and pages."""

import re
from itertools import pairwise

from qarr.documents.pdf.hyphenation import Dehyphenator
from qarr.documents.pdf.lines import Line
from qarr.documents.pdf.pages import Page

_PARAGRAPH_BREAK = "\n\n"
_SENTENCE_END = r"[.!?:][\"')\]”’]*"
_LIST_LABEL = re.compile(r"(?:[a-z]|[ivx]+)[.)] ")
_PARAGRAPH_GAP_RATIO = 0.25  # The extra space before a paragraph, as a fraction of a line's height.
_MAX_CHARACTER_WIDTH_RATIO = 0.75  # A wider mean character, relative to the height, indicates gaps between cells.
_MIN_WRAPPED_CHARACTERS = 25
_NEIGHBOR_COUNT = 3  # The lines on each side from which a column's right edge is estimated.


def is_sentence_end(text: str) -> bool:
    return bool(re.search(_SENTENCE_END + "$", text[-8:]))


def compute_line_gap(pages: list[Page]) -> float:
    """Return the usual vertical space between the lines of a paragraph: the lower quartile of all such spaces."""
    pairs = (pair for page in pages for pair in pairwise(page.lines))
    gaps = sorted(line.top - previous.bottom for previous, line in pairs if line.top > previous.top + line.height / 2)
    return gaps[len(gaps) // 4] if gaps else 0.0


def is_separated(line: Line, other_line: Line, line_gap: float) -> bool:
    """Return whether the vertical space between two lines, in either order, is clearly more than `line_gap`."""
    gap = max(other_line.top - line.bottom, line.top - other_line.bottom)
    return gap > line_gap + _PARAGRAPH_GAP_RATIO * min(line.height, other_line.height)


def join_pages(pages: list[Page]) -> tuple[str, tuple[int, ...]]:
    """Return the text of `pages`, and the offset at which each page starts."""
    line_gap = compute_line_gap(pages)
    dehyphenator = Dehyphenator([line.text for page in pages for line in page.lines])
    text_parts, offsets = [], [0]
    for page, next_page in pairwise([*pages, Page([], is_scanned=False)]):
        body = _join_lines(page.lines, next_page.lines[:1], line_gap, dehyphenator)
        text_parts.append(_insert_asides(body, _join_lines(page.asides, [], line_gap, dehyphenator)))
        offsets.append(offsets[-1] + len(text_parts[-1]))
    return "".join(text_parts).rstrip(), tuple(offsets[:-1])


def _join_lines(lines: list[Line], next_lines: list[Line], line_gap: float, dehyphenator: Dehyphenator) -> str:
    """Return the text of `lines`, ending with the separator before `next_lines`, which start the next page."""
    parts = []
    for index, (line, next_line) in enumerate(pairwise([*lines, *next_lines])):
        neighbors = lines[max(index - _NEIGHBOR_COUNT, 0) : index + _NEIGHBOR_COUNT + 1]
        separator = _choose_separator(line, next_line, neighbors, line_gap, is_page_end=index + 1 == len(lines))
        parts.append(dehyphenator.end_line(line.text, next_line.text) if separator == " " else line.text + separator)
    if lines and not next_lines:
        parts.append(lines[-1].text + _PARAGRAPH_BREAK)
    return "".join(parts)


def _choose_separator(line: Line, next_line: Line, neighbors: list[Line], line_gap: float, *, is_page_end: bool) -> str:
    """Return a space if `line` wraps to `next_line`, and otherwise a line break or a paragraph break."""
    is_continued = next_line.text[0].islower() and not (is_sentence_end(line.text) or _LIST_LABEL.match(next_line.text))
    if is_page_end or next_line.bottom < line.top:  # A new page or column.
        is_wrapped = is_continued or (_is_full(line, next_line, neighbors) and not is_sentence_end(line.text))
        return " " if is_wrapped else _PARAGRAPH_BREAK
    if is_separated(line, next_line, line_gap):
        return " " if is_continued and _is_full(line, next_line, neighbors) else _PARAGRAPH_BREAK
    if is_sentence_end(line.text) and line.height / 2 < next_line.left - line.left < 4 * line.height:
        return _PARAGRAPH_BREAK  # A first-line indent.
    if next_line.text.startswith("•"):
        return "\n"
    return " " if is_continued or _is_full(line, next_line, neighbors) else "\n"


def _is_full(line: Line, next_line: Line, neighbors: list[Line]) -> bool:
    """Return whether `line` is prose, with no space left in its column for the first word of `next_line`."""
    if re.search(r"\w-$", line.text[-2:]):
        return True
    character_width = (line.right - line.left) / len(line.text)
    if len(line.text) < _MIN_WRAPPED_CHARACTERS or character_width > _MAX_CHARACTER_WIDTH_RATIO * line.height:
        return False
    right_edge = max(neighbor.right for neighbor in neighbors if neighbor.left <= line.right or neighbor is line)
    # Capitals are wider than the mean character, so the word's width is overestimated by half.
    return line.right + 1.5 * character_width * (len(next_line.text.partition(" ")[0]) + 1) > right_edge


def _insert_asides(body: str, asides: str) -> str:
    """Insert `asides` at the last paragraph break of `body`, or else its last sentence break, or else its end."""
    if not asides:
        return body
    breaks = list(re.finditer(_PARAGRAPH_BREAK, body)) or list(re.finditer(rf"{_SENTENCE_END}\s(?=[A-Z])", body))
    offset = breaks[-1].end() if breaks else len(body)
    return (body[:offset].rstrip() + _PARAGRAPH_BREAK).lstrip() + asides + body[offset:]
