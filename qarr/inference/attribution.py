"""Determining which occurrence a model copied when unknown tokens give different texts the same ids."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import batched

from qarr.inference.constraints import SequenceConstraint
from qarr.inference.decoding import GreedyDecoder
from qarr.models.windows import Window

_BATCH_SIZE = 16


def score_occurrences(
    decoder: GreedyDecoder, window: Window, ids: list[int], occurrences: Sequence[tuple[int, int]]
) -> list[float]:
    """Return, for each occurrence, the log-probability of the answer `ids` when no other occurrence has those ids.

    The unknown tokens of the others are replaced by a known one, so the model can copy `ids` from one source only.
    """
    passage, tokenizer = window.passage, decoder.target_encoder.tokenizer
    token_ranges = [passage.get_token_range(*occurrence) for occurrence in occurrences]
    unknown = {index for indexes in token_ranges for index in indexes if passage.ids[index] == tokenizer.unknown_id}
    substitute_id, offsets = tokenizer.encode_text("x")[-1], passage.offsets[window.start_index : window.end_index]
    variants = []
    for indexes in token_ranges:
        tokens = enumerate(window.passage_ids, window.start_index)
        variant_ids = [substitute_id if index in unknown and index not in indexes else id_ for index, id_ in tokens]
        variants.append(Window(window.prompt, replace(passage, ids=variant_ids, offsets=offsets), 0, len(variant_ids)))
    target_ids = ids + decoder.target_encoder.get_affixes(window.prompt.question).suffix_ids
    return [
        output.log_probability
        for batch in batched(variants, _BATCH_SIZE)
        for output in decoder.decode_batch(
            decoder.encode_windows(batch), [SequenceConstraint(target_ids) for _ in batch]
        )
    ]
