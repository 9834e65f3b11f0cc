"""Replacement: converting a question to a statement by substituting the answer for the wh-phrase."""

import dataclasses
from collections.abc import Sequence
from itertools import pairwise

from qarr.augmenting.lexicon import RELATIVES, inflect_verb, load_lexicon
from qarr.augmenting.rewriting import (
    articles,
    choices,
    clause_validation,
    count_validation,
    fillers,
    gaps,
    prepositions,
    skip_reasons,
    statement_validation,
    validation,
)
from qarr.augmenting.rewriting.alternatives import rewrite_alternative_question
from qarr.augmenting.rewriting.clauses import Clause
from qarr.augmenting.rewriting.in_situ import inflect_auxiliary, inflect_for_number, substitute_in_situ
from qarr.augmenting.rewriting.inversion import undo_inversion
from qarr.augmenting.rewriting.questions import Question, find_wh_index, parse_question, tokenize_question
from qarr.augmenting.rewriting.skip_reasons import SkipError
from qarr.augmenting.rewriting.tokens import (
    BOUNDARY,
    Token,
    Tokens,
    create_token,
    get_token,
    get_word,
    has_word,
    merge_tokens,
    replace_text,
    set_leading_space,
    tag_as_verb,
)
from qarr.augmenting.rewriting.verbs import has_verb


def build_statement(question: str, spans: Sequence[str]) -> Tokens:
    """Return the tokens of the statement for `question` and the answer `spans`, or raise `SkipError`."""
    tokens = _replace_wh_phrase(question, spans)
    statement_validation.validate_statement(tokens)
    return _capitalize_statement(tokens)


def _replace_wh_phrase(question: str, spans: Sequence[str]) -> Tokens:
    answer = fillers.tokenize_answer(spans)
    tokens = tokenize_question(question)
    wh_index = find_wh_index(tokens)
    if wh_index is None:
        return rewrite_alternative_question(tokens, answer)
    options: list[Tokens] = []
    if get_word(tokens, wh_index + 1) not in ("many", "much") or has_word(tokens, (":",)):
        tokens, options = choices.split_options(tokens, wh_index)
    if options:
        answer = choices.select_answer_wording(options, answer, len(spans))
    elif tokens[wh_index].word != "how" and choices.has_unparsed_options(tokens, answer):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    if has_word(tokens[wh_index:], ("?",)) and find_wh_index(tokens[wh_index + 1 :]) is not None:
        raise SkipError(skip_reasons.SEVERAL_QUESTIONS)
    parsed = parse_question(tokens, wh_index)
    if options:
        parsed = dataclasses.replace(parsed, has_options=True)
    validation.validate_pair(parsed, answer, spans)
    if parsed.wh_word == "how many":
        count_validation.validate_count_pair(parsed, answer, spans)
    if parsed.wh_word == "how many" and _is_missing_comparative(tokens):
        parsed = dataclasses.replace(parsed, wh_phrase=[create_token("more"), *parsed.wh_phrase])
    if not options and _is_restatement(tokens, answer):
        return answer
    if parsed.wh_word in ("who", "whom") and (_is_team_name(tokens, answer) or articles.is_nationality(answer)):
        answer = [create_token("the"), *answer]
    elif options and articles.is_nationality(answer) and get_word(parsed.remainder, 0) == "had":
        answer = answer if has_word(tokens, ("language", "speakers")) else [create_token("the"), *answer]
    if not parsed.wh_phrase or parsed.wh_word == "whose":
        answer = articles.insert_team_articles(answer)
    clause = undo_inversion(parsed)
    if (
        clause is not None
        and parsed.wh_word == "who"
        and clause.head_verb is not BOUNDARY
        and len(answer) > 7
        and has_verb(answer)
    ):
        raise SkipError(skip_reasons.ANSWER_MISMATCH)
    if clause is not None and not clause.subject:
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    if clause is None and parsed.wh_word == "how many":
        count_validation.validate_count_subject(parsed)
    if clause is not None:
        clause_validation.validate_clause(parsed, clause, answer)
    if clause is None:
        statement = substitute_in_situ(parsed, answer)
    else:
        statement = _build_reordered_statement(parsed, clause, fillers.decapitalize_phrase(answer))
    # Elsewhere such a name is too often a true modifier: "the Brussels region".
    if (parsed.is_quantitative or options) and any(
        map(statement_validation.has_unmarked_possessive, (statement, answer))
    ):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    return _replace_pro_verb(statement, answer) if parsed.wh_word == "what" and not parsed.wh_phrase else statement


def _is_team_name(tokens: Tokens, answer: Tokens) -> bool:
    """Return whether the question `tokens` imply that `answer` is a team ("the Otters"), not a surname ("Rivers")."""
    if not (answer[0].tag in ("open", "number") and answer[-1].is_name and answer[-1].is_plural):
        return False
    words = {token.word for token in tokens}
    has_opponent = any(
        token.word == "the" and next_token.is_name and next_token.is_plural for token, next_token in pairwise(tokens)
    )
    return bool(
        ("game" in words and words & {"won", "lost"}) or (has_opponent and words & {"play", "playing", "beat", "face"})
    )


def _is_restatement(tokens: Tokens, answer: Tokens) -> bool:
    """Return whether `answer` is already a sentence that repeats the content words of the question `tokens`."""
    if len(answer) < 4 or not has_verb(answer):
        return False
    question_stems = {token.word[:5] for token in tokens if token.tag == "open"}
    return len(question_stems & {token.word[:5] for token in answer}) > 0.7 * len(question_stems)


def _replace_pro_verb(statement: Tokens, answer: Tokens) -> Tokens:
    """Return `statement` with the verb of `answer` substituted for the "do" of "what did they plan to do"."""
    verb_phrase = answer[answer[0].word == "to" :]
    if verb_phrase and create_token(verb_phrase[0].word).is_base:
        for index in range(1, len(statement) - 1):
            words = [token.word for token in statement[index - 1 : index + 2]]
            if words[:2] == ["to", "do"] and words[2] == merge_tokens(answer).word:
                filler = merge_tokens([create_token(verb_phrase[0].word), *verb_phrase[1:]])
                return [*statement[:index], filler, *statement[index + 2 :]]
    return statement


def _is_missing_comparative(tokens: Tokens) -> bool:
    """Return whether `tokens` have "than" with no comparative, as in "how many goals did Ruiz score than Lee"."""
    words = [token.word for token in tokens]
    if "than" not in words:
        return False
    preceding_tokens = tokens[: words.index("than")]
    return not any(
        token.is_comparative or token.word.endswith("er") or token.word.startswith("differ")
        for token in preceding_tokens
    )


def _build_reordered_statement(question: Question, clause: Clause, answer: Tokens) -> Tokens:
    subject, verbs = clause.subject, clause.verbs
    if subject[0].word == "there" and question.is_quantitative and not clause.is_durative:
        verbs = [inflect_for_number(verbs[0], question, answer), *verbs[1:]]
    elif verbs[0].word in ("is", "was", "has") and question.is_quantitative:
        verbs = [inflect_auxiliary(verbs[0], subject), *verbs[1:]]
    if subject[0].word == "there" and question.has_options and answer[-1].is_plural and not question.preposition:
        verbs = [inflect_auxiliary(verbs[0], answer), *verbs[1:]]
    if question.prefix and not get_token(subject, 1).is_name:
        subject = fillers.decapitalize_phrase(subject)
    if subject[-1].word == "," and not has_word(subject[:-1], (",",)):
        subject = subject[:-1]
    verb_phrase = prepositions.extract_verb_phrase(answer) if question.wh_word in ("what", "which") else []
    if verb_phrase and clause.head_verb.word in ("do", "doing"):  # "He sailed west", not "he did sailed west".
        verb = _match_pro_verb_inflection(verbs[-1].word, verb_phrase[0])
        objects = [merge_tokens(verb_phrase[1:])] if len(verb_phrase) > 1 else []
        return [*question.prefix, *subject, *verbs[:-1], verb, *objects, *clause.complement]
    if question.is_quantitative and [token.word for token in question.prefix] in (["at", "least"], ["at", "most"]):
        answer = [*fillers.decapitalize_phrase(question.prefix), *answer]
        question, subject = dataclasses.replace(question, prefix=[]), clause.subject
    if question.is_quantitative and fillers.is_numeral_one(answer):
        clause = dataclasses.replace(clause, complement=_singularize_relative_clause(clause.complement))
    complement = gaps.fill_gap(question, clause, answer)
    return [*question.prefix, *set_leading_space(subject), *set_leading_space(verbs), *complement]


def _singularize_relative_clause(complement: Tokens) -> Tokens:
    """Return `complement` with an initial "that were" in the singular, to agree with a count of one."""
    copula = {"were": "was", "are": "is"}.get(get_word(complement, 1))
    return replace_text(complement, 1, copula) if copula and complement[0].word in RELATIVES else complement


def _match_pro_verb_inflection(pro_verb: str, verb: Token) -> Token:
    lemma = prepositions.get_verb_lemma(verb)
    if lemma is None or pro_verb not in ("do", "does", "did", "doing"):
        return tag_as_verb(verb)
    return tag_as_verb(
        create_token(load_lexicon().gerund_of[lemma] if pro_verb == "doing" else inflect_verb(lemma, pro_verb))
    )


def _capitalize_statement(tokens: Tokens) -> Tokens:
    tokens = tokens[:-1] if tokens[-1].word == "," and len(tokens) > 1 else tokens
    first_token = tokens[0]
    first_word = first_token.text.partition(" ")[0]
    if first_word[:1].islower() and first_word.islower():  # "iPod" and "eBay" keep their spelling.
        text = first_token.text[0].upper() + first_token.text[1:]
        return [Token(text, first_token.word, first_token.leading_space, first_token.tag), *tokens[1:]]
    return tokens
