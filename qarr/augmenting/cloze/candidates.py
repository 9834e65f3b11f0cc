"""The answer candidate, and the tag patterns and predicates that the extraction rules share.

The rules match regular expressions against a sentence's `tag_sequence`: one character per token, as documented on
`Token`, with Y for a date, F for "of", and a final ";". A match's offsets are therefore token indices.
"""

import re
from dataclasses import dataclass
from typing import Literal

from qarr.augmenting.cloze.tokens import Tokens, get_lemmas, get_verb_tags
from qarr.augmenting.lexicon import parse_word_set

AnswerType = Literal["entity", "number", "noun", "term", "long"]

_BASE_NOUN_PHRASE = r"D?(?:[JNMU]+G)?(?:J[C,](?=J))?[JNMU]*[NM]"
_CONJUNCT = r"D?[JNM]{0,3}[NM]"
NOUN_PHRASE = rf"{_BASE_NOUN_PHRASE}(?:F{_BASE_NOUN_PHRASE})*"
EXTENDED_NOUN_PHRASE = rf"{NOUN_PHRASE}(?:P(?:{NOUN_PHRASE}|D?Y+))*"  # Includes prepositional phrases.
COORDINATION = rf"{_CONJUNCT}(?:(?:,{_CONJUNCT}){{1,5}},?)?C{_CONJUNCT}"
OPTIONAL_PARENTHETICAL = r"(?:\([^()]*\))?"
GENERIC_NOUNS = parse_word_set(
    "number part time way result example order addition fact case use end one lot kind type form variety year day"
    " term point total thing place period rest course instance majority amount series range basis contrast turn"
    " response spite favor favour front top century half quarter game percent"
)
_ANAPHORS = parse_word_set(
    "this these those each every some any another no both all either neither other same such most"
)


@dataclass(frozen=True, slots=True)
class AnswerCandidate:
    """A possible answer in a sentence. All spans are ranges of token indices.

    Attributes:
        answer_type: The category under which the candidate is sampled.
        span: The answer.
        gap: The constituent that the wh-phrase replaces. It contains `span`.
        wh_phrases: The alternatives to sample from; a repeated entry has more weight. With `slot_spans`, each is a
            template for a whole question.
        slot_spans: The spans that fill the template's "{}" slots, in order.
    """

    answer_type: AnswerType
    span: range
    gap: range
    wh_phrases: tuple[str, ...]
    slot_spans: tuple[range, ...] = ()


def build_template_candidate(
    answer_type: AnswerType, span: range, templates: tuple[str, ...], *slot_spans: range
) -> AnswerCandidate:
    """Return a candidate for `span` whose question is one of `templates`, filled with `slot_spans`."""
    return AnswerCandidate(answer_type, span, span, templates, slot_spans)


def get_span(match: re.Match[str], group: int | str = 0) -> range:
    """Return the token indices of `group` in a `match` against a tag sequence."""
    return range(*match.span(group))


def is_anaphoric(tokens: Tokens, span: range) -> bool:
    """Return whether the phrase at `span` depends on preceding sentences, as "this city" does."""
    return any(tokens[index].lowercase in _ANAPHORS for index in span[:2])


def is_in_compound(tokens: Tokens, span: range) -> bool:
    """Return whether `span` may be part of a compound with a token tagged V: "information processing systems"."""
    tags = "".join("I" if token.tag == "V" and token.lowercase.endswith("ing") else token.tag for token in tokens)
    left_tags = tags[: span.start]
    follows_adjective = left_tags.endswith("V") and "ADJ" in get_lemmas(tokens[span.start - 1].lowercase)
    has_modifier = tags[span.start] == "N" and (follows_adjective or re.search("[NU]I$|[VIU]V$", left_tags))
    return bool(has_modifier or re.match(r"NI|MI(?:N|RM)", tags[span.stop - 1 :]))


def get_copula(tokens: Tokens) -> str:
    """Return "was" if the first verb in `tokens` is in the past tense, else "is"."""
    verb = next((token.lowercase for token in tokens if token.tag in "XV"), "")
    return "was" if verb in ("was", "were") or "VBD" in get_verb_tags(verb) else "is"


def extend_span(tokens: Tokens, start_index: int, end_index: int, prepositions: frozenset[str] = frozenset()) -> range:
    """Return `range(start_index, end_index)` extended left over an article, then over one of `prepositions`."""
    start_index -= start_index > 0 and tokens[start_index - 1].lowercase in ("the", "a", "an")
    start_index -= start_index > 0 and tokens[start_index - 1].lowercase in prepositions
    return range(start_index, end_index)
