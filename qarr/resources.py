"""The bundled templates, pipelines and sample data, and loading a user's TOML file instead of a bundled one."""

import tomllib
from os import PathLike
from pathlib import Path
from typing import Any

from qarr.errors import QarrError
from qarr.outputs import check_output_path

_PACKAGE_DIRECTORY = Path(__file__).parent


def get_resource_directory(relative_path: str) -> Path:
    """Return a bundled directory, which is inside the package in a wheel and beside it in a checkout."""
    wheel_directory = _PACKAGE_DIRECTORY / "_bundled"
    return (wheel_directory if wheel_directory.is_dir() else _PACKAGE_DIRECTORY.parent) / relative_path


def list_resources(kind: str) -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in get_resource_directory(f"{kind}s").glob("*.toml")))


def read_toml(kind: str, source: str | PathLike[str]) -> tuple[Path, dict[str, Any]]:
    """Return the path and values of a "template" or "pipeline", given a bundled name or a path as `source`."""
    path = list_resources(kind).get(str(source)) or Path(source).expanduser()
    if not path.is_file():
        raise QarrError(f"Unknown {kind} {source}. Give a TOML file or one of {', '.join(list_resources(kind))}.")
    try:
        return path, tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise QarrError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None
    except (OSError, ValueError, RecursionError) as error:
        raise QarrError(f"{path} is not a valid {kind}: {error}.") from None


def copy_toml(kind: str, source: str | PathLike[str], destination: str | PathLike[str]) -> Path:
    """Copy `source` to a new file, or into the directory `destination`. An existing file is never overwritten."""
    path, _ = read_toml(kind, source)
    target = Path(destination).expanduser()
    target = target / path.name if target.is_dir() else target
    check_output_path(target, "new")
    try:
        with target.open("xb") as file:
            file.write(path.read_bytes())
    except OSError as error:
        raise QarrError(f"Could not write {target}: {error.strerror}.") from None
    return target


def copy_lease_sample(destination: str | PathLike[str]) -> tuple[Path, Path]:
    """Copy `leases/` and `questions.txt` into `destination`, and return their paths. No file is overwritten."""
    sample_directory, directory = get_resource_directory("data/samples"), Path(destination).expanduser()
    documents_path, questions_path = directory / "leases", directory / "questions.txt"
    contents = {documents_path / path.name: path.read_bytes() for path in (sample_directory / "leases").iterdir()}
    contents[questions_path] = (sample_directory / "leases-questions.txt").read_bytes()
    try:
        conflicts = [path for path in contents if path.exists() and path.read_bytes() != contents[path]]
        conflicts += [path for path in documents_path.glob("[!.]*") if path not in contents]
        if conflicts:
            raise QarrError(f"{min(conflicts)} exists, and is not from the sample. Name another directory.")
        documents_path.mkdir(parents=True, exist_ok=True)
        for path, content in contents.items():
            if not path.exists():
                with path.open("xb") as file:
                    file.write(content)
    except OSError as error:
        raise QarrError(f"Could not write {error.filename or directory}: {error.strerror}.") from None
    return documents_path, questions_path
