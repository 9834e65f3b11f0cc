"""The directory of the models that were trained from one labels file, each with a record of its base model."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from qarr.models.registry import ModelSource, resolve_model
from qarr.storage import read_record, write_record


class ModelHistory:
    def __init__(self, labels_path: Path) -> None:
        self.directory = labels_path.with_name(f"{labels_path.stem}-models")

    def create_model_path(self) -> Path:
        self.directory.mkdir(exist_ok=True)
        return self.directory / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"

    def record_model(self, path: Path, base_model: str, result: dict[str, Any]) -> None:
        write_record(path.with_suffix(".json"), {"base_model": base_model, "result": result})

    def find_model(self, model: ModelSource, *, resume: bool) -> tuple[str, dict[str, Any] | None]:
        """Return the base model of `model`, and the result of the trained model to serve, if there is one.

        If `model` was itself trained here, its recorded base is returned, so that no label is trained on twice.
        """
        model = resolve_model(model)
        model = os.path.realpath(model) if Path(model).is_dir() else model
        paths = sorted((path.with_suffix("") for path in self.directory.glob("*.json")), reverse=True)
        for path in filter(Path.is_dir, paths):
            record = read_record(path.with_suffix(".json"))
            if os.path.realpath(path) == model or (resume and record["base_model"] == model):
                return record["base_model"], record["result"] | {"path": str(path)}
        return model, None
