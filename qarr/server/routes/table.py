"""The routes of the Table screen: documents by questions, where a label overrides a prediction."""

from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response

from qarr.documents import Document
from qarr.errors import QarrError
from qarr.extraction.rows import build_row, write_table
from qarr.predictions import Prediction
from qarr.server.errors import RequestError, serialize_error
from qarr.server.label_table import Label, Pair
from qarr.server.labels import LabelState
from qarr.server.routes.dependencies import ServiceDependency
from qarr.server.serialization import serialize_answer
from qarr.server.service import Service
from qarr.text.spreadsheet import SCANNED_EVIDENCE

router = APIRouter(prefix="/api/table", include_in_schema=False)

_MEDIA_TYPES = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "jsonl": "application/jsonl",
}

type Cell = Label | Prediction | BaseException


@router.get("")
def get_table(
    service: ServiceDependency,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> Any:
    state, documents = service.store.read_state(), service.catalog.documents
    visible_ids = list(documents)[offset : offset + limit]
    cells = _collect_cells(service, state, visible_ids)
    rows = [
        {
            "document_id": id_,
            "document": documents[id_].name,
            "cells": [_serialize_cell((id_, question), documents[id_], cells) for question in state.questions],
        }
        for id_ in visible_ids
    ]
    return {
        "questions": list(state.questions),
        "rows": rows,
        "offset": offset,
        "document_count": len(documents),
        "completed_count": len(cells),
        "cell_count": len(documents) * len(state.questions),
    }


@router.get("/download")
def download_table(
    service: ServiceDependency,
    format: Literal["csv", "xlsx", "jsonl"] = "csv",
    wide: bool = False,
    partial: bool = False,
) -> Response:
    state, catalog = service.store.read_state(), service.catalog
    cells, cell_count = _collect_cells(service, state, []), len(catalog.documents) * len(state.questions)
    if len(cells) < cell_count and not partial:
        raise RequestError(409, f"{len(cells):,} of the table's {cell_count:,} cells are computed. Retry later.")
    rows = []
    for (document_id, question), cell in cells.items():
        if not isinstance(cell, BaseException):
            document = catalog.documents[document_id]
            row = cell.build_row(document, question) if isinstance(cell, Label) else build_row(document, question, cell)
            rows.append(replace(row, document=catalog.relative_paths[document_id], field=state.questions[question]))
    with TemporaryDirectory() as directory:
        path = Path(directory, f"answers.{format}")
        write_table(rows, path, wide=wide)
        headers = {"Content-Disposition": f'attachment; filename="{path.name}"'}
        return Response(path.read_bytes(), media_type=_MEDIA_TYPES[format], headers=headers)


def _collect_cells(service: Service, state: LabelState, visible_ids: list[str]) -> dict[Pair, Cell]:
    """Return the cells that are known, and have the others computed in the background."""
    model, cells = service.model, dict[Pair, Cell]()
    missing_pairs = []
    for pair in product(service.catalog.documents, state.questions):
        if cell := state.labels.get(pair) or model.get_cell(pair):
            cells[pair] = cell
        else:
            missing_pairs.append(pair)
    first_ids = set(visible_ids)
    model.request_cells(sorted(missing_pairs, key=lambda pair: pair[0] not in first_ids))
    service.scheduler.resume_background_work()
    return cells


def _serialize_cell(pair: Pair, document: Document, cells: dict[Pair, Cell]) -> dict[str, Any] | None:
    if (cell := cells.get(pair)) is None:
        return None
    if isinstance(cell, BaseException):
        return serialize_error(cell)
    if isinstance(cell, Prediction) and not cell.parts and document.scanned_pages:
        return serialize_error(QarrError(SCANNED_EVIDENCE + document.format_scanned_pages()))
    return serialize_answer(pair, document, cell)
