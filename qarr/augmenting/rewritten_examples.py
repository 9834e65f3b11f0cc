"""Generates rewritten copies of a random sample of the source examples."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence

from qarr.augmenting.rewriting import rewrite_all
from qarr.examples import Answer, Example
from qarr.text.alignment import locate_answer

REWRITE_TARGETS = ("tail", "answer")


def generate_rewritten_examples(
    examples: Sequence[Example], ratio: float, target: str, seed: int, skip_counts: Counter[str]
) -> Iterator[tuple[Example, Example]]:
    """Rewrite the questions of a random sample of `examples`.

    Args:
        examples: The source examples. Those without an answer are ignored.
        ratio: The number of copies, as a fraction of `len(examples)`.
        target: The answer of each copy: "tail" for the rewrite's tail, "answer" for the source's answers.
        seed: The seed for the sampling order.
        skip_counts: Incremented, by reason, for each question that cannot be rewritten. The next one replaces it.

    Returns:
        A lazy iterator of `(source, copy)` pairs.
    """
    remaining_count = round(ratio * len(examples))
    if not remaining_count:
        return
    sources = [example for example in random.Random(seed).sample(examples, len(examples)) if example.answers]
    pairs = ((example.question, example.answers[0].texts) for example in sources if example.answers)
    for source, result in zip(sources, rewrite_all(pairs), strict=True):
        if result.question is None or result.tail is None:
            skip_counts[result.skipped or "no tail"] += 1
            continue
        answers = (
            (Answer((locate_answer(result.tail, source.context, whole_words=True),)),)
            if target == "tail"
            else source.answers
        )
        yield source, Example(f"{source.id}-qarr", result.question, source.context, answers)
        remaining_count -= 1
        if not remaining_count:
            return
