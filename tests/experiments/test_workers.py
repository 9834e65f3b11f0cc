"""Trials that run in worker processes or on Ray nodes write the same files as the serial executor."""

import json
import shutil
import signal
import socket
import sys
import time
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
from children import TIMEOUT_SECONDS, ChildProcess, read_run_files
from tiny_models import build_rows

import qarr
from qarr.errors import TrainingError
from qarr.experiments.executors import process_pool
from qarr.experiments.executors import ray as ray_executor
from qarr.models.device import DeviceConfig

requires_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
requires_ray = pytest.mark.skipif(
    find_spec("ray") is None,
    reason="Ray has no build for Python 3.15" if sys.version_info >= (3, 15) else "needs the ray extra",
)

GRID_COMMAND = ["fewshot", "--model", "model", "--data", "rows.json", "--shots", 2, "--seeds", "1,2", "--max-steps", 12]
GRID_COMMAND += ["--max-answer-tokens", 3, "--template", "modified1", "--keep-models", "--device", "cpu", "--json"]


@pytest.fixture
def serial_files(get_tiny_model_directory, tmp_path):
    shutil.copytree(get_tiny_model_directory("t5"), "model")  # A relative path, which means nothing on a Ray worker.
    (tmp_path / "rows.json").write_text(json.dumps(build_rows(12)))
    ChildProcess(*GRID_COMMAND, "--out", "serial").result()
    return read_run_files("serial")


@requires_posix
def test_local_processes_give_the_serial_result(serial_files):
    ChildProcess(*GRID_COMMAND, "--out", "run", "--jobs", 2).result()
    assert read_run_files("run") == serial_files


@requires_posix
@requires_ray
def test_two_ray_nodes_give_the_serial_result_though_one_is_lost(serial_files):
    from loopback_ray import VERIFIED_RAY_VERSION, start_cluster

    if not version("ray").startswith(VERIFIED_RAY_VERSION):
        pytest.skip(f"only Ray {VERIFIED_RAY_VERSION}x is known to stay on loopback")
    with start_cluster() as nodes:
        driver = ChildProcess(*GRID_COMMAND, "--out", "run", "--ray", nodes.address, environment=nodes.environment)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        is_head_paused = False
        while not nodes.list_running_trials("other"):
            assert driver.process.is_alive(), driver.stderr
            assert time.monotonic() < deadline
            if not is_head_paused and (is_head_paused := bool(nodes.list_running_trials("head"))):
                nodes.send_signal("head", signal.SIGSTOP, workers_only=True)  # Otherwise it could run every trial.
            time.sleep(0.02)
        nodes.send_signal("other", signal.SIGKILL)
        nodes.send_signal("head", signal.SIGCONT, workers_only=True)
        driver.result()
        assert nodes.list_running_trials("other")  # A completed trial would have removed its directory.
    assert read_run_files("run") == serial_files


@pytest.mark.parametrize(
    ("node_resources", "jobs", "device", "expected_resources"),
    [
        ([{"CPU": 8}, {"CPU": 32, "GPU": 4}], 1, "auto", {"num_gpus": 1, "num_cpus": 0}),
        ([{"CPU": 8}, {"CPU": 32, "GPU": 4}], 2, "cpu", {"num_gpus": 0, "num_cpus": 4}),
        ([{}, {"CPU": 2}], 5, "auto", {"num_gpus": 0, "num_cpus": 1}),
    ],
)
def test_a_trial_reserves_one_gpu_or_a_fraction_of_the_cores(node_resources, jobs, device, expected_resources):
    assert ray_executor.compute_trial_resources(node_resources, jobs, device) == expected_resources


@pytest.mark.parametrize(
    ("worker_device", "expected_resources"),
    [
        ("cuda", {"num_gpus": 1, "num_cpus": 0}),
        ("mps", {"num_gpus": 1, "num_cpus": 0}),
        ("cpu", {"num_gpus": 0, "num_cpus": 8}),
    ],
)
def test_the_worker_selects_the_device_behind_a_gpu_resource(monkeypatch, worker_device, expected_resources):
    def select_worker_device(device, precision):
        return DeviceConfig(torch.device(worker_device if device == "auto" else device), precision)

    fake_ray = SimpleNamespace(
        is_initialized=lambda: True,
        nodes=lambda: [{"Alive": True, "Resources": {"CPU": 8, "GPU": 1}}],
        remote=lambda **_: lambda function: SimpleNamespace(remote=function),
        get=lambda result: result,
    )
    monkeypatch.setitem(sys.modules, "ray", fake_ray)
    monkeypatch.setitem(sys.modules, "ray.exceptions", SimpleNamespace(RayError=RuntimeError))
    monkeypatch.setattr(ray_executor, "find_spec", lambda name: object())
    monkeypatch.setattr(ray_executor, "select_device", select_worker_device)
    with ray_executor.open_ray_executor("auto", 1, "auto", "fp32") as executor:
        assert (executor.device_config.device.type, executor.resources) == (worker_device, expected_resources)


@pytest.mark.parametrize(("name", "expected"), [("owner/model", "owner/model"), ("t5", Path("t5"))])
def test_local_processes_receive_a_hub_id_as_str_and_a_directory_as_path(monkeypatch, tmp_path, name, expected):
    Path("t5").mkdir()
    pool = Mock()
    monkeypatch.setattr(process_pool, "collect_results", lambda submit, *_: submit(None))
    executor = process_pool.PoolExecutor(None, "cpu", pool)
    executor.run_trials(SimpleNamespace(name=name, config=None), [], None, tmp_path, None)
    assert pool.submit.call_args.args[-1] == expected


def test_an_unusable_cluster_raises_qarr_error(get_tiny_model_directory, tmp_path, monkeypatch):
    def get_error_message(**options):
        with pytest.raises(qarr.QarrError) as error:
            qarr.fewshot(get_tiny_model_directory("t5"), build_rows(5), shots=[2], seeds=[1], **options)
        return str(error.value)

    monkeypatch.setattr(ray_executor, "find_spec", lambda name: object())
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        assert "No Ray cluster answers at 127.0.0.1:" in get_error_message(
            ray=f"127.0.0.1:{unused_socket.getsockname()[1]}"
        )
    assert "takes HOST:PORT or auto" in get_error_message(ray="local")
    monkeypatch.setattr(ray_executor, "find_spec", lambda name: None)
    for python_version, expected in [((3, 14), "pip install '.[ray]'"), ((3, 15), "no build for Python 3.15")]:
        monkeypatch.setattr(ray_executor, "sys", SimpleNamespace(version_info=python_version))
        assert expected in get_error_message(ray="auto")
    assert not list(tmp_path.iterdir())
    with pytest.raises(qarr.QarrError, match="has no GPU"):
        ray_executor.compute_trial_resources([{"CPU": 8}], 1, "cuda")


@requires_ray
def test_a_workers_error_keeps_its_message_and_type():
    from ray.exceptions import RayTaskError, WorkerCrashedError

    task_error = RayTaskError("trial", "Traceback", qarr.QarrError("No model x."), proctitle="worker", ip="127.0.0.1")
    with pytest.raises(qarr.QarrError, match=r"^On a Ray worker: No model x\.$"), ray_executor._translate_ray_errors():
        raise task_error.as_instanceof_cause()
    with pytest.raises(TrainingError, match="the same command resumes"), ray_executor._translate_ray_errors():
        raise WorkerCrashedError
