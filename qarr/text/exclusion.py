"""Removing from documents the text that they share with other passages."""

from collections import defaultdict
from collections.abc import Sequence

import regex

from qarr.text.hashing import hash_ngrams
from qarr.text.overlap import NGRAM_MARGIN, find_overlapping_pairs

# The groups keep the separators, so that joining the pieces restores the text.
_PARAGRAPH_SEPARATOR = regex.compile(r"(\n[^\S\n]*\n)")
_SENTENCE_SEPARATOR = regex.compile(r"(?<=\p{Sentence_Terminal}[\"'”’)]?)(\s+|(?<=[^\x00-\x7f])(?=\w))")


def remove_overlapping_text(texts: Sequence[str], excluded_texts: Sequence[str]) -> tuple[list[str], int]:
    """Return `texts` without the sentences that they share with `excluded_texts`, and the changed paragraph count."""
    documents = [_PARAGRAPH_SEPARATOR.split(text) for text in texts]
    paragraphs = list(
        dict.fromkeys(paragraph for pieces in documents for paragraph in pieces[::2] if paragraph.strip())
    )
    excluded_ngrams = defaultdict(list)
    pairs = find_overlapping_pairs(paragraphs, excluded_texts)
    ngram_sets = {
        index: set(hash_ngrams(excluded_texts[index]).ngrams.tolist()) for index in {pair[1] for pair in pairs}
    }
    for index, excluded_index in pairs:
        excluded_ngrams[paragraphs[index]].append(ngram_sets[excluded_index])
    replacements = {paragraph: _remove_sentences(paragraph, sets) for paragraph, sets in excluded_ngrams.items()}
    remaining_texts = ("".join(replacements.get(piece, piece) for piece in pieces) for pieces in documents)
    return list(dict.fromkeys(text for text in remaining_texts if text.strip())), len(replacements)


def _remove_sentences(paragraph: str, excluded_ngrams: Sequence[set[int]]) -> str:
    """Keep the sentences that are outside the excluded passages. If no sentence is inside one, keep none."""
    pieces = [*_SENTENCE_SEPARATOR.split(paragraph), ""]
    all_excluded_ngrams = set().union(*excluded_ngrams)
    min_excluded_length = min(map(len, excluded_ngrams))
    kept_sentences, has_match = [], False
    for sentence, separator in zip(pieces[::2], pieces[1::2], strict=True):
        ngrams = set(hash_ngrams(sentence).ngrams.tolist())
        if len(ngrams & all_excluded_ngrams) < min(len(ngrams) / 2, min_excluded_length / 2, NGRAM_MARGIN):
            kept_sentences.append(sentence + separator)
        elif ngrams:
            has_match = True
    return "".join(kept_sentences).rstrip() if has_match else ""
