"""The unanswerable rows of an `augment` dataset."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from qarr.examples import Example
from qarr.retrieval.negatives import generate_unanswerable_examples
from qarr.text.overlap import find_overlapping_pairs


def generate_unanswerable_pairs(
    examples: Sequence[Example], count: int, seed: int
) -> Iterator[tuple[Example, Example]]:
    """Return up to `count` pairs of an example and its unanswerable copy. The ids of `examples` must be unique."""
    sources = {example.id: example for example in examples}
    contexts = list(dict.fromkeys(example.context for example in examples))
    # Cloze passages are excerpts of shared text, so an overlapping one may state the answer in other words.
    overlaps = {(contexts[left], contexts[right]) for left, right in find_overlapping_pairs(contexts)}
    pairs = (
        (source, replace(copy, id=f"{copy.id}-unanswerable"))
        for copy in generate_unanswerable_examples(examples, 1, seed)
        # A computed answer, such as a count, is absent also from a passage that answers the question.
        if (source := sources[copy.id]).answers and source.answers[0].is_located
        if (source.context, copy.context) not in overlaps
    )
    return islice(pairs, count)
