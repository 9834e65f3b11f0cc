"""Generates extractive training questions from unlabelled text."""

import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from random import Random

from qarr.augmenting.cloze.candidates import NOUN_PHRASE, AnswerCandidate, AnswerType, get_span, is_anaphoric
from qarr.augmenting.cloze.contexts import MIN_CONTEXT_WORDS, split_contexts
from qarr.augmenting.cloze.extraction import find_candidates, find_surnames
from qarr.augmenting.cloze.named_entities import get_entity_wh_phrases
from qarr.augmenting.cloze.questions import MARKUP, generate_question
from qarr.augmenting.cloze.tokens import CONTENT_TAGS, Token, Tokens, get_lemmas, is_plural, join_tags, tag_sentences
from qarr.examples import Answer, Example, Span

# Approximates the distribution of answer types in human-written questions.
TARGET_SHARES: dict[AnswerType, float] = {"entity": 0.25, "noun": 0.29, "number": 0.17, "term": 0.12, "long": 0.17}
_DISTRACTOR_BONUS = 0.3
_INVALID_ANSWER = re.compile(rf"{MARKUP.pattern}|://|,$")


@dataclass(frozen=True, slots=True)
class _ClozeQuestion:
    """A question whose answer is `context[start_char:end_char]`."""

    question: str
    context: str
    start_char: int
    end_char: int


def make_cloze(passages: Sequence[str], count: int, seed: int) -> Iterator[Example]:
    """Generate distinct extractive questions from unlabelled passages, sampled round-robin.

    Args:
        passages: English plain text. A passage is read only when it is first sampled. Markdown is not parsed:
            load Markdown files with `qarr.datasets.load_passages`.
        count: The maximum number of questions. The result for a smaller `count` is a prefix of that for a larger one.
        seed: The seed for the order of passages, the selection of answers and the noise.

    Returns:
        A lazy iterator of examples with the ids "cloze-0", "cloze-1", ..., each with one answer span. It yields fewer
        than `count` only if `passages` is exhausted, and none if `count` is 0 or less.
    """
    for index, cloze in enumerate(islice(_generate_from_passages(passages, Random(seed)), max(count, 0))):
        answer_text = cloze.context[cloze.start_char : cloze.end_char]
        answer = Answer((Span(answer_text, cloze.start_char, cloze.end_char),))
        yield Example(f"cloze-{index}", cloze.question, cloze.context, (answer,), ((answer_text,),))


def _generate_from_passages(passages: Sequence[str], rng: Random) -> Iterator[_ClozeQuestion]:
    """Yield all distinct questions of `passages`, round-robin over passages and over each passage's contexts."""
    type_counts: Counter[AnswerType] = Counter()
    seen_contexts: set[str] = set()

    def generate_from_passage(index: int) -> Iterator[_ClozeQuestion]:
        contexts = [text for text in dict.fromkeys(split_contexts(passages[index])) if text not in seen_contexts]
        seen_contexts.update(contexts)
        rng.shuffle(contexts)
        yield from _interleave_iterators(_generate_from_context(context, type_counts, rng) for context in contexts)

    passage_indices = list(range(len(passages)))
    rng.shuffle(passage_indices)
    seen_questions: set[tuple[str, str]] = set()
    for cloze in _interleave_iterators(map(generate_from_passage, passage_indices)):
        if (cloze.question, cloze.context) not in seen_questions:
            seen_questions.add((cloze.question, cloze.context))
            yield cloze


def _interleave_iterators(iterators: Iterator[Iterator[_ClozeQuestion]]) -> Iterator[_ClozeQuestion]:
    """Yield the items of `iterators` round-robin. No iterator is advanced before its item is needed."""
    queue: deque[Iterator[_ClozeQuestion]] = deque()
    while iterator := next(iterators, None) or (queue.popleft() if queue else None):
        if cloze := next(iterator, None):
            queue.append(iterator)
            yield cloze


def _generate_from_context(context: str, type_counts: Counter[AnswerType], rng: Random) -> Iterator[_ClozeQuestion]:
    """Yield the questions of `context`, each of the type furthest below its target share, and update `type_counts`."""
    sentences = tag_sentences(context)
    surnames = find_surnames(sentences)
    entries = [(tokens, find_candidates(tokens, surnames)) for tokens in sentences]
    ranked = [
        (rng.random() - _DISTRACTOR_BONUS * _has_distractor(candidate, candidates), tokens, candidate)
        for tokens, candidates in entries
        for candidate in candidates
    ]
    pending = [(tokens, candidate) for _, tokens, candidate in sorted(ranked, key=lambda entry: entry[0])]
    while pending:
        total = type_counts.total() + 1
        deficits = {name: share * total - type_counts[name] for name, share in TARGET_SHARES.items()}
        next_index = max(range(len(pending)), key=lambda index: deficits[pending[index][1].answer_type])
        tokens, candidate = pending.pop(next_index)
        start_char, end_char = tokens[candidate.span[0]].start_char, tokens[candidate.span[-1]].end_char
        answer_text = context[start_char:end_char]
        if _INVALID_ANSWER.search(answer_text):
            continue
        question = generate_question(_resolve_pronouns(tokens, sentences), candidate, rng)
        if question and answer_text.lower() not in question.lower():
            type_counts[candidate.answer_type] += 1
            cloze = _ClozeQuestion(question, context, start_char, end_char)
            yield _remove_source_sentence(cloze, tokens, candidate, sentences) or cloze


def _has_distractor(candidate: AnswerCandidate, candidates: list[AnswerCandidate]) -> bool:
    """Return whether a disjoint candidate has the same wh-phrase, so that the rest of the question must be read."""
    prefix = candidate.wh_phrases[0].split()[:2]
    disjoint_candidates = (other for other in candidates if set(other.span).isdisjoint(candidate.span))
    return any(other.wh_phrases[0].split()[:2] == prefix for other in disjoint_candidates)


def _resolve_pronouns(tokens: Tokens, sentences: list[Tokens]) -> Tokens:
    """Return `tokens` with each pronoun replaced by the latest preceding subject in `sentences` that agrees with it."""
    antecedents: dict[str, str] = {}
    for sentence in sentences[: sentences.index(tokens)]:
        if subject := re.search(rf"(?:^|,)({NOUN_PHRASE})R*[XV]", join_tags(sentence)):
            phrase = sentence[slice(*subject.span(1))]
            if set(subject[1]) == {"M"} and get_entity_wh_phrases(sentence, *subject.span(1), set()) == ("Who",):
                antecedents |= dict.fromkeys(("he", "she"), phrase[-1].text)
            elif len(phrase) <= 4 and not is_anaphoric(sentence, get_span(subject, 1)):
                text = " ".join(token.text if token.tag == "M" else token.lowercase for token in phrase)
                antecedents["they" if is_plural(phrase[-1].lowercase) else "it"] = text
    # After the first verb, "it" and "they" usually have an antecedent in the same sentence.
    verb_index = len(re.split("[XV]", join_tags(tokens))[0])
    return [
        Token(antecedents[token.lowercase], token.start_char, "M")
        if token.lowercase in antecedents and (index < verb_index or token.lowercase in ("he", "she"))
        else token
        for index, token in enumerate(tokens)
    ]


def _remove_source_sentence(
    cloze: _ClozeQuestion, source: Tokens, candidate: AnswerCandidate, sentences: list[Tokens]
) -> _ClozeQuestion | None:
    """Return `cloze` without the sentence `source`, and with its answer span moved to another of `sentences`.

    Returns None unless that sentence contains the answer and enough of the question's content words, and the
    remaining context has at least `MIN_CONTEXT_WORDS` words.
    """
    answer_words = [source[index].text for index in candidate.span]
    question_lemmas = {_normalize_word(word) for word in re.findall(r"[\w-]+", cloze.question.lower())}

    def count_overlap(tokens: Tokens) -> int:
        content_tokens = (token for token in tokens if token.tag in CONTENT_TAGS and token.text not in answer_words)
        return len(question_lemmas & {_normalize_word(token.lowercase) for token in content_tokens})

    target = max((tokens for tokens in sentences if tokens is not source), key=count_overlap, default=[])
    if count_overlap(target) < max(3, 0.6 * count_overlap(source)):
        return None
    windows = (target[index : index + len(answer_words)] for index in range(len(target)))
    answer = next((window for window in windows if [token.text for token in window] == answer_words), None)
    context = cloze.context[: source[0].start_char] + cloze.context[source[-1].end_char :].lstrip()
    if answer is None or len(context.split()) < MIN_CONTEXT_WORDS:
        return None
    shift = len(cloze.context) - len(context) if target[0].start_char > source[0].start_char else 0
    return _ClozeQuestion(cloze.question, context.rstrip(), answer[0].start_char - shift, answer[-1].end_char - shift)


def _normalize_word(word: str) -> str:
    """Return the alphabetically first lemma of the lowercase `word` over all parts of speech, or `word` if unknown."""
    return min((lemmas[0] for lemmas in get_lemmas(word).values()), default=word)
