"""The paraphrase options of `augment`."""

from dataclasses import dataclass

from qarr.errors import InvalidParameterError
from qarr.models.registry import ModelSource
from qarr.validation import check_range

MAX_PARAPHRASE_COUNT = 16  # The samples of one question must fit in one batch.


@dataclass(frozen=True)
class ParaphraseConfig:
    paraphrase: int = 0
    paraphrase_generator: ModelSource = "google/flan-t5-large"
    paraphrase_prompt: str = (
        "Rewrite the question in different words, keeping its meaning.\nQuestion: {question}\nRewritten question:"
    )
    paraphrase_encoder: ModelSource = "sentence-transformers/all-MiniLM-L6-v2"
    paraphrase_similarity: float = 0.9
    device: str = "auto"
    precision: str = "auto"

    def __post_init__(self) -> None:
        check_range("paraphrase", self.paraphrase, 0, MAX_PARAPHRASE_COUNT)
        check_range("paraphrase_similarity", self.paraphrase_similarity, -1, 1)
        if "{question}" not in self.paraphrase_prompt:
            raise InvalidParameterError("paraphrase_prompt", self.paraphrase_prompt, "a text that contains {question}")
