"""A loaded model, with the cached predictions of the Label and Table screens."""

from collections import deque
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from threading import Lock
from typing import Any

from qarr.documents import Document
from qarr.predictions import Prediction
from qarr.server.label_table import Pair
from qarr.server.scheduler import Job, Scheduler

PROPOSAL_TOP_K, CELL_TOP_K = 3, 1
# An interactive request waits for at most one background batch: one pair, or several that total this many characters.
_BACKGROUND_CHARACTERS = {"cpu": 2_000, "cuda": 200_000}


class ServedModel:
    """Replacing it discards its cache. A cached future is never merely waiting for background time."""

    def __init__(self, reader: Any, name: str, documents: Mapping[str, Document]) -> None:
        self.reader, self.name, self._documents = reader, name, documents
        self._batch_characters = _BACKGROUND_CHARACTERS.get(reader.device_config.device.type, 0)
        self._futures: dict[tuple[Pair, int], Future[Prediction]] = {}
        self._lock = Lock()
        self._prefetched_pairs: deque[Pair] = deque()
        self._cell_pairs: deque[Pair] = deque()

    def get_cell(self, pair: Pair) -> Prediction | BaseException | None:
        """Return the prediction or the error of a table cell, or None if it is not computed yet."""
        future = self._futures.get((pair, CELL_TOP_K))
        return (future.exception() or future.result()) if future and future.done() else None

    def submit_proposal(self, pair: Pair, scheduler: Scheduler) -> Future[Prediction]:
        with self._lock:
            future = self._futures.get((pair, PROPOSAL_TOP_K))
            if future is None or (future.done() and future.exception()):
                job = self._create_job(pair, PROPOSAL_TOP_K)
                scheduler.submit_jobs([job])
                future = self._futures[pair, PROPOSAL_TOP_K] = job.future
            return future

    def prefetch_proposals(self, pairs: Iterable[Pair]) -> None:
        with self._lock:
            self._prefetched_pairs = deque(pairs)

    def request_cells(self, pairs: Iterable[Pair]) -> None:
        with self._lock:
            self._cell_pairs = deque(pairs)

    def take_background_jobs(self) -> list[Job]:
        jobs: list[Job] = []
        character_count = 0
        with self._lock:
            while key := self._pop_background_key():
                if key not in self._futures:
                    jobs.append(self._create_job(*key))
                    self._futures[key] = jobs[-1].future
                    character_count += len(jobs[-1].context.text)
                    if character_count >= self._batch_characters:
                        break
        return jobs

    def _pop_background_key(self) -> tuple[Pair, int] | None:
        if self._prefetched_pairs:
            return self._prefetched_pairs.popleft(), PROPOSAL_TOP_K
        return (self._cell_pairs.popleft(), CELL_TOP_K) if self._cell_pairs else None

    def _create_job(self, pair: Pair, top_k: int) -> Job:
        return Job(self.reader, pair[1], self._documents[pair[0]], top_k)
