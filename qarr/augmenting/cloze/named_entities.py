"""Classifies named entities with heuristics and a gazetteer, to select their wh-phrases."""

import re

from qarr.augmenting.cloze.tokens import Tokens, get_lemmas, get_verb_tags, join_texts
from qarr.augmenting.lexicon import parse_word_set

_TITLES = parse_word_set(
    "president king queen emperor empress prince princess pope bishop archbishop cardinal duke earl lord lady sir"
    " general admiral colonel captain governor senator minister chancellor secretary professor sultan tsar count"
    " mr. mrs. ms. dr. judge mayor commander qb rb wr te fb lb cb dt"
)
_ROLE_NOUNS = _TITLES | parse_word_set(
    "author writer poet singer composer artist painter actor actress director producer historian scholar scientist"
    " philosopher physicist chemist economist engineer architect inventor leader founder chairman manager coach"
    " quarterback kicker receiver player son daughter father mother brother sister wife husband successor critic"
)
PERSON_NOUNS = _ROLE_NOUNS | parse_word_set(
    "people person man woman child student teacher worker soldier troop citizen resident farmer merchant settler"
    " researcher official member priest monk ruler immigrant user employee customer owner voter rebel officer"
)
_LOCATION_HEADS = parse_word_set(
    "river lake sea ocean island islands mountains mountain valley bay gulf desert street avenue square park city"
    " county province state region district peninsula coast airport station stadium palace castle cathedral hall"
    " bridge road theatre temple museum canal"
)
_ORGANIZATION_HEADS = parse_word_set(
    "university college school institute academy company corporation bank party council committee commission court"
    " association society union league army navy force church department ministry agency congress parliament senate"
    " government empire dynasty club team organization organisation assembly group office board foundation"
)
_EVENT_HEADS = parse_word_set(
    "war battle treaty act revolution award prize cup convention agreement law period age movement"
)
_ENTITY_HEADS = _LOCATION_HEADS | _ORGANIZATION_HEADS | _EVENT_HEADS
_GAZETTEER = {
    location.replace("_", " "): location_type
    for location_type, locations in {
        "country": "Afghanistan Algeria Argentina Australia Austria Belgium Brazil Britain Bulgaria Burma Canada Chile"
        " China Colombia Cuba Cyprus Denmark Egypt England Estonia Ethiopia Finland France Germany Great_Britain"
        " Greece Hungary India Indonesia Iran Iraq Ireland Israel Italy Japan Kenya Korea Libya Mexico Morocco Nepal"
        " Netherlands New_Zealand Nigeria Norway Pakistan Peru Philippines Poland Portugal Prussia Romania Russia"
        " Scotland Serbia South_Africa Soviet_Union Spain Sweden Switzerland Syria Thailand Turkey UK US U.S. USA"
        " Ukraine United_Kingdom United_States Vietnam Wales",
        "continent": "Africa Antarctica Asia Europe North_America South_America",
        "city": "Amsterdam Athens Beijing Berlin Boston Cairo Chicago Constantinople Delhi Jerusalem Lisbon London"
        " Los_Angeles Madrid Moscow New_York New_York_City Paris Rome San_Francisco Sydney Tokyo Venice Vienna",
        "state": "Alaska Arizona California Florida Massachusetts Michigan Ohio Pennsylvania Texas Virginia",
    }.items()
    for location in locations.split()
}
_LANGUAGES = parse_word_set("english french german spanish latin greek arabic chinese dutch italian portuguese russian")
LOCATIVE_PREPOSITIONS = parse_word_set("in at near throughout across within outside")
_MOTION_VERB = re.compile(
    r"mov|travel|went|return|fled|march|sail|brought|transport|sent|flew|retreat|exil|came|\w*migrat"
)
_HUMAN_SUBJECT_VERBS = parse_word_set(
    "said says wrote argued argues believed claimed stated noted died married told suggested"
)


def get_entity_wh_phrases(tokens: Tokens, start_index: int, end_index: int, surnames: set[str]) -> tuple[str, ...]:
    """Return the wh-phrases for the entity `tokens[start_index:end_index]`, given the `surnames` in its context."""
    entity = tokens[start_index:end_index]
    words = [token.lowercase for token in entity]
    head = words[words.index("of") - 1] if "of" in words else words[-1]
    has_article = start_index > 0 and tokens[start_index - 1].lowercase == "the"
    phrase_start = start_index - has_article
    previous_word = tokens[phrase_start - 1].lowercase if phrase_start else ""
    where_phrases = ("Where", "Where") if previous_word in LOCATIVE_PREPOSITIONS else ()
    if previous_word == "to" and start_index > 1 and tokens[start_index - 2].lowercase == "according":
        return ("Who",)
    if location_type := _GAZETTEER.get(join_texts(entity)):
        return (*where_phrases, f"What {location_type}", f"Which {location_type}")
    if len(words) > 1 and head in _ENTITY_HEADS:
        generic_phrases = ("Who", "What organization") if head in _ORGANIZATION_HEADS else ("What",)
        return (*(() if head in _EVENT_HEADS else where_phrases), f"What {head}", f"Which {head}", *generic_phrases)
    if len(words) == 1 and head in _LANGUAGES:
        return ("Who",) if has_article else ("What language",)
    if previous_word in ("to", "from") and phrase_start > 1 and _MOTION_VERB.match(tokens[phrase_start - 2].lowercase):
        return ("Where",)
    if is_person(tokens, start_index, end_index) or (head in surnames and not has_article):
        return ("Who",)
    next_tokens = tokens[end_index : end_index + 1]
    is_agent = any(token.tag == "V" and "VBD" in get_verb_tags(token.lowercase) for token in next_tokens)
    if has_article and head.endswith("s") and (is_agent or previous_word in ("by", "against", "defeated", "beat")):
        return ("Who", "Who", "What group")
    if is_agent and not has_article and len(words) <= 2 and entity[0].text.istitle() and not where_phrases:
        return ("Who",)
    if where_phrases or (previous_word in ("from", "to", "into") and len(words) == 1 and not get_lemmas(head)):
        return ("Where",)
    return ("Who", "What") if previous_word == "by" else ("What",)


def is_person(tokens: Tokens, start_index: int, end_index: int) -> bool:
    """Return whether the entity `tokens[start_index:end_index]` is probably a person."""
    entity = tokens[start_index:end_index]
    words = [token.lowercase for token in entity]
    previous_word = tokens[start_index - 1].lowercase if start_index else ""
    next_word = next((token.lowercase for token in tokens[end_index : end_index + 2] if token.tag != ","), "")
    if words[0] in _TITLES or previous_word in _ROLE_NOUNS or next_word == "who":
        return True
    is_location = join_texts(entity) in _GAZETTEER or entity[-1].text in _GAZETTEER
    if is_location or previous_word in LOCATIVE_PREPOSITIONS | {"the", "a", "an", "into"} or _ENTITY_HEADS & set(words):
        return False
    if next_word in _HUMAN_SUBJECT_VERBS:
        return True
    # Most other multi-word entities consist of words in the lexicon: "Sheer Heart Attack".
    is_mostly_unknown = 2 * sum(not get_lemmas(word) for word in words) >= len(words)
    return 2 <= len(words) <= 4 and is_mostly_unknown and all(token.text[1:2].islower() for token in entity[::3])
