"""Lexical filters for the changes of meaning that barely move a sentence embedding."""

import re
from collections import Counter

from qarr.augmenting.lexicon import NUMBER_WORDS, TEMPORAL, WORD_CLASSES, load_lexicon, parse_word_set
from qarr.examples import Example

_WORD = re.compile(r"(?:(?<!\w)[-−])?\d+(?:[.,:/]\d+)*[^\W_]*|[^\W_]+")
_NEGATION_SUFFIX = re.compile(r"n['’]t\b|(?<=\bcan)not\b", re.IGNORECASE)
_POSSESSIVE_SUFFIX = re.compile(r"['’]s\b")
_ARTICLES = parse_word_set("a an the")
_NEGATIONS = parse_word_set("not never no non none neither nor nobody nothing without except")
_COMPARISONS = TEMPORAL | parse_word_set("over under above below")
_NUMBER_WORDS = NUMBER_WORDS | parse_word_set(
    "first second third fourth fifth sixth seventh eighth ninth tenth last half twice"
)
_ANSWER_TYPES = {
    "quantity": r"how (many|much)|(what|which) (is |was )?(total )?(number|amount|percent|percentage)",
    "time": r"when|(what|which) (is |was )?(years?|dates?|time)",
    "location": r"where|(what|which) (is |was )?(place|location)",
    "person": r"who|whom|whose|(what|which) (person|people)",
    "reason": r"why|(what|which) (is |was )?reason",
    "manner": r"how",
    "entity": r"what|which",
}
_QUESTION_PHRASE = re.compile("|".join(rf"\b(?P<{name}>{pattern})\b" for name, pattern in _ANSWER_TYPES.items()))


def find_rejection_reason(source: Example, candidate: str) -> str | None:
    """Return the name of the first filter that rejects `candidate` as a paraphrase of `source.question`, or None."""
    question = source.question
    source_words, words = normalize_words(question), normalize_words(candidate)
    if not words or (question.rstrip().endswith("?") and not candidate.endswith("?")):
        return "not a complete question"
    if words == source_words:
        return "copy of the question"
    if _extract_numbers(words) != _extract_numbers(source_words):
        return "numbers changed"
    source_counts, counts = Counter(source_words), Counter(words)
    if any(counts[name] != source_counts[name] for name in _extract_names(question) | _extract_names(candidate)):
        return "names changed"
    if sum(counts[word] - source_counts[word] for word in _NEGATIONS):
        return "negation changed"
    if _extract_comparisons(words) != _extract_comparisons(source_words):
        return "comparison changed"
    if _classify_answer_type(words) != _classify_answer_type(source_words):
        return "answer type changed"
    answers = (normalize_words(text) for answer in source.answers or () for text in answer.texts)
    if any(_contains_phrase(words, answer) and not _contains_phrase(source_words, answer) for answer in answers):
        return "answer revealed"
    return None


def normalize_words(text: str) -> tuple[str, ...]:
    """Return the case-folded words of `text` without articles. Texts with equal results are copies."""
    return tuple(word for word in map(str.casefold, _split_words(text)) if word not in _ARTICLES)


def _split_words(text: str) -> list[str]:
    return _WORD.findall(_POSSESSIVE_SUFFIX.sub("", _NEGATION_SUFFIX.sub(" not", text)))


def _extract_numbers(words: tuple[str, ...]) -> list[str]:
    """The order is significant: "from 1990 to 2000" differs from "from 2000 to 1990"."""
    return [word for word in words if word in _NUMBER_WORDS or any(map(str.isdigit, word))]


def _extract_names(text: str) -> set[str]:
    """Return the case-folded words that have an uppercase letter, except a common word at index 0."""
    words = _split_words(text)
    if words and _is_common_word(words[0].casefold()):
        del words[0]
    return {word.casefold() for word in words if word != word.lower()}


def _is_common_word(word: str) -> bool:
    lexicon = load_lexicon()
    open_classes = (lexicon.nouns, lexicon.adjectives, lexicon.adverbs, lexicon.gerunds, lexicon.participles)
    return any(word in word_class for word_class in (WORD_CLASSES, lexicon.past_of, *open_classes))


def _extract_comparisons(words: tuple[str, ...]) -> list[str]:
    lexicon = load_lexicon()
    word_classes = (_COMPARISONS, lexicon.comparatives, lexicon.superlatives)
    return [word for word in words if any(word in word_class for word_class in word_classes)]


def _classify_answer_type(words: tuple[str, ...]) -> str | None:
    match = _QUESTION_PHRASE.search(" ".join(words))
    return match.lastgroup if match else None


def _contains_phrase(words: tuple[str, ...], phrase: tuple[str, ...]) -> bool:
    return any(words[index : index + len(phrase)] == phrase for index in range(len(words)))
