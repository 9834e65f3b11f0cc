import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture(autouse=True)
def isolate_cache_and_hub(monkeypatch, tmp_path, closed_url):
    """Use a temporary cache directory, and a closed local port as the Hub endpoint."""
    monkeypatch.setenv("QARR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", closed_url)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN", True)


@pytest.fixture
def write(tmp_path):
    """Return a function that writes bytes, text or a JSON value to a file in `tmp_path`."""

    def write(name, content):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def closed_url():
    """The URL of a bound loopback port that refuses connections."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{port.getsockname()[1]}"


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200 if self.path in self.server.files else 404)
        if self.path not in self.server.files:
            self.send_header("X-Error-Code", "RepoNotFound")
        self.send_header("Content-Length", str(len(self.server.files.get(self.path, b""))))
        self.end_headers()

    def do_GET(self):
        self.server.requested_paths.append(self.path)
        self.do_HEAD()
        self.wfile.write(self.server.files.get(self.path, b"")[: self.server.max_response_bytes])

    def log_message(self, *args):
        pass


@pytest.fixture
def server():
    """A loopback HTTP server that serves `files` by path and records `requested_paths`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.files, server.requested_paths, server.max_response_bytes = {}, [], None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
