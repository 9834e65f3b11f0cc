"""Declarative order for "be", which can be an auxiliary, a copula or the verb of an existential "there is"."""

from qarr.augmenting.lexicon import BE_FORMS, ORDINALS, QUANTIFIERS, RELATIVES, TIME_UNITS, UNITS, parse_word_set
from qarr.augmenting.rewriting import skip_reasons
from qarr.augmenting.rewriting.clauses import (
    CATENATIVE_ADJECTIVES,
    NAMING_PARTICIPLES,
    Clause,
    build_participle_clause,
    find_participle,
    find_stranded_preposition,
)
from qarr.augmenting.rewriting.fillers import TYPE_NOUNS
from qarr.augmenting.rewriting.questions import Question
from qarr.augmenting.rewriting.skip_reasons import SkipError
from qarr.augmenting.rewriting.tokens import (
    Token,
    Tokens,
    create_token,
    find_head_index,
    get_last_token,
    get_tag,
    get_token,
    get_word,
    has_tag,
    has_word,
    tag_as_verb,
)
from qarr.augmenting.rewriting.verbs import (
    find_adverbs_start,
    has_verb,
    is_clause_start,
    is_noun_phrase_start,
    is_noun_position,
    is_preverbal_adverb,
    skip_adverbs,
)

_QUANTITY_NOUNS = parse_word_set("amount number difference total sum rate share increase decrease gap")
_DURATION_NOUNS = _QUANTITY_NOUNS | parse_word_set(
    "age span range time period length duration expectancy term sentence lease contract"
)
_EVENT_NOUNS = parse_word_set(
    "war battle siege blockade campaign conflict rebellion revolt uprising invasion occupation expedition crusade "
    "reign rule dynasty kingdom empire truce strike marriage career voyage"
)
_COMPARISON_MARKERS = parse_word_set("compared relative when if versus vs")
_THAN_SUBSTITUTES = parse_word_set("over that")  # "How much longer was the first over the second?"
_LOCATION_NOUNS = parse_word_set("city country countries state place town")
_TIME_AND_LOCATION_NOUNS = _LOCATION_NOUNS | parse_word_set(
    "year years month day date century decade time period era season quarter half age"
)


def undo_be_inversion(question: Question, auxiliary: Tokens, body: Tokens, is_adjunct: bool) -> Clause | None:
    """Return the clause of `auxiliary` and the `body` that follows it, or None if the wh-phrase is the subject.

    `is_adjunct` is true if the wh-phrase is known not to be the subject.
    """
    if body[0].word == "there":
        is_durative = _is_duration_question(question) and not is_adjunct and get_tag(body, 1) in ("open", "determiner")
        is_durative = is_durative and not body[1].is_participle and body[1].word != "compared"
        return Clause(body[:1], auxiliary, body[1:], is_durative=is_durative)
    is_negated_share = len(auxiliary) == 2 and get_word(question.wh_phrase, 0) == "percent"
    if not is_adjunct and (is_negated_share or _is_predicate(body)):
        return None
    if (
        body[0].tag == "pronoun"
        and not get_token(body, skip_adverbs(body, 1)).is_participle
        and not get_token(body, 1).is_gerund
    ):
        return Clause(body[:1], auxiliary, body[1:])
    if question.is_quantitative and _is_duration_question(question) and _has_ambiguous_subject_end(body):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    is_measure = question.wh_word == "how much" or (
        question.is_quantitative and _is_measure_phrase(question.wh_phrase, auxiliary[0], body)
    )
    verb_index, gap_index = find_participle(body, is_adjunct), find_stranded_preposition(body)
    if gap_index is not None and not is_adjunct and _is_relative_clause_gap(body, gap_index):
        return None if question.wh_phrase and not is_measure else Clause(body, auxiliary, [])
    if gap_index is not None and body[gap_index].word == "worth":
        return Clause(body[:gap_index], auxiliary, body[gap_index:])
    if verb_index is not None and (
        is_adjunct or (gap_index or 0) > verb_index or _has_gap_after_participle(question, body, verb_index, is_measure)
    ):
        return build_participle_clause(auxiliary, body, verb_index)
    if (
        gap_index is None
        and _is_duration_question(question)
        and (end_index := _find_proper_name_end(body) or _find_predicative_adjective(body))
    ):
        return Clause(body[:end_index], auxiliary, body[end_index:], is_durative=not is_adjunct)
    if (
        gap_index is None
        and _is_time_or_location_question(question)
        and (end_index := _find_predicative_adjective(body))
    ):
        return Clause(body[:end_index], auxiliary, body[end_index:])
    if is_adjunct or gap_index is not None:
        end_index = _find_subject_end(body, gap_index)
        if end_index == gap_index and 0 < _find_proper_name_end(body) < end_index:
            end_index = _find_proper_name_end(body)
        if end_index == gap_index and _is_adjective_with_complement(body, end_index - 1):
            end_index -= 1
        if question.is_time_offset and get_word(body, end_index) == "in" and body[0].word == "the":
            end_index = len(body)  # "The war in Peru | was 2 years after"
        if question.is_time_offset and end_index == len(body) and body[0].word != "the":
            raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)  # No verb: "how long after the mill was built was the inn".
    elif is_measure:
        if not is_noun_phrase_start(body[0]) and not any(token.is_comparative for token in question.wh_phrase):
            return None
        end_index = _find_comparison_start(body, question.wh_phrase)
        if _is_count_noun_phrase(question.wh_phrase) and get_word(body, 1) not in _QUANTITY_NOUNS:
            raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)  # "The second battle was 600 more men"
        if has_word(body[:end_index], BE_FORMS) and not any(is_clause_start(body, index) for index in range(end_index)):
            raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
        if get_word(body, end_index) in _THAN_SUBSTITUTES:
            body = [*body[:end_index], create_token("than"), *body[end_index + 1 :]]
    elif _is_answer_subject(question, body):
        return None
    else:
        end_index = next(
            (index for index, token in enumerate(body) if token.word in ("when", "if", "according")), len(body)
        )
        if has_word(body[:end_index], RELATIVES) and get_word(body, end_index) == "when":
            end_index = len(body)  # The "when" belongs to the relative clause.
    if end_index == len(body) and _is_event_duration(question, auxiliary, body):
        return Clause(body, [tag_as_verb(create_token("lasted"))], [])
    if end_index == len(body) and _is_bare_time_unit_question(question) and not has_word(body, _DURATION_NOUNS):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)  # "The growth an average of 5% was 4 years"
    return Clause(body[:end_index], auxiliary, body[end_index:]) if end_index else None


def _is_adjective_with_complement(body: Tokens, index: int) -> bool:
    """Return whether `body[index]` is an adjective after the subject, as in "the economy | dependent on"."""
    return get_token(body, index).is_adjective and not body[index].is_name and get_token(body, index - 1).is_noun


def _is_count_noun_phrase(wh_phrase: Tokens) -> bool:
    return (
        len(wh_phrase) == 2
        and wh_phrase[0].word in QUANTIFIERS
        and wh_phrase[1].is_plural
        and wh_phrase[1].word not in UNITS
    )


def _is_bare_time_unit_question(question: Question) -> bool:
    return question.is_quantitative and len(question.wh_phrase) == 1 and question.wh_phrase[0].word in TIME_UNITS


def _is_event_duration(question: Question, auxiliary: Tokens, body: Tokens) -> bool:
    """Return whether "lasted" must replace "was": a war lasted 2 years, whereas an interval or an age is 2 years."""
    head_index = (
        next((index for index, token in enumerate(body) if index and token.tag == "preposition"), len(body)) - 1
    )
    return (
        _is_bare_time_unit_question(question)
        and body[head_index].word in _EVENT_NOUNS
        and [token.word for token in auxiliary] == ["was"]
    )


def _is_relative_clause_gap(body: Tokens, gap_index: int) -> bool:
    """Return whether `gap_index` is in a relative clause, as in "what was the charity that he played for"."""
    if get_tag(body, gap_index - 2) == "auxiliary" or get_word(body, gap_index - 2) == "been":
        return True
    if body[0].word == "the" and get_word(body, gap_index - 2) in ("he", "she", "they"):
        return True
    start_index = next((index for index in range(gap_index) if body[index].word in RELATIVES), gap_index)
    return body[0].word == "the" and start_index < gap_index and not has_verb(body[start_index + 1 : gap_index - 1])


def _is_time_or_location_question(question: Question) -> bool:
    is_part_of_year = get_word(question.wh_phrase, 0) in ("month", "day") and get_word(question.wh_phrase, 1) == "of"
    return not question.is_quantitative and (
        is_part_of_year or get_last_token(question.wh_phrase).word in _TIME_AND_LOCATION_NOUNS
    )


def _has_gap_after_participle(question: Question, body: Tokens, verb_index: int, is_measure: bool) -> bool:
    """Return whether the participle at `verb_index` is the main verb, whose complement is the answer.

    True for "what is the bridge called", false for "what is the longest bridge built here".
    """
    token, next_token = body[verb_index], get_token(body, verb_index + 1)
    if token.word in CATENATIVE_ADJECTIVES:
        return not is_noun_phrase_start(get_token(body, verb_index + 3))
    if token.word in NAMING_PARTICIPLES and not is_noun_phrase_start(next_token) and next_token.word != "as":
        return True
    if (
        question.is_quantitative
        and next_token.word == "to"
        and get_token(body, verb_index + 2).is_base
        and body[0].word == "the"
    ):
        return True
    if token.is_gerund and not is_noun_phrase_start(next_token) and verb_index < 4:
        return True
    if (
        next_token.word == "to"
        and token.word not in ("mentioned", "listed")
        and (
            get_word(body, verb_index + 2) in ("be", "do", "have")
            or (get_token(body, verb_index + 2).is_base and verb_index + 3 == len(body))
        )
    ):
        return True
    is_description = any(
        other_token.is_superlative or other_token.word in ORDINALS or other_token.word == "only"
        for other_token in body[:verb_index]
    )
    if is_measure and next_token.tag == "boundary" and has_word(question.wh_phrase, ("from",)):
        return True
    if is_measure and get_word(body, 1) in _DURATION_NOUNS | {"average"} and has_tag(body[:verb_index], "preposition"):
        return False  # "the length of the goals scored"
    if _is_time_or_location_question(question) and next_token.tag == "boundary" and get_word(body, 1) == "most":
        return True  # "Which year were the most ships built"
    is_proper_name = all(other_token.is_name for other_token in body[body[0].word == "the" : verb_index])
    return (is_measure or is_proper_name or _is_time_or_location_question(question)) and not is_description


def _is_answer_subject(question: Question, body: Tokens) -> bool:
    """Return whether the answer is the subject of an equative clause, in which both orders are grammatical.

    True for "Ruiz was the kicker", false for "the score was 3-0".
    """
    if question.is_quantitative or question.wh_word == "whose":
        return True
    if question.wh_phrase:
        if question.wh_phrase[0].word in TYPE_NOUNS and body[0].word not in ("a", "an"):
            return False
        is_proper_name = all(token.is_name for token in body[body[0].word == "the" :])
        return not is_proper_name and not (
            _is_time_or_location_question(question) and question.wh_phrase[-1].word not in _LOCATION_NOUNS
        )
    if question.wh_word == "what":
        return not is_noun_phrase_start(body[0]) or body[0].word in ("one", "another", "some")
    return question.wh_word == "which" or not all(token.is_name for token in body)


def _is_measure_phrase(wh_phrase: Tokens, copula: Token, body: Tokens) -> bool:
    """Return whether `wh_phrase` denotes a measurement rather than a count, as in "how many yards was the kick"."""
    is_definite = body[0].word == "the" or has_tag(body[:4], "possessive")
    is_quantity = get_word(body, 1) in _QUANTITY_NOUNS or (body[-1].is_participle and not body[-1].is_base)
    if wh_phrase and wh_phrase[-1].is_comparative and wh_phrase[-1].word not in QUANTIFIERS:
        return True
    # A wh-phrase that disagrees with the copula in number is not its subject.
    has_number_mismatch = copula.word in ("is", "was") and get_last_token(wh_phrase).is_plural
    if is_definite and (
        not wh_phrase or has_number_mismatch or is_quantity or any(token.is_comparative for token in wh_phrase)
    ):
        return True
    for token in wh_phrase:
        if token.word in UNITS:
            is_percentage = token.word.startswith("percent") or token.word == "%"
            return not is_percentage or any(
                other_token.is_comparative and other_token.word not in QUANTIFIERS for other_token in wh_phrase
            )
        if token.tag != "open":
            break
    return False


def _is_duration_question(question: Question) -> bool:
    last_word = get_last_token(question.wh_phrase).word
    return question.is_time_offset or (
        question.wh_word.startswith("how")
        and (last_word in TIME_UNITS or (last_word == "long" and not has_word(question.wh_phrase, UNITS - TIME_UNITS)))
    )


def _has_ambiguous_subject_end(body: Tokens) -> bool:
    """Return whether the subject in `body` probably has an embedded clause, as in "the period where prices rose"."""
    nominal_end_index = find_head_index(body) + 1
    is_period = has_word(body[:nominal_end_index], ("span", "period", "timespan", "time"))
    return is_period and len(body) - nominal_end_index > 6


def _find_predicative_adjective(body: Tokens) -> int:
    """Return the index of the adjective that follows the subject, as in "the troops | away from home", or 0."""
    end_index = _find_subject_end(body, None)
    is_superlative = (
        get_word(body, end_index) == "the"
        and get_token(body, end_index + 1).is_superlative
        and not get_token(body, end_index + 2).is_noun
    )
    token = get_token(body, end_index)
    return end_index if is_superlative or token.is_adjective or token.word in ("away", "at") else 0


def _find_proper_name_end(body: Tokens) -> int:
    """Return the end index of a name that precedes a role or location, as in "Ruiz | captain of the team", or 0."""
    end_index = next((index for index, token in enumerate(body) if not token.is_name), 0)
    next_token = body[end_index]
    # The name continues: "Leonardo da Vinci".
    if next_token.tag == "open" and get_token(body, end_index + 1).is_name:
        suffix_length = _find_proper_name_end(body[end_index + 1 :])
        end_index += 1 + suffix_length
        return end_index if suffix_length and body[end_index].tag == "determiner" else 0
    is_locative = next_token.word in ("in", "at", "on", "with", "under")
    return end_index if is_locative or next_token.tag in ("open", "determiner") else 0


def _find_comparison_start(body: Tokens, wh_phrase: Tokens) -> int:
    """Return the index in `body` at which the measured noun phrase ends and the standard of comparison begins."""
    for index, token in enumerate(body):
        next_token = get_token(body, index + 1)
        if token.is_comparative and next_token.word == "than" and get_tag(body, index + 2) != "number":
            return index
        if (
            token.word in ("ahead", "behind")
            and get_token(body, index - 1).is_name
            and not is_noun_phrase_start(next_token)
        ):
            return index
        if get_word(body, index - 1) in ("between", "and", "from", "to"):
            continue
        if token.word in _COMPARISON_MARKERS or (token.word == "than" and next_token.tag != "number"):
            return index
    is_comparison = any(token.is_comparative for token in wh_phrase) and not has_word(wh_phrase, ("than",))
    substitute_indices = (index for index, token in enumerate(body) if index and token.word in _THAN_SUBSTITUTES)
    return next(substitute_indices, len(body)) if is_comparison else len(body)


def _is_predicate(body: Tokens) -> bool:
    """Return whether `body` is predicated of the wh-phrase: "used in glass", "larger", "in the city"."""
    index = skip_adverbs(body, 0)
    first_token, next_token = get_token(body, index), get_token(body, index + 1)
    if first_token.tag in ("preposition", "boundary") or body[0].tag == "negation" or body[0].word in ORDINALS:
        return not (body[0].word in ORDINALS and first_token.is_noun)
    if first_token.is_name or first_token.tag != "open":
        return False
    if first_token.word in QUANTIFIERS:
        return next_token.word != "of" and (
            next_token.tag != "open"
            or next_token.is_participle
            or (next_token.is_adjective and not get_token(body, index + 2).is_noun)
        )
    if first_token.is_participle or first_token.is_gerund or first_token.is_adjective:
        has_bare_noun = (
            next_token.tag == "open"
            and next_token.is_noun
            and not next_token.is_name
            and not is_preverbal_adverb(next_token)
        )
        return not has_bare_noun or (not first_token.is_adjective and find_stranded_preposition(body) is None)
    return False


def _find_subject_end(body: Tokens, gap_index: int | None) -> int:
    """Return the index for "be" if there is no participle: before an adjective, a second noun phrase or `gap_index`."""
    end_index = len(body) if gap_index is None else gap_index
    for index in range(1, end_index):
        token, previous_token, next_token = body[index], body[index - 1], get_token(body, index + 1)
        if (
            is_noun_position(body, index)
            or previous_token.tag in ("conjunction", "punctuation")
            or previous_token.word in QUANTIFIERS
        ):
            continue
        if token.word in ("when", "if", "than", "compared") or token.tag == "negation":
            return index
        if token.word in ("a", "an", "the") and previous_token.is_noun and not previous_token.is_gerund:
            return find_adverbs_start(body, index)
        if (
            index + 2 == len(body)
            and token.word == "in"
            and previous_token.is_noun
            and gap_index is None
            and next_token.is_name
        ):
            return index
        if token.word == "at" and next_token.word in ("war", "peace"):
            return index
        if token.word in ORDINALS and next_token.tag == "boundary":
            return index
        if token.word in ("part", "back", "away", "so", "most", "more") and previous_token.is_noun:
            return index
        is_predicative = (
            token.is_adjective
            and not token.is_name
            and (next_token.tag != "open" or next_token.word == "compared")
            and (not token.is_noun or token.is_comparative or token.word == "complete")
        )
        if is_predicative and (previous_token.is_noun or is_preverbal_adverb(previous_token)):
            return find_adverbs_start(body, index)
    return end_index
