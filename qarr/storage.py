"""Atomic file writes, and JSON records with a format version."""

import errno
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from qarr.errors import QarrError

FORMAT_VERSION = 1
RUN_FILE = "qarr-run.json"
CHECKPOINT_FILE = "checkpoint.pt"
TRIAL_FILE = "cell.json"
CONTROL_DIRECTORY = "control"
_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def write_atomically(path: Path, *, unique_name: bool = False) -> Iterator[Path]:
    """Yield a temporary path that atomically replaces `path` if the block finishes.

    Pass `unique_name` outside run directories, where `NAME.partial` may be a user's file.
    """
    temporary_path = path.with_name(f"qarr-{uuid4().hex}.partial" if unique_name else f"{path.name}.partial")
    try:
        temporary_path.unlink(missing_ok=True)  # Writing through a stale link would modify its target.
        yield temporary_path
        sync_paths(temporary_path)
        temporary_path.replace(path)
        sync_paths(path.parent)
    except OSError as error:
        raise QarrError(f"Could not write {path}: {error.strerror or error}.") from None
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def sync_paths(*paths: Path) -> None:
    """Call `fsync` on files or directories, so that their content survives a power failure."""
    for path in paths:
        try:
            descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        except OSError as error:
            # Windows and some network file systems can't sync a directory. Others first report a full disk here.
            if error.errno in (*_DISK_FULL_ERRNOS, errno.EIO):
                raise


def find_disk_full_reason(error: BaseException | None) -> str | None:
    """Return the `strerror` text of a full disk or quota in the chain of `error`, or None.

    The text is matched because Rust and C++ libraries do not expose the errno.
    """
    while error is not None:
        for reason in map(os.strerror, _DISK_FULL_ERRNOS):
            if reason in str(error):
                return reason
        error = error.__cause__ or error.__context__
    return None


def write_record(path: Path, record: dict[str, Any]) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps({"format": FORMAT_VERSION, **record}, indent=1) + "\n", encoding="utf-8")


def read_record(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise QarrError(f"Could not read {path}: {error}.") from None
    version = record.pop("format", None) if isinstance(record, dict) else None
    if version != FORMAT_VERSION:
        raise QarrError(f"{path} has format {version}, and this qarr reads format {FORMAT_VERSION}. Upgrade qarr.")
    return record
