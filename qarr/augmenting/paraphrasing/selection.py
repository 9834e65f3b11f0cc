"""Selecting a question's paraphrases among the generator's samples."""

from collections.abc import Sequence
from dataclasses import dataclass

from qarr.augmenting.paraphrasing.config import ParaphraseConfig
from qarr.augmenting.paraphrasing.filters import find_rejection_reason, normalize_words
from qarr.examples import Example


@dataclass(frozen=True)
class Candidate:
    """A sample and its cosine similarity to the question. `rejection` is the reason it is dropped, or None."""

    text: str
    similarity: float
    rejection: str | None = None


def select_candidates(source: Example, candidates: Sequence[Candidate], config: ParaphraseConfig) -> list[Candidate]:
    """Return `candidates` by descending similarity, with a `rejection` on all but at most `config.paraphrase`."""
    results: list[Candidate] = []
    accepted_keys: set[tuple[str, ...]] = set()
    for candidate in sorted(candidates, key=lambda item: -item.similarity):
        key = normalize_words(candidate.text)
        if (rejection := find_rejection_reason(source, candidate.text)) is None:
            if candidate.similarity < config.paraphrase_similarity:
                rejection = "similarity below the threshold"
            elif key in accepted_keys:
                rejection = "copy of another paraphrase"
            elif len(accepted_keys) == config.paraphrase:
                rejection = "over the limit for one question"
            else:
                accepted_keys.add(key)
        results.append(Candidate(candidate.text, candidate.similarity, rejection))
    return results
