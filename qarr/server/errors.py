"""The error of one HTTP request."""

from collections.abc import Mapping
from typing import Any

from qarr.errors import QarrError

_VALIDATION_MESSAGES = {
    "extra_forbidden": "unknown field",
    "string_unicode": "contains an unpaired surrogate",
    "model_type": "must be a JSON object",
    "model_attributes_type": "must be a JSON object",
}


class RequestError(QarrError):
    """An error with its HTTP status. `field` names the invalid request field; `details` are added to the response."""

    def __init__(self, status_code: int, message: str, field: str | None = None, **details: Any) -> None:
        super().__init__(message)
        self.status_code, self.field, self.details = status_code, field, details


def serialize_error(error: BaseException) -> dict[str, Any]:
    if isinstance(error, RequestError):
        return {"error": {"message": str(error), "field": error.field}, **error.details}
    message = str(error) if isinstance(error, QarrError) else "Internal error. The server's log has the traceback."
    return {"error": {"message": message, "field": None}}


def convert_validation_error(details: Mapping[str, Any]) -> RequestError:
    """Convert one of pydantic's errors. The input is not repeated: it may be huge, NaN or a lone surrogate."""
    if details["type"] == "json_invalid":
        cause = f"{details['ctx']['error']} at character {details['loc'][-1]}"
        return RequestError(400, f"The body is not valid JSON: {cause}.", "body")
    location = details["loc"][1:] if details["loc"][:1] in (("body",), ("query",), ("path",)) else details["loc"]
    field = ".".join(str(part)[:100] for part in location) or "body"
    cause = _VALIDATION_MESSAGES.get(details["type"], details["msg"].removeprefix("Value error, "))
    return RequestError(422, f"{field}: {cause}.", field)
