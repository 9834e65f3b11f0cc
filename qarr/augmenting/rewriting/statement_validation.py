"""Detection of grammatical defects in a finished statement, whether from the question or from a rule."""

from itertools import pairwise

from qarr.augmenting.lexicon import BE_FORMS, USUALLY_VERBS, load_lexicon, parse_word_set
from qarr.augmenting.rewriting import skip_reasons
from qarr.augmenting.rewriting.articles import MEASURE_MODIFIER, is_team_name
from qarr.augmenting.rewriting.skip_reasons import SkipError
from qarr.augmenting.rewriting.tokens import Token, Tokens, get_token, get_word, has_word
from qarr.augmenting.rewriting.verbs import compute_verb_score, find_bare_infinitive

_ADVERBIAL_NOUNS = parse_word_set(
    "total first second last next today back home north south east west per week ahead behind"
)
_INVALID_PAIRS = frozenset({("how", "many"), ("and", "or"), ("the", "of"), ("was", "than"), ("least", "less")})


def validate_statement(tokens: Tokens) -> None:
    """Raise `SkipError` if `tokens` have a defect such as a duplicated word or a remaining inversion."""
    if tokens[0].tag == "auxiliary":
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    for index, (token, next_token) in enumerate(pairwise(tokens)):
        is_duplicate = token.text == next_token.text and token.text.islower()
        if is_duplicate and token.tag in ("open", "auxiliary") and token.word != "had":
            raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
        if (token.word, next_token.word) in _INVALID_PAIRS or _is_missing_plural(tokens, index):
            raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
        if _is_ungrammatical_pair(token, next_token) or _has_unmatched_correlative(tokens, index):
            raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
        if token.word == "or" and next_token.tag == "auxiliary" and has_word(tokens[:index], ("not",)):
            raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)  # The scope of "not" is ambiguous.
        is_do_support = token.word in ("did", "does") and token.tag == "auxiliary"
        if (is_do_support or token.word in BE_FORMS) and next_token.word in ("he", "she", "they", "we"):
            raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
        if is_do_support and (next_token.is_name or next_token.word in ("the", "this")):
            verb_index = find_bare_infinitive(tokens[index + 1 :])
            if verb_index is not None and compute_verb_score(tokens, index + 1 + verb_index) > 2:
                raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)


def _is_ungrammatical_pair(token: Token, next_token: Token) -> bool:
    """Return whether `next_token` cannot follow `token`: "of in", "the were", "a largest"."""
    if token.text in ("the", "a", "an"):
        is_superlative = token.text != "the" and next_token.is_superlative and next_token.word.endswith("gest")
        return is_superlative or (next_token.tag in ("auxiliary", "determiner") and next_token.text.islower())
    if token.text in ("of", "in", "at") and next_token.text in ("in", "during", "of"):
        return token.text != next_token.text
    if token.word in ("are", "were") and next_token.word in USUALLY_VERBS:
        return not (next_token.is_participle or next_token.is_adjective or next_token.tag != "open")  # "were score"
    if token.text in ("for", "of", "with") and next_token.word == "than":
        return True
    return token.word == "marriage" and next_token.word in ("couples", "living", "couple")  # A noun for a participle.


def _is_missing_plural(tokens: Tokens, index: int) -> bool:
    """Return whether a singular noun follows a negated plural copula at `index`: "are not female householder"."""
    if tokens[index].word not in ("are", "were") or tokens[index + 1].tag != "negation":
        return False
    if get_word(tokens, index + 2) in ("a", "an", "someone"):
        return get_word(tokens, index + 3) not in ("part", "member")
    end_index = next(
        (end_index for end_index in range(index + 2, len(tokens)) if tokens[end_index].tag != "open"), len(tokens)
    )
    head = tokens[end_index - 1]
    is_noun = head.word in load_lexicon().nouns and not (
        head.is_name or head.is_plural or head.is_adjective or head.is_adverb
    )
    is_verb = any(token.is_participle or token.is_gerund or token.is_name for token in tokens[index + 2 : end_index])
    return is_noun and not is_verb and end_index - index > 3


def has_unmarked_possessive(tokens: Tokens) -> bool:
    """Return whether a name that ends in "s" modifies a noun in `tokens`: "Lees report", "Danes voters"."""
    for index, (token, next_token) in enumerate(pairwise(tokens)):
        if not (token.is_name and token.word.endswith("s") and token.text.istitle()) or " " in token.text:
            continue
        if next_token.tag == "number":
            is_modified = bool(MEASURE_MODIFIER.fullmatch(next_token.word))
        else:
            is_verb = next_token.is_past or next_token.is_gerund or next_token.is_present
            is_nominal = next_token.is_noun or (next_token.is_adjective and get_token(tokens, index + 2).is_noun)
            is_adverbial = next_token.word in _ADVERBIAL_NOUNS or next_token.is_comparative
            is_modified = is_nominal and not (
                is_verb or is_adverbial or next_token.is_name or next_token.word in USUALLY_VERBS
            )
        # A team is a usual modifier: "the Bears defence".
        if is_modified and (not is_team_name(token) or next_token.is_adjective):
            return True
    return False


def _has_unmatched_correlative(tokens: Tokens, index: int) -> bool:
    """Return whether the word at `index` lacks its second part: "either A and B", "between A before B"."""
    word, following_tokens = tokens[index].word, tokens[index + 1 :]
    if word == "either":
        return has_word(following_tokens, ("and",)) and not has_word(following_tokens, ("or",))
    if word == "between":
        return has_word(following_tokens, ("before",)) and not any(
            "and" in token.word.split() for token in following_tokens
        )
    return False
