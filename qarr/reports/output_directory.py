"""Write a report directory. Only the files listed in its manifest are ever replaced or removed."""

from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock, Timeout

from qarr.errors import QarrError
from qarr.outputs import LOCK_FILE, REPORT_FILE, check_output_path, list_report_files
from qarr.storage import write_atomically, write_record


def write_files(directory: Path, files: Mapping[str, bytes]) -> None:
    check_output_path(directory, "report")
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(directory / LOCK_FILE, timeout=0):
            _replace_files(directory, files)
    except Timeout:
        raise QarrError(f"Another process is writing to {directory}. Wait for it, or give another --out.") from None
    except OSError as error:
        raise QarrError(f"Could not write to {directory}: {error.strerror}.") from None


def _replace_files(directory: Path, files: Mapping[str, bytes]) -> None:
    check_output_path(directory, "report", file_names=files)
    previous_files = list_report_files(directory)
    # Listed before they are written, so that an interrupted report can be written again.
    write_record(directory / REPORT_FILE, {"files": sorted(previous_files | files.keys())})
    for name, content in files.items():
        with write_atomically(directory / name, unique_name=True) as temporary_path:
            temporary_path.write_bytes(content)
    for name in previous_files - files.keys():
        (directory / name).unlink()
    write_record(directory / REPORT_FILE, {"files": sorted(files)})
