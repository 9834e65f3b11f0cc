"""The public answering API, and the route of the Ask screen."""

import asyncio
from concurrent.futures import Future
from typing import Any

from fastapi import APIRouter
from pydantic import ValidationError

from qarr.documents import Document
from qarr.errors import QarrError
from qarr.predictions import Prediction
from qarr.server.errors import RequestError, convert_validation_error, serialize_error
from qarr.server.routes.dependencies import ServiceDependency
from qarr.server.scheduler import Job
from qarr.server.schemas import AnswerRequest, AnswerResponse, AskRequest, BatchRequest, BatchResponse
from qarr.server.serialization import serialize_answer
from qarr.server.service import Service

router = APIRouter()


@router.post("/answer", response_model=None, responses={200: {"model": AnswerResponse}})
async def answer_question(request: AnswerRequest, service: ServiceDependency) -> Any:
    """Answer a question from `context`, from one served document, or from all of them."""
    return (await _predict_answer(request, service)).to_dict() | _list_omissions(request, service)


@router.post("/answer/batch", response_model=None, responses={200: {"model": BatchResponse}})
async def answer_batch(batch: BatchRequest, service: ServiceDependency) -> Any:
    """Answer several questions. Each result is an answer or an error, in the order of `requests`."""
    results: dict[int, dict[str, Any]] = {}
    jobs: dict[int, tuple[AnswerRequest, Job]] = {}
    for index, item in enumerate(batch.requests):
        try:
            request = AnswerRequest.model_validate(item)
            jobs[index] = request, service.create_job(request)
        except ValidationError as error:
            results[index] = serialize_error(convert_validation_error(error.errors()[0]))
        except RequestError as error:
            results[index] = serialize_error(error)
    service.scheduler.submit_jobs([job for _, job in jobs.values()])
    for index, (request, job) in jobs.items():
        try:
            results[index] = (await await_prediction(job.future)).to_dict() | _list_omissions(request, service)
        except Exception as error:  # The scheduler has logged any unexpected one.
            results[index] = serialize_error(error)
    return {"results": [results[index] for index in sorted(results)]}


@router.post("/api/ask", include_in_schema=False)
async def ask_question(request: AskRequest, service: ServiceDependency) -> Any:
    prediction, candidates = await _predict_answer(request, service), []
    for candidate in prediction.candidates:
        document_id = None if candidate.document is None else service.catalog.get_id(candidate.document)
        document = service.catalog.get_document(document_id) if document_id else Document("", request.context or "")
        candidates.append(serialize_answer((document_id, request.question), document, candidate))
    result = {"answered": bool(prediction.parts), "no_answer_probability": prediction.no_answer_probability}
    return result | {"candidates": candidates} | _list_omissions(request, service)


async def await_prediction(future: Future[Prediction]) -> Prediction:
    try:
        return await asyncio.wrap_future(future)
    except QarrError as error:  # The question is too long for the model, or its script is not in the vocabulary.
        raise RequestError(422, str(error), "question") from None


async def _predict_answer(request: AnswerRequest, service: Service) -> Prediction:
    job = service.create_job(request)
    service.scheduler.submit_jobs([job])
    return await await_prediction(job.future)


def _list_omissions(request: AnswerRequest, service: Service) -> dict[str, Any]:
    """Return the files and pages that `request` does not search, under the keys of `qarr answer --json`."""
    if request.context is not None:
        return {}
    failures, documents = service.catalog.failures, service.catalog.scanned_documents
    if request.document_id is not None:
        failures, documents = (), [service.catalog.get_document(request.document_id)]
    omissions: dict[str, list[Any]] = {
        "unreadable": [{"document": failure.name, "reason": failure.reason} for failure in failures],
        "scanned": [{"document": item.name, "pages": item.scanned_pages} for item in documents if item.scanned_pages],
    }
    return {key: items for key, items in omissions.items() if items}
