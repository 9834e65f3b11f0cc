"""Extracts the answer candidates of a sentence. Contains the rules for entities, noun phrases and coordinations."""

import re
from collections.abc import Iterator
from itertools import chain

from qarr.augmenting.cloze.candidates import (
    COORDINATION,
    GENERIC_NOUNS,
    NOUN_PHRASE,
    AnswerCandidate,
    extend_span,
    get_span,
    is_anaphoric,
    is_in_compound,
)
from qarr.augmenting.cloze.clauses import find_long_answers
from qarr.augmenting.cloze.named_entities import LOCATIVE_PREPOSITIONS, PERSON_NOUNS, get_entity_wh_phrases, is_person
from qarr.augmenting.cloze.numbers import find_attribute_values, find_dates, find_quantities
from qarr.augmenting.cloze.terms import find_terms
from qarr.augmenting.cloze.thesaurus import HYPERNYMS
from qarr.augmenting.cloze.tokens import Token, Tokens, get_lemma, join_tags, join_texts
from qarr.augmenting.lexicon import parse_word_set

_NAME_PARTICLES = parse_word_set("de von van der den da di du del la le al bin ibn")
# Heads of an of-apposition, as in "the city of Velmouth".
_APPOSITION_HEADS = parse_word_set(
    "city town village state island province county region port district kingdom title month"
)
_NAMING_VERBS = parse_word_set("called named termed dubbed")


def find_surnames(sentences: list[Tokens]) -> set[str]:
    """Return the lowercase last token of each person's name in `sentences`, which later mentions use alone."""
    names = ((tokens, match) for tokens in sentences for match in re.finditer("M+", join_tags(tokens)))
    return {tokens[match.end() - 1].lowercase for tokens, match in names if is_person(tokens, *match.span())}


def find_candidates(tokens: Tokens, surnames: set[str]) -> list[AnswerCandidate]:
    """Return all answer candidates of the sentence `tokens`. `surnames` is the result of `find_surnames`."""
    dates = list(find_dates(tokens))
    tag_sequence = _build_tag_sequence(tokens, dates)
    coordinations = list(_find_coordinations(tokens, tag_sequence))
    # One conjunct is never the only correct answer.
    conjunct_indices = {index for candidate in coordinations for index in candidate.gap}
    nominals = chain(_find_noun_phrases(tokens, tag_sequence), _find_modifiers(tokens, tag_sequence))
    all_phrases = chain(_find_entities(tokens, tag_sequence, surnames), nominals)
    phrases = (item for item in all_phrases if item.span[0] not in conjunct_indices)
    phrases = (item for item in phrases if not is_in_compound(tokens, item.span))
    numbers = [*dates, *find_quantities(tokens, tag_sequence), *find_attribute_values(tokens, tag_sequence)]
    terms = find_terms(tokens, tag_sequence, surnames)
    return [*numbers, *phrases, *coordinations, *terms, *find_long_answers(tokens, tag_sequence)]


def _build_tag_sequence(tokens: Tokens, dates: list[AnswerCandidate]) -> str:
    """Return the tags of `tokens`, with Y for `dates`, F for "of", M for particles inside names, and a final ";"."""
    tags = ["F" if token.lowercase == "of" else token.tag for token in tokens]
    for date in dates:
        tags[date.span.start : date.span.stop] = "Y" * len(date.span)
    for index in range(1, len(tokens) - 1):
        name_continues = tokens[index + 1].tag == "M" or tokens[index + 1].text in _NAME_PARTICLES
        if tags[index - 1] == "M" and tokens[index].text in _NAME_PARTICLES and name_continues:
            tags[index] = "M"
    return "".join(tags) + ";"


def _find_entities(tokens: Tokens, tag_sequence: str, surnames: set[str]) -> Iterator[AnswerCandidate]:
    for match in re.finditer(r"M+(?:FD?M+)?", tag_sequence):
        start, end = match.span()
        # Before a noun, a name is a modifier; after a number, it is the counted noun.
        if tag_sequence[end] in "NJUF" or tag_sequence[start - 1] in "UGY" or len(tokens[start].text) + end - start < 3:
            continue
        if tag_sequence[end] == "C" and tag_sequence[end + 1] in "MJ":
            continue
        wh_phrases = get_entity_wh_phrases(tokens, start, end, surnames)
        if end - start == 1 and wh_phrases == ("What",) and (hypernym := HYPERNYMS.get(tokens[start].lowercase)):
            wh_phrases = (f"What {hypernym}", f"Which {hypernym}")
        # "In McLean, Virginia" names one location.
        if "Where" in wh_phrases and (region := re.match(r",M{1,2}(?=;|,[^M]{2})", tag_sequence[end:])):
            end += region.end()
        span = range(start, end)
        previous_word = tokens[start - 1].lowercase if start else ""
        if tag_sequence[end] == "G":
            possessed = re.match(r"J?N+", tag_sequence[end + 1 :])
            if possessed and wh_phrases == ("Who",):
                gap = extend_span(tokens, start, end + 1 + possessed.end())
                yield AnswerCandidate("entity", span, gap, (f"Whose {join_texts(tokens[end + 1 : gap.stop])}",))
        elif descriptor := re.search(r"D?[JM]*N+$", tag_sequence[:start]):
            gap = range(descriptor.start(), end)
            yield AnswerCandidate("entity", span, gap, (f"Which {previous_word}", f"What {previous_word}"))
        elif tag_sequence[:start].endswith("DNF") and (noun := tokens[start - 2].lowercase) in _APPOSITION_HEADS:
            yield AnswerCandidate("entity", span, range(start - 3, end), (f"Which {noun}", f"What {noun}"))
        elif previous_word in _NAMING_VERBS:
            yield AnswerCandidate("entity", span, span, ("What",))
        elif tag_sequence[start - 1] != "J" and previous_word not in ("a", "an"):
            yield AnswerCandidate("entity", span, extend_span(tokens, start, end), wh_phrases)


def _find_noun_phrases(tokens: Tokens, tag_sequence: str) -> Iterator[AnswerCandidate]:
    for match in re.finditer(NOUN_PHRASE, tag_sequence):
        (start, end), span, phrase_tags = match.span(), get_span(match), match.group()
        head_index = start + len(phrase_tags.partition("F")[0]) - 1
        if tag_sequence[head_index] != "N" or "U" in phrase_tags or len(span) > 8 or is_anaphoric(tokens, span):
            continue
        noun = tokens[head_index].lowercase
        lemma = get_lemma(noun, "NOUN")
        is_fragment = tag_sequence[start - 1] in "JGYCUD" or tag_sequence[end] in "GFUJYC"
        if is_fragment or lemma in GENERIC_NOUNS or len(noun) < 3:
            continue
        if lemma in HYPERNYMS:
            yield AnswerCandidate("noun", span, span, (f"What {HYPERNYMS[lemma]}", f"Which {HYPERNYMS[lemma]}"))
        # A definite phrase without modifiers ("the city") is anaphoric.
        elif phrase_tags != "DN" or tokens[start].lowercase in ("a", "an"):
            is_location = start > 0 and tokens[start - 1].lowercase in LOCATIVE_PREPOSITIONS - {"in"}
            non_person_phrases = ("Where", "What") if is_location else ("What",)
            wh_phrases: tuple[str, ...] = ("Who",) if lemma in PERSON_NOUNS else non_person_phrases
            yield AnswerCandidate("noun", span, span, wh_phrases)
        if re.fullmatch(r"D?[JN]N", phrase_tags) and _is_classifying_modifier(tokens[head_index - 1]):
            wh_phrases = (f"What kind of {noun}", f"What type of {noun}")
            yield AnswerCandidate("noun", range(head_index - 1, head_index), span, wh_phrases)
        elif re.fullmatch(r"D?[JNM]*[NM]N|D?JJN", phrase_tags):
            wh_phrases = (f"What {noun}", f"Which {noun}", f"What type of {noun}")
            yield AnswerCandidate("noun", range(start + (phrase_tags[0] == "D"), end), span, wh_phrases)


def _find_modifiers(tokens: Tokens, tag_sequence: str) -> Iterator[AnswerCandidate]:
    """Yield modifiers that have a hypernym: "wore white stockings" gives "What color stockings"."""
    for match in re.finditer(r"(?<![JNMU])([JNM])N(?![NMFG])", tag_sequence):
        modifier, noun = tokens[match.start()].lowercase, tokens[match.end() - 1].lowercase
        if (hypernym := HYPERNYMS.get(modifier)) in ("color", "nationality", "religion"):
            gap = extend_span(tokens, *match.span())
            yield AnswerCandidate("noun", get_span(match, 1), gap, (f"What {hypernym} {noun}",))


def _is_classifying_modifier(modifier: Token) -> bool:
    """Return whether `modifier` denotes a subtype ("solar power", "wheat fields"), not a degree ("great power")."""
    word = modifier.lowercase
    return word.isalpha() and (modifier.tag == "N" or word.endswith(("ical", "ic", "ar", "ial", "ral")))


def _find_coordinations(tokens: Tokens, tag_sequence: str) -> Iterator[AnswerCandidate]:
    """Yield coordinated noun phrases, such as "timber, wool and fish"."""
    for match in re.finditer(rf"(?<=[PVX;]){COORDINATION}(?=[,;P(S])", tag_sequence.replace("F", "P")):
        span = get_span(match)
        if tag_sequence[match.end()] == "F" or len(span) > 12:
            continue
        wh_phrase = "What"
        if "N" not in match.group() and (name := re.search("M+", match.group())):
            wh_phrase = get_entity_wh_phrases(tokens, span.start + name.start(), span.start + name.end(), set())[0]
        yield AnswerCandidate("long", span, span, (wh_phrase if wh_phrase in ("Who", "Where") else "What",))
