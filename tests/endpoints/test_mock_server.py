"""`evaluate --endpoint` against a mock server on loopback."""

import json
import logging
import re
import sys
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import qarr
from qarr.endpoints import client
from qarr.runs.questions import read_questions

pytest.importorskip("openai")

KEY = "sk-test-4fT9zQ2mX7bL0pW5vR8n"
TOWNS = ["Oslo", "Bergen", "Port Ellen", "Bodø"]
ROWS = [
    {
        "id": f"q{index}",
        "question": f"Where is pier {index}?",
        "context": f"Pier {index} stands in {town}.",
        "answer": town,
    }
    for index, town in enumerate(TOWNS)
]


def build_completion(text, finish_reason="stop"):
    return 200, {
        "choices": [{"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", "content": text}}]
    }


def build_error(status, message, **fields):
    return status, {"error": {"message": message, **fields}}


def respond_correctly(request):
    return build_completion(re.search(r"stands in (.*)", request["prompt"])[1])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = {"body": body, "prompt": body["messages"][0]["content"], "path": self.path}
        request["authorization"] = self.headers["Authorization"]
        self.server.requests.append(request)
        status, response = self.server.respond(request)
        content = (response if isinstance(response, str) else json.dumps(response)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if isinstance(response, str) else "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Retry-After-Ms", "1")
        self.send_header("X-Request-Id", request["authorization"])
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.requests, mock.respond, mock.url = [], respond_correctly, f"http://127.0.0.1:{mock.server_port}/v1"
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        yield mock
        mock.shutdown()


@pytest.fixture
def run_evaluate(server, run_cli, tmp_path):
    (tmp_path / "rows.json").write_text(json.dumps(ROWS))
    return lambda *arguments, url=server.url: run_cli(
        "evaluate", "--endpoint", url, "--model", "m", "--data", "rows.json", *arguments
    )


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_qase_prompt_is_sent_and_the_run_can_be_reported(server, run_cli):
    run = qarr.evaluate("t5", ROWS, endpoint=server.url, concurrency=1)
    assert server.requests[0]["path"] == "/v1/chat/completions"
    prompt = (
        "Instruction: Using the provided context, answer the question with exact phrases and avoid explanations.\n"
        "Context: Pier 0 stands in Oslo.\nQuestion: Where is pier 0?\nAnswer:"
    )
    assert server.requests[0]["body"] == {
        "model": "t5",
        "messages": [{"role": "user", "content": prompt}],
        "temperature": 0,
        "max_tokens": 256,
    }
    assert (run["exact_match"], run["in_passage"], run["endpoint"]) == (100, 100, server.url)
    assert read_jsonl(run.path / "answers.jsonl")[0]["spans"] == [{"text": "Oslo.", "start": 17, "end": 22}]
    assert [example.id for example in read_questions(run.path)] == [row["id"] for row in ROWS]
    assert "100.0" in run_cli("report", run.path).stdout


def test_verbose_response_is_scored_verbatim(server, run_evaluate):
    server.respond = lambda _: build_completion("It is in Oslo", "length")
    result = json.loads(run_evaluate("--json").stdout)
    assert (result["exact_match"], result["f1"], result["in_passage"], result["truncated"]) == (0, 10, 0, 4)
    printed_output = run_evaluate().stdout
    assert "It is in Oslo" in printed_output
    assert "Confidence" not in printed_output
    assert len(server.requests) == 4


def test_multispanqa_uses_the_list_template_and_tokenized_spans(server):
    row = {"id": "a", "question": ["where"], "context": ["St.", "John", "'s", "and", "Oslo"], "label": list("BIIOB")}
    server.respond = lambda _: build_completion('Sure: ["St. John\'s", "oslo"]')
    run = qarr.evaluate("m", {"data": [row]}, endpoint=server.url)
    assert 'Format the response as follows: ["answer1"' in server.requests[0]["prompt"]
    assert json.loads((run.path / "predictions.json").read_text()) == {"a": ["St. John 's", "Oslo"]}
    assert run["exact_f1"] == 100
    assert qarr.evaluate("m", {"data": [row]}, endpoint=server.url, template="qase")["exact_f1"] == 0


def test_no_answer_abstains_with_the_squad2_metric(server):
    server.respond = lambda _: build_completion("No answer.")
    assert qarr.evaluate("m", [{**ROWS[0], "answer": None, "answers": []}], endpoint=server.url)["f1"] == 100


def test_concurrent_requests_are_bounded_by_concurrency(server):
    barrier, semaphore = threading.Barrier(2, timeout=20), threading.Semaphore(2)

    def handle_request(request):
        if not semaphore.acquire(blocking=False):
            return build_error(400, "too many at once")
        barrier.wait()
        semaphore.release()
        return respond_correctly(request)

    server.respond = handle_request
    assert qarr.evaluate("m", ROWS, endpoint=server.url, concurrency=2)["f1"] == 100


def test_transient_failure_is_retried(server):
    server.respond = lambda request: (
        build_error(429, "slow down") if len(server.requests) < 3 else respond_correctly(request)
    )
    assert qarr.evaluate("m", ROWS, endpoint=server.url, concurrency=1)["f1"] == 100
    assert len(server.requests) == 6


def test_interrupted_run_resumes_after_an_incomplete_cache_line(server, run_evaluate, tmp_path):
    cache_path, cached_counts = tmp_path / "run" / "replies.jsonl", []

    def handle_request(request):
        cached_counts.append(len(read_jsonl(cache_path)))
        return build_error(402, "out of credit") if "pier 2" in request["prompt"] else respond_correctly(request)

    server.respond = handle_request
    failed_result = run_evaluate("--out", "run", "--concurrency", 1)
    assert (failed_result.returncode, cached_counts) == (2, [0, 1, 2])
    assert "402: out of credit. 2 responses are cached in run" in failed_result.stderr
    cache_path.write_bytes(cache_path.read_bytes()[:-9])
    server.respond, server.requests = respond_correctly, []
    assert json.loads(run_evaluate("--out", "run", "--json").stdout)["f1"] == 100
    assert len(server.requests) == 3
    assert sorted(line["id"] for line in read_jsonl(cache_path)) == ["q0", "q1", "q2", "q3"]


@pytest.mark.parametrize(
    ("response", "expected_reason"),
    [
        (build_error(400, "This model's maximum context length is 8 tokens."), "maximum context length"),
        (build_error(400, "The response was filtered.", code="content_filter"), "was filtered"),
        (build_error(400, "Your prompt was flagged.", code="invalid_prompt"), "was flagged"),
        (build_error(422, "Input validation error: `inputs` must have less than 8 tokens."), "less than 8 tokens"),
        (build_error(422, "Invalid input: the temperature is not supported by data."), "Invalid input"),
        (build_error(400, "The decoder prompt (length 9) is longer than the maximum model length of 8."), "length 9"),
        (build_error(400, "max_tokens must be at least 1, got -12."), "got -12"),
        (
            build_error(400, "'max_tokens' or 'max_completion_tokens' is too large. The context length is 8."),
            "too large",
        ),
        ((200, {"choices": [{"message": {"content": None, "refusal": "I cannot help."}}]}), "I cannot help."),
        (build_completion([{"type": "refusal", "refusal": "I cannot help."}]), "I cannot help."),
        (build_completion("Port Ellen", "content_filter"), "content_filter"),
        ((200, {"choices": [{"finish_reason": "content_filter"}]}), "content_filter"),
    ],
)
def test_rejected_prompt_is_counted_and_the_run_continues(server, response, expected_reason):
    server.respond = lambda request: response if "pier 2" in request["prompt"] else respond_correctly(request)
    run = qarr.evaluate("m", ROWS, endpoint=server.url, concurrency=1)
    assert (run["f1"], run["count"], run["rejected"]) == (75, 4, 1)
    assert expected_reason in run["caveats"][-1]
    assert run["request_parameters"] == {"temperature": 0, "max_tokens": 256}
    assert server.requests[-1]["body"]["temperature"] == 0


@pytest.mark.parametrize(
    "content",
    [
        "It may be Bergen.\n</think>\n\nOslo",
        "<think>Bergen?</think> Or Bodø?</think>Oslo",
        [{"type": "thinking", "text": "Bergen?"}, {"type": "text", "text": "Os"}, {"type": "text", "text": "lo"}],
    ],
)
def test_reasoning_is_removed_and_text_parts_are_joined(server, content):
    server.respond = lambda _: build_completion(content)
    assert qarr.evaluate("m", ROWS[:1], endpoint=server.url)["exact_match"] == 100


def respond_as_reasoning_model(request):
    if "max_tokens" in request["body"]:
        return build_error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    if "temperature" in request["body"]:
        return build_error(400, "Only the default (1) is accepted.", param="temperature", code="unsupported_value")
    return respond_correctly(request)


@pytest.mark.parametrize("concurrency", [1, 4])
def test_unsupported_parameters_are_replaced_and_recorded(server, concurrency):
    server.respond = respond_as_reasoning_model
    run = qarr.evaluate("m", ROWS, endpoint=server.url, concurrency=concurrency)
    assert (run["f1"], run["rejected"], run["request_parameters"]) == (100, 0, {"max_completion_tokens": 256})
    assert server.requests[-1]["body"]["max_completion_tokens"] == 256
    assert len(server.requests) <= len(ROWS) + 2 * concurrency
    assert any("default temperature" in caveat for caveat in run["caveats"])


def test_unsupported_parameters_are_not_sent_after_resuming(server):
    def handle_request(request):
        return (
            build_error(402, "out of credit") if "pier 2" in request["prompt"] else respond_as_reasoning_model(request)
        )

    server.respond = handle_request
    with pytest.raises(qarr.QarrError, match="402"):
        qarr.evaluate("m", ROWS, endpoint=server.url, concurrency=1)
    server.respond, server.requests = respond_as_reasoning_model, []
    run = qarr.evaluate("m", ROWS, endpoint=server.url)
    assert (run["f1"], len(server.requests), run["request_parameters"]) == (100, 2, {"max_completion_tokens": 256})


def test_parameter_error_that_persists_stops_the_run(server):
    server.respond = lambda _: build_error(400, "temperature is not supported")
    with pytest.raises(qarr.QarrError, match="400: temperature is not supported"):
        qarr.evaluate("m", ROWS, endpoint=server.url, concurrency=1)
    assert len(server.requests) == 2


def test_stored_response_keys_are_stable(server):
    server.respond = lambda _: build_completion("Oslo", "length")
    run = qarr.evaluate("m", ROWS[:1], endpoint=server.url)
    expected = '{"id": "q0", "text": "Oslo", "truncated": true, "rejection": null}\n'
    assert (run.path / "replies.jsonl").read_text() == expected


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (build_error(401, "no"), "requires an API key (401). Set OPENAI_API_KEY."),
        (build_error(404, "no model m"), "404: no model m. Check --model"),
        (build_error(500, "broken"), "500: broken."),
        ((200, "<html>Welcome</html>"), "did not return a chat completion"),
        ((200, {"choices": []}), "did not return a chat completion"),
        (build_completion({"type": "image"}), "is not text"),
    ],
)
def test_server_errors_are_described(server, run_evaluate, response, message):
    server.respond = lambda _: response
    result = run_evaluate()
    assert result.returncode == 2
    assert message in result.stderr


def test_unreachable_server_is_reported(server, run_evaluate, monkeypatch):
    monkeypatch.setattr(client, "MAX_RETRIES", 0)
    server.shutdown()
    server.server_close()
    assert f"{server.url} could not be reached" in run_evaluate().stderr


@pytest.mark.parametrize("status", [200, 400, 401, 413])
@pytest.mark.parametrize("credential_source", ["environment", "password", "query"])
def test_credentials_are_sent_but_never_saved_or_printed(
    server, run_evaluate, monkeypatch, caplog, tmp_path, credential_source, status
):
    caplog.set_level(logging.DEBUG)
    for name in ("openai", "httpx", "httpx2"):
        caplog.set_level(logging.DEBUG, name)
    token, url = b64encode(f"ada:{KEY}".encode()).decode(), server.url
    if credential_source == "environment":
        monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    else:
        url = url.replace("//", f"//ada:{KEY}@") if credential_source == "password" else f"{url}?api-key={KEY}"

    def echo_credentials(request):
        text = f"{request['authorization']} at {request['path']}, or {KEY[:20]}..."
        return build_completion(text) if status == 200 else build_error(status, text)

    server.respond = echo_credentials
    result = run_evaluate(url=url)
    sent_text = server.requests[0]["authorization"] + server.requests[0]["path"]
    assert {"environment": f"Bearer {KEY}", "password": f"Basic {token}", "query": f"?api-key={KEY}"}[
        credential_source
    ] in sent_text
    assert result.returncode == (2 if status in (400, 401) else 0)
    files = "".join(path.read_text() for path in (tmp_path / "runs").rglob("*") if path.is_file())
    assert server.url in files
    all_output = files + result.stdout + result.stderr + caplog.text
    assert KEY[8:18] not in all_output
    assert token[12:24] not in all_output


def test_placeholder_key_is_not_redacted_from_answers(server, monkeypatch):
    for key in ("Oslo", "o"):
        monkeypatch.setenv("OPENAI_API_KEY", key)
        assert qarr.evaluate("m", ROWS, endpoint=server.url, out=key)["exact_match"] == 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--grounding free --device cpu", "leave out --grounding and --device"),
        ("--min-confidence 0.5", "leave out --min-confidence"),
        ("--max-length 99", "leave out --max-length"),
        ("--precision fp32", "leave out --precision"),
        ("--template predefined", "has a mask"),
        ("--concurrency 0", "--concurrency must be between 1"),
    ],
)
def test_inapplicable_options_are_rejected(server, run_evaluate, options, message):
    result = run_evaluate(*options.split())
    assert (result.returncode, server.requests) == (2, [])
    assert message in result.stderr


@pytest.mark.parametrize("url", ["", "ada:hunter2@{host}", "ftp://ada:hunter2@{host}", "http://{host}/hunter2@{host}"])
def test_invalid_url_is_rejected_and_not_printed(server, run_evaluate, url):
    result = run_evaluate(url=url.format(host=f"127.0.0.1:{server.server_port}"))
    assert "--endpoint should be a URL" in result.stderr
    assert "hunter2" not in result.stderr


def test_missing_endpoint_and_missing_package_are_reported(run_evaluate, monkeypatch):
    with pytest.raises(qarr.QarrError, match="--concurrency applies only to --endpoint"):
        qarr.evaluate("t5", ROWS, concurrency=2)
    monkeypatch.setitem(sys.modules, "openai", None)
    assert "pip install '.[openai]'" in run_evaluate().stderr
