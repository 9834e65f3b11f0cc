"""Locating the gap in a declarative clause, and inserting the filler with the preposition that it requires."""

from itertools import pairwise

from qarr.augmenting.lexicon import (
    MONTHS,
    ORDINALS,
    PARTICLES,
    TEMPORAL,
    TIME_UNITS,
    UNITS,
    inflect_verb,
    parse_word_set,
)
from qarr.augmenting.rewriting import fillers, skip_reasons
from qarr.augmenting.rewriting.clauses import NAMING_PARTICIPLES, Clause, find_stranded_preposition
from qarr.augmenting.rewriting.prepositions import (
    build_manner_adverbial,
    get_verb_lemma,
    select_causal_connective,
    select_complementizer,
    select_location_preposition,
    select_time_preposition,
)
from qarr.augmenting.rewriting.questions import Question
from qarr.augmenting.rewriting.skip_reasons import SkipError
from qarr.augmenting.rewriting.tokens import (
    BOUNDARY,
    Token,
    Tokens,
    create_token,
    get_last_token,
    get_tag,
    get_token,
    get_word,
    has_word,
    replace_text,
)
from qarr.augmenting.rewriting.verbs import (
    has_verb,
    is_clause_start,
    is_finite_verb,
    is_noun_phrase_start,
    is_noun_position,
)

_TIME_NOUNS = parse_word_set("year years month day date century decade time period era season quarter half")
_LOCATION_NOUNS = parse_word_set(
    "city country state place town county region area continent location way destination site capital"
)
_DITRANSITIVE_VERBS = parse_word_set(
    "take give call name cost pay tell ask consider offer teach send show grant award charge owe"
)
_DURATION_OBJECT_VERBS = parse_word_set("be been last take spend have serve span need wait miss cover get")
_CHANGE_VERBS = parse_word_set(
    "increase decrease grow drop decline rise fall shrink reduce win lose lead trail change exceed beat"
)
_CATENATIVE_VERBS = parse_word_set(
    "want try begin start need have plan decide hope attempt agree refuse seek intend fail manage continue tend seem "
    "like choose wish promise expect threaten come aim go able unable willing looking going trying planning expected "
    "supposed said thought believed considered required forced allowed meant likely help appear claim prefer offer "
    "vote predict predicted projected estimated ordered asked scheduled"
)
_INTRANSITIVE_VERBS = parse_word_set("come live die occur happen appear exist participate compete stay arrive")
# They denote an instant, so they take no duration with "for".
_PUNCTUAL_VERBS = parse_word_set("occur happen change install acquire begin start end win die arrive allow estimate")
_REPORTING_VERBS = parse_word_set(
    "say believe think claim feel argue state suggest predict find declare conclude estimate"
)
_THAT_CLAUSE_VERBS = _REPORTING_VERBS | parse_word_set("tell know learn show discover realize")


def fill_gap(question: Question, clause: Clause, answer: Tokens) -> Tokens:
    """Return `clause.complement` with the filler for `answer` inserted at the gap."""
    filler, complement, head_verb = fillers.build_filler(question, answer), clause.complement, clause.head_verb
    gap_index = find_stranded_preposition(complement)
    stranded_word = None if gap_index is None else complement[gap_index].word
    if gap_index is not None and get_word(question.wh_phrase, 0) in TIME_UNITS:
        if stranded_word == "as" and complement[gap_index + 1 :]:
            raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
        if stranded_word == "through":  # A particle: "how many days did they push through".
            gap_index = None
    if question.preposition:
        if gap_index == len(complement) - 1 and stranded_word not in ("over", "about", "around"):
            return [*complement, *filler]  # "In which group does it fall into?"
        fronted_word = question.preposition[-1].word
        if gap_index is not None and stranded_word == fronted_word:  # "To whom did it belong to?"
            complement = complement[:gap_index] + complement[gap_index + 1 :]
        if answer[0].word != fronted_word:
            filler = [create_token(token.word) for token in question.preposition] + filler
            is_argument = filler[0].word in ("to", "of", "by", "with", "from")
            if (
                is_argument
                and get_tag(complement, 0) == "preposition"
                and find_stranded_preposition(complement) is None
            ):
                return [*filler, *complement]
        return _append_to_clause(complement, filler)
    if question.is_time_offset:
        first_token = get_token(complement, 0)
        if head_verb.word == "take" and clause.subject[0].word == "it":
            index = _find_noun_phrase_end(complement, 0) if is_noun_phrase_start(first_token) else 0
            return _insert_filler(complement, index, filler)
        if head_verb is BOUNDARY and first_token.word in TEMPORAL | {"when", "that"}:
            return [*filler, *complement]  # "It was 7 years after the war | before he returned."
        if head_verb.word in ("live", "last", "wait") and first_token.word in ("before", "until"):
            return [*filler, *complement]
        return [*complement, *_inflect_offset_verb(filler)]
    is_bare_how = question.wh_word == "how" and not question.wh_phrase
    if gap_index is not None and question.wh_word not in ("when", "why") and not is_bare_how:
        # "There were more Danes", not "more of Danes".
        is_partitive = (
            stranded_word == "of"
            and get_token(complement, gap_index - 1).is_comparative
            and head_verb.word != "consist"
        )
        is_redundant = answer[0].word == stranded_word or (is_partitive and answer[0].tag != "determiner")
        if is_redundant and clause.subject[0].word == "there" and answer[-1].is_name and not answer[-1].is_plural:
            raise SkipError(skip_reasons.ANSWER_MISMATCH)  # "There were more Mexican"
        return [*complement[: gap_index + 1 - is_redundant], *filler, *complement[gap_index + 1 :]]
    if question.wh_word == "when":
        is_time = head_verb is BOUNDARY and has_word(clause.subject[:4], _TIME_NOUNS)  # "The date was 4 May"
        return _append_to_clause(complement, filler if is_time else select_time_preposition(answer) + filler)
    if question.wh_word == "where":
        index, verb = _find_object_gap(complement, head_verb)
        if is_noun_phrase_start(get_token(complement, index)) or get_tag(complement, index) == "open":
            index = _find_clause_end(complement)
        is_location = head_verb is BOUNDARY and has_word(clause.subject[:4], _LOCATION_NOUNS)  # "The capital was Oslo"
        preposition = [] if is_location else select_location_preposition(answer, verb)
        return _insert_filler(complement, min(index, _find_date_start(complement)), preposition + filler)
    if question.wh_word == "why":
        return [*complement, *select_causal_connective(answer), *filler]
    if is_bare_how:
        return _append_to_clause(complement, filler if head_verb is BOUNDARY else build_manner_adverbial(answer))
    if head_verb is BOUNDARY:
        return _fill_copula_gap(question, clause, answer, filler)
    return _fill_lexical_verb_gap(question, clause, answer, filler)


def _inflect_offset_verb(offset_phrase: Tokens) -> Tokens:
    """Return `offset_phrase` with a bare verb in the past tense.

    Some questions use one "did" for two verbs: "how many years after the war begin did it end".
    """
    if has_verb(offset_phrase[2:]):
        return offset_phrase
    for index, token in enumerate(offset_phrase[4:], 4):
        is_final = index + 1 == len(offset_phrase)
        is_verb = not token.is_noun or (is_final and token.word in ("die", "end", "begin", "start"))
        is_verb_position = is_final or (
            offset_phrase[index + 1].tag == "determiner" and offset_phrase[index - 1].is_name
        )
        if (
            token.is_base
            and not token.is_past
            and is_verb
            and is_verb_position
            and not is_noun_position(offset_phrase, index)
        ):
            return replace_text(offset_phrase, index, inflect_verb(token.text, "did"))
    return offset_phrase


def _insert_filler(tokens: Tokens, index: int, filler: Tokens) -> Tokens:
    return [*tokens[:index], *filler, *tokens[index:]]


def _append_to_clause(complement: Tokens, filler: Tokens) -> Tokens:
    return _insert_filler(complement, _find_clause_end(complement), filler)


def _find_clause_end(complement: Tokens) -> int:
    """Return the index of the first subordinate clause in `complement`, or its length if there is none."""
    for index, token in enumerate(complement):
        if token.word in ("when", "while", "because", "if", "although", "according", "compared", "than"):
            if token.word != "than" or get_tag(complement, index + 1) != "number":
                return index - (get_word(complement, index - 1) == ",")
        elif token.word in TEMPORAL and (
            has_verb(complement[index + 1 :]) or get_token(complement, index + 1).is_gerund
        ):
            return index
    return len(complement)


def _find_date_start(complement: Tokens) -> int:
    """Return the index of the first date in `complement`, or its length. A location precedes it: "to Cádiz in 1911"."""
    for index, (token, next_token) in enumerate(pairwise(complement)):
        if token.word in ("in", "on") and (next_token.tag == "number" or next_token.word in MONTHS):
            return index
    return len(complement)


def _fill_copula_gap(question: Question, clause: Clause, answer: Tokens, filler: Tokens) -> Tokens:
    complement, noun = clause.complement, get_last_token(question.wh_phrase).word
    if clause.is_durative:
        return _append_to_clause(complement, [create_token("for"), *filler])
    if clause.subject[0].word == "there" and get_tag(complement, 0) == "determiner":
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    if not question.is_quantitative:
        if noun in _TIME_NOUNS and answer[0].tag == "number":
            return _append_to_clause(complement, select_time_preposition(answer) + filler)
        if noun in _LOCATION_NOUNS and len(complement) == 1 and complement[0].is_adjective:
            return [*complement, *select_location_preposition(answer, BOUNDARY), *filler]  # "It was higher | in Lima"
        if not question.wh_phrase:
            filler = select_complementizer(answer) + filler
    return [*filler, *complement]


def _fill_lexical_verb_gap(question: Question, clause: Clause, answer: Tokens, filler: Tokens) -> Tokens:
    complement, wh_phrase = clause.complement, question.wh_phrase
    index, verb = _find_object_gap(complement, clause.head_verb)
    wh_phrase_words = {token.word for token in wh_phrase[:3]}
    if "yards" in wh_phrase_words and verb.is_noun and clause.head_verb.word not in _CATENATIVE_VERBS:
        # "To" precedes a recipient.
        index, verb = (0, clause.head_verb) if get_word(complement, 0) == "to" else (index, verb)
    if wh_phrase and wh_phrase[-1].word in ("title", "name") and verb.word in ("hold", "share", "bear", "inherit"):
        filler = [create_token("the"), *wh_phrase, *filler]
    elif (
        get_word(wh_phrase, 0) in ("title", "position")
        and verb.word in ("have", "carry")
        and answer[0].tag != "determiner"
    ):
        filler = [create_token("the"), wh_phrase[0], create_token("of"), *filler]
    next_token = get_token(complement, index)
    has_object = is_noun_phrase_start(next_token) or (
        next_token.is_noun and not next_token.is_adverb and not next_token.is_gerund
    )
    has_object = has_object and next_token.word not in ("more", "each", "total", "all", "both", "prior")
    # "the next year"
    has_object = has_object and get_word(complement, index + 1) not in ("following", "next", "previous")
    has_object = has_object and not (next_token.word == "this" and get_word(complement, index + 1) in _TIME_NOUNS)
    end_index = _find_clause_end(complement)
    if (
        has_object
        and verb.word in _DITRANSITIVE_VERBS
        and not (verb.word == "take" and get_word(complement, index) == "place")
    ):
        filler = _select_reporting_complementizer(verb, answer) + filler
        return _insert_filler(complement, _find_noun_phrase_end(complement, index), filler)
    if question.is_quantitative or question.wh_word == "how":
        if "times" in wh_phrase_words or "often" in wh_phrase_words:
            return _insert_filler(complement, end_index, filler)
        is_duration = wh_phrase_words & TIME_UNITS or get_word(wh_phrase, 0) == "long"
        if is_duration and verb.word not in _DURATION_OBJECT_VERBS:
            if verb.word in ("occur", "happen") and next_token.word in ("after", "before"):
                return _insert_filler(complement, index, filler)
            if get_verb_lemma(verb) in _PUNCTUAL_VERBS or (verb is not clause.head_verb and verb.word in _CHANGE_VERBS):
                raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
            is_relative = any(token.is_comparative or token.word == "from" for token in wh_phrase)
            preposition = [] if is_relative or answer[0].tag == "preposition" else [create_token("for")]
            return _insert_filler(complement, end_index, preposition + filler)
        # Not "began to grow 3 crops".
        is_measure = verb is clause.head_verb or not wh_phrase or bool(wh_phrase_words & UNITS)
        if (
            is_measure
            and get_verb_lemma(verb) in _CHANGE_VERBS
            and (has_object or next_token.word == "over" or get_verb_lemma(verb) not in ("win", "lose", "lead", "beat"))
        ):
            if has_object and wh_phrase and not wh_phrase_words & UNITS and verb.word in ("win", "lose", "beat"):
                raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)  # "How many games did they beat the Otters"
            is_comparison = has_word(complement, ("than", "compared"))
            if (
                get_word(filler, 1) in ("more", "fewer", "less")
                and not is_comparison
                and verb.word not in ("win", "lose", "lead", "trail", "beat")
            ):
                filler = [filler[0], *filler[2:]]  # "By" already expresses the difference.
            return _insert_filler(complement, end_index if has_object else index, [create_token("by"), *filler])
        if question.is_quantitative and verb.word in _INTRANSITIVE_VERBS and not wh_phrase_words & UNITS:
            return _insert_filler(complement, end_index, [create_token("in"), *filler])
        if has_object and question.is_quantitative:
            last_token = get_last_token(wh_phrase)
            if (
                not wh_phrase_words & UNITS
                or is_duration
                or last_token.is_comparative
                or last_token.word in ("ahead", "behind")
            ):
                raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
            return _insert_filler(
                complement, end_index, [create_token("for" if "yards" in wh_phrase_words else "by"), *filler]
            )
    elif wh_phrase:
        noun = next((token.word for token in wh_phrase if token.word in _TIME_NOUNS | _LOCATION_NOUNS), "")
        is_date = noun in _TIME_NOUNS and (answer[-1].tag == "number" or noun not in ("time", "period") or has_object)
        if is_date and (verb.word not in NAMING_PARTICIPLES or next_token.tag == "open"):
            return _insert_filler(complement, end_index, select_time_preposition(answer) + filler)
        if noun and (has_object or (verb.is_participle and not verb.is_base and verb.word not in NAMING_PARTICIPLES)):
            return _insert_filler(complement, end_index, select_location_preposition(answer, verb) + filler)
    # "accused of stealing"
    if len(complement) > 1 and complement[-1].is_gerund and complement[-2].tag == "preposition":
        return [*complement, *filler]
    if has_object and verb.word not in NAMING_PARTICIPLES:
        if question.has_options and next_token.word not in ORDINALS:
            raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)  # The verb has an object, and no preposition is stranded.
        return _insert_filler(complement, end_index, filler)
    return _insert_filler(complement, index, _select_reporting_complementizer(verb, answer) + filler)


def _select_reporting_complementizer(verb: Token, answer: Tokens) -> Tokens:
    is_reporting_verb = verb.word in _THAT_CLAUSE_VERBS
    return [create_token("that")] if is_reporting_verb and answer[0].tag != "subordinator" and has_verb(answer) else []


def _find_object_gap(complement: Tokens, verb: Token) -> tuple[int, Token]:
    """Return the index of the missing object, and its verb: "try to take | back", not "try | to take back"."""
    index = 0
    while True:
        token, next_token = get_token(complement, index), get_token(complement, index + 1)
        is_verb = next_token.is_base or next_token.word in ("be", "have", "do")
        if token.word in ("compared", "combined"):
            return index, verb
        if (token.word in PARTICLES and next_token.word != "of") or (
            token.word in ("behind", "over") and next_token.tag == "preposition"
        ):
            index += 1
        elif (
            token.word == "to"
            and is_verb
            and (verb.word in _CATENATIVE_VERBS or _is_missing_object(complement, index + 1, verb))
        ):
            index, verb = index + 2, next_token
        elif (token.is_gerund and verb.word in ("start", "begin", "stop", "keep", "continue", "end", "be", "try")) or (
            (token.is_participle and verb.word in ("be", "have", "get"))
            and not next_token.is_noun
            and not token.is_noun
            and (index or verb.word != "have")
        ):
            index, verb = index + 1, token
        elif token.word in ("him", "them", "us", "me") and verb.word in _CATENATIVE_VERBS:
            index += 1
        # The gap is a subject.
        elif verb.word in _REPORTING_VERBS and (token.tag == "auxiliary" or token.is_past):
            return index, verb
        elif (
            verb.word in _REPORTING_VERBS or verb.word in ("want", "ask", "expect", "force", "allow", "order", "help")
        ) and (embedded_index := _find_embedded_verb(complement, index)):
            index, verb = embedded_index + 1, complement[embedded_index]
        else:
            return index, verb


def _is_missing_object(complement: Tokens, index: int, verb: Token) -> bool:
    return index == len(complement) - 1 and verb.word not in ("use", "take", "do", "need")


def _find_embedded_verb(complement: Tokens, start_index: int) -> int | None:
    """Return the index of the verb of an embedded clause at `start_index`, or None: "say that the king | owned"."""
    if get_tag(complement, start_index) in ("preposition", "boundary"):
        return None
    for index in range(start_index + 1, len(complement)):
        token = complement[index]
        if is_clause_start(complement, index):
            break
        if token.tag == "auxiliary":
            return index + (get_token(complement, index + 1).is_base or get_token(complement, index + 1).is_participle)
        if is_finite_verb(complement, index) or (complement[index - 1].word == "to" and token.is_base):
            return index
    return None


def _find_noun_phrase_end(tokens: Tokens, start_index: int) -> int:
    if tokens[start_index].tag == "pronoun":
        return start_index + 1
    end_index = start_index + 1
    while (
        get_tag(tokens, end_index) in ("open", "number", "possessive", "conjunction")
        or get_word(tokens, end_index) == "of"
        or (get_tag(tokens, end_index) == "determiner" and tokens[end_index - 1].tag in ("preposition", "conjunction"))
    ):
        end_index += 1
    return end_index
