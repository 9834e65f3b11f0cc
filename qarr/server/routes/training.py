"""The routes of the Train screen."""

from dataclasses import asdict
from typing import Any

from fastapi import APIRouter

from qarr.errors import QarrError
from qarr.examples import Answer, Example
from qarr.server.errors import RequestError
from qarr.server.routes.dependencies import ServiceDependency
from qarr.server.schemas import TrainingRequest
from qarr.text.sanitization import sanitize_line

router = APIRouter(prefix="/api/training", include_in_schema=False)


@router.get("")
async def get_training(service: ServiceDependency) -> Any:
    return asdict(service.training.status)


@router.post("")
def start_training(request: TrainingRequest, service: ServiceDependency) -> Any:
    from qarr.experiments.labelled_set import check_labels  # Deferred, because it imports scikit-learn.

    documents, examples = service.catalog.documents, []
    for number, ((document_id, question), label) in enumerate(service.store.read_state().labels.items(), 1):
        document, answers = documents[document_id], (Answer(label.spans),) if label.spans else ()
        # The summary names a doubtful label by its id.
        examples.append(Example(f"{number} in {sanitize_line(document.name)}", question, document.text, answers))
    try:
        check_labels(examples, str(service.store.path))
    except QarrError as error:
        raise RequestError(409, str(error)) from None
    service.training.start_training(examples, request.minutes)
    return asdict(service.training.status)


@router.post("/cancel")
def cancel_training(service: ServiceDependency) -> Any:
    service.training.cancel_training()
    return asdict(service.training.status)
