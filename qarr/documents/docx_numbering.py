"""Generating the labels of automatically numbered DOCX paragraphs, such as "4.2" or "(b)", which the file omits."""

import re
from typing import Any

from docx.oxml.ns import nsmap, qn

_NAMESPACES = {"w": nsmap["w"]}
_LEVEL_COUNT = 9
_ROMAN_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_ROMAN_TENS = ("", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx", "xc")


def find_value(element: Any, path: str) -> str | None:
    """Return the `w:val` of the element at `path`: "" if it has none, and None if there is no such element."""
    child = element.find(path, _NAMESPACES)
    return None if child is None else child.get(qn("w:val"), "")


class ListNumbering:
    """The list definitions and counters of one document. Call `generate_label` on each paragraph in order."""

    def __init__(self, numbering_roots: list[Any], style_roots: list[Any]) -> None:
        self._lists = _index_children(numbering_roots, "w:num", "w:numId")
        self._definitions = _index_children(numbering_roots, "w:abstractNum", "w:abstractNumId")
        self._styles = _index_children(style_roots, "w:style", "w:styleId")
        self._counters: dict[str | None, dict[int, int]] = {}  # By definition, since its lists continue each other.
        self._started_levels: set[tuple[str | None, int]] = set()

    def generate_label(self, paragraph: Any) -> str:
        """Advance the counter of `paragraph` and return its label with a space, or "" if it is not numbered."""
        list_id = self._find_property(paragraph, "numId")
        if list_id not in self._lists or find_value(paragraph, "w:pPr/w:rPr/w:del") is not None:
            return ""
        index = int(self._find_property(paragraph, "ilvl") or 0)
        definition_id = find_value(self._lists[list_id], "w:abstractNumId")
        counters = self._counters.setdefault(definition_id, {})
        start = find_value(self._lists[list_id], f"w:lvlOverride[@w:ilvl='{index}']/w:startOverride")
        if start and (list_id, index) not in self._started_levels:
            counters[index] = int(start) - 1
        self._started_levels.add((list_id, index))

        def find_level_value(level_index: int, name: str) -> str | None:
            path = f".//w:lvl[@w:ilvl='{level_index}']/w:{name}"
            owners = (self._lists[list_id], self._definitions.get(definition_id))
            values = (find_value(owner, path) for owner in owners if owner is not None)
            return next((value for value in values if value is not None), None)

        def format_counter(match: re.Match[str]) -> str:
            level_index = int(match[1]) - 1
            number = counters.setdefault(level_index, int(find_level_value(level_index, "start") or 0))
            is_legal_style = level_index < index and find_level_value(index, "isLgl") is not None
            return _format_number(number, "decimal" if is_legal_style else find_level_value(level_index, "numFmt"))

        counters[index] = counters[index] + 1 if index in counters else int(find_level_value(index, "start") or 0)
        for deeper_index in range(index + 1, _LEVEL_COUNT):
            counters.pop(deeper_index, None)
        if find_level_value(index, "numFmt") == "bullet":
            return ""
        return re.sub(r"%([1-9])", format_counter, find_level_value(index, "lvlText") or "") + " "

    def _find_property(self, element: Any, name: str) -> str | None:
        """Return a numbering property of a paragraph, or of the nearest style that it inherits from."""
        for _ in range(len(self._styles) + 1):  # Bounded, because styles may form a cycle.
            if value := find_value(element, f"w:pPr/w:numPr/w:{name}"):
                return value
            element = self._styles.get(find_value(element, "w:pPr/w:pStyle") or find_value(element, "w:basedOn"))
            if element is None:
                break
        return None


def _index_children(roots: list[Any], tag: str, attribute: str) -> dict[str | None, Any]:
    return {child.get(qn(attribute), ""): child for root in roots for child in root.iterfind(qn(tag))}


def _format_number(number: int, format: str | None) -> str:
    text = str(number)
    if format in ("lowerLetter", "upperLetter") and 0 < number < 1000:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif format in ("lowerRoman", "upperRoman") and 0 < number < 100:
        text = _ROMAN_TENS[number // 10] + _ROMAN_UNITS[number % 10]
    elif format == "decimalZero":
        text = text.zfill(2)
    return text.upper() if format in ("upperLetter", "upperRoman") else text
