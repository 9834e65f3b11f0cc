"""Comparing numbers, dates and times by value, since a spreadsheet reformats the ones that it recognises."""

import re
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache
from itertools import product

from qarr.text.alignment import CharSpan

type Value = tuple[object, ...]  # A type name and its fields, such as ("date", 2021, 3, 4).

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_DATE_PART = rf"(?:{_MONTH}|\d{{1,4}}(?:st|nd|rd|th)?)"
_DATE_SEPARATOR = r"(?:[-/.]|\.?,?\s+(?:(?:day\s+)?of\s+)?)"
_DATE = rf"{_DATE_PART}(?:{_DATE_SEPARATOR}{_DATE_PART}){{1,2}}"
_TIME = r"(\d\d?)(?::(\d\d)(?::(\d\d))?|(?=\s*[ap]\.?m))(?:\s*([ap])(?:\.m\.|m\b))?"
_DIGITS = r"(?:\d+(?:[.,'’\u00a0\u202f]\d+)*|\.\d+)"
_CURRENCY = "[$€£¥₹]"
_NUMBER = rf"([-−+(]?)({_CURRENCY}?)\s?([-−]?)({_DIGITS})\s?(%|{_CURRENCY}|)\)?"
_SCIENTIFIC = re.compile(r"\d[.,](\d+)E\+\d{2,3}")
# Expressions overlap, as "5", "$5" and "5%" do, so each pattern is searched separately.
_EXPRESSION_PATTERNS = [
    re.compile(rf"(?<!\w)(?<!\d[.,:/])(?=({pattern})(?!\w|[.,:/]\d))", re.IGNORECASE)
    for pattern in (
        _DATE,
        rf"{_DATE_PART}{_DATE_SEPARATOR}{_DATE_PART}(?!{_DATE_SEPARATOR}\d{{4}})",
        _TIME,
        rf"[-−]?{_CURRENCY}?{_DIGITS}",
        rf"[-−]?{_DIGITS}\s?(?:%|{_CURRENCY})",
        rf"\({_CURRENCY}?{_DIGITS}\)",
    )
]


def find_common_values(cell: str, text: str) -> set[Value]:
    """Return the values that both the spreadsheet `cell` and the document's `text` can denote."""
    values = set(parse_values(text))
    if match := _SCIENTIFIC.fullmatch(cell):  # The cell has lost the digits after those that it shows.
        shown, pattern = Decimal(cell.replace(",", ".")), f".{len(match[1])}E"
        return {value for value in values if value[0] == "number" and Decimal(format(value[1], pattern)) == shown}
    cell_parts, text_parts = (re.fullmatch(r"(\d\d?)[-/.](\d\d?)[-/.]\d+", date) for date in (cell, text))
    if cell_parts and text_parts and int(cell_parts[1]) != int(text_parts[1]):
        return set()  # 3/4/2021 and 4/3/2021 have the same two interpretations, but a spreadsheet keeps the order.
    cell_values = parse_values(cell)
    # A spreadsheet adds the current year to a date that has none.
    return values & (cell_values | {("date", None, *value[2:]) for value in cell_values if value[0] == "date"})


def find_value_matches(cell: str, context: str) -> Iterator[tuple[CharSpan, set[Value]]]:
    """Yield each number, date and time in `context` that `cell` can denote, with their common values."""
    if parse_values(cell) or _SCIENTIFIC.fullmatch(cell):
        for pattern in _EXPRESSION_PATTERNS:
            for match in pattern.finditer(context):
                if values := find_common_values(cell, match[1]):
                    yield match.span(1), values


@lru_cache(maxsize=1024)
def parse_values(text: str) -> frozenset[Value]:
    """Return every interpretation of `text`: 1,500 is 1500 or 1.5, and 3/4/21 is in March or in April."""
    text = " ".join(text.replace("\u00a0", "'").replace("\u202f", "'").lower().split()).replace("'%", "%")
    return frozenset([*_parse_numbers(text), *_parse_dates(text), *_parse_times(text)])


def _parse_numbers(text: str) -> Iterator[Value]:
    if not (match := re.fullmatch(_NUMBER, re.sub(r"(?<=\d) (?=\d{3})|'(?!\d)", "", text))):
        return
    sign, currency, inner_sign, digits, suffix = match.groups()
    for point, group in (".,", ",."):
        if re.fullmatch(rf"([1-9]\d{{0,2}}([{group}'’]\d{{2,3}})*[{group}'’]\d{{3}}|\d*)([{point}]\d+)?", digits):
            number = Decimal(re.sub(f"[{group}'’]", "", digits).replace(point, "."))
            number = -number if sign.strip("+") or inner_sign else number
            yield "number", number / 100 if suffix == "%" else number
            if unit := currency or suffix:
                yield unit, number
            if currency and point == "," and re.fullmatch(r"\d+,\d{3}", digits):
                # A locale with a decimal comma reads $1,455 as 1.455, and saves it as $ 1,46.
                yield from product(["number", currency], [(100 * number).to_integral_value(ROUND_HALF_UP) / 100])


def _parse_dates(text: str) -> Iterator[Value]:
    text = re.sub(r"^[a-z]+day, | 0?0:00(:00)?$", "", text)
    if not re.fullmatch(_DATE, text) or re.fullmatch(r"\d+[. ]\d+", text):
        return
    parts = re.findall(rf"{_MONTH}|\d+", text)
    for order in ("ymd", "dmy", "mdy") if len(parts) == 3 else ("dm", "md", "my", "ym"):
        fields = dict(zip(order, parts, strict=True))
        year, month, day = (fields.get(name) for name in "ymd")
        month_number = int(month) if month and month.isdigit() else _MONTHS.index(str(month)[:3]) + 1
        if not (re.fullmatch(r"\d\d|\d{4}", year or "00") and re.fullmatch(r"\d\d?", day or "1")):
            continue
        years = [None] if year is None else [int(year)] if len(year) == 4 else [1900 + int(year), 2000 + int(year)]
        if 1 <= month_number <= 12 and 1 <= int(day or 1) <= 31:
            yield from product(["date"], years, [month_number], [day and int(day)])


def _parse_times(text: str) -> Iterator[Value]:
    if match := re.fullmatch(_TIME, text.replace("'", " ")):
        hour, minute, second = (int(part or 0) for part in match.groups()[:3])
        yield "time", hour % 12 + 12 * (match[4] == "p") if match[4] else hour, minute, second
