"""`--jobs`: running trials in a pool of local processes."""

import multiprocessing
import os
import signal
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from threading import Thread

import torch

from qarr.errors import TrainingError
from qarr.experiments.executors.payload import TrialOutput, TrialPayload, collect_results, run_payload
from qarr.experiments.executors.serial import TrialResults
from qarr.experiments.trial import Trial, TrialConfig
from qarr.models.device import DeviceConfig, select_device
from qarr.models.loading import ModelLoader
from qarr.progress import ProgressLogger


@dataclass(frozen=True)
class PoolExecutor:
    device_config: DeviceConfig
    device: str  # The unresolved option: only "cuda:N" pins every process to one GPU.
    pool: ProcessPoolExecutor

    def run_trials(
        self, loader: ModelLoader, trials: list[Trial], config: TrialConfig, directory: Path, progress: ProgressLogger
    ) -> TrialResults:
        # On Windows, Path would change the slash of a Hub id. A str could be mistaken for an alias.
        model = Path(loader.name) if Path(loader.name).is_dir() else loader.name

        def submit_trial(trial: Trial) -> Future[TrialOutput]:
            payload = TrialPayload(trial, config, loader.config, self.device, self.device_config)
            with _block_sigint():
                return self.pool.submit(run_payload, payload, model)

        return collect_results(submit_trial, trials, directory, progress)


@contextmanager
def open_process_pool(process_count: int, device: str, precision: str) -> Iterator[PoolExecutor]:
    """Yield an executor whose processes divide the CPU threads equally and are assigned GPUs round-robin."""
    device_config = select_device(device, precision)
    context = multiprocessing.get_context("spawn")  # CUDA and OpenMP are not fork-safe.
    gpu_indices: SimpleQueue[int | None] = context.SimpleQueue()
    for index in range(process_count):
        gpu_indices.put(index % torch.cuda.device_count() if device_config.device.type == "cuda" else None)
    parent_pipe, write_end = context.Pipe(duplex=False)
    thread_count = max(torch.get_num_threads() // process_count, 1)
    pool = ProcessPoolExecutor(process_count, context, _initialize_worker, (parent_pipe, gpu_indices, thread_count))
    try:
        yield PoolExecutor(device_config, device, pool)
    except BrokenProcessPool:
        raise TrainingError(
            "A worker process of --jobs terminated, possibly out of memory. The same command resumes the run, also "
            'with fewer --jobs. A Python script must call fewshot under `if __name__ == "__main__":`.'
        ) from None
    except BaseException:
        write_end.close()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
        write_end.close()


@contextmanager
def _block_sigint() -> Iterator[None]:
    """A process spawned in this block inherits the mask, so Ctrl-C during its imports prints no traceback."""
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT]) if os.name == "posix" else None
    try:
        yield
    finally:
        if previous_mask is not None:
            signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _initialize_worker(parent_pipe: Connection, gpu_indices: "SimpleQueue[int | None]", thread_count: int) -> None:
    def exit_with_parent() -> None:
        parent_pipe.poll(None)  # The write end closes when the parent raises an exception or is killed.
        os.kill(os.getpid(), signal.SIGTERM)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    Thread(target=exit_with_parent, daemon=True).start()
    torch.set_num_threads(thread_count)
    if (gpu_index := gpu_indices.get()) is not None:
        torch.cuda.set_device(gpu_index)
