"""The JSON form that the page's routes share for a prediction and a label."""

from typing import Any

from qarr.documents import Document
from qarr.predictions import Candidate, Prediction
from qarr.server.label_table import Label

_SNIPPET_CHARACTERS = 160


def serialize_pair(pair: tuple[str | None, str], document: Document) -> dict[str, Any]:
    return {"document_id": pair[0], "document": document.name or None, "question": pair[1]}


def serialize_answer(
    pair: tuple[str | None, str], document: Document, item: Prediction | Candidate | Label
) -> dict[str, Any]:
    """The offsets of an answer with several parts are those of the first."""
    start, end = (item.spans[0].start, item.spans[0].end) if item.spans else (None, None)
    location: dict[str, Any] = {"start": None, "end": None, "page": None, "before": "", "after": ""}
    if start is not None and end is not None:
        location = {
            "start": start,
            "end": end,
            "page": document.get_page(start),
            "before": document.text[max(start - _SNIPPET_CHARACTERS, 0) : start],
            "after": document.text[end : end + _SNIPPET_CHARACTERS],
        }
    confidence, version = (None, item.version) if isinstance(item, Label) else (item.confidence, None)
    content = {"answer": item.answer, "confidence": confidence, "version": version}
    return serialize_pair(pair, document) | content | location
