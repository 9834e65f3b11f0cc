"""Request responses concurrently, and cache each on arrival so that a resumed run repeats no request."""

import json
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

from qarr.endpoints.client import ChatResponse
from qarr.errors import QarrError
from qarr.progress import ProgressLogger

log = logging.getLogger("qarr")

CACHE_FILE = "replies.jsonl"


def collect_responses(
    prompts: Mapping[str, str], request_response: Callable[[str], ChatResponse], run_directory: Path, concurrency: int
) -> dict[str, ChatResponse]:
    """Return the response to each of `prompts` by example id, requesting only those not cached in `run_directory`."""
    path = run_directory / CACHE_FILE
    cache_content = _read_cache_file(path)
    try:
        responses = {
            example_id: response for example_id, response in _parse_cache(cache_content) if example_id in prompts
        }
        pending_prompts = {example_id: prompt for example_id, prompt in prompts.items() if example_id not in responses}
        if responses:
            log.info("%s has %s of the %s responses cached", run_directory, f"{len(responses):,}", f"{len(prompts):,}")
        progress = ProgressLogger(
            len(pending_prompts), hint="To shorten this run, give --limit, or a higher --concurrency."
        )
        progress.record_progress(0)
        with path.open("ab") as file:
            file.truncate(cache_content.rfind(b"\n") + 1)  # Remove a line left incomplete by a killed process.
            for example_id, response in _request_concurrently(pending_prompts, request_response, concurrency):
                file.write(_serialize_response(example_id, response))
                file.flush()
                responses[example_id] = response
                progress.record_progress(1, f"{len(responses):,} of {len(prompts):,} questions answered")
    except OSError as error:
        raise QarrError(f"Could not write the responses to {path}: {error.strerror or error}.") from None
    except QarrError as error:
        if not responses:
            raise
        raise QarrError(
            f"{error} {len(responses):,} responses are cached in {run_directory}; the same command resumes."
        ) from None
    return responses


def read_unsupported_parameters(run_directory: Path) -> set[str]:
    """Return the request parameters that the model refused in an earlier attempt of this run."""
    cache_content = _read_cache_file(run_directory / CACHE_FILE)
    return {name for _, response in _parse_cache(cache_content) for name in response.unsupported_parameters}


def _read_cache_file(path: Path) -> bytes:
    try:
        return path.read_bytes() if path.exists() else b""
    except OSError as error:
        raise QarrError(f"Could not read {path}: {error.strerror or error}.") from None


def _serialize_response(example_id: str, response: ChatResponse) -> bytes:
    """Return one line of `CACHE_FILE`. Its keys are a stored format, independent of the dataclass's field names."""
    record: dict[str, object] = {
        "id": example_id,
        "text": response.text,
        "truncated": response.truncated,
        "rejection": response.rejection,
    }
    if response.unsupported_parameters:
        record["unsupported_parameters"] = sorted(response.unsupported_parameters)
    return json.dumps(record).encode() + b"\n"


def _parse_cache(cache_content: bytes) -> Iterator[tuple[str, ChatResponse]]:
    """Yield the id and response of each complete line. A corrupt line is skipped, so its request is repeated."""
    for line in cache_content.split(b"\n")[:-1]:
        with suppress(ValueError, LookupError, TypeError):
            record = json.loads(line)
            if isinstance(record["id"], str) and isinstance(record["text"], str):
                unsupported = frozenset(record.get("unsupported_parameters", ()))
                response = ChatResponse(record["text"], bool(record["truncated"]), record["rejection"], unsupported)
                yield record["id"], response


def _request_concurrently(
    prompts: Mapping[str, str], request_response: Callable[[str], ChatResponse], concurrency: int
) -> Iterator[tuple[str, ChatResponse]]:
    """Yield responses as they arrive. After a failure, send no more requests, drain those in flight, and raise it.

    The threads are daemons: with an executor, Ctrl-C would block until every retry has finished.
    """
    results: SimpleQueue[tuple[str, ChatResponse | Exception]] = SimpleQueue()

    def send_request(example_id: str) -> None:
        try:
            results.put((example_id, request_response(prompts[example_id])))
        except Exception as error:
            results.put((example_id, error))

    pending_ids = list(prompts)[::-1]
    in_flight_count, failure = 0, None
    while in_flight_count or (pending_ids and failure is None):
        if pending_ids and failure is None and in_flight_count < concurrency:
            Thread(target=send_request, args=(pending_ids.pop(),), daemon=True).start()
            in_flight_count += 1
            continue
        example_id, result = results.get()
        in_flight_count -= 1
        if isinstance(result, Exception):
            failure = failure or result
        else:
            yield example_id, result
    if failure is not None:
        raise failure
