"""Progress reporting through `logging`, so that it works in a terminal, a notebook and a log file."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic

log = logging.getLogger("qarr")

_INITIAL_INTERVAL_SECONDS, _MAX_INTERVAL_SECONDS = 10.0, 60.0
_HINT_THRESHOLD_SECONDS = 20 * 60


class ProgressLogger:
    """Logs the estimated remaining time at increasing intervals, and `hint` once if the estimate is long.

    Timing starts at the first `record_progress` call, whose amount includes start-up and any resumed work.
    """

    def __init__(self, total: float, *, hint: str = "") -> None:
        self.completed = 0.0
        self._total = total
        self._hint = hint
        self._start: tuple[float, float] | None = None
        self._next_log_time = _INITIAL_INTERVAL_SECONDS

    def record_progress(self, amount: float, description: str = "") -> None:
        self.completed += amount
        self._start = self._start or (monotonic(), self.completed)
        elapsed, timed_amount = monotonic() - self._start[0], self.completed - self._start[1]
        if elapsed < self._next_log_time or timed_amount <= 0 or self.completed >= self._total:
            return
        self._next_log_time = elapsed + min(elapsed, _MAX_INTERVAL_SECONDS)
        remaining_seconds = elapsed * (self._total - self.completed) / timed_amount
        log.info("%s; about %s left", description, format_duration(remaining_seconds))
        if remaining_seconds > _HINT_THRESHOLD_SECONDS and self._hint:
            log.info("%s", self._hint)
            self._hint = ""


class StageProgress:
    """Logs the percentage of a job whose stages have estimated costs, which add up to `total_cost`."""

    def __init__(self, total_cost: float) -> None:
        self._logger, self._total_cost = ProgressLogger(total_cost), total_cost

    @contextmanager
    def track_stage(self, title: str, cost: float) -> Iterator[Callable[[float], None]]:
        """Yield a function that receives the completed fraction of the stage."""
        start_cost = self._logger.completed

        def record_fraction(fraction: float) -> None:
            completed_cost = start_cost + fraction * cost
            description = f"{completed_cost / self._total_cost:.0%} {title}"
            self._logger.record_progress(completed_cost - self._logger.completed, description)

        yield record_fraction
        self._logger.completed = start_cost + cost  # Without a log call, so that a resumed stage is not timed.


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


def format_ids(ids: Sequence[str], max_count: int = 8) -> str:
    return ", ".join(ids[:max_count]) + (f" and {len(ids) - max_count:,} more" if len(ids) > max_count else "")
