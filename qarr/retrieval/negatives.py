"""Unanswerable examples, made by asking a labelled question about another passage."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from qarr.examples import Example
from qarr.retrieval.bm25 import compute_bm25

_SAMPLED_PASSAGES = 8


def generate_unanswerable_examples(examples: Sequence[Example], ratio: float, seed: int) -> Iterator[Example]:
    """Yield copies of up to `ratio` of `examples`, each with a similar passage that lacks its answer.

    A question that is asked of several passages is skipped, because any other passage may answer it too.
    """
    rng, contexts = random.Random(seed), list(dict.fromkeys(example.context for example in examples))
    question_counts = Counter(
        question for question, _ in {(item.question.casefold(), item.context) for item in examples}
    )
    sources = [item for item in examples if item.answers and question_counts[item.question.casefold()] == 1]
    for example in rng.sample(sources, min(round(ratio * len(examples)), len(sources))):
        texts = [text.casefold() for answer in example.answers or () for text in answer.texts]
        candidates = [
            context
            for context in rng.sample(contexts, min(_SAMPLED_PASSAGES, len(contexts)))
            if context != example.context and not any(text in context.casefold() for text in texts)
        ]
        if scores := compute_bm25(example.question, candidates):
            yield replace(example, context=candidates[scores.index(max(scores))], answers=(), references=())
