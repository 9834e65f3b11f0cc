"""Parsing a question into its wh-phrase and the tokens around it."""

import re
from dataclasses import dataclass

from qarr.augmenting.lexicon import DO_FORMS, TEMPORAL, TIME_UNITS, parse_word_set
from qarr.augmenting.rewriting import error_correction, skip_reasons
from qarr.augmenting.rewriting.skip_reasons import SkipError
from qarr.augmenting.rewriting.tokens import Tokens, create_token, get_tag, get_token, get_word, has_word, tokenize_text
from qarr.augmenting.rewriting.verbs import (
    find_adverbs_start,
    find_inverted_auxiliary,
    find_main_verb,
    is_finite_verb,
    is_noun_phrase_start,
    skip_adverbs,
)

WH_ADVERBS = parse_word_set("when where why how")
_CONTRACTIONS = {"'s": "is", "’s": "is", "'re": "are", "’re": "are", "'d": "did"}
_TRAILING_TYPO = re.compile(r"\?\w{1,3}$")
_QUESTION_LABEL = re.compile(r"^\s*(Q|Question): ")
_PERCENT_PHRASE = re.compile(r",? \((?:by|in) percent(?:age)?\)|,? percentage[ -]wise,?", re.IGNORECASE)
_FOCUS_ADVERBS = parse_word_set("only also each both still just")
_TEMPORAL_RELATIONS = TEMPORAL | parse_word_set("following prior into later earlier")
_CLAUSE_INITIAL_TAGS = parse_word_set("determiner pronoun number open punctuation")
_COMPLEX_PREPOSITION_STARTS = parse_word_set("according due prior because out along up")
_APPROXIMATORS = parse_word_set("approximately about around roughly exactly")


@dataclass(frozen=True, slots=True)
class Question:
    """A parsed question. Its first five fields, in order: In 1911, | in | which | city | was the bridge rebuilt."""

    prefix: Tokens
    preposition: Tokens
    wh_word: str  # Also "how many" and "how much".
    wh_phrase: Tokens
    remainder: Tokens
    leading_space: str = " "  # The whitespace before `wh_word`.
    has_options: bool = False

    @property
    def is_quantitative(self) -> bool:
        return self.wh_word in ("how many", "how much")

    @property
    def is_time_offset(self) -> bool:
        """Whether the question asks how long before or after an event."""
        return (self.is_quantitative or self.wh_word == "how") and _is_time_offset(self.wh_phrase, 0)


def tokenize_question(question: str) -> Tokens:
    """Return the tokens of `question`, with errors corrected and without final punctuation."""
    question = _PERCENT_PHRASE.sub(" in percent", _QUESTION_LABEL.sub("", _TRAILING_TYPO.sub("", question)))
    tokens = tokenize_text(question)
    if len(tokens) > 1 and tokens[-1].word in ('"', "''", "”", "'") and tokens[-2].word == "?":
        del tokens[-2]
    while tokens and not tokens[-1].word.strip("?.!？:,;/>"):
        tokens.pop()
    return error_correction.correct_errors(tokens)


def find_wh_index(tokens: Tokens) -> int | None:
    """Return the index of the interrogative wh-word, or None. A relative "who" or subordinating "when" ranks lowest."""
    best_index, best_rank = None, 0
    for index, token in enumerate(tokens):
        if token.tag != "wh":
            continue
        previous_token, next_token = get_token(tokens, index - 1), get_token(tokens, index + 1)
        is_initial = index == 0 or (index == 1 and previous_token.tag == "preposition")
        if token.word in ("when", "where") and next_token.tag in _CLAUSE_INITIAL_TAGS:
            rank = 1 if is_initial else 0
        elif is_initial:
            return index
        elif token.word == "how" and next_token.word in ("many", "much"):
            rank = 5
        elif token.text[0].isupper() and previous_token.word not in (".", ",", ":"):
            rank = 1  # Part of a title.
        elif token.word in ("what", "how") or next_token.tag == "boundary":
            rank = 4
        elif previous_token.tag in ("punctuation", "preposition") or (token.word == "which" and next_token.is_noun):
            rank = 3
        else:
            rank = 1 if previous_token.is_noun and not previous_token.is_past and next_token.tag != "auxiliary" else 2
        if tokens[0].tag == "auxiliary" and rank < 4:
            continue  # "Did the men who ...": a yes-or-no question.
        if rank > best_rank or (rank == best_rank == 3 and previous_token.word == ","):
            best_index, best_rank = index, rank
    return best_index


def parse_question(tokens: Tokens, wh_index: int) -> Question:
    """Return `tokens` as a `Question`, split around the wh-word at `wh_index`."""
    wh_word, start_index = tokens[wh_index].word, wh_index + 1
    next_token = get_token(tokens, start_index)
    if next_token.word in _CONTRACTIONS:
        if (
            wh_word == "who"
            and find_main_verb(tokens, start_index + 1) is not None
            and get_token(tokens, start_index + 1).is_noun
        ):
            wh_word, start_index = "whose", start_index + 1  # A common misspelling.
        else:
            auxiliary = create_token(_CONTRACTIONS[next_token.word])
            tokens = [*tokens[:start_index], auxiliary, *tokens[start_index + 1 :]]
    elif wh_word == "how" and next_token.word in ("many", "much"):
        wh_word, start_index = f"how {next_token.word}", start_index + 1
    if next_token.tag == "conjunction" and get_tag(tokens, start_index + 1) == "wh":
        raise SkipError(skip_reasons.SEVERAL_QUESTIONS)

    prefix_end_index = wh_index - (
        get_word(tokens, wh_index - 1) in _APPROXIMATORS and wh_word.startswith(("how", "when"))
    )
    prefix, preposition = tokens[:prefix_end_index], []
    if get_tag(prefix, prefix_end_index - 1) == "preposition":
        token_count = 2 if get_word(prefix, prefix_end_index - 2) in _COMPLEX_PREPOSITION_STARTS else 1
        prefix, preposition = prefix[:-token_count], prefix[-token_count:]
    is_fronted = not prefix or prefix[-1].tag == "punctuation" or prefix[0].tag in ("preposition", "wh", "subordinator")
    end_index = _find_wh_phrase_end(tokens, wh_word, start_index, is_fronted)
    if end_index is None:
        if not prefix:
            raise SkipError(skip_reasons.NO_VERB)
        end_index = _find_nominal_end(tokens, start_index)
    wh_phrase = tokens[start_index:end_index]
    if wh_phrase and wh_phrase[-1].word == "," and sum(token.word == "," for token in wh_phrase) == 1:
        wh_phrase.pop()
    if wh_word == "how many" and _is_misparsed_clause(wh_phrase):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    remainder = tokens[end_index:]
    if wh_word == "how many":
        wh_phrase, remainder = _move_unit_to_wh_phrase(wh_phrase, remainder)
        if [token.word for token in prefix[-3:]] == ["in", "percent", ","]:
            prefix, wh_phrase = prefix[:-3], [*wh_phrase, *tokenize_text("in percent")]
    elif wh_phrase and get_word(remainder, 0) in ("mentioned", "listed") and get_token(remainder, 1).is_past:
        wh_phrase, remainder = [*wh_phrase, remainder[0]], remainder[1:]  # "Which player mentioned | scored"
    return Question(prefix, preposition, wh_word, wh_phrase, remainder, tokens[wh_index].leading_space)


def _move_unit_to_wh_phrase(wh_phrase: Tokens, remainder: Tokens) -> tuple[Tokens, Tokens]:
    """Return both arguments, with "in percent" moved from `remainder` to `wh_phrase`, next to the numeral."""
    for index in range(2, len(remainder) - 1):
        if remainder[index + 1].word in ("percent", "percentage") and remainder[index].word in ("in", "by"):
            start_index, end_index = index - (remainder[index - 1].word == ","), index + 2
            is_before_phrase = start_index == index and get_word(remainder, end_index) in ("in", "compared", "than")
            if is_before_phrase:
                return [*wh_phrase, *remainder[index:end_index]], remainder[:index] + remainder[end_index:]
            if end_index == len(remainder) or (start_index < index and remainder[end_index].word == ","):
                return [*wh_phrase, *remainder[index:end_index]], remainder[:start_index] + remainder[end_index + 1 :]
    return wh_phrase, remainder


def _is_misparsed_clause(wh_phrase: Tokens) -> bool:
    """Return whether `wh_phrase` contains a clause with no auxiliary, as in "how many days the siege last"."""
    first_token, second_token = get_token(wh_phrase, 0), get_token(wh_phrase, 1)
    return (first_token.is_plural and second_token.tag == "determiner") or has_word(wh_phrase[:4], ("where",))


def _is_time_offset(tokens: Tokens, start_index: int) -> bool:
    for index in range(start_index, min(start_index + 3, len(tokens))):
        if tokens[index].word in TIME_UNITS or tokens[index].word in ("long", "soon", "year", "month", "day"):
            return get_word(tokens, index + 1) in _TEMPORAL_RELATIONS
    return False


def _find_wh_phrase_end(tokens: Tokens, wh_word: str, start_index: int, is_fronted: bool) -> int | None:
    """Return the exclusive end index of the wh-phrase that begins at `start_index`, or None if no verb delimits it."""
    first_token = get_token(tokens, start_index)
    if first_token.tag in ("auxiliary", "boundary"):
        return start_index
    if wh_word in ("who", "whom", "when", "where", "why"):
        if first_token.word in ("else", "all", "exactly"):
            return start_index + 1
        if wh_word in WH_ADVERBS and first_token.tag == "preposition":
            return find_main_verb(tokens, start_index) or start_index
        return start_index
    if wh_word in ("what", "which") and _is_verb_after_pronoun(tokens, start_index):
        return start_index
    if is_fronted and wh_word.startswith("how") and _is_time_offset(tokens, start_index):
        return find_inverted_auxiliary(tokens, start_index)
    verb_index = find_main_verb(tokens, start_index)
    if verb_index is None:
        return None
    next_token = get_token(tokens, start_index + 1)
    if verb_index == start_index and wh_word == "which" and first_token.is_noun and next_token.is_past:
        return start_index + 1  # "Which attack | saw"
    if not is_fronted:
        is_inverted = tokens[verb_index].tag == "auxiliary" and is_noun_phrase_start(get_token(tokens, verb_index + 1))
        return verb_index if is_inverted and verb_index <= _find_nominal_end(tokens, start_index) + 4 else None
    if tokens[verb_index].tag == "auxiliary":  # In "how many years later did", the adverb is in the wh-phrase.
        return verb_index - (
            verb_index > start_index + 1
            and tokens[verb_index - 1].word in _FOCUS_ADVERBS
            and tokens[verb_index].word not in DO_FORMS
        )
    return find_adverbs_start(tokens, verb_index, start_index + 1)


def _is_verb_after_pronoun(tokens: Tokens, start_index: int) -> bool:
    """Return whether a verb is at `start_index`: true for "what caused the fire", not "what causes were named"."""
    index = skip_adverbs(tokens, start_index)
    first_token, next_token = get_token(tokens, index), get_token(tokens, index + 1)
    if not (first_token.is_past or first_token.is_present) or next_token.tag == "auxiliary":
        return False
    if first_token.is_past and not first_token.is_base:
        # "What retired NASA inspector is ..."
        if next_token.is_name and _is_followed_by_auxiliary(tokens, index + 1):
            return False
        return (
            not next_token.is_noun
            or next_token.is_name
            or next_token.is_adverb
            or find_main_verb(tokens, index + 1) is None
        )
    return not first_token.is_noun or is_noun_phrase_start(next_token) or find_main_verb(tokens, index + 1) is None


def _is_followed_by_auxiliary(tokens: Tokens, start_index: int) -> bool:
    return get_tag(tokens, _find_nominal_end(tokens, start_index)) == "auxiliary"


def _find_nominal_end(tokens: Tokens, start_index: int) -> int:
    """Return the exclusive end index of an in-situ wh-phrase that begins at `start_index`."""
    end_index = start_index
    while True:
        token = get_token(tokens, end_index)
        is_nominal = token.is_noun or token.is_adjective or token.tag == "number"
        if end_index > start_index and token.tag == "open" and (not is_nominal or is_finite_verb(tokens, end_index)):
            return end_index
        if token.tag not in ("open", "number", "possessive") and not (
            token.word == "of" and get_tag(tokens, end_index + 1) == "open"
        ):
            return end_index
        end_index += 1
