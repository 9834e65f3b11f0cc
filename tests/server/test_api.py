import socket
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import pytest
from serving import RENT, TENANT, TEXTS, get_document_id, wait_until

import qarr
from qarr.documents import Document
from qarr.server import guard
from qarr.server.scheduler import Job
from qarr.server.schemas import AnswerResponse, CandidateResponse

JSON = {"Content-Type": "application/json"}
BODY = {"question": TENANT, "context": TEXTS["lyon.txt"]}
TOKEN = "0123456789abcdef"


def block_worker(client):
    """Occupy the inference thread until the returned reader's `is_running` is set."""
    reader = client.service.model.reader
    reader.is_running.clear()
    client.service.scheduler.submit_jobs([Job(reader, "first", "text", 1)])
    wait_until(lambda: reader.batches)
    return reader


def test_answer_has_the_keys_of_the_schema(start_client):
    client = start_client()
    result = client.post("/answer", json=BODY).json()
    assert result["answer"] == "Luc Roy"
    assert result.keys() == AnswerResponse.model_fields.keys() - {"unreadable", "scanned"}
    assert result["candidates"][0].keys() == CandidateResponse.model_fields.keys()
    assert {"/answer", "/answer/batch", "/health"} <= client.get("/openapi.json").json()["paths"].keys()
    assert client.get("/docs").status_code == 404
    assert ((response := client.get("/answer")).status_code, response.headers["Allow"]) == (405, "POST")
    assert not list(Path().glob("*labels*"))


def test_documents_are_named_by_id_only(start_client):
    client = start_client()
    document_id = get_document_id(client, "oslo.txt")
    assert client.get(f"/api/documents/{document_id}").json()["text"] == TEXTS["oslo.txt"]
    result = client.post("/api/ask", json={"question": TENANT, "document_id": document_id}).json()
    assert (result["candidates"][0]["answer"], result["candidates"][0]["before"]) == ("Ada Berg", "The tenant is ")
    response = client.post("/answer", json={"question": TENANT, "document_id": "leases/oslo.txt"})
    assert (response.status_code, response.json()["error"]["field"]) == (404, "document_id")
    assert client.get("/static/%2e%2e/app.py").status_code == 404


def test_own_files_are_not_served_as_documents(start_client):
    Path("labels-models/1").mkdir(parents=True)
    Path("labels-models/1/README.md").write_text("A model card.")
    Path("questions.txt").write_text(TENANT)
    client = start_client(sources=".", questions="questions.txt")
    assert client.get("/api/status").json()["document_count"] == len(TEXTS)


def test_unreadable_documents_are_listed_with_their_cause(start_client):
    Path("leases/empty.txt").touch()
    client = start_client()
    [failure] = client.get("/api/documents").json()["failures"]
    assert (failure["name"], "empty" in failure["reason"]) == ("leases/empty.txt", True)
    assert client.post("/answer", json={"question": TENANT}).json()["unreadable"][0]["document"] == failure["name"]


def test_no_answer_from_a_partly_scanned_document_is_qualified(start_client, monkeypatch):
    loaded = [Document("scan.pdf", "A cover page.", (0, 13), (2,)), Document("text.pdf", "A cover page.", (0,))]
    monkeypatch.setattr("qarr.server.runner.load_readable_documents", lambda *args: (loaded, []))
    client = start_client(questions=[TENANT])
    scan_id, text_id = (get_document_id(client, document.name) for document in loaded)
    for path, scope in product(["/answer", "/api/ask"], [{}, {"document_id": scan_id}]):
        result = client.post(path, json={"question": TENANT} | scope).json()
        assert result["scanned"] == [{"document": "scan.pdf", "pages": [2]}]
    assert "scanned" not in client.post("/answer", json={"question": TENANT, "document_id": text_id}).json()
    assert client.get(f"/api/documents/{scan_id}").json()["scanned_pages"] == [2]
    assert "scanned pages of scan.pdf" in client.get("/api/status").json()["notices"][0]["message"]
    wait_until(lambda: client.get("/api/table").json()["completed_count"] == 2)
    scan_cell, text_cell = (row["cells"][0] for row in client.get("/api/table").json()["rows"])
    assert ("not searched: 2" in scan_cell["error"]["message"], text_cell["answer"]) == (True, "")


@pytest.mark.parametrize(
    ("content", "status_code", "field"),
    [
        (b'{"question": ', 400, "body"),
        (b'{"question": "\xff"}', 400, "body"),
        pytest.param(b"[" * 1_000_000, 400, "body", id="nested"),
        (b"[]", 422, "body"),
        (b"", 422, "body"),
        (b'{"context": "a"}', 422, "question"),
        (b'{"question": " ", "context": "a"}', 422, "question"),
        (b'{"question": "invalid", "context": "a"}', 422, "question"),
        (b'{"question": "\\ud800", "context": "a"}', 422, "question"),
        (b'{"question": "a", "context": "b\\udfff"}', 422, "context"),
        (b'{"question": "a", "context": NaN}', 422, "context"),
        (b'{"question": "a"}', 422, "context"),
        (b'{"question": "a", "context": "b", "top_k": NaN}', 422, "top_k"),
        (b'{"question": "a", "context": "b", "top_k": 0}', 422, "top_k"),
        (b'{"question": "a", "context": "b", "topk": 1}', 422, "topk"),
        (b'{"question": "a", "context": "b", "\\ud800": 1}', 422, "body"),
        (b'{"question": "a", "context": "b", "document_id": "c"}', 422, "document_id"),
    ],
)
def test_invalid_request_names_its_field(start_client, content, status_code, field):
    response = start_client(sources=[]).post("/answer", content=content, headers=JSON)
    assert (response.status_code, response.json()["error"]["field"]) == (status_code, field)


def test_body_limit_applies_with_and_without_content_length(start_client, monkeypatch):
    monkeypatch.setattr(guard, "MAX_BODY_BYTES", 100)
    client = start_client()
    for content in (b" " * 101, iter([b" " * 60, b" " * 60])):
        response = client.post("/answer", content=content, headers=JSON)
        assert (response.status_code, response.json()["error"]["field"]) == (413, "body")


@pytest.mark.parametrize("question", ["crash", "panic"])
def test_invalid_items_do_not_fail_a_batch(start_client, question):
    requests = [BODY, BODY | {"question": "invalid"}, {"context": "a"}, 7, BODY | {"question": question}, BODY]
    results = start_client().post("/answer/batch", json={"requests": requests}).json()["results"]
    assert [result.get("answer") for result in results] == ["Luc Roy", None, None, None, None, "Luc Roy"]
    assert [result["error"]["field"] for result in results[1:5]] == ["question", "question", "body", None]
    assert "secret" not in results[4]["error"]["message"]


def test_waiting_requests_form_one_batch_and_a_full_queue_gives_503(start_client):
    client = start_client(queue_size=3)
    reader = block_worker(client)
    with ThreadPoolExecutor(3) as executor:
        bodies = [{"question": TENANT, "context": text} for text in TEXTS.values()]
        responses = executor.map(lambda body: client.post("/answer", json=body), bodies)
        wait_until(lambda: len(client.service.scheduler._queue) == 3)
        rejected = client.post("/answer", json=BODY)
        reader.is_running.set()
        assert [response.json()["answer"] for response in responses] == ["Ada Berg", "Luc Roy", "Ola Wójcik"]
    assert (rejected.status_code, rejected.headers["Retry-After"]) == (503, "1")
    assert reader.batches[1:] == [[TENANT] * 3]


def test_interactive_request_runs_before_background_work(start_client):
    client = start_client(questions=[RENT])
    reader = block_worker(client)
    client.get("/api/table")
    client.service.scheduler.submit_jobs([Job(reader, TENANT, "text", 1)])
    reader.is_running.set()
    wait_until(lambda: client.get("/api/table").json()["completed_count"] == 3)
    assert reader.batches[1:] == [[TENANT], [RENT] * 3]


@pytest.mark.parametrize(
    ("headers", "status_code"),
    [
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "site.invalid:8000"}, 403),
        ({"Host": "127.0.0.1.site.invalid"}, 403),
        ({"Origin": "http://127.0.0.1:9000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Content-Type": "text/plain"}, 415),
    ],
)
def test_request_headers_are_checked(start_client, headers, status_code):
    response = start_client().post("/answer", json=BODY, headers=headers)
    assert response.status_code == status_code
    assert "default-src 'self'" in response.headers["Content-Security-Policy"]


def test_token_guards_all_but_the_page_and_health(start_client):
    client = start_client(token=TOKEN)
    assert [client.get(path).status_code for path in ("/", "/health", "/api/documents")] == [200, 200, 401]
    for value, status_code in [(f"Bearer {TOKEN}", 200), (f"Bearer {TOKEN}0", 401), ("Bearer é".encode(), 401)]:
        headers = {"Authorization": value, "Host": "server.invalid"}
        assert client.post("/answer", json=BODY, headers=headers).status_code == status_code


@pytest.mark.parametrize(("token", "message"), [(None, "needs a token"), ("short", "at least 16")])
def test_other_address_is_refused_before_binding(monkeypatch, token, message):
    monkeypatch.delenv("QARR_TOKEN", raising=False)
    monkeypatch.setattr(socket, "create_server", lambda *args, **kwargs: pytest.fail("a socket was created"))
    with pytest.raises(qarr.QarrError, match=message):
        qarr.serve(host="server.invalid", token=token)


def test_busy_port_is_reported_before_the_model_loads(run_cli):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        result = run_cli("serve", "--port", port, "--model", "missing")
    assert result.returncode == 2
    assert f"Port {port} of 127.0.0.1 is in use" in result.stderr
