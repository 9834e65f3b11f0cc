"""Questions with a list of options. The statement contains the selected option and omits the list."""

from qarr.augmenting.lexicon import MONTHS, ORDINALS, QUANTIFIERS, parse_word_set
from qarr.augmenting.rewriting import skip_reasons
from qarr.augmenting.rewriting.skip_reasons import SkipError
from qarr.augmenting.rewriting.tokens import Tokens, create_token, get_tag, get_word, has_word, set_leading_space
from qarr.augmenting.rewriting.verbs import find_main_verb, has_verb

_LIST_DELIMITERS = parse_word_set(": ; ? - -- – — (")
_RANGE_WORDS = parse_word_set(
    "more less fewer older younger longer shorter higher lower above below over under greater"
)


def split_options(tokens: Tokens, wh_index: int) -> tuple[Tokens, list[Tokens]]:
    """Return the question and the options of "Which is larger: A or B". The options are empty if there is no list."""
    or_indices = [index for index in range(wh_index + 2, len(tokens) - 1) if tokens[index].word == "or"]
    if not or_indices:
        return tokens, []
    delimiter_indices = [
        index
        for index in range(wh_index + 1, or_indices[-1])
        if tokens[index].word in _LIST_DELIMITERS or tokens[index].word == ","
    ]
    strong_indices = [index for index in delimiter_indices if tokens[index].word in (":", "?", ";")]
    verb_index = find_main_verb(tokens, wh_index + 1)
    if (
        verb_index is not None
        and not strong_indices
        and or_indices[0] < verb_index
        and delimiter_indices
        and tokens[verb_index - 1].word in (",", ")")
    ):
        options = _parse_options(tokens[delimiter_indices[0] + 1 : verb_index - 1])  # "Who, A or B, won"
        return tokens[: delimiter_indices[0]] + tokens[verb_index:], options
    post_ordinal_indices = [
        index for index in delimiter_indices[:1] if index - wh_index < 5 and tokens[index - 1].word in ORDINALS
    ]
    delimiter_indices = (
        strong_indices
        or post_ordinal_indices
        or [index for index in delimiter_indices if verb_index is not None and index > verb_index]
    )
    delimiter_indices = [index for index in delimiter_indices if not _is_date_comma(tokens, index)]
    if not delimiter_indices:
        return _split_undelimited_options(tokens, verb_index, or_indices[-1])
    end_index = len(tokens) - (tokens[delimiter_indices[0]].word == "(" and tokens[-1].word == ")")
    return tokens[: delimiter_indices[0]], _parse_options(tokens[delimiter_indices[0] + 1 : end_index])


def _is_date_comma(tokens: Tokens, index: int) -> bool:
    """Return whether `tokens[index]` is the comma in a date such as "May 4, 1911"."""
    return get_word(tokens, index - 2) in MONTHS and tokens[index - 1].tag == get_tag(tokens, index + 1) == "number"


def _split_undelimited_options(
    tokens: Tokens, verb_index: int | None, last_or_index: int
) -> tuple[Tokens, list[Tokens]]:
    """Return the question and options where no delimiter separates them: "Which came first the siege or the treaty"."""
    if verb_index is None or tokens[last_or_index + 1].word in _RANGE_WORDS:
        return tokens, []
    for index in range(verb_index + 1, last_or_index - 1):
        token, next_token = tokens[index], tokens[index + 1]
        is_degree_word = token.is_comparative or token.word in ("first", "second", "last")
        if (
            is_degree_word
            and index == verb_index + 1
            and tokens[verb_index].word not in ("had", "has", "have", "scored")
        ) or (
            token.tag == "open"
            and not token.is_name
            and token.word not in QUANTIFIERS
            and (next_token.is_name or next_token.word == "the")
            and token.is_noun
        ):
            return tokens[: index + 1], _parse_options(tokens[index + 1 :])
        if next_token.word == "between":
            return tokens[: index + 1], _parse_options(tokens[index + 2 :])
    return tokens, []


def _parse_options(tokens: Tokens) -> list[Tokens]:
    options: list[Tokens] = [[]]
    or_indices = [
        index
        for index, token in enumerate(tokens)
        if token.word == "or" and get_word(tokens, index + 1) not in _RANGE_WORDS
    ]
    or_indices = or_indices or [index for index, token in enumerate(tokens) if token.word == "or"]
    for index, token in enumerate(tokens):
        if index in or_indices or (
            token.word == "," and or_indices and index < or_indices[-1] and not _is_date_comma(tokens, index)
        ):
            options.append([])
        else:
            options[-1].append(token)
    return [set_leading_space(option) for option in options if option]


def _compute_stems(tokens: Tokens) -> set[str]:
    return {token.word.removesuffix("s")[:6] for token in tokens if token.tag in ("open", "number")}


def select_option(options: list[Tokens], answer: Tokens) -> Tokens | None:
    """Return the option whose stems have the highest Jaccard similarity to `answer`; None for a tie or no overlap."""
    answer_stems = _compute_stems(answer)
    option_stems = [_compute_stems(option) for option in options]
    scores = [len(answer_stems & stems) / (len(answer_stems | stems) or 1) for stems in option_stems]
    best_score = max(scores)
    return options[scores.index(best_score)] if best_score and scores.count(best_score) == 1 else None


def has_unparsed_options(tokens: Tokens, answer: Tokens) -> bool:
    """Return whether `answer` occurs near an "or" in `tokens`, which indicates options that were not parsed."""
    answer_stems = _compute_stems(answer)
    for index, token in enumerate(tokens[2:-1], 2):  # "Which came first, A of B": the "or" itself was mistyped.
        is_question_end = token.word in ORDINALS or token.is_comparative or tokens[index + 1].word == ":"
        if (
            is_question_end
            and tokens[index + 1].word in (",", ":")
            and answer_stems & _compute_stems(tokens[index + 2 :])
        ):
            return True
    rank_index = next(
        (index for index, token in enumerate(tokens) if token.is_comparative or token.word in ("first", "last")), None
    )
    if rank_index is not None and len(answer_stems) > 1 and answer_stems <= _compute_stems(tokens[rank_index + 1 :]):
        return True
    or_indices = (index for index, token in enumerate(tokens) if token.word == "or")
    return bool(answer_stems) and any(
        answer_stems <= _compute_stems(tokens[max(index - 6, 0) : index + 7]) for index in or_indices
    )


def select_answer_wording(options: list[Tokens], answer: Tokens, span_count: int) -> Tokens:
    """Return `answer`, or the matching item of `options` if `answer` consists of passage fragments."""
    option = select_option(options, answer)
    if option is None:
        if span_count > 1 or has_verb(answer) or answer[0].tag == "number":
            raise SkipError(skip_reasons.ANSWER_MISMATCH)
        return answer
    answer_stems, option_stems = _compute_stems(answer), _compute_stems(option)
    if (
        span_count == 1
        and option[0].tag == "number"
        and answer[0].tag == "open"
        and option_stems < answer_stems
        and not answer[0].is_name
        and len(options[0]) > len(option)
    ):
        return answer  # The option is elliptical: "families with 2 children or 3 children".
    if span_count > 1:
        if any((_compute_stems(other_option) - option_stems) & answer_stems for other_option in options):
            raise SkipError(skip_reasons.ANSWER_MISMATCH)  # The spans match multiple options.
        return option
    if any(token.tag == "preposition" and not has_word(answer, (token.word,)) for token in option[1:]):
        return option
    if option_stems == answer_stems and option[-1].is_plural <= answer[-1].is_plural:
        if option[0].word in ("those", "a", "an") and answer[0].tag != "determiner":
            return option
        has_article = option[0].word == "the" or (options[0][0].word == "the" and answer[-1].is_plural)
        return [create_token("the"), *answer] if has_article and answer[0].tag != "determiner" else answer
    has_extra_words = any(
        token.tag in ("open", "number") and not token.is_name and not _compute_stems([token]) <= option_stems
        for token in answer
    )
    is_fragment = has_verb(answer) or answer[0].is_past or answer[0].tag == "preposition" or has_extra_words
    return option if is_fragment or answer_stems <= option_stems or len(answer) > len(option) + 2 else answer
