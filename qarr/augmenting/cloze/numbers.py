"""Extracts dates and quantities."""

import re
from collections.abc import Iterator

from qarr.augmenting.cloze.candidates import (
    NOUN_PHRASE,
    OPTIONAL_PARENTHETICAL,
    AnswerCandidate,
    build_template_candidate,
    extend_span,
    get_copula,
    get_span,
)
from qarr.augmenting.cloze.tokens import MONTH_NAMES, Tokens, is_plural, join_texts
from qarr.augmenting.lexicon import parse_word_set

_APPROXIMATORS = parse_word_set("about around approximately nearly almost roughly some only over")
_DURATION_UNITS = parse_word_set("seconds minutes hours days weeks months years decades centuries")
_DISTANCE_UNITS = parse_word_set("km kilometres kilometers miles mi metres meters m feet ft inches cm mm")
_TEMPORAL_PREPOSITIONS = parse_word_set("in on during by at around between from")
_MONTH = "|".join(sorted(MONTH_NAMES))
_YEAR = r"(?:1\d{3}|20\d\d)"
_DATE = re.compile(
    rf"(?:(?:\d\d? )?(?:{_MONTH})(?: \d\d?(?:st|nd|rd|th)?)?(?:(?: ,)? \d{{3,4}})?"
    rf"|(?:(?:early|late) )?(?:(?:mid-)?\d{{3}}0s|(?:\S*\d|\S+een|\S+tie)(?:st|nd|rd|th) century)(?: BCE?| AD| CE)?"
    rf"|\d{{1,4}} (?:BCE?|AD|CE)|{_YEAR}(?:[-–]\d{{2,4}}| (?:and|to) {_YEAR})?) "
)


def find_dates(tokens: Tokens) -> Iterator[AnswerCandidate]:
    """Yield the non-overlapping dates, years, decades and centuries of the sentence `tokens`."""
    previous_end = 0
    for start in range(len(tokens)):
        match = start >= previous_end and _DATE.match(join_texts(tokens[start : start + 5]) + " ")
        if not match:
            continue
        text = match.group().strip()
        end = start + len(text.split())
        gap = extend_span(tokens, start, end, _TEMPORAL_PREPOSITIONS)
        has_preposition = tokens[gap.start].tag == "P"
        # The date in "the 1921 Treaty" is a modifier, and "May" without a preposition may be a name.
        precedes_nominal = end < len(tokens) and tokens[end].tag in "NJUM"
        is_modifier = precedes_nominal and not (has_preposition and gap.start == start - 1)
        if is_modifier or (text in MONTH_NAMES and not has_preposition):
            continue
        previous_end = end
        unit = "century" if "century" in text else "decade" if text.endswith("0s") else "year"
        wh_phrases: tuple[str, ...] = ("When",)
        if MONTH_NAMES.intersection(text.split()[:2]):
            wh_phrases += ("When", "On what date") if tokens[gap.start].lowercase == "on" else ()
        elif has_preposition and tokens[gap.start].lowercase in ("in", "during"):
            wh_phrases += ("When", f"In what {unit}", f"What {unit}")
        yield AnswerCandidate("number", range(start, end), gap, wh_phrases)


def find_quantities(tokens: Tokens, tag_sequence: str) -> Iterator[AnswerCandidate]:
    """Yield the percentages, amounts of money, durations, distances and counts of the sentence `tokens`."""
    for match in re.finditer(r"(?<![MU])U+(?:[PC]U+)?", tag_sequence):
        start, end = match.span()
        words = [token.lowercase for token in tokens[start:end]]
        connectors = {token.lowercase for token in tokens[start:end] if token.tag in "PC"}
        if words == ["one"] or connectors - {"to", "and"}:
            continue
        if start > 1 and tokens[start - 1].lowercase == "than":
            start -= 2
        span = range(start, end)
        gap_start = start - (start > 0 and tokens[start - 1].lowercase in _APPROXIMATORS)
        unit = tokens[end].lowercase if end < len(tokens) else ""
        noun_phrase = re.match(r"[JNM]{0,2}[NM](?![NM])", tag_sequence[end:])
        if "%" in words or unit == "percent":
            end += unit == "percent"
            partitive = re.match(r"FD?[JNM]{0,2}[NM]", tag_sequence[end:])
            gap = range(gap_start, end + (partitive.end() if partitive else 0))
            suffix = "".join(" " + token.text for token in tokens[end : gap.stop])
            wh_phrases = (f"What percentage{suffix}", f"What percent{suffix}")
            yield AnswerCandidate("number", range(start, end), gap, wh_phrases)
        elif words[0][-1] in "$£€¥" or words[0][0] in "$£€¥":
            if tag_sequence[end] not in "NM":
                yield AnswerCandidate("number", span, range(gap_start, end), ("How much", "How much money"))
        elif unit in _DURATION_UNITS | _DISTANCE_UNITS:
            wh_phrase = "How far" if unit in _DISTANCE_UNITS else "How long"
            gap = extend_span(tokens, gap_start, end + 1, frozenset({"for"}))
            yield AnswerCandidate("number", range(start, end + 1), gap, (wh_phrase,))
        elif noun_phrase and is_plural(tokens[end + noun_phrase.end() - 1].lowercase):
            gap = extend_span(tokens, gap_start, end + noun_phrase.end())
            yield AnswerCandidate("number", span, gap, (f"How many {join_texts(tokens[end : gap.stop])}",))
        elif tag_sequence[end] in ",;" and tag_sequence[gap_start - 1] == "X" and tokens[start].text[0].isdigit():
            yield AnswerCandidate("number", span, range(gap_start, end), ("What", "How much"))


def find_attribute_values(tokens: Tokens, tag_sequence: str) -> Iterator[AnswerCandidate]:
    """Yield numeric attributes: "The town has a population of 300" gives "What is the population of the town"."""
    subject = re.search(rf"(?:^|,)({NOUN_PHRASE}){OPTIONAL_PARENTHETICAL}R*[XV]", tag_sequence)
    for match in re.finditer(r"D([JN]*N)F[PR]?(U+N?)(?=[,;(PC])", tag_sequence):
        if subject and subject.end() <= match.start():
            attribute, value = get_span(match, 1), get_span(match, 2)
            templates = (f"What {get_copula(tokens)} the {{}} of {{}}",)
            yield build_template_candidate("number", value, templates, attribute, get_span(subject, 1))
