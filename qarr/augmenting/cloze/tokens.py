"""Tokenizes a context, tags each token's part of speech from a lexicon and its neighbours, and inflects verbs."""

import re
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any

from qarr.augmenting.cloze.contexts import ABBREVIATIONS
from qarr.augmenting.lexicon import HAVE_FORMS, MONTHS, parse_word_set


@dataclass(frozen=True, slots=True)
class Token:
    """A token at offset `start_char` of its context.

    `tag` is one character, so that regular expressions can match the concatenated tags of a sentence:
    D determiner, P preposition, T infinitive "to", C coordinating conjunction, S subordinator or relative pronoun,
    O pronoun, X auxiliary, V verb, R adverb, J adjective, N common noun, M proper noun, U number, G genitive 's.
    Commas and parentheses are their own tags, ";" is any stronger punctuation, and "?" is everything else.
    """

    text: str
    start_char: int
    tag: str

    @property
    def end_char(self) -> int:
        return self.start_char + len(self.text)

    @property
    def lowercase(self) -> str:
        return self.text.lower()


Tokens = list[Token]

CONTENT_TAGS = "NMVJU"
BE_FORMS = parse_word_set("is are was were")
_MODALS_AND_DO = parse_word_set("will would can could may might shall should must do does did")
FINITE_AUXILIARIES = _MODALS_AND_DO | BE_FORMS | HAVE_FORMS
MONTH_NAMES = frozenset(month.title() for month in MONTHS)
_SENTENCE_START = Token("", 0, ";")
_CLOSED_CLASS_TAGS = {
    word: tag
    for tag, words in {
        "D": "a an the this these those its his her their our your my each every some any another no both all either"
        " neither several many most much few",
        "P": "of in on at by for with from into onto over under between among amongst through throughout during"
        " against about around across along after before since until within without near towards toward upon via"
        " as than like despite behind beyond above below beside besides per including following unlike such off"
        " outside inside alongside due amid beneath",
        "T": "to",
        "C": "and or nor &",
        "S": "that which who whom whose where when while whilst whereas although though because if unless whether"
        " but what how why so whereby",
        "O": "he she it they we i you him them us me there itself himself herself themselves others something",
        "X": " ".join(sorted(FINITE_AUXILIARIES)) + " be been being having",
        "R": "not n't also however then thus therefore only even still now later often never very too just already"
        " again once up out down back away together instead rather well more less least almost yet here today",
        "U": "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
        " seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million"
        " billion trillion",
        "J": "other same first second third fourth fifth sixth seventh eighth ninth tenth last next own",
        "G": "'s ’s",
        ",": ",",
        "(": "( [",
        ")": ") ]",
        ";": "; : . ! ? — – - -- ... …",
    }.items()
    for word in words.split()
}
_NUMBER = re.compile(r"[$£€¥]?\d[\d,.:/]*(?:[-–]\d[\d,.]*)?s?|[$£€¥%]|US\$")


@cache
def _load_spacy_pipeline() -> Any:
    import spacy

    nlp = spacy.blank("en")
    # Hyphenated words and ranges stay one token, because a part of either is never an answer.
    nlp.tokenizer.infix_finditer = re.compile(r"—|--|\.\.\.|[(\[]|(?<=[a-z\d]{2})\.(?=[A-Z][a-z])").finditer
    for abbreviation in ABBREVIATIONS:
        nlp.tokenizer.add_special_case(abbreviation.title(), [{"ORTH": abbreviation.title()}])
    nlp.add_pipe("sentencizer")
    return nlp


@lru_cache(maxsize=50_000)
def get_lemmas(word: str) -> dict[str, tuple[str, ...]]:
    """Return the lemmas of the lowercase `word` by Universal Dependencies part of speech. Empty if it is unknown."""
    from lemminflect import getAllLemmas

    return dict(getAllLemmas(word))


def get_lemma(word: str, part_of_speech: str) -> str:
    """Return the first lemma of the lowercase `word` as `part_of_speech` ("NOUN", "VERB"), or `word` if it has none."""
    return get_lemmas(word).get(part_of_speech, (word,))[0]


@lru_cache(maxsize=10_000)
def _get_verb_inflections(lemma: str) -> dict[str, tuple[str, ...]]:
    """Return the forms of the verb `lemma` by Penn Treebank tag."""
    from lemminflect import getAllInflections

    forms = dict(getAllInflections(lemma, upos="VERB"))
    return {"VBN": forms.get("VBD", ()), **forms}


def get_verb_tags(word: str) -> frozenset[str]:
    """Return the Penn Treebank tags that the lowercase `word` can have as a verb."""
    lemmas = get_lemmas(word).get("VERB", ())
    return frozenset(tag for lemma in lemmas for tag, forms in _get_verb_inflections(lemma).items() if word in forms)


def get_do_form(verb: str) -> str:
    """Return the form of "do" that do-support uses for the lowercase `verb`: "sailed" gives "did"."""
    verb_tags = get_verb_tags(verb)
    return "did" if "VBD" in verb_tags else "does" if "VBZ" in verb_tags else "do"


def inflect_verb(verb: Token, penn_tag: str, lemma: str = "") -> Token:
    """Return `verb` with its text replaced by the `penn_tag` form of `lemma`, by default its own lemma."""
    lemma = lemma or get_lemma(verb.lowercase, "VERB")
    forms = (lemma,) if penn_tag == "VB" else _get_verb_inflections(lemma).get(penn_tag)
    return replace(verb, text=forms[0]) if forms else verb


def is_plural(word: str) -> bool:
    """Return whether the lowercase noun `word` is plural. An unknown noun is plural if it ends in "s"."""
    return word == "people" or get_lemmas(word).get("NOUN", (word.removesuffix("s"),))[0] != word


def join_tags(tokens: Tokens) -> str:
    """Return the tags of `tokens` as a string with one character per token."""
    return "".join(token.tag for token in tokens)


def join_texts(tokens: Tokens) -> str:
    """Return the texts of `tokens` separated by spaces."""
    return " ".join(token.text for token in tokens)


def join_lowercase(tokens: Tokens) -> str:
    """Return the lowercase texts of `tokens`, each followed by a space, so that a pattern can match whole tokens."""
    return "".join(token.lowercase + " " for token in tokens)


def render_text(tokens: Tokens) -> str:
    """Return `tokens` as text, with "a" and "an" corrected and clitics, commas and symbols attached."""
    text = re.sub(r"\ba(?= [aeio])", "an", join_texts(tokens))
    text = re.sub(r"\ban(?= [b-df-gj-np-tv-z])", "a", text)
    return re.sub(r" (?=['’]s?(?: |$)|n't|[%,])|(?<=[$£€¥]) ", "", text)


def tag_sentences(context: str) -> list[Tokens]:
    """Return the sentences of `context`, each as a list of tagged tokens."""
    document = _load_spacy_pipeline()(context)
    proper_nouns = {token.text for token in document if token.text[0].isupper() and not token.is_sent_start}
    sentences = []
    for sentence in document.sents:
        spacy_tokens = [token for token in sentence if not token.is_space]
        tokens: Tokens = []
        for token, next_text in zip(spacy_tokens, [*(token.text for token in spacy_tokens[1:]), "."], strict=False):
            tokens.append(Token(token.text, token.idx, _predict_tag(token.text, tokens, next_text, proper_nouns)))
        sentences.append(tokens)
    return sentences


def _predict_tag(text: str, left: Tokens, next_text: str, proper_nouns: set[str]) -> str:
    """Return the tag of the token `text`, which follows the tagged tokens `left` and precedes `next_text`."""
    word = text.lower()
    is_sentence_start = all(token.tag == "?" for token in left[-2:])
    previous = left[-1] if left else _SENTENCE_START
    if _NUMBER.fullmatch(text):
        return "U"
    if text in ("'", "’") and previous.text.endswith("s") and next_text[0].isalpha():
        return "G"
    if text[0].isupper() and not is_sentence_start and (text not in ("The", "A", "I") or previous.tag == "M"):
        return "M"
    if word == "to":
        return "T" if next_text in ("be", "have", "do", *get_lemmas(next_text).get("VERB", ())) else "P"
    if word in _CLOSED_CLASS_TAGS and not (previous.tag == "D" and word in ("will", "might", "can")):
        return _CLOSED_CLASS_TAGS[word]
    if not text[0].isalnum():
        return "?"
    if text[0].isupper():
        starts_name = next_text[0].isupper() and not word.endswith(("ing", "ly", "ed"))
        if text in proper_nouns or text in MONTH_NAMES or starts_name or not (get_lemmas(word) or word.endswith("ly")):
            return "M"
    return _predict_open_class_tag(word, left, next_text)


def _predict_open_class_tag(word: str, left: Tokens, next_text: str) -> str:
    """Return N, V, J or R for the lowercase `word`, which follows the tokens `left` and precedes `next_text`."""
    parts_of_speech, verb_tags = get_lemmas(word).keys(), get_verb_tags(word)
    previous = next((token for token in reversed(left) if token.tag not in "R?"), _SENTENCE_START)
    next_tag = _CLOSED_CLASS_TAGS.get(next_text.lower(), "U" if next_text[0].isdigit() else "")
    precedes_noun = not next_tag and next_text[0].isalpha() and "VBD" not in get_verb_tags(next_text)
    if not parts_of_speech:
        if word.endswith("ly"):
            return "R"
        if word.endswith("ed") and "-" not in word:
            return "J" if previous.tag in "DJG" else "V"
        return "J" if re.search(r"(?:\d(?:st|nd|rd|th)|ed|al|ic|ous|ive)$", word) else "N"
    if "ADV" in parts_of_speech and (len(parts_of_speech) == 1 or (word.endswith("ly") and not precedes_noun)):
        return "R"
    is_adjective = "ADJ" in parts_of_speech and (precedes_noun or "NOUN" not in parts_of_speech or previous.tag == "X")
    nominal_tag = "J" if is_adjective else "N"
    if not verb_tags:
        return nominal_tag
    if previous.tag == "T" or previous.lowercase in _MODALS_AND_DO:
        return "V"
    if verb_tags & {"VBD", "VBN", "VBG"} and "VB" not in verb_tags:
        if previous.tag in "DJG" or (previous.tag == "P" and precedes_noun and "VBG" not in verb_tags):
            return "J" if precedes_noun or "VBG" not in verb_tags else "N"
        is_phrase_head = "NOUN" in parts_of_speech and previous.tag in "PN" and next_tag in ("X", ",", ";", "C")
        return "N" if "VBG" in verb_tags and (is_phrase_head or next_text == "of") else "V"
    if previous.tag in "DJGPU":
        return nominal_tag
    if not {"NOUN", "ADJ"} & parts_of_speech or previous.tag == "O" or previous.lowercase in ("which", "who"):
        return "V"
    if previous.tag == "X":
        return "V" if "VBN" in verb_tags else nominal_tag
    precedes_verb = not next_tag and get_lemmas(next_text).keys() == {"VERB"} and not next_text.endswith("ing")
    if precedes_verb or next_tag == "X" or next_text == "of" or (is_adjective and "VBD" not in verb_tags):
        return nominal_tag
    if next_tag in ("D", "O") and previous.tag in "NMCS,)":
        return "V"
    if previous.tag in "NM)" and next_tag not in (",", ";", "C", ")") and "VBD" not in get_verb_tags(next_text):
        has_plural_subject = previous.tag == "N" and is_plural(previous.lowercase)
        has_agreement = "VBD" in verb_tags or ("VBZ" in verb_tags) != has_plural_subject
        if has_agreement and not re.search("[VX][^S;]*$", join_tags(left)):
            return "V"
    return nominal_tag
