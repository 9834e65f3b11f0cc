"""A process that is killed, interrupted or out of disk space resumes to the files of an uninterrupted run."""

import json
import os
import random
import signal
import sys
import threading
from functools import partial
from multiprocessing import Pipe
from pathlib import Path

import pytest
from children import ChildProcess, read_run_files
from tiny_models import build_rows

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

TRAINING_FLAGS = ["--save-every", 0, "--device", "cpu", "--json"]
COMMANDS = {
    "pretrain": ["--max-steps", 8],
    "fewshot": ["--max-steps", 3, "--shots", 4, "--seeds", "1,2", "--max-answer-tokens", 3, "--keep-models"],
}


def kill_during_save(name, count, delay=0.0, signal_number=signal.SIGKILL):
    """Send `signal_number` at save number `count` of the file `name`: half-way through it, or `delay` seconds later."""
    from qarr import storage

    sync_paths, saved_paths = storage.sync_paths, []

    def intercept_sync(*paths):
        for path in paths:
            if path.name != name:
                continue
            saved_paths.append(path)
            if len(saved_paths) == count:
                if delay:
                    threading.Timer(delay, os.kill, (os.getpid(), signal_number)).start()
                else:
                    os.truncate(path, path.stat().st_size // 2)
                    signal.raise_signal(signal_number)
        sync_paths(*paths)

    storage.sync_paths = intercept_sync


def kill_during_model_save():
    from transformers import PreTrainedModel

    save_pretrained = PreTrainedModel.save_pretrained

    def save_and_kill(model, directory):
        save_pretrained(model, directory)
        os.truncate(Path(directory) / "model.safetensors", 1000)
        signal.raise_signal(signal.SIGKILL)

    PreTrainedModel.save_pretrained = save_and_kill


def limit_file_size(size):
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.fixture(scope="module", params=COMMANDS)
def uninterrupted(request, get_tiny_model_directory, tmp_path_factory):
    """A command, and the files that it writes without an interruption."""
    directory = tmp_path_factory.mktemp(request.param)
    (directory / "rows.json").write_text(json.dumps(build_rows(12)))
    command = [
        request.param,
        "--model",
        get_tiny_model_directory("t5"),
        "--data",
        directory / "rows.json",
        *COMMANDS[request.param],
    ]
    command += [*TRAINING_FLAGS, "--out"]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        ChildProcess(*command, "complete").result()
    return [*command, "run"], read_run_files(directory / "complete")


def test_killed_during_each_kind_of_save(uninterrupted):
    command, expected = uninterrupted
    kill_hooks = [
        partial(kill_during_save, "qarr-run.json.partial", 1),
        partial(kill_during_save, "checkpoint.pt.partial", 2),
        kill_during_model_save,
        *([partial(kill_during_save, "cell.json.partial", 2)] if command[0] == "fewshot" else []),
        partial(kill_during_save, "qarr-run.json.partial", 3),
    ]
    logs = []
    for kill_hook in kill_hooks:
        child = ChildProcess(*command, prepare=kill_hook)
        assert child.wait() == -signal.SIGKILL, child.stderr
        logs.append(child.stderr)
    assert "Resuming after step 1" in logs[2]
    ChildProcess(*command).result()
    assert read_run_files("run") == expected


def test_killed_at_random_times(uninterrupted):
    command, expected = uninterrupted
    generator, exit_codes = random.Random(8), []
    for _ in range(3):
        kill_hook = partial(
            kill_during_save, "checkpoint.pt.partial", generator.randint(1, 2), generator.uniform(0.001, 0.08)
        )
        exit_codes.append(ChildProcess(*command, prepare=kill_hook).wait())
    assert -signal.SIGKILL in exit_codes
    assert set(exit_codes) <= {0, -signal.SIGKILL}
    ChildProcess(*command).result()
    assert read_run_files("run") == expected


def test_ctrl_c_and_a_full_disk_give_a_message_and_lose_nothing(uninterrupted):
    command, expected = uninterrupted
    interrupted = ChildProcess(
        *command, prepare=partial(kill_during_save, "checkpoint.pt.partial", 2, signal_number=signal.SIGINT)
    )
    assert interrupted.wait() == 130
    assert interrupted.stderr.endswith("Stopped. The same command resumes run\n")
    assert not list(Path("run").rglob("*.partial"))
    for size in (10_000, 1_000_000):  # Too small for a checkpoint, and for the model.
        child = ChildProcess(*command, prepare=partial(limit_file_size, size))
        assert child.wait() == 2, child.stderr
        assert "Could not write" in child.stderr.splitlines()[-1]
        assert "Traceback" not in child.stderr
    ChildProcess(*command).result()
    assert read_run_files("run") == expected


def test_a_second_process_is_rejected_and_changes_no_file(uninterrupted):
    command, expected = uninterrupted
    parent_pipe, child_pipe = Pipe()
    first_process = ChildProcess(*command, prepare=partial(block_during_save, child_pipe))
    child_pipe.close()
    with parent_pipe:
        assert parent_pipe.recv() == "saving"
        second_process = ChildProcess(*command)
        assert second_process.wait() == 2
    assert "Another process is writing to run" in second_process.stderr
    first_process.result()
    assert read_run_files("run") == expected


def block_during_save(pipe):
    from qarr import storage

    sync_paths = storage.sync_paths

    def intercept_sync(*paths):
        if paths[0].name == "checkpoint.pt.partial":
            storage.sync_paths = sync_paths
            pipe.send("saving")
            pipe.poll(None)  # Until the other end closes.
        sync_paths(*paths)

    storage.sync_paths = intercept_sync
