"""Extracts long answers: reasons, actions, events, claims, causes, effects and quotations."""

import re
from collections.abc import Iterator

from qarr.augmenting.cloze.candidates import (
    EXTENDED_NOUN_PHRASE,
    NOUN_PHRASE,
    OPTIONAL_PARENTHETICAL,
    AnswerCandidate,
    AnswerType,
    build_template_candidate,
    extend_span,
    get_copula,
    get_span,
    is_anaphoric,
    is_in_compound,
)
from qarr.augmenting.cloze.tokens import BE_FORMS, Tokens, get_do_form, get_lemma, join_lowercase
from qarr.augmenting.lexicon import parse_word_set

_ANSWER_LENGTHS = range(3, 15)
_REASON_MARKER = re.compile(r"(because of|due to|because|in order(?= to )|so that|by(?= \w{2,}ing )) ")
# An infinitive after these stems is a complement, not a purpose clause.
_INFINITIVE_GOVERNOR = re.compile(
    r"(?:allow|enabl|permit|forc|caus|requir|ask|order|urg|encourag|expect|persuad|led|lead|help|believ|thought|said"
    r"|known|consider|estimat|report|schedul|suppos|found|shown|deci|abilit|right|attempt|plan|effort|power|first)"
)
_ADVERBIAL_MARKERS = parse_word_set("in on during after before when if once at by following under as")
_REPORTING_VERBS = parse_word_set(
    "say state argue claim believe suggest note write report find show conclude announce declare think hold rule"
    " propose observe discover assert feel fear explain estimate indicate reveal decide predict warn insist agree"
)
_CAUSAL_VERB = re.compile(r"(?:le[ad]{1,2}s? to|result(?:s|ed)? in|caus(?:e|es|ed)|prompt(?:s|ed)|trigger(?:s|ed)) ")
_COMPLEMENT_PREPOSITIONS = parse_word_set("for between on about against with")
_CLAUSE_REMAINDER = r"[^,;(S]*[NMUVYJRO](?=[;(]|,[SCV])"
_SUBJECT = rf"(?:^|[,S])({NOUN_PHRASE})"


def find_long_answers(tokens: Tokens, tag_sequence: str) -> Iterator[AnswerCandidate]:
    """Yield the clause-level candidates of the sentence `tokens`, and its quotation if it has one."""
    for rule in (_find_reasons, _find_events, _find_claims, _find_infinitives, _find_causes_and_effects, _find_objects):
        yield from (candidate for candidate in rule(tokens, tag_sequence) if len(candidate.span) in _ANSWER_LENGTHS)
    yield from _find_quotation(tokens)


def _find_events(tokens: Tokens, tag_sequence: str) -> Iterator[AnswerCandidate]:
    """Yield what follows an adverbial: "After the war, the king sold it" gives "What did the king do after the war"."""
    match = re.match(rf"([PST][^,;]+),((O|{NOUN_PHRASE})R*(([XV])(?:{_CLAUSE_REMAINDER})))", tag_sequence)
    if not match or not (tokens[0].lowercase in _ADVERBIAL_MARKERS or tag_sequence[0] == "T"):
        return
    adverbial, clause, subject, predicate = (get_span(match, group) for group in (1, 2, 3, 4))
    if is_anaphoric(tokens, adverbial):
        return
    verb = tokens[predicate.start]
    happen_form = "happened" if get_copula([verb]) == "was" else "happens"
    if verb.tag == "V":
        templates = (f"What {get_do_form(verb.lowercase)} {{}} do {{}}",)
        yield build_template_candidate("long", predicate, templates, subject, adverbial)
    elif verb.lowercase in BE_FORMS and re.match("XR*V", match[4]):
        yield build_template_candidate("long", predicate[1:], (f"What {happen_form} to {{}} {{}}",), subject, adverbial)
    if tag_sequence[0] != "T" and verb.tag == "V" and match[3] != "O":
        yield build_template_candidate("long", clause, (f"What {happen_form} {{}}",), adverbial)


def _find_claims(tokens: Tokens, tag_sequence: str) -> Iterator[AnswerCandidate]:
    """Yield reported clauses: "Brandt argued that comets are icy" gives "What did Brandt argue about comets"."""
    for match in re.finditer(rf"{_SUBJECT}X?R*(V)S(({NOUN_PHRASE})(R*[XV]{_CLAUSE_REMAINDER}))", tag_sequence):
        verb = tokens[match.start(2)].lowercase
        if (lemma := get_lemma(verb, "VERB")) in _REPORTING_VERBS and tokens[match.end(2)].lowercase == "that":
            span = get_span(match, 3 if len(match[3]) < 9 else 5)
            templates = (f"What {get_do_form(verb)} {{}} {lemma} about {{}}",)
            yield build_template_candidate("long", span, templates, get_span(match, 1), get_span(match, 4))


def _find_infinitives(tokens: Tokens, tag_sequence: str) -> Iterator[AnswerCandidate]:
    """Yield infinitives: "The law allowed farmers to graze sheep" gives "What did the law allow farmers to do"."""
    for match in re.finditer(rf"{_SUBJECT}(X?)R*(V)((?:{NOUN_PHRASE})?T)(V{_CLAUSE_REMAINDER})", tag_sequence):
        subject, span, verb = get_span(match, 1), get_span(match, 5), tokens[match.start(3)].lowercase
        if not match[2]:
            templates: tuple[str, ...] = (f"What {get_do_form(verb)} {{}} {get_lemma(verb, 'VERB')} {{}} do",)
            yield build_template_candidate("long", span, templates, subject, get_span(match, 4))
        elif (auxiliary := tokens[match.start(2)].lowercase) in BE_FORMS:
            templates = (f"What {auxiliary} {{}} {verb} to do",)
            if verb in ("used", "designed", "created", "intended", "built", "established", "formed"):
                templates += (f"What {auxiliary} the purpose of {{}}", f"What {auxiliary} {{}} {verb} for")
            yield build_template_candidate("long", span, templates, subject)


def _find_causes_and_effects(tokens: Tokens, tag_sequence: str) -> Iterator[AnswerCandidate]:
    """Yield both arguments of a causal verb, as in "The drought resulted in a poor harvest"."""
    pattern = rf"(?:^|,)({EXTENDED_NOUN_PHRASE}){OPTIONAL_PARENTHETICAL}X?R*(V)[PT]?({EXTENDED_NOUN_PHRASE})(?=[,;(S])"
    for match in re.finditer(pattern, tag_sequence):
        cause, effect, copula = get_span(match, 1), get_span(match, 3), get_copula(tokens)
        if _CAUSAL_VERB.fullmatch(join_lowercase(tokens[match.start(2) : effect.start])):
            templates = (f"What {copula} a result of {{}}", f"What {copula} the effect of {{}}")
            yield build_template_candidate("long", effect, templates, cause)
            templates = (f"What {copula} the reason for {{}}", f"What {copula} a cause of {{}}")
            yield build_template_candidate("long", cause, templates, effect)


def _find_objects(tokens: Tokens, tag_sequence: str) -> Iterator[AnswerCandidate]:
    """Yield a verb's object with its complement, as in "signed a treaty with Portugal"."""
    pattern = rf"(?<=V)P?({NOUN_PHRASE}(?:(P){NOUN_PHRASE}|[TS]V{_CLAUSE_REMAINDER}))(?=[,;])"
    for match in re.finditer(pattern, tag_sequence):
        span = get_span(match, 1)
        has_complement = not match[2] or tokens[match.start(2)].lowercase in _COMPLEMENT_PREPOSITIONS
        if has_complement and not is_anaphoric(tokens, span) and not is_in_compound(tokens, span):
            yield AnswerCandidate("long", span, span, ("What",))


def _find_reasons(tokens: Tokens, tag_sequence: str) -> Iterator[AnswerCandidate]:
    """Yield clauses of reason and purpose ("Why") and of means ("How")."""
    for index in range(3, len(tokens)):
        marker = _REASON_MARKER.match(join_lowercase(tokens[index : index + 3]))
        # After a passive or an object, an infinitive nearly always states a purpose: "was built to hold grain".
        left_tags = tag_sequence[:index]
        predicate = tag_sequence[index] == "T" and re.search(r"(?:VD[JM]*N+|XV(?:PD?[JNM]+|PY+)?)$", left_tags)
        predicate_tokens = tokens[predicate.start() : index] if predicate else []
        is_purpose = predicate and not any(_INFINITIVE_GOVERNOR.match(token.lowercase) for token in predicate_tokens)
        if not marker and not is_purpose:
            continue
        start = index + (len(marker[1].split()) if marker else 0)
        end = start + len(re.split(r"[,;(]", tag_sequence[start:])[0])
        if 3 <= end - start <= 12 and re.match(r"[NMVYJ](?:;|.[SCV])", tag_sequence[end - 1 :]):
            wh_phrase = "How" if tokens[index].lowercase == "by" else "Why"
            yield AnswerCandidate("long", range(start, end), range(index, end), (wh_phrase,))


def _find_quotation(tokens: Tokens) -> Iterator[AnswerCandidate]:
    """Yield the quoted text, if `tokens` has exactly one pair of quotation marks."""
    quote_indices = [index for index, token in enumerate(tokens) if token.text in ('"', "“", "”")]
    if len(quote_indices) == 2:
        open_index, close_index = quote_indices
        span = range(open_index + 1, close_index - (tokens[close_index - 1].tag in ",;"))
        if 1 <= len(span) <= 10 and tokens[span.start].tag not in ",;()?":
            answer_type: AnswerType = "long" if len(span) > 2 else "noun"
            yield AnswerCandidate(answer_type, span, extend_span(tokens, open_index, close_index + 1), ("What",))
