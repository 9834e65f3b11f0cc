"""The file beside a saved model's weights that records its prompt format and training history."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from qarr.errors import QarrError
from qarr.models.calibration import Calibration
from qarr.models.history import TrainingStage
from qarr.storage import read_record, write_record
from qarr.templates import Template, TemplateSource

MODEL_CONFIG_FILE = "qarr-model.json"
GROUNDINGS = ("passage", "free")
_SCALAR_KEYS = ("base", "objective", "max_length", "max_answer_tokens", "grounding", "lists", "abstains", "head")
_CALIBRATION_KEYS = ("answerable_weights", "correct_weights", "no_answer_threshold", "length_weight")


@dataclass(frozen=True)
class PromptConfig:
    """Overrides for a model's stored configuration. None keeps the stored value, or the architecture's default."""

    template: TemplateSource | None = None
    objective: str | None = None
    max_length: int | None = None
    max_answer_tokens: int | None = None


@dataclass(frozen=True)
class QarrModelConfig:
    base: str
    template: Template
    objective: str
    max_length: int
    max_answer_tokens: int = 64
    grounding: str = "passage"
    lists: bool = False  # Whether the last stage had multi-span answers.
    abstains: bool = False  # Whether it was trained on windows that have no answer.
    head: str = "none"  # The kind of span head that the last stage trained and saved.
    history: tuple[TrainingStage, ...] = ()
    calibration: Calibration | None = None  # Fitted on held-out labels after the last stage.


def write_model_config(config: QarrModelConfig, directory: Path) -> None:
    record = {key: getattr(config, key) for key in _SCALAR_KEYS}
    record |= {"template": config.template.to_record(), "history": [stage.to_record() for stage in config.history]}
    if calibration := config.calibration:
        record["calibration"] = {key: getattr(calibration, key) for key in _CALIBRATION_KEYS}
    write_record(directory / MODEL_CONFIG_FILE, record)


def read_model_config(path: Path) -> QarrModelConfig:
    try:
        return TypeAdapter(QarrModelConfig).validate_python({"history": None} | read_record(path))
    except ValidationError as error:
        details = error.errors()[0]
        raise QarrError(f"{path} is damaged: {'.'.join(map(str, details['loc']))}: {details['msg']}.") from None
