"""The routes of the Label screen."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from fastapi import APIRouter
from fastapi.concurrency import run_in_threadpool

from qarr.examples import Span
from qarr.server import schemas
from qarr.server.errors import RequestError
from qarr.server.label_table import Pair
from qarr.server.labels import LabelConflictError
from qarr.server.ordering import order_pairs
from qarr.server.routes.answering import await_prediction
from qarr.server.routes.dependencies import ServiceDependency
from qarr.server.serialization import serialize_answer, serialize_pair
from qarr.server.service import Service
from qarr.text.spreadsheet import MAX_CELL_LENGTH, truncate_cell

router = APIRouter(prefix="/api", include_in_schema=False)

_PREFETCH_COUNT = 3


@router.post("/questions")
def add_question(request: schemas.QuestionRequest, service: ServiceDependency) -> Any:
    service.store.set_question(request.question, is_listed=True)
    return {"question": request.question, "questions": list(service.store.read_state().questions)}


@router.post("/questions/delete")
def delete_question(request: schemas.QuestionRequest, service: ServiceDependency) -> Any:
    service.store.set_question(request.question, is_listed=False)
    return {"questions": list(service.store.read_state().questions)}


@router.post("/next")
def find_next_pair(request: schemas.NextPairRequest, service: ServiceDependency) -> Any:
    state, catalog = service.store.read_state(), service.catalog
    skipped = {(item.document_id, item.question) for item in request.skip}
    excluded = {pair for pair in skipped if pair[0] in catalog.documents and pair[1] in state.questions}
    excluded.update(state.labels)
    # The order is seeded by relative path, so that it is the same wherever the directory is.
    ids_by_path = {path: id_ for id_, path in catalog.relative_paths.items()}
    ordered = ((ids_by_path[path], question) for path, question in order_pairs([*ids_by_path], [*state.questions]))
    pairs = list(islice((pair for pair in ordered if pair not in excluded), _PREFETCH_COUNT))
    service.model.prefetch_proposals(pairs)
    service.scheduler.resume_background_work()
    return {
        "pair": serialize_pair(pairs[0], catalog.documents[pairs[0][0]]) if pairs else None,
        "remaining_count": len(catalog.documents) * len(state.questions) - len(excluded),
    }


@router.post("/proposal")
async def propose_answer(request: schemas.PairRequest, service: ServiceDependency) -> Any:
    pair, document = (request.document_id, request.question), service.catalog.get_document(request.document_id)
    prediction = await await_prediction(service.model.submit_proposal(pair, service.scheduler))
    return {
        "proposal": serialize_answer(pair, document, prediction),
        "candidates": [serialize_answer(pair, document, candidate) for candidate in prediction.candidates],
        "label": await run_in_threadpool(_serialize_label, pair, service),
    }


@router.get("/labels")
def list_labels(service: ServiceDependency) -> Any:
    labels = reversed(service.store.read_state().labels.items())
    return {"labels": [serialize_answer(pair, service.catalog.documents[pair[0]], label) for pair, label in labels]}


@router.post("/labels")
def save_label(request: schemas.SaveLabelRequest, service: ServiceDependency) -> Any:
    pair, document = (request.document_id, request.question), service.catalog.get_document(request.document_id)
    span = _select_span(document.text, request.start, request.end)
    with _report_conflict(service):
        return _serialize_change(pair, service.store.save_label(pair, span, request.version), service)


@router.post("/labels/delete")
def delete_label(request: schemas.DeleteLabelRequest, service: ServiceDependency) -> Any:
    pair = (request.document_id, request.question)
    service.catalog.get_document(request.document_id)
    with _report_conflict(service):
        return _serialize_change(pair, service.store.delete_label(pair, request.version), service)


@router.post("/labels/undo")
def undo_change(request: schemas.UndoRequest, service: ServiceDependency) -> Any:
    with _report_conflict(service):
        return _serialize_change(*service.store.undo_change(request.change), service)


def _select_span(text: str, start: int | None, end: int | None) -> Span | None:
    """Return `text[start:end]` without surrounding whitespace, or None for "no answer"."""
    if start is None and end is None:
        return None
    if start is None or end is None:
        raise RequestError(
            422, "start and end must both be offsets, or both be null.", "end" if end is None else "start"
        )
    if not start < end <= len(text):
        raise RequestError(422, f"end must be above start ({start}) and at most {len(text)}, got {end}.", "end")
    if not (answer := text[start:end].strip()):
        raise RequestError(422, "The selection from start to end is blank.", "start")
    if truncate_cell(answer) != answer:
        raise RequestError(422, f"The selection exceeds a cell's limit of {MAX_CELL_LENGTH:,} characters.", "end")
    start = text.index(answer, start)
    return Span(answer, start, start + len(answer))


def _serialize_label(pair: Pair, service: Service) -> dict[str, Any] | None:
    label = service.store.read_state().labels.get(pair)
    return serialize_answer(pair, service.catalog.documents[pair[0]], label) if label else None


def _serialize_change(pair: Pair, revision: str, service: Service) -> dict[str, Any]:
    label_count = len(service.store.read_state().labels)
    return {"label": _serialize_label(pair, service), "change": revision, "label_count": label_count}


@contextmanager
def _report_conflict(service: Service) -> Iterator[None]:
    try:
        yield
    except LabelConflictError as error:
        raise RequestError(409, str(error), "version", label=_serialize_label(error.pair, service)) from None
