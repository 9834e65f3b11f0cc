from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from serving import TEXTS, FakeReader


@pytest.fixture
def documents(tmp_path):
    (tmp_path / "leases").mkdir()
    for name, text in TEXTS.items():
        (tmp_path / "leases" / name).write_bytes(text.encode())
    return "leases"


@pytest.fixture
def start_client(documents, monkeypatch):
    """Starts the application in this process with a `FakeReader`, and returns a client that has its `service`."""
    from fastapi.testclient import TestClient

    from qarr.server.app import create_app
    from qarr.server.runner import open_labels
    from qarr.server.service import Service

    monkeypatch.setattr("qarr.server.service.Reader.load", FakeReader)
    monkeypatch.setattr("qarr.server.labels._DEBOUNCE_SECONDS", 0)

    def start_server(labels="labels.csv", questions=None, token=None, sources=documents, model="owner/base", **options):
        store, catalog = open_labels(Path(labels), sources, questions)
        service = Service(catalog, store, model, {}, **{"queue_size": 256, "resume": True} | options)
        stack.enter_context(closing(service))
        client = TestClient(create_app(service, token), base_url="http://127.0.0.1:8000")
        client.service = service
        return client

    with ExitStack() as stack:
        yield start_server
