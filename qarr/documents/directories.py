"""Finding the documents in a directory."""

import logging
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from qarr.documents.files import get_suffix
from qarr.documents.json_lines import JSON_LINES_SUFFIXES, has_document_records
from qarr.documents.parsing import DOCUMENT_SUFFIXES
from qarr.errors import QarrError
from qarr.progress import format_ids

log = logging.getLogger("qarr")

_HIDDEN_PREFIXES = (".", "~$", "__MACOSX")  # Word keeps a ~$ file beside an open document.


@dataclass(frozen=True)
class DirectoryScan:
    """Every entry below `directory`: the documents, and the reason that each other entry is skipped."""

    directory: Path
    document_paths: list[Path]
    skip_reasons: dict[Path, str]

    def format_skip_counts(self) -> str:
        """Return a summary such as "2 unsupported .odt, 1 hidden"."""
        return ", ".join(f"{count:,} {reason}" for reason, count in Counter(self.skip_reasons.values()).most_common())

    def report_skipped_files(self) -> None:
        """Log a warning that counts the skipped files, or raise QarrError if there is no document."""
        if not self.document_paths:
            suffix = f" Skipped: {self.format_skip_counts()}." if self.skip_reasons else ""
            raise QarrError(f"{self.directory} contains no document ({', '.join(DOCUMENT_SUFFIXES)}).{suffix}")
        if self.skip_reasons:
            names = format_ids([path.name for path in self.skip_reasons], 3)
            log.warning("Skipped in %s: %s (%s).", self.directory, self.format_skip_counts(), names)


def scan_directory(directory: Path, encoding: str | None = None) -> DirectoryScan:
    """Classify the entries below `directory` in name order. Hidden directories and links to one are not entered."""
    scan, pending = DirectoryScan(directory, [], {}), [directory]
    while pending:
        parent = pending.pop()
        try:
            entries = list(os.scandir(parent))
        except OSError:
            scan.skip_reasons[parent] = "unreadable directory"
            continue
        for entry in sorted(entries, key=lambda entry: entry.name):
            path = parent / entry.name
            if entry.name.startswith(_HIDDEN_PREFIXES):
                scan.skip_reasons[path] = "hidden"
            elif entry.is_dir(follow_symlinks=False):
                pending.append(path)
            elif reason := _find_skip_reason(path, encoding):
                scan.skip_reasons[path] = reason
            else:
                scan.document_paths.append(path)
    scan.document_paths.sort(key=lambda path: path.parts)
    return scan


def _find_skip_reason(path: Path, encoding: str | None) -> str | None:
    suffix = get_suffix(path)
    if not os.path.isfile(path):  # noqa: PTH113 - unlike pathlib's before Python 3.14, it never raises.
        return "not a regular file"
    if suffix in JSON_LINES_SUFFIXES:
        return None if has_document_records(path, encoding) else f"{suffix} of questions or without context"
    if suffix not in DOCUMENT_SUFFIXES:
        return f"unsupported {suffix}" if suffix else "without a suffix"
    return None
