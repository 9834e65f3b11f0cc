"""A real server process with a tiny model, on loopback."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count, product

import httpx
import pytest
from children import ChildProcess
from serving import RENT, TENANT, TEXTS, TIMEOUT_SECONDS, list_labels, post_label, wait_until

import qarr


@pytest.fixture
def server(documents, get_tiny_model_directory):
    process = ChildProcess("serve", documents, "--model", get_tiny_model_directory("roberta"), "--port", 0)

    def find_url():
        with suppress(FileNotFoundError):
            assert process.process.is_alive(), process.stderr
            return re.search(r"Serving on (\S+)", process.stderr)

    try:
        with httpx.Client(base_url=wait_until(find_url)[1], timeout=TIMEOUT_SECONDS, trust_env=False) as client:
            yield process, client
    finally:
        process.process.kill()


def test_concurrent_requests_get_the_answers_of_the_reader(server, get_tiny_model_directory):
    reader = qarr.Reader.load(get_tiny_model_directory("roberta"))
    requests = list(product([TENANT, RENT], TEXTS.values(), [1, 3]))
    bodies = [{"question": question, "context": context, "top_k": top_k} for question, context, top_k in requests]
    with ThreadPoolExecutor(len(bodies)) as executor:
        results = list(executor.map(lambda body: server[1].post("/answer", json=body).json(), bodies))
    assert results == [reader.answer(**body).to_dict() for body in bodies]
    server[0].process.terminate()
    assert server[0].wait() == 0


def test_kill_during_labelling_loses_no_acknowledged_label(server, start_client):
    process, client = server
    acknowledged = {}

    def post_labels(name):
        with suppress(httpx.TransportError):
            for question in (f"Question {number}?" for number in count()):
                acknowledged[name, question] = post_label(client, name, question, "tenant").json()["label"]["answer"]

    with ThreadPoolExecutor(len(TEXTS)) as executor:
        results = executor.map(post_labels, TEXTS)
        try:
            wait_until(lambda: len(acknowledged) >= 40)
        finally:
            process.process.kill()
        list(results)
    process.wait()
    # The file has them before any restart.
    saved = {(example.context, example.question) for example in qarr.load_examples("labels.csv")}
    assert saved >= {(TEXTS[name], question) for name, question in acknowledged}
    assert list_labels(start_client()).items() >= acknowledged.items()
