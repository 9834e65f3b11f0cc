"""`Run`, which commands return. This module has no third-party imports, so that the CLI starts quickly."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Run:
    """A finished run. It is path-like, and `run["key"]` reads `result`."""

    path: Path
    kind: str
    settings: dict[str, Any]
    result: dict[str, Any]

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)

    def __getitem__(self, key: str) -> Any:
        return self.result[key]

    def to_dict(self) -> dict[str, Any]:
        return {"out": str(self.path), **self.result}
