"""Order-preserving parallel map over a stream, in constant memory.

multiprocessing either forks, which is unsafe once torch has threads, or imports the caller's script again, which
needs a `__main__` guard. loky does neither. Its executor is used directly, because `joblib.Parallel` has no
backpressure: it keeps reading the input when the caller consumes results slowly.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from itertools import chain, islice

from qarr.errors import QarrError

BATCH_SIZE = 1000
# Starting a worker takes as long as processing this many batches, so they are processed in the calling process.
LOCAL_BATCH_COUNT = 20


def map_in_order[Item, Result](
    function: Callable[[list[Item]], list[Result]], items: Iterable[Item], workers: int | None
) -> Iterator[Result]:
    """Apply `function` to batches of `items` lazily.

    Args:
        function: A picklable function from a batch of items to their results.
        items: The input stream. At most `workers + 1` batches are read ahead of the results.
        workers: The number of worker processes, or None for the number of available cores.

    Returns:
        An iterator over the results, in input order.

    Raises:
        QarrError: If `workers` is less than 1, or, during iteration, if a worker process terminates.
    """
    if workers is not None and workers < 1:
        raise QarrError(f"workers must be at least 1, not {workers}.")
    iterator = iter(items)
    return _map_batches(function, iter(lambda: list(islice(iterator, BATCH_SIZE)), []), workers)


def _map_batches[Item, Result](
    function: Callable[[list[Item]], list[Result]], batches: Iterator[list[Item]], workers: int | None
) -> Iterator[Result]:
    yield from chain.from_iterable(map(function, islice(batches, LOCAL_BATCH_COUNT)))
    if (next_batch := next(batches, None)) is None:
        return
    from joblib.externals import loky  # Imported late, because short streams do not need it.

    batches, workers = chain([next_batch], batches), workers or loky.cpu_count()
    if workers == 1 or multiprocessing.current_process().daemon:  # A daemonic process cannot have child processes.
        yield from chain.from_iterable(map(function, batches))
        return
    futures: deque[Future[list[Result]]] = deque()
    try:
        with loky.ProcessPoolExecutor(workers, initializer=_initialize_worker, initargs=(os.getpid(),)) as executor:
            for batch in batches:
                futures.append(executor.submit(function, batch))
                if len(futures) > workers:
                    yield from futures.popleft().result()
            for future in futures:
                yield from future.result()
    except BrokenExecutor as error:
        raise QarrError("A worker process stopped early, perhaps for lack of memory. Try workers=1.") from error


def _initialize_worker(parent_pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C, the parent shuts the executor down.
    # spaCy imports torch if it can. The tokenizer does not need it, and it triples start-up time and memory use.
    sys.modules.setdefault("torch", None)  # type: ignore[arg-type]
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()


def _exit_with_parent(parent_pid: int) -> None:
    """Terminate this worker when process `parent_pid` is gone. loky's workers would outlive a killed parent."""
    while os.getppid() == parent_pid:
        time.sleep(0.5)
    os._exit(1)
