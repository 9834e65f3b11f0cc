"""A clause in declarative order, and detection of the participles and stranded prepositions that delimit its parts."""

from dataclasses import dataclass

from qarr.augmenting.lexicon import TEMPORAL, parse_word_set
from qarr.augmenting.rewriting.tokens import BOUNDARY, Token, Tokens, get_tag, get_token, get_word, tag_as_verb
from qarr.augmenting.rewriting.verbs import find_adverbs_start, is_clause_start, is_noun_position, skip_adverbs

NAMING_PARTICIPLES = parse_word_set(
    "called named considered known nicknamed titled renamed termed dubbed labeled labelled deemed worth"
)
CATENATIVE_ADJECTIVES = parse_word_set("able unable willing likely")  # They take an infinitive, like a participle.
_DEVERBAL_PREPOSITIONS = parse_word_set("compared according including following regarding combined excluding")
_STRANDABLE_PREPOSITIONS = parse_word_set("of in on at to for from by with into as against about upon like through")
_POST_GAP_WORDS = parse_word_set(
    "in on at during when while because by with for from after before as to if since , "
    "throughout compared according against"
)
_FINAL_ADVERBS = parse_word_set("first second last more most next today now originally twice")


@dataclass(frozen=True, slots=True)
class Clause:
    """A clause in declarative order. The gap for the answer is in `complement`, which is all that follows `verbs`."""

    subject: Tokens
    verbs: Tokens
    complement: Tokens
    head_verb: Token = BOUNDARY  # The lexical verb as in the question; BOUNDARY if "be" is the only verb.
    is_durative: bool = False  # The answer is the duration of the state: "was king | for 9 years".


def build_participle_clause(auxiliary: Tokens, body: Tokens, verb_index: int) -> Clause:
    """Return the clause of `body`, with `auxiliary` before the participle at `verb_index`."""
    start_index = find_adverbs_start(body, verb_index)
    while (
        body[verb_index].word in ("been", "being") and get_token(body, skip_adverbs(body, verb_index + 1)).is_participle
    ):
        verb_index = skip_adverbs(body, verb_index + 1)
    verbs = [*auxiliary, *body[start_index:verb_index], tag_as_verb(body[verb_index])]
    return Clause(body[:start_index], verbs, body[verb_index + 1 :], body[verb_index])


def find_participle(body: Tokens, is_inverted: bool) -> int | None:
    """Return the index of the participle that follows the subject in `body`, or None: "the mill | built in 1850".

    `is_inverted` is true if the clause is known to have subject-auxiliary inversion.
    """
    participle_index, is_embedded = None, False
    for index in range(1, len(body)):
        token, next_token = body[index], get_token(body, index + 1)
        if is_clause_start(body, index) or (participle_index is not None and token.word in ("after", "before", "and")):
            if participle_index is not None or token.word in ("when", "if", "because", "while"):
                break
            is_embedded = True
        elif _is_predicate_participle(body, index, is_inverted):
            is_final = next_token.tag == "boundary" or (next_token.tag == "preposition" and index + 2 == len(body))
            if is_final and token.word in NAMING_PARTICIPLES:
                return index
            if is_embedded or body[index - 1].tag == "auxiliary":
                is_embedded = False
            elif participle_index is None or (
                is_inverted and is_final and body[participle_index].word != "being" and not token.is_base
            ):
                participle_index = index
    return participle_index


def _is_predicate_participle(body: Tokens, index: int, is_inverted: bool) -> bool:
    """Return whether `body[index]` is a participle, but not a noun ("the building") or modifier ("the failed raid")."""
    token, previous_token, next_token = body[index], body[index - 1], get_token(body, index + 1)
    if token.word in CATENATIVE_ADJECTIVES and next_token.word == "to":
        return True
    if not (token.is_participle or token.is_gerund or token.word == "being") or token.word in _DEVERBAL_PREPOSITIONS:
        return False
    if (
        is_noun_position(body, find_adverbs_start(body, index))
        or previous_token.is_superlative
        or previous_token.tag == "conjunction"
    ):
        return False
    if token.is_gerund and token.is_noun:
        has_subject = previous_token.is_name or previous_token.is_plural or previous_token.tag == "pronoun"
        return has_subject and next_token.tag != "open" and next_token.word != "of"
    if token.is_base and token.is_noun and (not is_inverted or next_token.tag == "open"):
        return False
    if (
        next_token.tag == "open"
        and next_token.is_noun
        and not (next_token.is_name or next_token.is_adverb)
        and (token.word not in NAMING_PARTICIPLES or previous_token.is_adjective)
    ):
        return is_inverted and previous_token.is_noun and not previous_token.is_adjective
    return True


def find_stranded_preposition(tokens: Tokens) -> int | None:
    """Return the index of a preposition in `tokens` that has no object, or None."""
    last_index = len(tokens) - 1
    # Not "40 yards or over".
    if get_word(tokens, last_index) == "by" or get_tag(tokens, last_index - 1) == "conjunction":
        return last_index if tokens[last_index].word == "by" else None
    for index, token in enumerate(tokens):
        if token.word in _STRANDABLE_PREPOSITIONS:
            next_token = get_token(tokens, index + 1)
            if get_word(tokens, index - 1) == "compared" and next_token.tag == "preposition":  # "compared to in 1910"
                continue
            if token.word == "from" and next_token.word == "when":
                continue
            if (
                token.word == "to"
                and index == 0
                and get_word(tokens, 2) in ("previous", "following")
                and len(tokens) == 4
            ):
                return index  # "lose to | the previous week"
            if index == 1 and tokens[0].is_comparative and next_token.is_gerund and get_tag(tokens, 3) == "preposition":
                return index  # "more of | living here"
            if next_token.word in _POST_GAP_WORDS or (index + 1 == last_index and next_token.word in _FINAL_ADVERBS):
                return index
            is_adverb = next_token.word in ("first", "last", "over")
            if is_adverb and get_word(tokens, index + 2) in ("after", "in", "the", ","):
                return index
        elif is_clause_start(tokens, index) and token.word != "that":
            break
    last_token = get_token(tokens, last_index)
    if last_token.tag == "preposition" and last_token.word != "than":
        return last_index if last_index == 0 or last_token.word not in TEMPORAL else None
    return last_index if last_token.word == "worth" else None
