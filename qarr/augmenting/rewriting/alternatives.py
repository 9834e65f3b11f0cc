"""Alternative questions, which have a disjunction and no wh-word: "Did the price rise or fall?"."""

from qarr.augmenting.lexicon import QUANTIFIERS, RELATIVES
from qarr.augmenting.rewriting import skip_reasons
from qarr.augmenting.rewriting.articles import VOWEL_SOUND, is_demonym
from qarr.augmenting.rewriting.choices import select_option
from qarr.augmenting.rewriting.clauses import Clause
from qarr.augmenting.rewriting.inversion import undo_inversion
from qarr.augmenting.rewriting.questions import Question
from qarr.augmenting.rewriting.skip_reasons import SkipError
from qarr.augmenting.rewriting.tokens import BOUNDARY, Tokens, create_token, get_tag, get_token, get_word, replace_text


def rewrite_alternative_question(tokens: Tokens, answer: Tokens) -> Tokens:
    """Return the statement for the alternative question `tokens`, with the disjunct that `answer` selects."""
    start_index = 0
    if get_tag(tokens, 0) != "auxiliary":
        start_index = next((index + 1 for index, token in enumerate(tokens) if token.word == ","), 0)
    if get_tag(tokens, start_index) != "auxiliary":
        raise SkipError(skip_reasons.NO_QUESTION_WORD)
    remainder = _resolve_disjunction(tokens[start_index:], answer)
    remainder[0] = create_token(remainder[0].word)
    clause = undo_inversion(Question([], [], "why", [], remainder))
    if clause is None or (
        clause.head_verb is BOUNDARY and clause.subject[0].word != "there" and not _has_adjectival_predicate(clause)
    ):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    return [*tokens[:start_index], *clause.subject, *clause.verbs, *clause.complement]


def _has_adjectival_predicate(clause: Clause) -> bool:
    """Return whether "be" is unambiguously between the subject of `clause` and an adjective."""
    return get_token(clause.complement, 0).is_adjective and clause.subject[0].word not in QUANTIFIERS


def _resolve_disjunction(tokens: Tokens, answer: Tokens) -> Tokens:
    """Return `tokens` without the disjunct that `answer` rejects: "Were there more Danes or Swedes in the town"."""
    or_indices = [index for index, token in enumerate(tokens) if token.word == "or"]
    if len(or_indices) != 1 or not 1 < or_indices[0] < len(tokens) - 1:
        raise SkipError(skip_reasons.NO_QUESTION_WORD)
    or_index = or_indices[0]
    end_index = or_index + 1
    while get_tag(tokens, end_index) in ("preposition", "determiner") or get_word(tokens, end_index) in QUANTIFIERS:
        end_index += 1
    function_words = tokens[or_index + 1 : end_index]
    content_token = get_token(tokens, end_index)
    end_index += 1
    while get_tag(tokens, end_index) in ("open", "number", "possessive") and _is_disjunct_continuation(
        tokens, end_index, content_token.is_name
    ):
        end_index += 1
    start_index = or_index - 1
    if function_words:
        start_index = next(
            (index for index in range(start_index, 0, -1) if tokens[index].word == function_words[0].word), 0
        )
    else:
        while (
            start_index > 1
            and not content_token.is_base
            and tokens[start_index - 1].tag in ("open", "number")
            and _is_disjunct_continuation(tokens, start_index - 1, tokens[or_index - 1].is_name)
        ):
            start_index -= 1
    if (
        not function_words
        and content_token.is_name
        and get_word(tokens, start_index - 1) == "the"
        and not content_token.is_plural
        and tokens[or_index - 1].is_plural
    ):
        start_index -= 1  # "the Netherlands or Spain"
    is_in_range = get_word(tokens, start_index - 1) in ("to", "and") and get_tag(tokens, start_index - 2) == "number"
    is_in_range = is_in_range or get_word(tokens, start_index - 1) == "than"
    if (
        start_index < 2
        or is_in_range
        or any(token.word == "," or token.tag == "possessive" for token in tokens[start_index - 1 : end_index + 1])
    ):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    option = select_option([tokens[start_index:or_index], tokens[or_index + 1 : end_index]], answer)
    previous_token = tokens[start_index - 1]
    # The first disjunct probably starts earlier: "English ancestry or German ancestry".
    is_truncated = (
        (previous_token.is_name or previous_token.is_gerund)
        and not function_words
        and not content_token.is_base
        and not tokens[or_index - 1].is_past
    )
    if option is None or is_truncated or get_word(tokens, end_index) in RELATIVES:
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    if tokens[start_index - 1].word in ("a", "an") and option[0].tag == "open":
        tokens = replace_text(tokens, start_index - 1, "an" if VOWEL_SOUND.match(option[0].word) else "a")
    next_token = get_token(tokens, end_index)
    is_wrong_modifier = option[-1].is_plural and next_token.is_plural  # "more Mormons adherents"
    is_elliptical = option[0].word in QUANTIFIERS and tokens[or_index - 1].is_plural and not option[-1].is_plural
    is_misattached = is_demonym(option) and tokens[start_index - 1].word == "in"
    is_partial_range = get_word(tokens, end_index) == "and" and content_token.tag == "number"
    if is_wrong_modifier or is_elliptical or is_misattached or is_partial_range:
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    return [*tokens[:start_index], *option, *tokens[end_index:]]


def _is_disjunct_continuation(tokens: Tokens, index: int, is_name: bool) -> bool:
    token = tokens[index]
    if is_name:
        return token.is_name
    is_verb = token.is_gerund or token.is_past or (token.is_base and not token.is_noun)
    return not (is_verb or token.is_name or token.word in QUANTIFIERS)
