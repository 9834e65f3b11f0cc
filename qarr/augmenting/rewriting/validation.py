"""Detection of malformed pairs. They are skipped, because a wrong statement is worse than none."""

import re
from collections.abc import Sequence
from itertools import pairwise

from qarr.augmenting.lexicon import parse_word_set
from qarr.augmenting.rewriting import skip_reasons
from qarr.augmenting.rewriting.articles import MEASURE_MODIFIER, is_demonym, is_team_name
from qarr.augmenting.rewriting.questions import Question
from qarr.augmenting.rewriting.skip_reasons import SkipError
from qarr.augmenting.rewriting.tokens import (
    Tokens,
    find_head_index,
    get_last_token,
    get_tag,
    get_token,
    get_word,
    has_tag,
    has_word,
    tokenize_text,
)
from qarr.augmenting.rewriting.verbs import has_verb

_SENTENCE_BOUNDARY = re.compile(r"[a-z]{4}\.[A-Z][a-z]")
_REGION_NOUNS = parse_word_set("country nation region area")
_BARE_MEASURE = re.compile(r"\d\d?|\d+-yard(er)?")


def validate_pair(question: Question, answer: Tokens, spans: Sequence[str]) -> None:
    """Raise `SkipError` if `answer`, the tokens of `spans`, cannot replace the wh-phrase of `question`."""
    first_word = get_word(question.wh_phrase, 0)
    if get_tag(question.prefix, 0) == "auxiliary":
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    if question.is_quantitative and get_word(question.preposition, 0) == "by" and first_word == "more":
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)  # "By how many more" marks the difference twice.
    is_multi_span = len(spans) > 1 and not question.has_options
    if is_multi_span and (any(map(_is_fragment, spans)) or len(set(map(_is_verb_phrase, spans))) > 1):
        raise SkipError(skip_reasons.ANSWER_MISMATCH)
    if is_multi_span and _has_mixed_span_types(question, spans):
        raise SkipError(skip_reasons.ANSWER_MISMATCH)
    if is_multi_span and not question.is_quantitative and _is_unreliable_list(question, spans):
        raise SkipError(skip_reasons.ANSWER_MISMATCH)
    if any(_SENTENCE_BOUNDARY.search(span) for span in spans):
        raise SkipError(skip_reasons.ANSWER_MISMATCH)
    if first_word == "event" and get_word(question.remainder, 0) in ("caused", "led") and has_verb(answer):
        raise SkipError(skip_reasons.ANSWER_MISMATCH)  # A clause can't be a subject.
    if is_multi_span and [token.word for token in question.wh_phrase] == ["age", "group"]:
        raise SkipError(skip_reasons.ANSWER_MISMATCH)
    if _is_fragmented_answer(question, answer):
        raise SkipError(skip_reasons.ANSWER_MISMATCH)
    if _is_incomplete_age_range(question, answer):
        raise SkipError(skip_reasons.ANSWER_MISMATCH)
    if first_word in _REGION_NOUNS and not question.is_quantitative and is_demonym(answer):
        raise SkipError(skip_reasons.ANSWER_MISMATCH)  # "Which country: Italian"
    if first_word == "day" and not question.is_quantitative and len(answer) == 1 and answer[0].word.isdigit():
        raise SkipError(skip_reasons.ANSWER_MISMATCH)
    if is_multi_span and not question.is_quantitative and all(map(_BARE_MEASURE.fullmatch, spans)):
        raise SkipError(skip_reasons.ANSWER_MISMATCH)  # "From 37 and 25": the unit is missing.


def _has_mixed_span_types(question: Question, spans: Sequence[str]) -> bool:
    """Return whether `spans` differ in type, as when the evidence was annotated together with the answer."""
    tokenized_spans = [span_tokens for span in spans if (span_tokens := tokenize_text(span))]
    span_types = {
        (
            span_tokens[0].tag == "preposition" and get_word(span_tokens, 1) in ("a", "an"),
            any(MEASURE_MODIFIER.fullmatch(token.word) for token in span_tokens),
            (question.wh_word == "who" or get_word(question.wh_phrase, 0).startswith("player"))
            and any(token.is_name for token in span_tokens),
        )
        for span_tokens in tokenized_spans
    }
    verb_forms = {
        span_tokens[0].is_gerund
        for span_tokens in tokenized_spans
        if (span_tokens[0].is_gerund or span_tokens[0].is_past) and not span_tokens[0].is_noun
    }
    is_range = has_word(question.wh_phrase, ("age",)) and any(span.isdigit() for span in spans)
    return len(span_types) > 1 or len(verb_forms) > 1 or is_range  # A range split into "20" and "24 years".


def _is_unreliable_list(question: Question, spans: Sequence[str]) -> bool:
    """Return whether `spans` are probably parts or variants of one answer, or are not parallel."""
    tokenized_spans = [span_tokens for span in dict.fromkeys(spans) if (span_tokens := tokenize_text(span))]
    if len(tokenized_spans) < 2:
        return False
    if any(second.startswith(first) and first.isalpha() for first, second in pairwise(sorted(set(spans)))):
        return True  # "Kenya" and "Kenyan"
    span_types = {
        (any(token.is_name for token in span_tokens), question.wh_word == "who" and is_team_name(span_tokens[-1]))
        for span_tokens in tokenized_spans
    }
    return len(span_types) > 1 or any(_is_bare_singular(span_tokens) for span_tokens in tokenized_spans[1:])


def _is_bare_singular(span_tokens: Tokens) -> bool:
    """Return whether a name modifies a singular common noun with no determiner in `span_tokens`: "Darfur conflict"."""
    head = span_tokens[find_head_index(span_tokens)]
    is_singular = head.is_noun and not (head.is_name or head.is_plural or head.is_gerund or head.is_adjective)
    return is_singular and span_tokens[0].tag == "open" and any(token.is_name for token in span_tokens)


def _is_incomplete_age_range(question: Question, answer: Tokens) -> bool:
    """Return whether `answer` to "which age group" has an age that has no bound: "65 years of age"."""
    words = [token.word for token in answer]
    is_open_ended = any(
        words[index : index + 3] == ["years", "of", "age"]
        and get_word(answer, index - 2) in ("", "and", ",")
        and get_word(answer, index + 4) not in ("older", "over", "younger", "under", "up", "more")
        for index in range(len(words))
    )
    return (
        has_word(question.wh_phrase, ("age", "groups"))
        and not question.is_quantitative
        and is_open_ended
        and "between" not in words
    )


def _is_fragmented_answer(question: Question, answer: Tokens) -> bool:
    """Return whether `answer` is not the noun phrase that `question` asks for: "37.9 Malaysian", "twice to a poet"."""
    if question.wh_word not in ("what", "which", "who"):
        return False
    if question.has_options:
        has_figure = any(token.tag == "number" and "." in token.word for token in (answer[0], answer[-1]))
        return has_figure and any(token.is_name for token in answer)
    if question.wh_word == "who":
        return (
            has_verb(answer)
            and answer[-1].is_name
            and not has_tag(answer, "preposition")
            and not has_tag(answer, "punctuation")
        )
    return (
        bool(question.wh_phrase)
        and answer[0].word.endswith("ly")
        and answer[0].is_adverb
        and get_word(answer, 1) == "to"
    )


def _is_verb_phrase(span: str) -> bool:
    """Return whether `span` starts with a verb. Verb phrases cannot be coordinated with noun phrases."""
    tokens = tokenize_text(span)
    verb = get_token(tokens, 0)
    return (verb.is_gerund or verb.is_past) and not verb.is_noun and not get_token(tokens, 1).is_plural


def _is_fragment(span: str) -> bool:
    """Return whether `span` is not a complete list item, as in "between 20"."""
    tokens = tokenize_text(span)
    words = [token.word for token in tokens]
    has_final_function_word = get_last_token(tokens).tag in ("preposition", "auxiliary", "determiner", "conjunction")
    return (
        (has_final_function_word and len(tokens) > 1) or ("between" in words and "and" not in words) or has_verb(tokens)
    )
