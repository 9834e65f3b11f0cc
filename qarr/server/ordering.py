"""The order in which (document, question) pairs are offered for labelling."""

import hashlib
import math
from collections.abc import Iterator, Sequence


def order_pairs(documents: Sequence[str], questions: Sequence[str], seed: int = 0) -> Iterator[tuple[str, str]]:
    """Yield every pair once, in a seeded random order that cycles through both the documents and the questions.

    The order does not depend on any prediction, so cross-validation on its first pairs estimates the score on the rest.
    """

    def hash_item(item: str) -> bytes:
        return hashlib.sha256(ascii((seed, item)).encode()).digest()

    documents, questions = sorted(documents, key=hash_item), sorted(questions, key=hash_item)
    # The diagonals of the documents-by-questions grid, which wrap around its edges.
    pair_count = len(documents) * len(questions)
    diagonal_length = math.lcm(len(documents), len(questions))
    for index in range(pair_count):
        yield documents[index % len(documents)], questions[(index + index // diagonal_length) % len(questions)]
