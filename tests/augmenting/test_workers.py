import multiprocessing
import os
import signal
import subprocess
import sys
from itertools import count, islice

import pytest

from qarr.augmenting.rewriting import rewrite, rewrite_all, workers
from qarr.errors import QarrError

TIMEOUT_SECONDS = 120


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(workers, "BATCH_SIZE", 5)
    monkeypatch.setattr(workers, "LOCAL_BATCH_COUNT", 1)


def create_pair(index):
    return f"How many goals did Ruiz score in game {index}?", [str(index)]


@pytest.mark.parametrize("worker_count", [1, 2])
def test_results_match_serial_results_in_order(small_batches, worker_count):
    pairs = [create_pair(index) for index in range(43)]
    assert list(rewrite_all(pairs, worker_count)) == [rewrite(*pair) for pair in pairs]


def test_prefetch_of_infinite_stream_is_bounded(small_batches):
    counter = count()
    results = workers.map_in_order(list, counter, 2)
    assert list(islice(results, 30)) == list(range(30))
    assert next(counter) <= 30 + 3 * workers.BATCH_SIZE


def test_script_without_main_guard_runs_once(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from qarr.augmenting.rewriting import workers\n"
        "print('started')\n"
        "print(sum(workers.map_in_order(list, range(30_000), 2)))\n"
    )
    completed = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert (completed.stdout.split(), completed.stderr) == (["started", str(sum(range(30_000)))], "")


class ExitOnUnpickle:
    """Terminates the process that unpickles it."""

    def __reduce__(self):
        return os._exit, (1,)


def test_terminated_worker_raises_qarr_error(small_batches):
    with pytest.raises(QarrError, match="worker process stopped"):
        list(workers.map_in_order(list, [ExitOnUnpickle()] * 20, 2))


def test_zero_workers_raises_qarr_error():
    with pytest.raises(QarrError, match="at least 1"):
        rewrite_all([], 0)


def test_closing_the_iterator_stops_the_workers(small_batches):
    existing_children = set(multiprocessing.active_children())
    results = workers.map_in_order(list, count(), 2)
    assert list(islice(results, 30)) == list(range(30))
    assert len(set(multiprocessing.active_children()) - existing_children) == 2
    results.close()
    assert set(multiprocessing.active_children()) <= existing_children


def test_daemonic_process_maps_serially(small_batches, monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    assert list(workers.map_in_order(lambda batch: [os.getpid()], range(15), 2)) == [os.getpid()] * 3


INFINITE_STREAM_SCRIPT = """
import itertools, os, signal
from qarr.augmenting.rewriting import workers
signal.signal(signal.SIGINT, signal.default_int_handler)
worker_pids = set()
try:
    for pid in workers.map_in_order(lambda batch: [os.getpid()], itertools.count(), 2):
        if pid != os.getpid() and pid not in worker_pids:
            worker_pids.add(pid)
            if len(worker_pids) == 2:
                print("ready", flush=True)
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.fixture
def streaming_process():
    """A process in its own process group, whose two workers have each returned a result."""
    command = [sys.executable, "-c", INFINITE_STREAM_SCRIPT]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, process_group=0
    ) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process
        finally:
            process.kill()


def test_keyboard_interrupt_leaves_stderr_empty(streaming_process):
    os.killpg(streaming_process.pid, signal.SIGINT)
    assert streaming_process.communicate(timeout=TIMEOUT_SECONDS) == ("interrupted\n", "")


def test_workers_exit_when_parent_is_killed(streaming_process):
    streaming_process.kill()
    # The workers inherit stdout, so it reaches end-of-file only when all of them have exited.
    assert streaming_process.communicate(timeout=TIMEOUT_SECONDS)[0] == ""
