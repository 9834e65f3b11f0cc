"""The ASGI application: routes, static files, error responses and the request guard."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from qarr.errors import QarrError
from qarr.server.errors import RequestError, convert_validation_error, serialize_error
from qarr.server.guard import AsciiJSONResponse, RequestGuard, build_error_response
from qarr.server.routes import answering, labelling, status, table, training
from qarr.server.schemas import ERROR_RESPONSES
from qarr.server.service import Service
from qarr.version import __version__

_STATIC_DIRECTORY = Path(__file__).parent / "static"


def create_app(service: Service, token: str | None = None) -> ASGIApp:
    # FastAPI's documentation pages load scripts from another site.
    app = FastAPI(
        title="qarr",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        responses=ERROR_RESPONSES,
        default_response_class=AsciiJSONResponse,
    )
    app.state.service = service
    for module in (answering, status, labelling, training, table):
        app.include_router(module.router)
    app.add_api_route("/", _get_page, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=_STATIC_DIRECTORY, check_dir=False))
    for error_class in (QarrError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(error_class, _handle_error)
    return RequestGuard(app, token)


async def _get_page() -> Response:
    return FileResponse(_STATIC_DIRECTORY / "index.html")


async def _handle_error(request: Request, error: Any) -> Response:
    if isinstance(error, RequestValidationError):
        error = convert_validation_error(error.errors()[0])
    elif isinstance(error, HTTPException):
        if error.status_code in (404, 405):
            message = f"There is no route {request.method} {request.url.path[:100]}. GET /openapi.json lists them."
            return AsciiJSONResponse(serialize_error(QarrError(message)), error.status_code, error.headers)
        error = RequestError(error.status_code, error.detail, "body")
    if isinstance(error, RequestError):
        return build_error_response(error)
    return AsciiJSONResponse(serialize_error(error), 500)
