"""The state that the routes share: documents, labels, the served model, the scheduler and training."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qarr.inference.reader import Reader
from qarr.models.registry import ModelSource, select_model
from qarr.server.catalog import DocumentCatalog
from qarr.server.errors import RequestError
from qarr.server.labels import LabelStore
from qarr.server.model_history import ModelHistory
from qarr.server.scheduler import Job, Scheduler
from qarr.server.schemas import AnswerRequest
from qarr.server.served_model import ServedModel
from qarr.server.training import TrainingManager

log = logging.getLogger("qarr")


class Service:
    def __init__(
        self,
        catalog: DocumentCatalog,
        store: LabelStore,
        model: ModelSource | None,
        reader_options: Mapping[str, Any],
        *,
        queue_size: int,
        resume: bool,
    ) -> None:
        self.catalog, self.store, self._reader_options = catalog, store, reader_options
        history = ModelHistory(store.path)
        base_model, result = history.find_model(select_model(model), resume=resume)
        if result:
            message = "Serving %s, trained on %d labels. For its base model, give --model %s --no-resume."
            log.warning(message, result["path"], result["label_count"], base_model, extra={"notice": True})
        self.switch_model(result["path"] if result else base_model)
        self._index = self.model.reader.index_documents([*catalog.documents.values()]) if catalog.documents else None
        self.training = TrainingManager(history, base_model, result, self.switch_model, reader_options.get("device"))
        self.scheduler = Scheduler(queue_size, lambda: self.model.take_background_jobs())

    def switch_model(self, name: str) -> None:
        """Load a model, and use it for later requests. The previous one answers until then."""
        reader = Reader.load(Path(name) if Path(name).is_dir() else name, **self._reader_options)
        self.model = ServedModel(reader, name, self.catalog.documents)

    def create_job(self, request: AnswerRequest) -> Job:
        context: object
        if request.context is not None and request.document_id is not None:
            raise RequestError(422, "Give either context or document_id, not both.", "document_id")
        if request.context is not None:
            context = request.context
        elif request.document_id is not None:
            context = self.catalog.get_document(request.document_id)
        elif (context := self._index) is None:
            raise RequestError(422, "context is required, because the server has no documents.", "context")
        return Job(self.model.reader, request.question, context, request.top_k)

    def close(self) -> None:
        self.training.cancel_training()
        self.store.read_state()  # It restores the labels that a stale copy has overwritten.
        self.scheduler.close()
