"""Generates the question for an answer candidate, by wh-movement in its clause or from a template."""

import re
from dataclasses import replace
from random import Random

from qarr.augmenting.cloze.candidates import AnswerCandidate
from qarr.augmenting.cloze.named_entities import LOCATIVE_PREPOSITIONS
from qarr.augmenting.cloze.noise import add_noise, break_verbatim_overlap
from qarr.augmenting.cloze.tokens import (
    CONTENT_TAGS,
    FINITE_AUXILIARIES,
    Token,
    Tokens,
    get_do_form,
    get_verb_tags,
    inflect_verb,
    join_tags,
    render_text,
)
from qarr.augmenting.lexicon import HAVE_FORMS, parse_word_set

MIN_QUESTION_WORDS = 5
MAX_QUESTION_WORDS = 16
MARKUP = re.compile(r"[*_`#|<>\[\]{}\\=~^@]")
# The probability that the wh-phrase stays in situ, where wh-movement is possible and where it is not.
_IN_SITU_PROBABILITY = 0.04
_IN_SITU_FALLBACK_PROBABILITY = 0.2
_FRONTING_PROBABILITY = 0.3
_CONNECTIVES = parse_word_set("also however then thus therefore furthermore moreover meanwhile nevertheless even")
_SUBORDINATING_PREPOSITIONS = parse_word_set("as after before since until with")
_EXAMPLE_MARKERS = ("such as", "including", " like")
_UNRESOLVED_PRONOUNS = parse_word_set("it he she they there")
_FRONTABLE_PREPOSITIONS = parse_word_set("in during after before at under since")
_PHRASE_END = re.compile(r"[NMUVJO][PTC;]|[NMUV]R")


def generate_question(tokens: Tokens, candidate: AnswerCandidate, rng: Random) -> str | None:
    """Return a question that `candidate` answers, or None if the sentence `tokens` yields no valid question."""
    if tokens[-1].text == "?":
        return None
    generate = _fill_template if candidate.slot_spans else _transform_clause
    question = generate(tokens, candidate, rng.choice(candidate.wh_phrases), rng)
    if not question or len(question.split()) > MAX_QUESTION_WORDS or MARKUP.search(question):
        return None
    return f"{question[0].upper()}{question[1:]}?"


def _fill_template(tokens: Tokens, candidate: AnswerCandidate, template: str, rng: Random) -> str | None:
    """Return `template` filled with `candidate.slot_spans`, or None if a filler is empty or contains a pronoun."""
    for span in candidate.slot_spans:
        filler = _normalize_tokens(tokens[span.start : span.stop])
        if len(filler) > 10:
            filler = _truncate_end(filler, 10)
        if not filler or "O" in join_tags(filler):
            return None
        template = template.replace("{}", render_text(add_noise(filler, rng)), 1)
    return template


def _transform_clause(tokens: Tokens, candidate: AnswerCandidate, wh_phrase: str, rng: Random) -> str | None:
    """Return the clause of `candidate` as a question in which `wh_phrase` replaces `candidate.gap`, or None."""
    left, right = tokens[: candidate.gap.start], tokens[candidate.gap.stop :]
    if join_tags(left).count("(") > join_tags(left).count(")"):
        return None
    left, right = _normalize_tokens(left), _normalize_tokens(right)
    previous_word = left[-1].lowercase if left else ""
    if render_text(left).endswith(_EXAMPLE_MARKERS) or (wh_phrase == "When" and previous_word == "of"):
        return None
    if wh_phrase == "Where" and previous_word in LOCATIVE_PREPOSITIONS:
        left = left[:-1]
    has_preposition = tokens[candidate.gap.start].lowercase in ("in", "on", "during", "for")
    reordered = _reorder_clause(left, right, has_preposition or wh_phrase in ("When", "Where", "Why", "How"))
    in_situ_probability = _IN_SITU_PROBABILITY if reordered else _IN_SITU_FALLBACK_PROBABILITY
    if rng.random() < in_situ_probability and wh_phrase not in ("Why", "How"):
        return _generate_in_situ_question(left, wh_phrase, right, rng)
    if reordered is None:
        return None
    required, optional = reordered
    wh_length = len(wh_phrase.split())
    token_budget = MAX_QUESTION_WORDS - wh_length
    body = add_noise(required + _truncate_end(optional, min(token_budget, rng.randint(7, 13)) - len(required)), rng)
    adverbial = _find_frontable_adverbial(left, body) if rng.random() < _FRONTING_PROBABILITY else []
    body = body[: -len(adverbial)] if adverbial and body[-len(adverbial) :] == adverbial else body
    if len(body) > token_budget or render_text(body).lower() in render_text(tokens).lower():
        body = break_verbatim_overlap(body, rng)
    content_count = _count_content_words(body + adverbial) + (wh_length > 2 and wh_phrase.startswith(("How", "What")))
    if content_count < 3 or len(body) < 2 or len(body + adverbial) + wh_length < MIN_QUESTION_WORDS:
        return None
    if any(token.lowercase in _UNRESOLVED_PRONOUNS for token in body) or body[-1].tag in "CD":
        return None
    prefix = f"{render_text(adverbial)}, {wh_phrase[0].lower()}{wh_phrase[1:]}" if adverbial else wh_phrase
    return f"{prefix} {render_text(body)}"


def _count_content_words(tokens: Tokens) -> int:
    return sum(token.tag in CONTENT_TAGS for token in tokens)


def _find_frontable_adverbial(left: Tokens, body: Tokens) -> Tokens:
    """Return the prepositional phrase that ends `body`, or else the one that starts `left`, or an empty list."""
    if trailing := re.search(r"(?<=[NMV])P[DJNMU]*[NMU]$", join_tags(body)):
        return body[trailing.start() :] if body[trailing.start()].lowercase in _FRONTABLE_PREPOSITIONS else []
    leading = re.match(r"P[DJNMUP]{1,6}(?=,)", join_tags(left))
    return left[: leading.end()] if leading and left[0] not in body else []


def _generate_in_situ_question(left: Tokens, wh_phrase: str, right: Tokens, rng: Random) -> str | None:
    """Return a question like "The fleet sailed from which port", or None. The gap can be at any depth."""
    left_tags, right_clause = join_tags(left), _truncate_at_clause_boundary(right)
    clause = _get_last_clause(left[left_tags.rfind(";") + 1 :]) if left_tags[-1:] not in ",C" else []
    if not _invert_clause(clause) or clause[0].tag == "O" or _has_finite_verb(right_clause):
        return None
    prefix = break_verbatim_overlap(add_noise(_truncate_middle(clause, 11), rng), rng)
    suffix = _truncate_end(right_clause, 4) if join_tags(right).startswith("P") and rng.random() < 0.5 else []
    if _count_content_words(prefix) < 3 or not re.search("[XV]", join_tags(prefix)):
        return None
    return f"{render_text(prefix)} {wh_phrase[0].lower()}{wh_phrase[1:]} {render_text(suffix)}".strip()


def _normalize_tokens(tokens: Tokens) -> Tokens:
    """Return `tokens` without parentheticals, connectives and quotation marks, lowercased except names and numbers."""
    normalized, depth = [], 0
    for token in tokens:
        depth += token.tag == "("
        is_quotation_mark = token.tag == "?" and token.text in "\"“”‘’'"
        if not (depth or token.tag == ")" or token.lowercase in _CONNECTIVES or is_quotation_mark):
            normalized.append(token if token.tag in "MU" else replace(token, text=token.lowercase))
        depth -= depth > 0 and token.tag == ")"
    return normalized


def _reorder_clause(left: Tokens, right: Tokens, is_adverbial: bool) -> tuple[Tokens, Tokens] | None:
    """Apply wh-movement to the gap between `left` and `right`. `is_adverbial` is whether the gap is an adverbial.

    Returns the tokens that must follow the wh-phrase and those that may follow them, or None if no rule applies.
    """
    left = left[join_tags(left).rfind(";") + 1 :]
    left_tags, right_tags = join_tags(left), join_tags(right)
    if is_adverbial and re.fullmatch(r"[RS,]*", left_tags):
        # "In 1911, the bridge fell": the clause follows its adverbial.
        return _invert_clause(_truncate_at_clause_boundary(right[right_tags.startswith(",") :]))
    previous_word = left[-1].lowercase if left else ""
    subject_end = re.match(r"(?:,[^,;]+,|,?S)?(?=R*[XV])", right_tags)
    starts_clause = re.search(r"(?:^|[,S]|,C)R*$", left_tags) or previous_word in _SUBORDINATING_PREPOSITIONS
    if subject_end and starts_clause and not is_adverbial and previous_word != "whose":
        predicate = _build_finite_predicate(_truncate_at_clause_boundary(right[subject_end.end() :]))
        adverbial = _truncate_at_clause_boundary(left) if left_tags.startswith("P") and left_tags.endswith(",") else []
        return ([], predicate + adverbial) if predicate else None
    # A finite verb to the right means that the gap is inside a subject, or starts another clause.
    right_clause = _truncate_at_clause_boundary(right)
    if not left or (left_tags[-1] in ",CS" and not is_adverbial) or _has_finite_verb(right_clause):
        return None
    optional = right_clause if right_tags[:1] in ("P", "T", "R") else []
    clause = _get_last_clause(left)
    passive = not is_adverbial and re.fullmatch(r"([^XV]+)XR*VP", join_tags(clause))
    if passive and clause[-1].lowercase == "by" and clause[passive.end(1)].lowercase in ("was", "were"):
        return [inflect_verb(clause[-2], "VBD"), *clause[: passive.end(1)]], optional
    if not (inverted := _invert_clause(clause)):
        return None
    prefix, remainder = inverted
    # Extraction from a deeply nested prepositional phrase gives an unnatural question.
    if join_tags(remainder).count("P") > (1 if clause[-1].lowercase == "of" else 2):
        return None
    return prefix + _truncate_middle(remainder, 13 - len(prefix)), optional


def _build_finite_predicate(tokens: Tokens) -> Tokens:
    """Return `tokens` as a finite predicate ("kicking a goal" gives "kicked a goal"), or an empty list."""
    match = re.match(r"R*[XV][XVR]*", join_tags(tokens))
    if not match or _has_finite_verb(tokens[match.end() :]):
        return []
    verb = next(token for token in tokens if token.tag != "R")
    if verb.tag == "V" and verb.lowercase.endswith("ing"):
        return [inflect_verb(token, "VBD") if token is verb else token for token in tokens]
    return tokens if _is_finite(verb) else []


def _has_finite_verb(tokens: Tokens) -> bool:
    matches = re.finditer(r"(?:^|(?<=[NMUOJ]))R*([XV])(?!P)|(?<![TX])(X)", join_tags(tokens))
    return any(_is_finite(tokens[match.start(match.lastindex or 0)]) for match in matches)


def _truncate_at_clause_boundary(tokens: Tokens) -> Tokens:
    boundary = re.search(r"[,;S]|CR*[VXO]|[CP](?=O[XV]|D?[JNM]+X)", join_tags(tokens))
    return tokens[: boundary.start()] if boundary else tokens


def _get_last_clause(tokens: Tokens) -> Tokens:
    """Return the last clause of `tokens`. A missing subject is copied from earlier tokens; if that fails, return []."""
    tokens = tokens[:-1] if join_tags(tokens).endswith(",") else tokens
    tags = join_tags(tokens)
    start = max((match.end() for match in re.finditer(r"[,S]C?|C(?=R*[VXO]|D?[JNM]+[XV])", tags)), default=0)
    if not re.match(r"R*[XV]", tags[start:]):
        return tokens[start:]
    left_tags = tags[:start]
    if left_tags.endswith("S") and tokens[start - 1].lowercase in ("which", "who", "that"):
        subject = re.search(r"(D?[JNM]*[NM]),?S$", left_tags)
    elif left_tags.endswith("C"):
        subject = re.search(r"(?:^|[,S])(O|D?[JNMG]*[NM])R*[XV][^S]*$", left_tags)
    else:
        subject = re.search(r"(?:^|,)(D?[JNMG]*[NM]),[^,]+,$", left_tags)
    return tokens[subject.start(1) : subject.end(1)] + tokens[start:] if subject else []


def _is_finite(verb: Token) -> bool:
    if verb.tag == "X":
        return verb.lowercase in FINITE_AUXILIARIES
    return bool(get_verb_tags(verb.lowercase) & {"VBD", "VBZ", "VB", "VBP"})


def _invert_clause(clause: Tokens) -> tuple[Tokens, Tokens] | None:
    """Apply subject-auxiliary inversion: "the fleet sailed from" gives ("did the fleet sail", "from").

    Returns None if `clause` does not start with a subject and a finite verb.
    """
    match = re.match(r"R*(?:P[DJ]*U(?!U))?(O|[DJNMU][DJNMUGPC]*?(?<=[NMU]))R*([XV])", join_tags(clause))
    if not match or not _is_finite(verb := clause[match.start(2)]):
        return None
    subject, remainder = _truncate_end(clause[match.start(1) : match.end(1)], 7), clause[match.end() :]
    remainder_tags = join_tags(remainder)
    if not subject or _has_finite_verb(remainder[len(remainder_tags) - len(remainder_tags.lstrip("RXV")) :]):
        return None
    if verb.tag == "X" and (verb.lowercase not in HAVE_FORMS or re.match("R*[VX]", remainder_tags)):
        return [verb, *subject], remainder
    # "The bridge built by Rome fell": this verb is a participle, and the main verb follows it.
    is_indefinite = subject[0].lowercase in ("a", "an")
    is_reduced_relative = remainder and (remainder[0].lowercase == "by" or (remainder[0].tag == "P" and is_indefinite))
    if is_reduced_relative and "VBN" in get_verb_tags(verb.lowercase):
        return None
    return [Token(get_do_form(verb.lowercase), -1, "X"), *subject, inflect_verb(verb, "VB")], remainder


def _truncate_end(tokens: Tokens, max_length: int) -> Tokens:
    """Return the longest prefix of `tokens` that has at most `max_length` tokens and ends at a phrase boundary."""
    tags = join_tags(tokens) + ";"
    ends = (end for end in range(min(max_length, len(tokens)), 0, -1) if _PHRASE_END.match(tags, end - 1))
    return tokens[: next((end for end in ends if end == len(tokens) or tokens[end].lowercase != "of"), 0)]


def _truncate_middle(tokens: Tokens, max_length: int) -> Tokens:
    """Return `tokens` truncated to `max_length`, keeping the final verb and prepositions, which govern the gap."""
    if len(tokens) <= max_length:
        return tokens
    governor = re.search(r"(?:T?V)?P*$", join_tags(tokens))
    suffix = tokens[governor.start() :] if governor else []
    return _truncate_end(tokens[: len(tokens) - len(suffix)], max_length - len(suffix)) + suffix
