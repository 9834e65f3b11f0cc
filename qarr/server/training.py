"""Running `qarr train` in a child process, with progress and cancellation."""

import json
import logging
import os
import re
import shutil
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from threading import Lock, Thread
from typing import Any

from qarr.errors import QarrError
from qarr.examples import Example
from qarr.server.errors import RequestError
from qarr.server.model_history import ModelHistory

log = logging.getLogger("qarr")

TRAIN_COMMAND = (sys.executable, "-m", "qarr.server.training_process", "train")
_PROGRESS_LINE = re.compile(r"\s*(\d{1,3})% *(.*)")
_RESULT_KEYS = ("f1_before", "f1_after", "interval_before", "interval_after", "summary")


@dataclass(frozen=True)
class TrainingStatus:
    """`result` describes the trained model that is being served, whatever the state of the latest run."""

    state: str = "idle"
    percent: int = 0
    message: str = ""
    result: dict[str, Any] | None = None


class TrainingManager:
    """Runs one training at a time, always from `base_model`, and then calls `switch_model` with its directory."""

    def __init__(
        self,
        history: ModelHistory,
        base_model: str,
        result: dict[str, Any] | None,
        switch_model: Callable[[str], None],
        device: str | None,
    ) -> None:
        self.base_model, self.status = base_model, TrainingStatus(result=result)
        self._history, self._switch_model, self._device = history, switch_model, device
        self._lock = Lock()
        self._process: subprocess.Popen[str] | None = None
        self._thread: Thread | None = None
        self._is_cancelled = False

    def start_training(self, labels: Sequence[Example], minutes: float | None) -> None:
        with self._lock:
            if self.status.state == "running":
                raise RequestError(409, "Training is already running.")
            options = ["--model", self.base_model, "--json"]
            options += ["--time", str(minutes)] if minutes else []
            options += ["--device", self._device] if self._device else []
            self.status = TrainingStatus("running", 0, "Starting", self.status.result)
            self._is_cancelled = False
            self._thread = Thread(target=self._run_training, args=(labels, options), daemon=True)
            self._thread.start()

    def cancel_training(self) -> None:
        """Stop the process, and wait until its files are deleted. A model that is already loading is still served."""
        with self._lock:
            self._is_cancelled, thread = True, self._thread
            if self._process and self._process.stdin:
                self._process.stdin.close()
        if thread:
            thread.join()

    def _run_training(self, labels: Sequence[Example], options: list[str]) -> None:
        path = None
        try:
            path = self._history.create_model_path()
            with TemporaryDirectory(prefix="qarr-", suffix=".partial", dir=path.parent) as directory:
                inputs = _write_snapshot(labels, Path(directory))
                output = self._run_process([*inputs, "--out", str(path), *options])
            if output is None:
                status = replace(self.status, state="cancelled", message="Cancelled")
            else:
                self.status = replace(self.status, percent=100, message="Loading the new model")
                result = {"path": str(path), "label_count": len(labels)} | {key: output[key] for key in _RESULT_KEYS}
                self._history.record_model(path, self.base_model, result)
                self._switch_model(str(path))
                log.info("Serving the trained model %s", path)
                status = TrainingStatus("succeeded", 100, "The new model is in use", result)
        except Exception as error:  # The status must leave "running" whatever fails.
            log.warning("Training failed: %s", error)
            status = replace(self.status, state="failed", message=str(error))
        if path and status.state != "succeeded":
            shutil.rmtree(path, ignore_errors=True)
        self.status = status

    def _run_process(self, arguments: list[str]) -> dict[str, Any] | None:
        """Return the command's JSON output, or None if it was cancelled."""
        with TemporaryFile() as stdout:
            with self._lock:
                if self._is_cancelled:
                    return None
                process = self._process = subprocess.Popen(
                    [*TRAIN_COMMAND, *arguments],
                    stdin=subprocess.PIPE,
                    stdout=stdout,
                    stderr=subprocess.PIPE,
                    encoding="utf-8",
                    errors="replace",
                    env=os.environ | {"PYTHONIOENCODING": "utf-8"},
                    start_new_session=True,
                )
            with process:
                last_lines = self._follow_progress(process.stderr or ())
                process.wait()  # Leaving the block first would close stdin, which kills the process.
            if self._is_cancelled:
                return None
            if process.returncode:
                raise QarrError(_format_failure(last_lines, process.returncode))
            stdout.seek(0)
            return json.load(stdout)

    def _follow_progress(self, stderr: Iterable[str]) -> str:
        """Update the status from each progress line, and return the last of the other lines."""
        other_lines: deque[str] = deque(maxlen=20)
        for line in stderr:
            if match := _PROGRESS_LINE.match(line):
                self.status = replace(self.status, percent=min(int(match[1]), 100), message=match[2])
            else:
                other_lines.append(line)
        return "".join(other_lines)


def _write_snapshot(labels: Sequence[Example], directory: Path) -> list[str]:
    """Write the labels as the server read them, whatever their files hold now. Return the options that name them."""
    label_records = (
        {"id": label.id, "question": label.question, "context": label.context}
        | {"answer_spans": [asdict(span) for answer in label.answers or () for span in answer.spans]}
        for label in labels
    )
    path = directory / "labels.jsonl"
    with path.open("w", encoding="ascii") as file:
        file.writelines(json.dumps(record) + "\n" for record in label_records)
    return ["--data", str(path)]


def _format_failure(stderr: str, exit_code: int) -> str:
    if match := re.search(r"^Error: (.+)", stderr, re.MULTILINE | re.DOTALL):
        return match[1].strip()
    if exit_code < 0:
        return f"`qarr train` was killed by signal {-exit_code}. The machine may be out of memory."
    return f"`qarr train` exited with status {exit_code}. Its last output:\n{stderr[-1000:].strip()}"
