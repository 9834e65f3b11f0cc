"""Run directories. Each records its settings, so that the same command resumes it and any other is rejected."""

import json
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from qarr.errors import QarrError
from qarr.outputs import LOCK_FILE, check_output_path
from qarr.runs.hashing import hash_values
from qarr.runs.integrity import check_run_files
from qarr.runs.migrations import migrate_settings
from qarr.runs.records import Manifest, PathLike, read_manifest, write_manifest
from qarr.runs.run import Run
from qarr.storage import CHECKPOINT_FILE, RUN_FILE, find_disk_full_reason, sync_paths
from qarr.version import __version__

log = logging.getLogger("qarr")

RUNS_DIRECTORY = Path("runs")
_LIBRARIES = ("torch", "transformers", "tokenizers", "accelerate", "peft")
# Left by a killed process: those of `write_atomically`, safetensors and `augment`.
_TEMPORARY_FILE_PATTERNS = ("*.partial", ".tmp??????", "tmp????????/rows.arrow")
_SUBDIRECTORY_PATTERNS = ("", "zero-shot/", "base/", "shots-*-seed-*/", "shots-*-seed-*/model/")


@dataclass(frozen=True)
class RunDirectory:
    """A run's directory and manifest, as `open_run_directory` yields them."""

    path: Path
    manifest: Manifest

    @property
    def is_complete(self) -> bool:
        """Whether the run has a result, so that no work remains."""
        return self.manifest.result is not None

    def save_result(self, result: dict[str, Any]) -> None:
        """Flush the run's files to disk, then record `result`. Call it after writing every other file."""
        sync_paths(*(path for path in self.path.iterdir() if path.name != LOCK_FILE))
        self.manifest.result = json.loads(json.dumps(result))
        write_manifest(self.path, self.manifest)

    def to_run(self) -> Run:
        if self.manifest.result is None:
            raise RuntimeError(f"save_result was not called for {self.path}.")
        return Run(self.path, self.manifest.kind, self.manifest.settings, self.manifest.result)


@contextmanager
def open_run_directory(
    kind: str, settings: dict[str, Any], output_directory: PathLike | None, parents: Mapping[str, object] | None = None
) -> Iterator[RunDirectory]:
    """Create or reopen a run directory and lock it. Unless it `is_complete`, the block must call `save_result`.

    Args:
        kind: The command's name.
        settings: Every value that determines the result.
        output_directory: The default is named by the hash of `settings`, so a repeated command finds its run.
        parents: Sources by option name ("model", "data"). Those that are run directories are recorded.

    Raises:
        QarrError: The directory is locked, damaged or unwritable, or it holds other files or other settings.
    """
    settings = json.loads(json.dumps({**settings, "qarr": __version__}))
    default_directory = RUNS_DIRECTORY / f"{kind}-{hash_values([settings])[:8]}"
    directory = default_directory if output_directory is None else Path(output_directory).expanduser()
    with _add_resume_hint(directory), _lock_directory(directory):
        manifest = read_manifest(directory) or Manifest(kind=kind, settings=settings)
        _check_same_command(directory, manifest, kind, settings)
        run = RunDirectory(directory, manifest)
        if run.is_complete:
            check_run_files(directory, manifest)
        else:
            manifest.parents = _find_parent_runs(directory, parents or {})
            _update_versions(directory, manifest)
            delete_working_files(directory, *_TEMPORARY_FILE_PATTERNS)
            write_manifest(directory, manifest)
        if manifest.finished:
            log.info("%s has this run finished already, by qarr %s", directory, manifest.settings.get("qarr"))
        yield run
        if run.is_complete:
            if not manifest.finished:  # The checkpoint outlives the write of the result, so one of them always exists.
                delete_working_files(directory, *_TEMPORARY_FILE_PATTERNS, CHECKPOINT_FILE)
            manifest.finished = datetime.now(UTC).isoformat()  # Also on reuse: `find_newest_run` must return this run.
            write_manifest(directory, manifest)


def delete_working_files(directory: Path, *patterns: str) -> None:
    """Delete the files that match `patterns` from a run's directory and from its trials' directories."""
    for prefix in _SUBDIRECTORY_PATTERNS:
        for path in [path for pattern in patterns for path in directory.glob(prefix + pattern)]:
            if path.is_file() and directory.resolve() in path.resolve().parents:  # A symlink may point outside the run.
                path.unlink()
                if path.name == "rows.arrow" and not any(path.parent.iterdir()):
                    path.parent.rmdir()


def read_run(directory: PathLike) -> Run | None:
    """Return the finished run in `directory`, or None."""
    manifest = read_manifest(path := Path(directory))
    if manifest is None or not manifest.finished:
        return None
    check_run_files(path, manifest)
    return RunDirectory(path, manifest).to_run()


def find_newest_run(kind: str, option: str) -> Path:
    """Return the most recently finished run of `kind` in ./runs. `option` names the alternative in the error."""
    candidates = []
    for path in RUNS_DIRECTORY.glob(f"*/{RUN_FILE}"):
        try:
            if (manifest := read_manifest(path.parent)) and manifest.kind == kind and manifest.finished:
                candidates.append((manifest.finished, path.parent, manifest))
        except QarrError as error:
            log.warning("Skipping %s: %s", path.parent, error)
    if not candidates:
        raise QarrError(f"There is no finished {kind} run in ./runs. Run `qarr {kind}` first, or give {option}.")
    _, directory, manifest = max(candidates)
    check_run_files(directory, manifest)  # A fallback to an older run would silently change the next command's input.
    log.info("Using %s, the newest %s run", directory, kind)
    return directory


def _find_parent_runs(directory: Path, sources: Mapping[str, object]) -> dict[str, str]:
    """Return the sources that are run directories, relative to `directory` so that the tree can be moved."""
    parents = {}
    for option, source in sources.items():
        with suppress(OSError, RuntimeError, ValueError):  # Not a valid path, or on another Windows drive.
            if isinstance(source, str | os.PathLike) and ((path := Path(source).expanduser()) / RUN_FILE).is_file():
                parents[option] = path.resolve().relative_to(directory.resolve(), walk_up=True).as_posix()
    return parents


def _update_versions(directory: Path, manifest: Manifest) -> None:
    versions = {library: version(library) for library in _LIBRARIES}
    if changes := _describe_changes(manifest.versions or versions, versions):
        log.warning("%s was started with other libraries (%s), so its result may differ slightly", directory, changes)
    manifest.versions = versions
    qarr_versions = manifest.qarr_versions or [manifest.settings.get("qarr")]
    if __version__ not in qarr_versions:
        message = "%s was started by qarr %s and is resumed by qarr %s, so its result may differ slightly"
        log.warning(message, directory, qarr_versions[0], __version__)
        manifest.qarr_versions = [*qarr_versions, __version__]


@contextmanager
def _add_resume_hint(directory: Path) -> Iterator[None]:
    """Explain how to resume after Ctrl-C or a full disk."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        if not hasattr(interrupt, "__notes__"):  # Otherwise a nested run has added the hint.
            interrupt.add_note(f"The same command resumes {directory}.")
            log.warning("Stopped. The same command resumes %s", directory)
        raise
    except Exception as error:
        if reason := find_disk_full_reason(error):
            hint = "Free disk space, and the same command resumes."
            raise QarrError(f"Could not write in {directory}: {reason}. {hint}") from None
        raise


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """The operating system releases the lock when the process exits, so a killed run leaves no stale lock."""
    lock = FileLock(directory / LOCK_FILE, timeout=0)
    check_output_path(directory, "run")
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise QarrError(f"Another process is writing to {directory}. Wait for it, or give another --out.") from None
    except OSError as error:
        raise QarrError(f"Could not use {directory} as the output directory: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


def _check_same_command(directory: Path, manifest: Manifest, kind: str, settings: dict[str, Any]) -> None:
    if manifest.kind != kind:
        raise QarrError(f"{directory} holds a run of `qarr {manifest.kind}`. Give another --out.")
    stored = manifest.settings
    if stored.get("qarr") != settings["qarr"]:
        stored = migrate_settings(stored, settings) | {"qarr": settings["qarr"]}
    if changes := _describe_changes(stored, settings):
        raise QarrError(f"{directory} holds a run with other settings: {changes}. Give another --out.")


def _describe_changes(old: dict[str, Any], new: dict[str, Any]) -> str:
    keys = sorted(old.keys() | new.keys())
    return "; ".join(f"{key} was {old.get(key)}, now {new.get(key)}" for key in keys if old.get(key) != new.get(key))
