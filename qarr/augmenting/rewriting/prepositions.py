"""Selection of the preposition or conjunction before an answer: "in" 1911, "because of" rain, "by" sailing west."""

import re

from qarr.augmenting.lexicon import MONTHS, ORDINALS, TEMPORAL, WEEKDAYS, load_lexicon, parse_word_set
from qarr.augmenting.rewriting.tokens import Token, Tokens, create_token, get_token, has_word, merge_tokens
from qarr.augmenting.rewriting.verbs import has_verb, is_noun_phrase_start

_TIME_ADVERBS = parse_word_set(
    "when while once today yesterday tomorrow now ago later earlier last next every annually daily"
)
_DAY_OF_MONTH = re.compile(r"\d\d?(st|nd|rd|th)?")
_POINT_IN_TIME = re.compile(r"\d\d?:\d\d|[ap]\.?m\.?|noon|midnight|night|dawn|age|end|start|beginning")
_LOCATIVE_ADVERBS = parse_word_set("north south east west just home here off abroad close next somewhere everywhere")
_MOTION_VERBS = parse_word_set(
    "go move travel return flee send sent moved taken head retreat relocate migrate bring lead"
)
_LOCATION_OBJECT_VERBS = parse_word_set("capture invade visit conquer reach occupy besiege")
_VENUE_NOUNS = parse_word_set(
    "university college school academy station airport hotel hall stadium center centre home institute"
)
_CAUSAL_CONNECTIVES = parse_word_set("because to due so for since as in")


def select_time_preposition(answer: Tokens) -> Tokens:
    """Return "in" for a year, "on" for a day, "at" for an hour, and no token if `answer` has its own preposition."""
    words = [token.word for token in answer]
    if answer[0].tag == "preposition" and words[0] != "about":
        return []
    if words[0] in _TIME_ADVERBS or words[-1] in _TIME_ADVERBS or not TEMPORAL.isdisjoint(words[:4]):
        return []
    is_date = not MONTHS.isdisjoint(words) and any(map(_DAY_OF_MONTH.fullmatch, words))
    if is_date or not WEEKDAYS.isdisjoint(words) or words[-1] == "day":
        return [create_token("on")]
    if any(map(_POINT_IN_TIME.fullmatch, words)):
        return [create_token("at")]
    if has_verb(answer):
        return [create_token("when")]
    if words[-1] in ("century", "centuries") or re.fullmatch(r"\d+0s", words[-1]):
        return [create_token("in")] if words[0] == "the" else [create_token("in"), create_token("the")]
    return [create_token("from" if "to" in words else "in")]


def select_location_preposition(answer: Tokens, verb: Token) -> Tokens:
    first_token = answer[0]
    if (
        first_token.tag == "preposition"
        or (len(answer) == 1 and first_token.word in ORDINALS)
        or (first_token.word in _LOCATIVE_ADVERBS and not get_token(answer, 1).is_name)
    ):
        return []
    if verb.word in _LOCATION_OBJECT_VERBS:
        return []
    if verb.word in _MOTION_VERBS:
        return [create_token("to")]
    return [create_token("at" if has_word(answer, _VENUE_NOUNS) else "in")]


def select_causal_connective(answer: Tokens) -> Tokens:
    if answer[0].word in _CAUSAL_CONNECTIVES:
        return []
    if has_verb(answer) or answer[0].tag == "pronoun":
        return [create_token("because")]
    return [create_token("to")] if is_infinitive(answer) else [create_token("because"), create_token("of")]


def select_complementizer(answer: Tokens) -> Tokens:
    """Return the complementizer for `answer`, if any: the aim was "to" win; the result was "that" they won."""
    if is_infinitive(answer):
        return [create_token("to")]
    return [create_token("that")] if answer[0].word != "that" and len(answer) > 2 and has_verb(answer) else []


def build_manner_adverbial(answer: Tokens) -> Tokens:
    """Return `answer` as the adverbial for "how". A clause is reinflected: "he sailed" becomes "by sailing"."""
    first_token = answer[0]
    if first_token.tag in ("preposition", "number") or answer[-1].word.endswith("ly") or answer[-1].is_adjective:
        return [merge_tokens(answer)]
    verb_phrase = extract_verb_phrase(answer)
    if verb_phrase and (lemma := get_verb_lemma(verb_phrase[0])):
        return [create_token("by"), merge_tokens([create_token(load_lexicon().gerund_of[lemma]), *verb_phrase[1:]])]
    return [create_token("as" if has_verb(answer) else "by"), merge_tokens(answer)]


def extract_verb_phrase(answer: Tokens) -> Tokens:
    """Return the verb phrase of `answer` ("sailed west" or "he sailed west"), or an empty list if it has none."""
    tokens = answer[answer[0].tag == "pronoun" :]
    if not tokens:
        return []
    verb = create_token(tokens[0].word)
    is_verb = (
        verb.is_past
        or verb.is_gerund
        or ((verb.is_base or verb.is_present) and (len(tokens) < len(answer) or is_infinitive(tokens)))
    )
    return [verb, *tokens[1:]] if is_verb else []


def get_verb_lemma(verb: Token) -> str | None:
    table = load_lexicon()
    return verb.word if verb.word in table.past_of else table.pasts.get(verb.word) or table.presents.get(verb.word)


def is_infinitive(answer: Tokens) -> bool:
    first_token, second_token = create_token(answer[0].word), get_token(answer, 1)
    if answer[0].is_name and (second_token.is_name or len(answer) == 1):
        return False
    return (
        first_token.is_base
        and not first_token.is_adjective
        and (not first_token.is_noun or (is_noun_phrase_start(second_token) and not second_token.is_name))
    )
