"""Insertion of the articles that answers and questions omit."""

import re

from qarr.augmenting.lexicon import parse_word_set
from qarr.augmenting.rewriting.tokens import (
    Token,
    Tokens,
    create_token,
    find_head_index,
    get_token,
    get_word,
    has_tag,
    set_leading_space,
)

MEASURE_MODIFIER = re.compile(r"\w+-(yard|point|year|mile|foot)")  # Requires a head noun.
VOWEL_SOUND = re.compile(r"(?!eu|ew|one|once)[aeio][a-z]{2}")
# Spelling does not distinguish a team ("Ravens") from a surname ("Rivers"), so the NFL teams are enumerated.
_TEAM_NAMES = parse_word_set(
    "49ers bears bengals bills broncos browns buccaneers bucs cardinals chargers chiefs colts cowboys dolphins eagles "
    "falcons giants jaguars jags jets lions niners oilers packers panthers patriots raiders rams ravens redskins "
    "saints seahawks steelers texans titans vikings"
)
_NATIONALITIES = parse_word_set(
    "british english french dutch spanish portuguese swiss chinese japanese burmese siamese vietnamese"
)
_DEFINITE_NAME_HEADS = parse_word_set(
    "battle siege treaty peace war empire kingdom union duke earl university revolution rebellion dynasty army navy "
    "council committee commission society association department ministry league party act church sea ocean river "
    "convention conference congress federation institute museum organization states secretary republic "
    "government administration archipelago peninsula award revolt uprising crusade massacre agreement "
    "parliament airforce"
)
_AMBIGUOUS_NAME_HEADS = parse_word_set("battle university secretary")  # "Dana Battle", "Lima University"
_DEFINITE_NAMES = parse_word_set("netherlands philippines uk u.k. u.k us u.s. u.s usa ussr commonwealth emperor sultan")
# Count nouns that denote one referent when they have a modifier: "murder rate", "Long Turkish War".
_DEFINITE_HEADS = parse_word_set(
    "war battle siege treaty empire revolution rebellion revolt uprising dynasty army navy congress championships cup "
    "census election sector industry rate size population era invasion campaign season quarter half game"
)
_RELATIONAL_NOUNS = parse_word_set("end start beginning rest ages battle siege treaty peace")  # Definite before "of".


def is_team_name(token: Token) -> bool:
    return token.word in _TEAM_NAMES


def is_definite_name(answer: Tokens, head: Token | None = None) -> bool:
    """Return whether `answer`, whose head noun is `head`, is a name that needs "the": "Treaty of Ghent"."""
    if len(answer) == 1:
        return answer[0].is_name and answer[0].word in _DEFINITE_NAMES
    return (
        answer[0].is_name
        and answer[1].word != ","
        and answer[0].word != "world"
        and (head or answer[find_head_index(answer)]).word in _DEFINITE_NAME_HEADS
        and not has_tag(answer, "possessive")
    )


def is_article_missing(tokens: Tokens, start_index: int) -> bool:
    """Return whether a noun phrase that needs "the" starts at `start_index`: "murder rate", "end of May"."""
    first_token = get_token(tokens, start_index)
    is_nominalized = first_token.is_gerund and tokens[start_index - 1].word in ("after", "before", "between")
    if (is_nominalized or first_token.word in _RELATIONAL_NOUNS) and get_word(tokens, start_index + 1) == "of":
        return True
    for index, token in enumerate(tokens[start_index : start_index + 4], start_index):
        next_token = get_token(tokens, index + 1)
        if index > start_index and token.word in _DEFINITE_HEADS:
            is_verb = tokens[start_index - 1].word == "did" and (next_token.is_base or next_token.is_adverb)
            if token.is_base and tokens[start_index - 1].tag == "auxiliary" and not is_verb:
                return False  # "did Sweden campaign"
            return is_verb or (next_token.tag != "number" and not next_token.is_noun and next_token.word != "i")
        is_year = token.tag == "number" and re.fullmatch(r"\d{4}(\W\d+)?", token.word)
        is_modifier = token.is_name or (token.is_noun and not token.is_gerund and not token.is_past)
        if token.is_plural or token.word in ("world", "last", "next") or not (is_year or is_modifier):
            return False
    return False


def is_bare_name(tokens: Tokens, start_index: int) -> bool:
    """Return whether a name that needs "the" starts at `start_index` and modifies no noun: "Soviet Union fell"."""
    end_index = start_index
    while get_token(tokens, end_index).is_name or (end_index > start_index and get_word(tokens, end_index) == "'"):
        end_index += 1
    name, next_token = tokens[start_index:end_index], get_token(tokens, end_index)
    is_modifier = (
        next_token.tag == "number"
        or next_token.word == "i"
        or (next_token.is_noun and not (next_token.is_gerund or next_token.is_past))
    )
    return (
        len(name) > 1
        and name[-1].word not in _AMBIGUOUS_NAME_HEADS
        and is_definite_name(name, name[-1])
        and not is_modifier
    )


def is_demonym(answer: Tokens) -> bool:
    """Return whether `answer` is one proper adjective, judged by its suffix: "Italian", "Danish"."""
    return (
        len(answer) == 1
        and answer[0].is_name
        and answer[0].word.endswith(("ian", "ican", "oman", "ish", "ese", "thai"))
    )


def is_nationality(answer: Tokens) -> bool:
    """Return whether `answer` is a nationality adjective, which needs an article as a noun: "the British"."""
    return len(answer) == 1 and answer[0].word in _NATIONALITIES


def select_indefinite_article(numeral: Token) -> Token:
    """Return "a" or "an" by the pronunciation of `numeral`: "an 8-yard run", "an 11-yard run", "a 110-yard run"."""
    return create_token("an" if re.match(r"8|1[18]\b|e", numeral.word) else "a")


def insert_team_articles(tokens: Tokens) -> Tokens:
    """Return `tokens` with "the" before each team name that needs it: "beat the Chicago Bears", but "Bears fans"."""
    for index in reversed(range(len(tokens))):
        if tokens[index].word not in _TEAM_NAMES or not tokens[index].is_name:
            continue
        start_index = index
        while get_token(tokens, start_index - 1).is_name:
            start_index -= 1
        previous_token, next_token = get_token(tokens, start_index - 1), get_token(tokens, index + 1)
        is_phrase_start = previous_token.tag in ("boundary", "preposition", "auxiliary") or (
            previous_token.is_past and not previous_token.is_adjective
        )
        is_modifier = (
            next_token.tag == "possessive"
            or next_token.word in ("'", "’")
            or (next_token.is_noun and not next_token.is_base)
        )
        if is_phrase_start and not is_modifier and previous_token.word not in ("of", "were", "are"):
            tokens = [
                *tokens[:start_index],
                create_token("the", tokens[start_index].leading_space),
                *set_leading_space(tokens[start_index:]),
            ]
    return tokens
