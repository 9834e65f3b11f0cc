"""Extracts terms and their definitions: abbreviations, aliases, descriptions and examples."""

import re
from collections.abc import Iterator

from qarr.augmenting.cloze.candidates import (
    COORDINATION,
    EXTENDED_NOUN_PHRASE,
    GENERIC_NOUNS,
    NOUN_PHRASE,
    OPTIONAL_PARENTHETICAL,
    AnswerCandidate,
    build_template_candidate,
    get_copula,
    get_span,
    is_anaphoric,
)
from qarr.augmenting.cloze.named_entities import PERSON_NOUNS, is_person
from qarr.augmenting.cloze.tokens import BE_FORMS, Tokens, get_lemma, is_plural, join_lowercase

_NAMED_ENTITY = r"D?M+(?:FD?M+)?"
_PHRASE_BOUNDARY = r"(?=[,;()S])"
_DESCRIPTION = rf"(?P<description>(?=D){EXTENDED_NOUN_PHRASE}(?:(?:SX?V|VP|TV)[^,;(S]*[NMYU])?)"
# An apposition, then a copular clause, each in both orders.
_DEFINITION_PATTERNS = (
    rf"(?<![JNFC,])(?P<term>{_NAMED_ENTITY}){OPTIONAL_PARENTHETICAL},{_DESCRIPTION}{_PHRASE_BOUNDARY}",
    rf"(?:^|(?<=[,VP]))(?P<description>(?=D|M+G){EXTENDED_NOUN_PHRASE}),(?P<term>M+)(?=[;(]|,[^MCD])",
    rf"(?:^|,)(?P<term>{NOUN_PHRASE}){OPTIONAL_PARENTHETICAL}(?P<copula>X)R?{_DESCRIPTION}{_PHRASE_BOUNDARY}",
    rf"(?:^|,){_DESCRIPTION}(?P<copula>X)(?P<term>{_NAMED_ENTITY}){_PHRASE_BOUNDARY}",
)
_ALIAS_MARKER = re.compile(
    r"(?P<parenthetical>[,(] (?:which )?)?(?P<verb>(?:is|are|was|were|became|been) )?"
    r"(?P<adverb>(?:also|sometimes|often|commonly|now|formerly|locally|popularly|better) )*"
    r'(?:called|named|termed|dubbed|known as|referred to as) (?:["“] )?'
)


def find_terms(tokens: Tokens, tag_sequence: str, surnames: set[str]) -> Iterator[AnswerCandidate]:
    """Yield the terms, definitions and examples of the sentence `tokens`. `surnames` identifies persons."""
    candidates = (
        *_find_abbreviations(tokens, tag_sequence),
        *_find_aliases(tokens, tag_sequence),
        *_find_definitions(tokens, tag_sequence, surnames),
    )
    yield from (item for item in candidates if len(item.span) <= 14 and not is_anaphoric(tokens, item.slot_spans[0]))
    yield from _find_examples(tokens, tag_sequence)


def _find_abbreviations(tokens: Tokens, tag_sequence: str) -> Iterator[AnswerCandidate]:
    """Yield both the long form and the short form of "Harbour Pilots Union (HPU)"."""
    for match in re.finditer(r"\((M)\)", tag_sequence):
        acronym, end = tokens[match.start(1)].text, match.start()
        indices = range(end - len(acronym), max(end - len(acronym) - 3, -1), -1)
        starts = [i for i in indices if tokens[i].text[0].upper() == acronym[0] and tag_sequence[i] in "MNJ"]
        if acronym.isupper() and len(acronym) > 1 and starts:
            long_form, short_form = range(starts[0], end), get_span(match, 1)
            templates = ("What does {} stand for", "What is {} short for")
            yield build_template_candidate("term", long_form, templates, short_form)
            templates = ("What is the abbreviation for {}", "What acronym means {}")
            yield build_template_candidate("term", short_form, templates, long_form)


def _find_aliases(tokens: Tokens, tag_sequence: str) -> Iterator[AnswerCandidate]:
    """Yield alternative names: "a gate, also called a sluice" gives "What is another name for a gate"."""
    verb, end = get_copula(tokens), 0
    for index in range(1, len(tokens)):
        marker = index >= end and _ALIAS_MARKER.match(join_lowercase(tokens[index : index + 9]))
        if not marker:
            continue
        end = index + len(marker[0].split())
        alias = re.match(rf"{NOUN_PHRASE}(?=[,;()SPC?])", tag_sequence[end:])
        referent_pattern = r"(?:^|(?<=[,;]))[DJNM][^,;(X]*$" if marker["verb"] else rf"{NOUN_PHRASE}$"
        referent = re.search(referent_pattern, tag_sequence[:index])
        if not alias or not referent:
            continue
        if marker["adverb"] or marker["parenthetical"]:
            templates = ("What is another name for {}", "What is another term for {}", f"What else {verb} {{}} called")
        elif len(referent[0]) > 2:
            templates = (f"What {verb} the name of {{}}", f"What {verb} the term for {{}}", "What name is given to {}")
        else:
            continue
        yield build_template_candidate("term", range(end, end + alias.end()), templates, get_span(referent))


def _find_definitions(tokens: Tokens, tag_sequence: str, surnames: set[str]) -> Iterator[AnswerCandidate]:
    """Yield the term and the description of "Anna Okonkwo, the port's engineer," or "... is the port's engineer"."""
    for match in (match for pattern in _DEFINITION_PATTERNS for match in re.finditer(pattern, tag_sequence)):
        term, description = get_span(match, "term"), get_span(match, "description")
        copula = tokens[match.start("copula")].lowercase if "copula" in match.groupdict() else get_copula(tokens)
        head = re.search(r"N(?![NMG])", match["description"])
        is_definite = match["term"] == "DN" and tokens[term[0]].lowercase == "the"
        if copula not in BE_FORMS or not head or len(description) < 3 or is_definite:
            continue
        is_entity = "N" not in match["term"]
        has_person_head = tokens[description.start + head.start()].lowercase in PERSON_NOUNS
        has_person_name = is_person(tokens, term.start, term.stop) or tokens[term[-1]].lowercase in surnames
        template = f"{'Who' if is_entity and (has_person_head or has_person_name) else 'What'} {copula} {{}}"
        naming_template = f"What {copula} {'the name of' if is_entity else 'the term for'} {{}}"
        yield build_template_candidate("term", term, (template, naming_template), description)
        if term.start < description.start and not is_anaphoric(tokens, term):
            yield build_template_candidate("long", description, (template,), term)


def _find_examples(tokens: Tokens, tag_sequence: str) -> Iterator[AnswerCandidate]:
    """Yield hyponyms: "sells metals such as tin and zinc" gives "What metals does it sell"."""
    pattern = rf"(?<![JNMF])D?([JN]*N),?(PP?)({COORDINATION}|{NOUN_PHRASE})(?=[;(SPXV]|,[SXV])"
    for match in re.finditer(pattern, tag_sequence):
        hypernym, span = get_span(match, 1), get_span(match, 3)
        marker = [tokens[index].lowercase for index in get_span(match, 2)]
        noun = tokens[hypernym[-1]].lowercase
        lemma = get_lemma(noun, "NOUN")
        if marker in (["such", "as"], ["including"], ["like"]) and is_plural(noun) and lemma not in GENERIC_NOUNS:
            is_coordination = "C" in match[3]
            wh_noun = noun if is_coordination else lemma
            yield AnswerCandidate("term", span, get_span(match), (f"What {wh_noun}", f"Which {wh_noun}"))
            if len(hypernym) > 1:
                template = "What are some examples of {}" if is_coordination else "What is an example of {}"
                yield build_template_candidate("term", span, (template,), hypernym)
