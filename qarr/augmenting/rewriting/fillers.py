"""The filler that replaces the wh-phrase: the answer, with the tokens of the wh-phrase that it requires."""

import re
from collections.abc import Sequence

from qarr.augmenting.lexicon import load_lexicon, parse_word_set
from qarr.augmenting.rewriting import skip_reasons
from qarr.augmenting.rewriting.articles import (
    MEASURE_MODIFIER,
    is_bare_name,
    is_definite_name,
    select_indefinite_article,
)
from qarr.augmenting.rewriting.questions import Question
from qarr.augmenting.rewriting.skip_reasons import SkipError
from qarr.augmenting.rewriting.tokens import (
    Token,
    Tokens,
    create_token,
    find_head_index,
    get_tag,
    get_token,
    get_word,
    has_word,
    merge_tokens,
    replace_text,
    set_leading_space,
    tokenize_text,
)

TYPE_NOUNS = parse_word_set("kind kinds type types sort sorts form forms style")
_PERCENT_WORDS = parse_word_set("percent percentage percentages percents % pct")
PROPORTION_NOUNS = _PERCENT_WORDS | parse_word_set("proportion fraction portion share")
_GROUP_NOUNS = parse_word_set("group groups bracket brackets range ranges category categories")
_DEGREE_WORDS = parse_word_set("most least second third")
_DIMENSION_WORDS = parse_word_set("distance length yardage range long")
_ORDINAL = re.compile(r"first|second|third|fourth|fifth|last|\d+(st|nd|rd|th)")
_MAGNITUDE_SINGULARS = {"millions": "million", "billions": "billion", "thousands": "thousand", "hundreds": "hundred"}
_PERCENT_PARENTHETICAL = re.compile(
    r"( ,| \()? (in terms of|in|by|as a) percent(age)?( points| of the \w+( population)?(?= ,|$))?( ,| \))?(?= |$)"
)


def tokenize_answer(spans: Sequence[str]) -> Tokens:
    """Return the distinct `spans` as one coordinated phrase: "A", "A and B" or "A, B and C"."""
    tokenized_spans = [
        span_tokens for span in dict.fromkeys(spans) if (span_tokens := _strip_final_punctuation(tokenize_text(span)))
    ]
    if not tokenized_spans:
        raise SkipError(skip_reasons.NO_ANSWER)
    tokens = tokenized_spans[0]
    for span_count, span_tokens in enumerate(tokenized_spans[1:], 2):
        separator = [create_token("and") if span_count == len(tokenized_spans) else create_token(",", "")]
        if is_definite_name(span_tokens) and not is_definite_name(tokenized_spans[0]):
            span_tokens = [create_token("the"), *span_tokens]
        tokens = [*tokens, *([] if span_tokens[0].word == "and" else separator), *span_tokens]
    return tokens


def _strip_final_punctuation(tokens: Tokens) -> Tokens:
    while tokens and tokens[-1].word in (".", ",", ";", "!", "?"):
        tokens.pop()
    return tokens


def decapitalize_phrase(tokens: Tokens) -> Tokens:
    """Return `tokens` with the first token in lowercase, if it is capitalized only for being sentence-initial."""
    first_token, second_token = get_token(tokens, 0), get_token(tokens, 1)
    is_closed_class = first_token.tag not in ("open", "number") and first_token.text != "I"
    if (
        is_closed_class
        and first_token.text.istitle()
        and not (first_token.word == "the" and second_token.is_name and len(tokens) > 3)
    ):
        return replace_text(tokens, 0, first_token.word)
    return tokens


def is_numeral_one(answer: Tokens) -> bool:
    return len(answer) == 1 and answer[0].word in ("1", "one")


def is_plural_answer(answer: Tokens, wh_phrase: Sequence[Token] = ()) -> bool:
    """Return whether `answer`, as the answer to `wh_phrase`, unambiguously requires a plural verb."""
    if get_word(wh_phrase, 0) in ("team", "group", "ethnic") and answer[-1].is_plural and answer[-1].is_name:
        return True
    end_index = next((index for index, token in enumerate(answer) if index and token.tag == "preposition"), len(answer))
    head = answer[end_index - 1]
    if len(answer) > 2 and answer[-3].is_plural and answer[-2].is_gerund and answer[-1].is_adverb:
        return True  # "couples living together"
    if any(token.is_gerund for token in answer[:end_index]) or answer[0].tag == "preposition":
        return False
    if answer[0].word in ("those", "these", "both"):
        return True
    if has_word(answer[:end_index], ("and",)):
        return not (
            answer[0].word in ("a", "an") and get_token(answer, 1).is_adjective and get_word(answer, 2) == "and"
        )
    if head.is_name:  # "Germans" and "the Bears", but not "Roydell Williams" or "Texas".
        return head.is_plural and (
            answer[0].word == "the" or (head.word.endswith(("ans", "ics", "ers")) and end_index == 1)
        )
    return head.is_plural and answer[0].tag != "number"


def build_filler(question: Question, answer: Tokens) -> Tokens:
    """Return the tokens that replace the wh-word and wh-phrase of `question`."""
    if question.is_quantitative:
        return _build_count_filler(question.wh_phrase, answer, has_word(question.remainder, ("compared", "than")))
    answer_token, wh_phrase = merge_tokens(answer), question.wh_phrase
    if len(answer) == 1 and answer_token.word.endswith("-yarder"):
        return [select_indefinite_article(answer_token), answer_token]
    # "Which yard line"
    if len(answer) == 1 and len(wh_phrase) == 2 and answer_token.word.endswith("-" + wh_phrase[0].word):
        return [create_token("the"), answer_token, wh_phrase[1]]
    if (
        len(answer) == 1
        and MEASURE_MODIFIER.fullmatch(answer_token.word)
        and (not wh_phrase or wh_phrase[find_head_index(wh_phrase)].word in _DIMENSION_WORDS)
    ):
        head = wh_phrase[find_head_index(wh_phrase)] if wh_phrase and question.wh_word != "how" else create_token("one")
        return [select_indefinite_article(answer_token), answer_token, head]
    if question.wh_word == "whose":
        if wh_phrase and wh_phrase[-1].word in {token.word for token in answer}:
            return [answer_token]
        if answer[-1].tag == "possessive" or answer[-1].word in ("'", "’", "his", "her", "their", "its"):
            return [answer_token, *wh_phrase]
        return [answer_token, create_token("'" if is_plural_answer(answer[-1:]) else "'s", ""), *wh_phrase]
    if question.wh_word == "how" and wh_phrase:
        has_complement = question.is_time_offset or get_tag(wh_phrase, 1) == "preposition"
        if has_complement:
            return [answer_token, *wh_phrase[1:]]
        return _add_article(answer) if MEASURE_MODIFIER.fullmatch(answer[0].word) else [answer_token]
    is_subject = not question.prefix and not question.preposition and get_word(question.remainder, 1) in _DEGREE_WORDS
    is_subject = is_subject or (question.wh_word == "who" and get_token(question.remainder, 0).is_past)
    is_subject = is_subject or (question.wh_word == "which" and get_word(question.remainder, 0) in ("had", "has"))
    if (question.has_options or is_subject) and _is_bare_count_noun(answer):
        return [create_token("the"), answer_token]
    if question.has_options and _is_bare_subject(answer):
        return [create_token("the"), answer_token]
    if question.wh_word in ("what", "which") and wh_phrase:
        return _build_which_filler(wh_phrase, answer)
    if question.wh_word == "who" and len(answer) == 2 and answer[1].word == "battle":  # A surname.
        return [answer_token]
    return _add_article(answer) if question.wh_word not in ("when", "why", "how") else [answer_token]


def _is_bare_count_noun(answer: Tokens) -> bool:
    """Return whether `answer` is a singular compound noun with no determiner: "average household size"."""
    head_index = find_head_index(answer)
    head = answer[head_index]
    return (
        head_index > 0
        and head.is_noun
        and not (head.is_name or head.is_plural or head.is_gerund or head.is_past or head.is_adjective)
        and get_tag(answer, head_index + 1) in ("boundary", "preposition")
        and answer[0].tag == "open"
        and not any(token.is_plural or token.is_gerund or token.is_past for token in answer[:head_index])
    )


def _is_bare_subject(answer: Tokens) -> bool:
    """Return whether `answer` starts with a singular noun that has no determiner: "king's sons rebelled"."""
    verb_index = next(
        (index for index, token in enumerate(answer) if index and (token.is_past or token.tag != "open")), 0
    )
    head = get_token(answer, verb_index - 1)
    is_singular = head.is_noun and not (
        head.is_name or head.is_plural or head.is_gerund or head.word in ("war", "peace")
    )
    is_followed = answer[verb_index].tag in ("possessive", "auxiliary") or answer[verb_index].is_past
    return answer[0].tag == "open" and ((is_singular and is_followed) or is_bare_name(answer, 0))


def _build_which_filler(wh_phrase: Tokens, answer: Tokens) -> Tokens:
    """Return the filler for "which team". `answer` replaces the head of `wh_phrase`, unless it only modifies it."""
    answer_token, first_token = merge_tokens(answer), answer[0]
    if wh_phrase[0].word in PROPORTION_NOUNS:
        is_bare_numeral = len(answer) == 1 and first_token.tag == "number" and wh_phrase[0].word in _PERCENT_WORDS
        unit = [create_token("percent")] if is_bare_numeral else []
        return [answer_token, *unit, *_remove_repeated_nouns(wh_phrase[1:], answer)]
    if wh_phrase[0].word in TYPE_NOUNS and get_word(wh_phrase, 1) == "of":
        is_modifier = answer[-1].is_adjective or (len(answer) == 1 and not first_token.is_plural)
        return [answer_token, *(_remove_repeated_nouns(wh_phrase[2:], answer) if is_modifier else [])]
    if [token.word for token in wh_phrase] == ["yard", "line"] and answer_token.word.isdigit():
        return [create_token("the"), create_token(f"{answer_token.text}-yard"), wh_phrase[1]]
    head_index = find_head_index(wh_phrase)
    if wh_phrase[head_index].is_noun and _is_modifier_of_head(answer, wh_phrase[head_index]):
        has_article = first_token.word == "the" or wh_phrase[head_index].is_plural
        return [*([] if has_article else [create_token("the")]), answer_token, wh_phrase[head_index]]
    noun = wh_phrase[head_index].word
    is_ordinal = all(_ORDINAL.fullmatch(token.word) or token.word in ("and", ",") for token in answer)
    if is_ordinal and wh_phrase[head_index].is_noun and noun not in ("rank", "place", "position"):
        return [create_token("the"), answer_token, wh_phrase[head_index]]
    if noun == "group" and first_token.tag == "number" and answer[-1].is_plural and wh_phrase[0].word != "age":
        return [*tokenize_text("the group of"), answer_token]
    if noun in _GROUP_NOUNS and (first_token.tag in ("preposition", "number") or first_token.word in ("age", "ages")):
        if (
            len(answer) > 2
            and first_token.tag == answer[2].tag == "number"
            and answer[1].word == "and"
            and noun[-1] != "s"
        ):
            answer_token = merge_tokens([first_token, create_token("to"), *answer[2:]])  # A range without "between".
        if first_token.word in ("age", "ages") and wh_phrase[0].word == "age" and len(answer) > 1 and noun[-1] != "s":
            answer_token = merge_tokens(answer[1:])
        # "The age group 25 to 44"
        return [create_token("the"), *wh_phrase[wh_phrase[0].tag == "number" : head_index + 1], answer_token]
    if noun in ("position", "role", "player"):  # No article for "wide receiver" or the surname "Battle".
        return [answer_token]
    if noun in ("team", "teams") and first_token.word != "the" and answer[-1].is_plural and first_token.is_name:
        return [create_token("the"), answer_token]
    return [create_token("the"), answer_token] if _has_proper_noun_modifier(answer) else _add_article(answer)


def _is_modifier_of_head(answer: Tokens, head: Token) -> bool:
    """Return whether `answer` needs the `head` of the wh-phrase: "economic and religious | rights", "Roman | army"."""
    if head.word in ("army", "armies", "navy", "side", "fleet", "party"):
        return answer[-1].is_name and answer[-1].word.endswith("an") and len(answer) <= 1 + (answer[0].word == "the")
    adjectives = [token for token in answer if token.word not in ("and", ",")]
    return (
        head.is_plural and len(adjectives) > 1 and all(token.is_adjective and not token.is_name for token in adjectives)
    )


def _has_proper_noun_modifier(answer: Tokens) -> bool:
    """Return whether a proper noun modifies a common noun in `answer`, which then needs an article: "Danish attack"."""
    head_index = find_head_index(answer)
    head = answer[head_index]
    is_common_noun = head.is_noun and not (
        head.is_name or head.is_plural or head.is_gerund or head.is_adjective or head.is_past
    )
    return (
        head_index > 0
        and answer[0].is_name
        and is_common_noun
        and get_tag(answer, head_index + 1) in ("boundary", "preposition")
    )


def _add_article(answer: Tokens) -> Tokens:
    """Return `answer` with the article that it omits, if any: "the Treaty of Ghent", "the longest war"."""
    first_token, head = answer[0], answer[find_head_index(answer)]
    if (
        MEASURE_MODIFIER.fullmatch(first_token.word)
        and head is not first_token
        and not head.is_plural
        and head.tag == "open"
    ):
        return [select_indefinite_article(first_token), merge_tokens(answer)]
    if head.is_past and not head.is_noun and len(answer) > 2 and answer[-1] is head:  # "Boer War began"
        head = answer[-2]
    if (
        get_word(answer, 1) == "of"
        and first_token.is_noun
        and not (first_token.is_name or first_token.is_plural or first_token.is_adjective)
    ):
        return [create_token("the"), merge_tokens(answer)]
    has_ordinal = (
        len(answer) > 1
        and not first_token.is_name
        and (first_token.is_superlative or first_token.word in ("first", "second", "third"))
    )
    is_definite = (
        (has_ordinal and first_token.word != "most") or is_definite_name(answer, head) or _is_agent_noun_phrase(answer)
    )
    return [create_token("the"), merge_tokens(answer)] if is_definite else [merge_tokens(answer)]


def _is_agent_noun_phrase(answer: Tokens) -> bool:
    """Return whether `answer` is a singular agent noun with modifiers: "farm manager"."""
    last_token = answer[-1]
    if (
        len(answer) < 2
        or last_token.is_name
        or not last_token.is_noun
        or last_token.is_base
        or last_token.is_adjective
        or not last_token.word.endswith("er")
    ):
        return False
    verbs = load_lexicon().past_of
    return all(token.tag == "open" for token in answer) and (
        last_token.word[:-1] in verbs or last_token.word[:-2] in verbs
    )


def _remove_repeated_nouns(wh_phrase: Tokens, answer: Tokens) -> Tokens:
    """Return `wh_phrase` without the nouns that `answer` repeats: "people" after "about 900 people"."""
    answer_stems = {token.word.removesuffix("s") for token in answer if token.tag == "open"}
    if "%" in answer_stems:
        answer_stems |= _PERCENT_WORDS
    if not answer_stems:
        return wh_phrase
    end_index = find_head_index(wh_phrase) + 1
    repeated_indices = [index for index in range(end_index) if wh_phrase[index].word.removesuffix("s") in answer_stems]
    return wh_phrase[repeated_indices[-1] + 1 :] if repeated_indices else wh_phrase


def _build_count_filler(wh_phrase: Tokens, answer: Tokens, is_comparison: bool) -> Tokens:
    """Return `answer` as the replacement of "how many", followed by `wh_phrase` in number agreement with it."""
    if len(wh_phrase) > 1 and wh_phrase[-1].word == "difference" and is_comparison:
        wh_phrase = [*wh_phrase[:-1], create_token("different")]
    if has_word(wh_phrase, _PERCENT_WORDS):
        wh_phrase = _front_percent_unit(wh_phrase)
    if get_word(wh_phrase, 0) == "more" and len(wh_phrase) > 2 and wh_phrase[-1].is_comparative:
        wh_phrase = wh_phrase[1:]  # "9 men larger", not "9 more men larger".
    elif get_word(wh_phrase, 1) == "more" and get_token(wh_phrase, 2).is_comparative and len(wh_phrase) == 3:
        wh_phrase = wh_phrase[::2]
    index = int(get_word(wh_phrase, 0) in ("total", "more"))
    if get_word(wh_phrase, index) in ("amount", "number") and get_word(wh_phrase, index + 1) == "of":
        wh_phrase = wh_phrase[:index] + wh_phrase[index + 2 :]
    index = int(get_token(wh_phrase, 0).is_comparative)
    if magnitude := _MAGNITUDE_SINGULARS.get(get_word(wh_phrase, index)):  # "7 million more tons"
        suffix_index = index + 1 + (get_word(wh_phrase, index + 1) == "of")
        wh_phrase = [create_token(magnitude), *wh_phrase[:index], *wh_phrase[suffix_index:]]
    elif index and get_word(wh_phrase, 1) in _MAGNITUDE_SINGULARS.values():
        wh_phrase = [wh_phrase[1], wh_phrase[0], *wh_phrase[2 + (get_word(wh_phrase, 2) == "of") :]]
    last_token = answer[-1]
    numeral, _, unit = answer[0].text.partition("-")
    if answer[0].tag == "number" and unit and get_word(wh_phrase, 0) == unit.removesuffix("er") + "s":
        answer = [create_token(numeral)]  # "A 3-yard run" is 3 yards.
    elif last_token.tag == "number" and get_word(wh_phrase, 0) == last_token.word.partition("-")[2] + "s":
        answer = [*answer[:-1], create_token(last_token.text.rpartition("-")[0], last_token.leading_space)]
    if len(answer) > 1:
        wh_phrase = _remove_repeated_nouns(wh_phrase, answer)
        if (
            last_token.is_noun
            and last_token.word not in _PERCENT_WORDS
            and get_token(wh_phrase, 0).is_noun
            and not wh_phrase[0].is_comparative
        ):
            wh_phrase = [create_token("of"), *wh_phrase] if len(wh_phrase) == 1 and not wh_phrase[0].is_plural else []
    elif is_numeral_one(answer):
        wh_phrase = _singularize_phrase(wh_phrase)
    if len(wh_phrase) > 1 and wh_phrase[-1].word == "difference":
        unit_tokens = [token for token in wh_phrase[:-1] if token.word not in ("more", "of")]
        return [*tokenize_text("a difference of"), merge_tokens(answer), *set_leading_space(unit_tokens)]
    return [merge_tokens(answer), *set_leading_space(wh_phrase)]


def _front_percent_unit(wh_phrase: Tokens) -> Tokens:
    """Return `wh_phrase` with the unit first: "people, in terms of percentage," becomes "percent of people"."""
    text = "".join(" " + token.word for token in wh_phrase)
    if match := _PERCENT_PARENTHETICAL.search(text):
        start_index = text[: match.start()].count(" ")
        suffix = wh_phrase[start_index + match[0].count(" ") :]
        wh_phrase = wh_phrase[:start_index] + (
            suffix if get_tag(suffix, 0) == "punctuation" else set_leading_space(suffix)
        )
        first_token = get_token(wh_phrase, 0)
        unit = tokenize_text("percentage points" if "points" in match[0] else "percent")
        if (
            first_token.tag in ("open", "determiner")
            and not first_token.is_comparative
            and first_token.word != "according"
        ):
            unit.append(create_token("of"))
        return [*unit, *set_leading_space(wh_phrase)]
    index = int(wh_phrase[0].is_comparative)
    if get_word(wh_phrase, index) in _PERCENT_WORDS and not get_word(wh_phrase, index + 1).startswith("point"):
        suffix = wh_phrase[index + 1 :]
        suffix = suffix[1:] if index and get_word(suffix, 0) == "of" and get_tag(suffix, 1) == "open" else suffix
        return [create_token("percent"), *wh_phrase[:index], *suffix]
    return wh_phrase


def _singularize_phrase(wh_phrase: Tokens) -> Tokens:
    end_index = next(
        (index for index, token in enumerate(wh_phrase) if token.tag not in ("open", "number")), len(wh_phrase)
    )
    for index in reversed(range(end_index)):
        token = wh_phrase[index]
        if token.is_plural or token.is_present:
            lemma = load_lexicon().plurals.get(token.word) or load_lexicon().presents.get(token.word, token.word[:-1])
            text = token.text[: len(lemma)] if token.word.startswith(lemma) else lemma
            return replace_text(wh_phrase, index, text)
    return wh_phrase
