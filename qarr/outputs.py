"""Output path validation for every command: qarr overwrites only files that it wrote."""

import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from qarr.errors import QarrError
from qarr.storage import RUN_FILE, read_record, write_atomically

LOCK_FILE = ".qarr-lock"
REPORT_FILE = "qarr-report.json"

_MANIFEST_FILES = {"run": RUN_FILE, "report": REPORT_FILE}
# The keys of one line of `Scores.write_per_question`, in order: averaged metrics, MultiSpanQA, then Q².
_SCORE_KEYS = (
    ["id", "exact_match", "f1", "prediction", "references"],
    ["id", "exact_f1", "overlap_f1", "f1", "prediction", "references"],
    ["id", "q2_f1", "q2_nli", "response", "questions"],
    ["id", "q2_f1", "q2_nli", "response", "questions", "prediction"],
)
_STDOUT_DESCRIPTOR = 1


def check_output_path(
    path: str | os.PathLike[str],
    kind: Literal["run", "report", "scores", "new"],
    *,
    file_names: Collection[str] = (),
    input_path: Path | None = None,
) -> None:
    """Raise `QarrError` if writing an output of `kind` to `path` could overwrite a file that qarr did not write.

    A nonexistent `path` is always accepted, and nothing is created. An existing `path` must be:

    - "run", "report": an empty directory, or a directory with the manifest of that kind. Each of a report's
      `file_names` must be absent or listed in its manifest.
    - "scores": a stream, an empty file, or a file that `Scores.write_per_question` wrote, other than `input_path`.
    - "new": never accepted.
    """
    path = Path(path)
    if not os.path.lexists(path):
        return
    try:
        if kind == "new":
            raise QarrError(f"{path} exists already. Choose another output path.")
        if kind == "scores":
            if input_path and path.is_file() and path.resolve() == input_path.resolve():
                raise QarrError(f"--per-question would overwrite {path}, which is being scored. Name another file.")
            if path.exists() and not _is_stream(path) and not _is_scores_file(path):
                raise QarrError(
                    f"--per-question would overwrite {path}, which is not a per-question file written by qarr. "
                    "Choose another output path."
                )
            return
        existing_names, manifest_name = {entry.name for entry in path.iterdir()}, _MANIFEST_FILES[kind]
        if not (path / manifest_name).is_file() and existing_names - {LOCK_FILE, f"{manifest_name}.partial"}:
            raise QarrError(f"{path} holds files that are not a qarr {kind}. Give --out a new or empty directory.")
        if kind == "report" and (conflicts := existing_names.intersection(file_names) - list_report_files(path)):
            raise QarrError(f"{path / min(conflicts)} was not made by qarr. Move it, or give another --out.")
    except OSError as error:
        raise QarrError(f"Could not use {path} as the output path: {error.strerror}.") from None


def list_report_files(directory: Path) -> set[str]:
    """Return the names of the existing files that the report manifest in `directory` lists."""
    manifest_path = directory / REPORT_FILE
    if not manifest_path.is_file():
        return set()
    file_names = read_record(manifest_path).get("files")
    if not (isinstance(file_names, list) and all(isinstance(name, str) for name in file_names)):
        raise QarrError(f"{manifest_path} is damaged: files must be a list of file names.")
    return set(file_names) & {entry.name for entry in directory.iterdir()}


def write_scores_file(path: Path, text: str) -> None:
    """Write `text` to a stream, or atomically to the file that `path` resolves to."""
    check_output_path(path, "scores")
    try:
        if path.exists() and _is_stream(path):
            # Reopening a redirected stdout would give it a second, conflicting file offset.
            is_stdout = _is_stdout(path)
            with os.fdopen(os.dup(_STDOUT_DESCRIPTOR), "w") if is_stdout else path.open("w") as stream:
                stream.write(text)
            return
        target_path = path.resolve()
        target_path.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(target_path, unique_name=True) as temporary_path:
            temporary_path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise QarrError(f"{path} can't be written: {error.strerror or error}.") from None


def _is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo() or _is_stdout(path)


def _is_stdout(path: Path) -> bool:
    return os.path.samestat(path.stat(), os.fstat(_STDOUT_DESCRIPTOR))


def _is_scores_file(path: Path) -> bool:
    """Return whether every line has qarr's keys and serialization, so that an annotated copy does not match."""
    if not path.is_file():
        return False
    try:
        with path.open(encoding="ascii") as file:
            for line in file:
                row = json.loads(line)
                if not (isinstance(row, dict) and list(row) in _SCORE_KEYS and json.dumps(row) + "\n" == line):
                    return False
    except (ValueError, RecursionError):
        return False
    return True
