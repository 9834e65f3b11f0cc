"""The routes that describe the server and its documents."""

from dataclasses import asdict
from typing import Any

from fastapi import APIRouter

from qarr.server.routes.dependencies import ServiceDependency
from qarr.version import __version__

router = APIRouter()


@router.get("/health")
async def get_health() -> Any:
    """Succeeds once the model is loaded. It needs no token."""
    return {"status": "ok", "version": __version__}


@router.get("/api/status", include_in_schema=False)
def get_status(service: ServiceDependency) -> Any:
    state, catalog, training = service.store.read_state(), service.catalog, service.training
    return {
        "version": __version__,
        "model": {"name": service.model.name, "base": training.base_model, "trained": bool(training.status.result)},
        "document_count": len(catalog.documents),
        "failure_count": len(catalog.failures),
        "questions": list(state.questions),
        "label_count": len(state.labels),
        "labelled_document_count": len({document_id for document_id, _ in state.labels}),
        "pair_count": len(catalog.documents) * len(state.questions),
        "labels_path": str(service.store.path),
        "notices": [{"id": id_, "message": message} for id_, message in service.store.notices.copy()],
        "training": asdict(training.status),
    }


@router.get("/api/documents")
def list_documents(service: ServiceDependency) -> Any:
    """List the served documents with their ids, and the unreadable ones with the cause."""
    documents = [
        {"id": id_, "name": item.name, "character_count": len(item.text), "page_count": len(item.page_offsets) or None}
        for id_, item in service.catalog.documents.items()
    ]
    return {"documents": documents, "failures": [asdict(failure) for failure in service.catalog.failures]}


@router.get("/api/documents/{document_id}")
def get_document(document_id: str, service: ServiceDependency) -> Any:
    """Return the text that the offsets of answers index."""
    document = service.catalog.get_document(document_id)
    return {"id": document_id} | asdict(document)
