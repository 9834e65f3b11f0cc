"""Concurrent clients of `qarr serve` on loopback: errors, changed answers, memory, and throughput.

python benchmarks/serving.py DATA [--model MODEL] [--clients 16] [--seconds 60] [--limit 128] [--out FILE]

The reference answers come from the same server, one request at a time. The reference throughput is that of
`Reader.answer_all`, which `qarr answer --data` calls, on the same questions and without the time to load the model.
`cpu_time_ratio` compares questions per CPU second, which other processes on the machine affect less.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from itertools import count
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory
from threading import Thread
from time import perf_counter, process_time
from typing import Any

import psutil
import typer

import qarr
from qarr.examples import sample_in_order
from qarr.models.device import configure_process
from qarr.models.registry import DEFAULT_READER

_MEMORY_SAMPLE_COUNT = 12
_TIMEOUT_SECONDS = 300


def run_benchmark(
    data: str,
    model: str = DEFAULT_READER,
    clients: int = 16,
    seconds: float = 60,
    limit: int = 128,
    out: Path | None = None,
) -> None:
    examples = sample_in_order(qarr.load_examples(data, default_split="dev"), limit, 0)
    reference_throughput, reference_cpu_throughput = _measure_batch_throughput(model, examples, seconds / 4)
    bodies = [json.dumps({"question": example.question, "context": example.context}).encode() for example in examples]
    with _start_server(model) as (process, port):
        with closing(HTTPConnection("127.0.0.1", port, _TIMEOUT_SECONDS)) as connection:
            expected = [_post_question(connection, body) for body in bodies]
        if None in expected:
            raise RuntimeError(f"Question {examples[expected.index(None)].id} fails without any concurrent request.")
        indexes, start_time, start_cpu_time = count(), perf_counter(), sum(process.cpu_times()[:2])

        def run_client() -> list[tuple[dict[str, Any] | None, dict[str, Any], float]]:
            results = []
            with closing(HTTPConnection("127.0.0.1", port, _TIMEOUT_SECONDS)) as connection:
                while (request_time := perf_counter()) < start_time + seconds:
                    index = next(indexes) % len(bodies)
                    result = _post_question(connection, bodies[index])
                    results.append((result, expected[index], perf_counter() - request_time))
            return results

        with ThreadPoolExecutor(clients) as executor:
            futures = [executor.submit(run_client) for _ in range(clients)]
            rss_samples = [process.memory_info().rss >> 20]
            while wait(futures, seconds / _MEMORY_SAMPLE_COUNT).not_done:
                rss_samples.append(process.memory_info().rss >> 20)
        elapsed_seconds, cpu_seconds = perf_counter() - start_time, sum(process.cpu_times()[:2]) - start_cpu_time
    results = [result for future in futures for result in future.result()]
    pairs = [(actual, alone) for actual, alone, _ in results if actual]
    latencies = quantiles([latency for _, _, latency in results], n=100)
    report = {
        "model": model,
        "clients": clients,
        "seconds": round(elapsed_seconds, 1),
        "requests": len(results),
        "errors": len(results) - len(pairs),
        "changed_answers": sum(actual["spans"] != alone["spans"] for actual, alone in pairs),
        "max_confidence_difference": max(abs(actual["confidence"] - alone["confidence"]) for actual, alone in pairs),
        "per_second": round(len(pairs) / elapsed_seconds, 2),
        "answer_data_per_second": round(reference_throughput, 2),
        "throughput_ratio": round(len(pairs) / elapsed_seconds / reference_throughput, 3),
        "cpu_time_ratio": round(len(pairs) / cpu_seconds / reference_cpu_throughput, 3),
        "latency_seconds": {"median": round(latencies[49], 3), "p99": round(latencies[98], 3)},
        "rss_mb": rss_samples,
    }
    print(json.dumps(report))
    if out:
        out.write_text(json.dumps(report) + "\n")


def _measure_batch_throughput(model: str, examples: list[qarr.Example], min_seconds: float) -> tuple[float, float]:
    """Return questions per second and per CPU second, over whole passes, after a warm-up."""
    configure_process()
    reader = qarr.Reader.load(model)
    list(reader.answer_all(examples[:8]))
    question_count, start_time, start_cpu_time = 0, perf_counter(), process_time()
    while perf_counter() - start_time < min_seconds:
        question_count += len(list(reader.answer_all(examples)))
    return question_count / (perf_counter() - start_time), question_count / (process_time() - start_cpu_time)


@contextmanager
def _start_server(model: str) -> Iterator[tuple[psutil.Process, int]]:
    with TemporaryDirectory() as directory:
        options = ["--model", model, "--port", "0", "--labels", str(Path(directory, "labels.csv"))]
        with subprocess.Popen(
            [sys.executable, "-m", "qarr", "serve", *options], stderr=subprocess.PIPE, text=True
        ) as child:
            try:
                for line in child.stderr:
                    sys.stderr.write(line)
                    if match := re.search(r"Serving on http://127\.0\.0\.1:(\d+)", line):
                        break
                else:
                    raise RuntimeError("The server exited before it accepted requests.")
                (forwarder := Thread(target=sys.stderr.writelines, args=(child.stderr,), daemon=True)).start()
                yield psutil.Process(child.pid), int(match[1])
                child.terminate()
                forwarder.join()
            finally:
                child.kill()


def _post_question(connection: HTTPConnection, body: bytes) -> dict[str, Any] | None:
    """Return the answer, or None for any error."""
    try:
        connection.request("POST", "/answer", body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        content = response.read()
    except (OSError, HTTPException):
        connection.close()
        return None
    return json.loads(content) if response.status == 200 else None


if __name__ == "__main__":
    typer.run(run_benchmark)
