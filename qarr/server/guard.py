"""ASGI middleware that checks each request's Host, Origin, token, content type and size."""

import hmac
import ipaddress
import json
import re
from typing import Any

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from qarr.server.errors import RequestError, serialize_error

MAX_BODY_BYTES = 16 * 2**20
_RESPONSE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_PUBLIC_PATH = re.compile(r"/|/health|/static/.*")
_HOST_HEADER = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<name>[^:]+))(?::\d+)?")


class AsciiJSONResponse(JSONResponse):
    """Escapes non-ASCII characters, because UTF-8 cannot encode a lone surrogate, as in an undecodable file name."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode("ascii")


def build_error_response(error: RequestError) -> Response:
    return AsciiJSONResponse(serialize_error(error), error.status_code, _ERROR_HEADERS.get(error.status_code))


def is_loopback(host: str) -> bool:
    """Return whether `host` is localhost or a loopback address. Other names are not resolved, since DNS can change."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class RequestGuard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers, byte_count = Headers(scope=scope), 0

        async def receive_with_limit() -> Message:
            nonlocal byte_count
            _check_body_size(int(headers.get("content-length", 0)))
            message = await receive()
            byte_count += len(message.get("body", b""))
            _check_body_size(byte_count)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        try:
            self._check_request(scope["method"], scope["path"], headers)
        except RequestError as error:
            return await build_error_response(error)(scope, receive, send_with_headers)
        return await self._app(scope, receive_with_limit, send_with_headers)

    def _check_request(self, method: str, path: str, headers: Headers) -> None:
        host, is_public = headers.get("host", "").lower(), _PUBLIC_PATH.fullmatch(path)
        # A site whose name is rebound to 127.0.0.1 sends its own name as the Host. It cannot know a token.
        match = _HOST_HEADER.fullmatch(host)
        if not self._token and not (match and is_loopback(match["ipv6"] or match["name"])):
            raise RequestError(403, f"Host {host!r} is not a loopback address. Other hosts need a token.", "Host")
        if "origin" in headers and headers["origin"].lower() not in (f"http://{host}", f"https://{host}"):
            raise RequestError(403, f"Origin {headers['origin']!r} is not this server's origin.", "Origin")
        # Browsers omit Origin from the GET request of an image or a script.
        if not is_public and headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            raise RequestError(403, "Requests from another site's page are not accepted.", "Sec-Fetch-Site")
        if self._token and not is_public:
            scheme, _, token = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(token.strip().encode(), self._token.encode()):
                message = "The token is missing or incorrect. Send the header 'Authorization: Bearer TOKEN'."
                raise RequestError(401, message, "Authorization")
        if method == "POST" and headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise RequestError(415, "Content-Type must be application/json.", "Content-Type")


def _check_body_size(byte_count: int) -> None:
    if byte_count > MAX_BODY_BYTES:  # FastAPI would turn any other exception class into status 400.
        raise HTTPException(413, f"The body exceeds the limit of {MAX_BODY_BYTES:,} bytes. Send a shorter context.")
