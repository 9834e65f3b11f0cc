"""Test doubles and requests that the server's tests share."""

import re
import time
from threading import Event
from types import SimpleNamespace

from qarr.documents import Document
from qarr.errors import QarrError
from qarr.examples import Span
from qarr.predictions import Candidate, Prediction

TIMEOUT_SECONDS = 120  # Only a fault takes so long, even on a busy machine.
TEXTS = {
    "oslo.txt": "The tenant is Ada Berg.\r\nThe 😀 rent is =1+1 or 007 kroner. <script>alert(1)</script>",
    "lyon.txt": 'The tenant is Luc Roy. The rent is "900 euros", due March 3.',
    "łódź.txt": "The tenant is Ola Wójcik. The rent is 1.50 złoty.",
}
TENANT, RENT = "Who is the tenant?", "What is the rent?"
ERRORS = {"invalid": QarrError("The question is too long."), "crash": RuntimeError("secret"), "panic": BaseException()}


class FakeReader:
    """Answers with the words after "tenant is". It records its batches, and blocks while `is_running` is clear."""

    device_config = SimpleNamespace(device=SimpleNamespace(type="cpu"))

    def __init__(self, name):
        self.name, self.batches, self.is_running = str(name), [], Event()
        self.is_running.set()

    def index_documents(self, documents):
        return documents[0]

    def answer_batch(self, requests, top_k):
        self.batches.append([question for question, _ in requests])
        assert self.is_running.wait(TIMEOUT_SECONDS)
        return [self._predict_answer(question, context) for question, context in requests]

    def _predict_answer(self, question, context):
        if question in ERRORS:
            raise ERRORS[question]
        name, text = (context.name, context.text) if isinstance(context, Document) else (None, context)
        match = re.search(r"(?<=tenant is )\w+ \w+", text)
        parts = (Span(match[0], *match.span()),) if match else ()
        candidates = (Candidate(parts, 0.9, name),) if parts else ()
        return Prediction("1", parts, 0.9, name, generated=self.name, candidates=candidates)


def wait_until(condition):
    """Return the first true result of `condition`."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def get_document_id(client, name):
    return next(item["id"] for item in client.get("/api/documents").json()["documents"] if item["name"].endswith(name))


def post_label(client, name, question, answer, version=None):
    """Label the first occurrence of `answer`, or "no answer" for an empty one."""
    start = TEXTS[name].index(answer) if answer else None
    body = {"document_id": get_document_id(client, name), "question": question, "version": version}
    return client.post("/api/labels", json=body | {"start": start, "end": start + len(answer) if answer else None})


def list_labels(client):
    labels = client.get("/api/labels").json()["labels"]
    return {(label["document"].rpartition("/")[2], label["question"]): label["answer"] for label in labels}
