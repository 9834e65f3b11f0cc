"""Removal: splitting off the last phrase of a statement, its tail."""

import re

from qarr.augmenting.lexicon import MONTHS, ORDINALS, PARTICLES, parse_word_set
from qarr.augmenting.rewriting import skip_reasons
from qarr.augmenting.rewriting.skip_reasons import SkipError
from qarr.augmenting.rewriting.tokens import Tokens, get_tag, get_token, get_word, join_tokens
from qarr.augmenting.rewriting.verbs import is_finite_verb, is_noun_phrase_start

_WORD = re.compile(r"\w+")
_ARTICLES = parse_word_set("the a an")
_LEFT_DELIMITERS, _RIGHT_DELIMITERS = parse_word_set("( [ “ ``"), parse_word_set(") ] ” ''")
_STOP_WORDS = parse_word_set("total combined altogether overall together all one ones so")


def find_tail_start(tokens: Tokens) -> int:
    """Return the start index of the tail. Raise `SkipError` if no split gives both a valid tail and a question."""
    reason, is_quoted, bracket_depth = skip_reasons.NO_TAIL, False, 0
    for index in range(len(tokens) - 1, 1, -1):
        word = tokens[index].word
        is_quoted ^= word == '"'
        bracket_depth += (word in _RIGHT_DELIMITERS) - (word in _LEFT_DELIMITERS)
        if is_quoted or bracket_depth > 0 or not _is_phrase_boundary(tokens, index):
            continue
        if not any(
            token.tag in ("open", "number", "verb") and token.word not in _STOP_WORDS for token in tokens[index:]
        ):
            continue
        if not _is_tail_leaked(join_tokens(tokens[:index]), join_tokens(tokens[index:])):
            return index
        reason = skip_reasons.TAIL_LEAKED
        break
    raise SkipError(reason)


def _is_phrase_boundary(tokens: Tokens, index: int) -> bool:
    previous_token, token = tokens[index - 1], tokens[index]
    if not token.leading_space or (
        token.tag == "punctuation" and token.word not in _LEFT_DELIMITERS and token.word != '"'
    ):
        return False
    if token.tag in ("negation", "conjunction", "possessive") or token.word in PARTICLES:
        return False
    if (
        index == len(tokens) - 1
        and token.word in ORDINALS
        and previous_token.tag in ("open", "verb")
        and not previous_token.is_adjective
    ):
        return not token.is_name
    if token.word == "place" and previous_token.word in ("take", "takes", "took", "taken"):
        return False
    if previous_token.word == "and":
        return _is_between_conjunction(tokens, index - 1)
    if token.is_gerund and previous_token.tag == "number" and get_tag(tokens, index + 1) == "preposition":
        return True  # "children under 18 | living with them"
    if previous_token.tag == "preposition":
        return not _is_inside_proper_name(tokens, index - 1) and not _is_inside_numeric_expression(tokens, index - 1)
    if previous_token.tag in ("verb", "auxiliary", "negation"):
        return not previous_token.text[0].isupper()
    if previous_token.word in PARTICLES:
        return get_tag(tokens, index - 2) == "verb" and token.tag != "preposition"
    if previous_token.is_base and get_word(tokens, index - 2) in ("to", "not", "n't"):
        return is_noun_phrase_start(token)
    return previous_token.is_past and is_noun_phrase_start(token) and is_finite_verb(tokens, index - 1)


def _is_between_conjunction(tokens: Tokens, index: int) -> bool:
    """Return whether the "and" at `index` belongs to a "between" whose first conjunct has a preposition.

    In "between the siege of Riga and the truce", a tail that starts after "of" would overlap both conjuncts.
    """
    has_nested_preposition = False
    for token in reversed(tokens[:index]):
        if token.word in ("between", "and"):
            return has_nested_preposition and token.word == "between"
        has_nested_preposition = has_nested_preposition or token.tag == "preposition"
    return False


def _is_inside_proper_name(tokens: Tokens, index: int) -> bool:
    """Return whether the preposition at `index` is part of a name: "Treaty of Ghent", "battle of the Boyne"."""
    previous_token, token = get_token(tokens, index - 1), tokens[index]
    next_token = get_token(tokens, index + 1 + (get_word(tokens, index + 1) == "the"))
    if token.text[0].isupper():
        return True
    if token.word == "of":
        return (previous_token.is_name and (next_token.is_name or next_token.tag == "number")) or (
            previous_token.word in ("battle", "siege", "treaty", "war", "peace") and next_token.tag == "open"
        )
    is_between_names = previous_token.is_name and next_token.is_name and next_token.word not in MONTHS
    return is_between_names and token.word in ("upon", "for", "on")


def _is_inside_numeric_expression(tokens: Tokens, index: int) -> bool:
    """Return whether the preposition at `index` is part of an expression such as "25 to 44" or "4th of July"."""
    previous_token, token, next_token = get_token(tokens, index - 1), tokens[index], get_token(tokens, index + 1)
    is_numeric = next_token.tag == "number" or next_token.text[:1].isdigit()
    is_numeric = is_numeric or next_token.word in MONTHS or next_token.word == "$"
    if token.word == "of" and next_token.word == "age" and previous_token.word == "years":
        return True
    if token.word == "at" and next_token.word in ("least", "most"):
        return True
    if token.word == "of" and previous_token.word == "out":
        return is_numeric and get_tag(tokens, index - 2) == "number"
    if token.word in ("to", "through", "thru", "of") and (previous_token.tag == "number" or previous_token.word == "%"):
        return is_numeric
    return is_numeric and token.word == "than" and previous_token.word in ("more", "less", "fewer")


def _is_tail_leaked(question: str, tail: str) -> bool:
    """Return whether the word sequence of `tail` also occurs in `question`, ignoring articles and case."""
    tail_words, question = [word for word in _WORD.findall(tail.lower()) if word not in _ARTICLES], question.lower()
    if tail_words and tail_words[-1] not in question:
        return False
    question_words = [word for word in _WORD.findall(question) if word not in _ARTICLES]
    return not tail_words or f" {' '.join(tail_words)} " in f" {' '.join(question_words)} "
