"""Undoing subject-auxiliary inversion: "did the Otters score" becomes "the Otters scored"."""

from qarr.augmenting.lexicon import (
    BE_FORMS,
    DO_FORMS,
    HAVE_FORMS,
    QUANTIFIERS,
    USUALLY_NOUNS,
    USUALLY_VERBS,
    inflect_verb,
    parse_word_set,
)
from qarr.augmenting.rewriting import skip_reasons
from qarr.augmenting.rewriting.clauses import Clause, build_participle_clause, find_participle
from qarr.augmenting.rewriting.copulas import undo_be_inversion
from qarr.augmenting.rewriting.questions import WH_ADVERBS, Question
from qarr.augmenting.rewriting.skip_reasons import SkipError
from qarr.augmenting.rewriting.tokens import (
    Token,
    Tokens,
    create_token,
    get_tag,
    get_token,
    get_word,
    has_word,
    replace_text,
    tag_as_verb,
)
from qarr.augmenting.rewriting.verbs import (
    find_adverbs_start,
    find_bare_infinitive,
    is_clause_start,
    is_finite_verb,
    is_noun_phrase_start,
    skip_adverbs,
)

_OBJECT_DETERMINERS = QUANTIFIERS | parse_word_set("a an no his her their its")


def undo_inversion(question: Question) -> Clause | None:
    """Return the clause of `question.remainder` in declarative order, or None if the wh-phrase is its subject."""
    remainder = question.remainder
    if get_tag(remainder, 0) != "auxiliary":
        return None
    auxiliary_length = 2 if get_tag(remainder, 1) == "negation" else 1
    auxiliary, body = remainder[:auxiliary_length], remainder[auxiliary_length:]
    if not body:
        return None
    # After "when" or "in which", the wh-phrase can't be the subject.
    is_adjunct = (
        question.wh_word in WH_ADVERBS
        or question.is_time_offset
        or bool(question.preposition and _is_wh_clause_initial(question))
    )
    if remainder[0].word in BE_FORMS:
        is_adjunct = is_adjunct or (
            get_word(question.wh_phrase, 0) == "times"
            and (body[0].tag in ("determiner", "pronoun") or body[0].is_name)
            and len(question.wh_phrase) == 1
        )
        return undo_be_inversion(question, auxiliary, body, is_adjunct)
    if remainder[0].word in HAVE_FORMS:
        return _undo_have_inversion(auxiliary, body, is_adjunct)
    first_token = get_token(body, skip_adverbs(body, 0))
    is_bare_infinitive = first_token.is_base or first_token.word in ("have", "be", "do")
    verb_index = find_bare_infinitive(body)
    if auxiliary_length == 2 and not is_adjunct and not is_noun_phrase_start(first_token):
        return None
    if is_bare_infinitive and not is_adjunct and (verb_index is None or _is_modal_followed_by_verb(remainder[0], body)):
        return None
    if verb_index is None:
        # "did he scored"
        verb_index = next((index for index in range(1, len(body)) if is_finite_verb(body, index)), None)
    if verb_index is None:
        has_subject = body[0].tag == "pronoun" or any(token.is_name for token in body[:2])
        if (
            is_adjunct
            or has_subject
            or question.is_quantitative
            or question.has_options
            or remainder[0].word not in DO_FORMS
        ):
            raise SkipError(skip_reasons.NO_VERB)
        return None
    if verb_index > 1 and body[verb_index - 1].word == "be" and remainder[0].word not in DO_FORMS:
        verb_index -= 1  # "Must phones be put"
    # "Did the army land and take"
    if verb_index > 2 and body[verb_index - 1].word == "and" and body[verb_index - 2].is_base:
        verb_index -= 2
    start_index = find_adverbs_start(body, verb_index)
    if get_word(body, 0) == "the" and get_token(body, 1).is_base and not body[1].is_noun and get_tag(body, 2) != "open":
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)  # "Did the manage to": "the" is a typo for "they".
    if body[start_index - 1].tag == "conjunction":  # The first of two coordinated verbs was parsed as subject.
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    if remainder[0].word == "did" and _is_misparsed_noun(body, verb_index):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    adverbs, head_verb = body[start_index:verb_index], body[verb_index]
    if remainder[0].word in DO_FORMS and auxiliary_length == 1 and not has_word(adverbs, ("not",)):
        finite_verb = create_token(inflect_verb(head_verb.text, remainder[0].word), head_verb.leading_space)
        verbs = [*adverbs, tag_as_verb(finite_verb)]
    else:
        verbs = [*auxiliary, *adverbs, tag_as_verb(head_verb)]
    complement = body[verb_index + 1 :]
    if remainder[0].word == "did" and verbs[0].word != "did":
        complement = _inflect_coordinated_verb(complement)
    if (
        head_verb.word in ("be", "have")
        and get_token(complement, 0).is_participle
        and remainder[0].word not in DO_FORMS
    ):
        verbs, head_verb, complement = [*verbs, tag_as_verb(complement[0])], complement[0], complement[1:]
    return Clause(body[:start_index], verbs, complement, head_verb)


def _is_misparsed_noun(body: Tokens, verb_index: int) -> bool:
    """Return whether `body[verb_index]` is a noun and another token is the verb: "did Ivan imposed a blockade"."""
    token, next_token = body[verb_index], get_token(body, verb_index + 1)
    if not token.is_noun or token.word in USUALLY_VERBS:
        return False
    if next_token.word == "had" or (token.word in USUALLY_NOUNS and next_token.is_base and not next_token.is_adverb):
        return True
    return any(
        body[index].is_past and body[index - 1].is_name and body[index + 1].word not in ("by", "in", "at")
        for index in range(1, verb_index)
    )


def _inflect_coordinated_verb(complement: Tokens) -> Tokens:
    """Return `complement` with a coordinated verb in the past tense: "did they land and take the fort"."""
    for index, token in enumerate(complement[:-1]):
        next_token = complement[index + 1]
        if is_clause_start(complement, index) or (token.word == "to" and next_token.is_base):
            break
        is_verb = not next_token.is_noun and not next_token.is_adjective
        is_verb = is_verb or (
            next_token.word in USUALLY_VERBS and get_tag(complement, index + 2) in ("determiner", "open")
        )
        if token.word == "and" and next_token.is_base and is_verb and not next_token.is_past:
            return replace_text(complement, index + 1, inflect_verb(next_token.text, "did"))
    return complement


def _is_modal_followed_by_verb(auxiliary: Token, body: Tokens) -> bool:
    """Return whether `body` starts with the verb: true for "what can harm fish", false for "what can people see"."""
    return auxiliary.word not in DO_FORMS and (body[0].word not in USUALLY_NOUNS or not get_token(body, 1).is_base)


def _is_wh_clause_initial(question: Question) -> bool:
    return not question.prefix or question.prefix[-1].tag == "punctuation"


def _undo_have_inversion(auxiliary: Tokens, body: Tokens, is_adjunct: bool) -> Clause | None:
    first_token = body[0]
    if get_token(body, skip_adverbs(body, 0)).is_participle and not is_adjunct:
        return None
    verb_index = find_participle(body, is_adjunct)
    if verb_index is None:
        if is_adjunct:
            raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
        return None
    # "Who had the most passes intercepted": an object, not a subject.
    is_quantified = any(
        token.is_superlative or token.is_comparative or token.tag == "number" for token in body[:verb_index]
    )
    is_object = is_quantified or first_token.word in _OBJECT_DETERMINERS or get_word(body, verb_index + 1) == "by"
    if (
        is_adjunct
        or body[verb_index].word == "been"
        or (is_noun_phrase_start(first_token) and not is_object and verb_index < 6)
    ):
        return build_participle_clause(auxiliary, body, verb_index)
    return None
