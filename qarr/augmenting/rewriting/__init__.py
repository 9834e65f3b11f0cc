"""Rewriting a question and its answer as a statement, and removing the tail of that statement."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from qarr.augmenting.rewriting import skip_reasons
from qarr.augmenting.rewriting.removal import find_tail_start
from qarr.augmenting.rewriting.replacement import build_statement
from qarr.augmenting.rewriting.skip_reasons import SkipError
from qarr.augmenting.rewriting.tokens import join_tokens
from qarr.augmenting.rewriting.workers import map_in_order
from qarr.validation import reject_unknown_keywords

# In characters. Far above the length of real questions; bounds the processing time of one pair.
MAX_TEXT_LENGTH = 1000

Pair = tuple[str, Sequence[str]]


@dataclass(frozen=True, slots=True)
class Rewrite:
    """The result of rewriting one question-answer pair.

    Attributes:
        statement: The declarative sentence, or None if replacement was skipped.
        question: `statement` without its tail, or None if there is no tail.
        tail: The last phrase of `statement`, or None.
        skipped: The reason why `statement` or `tail` is None (see `skip_reasons`), or None.
    """

    statement: str | None = None
    question: str | None = None
    tail: str | None = None
    skipped: str | None = None


@reject_unknown_keywords
def rewrite(question: str, answer: str | Sequence[str]) -> Rewrite:
    """Rewrite a question and its answer as a statement, and split off the tail.

    Args:
        question: An English question.
        answer: The answer text, or the spans of one multi-span answer.

    Returns:
        The `Rewrite`. A pair that cannot be rewritten raises no exception: `skipped` has the reason.
    """
    spans = [answer] if isinstance(answer, str) else answer
    if len(question) > MAX_TEXT_LENGTH or len(spans) + sum(map(len, spans)) > MAX_TEXT_LENGTH:
        return Rewrite(skipped=skip_reasons.TOO_LONG)
    statement = None
    try:
        tokens = build_statement(question, spans)
        statement = join_tokens(tokens)
        start_index = find_tail_start(tokens)
    except SkipError as error:
        return Rewrite(statement, skipped=error.args[0])
    return Rewrite(statement, join_tokens(tokens[:start_index]), join_tokens(tokens[start_index:]))


def rewrite_all(pairs: Iterable[Pair], workers: int | None = None) -> Iterator[Rewrite]:
    """Rewrite a stream of pairs lazily, in constant memory.

    Args:
        pairs: An iterable of `(question, spans)`, which may be infinite.
        workers: The number of processes for the pairs after the first 20,000. Defaults to the core count.

    Returns:
        An iterator with one `Rewrite` for each pair, in input order.

    Raises:
        QarrError: If `workers` is less than 1, or, during iteration, if a worker process terminates.
    """
    return map_in_order(_rewrite_batch, pairs, workers)


def _rewrite_batch(pairs: list[Pair]) -> list[Rewrite]:
    return [rewrite(question, answer) for question, answer in pairs]
