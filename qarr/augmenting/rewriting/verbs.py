"""Verb detection without a tagger: the lexicon gives the possible parts of speech, and the context selects one."""

from qarr.augmenting.lexicon import (
    BE_FORMS,
    DO_FORMS,
    ORDINALS,
    PARTICLES,
    QUANTIFIERS,
    RELATIVES,
    TEMPORAL,
    USUALLY_NOUNS,
    USUALLY_VERBS,
    load_lexicon,
    parse_word_set,
)
from qarr.augmenting.rewriting.tokens import Token, Tokens, get_tag, get_token, get_word

_DEMONSTRATIVES = parse_word_set("this these those")
_PLURAL_SUBJECT_WORDS = RELATIVES | parse_word_set("many more percent")
_PREVERBAL_ADVERBS = parse_word_set(
    "also first still only just ever once then last now often always all both each later already most"
)


def is_preverbal_adverb(token: Token) -> bool:
    """Return whether `token` can occur between an auxiliary and its verb."""
    return (
        token.tag == "negation" or token.word in _PREVERBAL_ADVERBS or (token.is_adverb and token.word.endswith("ly"))
    )


def skip_adverbs(tokens: Tokens, index: int) -> int:
    """Return the first index from `index` on that does not hold a preverbal adverb."""
    while is_preverbal_adverb(get_token(tokens, index)) and not (
        tokens[index].word in QUANTIFIERS and get_word(tokens, index + 1) == "of"
    ):
        index += 1
    return index


def find_adverbs_start(tokens: Tokens, index: int, min_index: int = 1) -> int:
    """Return the start index, at least `min_index`, of the adverbs that directly precede `index`."""
    while (
        index > min_index
        and is_preverbal_adverb(tokens[index - 1])
        and get_tag(tokens, index - 2) not in ("determiner", "possessive")
    ):
        index -= 1
    return index


def is_noun_phrase_start(token: Token) -> bool:
    return token.tag in ("determiner", "pronoun", "number") or token.is_name or token.word in QUANTIFIERS


def is_noun_position(tokens: Tokens, index: int) -> bool:
    """Return whether the token before `index` excludes a verb at `index`."""
    previous_token = get_token(tokens, index - 1)
    if previous_token.word == "'" and get_word(tokens, index - 2).endswith("s"):
        return True
    if previous_token.tag == "determiner":
        return previous_token.word not in _DEMONSTRATIVES or tokens[index].is_noun
    return previous_token.tag in ("possessive", "preposition") or previous_token.word in ("``", "(")


def is_clause_start(tokens: Tokens, index: int) -> bool:
    token = tokens[index]
    if token.word == "that":
        return get_tag(tokens, index - 1) not in ("preposition", "auxiliary", "boundary")
    return token.tag in ("subordinator", "wh")


def compute_verb_score(tokens: Tokens, index: int) -> float:
    """Return a heuristic score for a verb at `index`. Above zero, a verb is the more probable part of speech."""
    token, previous_token, next_token = tokens[index], get_token(tokens, index - 1), get_token(tokens, index + 1)
    lemma = load_lexicon().presents.get(token.word, token.word)
    score = 0.5
    if not token.is_noun or (token.is_past and not token.is_base):
        score += 1 if token.is_adjective and not token.is_past else 2.5
    if lemma in USUALLY_VERBS:
        score += 2
    elif lemma in USUALLY_NOUNS:
        score -= 2.5
    if previous_token.tag == "pronoun" or (is_preverbal_adverb(previous_token) and previous_token.word not in ORDINALS):
        score += 2
    elif previous_token.tag == "conjunction":
        score -= 3
    elif (
        previous_token.tag == "number"
        or previous_token.is_superlative
        or (previous_token.is_adjective and not previous_token.is_noun)
    ):
        score -= 1.5
    elif previous_token.is_plural or previous_token.is_name:
        score += 0.5
    if next_token.tag in ("determiner", "pronoun") or next_token.word in PARTICLES:
        score += 2
    elif next_token.tag == "auxiliary" or next_token.tag == "possessive":
        score -= 2
    elif next_token.word == "of" and token.is_noun:
        score -= 2.5
    return score


def find_bare_infinitive(tokens: Tokens) -> int | None:
    """Return the index of the verb after the subject, or None. `tokens` follow an auxiliary such as "did" or "can"."""
    best_index, best_score, penalty = None, -3.0, 0.0
    for index in range(1, len(tokens)):
        token = tokens[index]
        penalty += 0.15
        if token.is_base or token.word in ("have", "do", "be", "like"):
            if tokens[index - 1].tag == "auxiliary":  # The verb of a relative clause.
                continue
            # "Did Ruiz laid waste"
            if index == 2 and tokens[0].is_name and tokens[1].is_past and not tokens[1].is_base:
                return None
            if is_noun_position(tokens, index) or (token.word == "last" and get_token(tokens, index + 1).is_base):
                continue
            score = compute_verb_score(tokens, index) - penalty - 2 * (token.word == "like")
            if score > best_score:
                best_index, best_score = index, score
        elif best_score > 0 and (token.tag in ("preposition", "auxiliary") or is_clause_start(tokens, index)):
            penalty += 0.7 if token.tag == "preposition" else 3
    return best_index


def is_finite_verb(tokens: Tokens, index: int) -> bool:
    """Return whether `tokens[index]` is a finite lexical verb, or a participle of the same form."""
    token, previous_token = tokens[index], get_token(tokens, index - 1)
    if not (token.is_past or token.is_present or token.is_base) or is_noun_position(tokens, index):
        return False
    if token.word == "compared" or (
        token.word == "combined" and get_word(tokens, index + 1) not in ("for", "to", "with")
    ):
        return False
    if token.is_past:
        is_modifier = (
            previous_token.is_superlative
            or previous_token.word in ("many", "more")
            or previous_token.tag in ("number", "wh")
        )
        next_token = get_token(tokens, index + 1)
        if (
            is_modifier
            and next_token.is_noun
            and not (next_token.is_name or next_token.is_adverb)
            and previous_token.word not in RELATIVES - {"which"}
        ):
            return False
        return not token.is_base or compute_verb_score(tokens, index) > 1
    if token.is_present:
        return not previous_token.is_plural and compute_verb_score(tokens, index) > 1
    has_plural_subject = previous_token.is_plural or previous_token.word in _PLURAL_SUBJECT_WORDS
    return (has_plural_subject or is_preverbal_adverb(previous_token)) and compute_verb_score(tokens, index) > 0.5


def has_verb(tokens: Tokens) -> bool:
    """Return whether `tokens` have a main verb, and so are a clause rather than a phrase."""
    for index, token in enumerate(tokens):
        if is_clause_start(tokens, index):
            return False
        if index and (token.tag == "auxiliary" or (token.is_present and not token.is_noun)):
            return True
        is_past_verb = index and token.is_past and is_finite_verb(tokens, index)
        is_nonfinite = tokens[index - 1].is_gerund or tokens[index - 1].word == "being"
        if is_past_verb and not is_nonfinite and get_word(tokens, index + 1) != "by":
            return True
    return False


def find_main_verb(tokens: Tokens, start_index: int) -> int | None:
    """Return the index of the main clause's first verb or auxiliary from `start_index` on, or None."""
    candidate_index, is_embedded, index = None, False, start_index
    while index < len(tokens):
        token, next_token = tokens[index], get_token(tokens, index + 1)
        if token.tag == "auxiliary":
            if candidate_index is not None and get_word(tokens, index - 1) in ("and", "but", "or", "to"):
                return candidate_index
            if not is_embedded or (token.word in DO_FORMS and next_token.tag != "negation"):
                return index
            is_embedded = False
            index = skip_adverbs(tokens, index + 1)
            index += get_token(tokens, index).is_participle or get_token(tokens, index).is_base
            continue
        if (
            token.word in (",", ":")
            and candidate_index is not None
            and index - candidate_index == 2
            and tokens[index - 1].word in ORDINALS
        ):
            return candidate_index  # "Which happened first, ...": the verbs that follow belong to the options.
        if is_clause_start(tokens, index) or (token.word in TEMPORAL | {"than", "as"} and candidate_index is not None):
            if candidate_index is not None and not _has_later_inversion(tokens, index):
                return candidate_index
            is_embedded = token.word not in ("than", "as")
        elif is_finite_verb(tokens, index):
            if is_embedded:
                is_embedded = False
            elif candidate_index is None:
                candidate_index = index
                has_object = is_noun_phrase_start(next_token) and (not token.is_noun or next_token.tag == "determiner")
                if has_object and not _has_later_inversion(tokens, index):
                    return index
        index += 1
    return candidate_index if candidate_index is not None else _find_highest_scoring_verb(tokens, start_index)


def _has_later_inversion(tokens: Tokens, start_index: int) -> bool:
    """Return whether an auxiliary from `start_index` on precedes its subject, as only that of the main clause does."""
    return any(
        (tokens[index].word in DO_FORMS and is_noun_phrase_start(tokens[index + 1]) and tokens[index - 1].word != "to")
        or (tokens[index].word in BE_FORMS and tokens[index + 1].word == "there")
        for index in range(start_index, len(tokens) - 1)
    )


def _is_unambiguous_adjective(token: Token) -> bool:
    return token.is_adjective and not token.is_noun


def _find_highest_scoring_verb(tokens: Tokens, start_index: int) -> int | None:
    candidate_indices = [
        index
        for index in range(start_index + 1, len(tokens))
        if (
            tokens[index].is_present
            or tokens[index].is_past
            or (tokens[index].is_base and not _is_unambiguous_adjective(tokens[index - 1]))
        )
        and not is_noun_position(tokens, index)
        and tokens[index].word not in ("compared", "combined")
        and not (index == len(tokens) - 1 and tokens[index].is_plural)
    ]
    best_index = max(candidate_indices, key=lambda index: compute_verb_score(tokens, index) - 0.1 * index, default=None)
    return best_index if best_index is not None and compute_verb_score(tokens, best_index) >= 0 else None


def find_inverted_auxiliary(tokens: Tokens, start_index: int) -> int | None:
    """Return the index of the auxiliary that precedes its subject, or None.

    In "how many years after the mill was built was it sold", that is the second "was".
    """
    auxiliary_index = None
    for index in range(start_index, len(tokens) - 1):
        token, next_token = tokens[index], tokens[index + 1]
        if token.tag != "auxiliary" or tokens[index - 1].word == "to" or next_token.tag == "negation":
            continue
        if token.word in DO_FORMS and find_bare_infinitive(tokens[index + 1 :]) is not None:
            return index
        if is_noun_phrase_start(next_token) or (
            next_token.is_noun and not next_token.is_participle and not next_token.is_gerund
        ):
            auxiliary_index = index if auxiliary_index is None or token.word in BE_FORMS else auxiliary_index
    return auxiliary_index
