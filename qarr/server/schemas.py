"""The request bodies of all routes, and the response bodies of the public API."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SkipValidation

from qarr.documents.files import MAX_PASSAGE_CHARACTERS
from qarr.extraction.questions import collapse_whitespace
from qarr.inference.config import MAX_TOP_K
from qarr.server.scheduler import MAX_BATCH_SIZE

MAX_QUESTION_CHARACTERS = 2_000


def _check_text(text: str) -> str:
    if not re.search(r"\S", text):
        raise ValueError("must not be blank")
    return text


# With a length constraint, pydantic also rejects lone surrogates.
QuestionText = Annotated[str, Field(max_length=MAX_QUESTION_CHARACTERS), AfterValidator(_check_text)]
StoredQuestion = Annotated[QuestionText, AfterValidator(collapse_whitespace), AfterValidator(_check_text)]
ContextText = Annotated[str, Field(max_length=MAX_PASSAGE_CHARACTERS), AfterValidator(_check_text)]
Identifier = Annotated[str, Field(max_length=64)]
Offset = Annotated[int, Field(ge=0)]
TopK = Annotated[int, Field(ge=1, le=MAX_TOP_K, description="The maximum number of candidates.")]


class RequestBody(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class AnswerRequest(RequestBody):
    """Without `context` and `document_id`, the question is asked of all served documents."""

    question: QuestionText
    context: ContextText | None = None
    document_id: Annotated[Identifier | None, Field(description="An id from GET /api/documents.")] = None
    top_k: TopK = 1


class AskRequest(AnswerRequest):
    top_k: TopK = 5


class BatchRequest(RequestBody):
    # The route validates each item, so that an invalid one does not fail the others.
    requests: Annotated[list[SkipValidation[AnswerRequest]], Field(max_length=MAX_BATCH_SIZE)]


class QuestionRequest(RequestBody):
    question: StoredQuestion


class PairRequest(QuestionRequest):
    document_id: Identifier


class NextPairRequest(RequestBody):
    skip: list[PairRequest] = []


class SaveLabelRequest(PairRequest):
    """Offsets count Unicode code points. Both are null for "no answer"."""

    start: Offset | None
    end: Offset | None
    version: Identifier | None = None


class DeleteLabelRequest(PairRequest):
    version: Identifier


class UndoRequest(RequestBody):
    change: Identifier


class TrainingRequest(RequestBody):
    minutes: Annotated[float, Field(ge=0.01, le=7 * 24 * 60)] | None = None


class SpanResponse(BaseModel):
    """Offsets count Unicode code points."""

    text: str
    start: int
    end: int


class CandidateResponse(BaseModel):
    answer: str
    start: int | None
    end: int | None
    document: str | None
    page: int | None
    confidence: float
    spans: list[SpanResponse]


class AnswerResponse(BaseModel):
    """The keys of `qarr answer --json`. `answer` is empty if the text holds none."""

    id: str
    answer: str
    answers: list[str]
    confidence: float
    spans: list[SpanResponse]
    grounded: bool
    document: str | None
    page: int | None
    generated: str
    truncated: bool
    no_answer_probability: float
    candidates: list[CandidateResponse]
    unreadable: list[dict[str, str]] = Field([], description="The documents that could not be searched, if any.")
    scanned: list[dict[str, Any]] = Field([], description="Each `document` whose scanned `pages` were not searched.")


class ErrorDetails(BaseModel):
    message: str
    field: str | None


class ErrorResponse(BaseModel):
    error: ErrorDetails


class BatchResponse(BaseModel):
    results: list[AnswerResponse | ErrorResponse]


ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorResponse, "description": "The request is invalid. `field` names the cause."},
    503: {"model": ErrorResponse, "description": "The queue is full. Retry after `Retry-After` seconds."},
}
