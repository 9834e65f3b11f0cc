"""Validation of "how many" questions: detects a malformed question, or an answer that is not a count."""

import re
from collections.abc import Sequence
from itertools import pairwise

from qarr.augmenting.lexicon import (
    BE_FORMS,
    DO_FORMS,
    HAVE_FORMS,
    QUANTIFIERS,
    TEMPORAL,
    TIME_UNITS,
    UNITS,
    parse_word_set,
)
from qarr.augmenting.rewriting import fillers, skip_reasons
from qarr.augmenting.rewriting.questions import Question
from qarr.augmenting.rewriting.skip_reasons import SkipError
from qarr.augmenting.rewriting.tokens import Tokens, get_last_token, get_tag, get_token, get_word, has_tag, has_word
from qarr.augmenting.rewriting.verbs import skip_adverbs

_QUANTITY_WORDS = QUANTIFIERS | parse_word_set(
    "no none once twice half dozen dozens hundreds thousands millions billions numerous multiple various"
)
_COLLECTIVE_NOUNS = fillers.PROPORTION_NOUNS | parse_word_set(
    "total people personnel staff police cavalry infantry aircraft difference"
)
_FRACTIONAL_QUANTITY_WORDS = (
    UNITS
    | fillers.PROPORTION_NOUNS
    | parse_word_set("per every average rate million millions billion billions thousands times")
)
_CHANGE_VERBS = parse_word_set("increased decreased declined increase decrease")
_MAGNITUDES = parse_word_set("thousand thousands million millions billion billions")
_CONNECTIVES = TEMPORAL | parse_word_set("than as compared between versus vs from")
_DECIMAL_FRACTION = re.compile(r"\d*\.\d*[1-9]\d*")


def validate_count_pair(question: Question, answer: Tokens, spans: Sequence[str]) -> None:
    """Raise `SkipError` if `question` is malformed or `answer` is not a count."""
    wh_phrase, tokens = question.wh_phrase, question.wh_phrase + question.remainder
    if not any(token.tag == "number" or token.word in _QUANTITY_WORDS for token in answer):
        raise SkipError(skip_reasons.ANSWER_MISMATCH)
    if len(spans) > 1 and not question.has_options and "-" in spans[0]:
        raise SkipError(skip_reasons.ANSWER_MISMATCH)
    if len(answer) == 1 and _DECIMAL_FRACTION.fullmatch(answer[0].word) and _is_integer_count(question):
        raise SkipError(skip_reasons.ANSWER_MISMATCH)  # "1.5 more people": the answer is a percentage.
    if len(answer) == 1 and not fillers.is_numeral_one(answer) and _is_singular(wh_phrase):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    if (
        _is_malformed_count_phrase(wh_phrase)
        or _has_duplicate_copula(question.remainder)
        or get_last_token(tokens).word == "between"
    ):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    if not wh_phrase and get_word(question.remainder, 0) in TEMPORAL:
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)  # "8 before they left": the unit is missing.
    if question.is_time_offset and get_word(wh_phrase, 1) == "since" and get_word(question.remainder, 1) != "it":
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)  # Ambiguous: elapsed years, or years with an event.
    if get_token(wh_phrase, 0).is_comparative and _is_missing_than(tokens):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    if has_word(wh_phrase, _MAGNITUDES) and answer[0].word.isdigit() and len(answer[0].word) > 4:
        raise SkipError(skip_reasons.ANSWER_MISMATCH)  # "60000 thousand": the answer includes the magnitude.
    if _is_malformed_comparison(question) or _is_malformed_interval(question):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)


def validate_count_subject(question: Question) -> None:
    """Raise `SkipError` if the wh-phrase was parsed as the subject although `question` has another subject."""
    verb, first_token, second_token = (get_token(question.remainder, index) for index in range(3))
    if (
        verb.word in DO_FORMS
        and first_token.tag == "open"
        and first_token.is_noun
        and not first_token.is_name
        and any(token.is_past for token in question.remainder[2:4])
    ):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)  # "9 years did enrolment declined"
    if verb.tag != "auxiliary" and not question.prefix and _is_missing_auxiliary(question):
        raise SkipError(skip_reasons.NO_VERB)
    after_name = next((token for token in question.remainder[1:] if not token.is_name and token.word != "and"), verb)
    if verb.word in HAVE_FORMS and first_token.is_name and after_name.is_participle:
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)  # "2 runs had Ruiz hit"
    if verb.word in HAVE_FORMS and first_token.tag == "preposition" and first_token.word in ("with", "in", "by"):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)  # "4 daughters have with Ana"
    if get_word(question.wh_phrase, 0) in TIME_UNITS and get_tag(question.wh_phrase, 1) == "number":
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)  # "5 days 15th fair was held"
    if verb.word in _CHANGE_VERBS and first_token.word in ("from", "between"):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)  # "9 thefts decreased from 1981": the count is the change.
    if (
        verb.word in ("is", "was")
        and first_token.is_name
        and has_word(question.remainder, ("than",))
        and get_last_token(question.wh_phrase).is_adjective
    ):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)  # "4 more floors tall is Lee Tower than"
    if verb.word not in BE_FORMS or has_word(question.wh_phrase, fillers.PROPORTION_NOUNS):
        return
    if first_token.word in ("the", "their", "his", "her", "its", "this") and second_token.word not in (
        "same",
        "result",
    ):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)  # "900 births were the three largest towns"
    is_measure = not any(token.is_plural and token.word not in UNITS for token in question.wh_phrase)
    is_nominal = first_token.is_noun and not (first_token.is_name or first_token.is_participle or first_token.is_gerund)
    has_measure_word = has_word(question.wh_phrase, UNITS | {"million", "billion"})
    if (
        is_measure
        and has_measure_word
        and is_nominal
        and not first_token.is_comparative
        and first_token.word != "worth"
    ):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)  # "10 years apart were king Ivan's decrees"
    if first_token.is_plural and second_token.is_participle and not second_token.is_noun:
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)  # "5 places were uprisings held"


def _is_missing_auxiliary(question: Question) -> bool:
    """Return whether a question with a lexical first verb lacks "did" or "were": "how many yards Ruiz throw"."""
    wh_phrase, remainder = question.wh_phrase, question.remainder
    verb_index = skip_adverbs(remainder, 0)
    verb = get_token(remainder, verb_index)
    if verb.tag == "auxiliary" or not wh_phrase:
        return False
    if wh_phrase[0].word in UNITS and get_token(wh_phrase, 1).is_name:
        return True
    if (
        verb.is_participle
        and get_word(remainder, verb_index + 1) == "by"
        and not has_word(remainder, ("between",))
        and not has_tag(remainder, "auxiliary")
    ):
        return get_tag(remainder, verb_index + 2) != "number" and not get_token(remainder, verb_index + 2).is_gerund
    if has_word(wh_phrase[:2], ("between", "from")) and wh_phrase[0].word in TIME_UNITS:
        return True
    return verb.is_present and verb.is_plural and verb.word not in ("remains", "lives")


def _is_malformed_comparison(question: Question) -> bool:
    """Return whether `question` has a standard of comparison with no comparative, or compares unlike phrases."""
    wh_phrase, remainder = question.wh_phrase, question.remainder
    tokens = wh_phrase + remainder
    if get_last_token(wh_phrase).word == "difference":
        is_existential = get_word(remainder, 1) in ("there", "between")
        return is_existential == has_word(remainder, ("compared", "than"))
    if (
        get_token(wh_phrase, 0).is_comparative
        and get_word(remainder, 1) == "there"
        and get_token(remainder, 2).is_plural
    ):
        return not has_word(tokens, _CONNECTIVES)
    if get_word(remainder, 1) == "there" and get_last_token(wh_phrase).word in ("higher", "lower", "larger", "longer"):
        return True
    is_comparative = any(token.is_comparative or token.word.endswith("er") for token in tokens)
    if has_word(remainder, ("compared",)) and not (is_comparative or has_word(tokens, ("increase", "decrease"))):
        return True
    # "more Danes than Mexican"
    is_adjective = len(tokens) > 2 and tokens[-1].is_name and tokens[-1].word.endswith(("ican", "ian", "anic"))
    is_standard = (
        is_adjective and has_word(tokens[-4:], ("than", "compared")) and not has_word(tokens[-4:], ("in", "the"))
    )
    return is_standard and get_word(remainder, 1) == "there"


def _is_malformed_interval(question: Question) -> bool:
    """Return whether the endpoints of a time interval are malformed: "how many years passed since X to Y"."""
    remainder = question.remainder
    if get_last_token(question.wh_phrase).word not in TIME_UNITS or len(question.wh_phrase) > 2:
        return False
    verb_word, preposition = get_word(remainder, 0), get_word(remainder, 1)
    if preposition == "it" and get_word(remainder, 2) == "between":
        preposition, remainder = "between", remainder[1:]
    if verb_word in ("span", "spanned"):
        return preposition != "between" and not has_word(remainder, ("to", "until"))
    if preposition == "between" and not has_word(remainder, ("when", "that", "which", "time")):
        return _has_finite_endpoint(remainder[2:])
    if preposition in ("from", "of") and has_word(remainder, ("and",)):
        return not has_word(remainder, ("to", "until", "till"))
    return verb_word == "passed" and preposition in ("since", "after") and has_word(remainder, ("to", "and"))


def _has_finite_endpoint(endpoints: Tokens) -> bool:
    """Return whether `endpoints`, the objects of "between", include a finite clause: "the siege and Ana fled"."""
    return any(
        token.tag == "auxiliary"
        or (
            token.is_past
            and not token.is_noun
            and previous_token.is_noun
            and not previous_token.is_gerund
            and previous_token.word != "being"
        )
        for previous_token, token in pairwise(endpoints)
    )


def _is_integer_count(question: Question) -> bool:
    tokens = question.prefix + question.wh_phrase + question.remainder
    is_bare_subject = (
        len(question.wh_phrase) == 1
        and question.wh_phrase[0].is_comparative
        and get_tag(question.remainder, 0) == "open"
    )
    return (is_bare_subject or any(token.is_plural for token in question.wh_phrase)) and not has_word(
        tokens, _FRACTIONAL_QUANTITY_WORDS
    )


def _is_singular(wh_phrase: Tokens) -> bool:
    """Return whether the counted noun in `wh_phrase` is singular, as in "how many more household"."""
    if get_word(wh_phrase, 1) in ("longer", "shorter") and not wh_phrase[0].is_plural:
        return wh_phrase[0].word not in _COLLECTIVE_NOUNS  # "2 field longer than 30 yards"
    if any(token.is_plural or token.is_present or token.word in _COLLECTIVE_NOUNS for token in wh_phrase):
        return False
    return any(
        token.is_noun and not (token.is_name or token.is_adjective or token.is_participle) for token in wh_phrase[:3]
    )


def _is_malformed_count_phrase(wh_phrase: Tokens) -> bool:
    """Return whether the counted noun is missing ("9 before the war") or detached ("9 more, by one report, Danes")."""
    first_token = get_token(wh_phrase, 0)
    if get_last_token(wh_phrase).word == "percentage" and len(wh_phrase) < 3 and first_token.tag == "open":
        return True
    if first_token.word in ("before", "after") or (first_token.tag == "number" and "," in first_token.word):
        return True
    has_parenthetical = first_token.is_comparative and has_word(wh_phrase[1:3], (",",))
    return has_parenthetical and not has_word(wh_phrase, fillers.PROPORTION_NOUNS)


def _has_duplicate_copula(tokens: Tokens) -> bool:
    """Return whether one clause in `tokens` has "be" twice, as in "how many are more mills are there"."""
    has_copula = False
    for token in tokens:
        if token.word in BE_FORMS and has_copula:
            return True
        is_connective = (
            token.tag in ("wh", "subordinator", "conjunction", "punctuation", "pronoun") or token.word in _CONNECTIVES
        )
        has_copula = token.word in BE_FORMS or (has_copula and not is_connective)
    return False


def _is_missing_than(tokens: Tokens) -> bool:
    """Return whether two plural nouns are adjacent with no connective, as in "how many more women men were there"."""
    if has_word(tokens, _CONNECTIVES):
        return False
    return any(
        token.is_plural and next_token.is_plural and not next_token.is_present for token, next_token in pairwise(tokens)
    )
