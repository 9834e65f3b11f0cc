"""Prediction files: the official `{id: answer}` object, and the JSON Lines that `qarr answer` prints."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from qarr.datasets import files
from qarr.datasets.builder import ExamplesBuilder
from qarr.documents.files import decode_text, read_bytes
from qarr.errors import QarrError

PredictedAnswer = str | Sequence[str]

_SINGLE_STRING_METRICS = ("squad", "squad2", "mrqa")


def format_official_prediction(texts: Sequence[str], metric: str) -> str | list[str]:
    """Return an answer's parts in the form that the official script of `metric` expects."""
    return ", ".join(texts) if metric in _SINGLE_STRING_METRICS else list(texts)


def write_predictions(path: str | Path, predictions: Mapping[str, PredictedAnswer]) -> None:
    # Escaped to ASCII, because the official scripts open it in the system's own encoding.
    text, path = json.dumps(dict(predictions), indent=1) + "\n", Path(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise QarrError(f"{path} can't be written: {error.strerror or error}.") from None


def read_predictions(source: str | Path | Mapping[str, PredictedAnswer], encoding: str | None) -> dict[str, list[str]]:
    """Return the parts of each predicted answer, by question id."""
    if isinstance(source, Mapping):
        return _parse_mapping(source, ExamplesBuilder("the predictions"))
    if not isinstance(source, str | Path):
        raise QarrError(f"Predictions should be a path or a mapping of id to answer, not a {type(source).__name__}.")
    source_name = str(source)
    text = decode_text(read_bytes(Path(source)), source_name, encoding, "--predictions-encoding")
    records = list(files.iterate_json_records(text, source_name))
    if not records:
        raise QarrError(f"{source_name} is empty.")
    value = records[0][1]
    if len(records) == 1 and isinstance(value, list):
        records = [(f"row {row_number}", row) for row_number, row in enumerate(value, 1)]
    elif len(records) == 1 and isinstance(value, dict) and not ("id" in value and _find_answer_key(value)):
        return _parse_mapping(value, ExamplesBuilder(source_name))
    return _parse_rows(records, ExamplesBuilder(source_name))


def _parse_mapping(predictions: Mapping[Any, Any], builder: ExamplesBuilder) -> dict[str, list[str]]:
    answers_by_id = {}
    for id, answer in predictions.items():
        builder.location = f"id {str(id)[:60]!r}"
        if answer is not None:
            answers_by_id[str(id).strip()] = _parse_answer_parts(answer, builder)
    return answers_by_id


def _parse_rows(records: Sequence[tuple[str, Any]], builder: ExamplesBuilder) -> dict[str, list[str]]:
    answers_by_id: dict[str, list[str]] = {}
    for location, row in records:
        builder.location = location
        id = builder.parse_text(builder.get_field(row, "the prediction", "id"), "id").strip()
        if (key := _find_answer_key(row)) is None:
            raise builder.build_error("answer is missing.")
        parts = [] if row[key] is None else _parse_answer_parts(row[key], builder)
        if answers_by_id.setdefault(id, parts) != parts:
            raise builder.build_error(f"the id {id!r} is repeated with another answer.")
    return answers_by_id


def _find_answer_key(row: Mapping[str, Any]) -> str | None:
    # `answers` contains the parts that `answer` joins for display.
    keys = [key for key in ("answers", "answer", "prediction_text", "prediction") if key in row]
    return min(keys, key=lambda key: row[key] is None, default=None)


def _parse_answer_parts(answer: Any, builder: ExamplesBuilder) -> list[str]:
    parts = answer if isinstance(answer, list | tuple) else [answer]
    if not all(isinstance(part, str) or type(part) in (int, float) for part in parts):
        raise builder.build_error('a prediction should be text or a list of texts, as in {"q1": "Oslo"}.')
    return [str(part) for part in parts]
