"""`--ray`: running trials on a Ray cluster."""

import logging
import socket
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from qarr.errors import QarrError, TrainingError
from qarr.experiments.executors.payload import TrialOutput, TrialPayload, collect_results, read_files, run_payload
from qarr.experiments.executors.serial import TrialResults
from qarr.experiments.trial import Trial, TrialConfig
from qarr.models.device import DeviceConfig, select_device
from qarr.models.loading import ModelLoader
from qarr.progress import ProgressLogger
from qarr.version import __version__

log = logging.getLogger("qarr")

_MAX_RETRIES = 3  # Of a trial whose worker or node is lost. An exception in the trial itself is not retried.
_CONNECT_TIMEOUT_SECONDS = 5
_ADDRESS_HINT = "Pass the HOST:PORT that `ray start --head` printed."


@dataclass(frozen=True)
class RayExecutor:
    device_config: DeviceConfig  # Of the workers. The driver may have no such device.
    resources: dict[str, int]  # What Ray reserves for each trial.

    def run_trials(
        self, loader: ModelLoader, trials: list[Trial], config: TrialConfig, directory: Path, progress: ProgressLogger
    ) -> TrialResults:
        import ray

        model = ray.put(read_files(Path(loader.name), "*")) if Path(loader.name).is_dir() else loader.name
        task = ray.remote(max_retries=_MAX_RETRIES, **self.resources)(run_payload)
        pending_references: dict[str, Any] = {}

        def submit_trial(trial: Trial) -> Future[TrialOutput]:
            payload = TrialPayload(trial, config, loader.config, self.device_config.device.type, self.device_config)
            pending_references[trial.name] = task.remote(payload, model)
            return pending_references[trial.name].future()

        try:
            with _translate_ray_errors():
                for trial, record in collect_results(submit_trial, trials, directory, progress):
                    del pending_references[trial.name]
                    yield trial, record
        finally:
            if ray.is_initialized():
                for reference in pending_references.values():
                    ray.cancel(reference)


@contextmanager
def open_ray_executor(address: str, jobs: int, device: str, precision: str) -> Iterator[RayExecutor]:
    """Connect to a running cluster; never start one. An existing connection is reused and left open."""
    if find_spec("ray") is None:
        if sys.version_info >= (3, 15):
            raise QarrError("--ray needs Ray, which has no build for Python 3.15. Use Python 3.14, or --jobs.")
        raise QarrError("--ray needs Ray. In qarr's checkout, run: pip install '.[ray]'")
    if device not in ("auto", "cpu", "cuda"):
        raise QarrError(f"With --ray, --device must be auto, cpu or cuda, not {device!r}: Ray assigns the GPUs.")
    _check_reachable(address)
    import ray

    with ExitStack() as stack:
        if not ray.is_initialized():
            stack.enter_context(redirect_stdout(sys.stderr))  # Ray logs lost workers to stdout.
            try:
                ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
            except Exception as error:  # ConnectionError, RuntimeError for another version, Ray's own for a bad token.
                raise QarrError(f"Could not join the Ray cluster at {address}: {_format_last_line(error)}") from None
            stack.callback(ray.shutdown)
        node_resources = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        resources = compute_trial_resources(node_resources, jobs, device)
        log.info("Asking the Ray cluster at %s for a worker", address)
        with _translate_ray_errors():
            # Ray's "GPU" resource also counts Apple and Intel GPUs, so the worker resolves the device "auto".
            task = ray.remote(**resources)(_describe_worker)
            version, device_config = ray.get(task.remote(device if resources["num_gpus"] else "cpu", precision))
        if version != __version__:
            raise QarrError(f"The workers at {address} have qarr {version}. Install qarr {__version__} on them.")
        if device_config.device.type == "cpu":
            resources = compute_trial_resources(node_resources, jobs, "cpu")
        yield RayExecutor(device_config, resources)


def compute_trial_resources(node_resources: Sequence[dict[str, float]], jobs: int, device: str) -> dict[str, int]:
    """Return one GPU if there is any, else an equal core count on every node, since it affects float rounding."""
    if device != "cpu" and any(node.get("GPU") for node in node_resources):
        return {"num_gpus": 1, "num_cpus": 0}
    core_counts = [int(node["CPU"]) for node in node_resources if node.get("CPU")]
    if device == "cuda" or not core_counts:
        raise QarrError(f"The Ray cluster has no {'GPU' if device == 'cuda' else 'CPU'} to run trials on.")
    return {"num_gpus": 0, "num_cpus": max(min(core_counts) // jobs, 1)}


def _describe_worker(device: str, precision: str) -> tuple[str, DeviceConfig]:
    return __version__, select_device(device, precision)


def _check_reachable(address: str) -> None:
    """Fail fast: Ray itself retries for minutes."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not parts.hostname or not parts.port:
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), _CONNECT_TIMEOUT_SECONDS).close()
    except ValueError:
        raise QarrError(f"--ray takes HOST:PORT or auto, not {address!r}. {_ADDRESS_HINT}") from None
    except OSError as error:
        raise QarrError(f"No Ray cluster answers at {address}: {error.strerror or error}. {_ADDRESS_HINT}") from None


@contextmanager
def _translate_ray_errors() -> Iterator[None]:
    from ray.exceptions import RayError

    try:
        yield
    except RayError as error:
        cause = getattr(error, "cause", None)
        if isinstance(cause, QarrError):
            raise cause.add_location("On a Ray worker") from None
        raise TrainingError(
            f"A Ray worker failed: {_format_last_line(cause or error)} Every node needs this version of qarr. "
            "Finished trials are kept, and the same command resumes the run."
        ) from None


def _format_last_line(error: BaseException) -> str:
    return str(error).strip().rpartition("\n")[2].strip().rstrip(".") + "."
