"""The interface between a model and the ranking of its answers."""

from collections.abc import Sequence
from typing import Protocol

from qarr.models.windows import Window
from qarr.predictions import WindowPrediction


class SpanPredictor(Protocol):
    def predict_spans(self, windows: Sequence[Window], top_k: int) -> list[WindowPrediction]:
        """Return at most `top_k` candidates for each of `windows`, in order."""
