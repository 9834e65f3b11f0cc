"""Span prediction by generation: decode freely, and constrain decoding only if the output can't be grounded."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import torch

from qarr.examples import Span
from qarr.inference.attribution import score_occurrences
from qarr.inference.constraints import SequenceConstraint, SpanConstraint
from qarr.inference.decoding import EncodedBatch, GreedyDecoder
from qarr.inference.grounding import ground_answer
from qarr.inference.outputs import DecoderOutput
from qarr.models.batching import batch_by_length
from qarr.models.windows import Window
from qarr.predictions import SpanCandidate, WindowPrediction

_BATCH_TOKENS = {"cpu": 8192, "mps": 16384, "cuda": 65536}
_BASE_MODEL_SIZE = 12 * 768  # Layers times width. A larger model's cache is larger, so its batches have fewer tokens.
_ROWS_PER_DEFERRED_ROW = 6
_EDGE_TOKENS = 3  # A model omits a fragment of up to this length at the end of a window.


class GenerativePredictor:
    def __init__(self, decoder: GreedyDecoder, *, requires_span: bool) -> None:
        self._decoder, self._encoder, self._requires_span = decoder, decoder.target_encoder, requires_span
        self._ground_answer = partial(ground_answer, self._encoder, scorer=partial(score_occurrences, decoder))
        hf_config = self._encoder.adapter.hf_config
        scale = min(_BASE_MODEL_SIZE / (hf_config.num_hidden_layers * hf_config.hidden_size), 1)
        self._batch_tokens = int(scale * _BATCH_TOKENS.get(decoder.device_config.device.type, _BATCH_TOKENS["cpu"]))

    def predict_spans(self, windows: Sequence[Window], top_k: int) -> list[WindowPrediction]:
        predictions: dict[int, WindowPrediction] = {}
        for indexes, batch, outputs in self._decode_windows(windows):
            predictions.update(zip(indexes, self._predict_batch(batch, outputs, top_k), strict=True))
        return [predictions[index] for index in range(len(windows))]

    def _decode_windows(
        self, windows: Sequence[Window]
    ) -> Iterator[tuple[list[int], EncodedBatch, list[DecoderOutput]]]:
        """Yield window indexes with their batch and their unconstrained outputs.

        A step costs nearly as much for one row as for ten, so the longest outputs of several batches finish together.
        """
        adapter, groups = self._encoder.adapter, []
        if not adapter.supports_decoder_padding:
            groups = [len(self._encoder.get_affixes(window.prompt.question).prefix_ids) for window in windows]
        batches = list(batch_by_length(windows, self._batch_tokens, groups))
        can_defer = len(batches) > 1 and adapter.supports_decoder_padding and not adapter.is_decoder_only
        deferred: list[tuple[int, torch.Tensor, DecoderOutput]] = []
        for indexes in batches:
            batch = self._decoder.encode_windows([windows[index] for index in indexes])
            max_unfinished = can_defer * len(indexes) // _ROWS_PER_DEFERRED_ROW
            outputs = self._decoder.decode_batch(batch, max_unfinished=max_unfinished)
            rows = [row for row, output in enumerate(outputs) if output.is_finished]
            yield [indexes[row] for row in rows], batch.select_rows(rows), [outputs[row] for row in rows]
            deferred += [
                (indexes[row], batch.states[[row]], item) for row, item in enumerate(outputs) if row not in rows
            ]
            if deferred and (
                indexes is batches[-1] or len(deferred) * len(deferred[0][2].window) >= self._batch_tokens
            ):
                pending_indexes, states, pending_outputs = zip(*deferred, strict=True)
                batch, deferred = EncodedBatch.from_states([windows[index] for index in pending_indexes], states), []
                yield list(pending_indexes), batch, self._decoder.decode_batch(batch, outputs=pending_outputs)

    def _predict_batch(self, batch: EncodedBatch, outputs: list[DecoderOutput], top_k: int) -> list[WindowPrediction]:
        candidates: list[list[SpanCandidate]] = [[] for _ in outputs]
        texts = [self._encoder.tokenizer.decode_ids(output.ids) for output in outputs]
        for row, output in enumerate(outputs):
            if not (self._encoder.config.abstains and output.ids == self._encoder.unanswerable_ids):
                parts = self._ground_answer(output.window, output.ids, fuzzy=self._requires_span)
                if _is_grounded(parts) or not self._requires_span:
                    candidates[row].append(_create_candidate(parts, output, texts[row]))
        # Each further candidate takes one constrained pass, which excludes the spans of the earlier ones.
        for count in range(top_k):
            constraints = {
                row: SpanConstraint(self._encoder, batch.windows[row], [part for item in items for part in item.parts])
                for row, items in enumerate(candidates)
                if len(items) == count
            }
            constraints = {row: constraint for row, constraint in constraints.items() if constraint.start_indexes}
            if constraints:
                outputs = self._decoder.decode_batch(batch.select_rows(list(constraints)), list(constraints.values()))
                for (row, constraint), output in zip(constraints.items(), outputs, strict=True):
                    parts = [] if count else self._ground_answer(output.window, output.ids)
                    parts = parts if _is_grounded(parts) else constraint.get_spans()
                    candidates[row].append(_create_candidate(parts, output, texts[row]))
        if not (self._encoder.config.abstains and texts):
            return [WindowPrediction(tuple(items)) for items in candidates]
        return list(map(_condition_on_answer, candidates, self._score_null_answer(batch)))

    def _score_null_answer(self, batch: EncodedBatch) -> list[float]:
        """Return each row's log-probability of the template's "no answer" target."""
        suffixes = [self._encoder.get_affixes(window.prompt.question).suffix_ids for window in batch.windows]
        constraints = [SequenceConstraint(self._encoder.unanswerable_ids + ids) for ids in suffixes]
        return [output.log_probability for output in self._decoder.decode_batch(batch, constraints)]


def _condition_on_answer(candidates: list[SpanCandidate], null_log_probability: float) -> WindowPrediction:
    answer_log_probability = math.log(max(-math.expm1(null_log_probability), 1e-9))
    candidates = [replace(item, score=min(item.score - answer_log_probability, 0.0)) for item in candidates]
    return WindowPrediction(tuple(candidates), null_log_probability - answer_log_probability)


def _create_candidate(parts: list[Span], output: DecoderOutput, generated: str) -> SpanCandidate:
    """An answer that reaches the end of its window, with no punctuation to end it, counts as truncated."""
    window, passage, is_clipped = output.window, output.window.passage, False
    if window.end_index < len(passage.ids) and (end := max((part.end or 0 for part in parts), default=0)):
        window_end = window.char_span[1]
        is_at_edge = len(passage.get_token_range(end, window_end)) <= _EDGE_TOKENS
        is_clipped = is_at_edge and set(".!?").isdisjoint(passage.text[end - 1 : window_end + 1])
    return SpanCandidate(tuple(parts), output.log_probability, generated, output.is_truncated or is_clipped)


def _is_grounded(parts: list[Span]) -> bool:
    return bool(parts) and all(part.start is not None for part in parts)
