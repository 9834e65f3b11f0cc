"""Timeouts for network requests, and the hint to show when a server is unreachable."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future

TIMEOUT_SECONDS = 6.0
_MAX_SOCKET_TIMEOUT_SECONDS = 2_000_000  # poll() takes milliseconds as a 32-bit integer.
OFFLINE_HINT = "Give a local file with --data FILE, or try the bundled examples with --data sample."


def limit_hub_timeouts() -> None:
    """Lower a Hub timeout of over 23 days, for which httpcore2 raises OverflowError on every new connection.

    huggingface_hub reads these variables when it is imported.
    """
    for name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        if (value := os.environ.get(name, "")).isdecimal() and int(value) > _MAX_SOCKET_TIMEOUT_SECONDS:
            os.environ[name] = str(_MAX_SOCKET_TIMEOUT_SECONDS)


def call_with_timeout[T](request: Callable[[], T]) -> T:
    """Return the result of `request`, or raise TimeoutError after `TIMEOUT_SECONDS`.

    A socket timeout does not cover DNS resolution, and restarts for each of a host's addresses.
    """
    future: Future[T] = Future()

    def run_request() -> None:
        try:
            future.set_result(request())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run_request, daemon=True).start()
    return future.result(TIMEOUT_SECONDS)
