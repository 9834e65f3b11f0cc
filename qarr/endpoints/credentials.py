"""Separate an endpoint's URL from its credentials, and redact them from saved and printed text."""

import logging
import os
import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote, urlsplit, urlunsplit

from qarr.errors import QarrError

API_KEY_VARIABLE = "OPENAI_API_KEY"
REDACTION_MARKER = "[hidden]"

_MIN_FRAGMENT_LENGTH = 12  # A server may echo a secret truncated or partly escaped, so fragments are redacted too.
_SECRET_PARAMETER_PATTERN = re.compile("key|token|secret|pass|auth|sig|code", re.IGNORECASE)
_CLIENT_LOGGERS = ("openai", "httpx", "httpcore")


@dataclass(frozen=True)
class EndpointCredentials:
    """An endpoint's base URL, query parameters and Authorization header."""

    url: str = field(repr=False)  # Without a user, a password or a query.
    query: dict[str, str] = field(repr=False)
    authorization: str | None = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    @property
    def redacted_url(self) -> str:
        """The base URL with secrets redacted, safe to save and print."""
        return self.redact_secrets(self.url)

    def redact_secrets(self, text: str, public_text: str = "") -> str:
        """Redact the secrets in `text`, except those in `public_text`: a placeholder key may occur in a passage."""
        patterns = []
        for secret in self.secrets:
            if len(secret) >= _MIN_FRAGMENT_LENGTH:
                fragments = (
                    secret[offset : offset + _MIN_FRAGMENT_LENGTH]
                    for offset in range(len(secret) - _MIN_FRAGMENT_LENGTH + 1)
                )
                patterns += [
                    re.escape(fragment) for fragment in fragments if fragment in text and fragment not in public_text
                ]
            elif not re.search(word_pattern := rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", public_text):
                patterns.append(word_pattern)
        # Match with a lookahead, because the fragments of one secret overlap.
        char_spans = sorted(match.span(1) for pattern in patterns for match in re.finditer(f"(?=({pattern}))", text))
        output_parts, consumed_offset = [], 0
        for start, end in char_spans:
            if start >= consumed_offset:
                output_parts.append(text[consumed_offset:start] + REDACTION_MARKER)
            consumed_offset = max(consumed_offset, end)
        return "".join(output_parts) + text[consumed_offset:]

    @contextmanager
    def redact_logs(self) -> Iterator[None]:
        """Redact secrets from the HTTP libraries' log records, which contain URLs and headers."""

        def redact_record(record: logging.LogRecord) -> bool:
            record.msg, record.args, record.exc_info = self.redact_secrets(record.getMessage()), (), None
            return True

        logger_names = [name for name in list(logging.root.manager.loggerDict) if name.startswith(_CLIENT_LOGGERS)]
        for name in logger_names:
            logging.getLogger(name).addFilter(redact_record)
        try:
            yield
        finally:
            for name in logger_names:
                logging.getLogger(name).removeFilter(redact_record)


def parse_credentials(endpoint: str) -> EndpointCredentials:
    """Parse the URL `endpoint`. A user and password in it are sent as basic authentication instead of the API key."""
    try:
        parts = urlsplit(endpoint.strip())
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    # An unescaped / or # in a password terminates the host, and the remainder would be parsed as the path.
    if (
        not is_valid
        or "@" in parts.path + parts.query + parts.fragment
        or re.search(r"[^!-~]", parts.netloc + parts.path)
    ):
        raise QarrError(
            "--endpoint should be a URL such as http://localhost:8000/v1, with special characters percent-encoded. "
            "The value is not shown, because it may contain a password."
        )
    key = os.environ.get(API_KEY_VARIABLE, "").strip()
    if re.search(r"[^ -~]", key):
        raise QarrError(f"{API_KEY_VARIABLE} contains a character that is invalid in an HTTP header. Set it again.")
    query = dict(parse_qsl(parts.query, keep_blank_values=True))
    secrets = [
        key,
        *(value for name, value in query.items() if _SECRET_PARAMETER_PATTERN.search(name) or len(value) > 20),
    ]
    authorization = f"Bearer {key}" if key else None
    if parts.username or parts.password:
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        token = b64encode(f"{user}:{password}".encode(errors="replace")).decode()
        authorization = f"Basic {token}"
        secrets += [token, password or user]
    encoded_secrets = dict.fromkeys(
        variant for secret in secrets if secret for variant in (secret, quote(secret, safe=""))
    )
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    url = urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], path, "", ""))
    return EndpointCredentials(url, query, authorization, tuple(encoded_secrets))
