"""Splitting text into passages, in any script and without a model's tokenizer."""

import re
from collections.abc import Iterator

from qarr.retrieval.bm25 import UNSPACED, extract_terms

# A passage has 270 words and overlaps the next by 90, which approximates a model window of English text.
# Lengths count words, or characters of an unspaced script, so that line wrapping does not move a boundary.
_BLOCK = re.compile(rf"(?:(?:[^\s{UNSPACED}]++|[{UNSPACED}])\s*+){{1,90}}")
_PASSAGE_BLOCKS, _STRIDE_BLOCKS = 3, 2


def split_passages(text: str) -> Iterator[tuple[int, int, list[str]]]:
    """Yield the start offset, end offset and terms of overlapping passages that cover `text`."""
    blocks = list(_BLOCK.finditer(text))
    if not blocks:
        return
    block_terms = [extract_terms(block[0]) for block in blocks]
    last_index = max(len(blocks) - _PASSAGE_BLOCKS, 0)
    for index in (*range(0, last_index, _STRIDE_BLOCKS), last_index):
        indexes = slice(index, index + _PASSAGE_BLOCKS)
        last_block = blocks[indexes][-1]
        end = last_block.start() + len(last_block[0].rstrip())
        yield blocks[index].start(), end, [term for terms in block_terms[indexes] for term in terms]
