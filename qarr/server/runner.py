"""`qarr.serve`."""

import errno
import logging
import os
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from qarr.datasets.document_paths import DocumentResolver
from qarr.documents.loading import Sources
from qarr.errors import QarrError
from qarr.extraction.questions import QuestionSource, load_questions
from qarr.progress import format_ids
from qarr.retrieval.collection import load_readable_documents
from qarr.server.catalog import DocumentCatalog
from qarr.server.guard import is_loopback
from qarr.server.labels import LabelStore
from qarr.server.model_history import ModelHistory
from qarr.validation import check_range, reject_unknown_keywords

log = logging.getLogger("qarr")

TOKEN_VARIABLE = "QARR_TOKEN"
_MIN_TOKEN_LENGTH = 16
_SHUTDOWN_TIMEOUT_SECONDS = 10


@reject_unknown_keywords
def serve(
    documents: Sources = (),
    *,
    labels: str | os.PathLike[str] = "labels.csv",
    questions: QuestionSource | None = None,
    model: str | os.PathLike[str] | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    queue_size: int = 256,
    resume: bool = True,
    encoding: str | None = None,
    no_answer_threshold: float | None = None,
    max_windows: int | None = None,
    device: str | None = None,
    precision: str | None = None,
) -> None:
    """Serve the answering API and the labelling page until interrupted.

    Args:
        documents: Files, directories or JSON Lines of `context`. Without any, each request needs a `context`.
        labels: The answer table that holds the labels: CSV, TSV, XLSX or JSON Lines. The first label creates it.
        questions: The initial questions to label: a file, a list, or a mapping from fields to questions.
        model: An alias, a Hub id or a directory. None serves the default reader.
        host: The address to bind. Any other than loopback needs `token`.
        port: The TCP port. 0 selects a free one.
        token: The bearer token that requests must send. The default is the variable QARR_TOKEN.
        queue_size: The maximum number of waiting questions. Further requests get status 503.
        resume: Whether to serve the model that was last trained on `labels` from `model`, if there is one.
        encoding: The encoding of text documents. By default it is detected.
        no_answer_threshold: As in `Reader.load`, like `max_windows`, `device` and `precision`.

    Raises:
        QarrError: An option or input is invalid, or the port is unavailable.
    """
    check_range("port", port, 0, 65535)
    check_range("queue_size", queue_size, 1)
    token = token or os.environ.get(TOKEN_VARIABLE) or None
    _check_token(token, host)
    with _bind_socket(host, port) as listener:
        store, catalog = open_labels(Path(labels).expanduser(), documents, questions, encoding)

        # Deferred, so that invalid input is reported before torch is imported.
        from qarr.models.device import configure_process
        from qarr.server.app import create_app
        from qarr.server.service import Service

        configure_process()
        options: dict[str, Any] = {"no_answer_threshold": no_answer_threshold, "max_windows": max_windows}
        options |= {name: value for name, value in {"device": device, "precision": precision}.items() if value}
        with closing(Service(catalog, store, model, options, queue_size=queue_size, resume=resume)) as service:
            address = f"[{host}]" if ":" in host else host
            log.warning("Serving on http://%s:%d/", address, listener.getsockname()[1], extra={"notice": True})
            _run_server(create_app(service, token), listener)


def open_labels(
    path: Path, documents: Sources, questions: QuestionSource | None = None, encoding: str | None = None
) -> tuple[LabelStore, DocumentCatalog]:
    """Load the documents, and the labels and questions that refer to them."""
    sources = [documents] if isinstance(documents, str | os.PathLike) else list(documents)
    if "-" in sources:
        raise QarrError("Standard input can't be served, because labels name documents by path. Save it to a file.")
    if not path.parent.is_dir():
        raise QarrError(f"The directory of --labels {path} does not exist.")
    seed_questions = {item.text: item.field for item in load_questions(questions)} if questions else {}
    loaded, failures = load_readable_documents([os.fspath(item) for item in sources], encoding) if sources else ([], [])
    # A served directory may contain the server's own files, such as a trained model's README.md.
    own_paths = [path, ModelHistory(path).directory, questions]
    excluded = {Path(item).resolve() for item in own_paths if isinstance(item, str | os.PathLike)}

    def is_document(name: str) -> bool:
        real_path = Path(re.sub(r"#\d+$", "", name)).resolve()
        return excluded.isdisjoint([real_path, *real_path.parents])

    loaded = [document for document in loaded if is_document(document.name)]
    failures = [failure for failure in failures if is_document(failure.name)]
    catalog = DocumentCatalog(loaded, failures, DocumentResolver(path.parent, sources))
    store = LabelStore(path, catalog, seed_questions)
    if names := [document.name for document in catalog.scanned_documents]:
        store.add_notice(f'"No answer" does not cover the scanned pages of {format_ids(names)}, which have no text.')
    return store, catalog


def _check_token(token: str | None, host: str) -> None:
    if not token and not is_loopback(host):
        raise QarrError(
            f"--host {host!r} is not a loopback address, so it needs a token. "
            f"Set {TOKEN_VARIABLE} to a random string of at least {_MIN_TOKEN_LENGTH} characters."
        )
    if token and not re.fullmatch(rf"[!-~]{{{_MIN_TOKEN_LENGTH},}}", token):
        raise QarrError(f"The token must have at least {_MIN_TOKEN_LENGTH} ASCII characters, and no spaces.")


def _bind_socket(host: str, port: int) -> socket.socket:
    """Listen at once, so that no other process takes the port while the model loads."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise QarrError(f"Port {port} of {host} is in use. Give another --port, or 0 for any free one.") from None
        raise QarrError(f"Could not listen on port {port} of {host}: {error.strerror}.") from None
    # Connections inherit it. Without it, each response's body waits 40 ms for the headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _run_server(app: ASGIApp, listener: socket.socket) -> None:
    """Serve until SIGINT or SIGTERM. Uvicorn gets its own thread, because a notebook's already has an event loop."""
    config = uvicorn.Config(
        app, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS
    )
    server = uvicorn.Server(config)
    with ExitStack() as stack:
        executor = stack.enter_context(ThreadPoolExecutor(1))
        stack.callback(setattr, server, "should_exit", True)
        with suppress(ValueError):  # Only the main thread can set a handler.
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        with suppress(KeyboardInterrupt):
            future = executor.submit(server.run, [listener])
            while not wait([future], timeout=1).done:  # On Windows, Ctrl+C does not interrupt a wait.
                pass
            future.result()
