"""Correction of spelling and grammar errors in a question, which would break parsing or remain in the statement."""

import re

from qarr.augmenting.lexicon import (
    BE_FORMS,
    DO_FORMS,
    ORDINALS,
    QUANTIFIERS,
    TEMPORAL,
    TIME_UNITS,
    UNITS,
    load_lexicon,
    parse_word_set,
)
from qarr.augmenting.rewriting import articles
from qarr.augmenting.rewriting.tokens import Tokens, create_token, get_token, get_word, has_word, replace_text

_SIZE_SUPERLATIVES = {"most": "largest", "least": "smallest", "fewest": "smallest"}
_DEDUPLICATED_WORDS = parse_word_set("the a of for from many")
_COMPARISON_MARKERS = parse_word_set("than compared versus vs")


def correct_errors(tokens: Tokens) -> Tokens:
    """Return a corrected copy of `tokens`. Iterates in reverse, so that an edit never shifts an unvisited index."""
    tokens = list(tokens)
    for index in reversed(range(len(tokens) - 1)):
        token = tokens[index]
        if token.word in _DEDUPLICATED_WORDS and tokens[index + 1].text == token.word:
            del tokens[index + 1]
        elif _is_compared_with_verb(tokens, index):
            tokens[index : index + 2] = [create_token("than")]
        elif token.word == "it" and tokens[index + 1].word == "'s" and _is_possessive_position(tokens, index):
            tokens[index : index + 2] = [create_token(token.text + "s", token.leading_space)]
        elif correction := _find_correction(tokens, index):
            tokens = replace_text(tokens, index, correction.capitalize() if token.text.istitle() else correction)
        elif _is_missing_apostrophe(tokens, index):
            tokens[index : index + 1] = [create_token(token.text[:-1], token.leading_space), create_token("'s", "")]
        elif _is_missing_possessive(tokens, index):
            tokens.insert(index + 1, create_token("'" if token.word.endswith("s") else "'s", ""))
        elif article := _find_missing_article(tokens, index):
            tokens.insert(index + 1, create_token(article))
    return articles.insert_team_articles(tokens)


def _find_correction(tokens: Tokens, index: int) -> str | None:
    """Return the replacement for the text of `tokens[index]`, or None if no rule applies."""
    token, previous_token, next_token = tokens[index], get_token(tokens, index - 1), tokens[index + 1]
    text = token.text if index else token.word
    if text == "where" and next_token.word == "there":
        return "were"
    if text in ("then", "over") and _is_than_expected(tokens, index):
        return "than"
    if text in ("a", "an") and next_token.word[:1].isdigit() and "-" in next_token.word:
        return articles.select_indefinite_article(next_token).word
    if text == "a" and articles.VOWEL_SOUND.match(next_token.word) and next_token.tag == "open":
        return "an"
    if text == "that" and previous_token.is_comparative and next_token.tag == "number":
        return "than"
    if (
        text == "past"
        and previous_token.word in TIME_UNITS
        and next_token.word in ("between", "since", "from", "before", "after")
    ):
        return "passed"
    if text in _SIZE_SUPERLATIVES and next_token.word == "number" and get_word(tokens, index + 2) == "of":
        return _SIZE_SUPERLATIVES[text] if previous_token.word != "at" else None
    if text in ("to", "through") and previous_token.tag == "number" and get_word(tokens, index - 2) == "between":
        return "and" if next_token.tag == "number" and not has_word(tokens[index:], ("and",)) else None
    if text == "or" and has_word(tokens[max(index - 4, 0) : index], ("neither",)):
        return "nor"
    if text == "less" and (next_token.is_name or next_token.is_gerund) and previous_token.word == "many":
        return "fewer"
    if text == "least" and previous_token.word != "at" and next_token.is_plural and not next_token.is_name:
        return "fewest"
    if text == "less" and next_token.is_plural and next_token.word not in UNITS and not next_token.is_name:
        return "fewer"
    if (
        text == "there"
        and next_token.word in ORDINALS | {"own"}
        and get_token(tokens, index + 2).is_noun
        and previous_token.is_past
    ):
        return "their"
    if text == "lead" and previous_token.word in ("who", "that") and not get_token(tokens, index - 2).is_plural:
        return "led" if previous_token.word == "who" or next_token.word == "to" else None
    if (
        token.is_past
        and not token.is_base
        and previous_token.tag == "negation"
        and get_word(tokens, index - 2) == "did"
    ):
        return load_lexicon().pasts.get(text)
    return None


def _is_compared_with_verb(tokens: Tokens, index: int) -> bool:
    """Return whether "compared to" at `index` must be "than", as in "how many more drove compared to walked"."""
    return (
        tokens[index].word == "compared"
        and tokens[index + 1].word == "to"
        and get_token(tokens, index + 2).is_past
        and get_word(tokens, index - 1) not in ("as", "when")
        and any(token.is_comparative for token in tokens[: min(index, 5)])
    )


def _is_possessive_position(tokens: Tokens, index: int) -> bool:
    """Return whether "it's" at `index` is a misspelling of "its"."""
    previous_token, next_token = get_token(tokens, index - 1), get_token(tokens, index + 2)
    return previous_token.is_base or (
        previous_token.tag == "preposition" and previous_token.word not in TEMPORAL and next_token.tag != "determiner"
    )


def _is_than_expected(tokens: Tokens, index: int) -> bool:
    if "how" not in (tokens[0].word, tokens[1].word) or get_word(tokens, index - 1) in ("and", ",", "or"):
        return False
    if not any(token.is_comparative for token in tokens[: min(index, 5)]):
        return False
    if tokens[index].word == "then":
        return all(token.word != "than" for token in tokens)
    return tokens[index + 1].is_name and not has_word(tokens, _COMPARISON_MARKERS)


def _is_ranked_noun_start(tokens: Tokens, index: int) -> bool:
    """Return whether a phrase such as "longest run" or "second longest run" starts at `index`."""
    token, next_token = get_token(tokens, index), get_token(tokens, index + 1)
    is_superlative = token.is_superlative and token.word not in QUANTIFIERS
    is_rank = (is_superlative or token.word in ("first", "second", "third", "leading")) and not token.is_name
    return is_rank and next_token.tag == "open" and (next_token.is_noun or next_token.is_superlative)


def _is_missing_apostrophe(tokens: Tokens, index: int) -> bool:
    """Return whether `tokens[index]` is a possessive spelled as a plural, as in "was the games longest run"."""
    token = tokens[index]
    if not token.word.endswith("s"):
        return False
    if re.search("[^aeiou]ys$", token.word) and token.word[:-1] in load_lexicon().nouns:  # "citys"
        return tokens[index + 1].tag == "open" and not tokens[index + 1].is_gerund
    is_regular_plural = load_lexicon().plurals.get(token.word) == token.word[:-1] and not token.is_name
    is_in_predicate = get_word(tokens, index - 1) == "the" and get_word(tokens, index - 2) in ("is", "was")
    return is_regular_plural and is_in_predicate and _is_ranked_noun_start(tokens, index + 1)


def _is_missing_possessive(tokens: Tokens, index: int) -> bool:
    """Return whether the name at `index` needs a possessive marker, as in "how long was Ruiz second run"."""
    token, next_token = tokens[index], tokens[index + 1]
    if not (token.is_name or articles.is_team_name(token)):
        return False
    is_ranked = _is_ranked_noun_start(tokens, index + 1)
    if articles.is_team_name(token) and get_word(tokens, index - 1) == "the":
        is_modified = next_token.word in ("only", "current", "final") and get_token(tokens, index + 2).is_noun
        return (is_ranked or is_modified) and get_word(tokens, index - 2) not in DO_FORMS
    if token.is_name and token.word.endswith("s") and is_ranked and get_token(tokens, index + 2).text.islower():
        return not has_word(tokens[max(index - 3, 0) : index], DO_FORMS | {"the"})
    is_before_noun = next_token.is_noun and not (next_token.is_name or next_token.is_participle or next_token.is_gerund)
    is_measured = token.word.endswith("s") and is_before_noun and has_word(tokens[:4], ("yards",))
    if tokens[0].word != "how" or not token.is_name or not (is_ranked or is_measured):
        return False
    while get_token(tokens, index).is_name:
        index -= 1
    return get_word(tokens, index) in BE_FORMS | {"than", "between"}


def _find_missing_article(tokens: Tokens, index: int) -> str | None:
    """Return the article to insert after `index`, or None: "threw longest pass", "kicked 40-yard goal"."""
    token, next_token = tokens[index], tokens[index + 1]
    if token.word in ("in", "during") and next_token.text in ("first", "second", "third", "fourth"):
        is_period = get_word(tokens, index + 2) in ("quarter", "half") and not get_token(tokens, index + 3).is_noun
        return "the" if is_period else None
    is_preposition = token.tag == "preposition" and token.word not in ("of", "per", "as", "to", "by")
    is_endpoint = token.word == "and" and get_word(tokens, index + 2) == "of" and has_word(tokens[:index], ("between",))
    is_determined = is_preposition or is_endpoint or token.word in ("did", "was")
    if is_determined and articles.is_article_missing(tokens, index + 1):
        return "the"
    is_name_position = (
        is_determined or token.word in ("by", "to") or (token.word == "of" and not get_token(tokens, index - 1).is_name)
    )
    if is_name_position and token.text.islower():
        return "the" if articles.is_bare_name(tokens, index + 1) else None
    if next_token.word == "most" and token.word in ("score", "scored", "kicked", "threw", "had", "caught"):
        is_plural = any(other_token.is_plural for other_token in tokens[index + 2 : index + 4])
        return "the" if is_plural and tokens[index + 2].tag == "open" else None
    if not (token.is_past and not token.is_base and tokens[0].tag == "wh"):
        return None
    if index < 3 and next_token.is_superlative and _is_ranked_noun_start(tokens, index + 1):
        return "the"
    if articles.MEASURE_MODIFIER.fullmatch(next_token.word) and get_token(tokens, index + 2).is_noun:
        is_plural = any(other_token.is_plural for other_token in tokens[index + 2 : index + 5])
        return None if is_plural else articles.select_indefinite_article(next_token).word
    return None
