"""The append-only record of every change that a server made to a labels file."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from qarr.errors import QarrError
from qarr.storage import sync_paths

type Cells = dict[str, str]


@dataclass(frozen=True, slots=True)
class RowChange:
    """A row's cells before and after a change; None if there is no row. `revision` is the change's id."""

    revision: str
    document: str
    question: str
    before: Cells | None
    after: Cells | None


@dataclass(frozen=True, slots=True)
class QuestionChange:
    question: str
    is_listed: bool


def read_journal(path: Path) -> list[RowChange | QuestionChange]:
    """Return the changes in order. A line that a crash left incomplete was never acknowledged, and is skipped."""
    changes: list[RowChange | QuestionChange] = []
    try:
        lines = path.read_bytes().splitlines() if path.exists() else []
    except OSError as error:
        raise QarrError(f"Could not read {path}: {error.strerror}.") from None
    for line in lines:
        with suppress(ValueError, TypeError):
            record = json.loads(line)
            changes.append(RowChange(**record) if "revision" in record else QuestionChange(**record))
    return changes


def append_change(path: Path, change: RowChange | QuestionChange) -> None:
    """Append `change`, and return when it is on disk."""
    try:
        with path.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            separator = b"" if file.read() in (b"", b"\n") else b"\n"
            file.write(separator + json.dumps(asdict(change)).encode() + b"\n")
        sync_paths(path, path.parent)
    except OSError as error:
        raise QarrError(f"Could not write {path}: {error.strerror}. The change is not saved.") from None
