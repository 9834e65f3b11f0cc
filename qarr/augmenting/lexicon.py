"""An English lexicon: closed word classes as literals, and open word classes from lemminflect's inflection table."""

import gzip
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from qarr.errors import QarrError


def parse_word_set(text: str) -> frozenset[str]:
    """Return the set of the whitespace-separated words in `text`."""
    return frozenset(text.split())


BE_FORMS = parse_word_set("is are was were am")
DO_FORMS = parse_word_set("do does did")
HAVE_FORMS = parse_word_set("has have had")
MODALS = parse_word_set("can could will would shall should may might must cannot ca wo")  # "ca" and "wo" precede "n't".
RELATIVES = parse_word_set("that who whom whose which")
PARTICLES = parse_word_set("up out off down back away")
QUANTIFIERS = parse_word_set(
    "more most less least fewer fewest many much few several both all some each either neither"
)
MONTHS = parse_word_set("january february march april may june july august september october november december")
WEEKDAYS = parse_word_set("monday tuesday wednesday thursday friday saturday sunday")
TIME_UNITS = parse_word_set("years months weeks days hours minutes seconds decades centuries seasons")
UNITS = TIME_UNITS | parse_word_set(
    "yards yard yds feet inches miles meters metres kilometers kilometres km acres hectares square degrees "
    "percent percentage % dollars euros pounds pesos tons tonnes points"
)
NUMBER_WORDS = parse_word_set(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million billion"
)
ORDINALS = parse_word_set("first second third fourth fifth last next earlier later earliest latest")
# Prepositions that can also introduce a clause.
TEMPORAL = parse_word_set("after before since until till")

_CLOSED_CLASSES = {
    "auxiliary": BE_FORMS | DO_FORMS | HAVE_FORMS | MODALS,
    "determiner": parse_word_set("the a an this these those his her its their our my your every another any no"),
    "pronoun": parse_word_set(
        "i you he she it we they him them us me there someone something himself herself itself themselves"
    ),
    "preposition": TEMPORAL
    | parse_word_set(
        "of in on at to for from by with without within into onto upon about above below under over between among "
        "amongst through throughout thru during against across along around as behind beside besides beyond despite "
        "near per toward towards via versus vs than like inside outside"
    ),
    "conjunction": parse_word_set("and or but nor &"),
    "subordinator": parse_word_set("that because if although though while whilst unless whether whereas"),
    "wh": parse_word_set("what which who whom whose when where why how"),
    "negation": parse_word_set("not n't n’t never"),
    "possessive": parse_word_set("'s ’s"),
}
WORD_CLASSES = {word: word_class for word_class, words in _CLOSED_CLASSES.items() for word in words}

# The table has no frequencies, so "team" and "take" are both noun and verb. These two sets resolve that ambiguity.
USUALLY_NOUNS = parse_word_set(
    "people team game field group state age time man house family number rate point yard quarter half war battle city "
    "country county school race force army party church king queen company name type sort part area line side season "
    "term word title book film star band record price air water land sea river island bridge power court government "
    "service system program project process structure function model figure network market bank coach captain "
    "general minister officer pope station centre center date station police troop fleet ship league club total "
    "average percent census character culture language color colour level class style table page paper letter "
    "picture machine engine oil gas mother father parent doctor author pioneer host player period site position "
    "source effect issue value image object subject view campaign conflict siege empire union council board "
    "head body face hand eye back up down out off well still long near further even last second right best better "
    "lower own round forward black white free single double top minute mass major matter gender tax trade distance"
)
USUALLY_VERBS = parse_word_set(
    "have do make take get give go come say see know think find use want need like call try ask tell mean become "
    "leave put keep let begin start help show hear play run move live believe hold bring happen write sit stand "
    "lose pay meet include continue set learn change lead stop speak read spend grow open walk win offer buy serve "
    "die send build stay fall cut reach kill remain raise pass sell decide return break hit eat catch throw kick "
    "score last end work look feel turn cost claim rule fight visit join gain increase decrease decline drop rise "
    "beat defeat sign cause support travel attack produce release consist feature rank cover reign finish complete"
)


@dataclass(frozen=True, slots=True)
class Lexicon:
    """The open word classes. The last three mappings are from lemma to inflected form, the others the reverse."""

    nouns: frozenset[str]
    adjectives: frozenset[str]
    adverbs: frozenset[str]
    comparatives: frozenset[str]
    superlatives: frozenset[str]
    participles: frozenset[str]
    gerunds: frozenset[str]
    plurals: dict[str, str]
    pasts: dict[str, str]
    presents: dict[str, str]
    past_of: dict[str, str]
    present_of: dict[str, str]
    gerund_of: dict[str, str]


@cache
def load_lexicon() -> Lexicon:
    """Load the open word classes from lemminflect's inflection table, once per process.

    The table is read directly, because lemminflect's lookups deep-copy each entry and take longer than a rewrite.

    Raises:
        QarrError: If lemminflect is not installed.
    """
    spec = find_spec("lemminflect")
    if spec is None or spec.origin is None:
        raise QarrError("Rewriting requires the lemminflect package. Install it with: pip install lemminflect")
    word_sets: dict[str, set[str]] = defaultdict(set)
    mappings: dict[str, dict[str, str]] = defaultdict(dict)
    with gzip.open(Path(spec.origin).parent / "resources" / "infl_lu.csv.gz", "rt", encoding="utf-8") as table:
        for line in table:
            lemma, part_of_speech, *fields = line.rstrip("\n").split(",")
            if not lemma.islower():
                continue
            forms = [field.split("/") if field else [] for field in fields]
            if part_of_speech == "noun":
                word_sets["nouns"].update([lemma, *forms[0]])
                mappings["plurals"].update({form: lemma for form in forms[0] if form != lemma})
            elif part_of_speech in ("adj", "adv"):
                word_sets["adjectives" if part_of_speech == "adj" else "adverbs"].update([lemma, *forms[0], *forms[1]])
                word_sets["comparatives"].update(forms[0])
                word_sets["superlatives"].update(forms[1])
            elif part_of_speech == "verb" and len(forms) == 4 and all((forms[0], forms[2], forms[3])):
                past, participle, gerund, present = forms
                mappings["pasts"].update(dict.fromkeys(past, lemma))
                mappings["presents"].update(dict.fromkeys(present, lemma))
                mappings["past_of"][lemma], mappings["present_of"][lemma] = past[0], present[0]
                mappings["gerund_of"][lemma] = gerund[0]
                word_sets["participles"].update(participle or past)
                word_sets["gerunds"].update(gerund)
    mappings["plurals"].update(people="person", children="child", feet="foot")
    word_sets["comparatives"] |= parse_word_set("more less fewer")
    word_sets["superlatives"] |= parse_word_set("most least fewest")
    word_sets["participles"].add("been")
    frozen_sets = {name: frozenset(words) for name, words in word_sets.items()}
    return Lexicon(**frozen_sets, **mappings)  # type: ignore[arg-type]


def inflect_verb(verb: str, do_form: str) -> str:
    """Return the lemma `verb` with the tense and agreement of `do_form` ("do", "does" or "did").

    Only the last part of a hyphenated verb is inflected. An unknown verb is returned unchanged.
    """
    prefix, hyphen, stem = verb.rpartition("-")
    inflections = load_lexicon().past_of if do_form == "did" else load_lexicon().present_of
    if do_form == "do" or stem.lower() not in inflections:
        return verb
    return prefix + hyphen + inflections[stem.lower()]
