"""Span prediction from an encoder model's start and end logits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax

from qarr.inference.outputs import check_finite_score
from qarr.models.adapters.encoder import EncoderAdapter
from qarr.models.batching import batch_by_length, collate_windows
from qarr.models.optimization.packed_encoder import compute_packed_logits, is_packed
from qarr.models.windows import Window
from qarr.predictions import SpanCandidate, WindowPrediction
from qarr.text.boundaries import has_content

_CPU_BATCH_TOKENS_PER_THREAD, _GPU_BATCH_TOKENS = 512, 65536
_ENDPOINT_COUNT, _SPAN_COUNT = 24, 64  # The best starts and ends that are paired, and the best pairs that are kept.
# A reader is overconfident outside its training domain, so its logits are divided by these.
_SPAN_TEMPERATURE, _NULL_TEMPERATURE = 1.5, 2.0

type Logits = NDArray[np.float32]  # The start and the end logit of each position of a window.


def compute_window_logits(model: Any, adapter: EncoderAdapter, windows: Sequence[Window]) -> list[Logits]:
    """On a CPU no window is padded, because padding changes rounding, and so makes logits depend on their batch."""
    logits: dict[int, Logits] = {}
    device, uses_packing = model.device, is_packed(model)
    max_tokens = _CPU_BATCH_TOKENS_PER_THREAD * torch.get_num_threads() if device.type == "cpu" else _GPU_BATCH_TOKENS
    groups = [len(window) for window in windows] if device.type == "cpu" and not uses_packing else ()
    for indexes in batch_by_length(windows, max_tokens, groups):
        batch = [windows[index] for index in indexes]
        if uses_packing:
            rows = compute_packed_logits(model, [collate_windows(adapter, [window], device) for window in batch])
        else:
            rows = adapter.compute_span_logits(model, collate_windows(adapter, batch, device)).cpu()
        logits |= {index: row.numpy() for index, row in zip(indexes, rows, strict=True)}
    return [logits[index] for index in range(len(windows))]


@dataclass(frozen=True)
class EncoderPredictor:
    compute_logits: Callable[[Sequence[Window]], list[Logits]]
    adapter: EncoderAdapter
    max_answer_tokens: int
    use_argmax: bool
    length_weight: float

    def predict_spans(self, windows: Sequence[Window], top_k: int) -> list[WindowPrediction]:
        pairs = zip(windows, self.compute_logits(windows), strict=True)
        return [self.decode_logits(window, logits, top_k) for window, logits in pairs]

    def decode_logits(self, window: Window, logits: Logits, top_k: int) -> WindowPrediction:
        """Return the non-overlapping spans of highest expected F1 (minimum Bayes risk), or of highest probability."""
        null_logit = float(logits[:, self.adapter.get_null_position(len(window))].sum())
        check_finite_score(null_logit)
        starts, ends, span_logits = self._list_spans(window, logits)
        if not len(starts):
            return WindowPrediction(())
        scores = span_logits / (1 if self.use_argmax else _SPAN_TEMPERATURE)
        scores = softmax(scores + self.length_weight * np.log(ends - starts))
        order = np.argsort(-scores, kind="stable")[:_SPAN_COUNT]
        starts, ends, scores = starts[order], ends[order], scores[order]
        overlaps = (np.minimum.outer(ends, ends) - np.maximum.outer(starts, starts)).clip(0)
        if not self.use_argmax:
            scores = (2 * overlaps / np.add.outer(ends - starts, ends - starts)) @ scores
        candidates: dict[int, SpanCandidate] = {}
        for index in np.argsort(-scores, kind="stable"):
            span = window.passage.get_span(starts[index], ends[index])
            if has_content(span.text) and not overlaps[index, list(candidates)].any():
                is_truncated = bool(ends[index] == window.end_index < len(window.passage.ids))
                candidates[index] = SpanCandidate(
                    (span,), float(np.log(scores[index].clip(1e-30, 1))), span.text, is_truncated
                )
                if len(candidates) == top_k:
                    break
        return WindowPrediction(tuple(candidates.values()), (null_logit - float(span_logits.max())) / _NULL_TEMPERATURE)

    def _list_spans(self, window: Window, logits: Logits) -> tuple[NDArray[Any], ...]:
        """Return the start index, exclusive end index and logit of the likely whole-word spans."""
        positions = window.passage_positions
        start_logits, end_logits = logits[:, positions.start : positions.stop].astype(np.float64)

        def list_endpoints(endpoint_logits: NDArray[np.float64], shift: int) -> NDArray[np.intp]:
            indexes = map(int, np.argsort(-endpoint_logits, kind="stable"))
            valid = (index for index in indexes if window.passage.is_boundary(window.start_index + index + shift))
            return np.fromiter(islice(valid, _ENDPOINT_COUNT), np.intp)

        starts, ends = np.meshgrid(list_endpoints(start_logits, 0), list_endpoints(end_logits, 1), indexing="ij")
        is_valid = (starts <= ends) & (ends - starts < self.max_answer_tokens)
        starts, ends = starts[is_valid], ends[is_valid]
        return window.start_index + starts, window.start_index + ends + 1, start_logits[starts] + end_logits[ends]
