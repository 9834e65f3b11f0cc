"""Tokenization and detokenization. A token keeps its leading whitespace, so unedited text is reproduced exactly."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any

from qarr.augmenting.lexicon import NUMBER_WORDS, QUANTIFIERS, WORD_CLASSES, load_lexicon, parse_word_set

_CHUNK = re.compile(r"\s*\S+")
_SIMPLE_CHUNK = re.compile(r"([^\W_]+(?:-[^\W_]+)*|[^\w\s]|``|''|'s|n't)([,:?]?)")
_SINGULAR_PROPER_NOUNS = parse_word_set("orleans angeles wales leeds athens naples brussels james charles")
_MAX_CACHE_SIZE = 30_000  # Bounds memory use, regardless of the number of distinct words.
_MAX_CHUNK_LENGTH = 60  # spaCy strips affixes one at a time, which is quadratic in a run of punctuation.


@dataclass(frozen=True, slots=True)
class Token:
    """A token and every part of speech that it can have. The rules disambiguate from the adjacent tokens."""

    text: str
    word: str  # `text` in lowercase.
    leading_space: str
    tag: str  # A closed word class, "number", "punctuation", "open", "boundary", or "verb" (set by a rule).
    is_name: bool = False  # A proper noun.
    is_noun: bool = False
    is_plural: bool = False
    is_adjective: bool = False
    is_adverb: bool = False
    is_comparative: bool = False
    is_superlative: bool = False
    is_base: bool = False  # The base form of a verb.
    is_present: bool = False
    is_past: bool = False
    is_participle: bool = False
    is_gerund: bool = False


Tokens = list[Token]
BOUNDARY = Token("", "", "", "boundary")


def get_token(tokens: Sequence[Token], index: int) -> Token:
    """Return `tokens[index]`, or `BOUNDARY` if `index` is negative or out of range."""
    return tokens[index] if 0 <= index < len(tokens) else BOUNDARY


def get_last_token(tokens: Sequence[Token]) -> Token:
    """Return `tokens[-1]`, or `BOUNDARY` if `tokens` is empty."""
    return tokens[-1] if tokens else BOUNDARY


def get_word(tokens: Sequence[Token], index: int) -> str:
    """Return `get_token(tokens, index).word`."""
    return tokens[index].word if 0 <= index < len(tokens) else BOUNDARY.word


def get_tag(tokens: Sequence[Token], index: int) -> str:
    """Return `get_token(tokens, index).tag`."""
    return tokens[index].tag if 0 <= index < len(tokens) else BOUNDARY.tag


def has_word(tokens: Sequence[Token], words: Collection[str]) -> bool:
    """Return whether the lowercase text of any item of `tokens` is in `words`."""
    return any(token.word in words for token in tokens)


def has_tag(tokens: Sequence[Token], tag: str) -> bool:
    """Return whether any item of `tokens` is tagged `tag`."""
    return any(token.tag == tag for token in tokens)


def find_head_index(noun_phrase: Sequence[Token]) -> int:
    """Return the index of the head of `noun_phrase`: the last token before any preposition or clause."""
    end_indices = (index for index, token in enumerate(noun_phrase) if index and token.tag != "open")
    return next(end_indices, len(noun_phrase)) - 1


@lru_cache(_MAX_CACHE_SIZE)
def create_token(text: str, leading_space: str = " ") -> Token:
    """Return the token for `text`, tagged from the lexicon, or from its suffix if it is out of vocabulary."""
    word = text.lower()
    is_capitalized = text[:1].isupper()
    # "US" and "May" are proper nouns, although "us" and "may" are not.
    if word in WORD_CLASSES and text not in ("US", "May", "Will", "WHO", "IT", "CA", "AM"):
        return Token(text, word, leading_space, WORD_CLASSES[word])
    if word in NUMBER_WORDS or word.lstrip("$£€#.-")[:1].isdigit():
        is_team = word.endswith("ers")  # "49ers"
        return Token(text, word, leading_space, "number", is_name=is_team, is_plural=is_team)
    if word in ("%", "$", "£", "€"):
        return Token(text, word, leading_space, "open", is_noun=True)
    if not any(map(str.isalnum, text)):
        return Token(text, word, leading_space, "punctuation")
    table = load_lexicon()
    stem = word.removeprefix("re-").removeprefix("co-").removeprefix("self-")
    is_noun, is_plural = word in table.nouns, word in table.plurals
    is_adjective, is_adverb = word in table.adjectives, word in table.adverbs
    is_base, is_present, is_past = stem in table.past_of, stem in table.presents, stem in table.pasts
    is_participle, is_gerund = stem in table.participles, stem in table.gerunds
    if not (is_adjective or is_adverb or is_base or is_present or is_past or is_participle or is_gerund or is_noun):
        is_past = is_participle = word.endswith("ed") and not is_capitalized and "-" not in word
        is_adverb = word.endswith("ly") and not is_capitalized
        is_noun = not (is_past or is_adverb)
        is_plural = word.endswith("s") and not word.endswith(("ss", "us", "is", "as"))
        is_plural = is_plural and word not in _SINGULAR_PROPER_NOUNS
    degree_flags = (word in table.comparatives, word in table.superlatives)
    if is_capitalized:
        return Token(text, word, leading_space, "open", True, True, is_plural, is_adjective, False, *degree_flags)
    if word in QUANTIFIERS:
        return Token(text, word, leading_space, "open", False, False, False, True, False, *degree_flags)
    nonverbal_flags = (False, is_noun, is_plural, is_adjective, is_adverb, *degree_flags)
    verb_flags = (is_base, is_present, is_past, is_participle, is_gerund)
    return Token(text, word, leading_space, "open", *nonverbal_flags, *verb_flags)


def tokenize_text(text: str) -> Tokens:
    return [token for chunk in _CHUNK.findall(" " + text.strip()) for token in _tokenize_chunk(chunk)]


def join_tokens(tokens: Sequence[Token]) -> str:
    return "".join([token.leading_space + token.text for token in tokens]).lstrip()


def set_leading_space(tokens: Sequence[Token], leading_space: str = " ") -> Tokens:
    """Return a copy of `tokens` whose first token is preceded by `leading_space`."""
    if not tokens or tokens[0].leading_space == leading_space:
        return list(tokens)
    return [replace(tokens[0], leading_space=leading_space), *tokens[1:]]


def replace_text(tokens: Sequence[Token], index: int, text: str) -> Tokens:
    """Return a copy of `tokens` with a token for `text` at `index`, which keeps the old token's leading space."""
    return [*tokens[:index], create_token(text, tokens[index].leading_space), *tokens[index + 1 :]]


def tag_as_verb(verb: Token) -> Token:
    """Return `verb` tagged as the verb of a clause, so that removal can split after it."""
    return verb if verb.tag == "auxiliary" else Token(verb.text, verb.word, verb.leading_space, "verb")


def merge_tokens(tokens: Sequence[Token]) -> Token:
    """Return `tokens` as a single token, which removal cannot split."""
    text = join_tokens(tokens)
    return Token(text, text.lower(), " ", "open", is_name=text[:1].isupper(), is_noun=True)


@lru_cache(_MAX_CACHE_SIZE)
def _tokenize_chunk(chunk: str) -> tuple[Token, ...]:
    text = chunk.lstrip()
    if match := _SIMPLE_CHUNK.fullmatch(text):
        token_texts = [token_text for token_text in match.groups() if token_text]
    elif len(text) > _MAX_CHUNK_LENGTH or re.search("[\ud800-\udfff]", text):  # spaCy can't encode a lone surrogate.
        token_texts = [text]
    else:
        if len(_load_tokenizer().vocab) > _MAX_CACHE_SIZE:
            _load_tokenizer.cache_clear()  # A spaCy vocabulary never evicts a string.
        token_texts = [token.text for token in _load_tokenizer()(text)]
    first_token = create_token(token_texts[0], chunk[: -len(text)])
    return (first_token, *[create_token(token_text, "") for token_text in token_texts[1:]])


@cache
def _load_tokenizer() -> Any:
    """Return spaCy's English tokenizer, without splitting at hyphens and slashes: "3-yard" is one token."""
    from spacy.lang.en import English
    from spacy.tokenizer import Tokenizer
    from spacy.util import compile_prefix_regex, compile_suffix_regex
    from spacy.vocab import Vocab

    rules = English.Defaults
    exceptions = rules.tokenizer_exceptions
    return Tokenizer(
        Vocab(),
        rules={text: attributes for text, attributes in exceptions.items() if text[0].isalpha() or text == "'s"},
        prefix_search=compile_prefix_regex(rules.prefixes).search,
        suffix_search=compile_suffix_regex(rules.suffixes).search,
        infix_finditer=re.compile(r"(?<=[^\W\d])[,:;?](?=\w)").finditer,
    )
