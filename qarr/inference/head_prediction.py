"""Span prediction with the QASE span head: from its tags alone, or by reranking generated candidates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import log_expit

from qarr.inference.decoding import GreedyDecoder
from qarr.inference.outputs import check_finite_score
from qarr.inference.predictor import SpanPredictor
from qarr.models.batching import batch_by_length, collate_windows, pad_sequences
from qarr.models.span_head import SpanHead
from qarr.models.windows import Window
from qarr.predictions import SpanCandidate, WindowPrediction
from qarr.text.boundaries import has_content

_BATCH_TOKENS = 4096
# The scale of the head's log-odds grows with training, so the threshold is this fraction of the way from their maximum
# to their median. It was chosen on 60 MultiSpanQA questions that were neither trained on nor tested.
_THRESHOLD_FRACTION = 0.3
_RERANKED_COUNT = 3


@dataclass(frozen=True)
class HeadPredictor:
    """Without a `generator`, an answer is a run of tokens tagged as inside, and the decoder is not used."""

    decoder: GreedyDecoder
    head: SpanHead
    generator: SpanPredictor | None = None

    def predict_spans(self, windows: Sequence[Window], top_k: int) -> list[WindowPrediction]:
        log_odds = dict(self._compute_log_odds(windows))
        if self.generator:
            predictions = self.generator.predict_spans(windows, max(top_k, _RERANKED_COUNT))
        else:
            predictions = [self._extract_runs(window, log_odds[index]) for index, window in enumerate(windows)]
        for index, (window, prediction) in enumerate(zip(windows, predictions, strict=True)):
            candidates = [_add_tag_score(candidate, window, log_odds[index]) for candidate in prediction.candidates]
            candidates.sort(key=lambda candidate: -candidate.score)
            predictions[index] = replace(prediction, candidates=tuple(candidates[:top_k]))
        return predictions

    def _compute_log_odds(self, windows: Sequence[Window]) -> Iterator[tuple[int, NDArray[np.float32]]]:
        """Yield each window's index, and the log-odds that each of its passage tokens is inside the answer."""
        adapter, model = self.decoder.target_encoder.adapter, self.decoder.model
        for indexes in batch_by_length(windows, _BATCH_TOKENS):
            batch = [windows[index] for index in indexes]
            if adapter.is_decoder_only:
                inputs = collate_windows(adapter, batch, model.device)
                states = adapter.compute_training_logits(model, inputs, inputs["input_ids"][:, :1])[1]
            else:
                states = self.decoder.encode_windows(batch).states
            question_positions = pad_sequences([window.question_positions for window in batch], -1).to(model.device)
            log_odds = torch.diff(self.head(states, question_positions).float())[..., 0].cpu().numpy()
            check_finite_score(float(log_odds.sum()))
            for index, window, row in zip(indexes, batch, log_odds, strict=True):
                yield index, row[window.passage_positions.start : window.passage_positions.stop]

    def _extract_runs(self, window: Window, log_odds: NDArray[np.float32]) -> WindowPrediction:
        passage, start_index = window.passage, window.start_index
        word_starts = [0, *(index for index in range(1, len(log_odds)) if passage.is_boundary(start_index + index))]
        word_scores = np.maximum.reduceat(log_odds, word_starts)
        threshold = log_odds.max() - _THRESHOLD_FRACTION * (log_odds.max() - np.median(log_odds))
        word_ranges = zip(word_starts, [*word_starts[1:], len(log_odds)], word_scores >= threshold, strict=True)
        runs = [list(words) for is_inside, words in groupby(word_ranges, lambda word: word[2]) if is_inside]
        spans = [passage.get_span(start_index + words[0][0], start_index + words[-1][1]) for words in runs]
        spans = [span for span in spans if has_content(span.text)]
        if spans and self.decoder.target_encoder.config.lists:
            return WindowPrediction((SpanCandidate(tuple({span.text: span for span in spans}.values()), 0.0),))
        return WindowPrediction(tuple(SpanCandidate((span,), 0.0) for span in spans))


def _add_tag_score(candidate: SpanCandidate, window: Window, log_odds: NDArray[np.float32]) -> SpanCandidate:
    """Add the mean log-probability that the candidate's tokens are inside the answer."""
    ranges = [window.passage.get_token_range(part.start or 0, part.end or 0) for part in candidate.parts]
    indexes = [index - window.start_index for tokens in ranges for index in tokens]
    indexes = [index for index in indexes if 0 <= index < len(log_odds)]
    return replace(
        candidate, score=candidate.score + float(log_expit(log_odds[indexes] if indexes else log_odds).mean())
    )
