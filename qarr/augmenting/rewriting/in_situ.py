"""Questions that are already in declarative order: the answer is substituted in situ, and the verb agrees with it."""

from qarr.augmenting.lexicon import BE_FORMS, PARTICLES, TIME_UNITS, UNITS, inflect_verb, load_lexicon, parse_word_set
from qarr.augmenting.rewriting import fillers, prepositions, skip_reasons
from qarr.augmenting.rewriting.articles import is_team_name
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
    merge_tokens,
    set_leading_space,
    tag_as_verb,
    tokenize_text,
)
from qarr.augmenting.rewriting.verbs import find_main_verb, has_verb, skip_adverbs

_PLURAL_AUXILIARIES = {"is": "are", "was": "were", "has": "have", "does": "do"}
_SINGULAR_AUXILIARIES = {plural: singular for singular, plural in _PLURAL_AUXILIARIES.items()}
_EVENT_VERBS = parse_word_set("happened happens occurred occured came")


def substitute_in_situ(question: Question, answer: Tokens) -> Tokens:
    """Return the statement for a wh-phrase that is the subject or is in situ: "the fleet sailed from which port"."""
    prefix, preposition, remainder = question.prefix, question.preposition, question.remainder
    if not prefix and (not remainder or (question.wh_word in ("when", "where", "why") and not preposition)):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    if prefix or preposition:
        answer = fillers.decapitalize_phrase(answer)
    filler = set_leading_space(fillers.build_filler(question, answer), question.leading_space)
    if get_last_token(prefix).tag == "possessive" and filler[0].word == "the" and not preposition:
        filler = filler[1:]
    if preposition:
        return [*prefix, *([] if answer[0].word == preposition[-1].word else preposition), *filler, *remainder]
    if question.wh_word == "when":
        return [*prefix, *prepositions.select_time_preposition(answer), *filler, *remainder]
    if question.wh_word == "where":
        return [*prefix, *prepositions.select_location_preposition(answer, prefix[-1]), *filler, *remainder]
    if remainder and (not prefix or prefix[-1].tag == "punctuation"):
        return [*prefix, *_substitute_subject(question, answer, filler)]
    return [*prefix, *filler, *remainder]


def _substitute_subject(question: Question, answer: Tokens, filler: Tokens) -> Tokens:
    remainder = question.remainder
    is_event = remainder[0].word in _EVENT_VERBS and not question.is_quantitative
    if is_event and (has_verb(answer) or answer[0].tag == "pronoun"):
        if question.has_options and _has_initial_verb(answer):
            raise SkipError(skip_reasons.ANSWER_MISMATCH)
        if get_word(remainder, 1) in ("when", "if", "after"):
            return [*remainder[1:], create_token(",", ""), merge_tokens(fillers.decapitalize_phrase(answer))]
        return [*filler, *remainder[1:]]  # "The king fled first", not "The king fled happened first".
    if _is_bare_predicate(answer) and (question.wh_phrase or is_event or get_word(remainder, 1) == "one"):
        raise SkipError(skip_reasons.ANSWER_MISMATCH)
    if question.has_options and (answer[0].word == "when" or (is_event and _has_initial_verb(answer))):
        raise SkipError(skip_reasons.ANSWER_MISMATCH)
    if _is_invalid_subject(question, answer, filler):
        raise SkipError(skip_reasons.ANSWER_MISMATCH)
    if (is_event or get_word(remainder, 1) == "one") and prepositions.is_infinitive(answer) and len(answer) > 1:
        gerund = create_token(load_lexicon().gerund_of.get(answer[0].word, answer[0].text))
        return [merge_tokens([gerund, *answer[1:]]), *remainder]
    if question.is_quantitative and _is_interval_question(question):
        copula = inflect_for_number(remainder[0], question, answer)
        return [create_token("there"), copula, *set_leading_space(filler), *remainder[1:]]
    if question.wh_phrase and not question.is_quantitative and _is_inverted_comparison(remainder):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    if question.wh_word in ("who", "which") and _is_sentence(answer):
        that_clause = [create_token("that"), merge_tokens(fillers.decapitalize_phrase(answer))]
        if get_word(remainder, 1) in ("true", "correct", "right"):
            return answer if len(remainder) == 2 else [create_token("it"), *remainder, *that_clause]
        if not has_word(question.wh_phrase + remainder, ("true", "mentioned", "following")):
            raise SkipError(skip_reasons.ANSWER_MISMATCH)
        return [*that_clause, *remainder]
    if question.wh_word == "what" and answer[0].tag == "pronoun" and has_verb(answer):
        return [*tokenize_text("the fact that"), merge_tokens(fillers.decapitalize_phrase(answer)), *remainder]
    if _is_group_size_comparison(question, answer):  # "Households are larger" would describe individual households.
        if get_word(remainder, 2) in ("that", "who"):  # Attach the relative clause to its noun.
            remainder = [*remainder[2:], *remainder[:2]]
        return [*tokenize_text("the group of"), merge_tokens(answer), *remainder]
    if (
        question.wh_word == "who"
        and remainder[0].word in ("besides", "other")
        and (verb_index := find_main_verb(remainder, 1))
    ):
        parenthetical = remainder[: verb_index - (remainder[verb_index - 1].word == ",")]
        predicate = _inflect_predicate(question, answer, remainder[verb_index:])
        return [*parenthetical, create_token(",", ""), *set_leading_space(filler), *predicate]
    if _has_descriptive_wh_phrase(question):
        return _build_cleft_statement(question, answer, filler)
    return [*filler, *_inflect_predicate(question, answer, remainder)]


def _is_invalid_subject(question: Question, answer: Tokens, filler: Tokens) -> bool:
    """Return whether `filler` is a clause or a prepositional phrase, which cannot be the subject of `question`."""
    if question.wh_word == "who":
        return has_verb(answer) and get_tag(answer, 2) == "determiner"
    if question.wh_word == "what":
        return question.remainder[0].word in ("caused", "led") and has_verb(answer) and answer[0].tag != "pronoun"
    is_prepositional = answer[0].tag == "preposition" and answer[0].text.islower()
    return (
        question.wh_word == "which"
        and bool(question.wh_phrase)
        and is_prepositional
        and filler[0].text == merge_tokens(answer).text
        and not has_word(question.wh_phrase, fillers.PROPORTION_NOUNS)
    )


def _is_interval_question(question: Question) -> bool:
    """Return whether `question` has the form "how many years were between the wars"."""
    is_time = len(question.wh_phrase) == 1 and question.wh_phrase[0].word in TIME_UNITS
    is_interval = is_time or get_last_token(question.wh_phrase).word == "difference"
    return is_interval and question.remainder[0].word in BE_FORMS and get_word(question.remainder, 1) == "between"


def _is_inverted_comparison(remainder: Tokens) -> bool:
    """Return whether `remainder` has its own subject, as in "which town was the rent higher", which omits "in"."""
    has_subject = (
        remainder[0].word in BE_FORMS
        and get_word(remainder, 1) == "the"
        and len(remainder) > 3
        and remainder[-2].is_noun
    )
    return has_subject and remainder[-1].is_comparative and all(token.tag == "open" for token in remainder[2:])


def _has_descriptive_wh_phrase(question: Question) -> bool:
    """Return whether the wh-phrase of `question` is so long that replacing it would lose essential information."""
    wh_phrase = question.wh_phrase
    if question.wh_word not in ("what", "which") or question.has_options or len(wh_phrase) < 5:
        return False
    is_simple = wh_phrase[0].tag in ("open", "number") and not has_tag(wh_phrase, "punctuation")
    return is_simple and wh_phrase[0].word not in fillers.PROPORTION_NOUNS | fillers.TYPE_NOUNS | {"one"}


def _build_cleft_statement(question: Question, answer: Tokens, filler: Tokens) -> Tokens:
    """Return a statement that keeps the wh-phrase: "Ruiz was the last captain of the Otters that scored twice"."""
    verb = get_token(question.remainder, skip_adverbs(question.remainder, 0))
    copula = "was" if verb.is_past or verb.word in ("was", "were", "had", "did") else "is"
    copula = _PLURAL_AUXILIARIES[copula] if fillers.is_plural_answer(answer) else copula
    subject = filler if filler[-1].text == merge_tokens(answer).text else [merge_tokens(answer)]
    relative_clause = [create_token("that"), tag_as_verb(question.remainder[0]), *question.remainder[1:]]
    return [*subject, create_token(copula), create_token("the"), *question.wh_phrase, *relative_clause]


def _is_sentence(answer: Tokens) -> bool:
    """Return whether `answer` is a sentence. Stricter than `has_verb`, which accepts "the troops sent north"."""
    return len(answer) > 5 and has_verb(answer) and has_tag(answer, "auxiliary")


def _is_group_size_comparison(question: Question, answer: Tokens) -> bool:
    is_plural = answer[-1].is_plural and (len(answer) == 1 or not answer[0].is_name)
    is_plural = is_plural or (fillers.is_plural_answer(answer) and not answer[0].is_name)
    is_group = has_word(question.wh_phrase[:2], ("group",))
    is_size_comparison = get_word(question.remainder, 1) in ("larger", "smaller", "bigger")
    return is_group and is_size_comparison and is_plural and answer[0].tag == "open"


def _is_bare_predicate(answer: Tokens) -> bool:
    """Return whether `answer` is a predicate with no subject, such as "promoted to marshal"."""
    first_token, second_token = create_token(answer[0].word), get_token(answer, 1)
    is_verb = (first_token.is_past or first_token.is_participle) and not first_token.is_base and not first_token.is_noun
    return (first_token.tag == "auxiliary" and second_token.is_participle) or (
        is_verb and (second_token.tag in ("preposition", "determiner", "conjunction") or second_token.word in PARTICLES)
    )


def _has_initial_verb(answer: Tokens) -> bool:
    """Return whether `answer` starts with a past-tense verb, possibly after an adverb: "twice burned the mill"."""
    verb = get_token(answer, int(answer[0].is_adverb and not answer[0].is_noun))
    return verb.is_past and not verb.is_noun


def _inflect_predicate(question: Question, answer: Tokens, predicate: Tokens) -> Tokens:
    """Return `predicate` with its verb in number agreement with the subject `answer`."""
    index = skip_adverbs(predicate, 0)
    verb = get_token(predicate, index)
    if verb.tag != "auxiliary" and not (verb.is_past or verb.is_present or verb.is_base):
        return predicate
    return [*predicate[:index], tag_as_verb(inflect_for_number(verb, question, answer)), *predicate[index + 1 :]]


def inflect_auxiliary(auxiliary: Token, subject: Tokens) -> Token:
    """Return `auxiliary` in the plural if `subject` is a plural noun with only modifiers: "the Otters", "two runs"."""
    head = subject[-1]
    is_plural = is_team_name(head) or (head.word in load_lexicon().plurals and not head.is_name)
    is_simple = all(token.tag in ("open", "determiner", "possessive") or token.word == "'" for token in subject)
    if is_plural and is_simple and head.word not in UNITS:
        return create_token(_PLURAL_AUXILIARIES.get(auxiliary.word, auxiliary.text), auxiliary.leading_space)
    return auxiliary


def _has_multiple_ranges(answer: Tokens) -> bool:
    return sum(token.tag == "number" for token in answer) > 2


def _is_existential_point_count(question: Question) -> bool:
    """Return whether the verb agrees with "points", as in "there are 4 percentage points"."""
    return get_word(question.remainder, 1) == "there" and has_word(question.wh_phrase[:3], ("points",))


def inflect_for_number(verb: Token, question: Question, answer: Tokens) -> Token:
    """Return `verb` in the grammatical number that `answer` has as the subject of `question`."""
    text, wh_phrase = verb.text, question.wh_phrase
    is_point_count = _is_existential_point_count(question)
    if not question.is_quantitative:
        is_plural = question.wh_word != "whose" and fillers.is_plural_answer(answer, wh_phrase)
        is_plural = is_plural and not (
            get_word(wh_phrase, 0) == "age"
            and get_word(wh_phrase, 1) in ("group", "range", "bracket")
            and not _has_multiple_ranges(answer)
        )
        is_plural = is_plural and not (question.has_options and not any(token.is_plural for token in answer))
        is_plural = is_plural or (
            question.wh_word == "what" and len(answer) == 1 and answer[0].word in load_lexicon().plurals
        )
        is_plural = is_plural or (question.wh_word == "who" and answer[0].word.isdigit() and answer[-1].is_plural)
        is_singular_name = all(token.is_name for token in answer) and not answer[-1].is_plural
        is_singular_name = is_singular_name and (len(answer) == 1 or get_tag(question.remainder, 1) == "determiner")
        if is_singular_name and not is_plural and verb.is_base and not verb.is_past:
            text = inflect_verb(text, "does")
    elif get_last_token(wh_phrase).word == "difference":
        text = inflect_verb(text, "does") if verb.is_base else text
        return create_token(_SINGULAR_AUXILIARIES.get(verb.word, text), verb.leading_space)
    elif any(token.word.startswith("percent") for token in wh_phrase) and not is_point_count:
        return verb  # The verb already agrees with the noun that the percentage quantifies.
    elif fillers.is_numeral_one(answer):
        text = _SINGULAR_AUXILIARIES.get(verb.word) or (
            inflect_verb(text, "does") if verb.is_base and not verb.is_past else text
        )
        is_plural = False
    else:
        is_plural = question.wh_word == "how many" and get_last_token(wh_phrase).is_plural
        is_plural = is_plural and (
            wh_phrase[-1].word not in UNITS or get_word(question.remainder, 1) in ("there", "between")
        )
        is_plural = (is_plural and all(token.tag != "preposition" for token in wh_phrase)) or is_point_count
        head = get_token(wh_phrase, find_head_index(wh_phrase))
        is_plural = is_plural or (question.wh_word == "how many" and head.is_plural and head.word not in UNITS)
    if is_plural:
        text = _PLURAL_AUXILIARIES.get(verb.word) or (
            load_lexicon().presents.get(verb.word, text) if verb.is_present else text
        )
    return create_token(text, verb.leading_space)
