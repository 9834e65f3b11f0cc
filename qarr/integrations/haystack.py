"""A Haystack component with the inputs and outputs of Haystack's ExtractiveReader."""

import os
from typing import Any

try:
    from haystack import Document, ExtractedAnswer, component, default_from_dict, default_to_dict
    from haystack.utils import ComponentDevice
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"{__name__} needs the haystack extra. In qarr's checkout, run: pip install '.[haystack]'", name=error.name
    ) from error

from qarr.inference.config import MAX_TOP_K
from qarr.inference.reader import Reader
from qarr.models.registry import ModelSource
from qarr.predictions import Candidate
from qarr.validation import check_range


@component
class QarrReader:
    """Extracts the answers to a query from Haystack documents."""

    def __init__(
        self,
        model: ModelSource | None = None,
        *,
        device: ComponentDevice | None = None,
        top_k: int = 20,
        score_threshold: float | None = None,
        no_answer: bool = True,
        reader_options: dict[str, Any] | None = None,
    ) -> None:
        """Store the options. `warm_up` loads the model.

        Args:
            model: An alias, a Hub id or a directory. None is the default reader.
            device: A single device. None selects one.
            top_k: The maximum number of answers that have text.
            score_threshold: Answers with a lower score are dropped.
            no_answer: Whether to add an answer whose `data` is None and whose score is the probability of no answer.
            reader_options: Keywords of `Reader.load`, such as `no_answer_threshold` or `precision`.
        """
        check_range("top_k", top_k, 1, MAX_TOP_K)
        check_range("score_threshold", score_threshold, 0, 1)
        self.model = None if model is None else os.fspath(model)
        self.device, self.reader_options = device, dict(reader_options or {})
        self.top_k, self.score_threshold, self.no_answer = top_k, score_threshold, no_answer
        self._reader: Reader | None = None

    def to_dict(self) -> dict[str, Any]:
        keys = ("model", "device", "top_k", "score_threshold", "no_answer", "reader_options")
        return default_to_dict(self, **{key: getattr(self, key) for key in keys})

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "QarrReader":
        return default_from_dict(cls, data)

    def warm_up(self) -> None:
        """Load the model, unless it is loaded."""
        if self._reader is None:
            device_option: dict[str, Any] = {"device": self.device.to_torch_str()} if self.device else {}
            self._reader = Reader.load(self.model, **self.reader_options | device_option)

    @component.output_types(answers=list[ExtractedAnswer])
    def run(
        self,
        query: str,
        documents: list[Document],
        top_k: int | None = None,
        score_threshold: float | None = None,
        no_answer: bool | None = None,
    ) -> dict[str, list[ExtractedAnswer]]:
        """Return `answers`, best first. The one without text is first if the reader abstains, and otherwise last.

        An option that is None keeps the constructor's value.
        """
        check_range("score_threshold", score_threshold, 0, 1)
        texts = [document.content or "" for document in documents]
        if not any(text.strip() for text in texts):
            return {"answers": []}
        self.warm_up()
        assert self._reader is not None
        prediction = self._reader.answer(query, texts, top_k=self.top_k if top_k is None else top_k)
        answers = [_convert_candidate(query, item, documents) for item in prediction.candidates]
        if self.no_answer if no_answer is None else no_answer:
            null_answer = ExtractedAnswer(query, prediction.no_answer_probability)
            answers.insert(len(answers) if prediction.parts else 0, null_answer)
        min_score = (self.score_threshold if score_threshold is None else score_threshold) or 0.0
        return {"answers": [answer for answer in answers if answer.score >= min_score]}


def _convert_candidate(query: str, candidate: Candidate, documents: list[Document]) -> ExtractedAnswer:
    document = documents[int(candidate.document or 0)]  # The Reader names the texts of a list by index.
    spans = candidate.to_dict()["spans"]
    meta: dict[str, Any] = {"spans": spans}
    if spans and isinstance(page_number := document.meta.get("page_number"), int):
        meta["answer_page_number"] = page_number + (document.content or "").count("\f", 0, candidate.start)
    is_single_span = len(candidate.parts) == len(spans) == 1
    offset = ExtractedAnswer.Span(spans[0]["start"], spans[0]["end"]) if is_single_span else None
    return ExtractedAnswer(query, candidate.confidence, candidate.answer, document, document_offset=offset, meta=meta)
