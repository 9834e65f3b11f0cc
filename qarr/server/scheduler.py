"""The inference thread, which batches concurrent requests and runs background work when none is waiting."""

import logging
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from threading import Condition, Thread
from typing import Any

from qarr.errors import QarrError
from qarr.predictions import Prediction
from qarr.server.errors import RequestError

log = logging.getLogger("qarr")

MAX_BATCH_SIZE = 64
_MAX_QUEUE_CHARACTERS = 100_000_000


@dataclass(frozen=True, slots=True)
class Job:
    """One question. It names its reader, so that a job that is queued before a model switch still completes."""

    reader: Any
    question: str
    context: Any
    top_k: int
    future: Future[Prediction] = field(default_factory=Future)

    def __post_init__(self) -> None:
        self.future.set_running_or_notify_cancel()  # Requests may share a future, so none of them may cancel it.


class Scheduler:
    """Runs jobs in arrival order. When there are none, it runs the jobs that `take_background_jobs` returns."""

    def __init__(self, queue_size: int, take_background_jobs: Callable[[], list[Job]]) -> None:
        self._queue_size, self._take_background_jobs = queue_size, take_background_jobs
        self._queue: deque[Job] = deque()
        self._condition = Condition()
        self._has_background_work = self._is_closed = False
        self._thread = Thread(target=self._run_worker, name="qarr-inference", daemon=True)
        self._thread.start()

    def submit_jobs(self, jobs: Sequence[Job]) -> None:
        """Queue all of `jobs`, or raise a 503 error and queue none. An empty queue accepts any request."""
        with self._condition:
            queued = [*self._queue, *jobs]
            character_count = sum(len(job.context) for job in queued if isinstance(job.context, str))
            if self._queue and (len(queued) > self._queue_size or character_count > _MAX_QUEUE_CHARACTERS):
                raise RequestError(503, f"The queue is full, with {len(self._queue)} questions waiting. Retry later.")
            self._queue.extend(jobs)
            self._condition.notify()

    def resume_background_work(self) -> None:
        with self._condition:
            self._has_background_work = True
            self._condition.notify()

    def close(self) -> None:
        with self._condition:
            self._is_closed = True
            self._condition.notify()
        self._thread.join()

    def _run_worker(self) -> None:
        while self._wait_for_work():
            self._run_next_batch()

    def _wait_for_work(self) -> bool:
        with self._condition:
            self._condition.wait_for(lambda: self._queue or self._has_background_work or self._is_closed)
            return not self._is_closed

    def _run_next_batch(self) -> None:
        with self._condition:
            jobs = [self._queue.popleft() for _ in range(min(len(self._queue), MAX_BATCH_SIZE))]
            self._has_background_work &= bool(jobs)
        if not jobs and (jobs := self._take_background_jobs()):
            self.resume_background_work()
        for _, group in groupby(sorted(jobs, key=attrgetter("top_k")), key=attrgetter("reader", "top_k")):
            _run_jobs(list(group))


def _run_jobs(jobs: list[Job]) -> None:
    """Answer jobs that share a reader and a `top_k`. A failed batch is bisected until only the invalid jobs fail."""
    try:
        predictions = jobs[0].reader.answer_batch([(job.question, job.context) for job in jobs], top_k=jobs[0].top_k)
    except BaseException as error:  # A panic in the tokenizer's Rust code is not an `Exception`.
        if len(jobs) == 1:
            if not isinstance(error, QarrError):
                log.error("Answering failed", exc_info=error)
                error = RuntimeError(repr(error))
            jobs[0].future.set_exception(error.with_traceback(None))  # The frames would keep tensors alive.
            return
    else:
        for job, prediction in zip(jobs, predictions, strict=True):
            job.future.set_result(prediction)
        return
    _run_jobs(jobs[: len(jobs) // 2])
    _run_jobs(jobs[len(jobs) // 2 :])
