"""The command line in real child processes, forked from one server so that torch is imported once."""

import json
import multiprocessing
import os
import signal
import sys
from pathlib import Path
from tempfile import mkdtemp

TIMEOUT_SECONDS = 600  # Seconds. Only a fault takes so long, even on a busy machine.

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "qarr.cli",
        "qarr.commands.fewshot",
        "qarr.commands.training",
        "torch._dynamo",
        "transformers.models.t5.modeling_t5",
        "transformers.models.t5.tokenization_t5",
    ]
)


class ChildProcess:
    """`prepare` is called in the child before the command. It is sent there by name."""

    def __init__(self, *args, prepare=None, environment=None):
        self._logs = Path(mkdtemp(prefix="child-", dir=Path.cwd()))
        self.process = _CONTEXT.Process(target=_run_command, args=(args, self._logs, prepare, environment or {}))
        self.process.start()

    def wait(self):
        self.process.join(TIMEOUT_SECONDS)
        if self.process.is_alive():
            self.process.kill()
            raise TimeoutError(self.stderr)
        return self.process.exitcode

    @property
    def stderr(self):
        return (self._logs / "2").read_text()

    def result(self):
        assert self.wait() == 0, self.stderr
        return json.loads((self._logs / "1").read_text())


def _run_command(args, logs, prepare, environment):
    import torch

    from qarr.cli import main

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job inherits it ignored.
    os.environ.update(environment)
    torch.set_num_threads(1)
    for stream in (1, 2):
        os.dup2(os.open(logs / str(stream), os.O_WRONLY | os.O_CREAT), stream)
    if prepare:
        prepare()
    sys.argv = ["qarr", *map(str, args)]
    main()


def read_run_files(directory):
    """Every file of a run, without the times that differ between equal runs."""
    files = {str(path.relative_to(directory)): path for path in Path(directory).rglob("*") if path.is_file()}
    return {name: _read_without_timestamps(path) for name, path in files.items() if path.name != ".qarr-lock"}


def _read_without_timestamps(path):
    if path.name not in ("qarr-run.json", "cell.json"):
        return path.read_bytes()
    return json.loads(
        path.read_text(),
        object_hook=lambda record: {k: v for k, v in record.items() if k not in ("seconds", "finished")},
    )
