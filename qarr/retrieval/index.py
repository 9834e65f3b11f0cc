"""The bm25s index that selects a question's passages from a large collection, before any tokenization."""

import logging
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from qarr.retrieval.bm25 import K1, extract_terms
from qarr.retrieval.passages import split_passages

_RANGES_FILE = "ranges.npy"


class Passage(NamedTuple):
    """The range `texts[text_index][start:end]`."""

    text_index: int
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class PassageIndex:
    """It stores character ranges and term scores, and no text."""

    _retriever: Any
    _ranges: NDArray[np.int32]  # The fields of a `Passage` in each row.

    @classmethod
    def from_texts(cls, texts: Sequence[str]) -> Self:
        """Index `texts`, of which at least one is not blank."""
        vocabulary: defaultdict[str, int] = defaultdict(count().__next__)
        ranges, term_ids = [], []
        for text_index, text in enumerate(texts):
            for start, end, terms in split_passages(text):
                ranges.append((text_index, start, end))
                # bm25s divides by the mean term count, which the empty term keeps above 0.
                term_ids.append(array("i", map(vocabulary.__getitem__, terms or [""])))
        # These parameters give the formula of `compute_bm25`, so that scores are on the scale of the window prior.
        retriever = _import_bm25s().BM25(k1=K1, b=0, method="atire", idf_method="lucene", csc_backend="scipy")
        retriever.index((term_ids, dict(vocabulary)), create_empty_token=False, show_progress=False)
        return cls(retriever, np.array(ranges, np.int32))

    @classmethod
    def from_directory(cls, directory: Path) -> Self:
        return cls(_import_bm25s().BM25.load(directory), np.load(directory / _RANGES_FILE))

    def save_files(self, directory: Path) -> None:
        self._retriever.save(directory, show_progress=False)
        np.save(directory / _RANGES_FILE, self._ranges)

    def search_passages(self, question: str, passage_count: int) -> tuple[list[Passage], NDArray[np.float64]]:
        """Return the `passage_count` best passages, and the scores of all passages, both in descending order of score.

        Ties keep the order of the texts, so a question that matches no term gets the first passages.
        """
        term_ids = self._retriever.get_tokens_ids(list(dict.fromkeys(extract_terms(question))))
        scores = self._retriever.get_scores_from_ids(term_ids).astype(np.float64)
        order = np.argsort(-scores, kind="stable")
        return [Passage(*row) for row in self._ranges[order[:passage_count]].tolist()], scores[order]


def _import_bm25s() -> Any:
    import bm25s  # Deferred, because only a large collection needs it.

    logging.getLogger("bm25s").setLevel(logging.WARNING)  # Its import sets DEBUG.
    return bm25s
