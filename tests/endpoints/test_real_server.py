"""`evaluate --endpoint` against `transformers serve` on loopback."""

import json
import socket
import subprocess
import sys
import time

import pytest

import qarr

for package in ("openai", "fastapi", "uvicorn"):
    pytest.importorskip(package, reason="needs what `transformers serve` needs")

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROWS = [
    {"id": "a", "question": "Where was Marta born?", "context": "Marta was born in Oslo.", "answer": "Oslo"},
    {"id": "b", "question": "When did the pier open?", "context": "The pier opened in 1911.", "answer": "1911"},
]


@pytest.fixture
def endpoint(tmp_path, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as unused_socket:
        port = unused_socket.getsockname()[1]
    options = ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", MODEL, *options]
    log_path = tmp_path / "server.log"
    with log_path.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as server:
        try:
            deadline = time.monotonic() + 600
            while not _is_listening(port):
                assert server.poll() is None and time.monotonic() < deadline, log_path.read_text()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_served_model_is_scored(endpoint):
    run = qarr.evaluate(MODEL, ROWS, endpoint=endpoint, max_answer_tokens=16)
    answers = [json.loads(line)["generated"] for line in (run.path / "answers.jsonl").read_text().splitlines()]
    assert "Oslo" in answers[0]
    assert "1911" in answers[1]
    assert run["f1"] == qarr.score(run.path / "predictions.json", ROWS)["f1"] > 0
