"""The settings of a Reader that are not stored with its model."""

from dataclasses import dataclass

from qarr.models.config import GROUNDINGS
from qarr.validation import check_choice, check_range

ENCODER_DECODINGS = ("expected-f1", "argmax")
GENERATIVE_DECODINGS = ("generate", "head", "rerank")
MAX_TOP_K = 100


@dataclass(frozen=True)
class InferenceConfig:
    grounding: str | None = None  # None selects the model's own.
    min_confidence: float = 0.0
    decoding: str | None = None  # None selects the first of the model's decodings.
    no_answer_threshold: float | None = (
        None  # The reader abstains above this probability. None is the model's; 1 is never.
    )
    max_windows: int | None = None  # For each question. None is 16 for a model that can abstain, and otherwise all.

    def __post_init__(self) -> None:
        check_choice("grounding", self.grounding, GROUNDINGS)
        check_range("min_confidence", self.min_confidence, 0, 1)
        check_choice("decoding", self.decoding, ENCODER_DECODINGS + GENERATIVE_DECODINGS)
        check_range("no_answer_threshold", self.no_answer_threshold, 0, 1)
        check_range("max_windows", self.max_windows, 1)
