"""Send chat completion requests to an OpenAI-compatible endpoint, and classify its errors."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from threading import Lock
from typing import Any

from qarr.endpoints.credentials import API_KEY_VARIABLE, EndpointCredentials
from qarr.errors import QarrError

MAX_RETRIES = 4
_MAX_MESSAGE_LENGTH = 300
# Errors specific to one prompt. Any other stops the run: it is either transient or would recur for every prompt.
_PROMPT_REJECTION_PATTERN = re.compile(
    r"context[ _](length|size|window)|(prompt|input) is too long|max(imum)?[ _]model[ _]len"
    r"|max_tokens must be at least 1|content[ _](filter|policy|management)|invalid_prompt",
    re.IGNORECASE,
)
_UNSUPPORTED_PARAMETER_PATTERN = re.compile(
    r"unsupported|not support|n't support|not (allowed|permitted)|deprecated|unrecognized|only (be|the default)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class ChatResponse:
    text: str
    truncated: bool = False
    rejection: str | None = None  # The server's reason for rejecting the prompt.
    unsupported_parameters: frozenset[str] = frozenset()  # Omitted from the request, because the model refuses them.


def import_openai() -> Any:
    try:
        import openai
    except ImportError:
        raise QarrError(
            "--endpoint needs the openai package. In qarr's source directory, run: pip install '.[openai]'"
        ) from None
    return openai


def build_request_parameters(max_tokens: int, unsupported_parameters: Collection[str]) -> dict[str, int]:
    """Return the decoding parameters of a request. Reasoning models refuse `max_tokens` and `temperature`."""
    parameters = {} if "temperature" in unsupported_parameters else {"temperature": 0}
    limit_key = "max_completion_tokens" if "max_tokens" in unsupported_parameters else "max_tokens"
    return parameters | {limit_key: max_tokens}


@contextmanager
def open_client(
    credentials: EndpointCredentials, model: str, max_tokens: int, unsupported_parameters: Collection[str]
) -> Iterator[Callable[[str], ChatResponse]]:
    """Yield a thread-safe function that sends a prompt to `model` and returns the response.

    Requests omit `unsupported_parameters`, and any further parameter that the server refuses.
    """
    openai = import_openai()
    client = openai.OpenAI(
        base_url=credentials.url,
        api_key="none",  # Required by the client; the Authorization header overrides it.
        default_headers={"Authorization": credentials.authorization} if credentials.authorization else None,
        default_query=credentials.query or None,
        max_retries=MAX_RETRIES,
    )
    create_completion = partial(client.chat.completions.create, model=model)
    known_unsupported, lock = set(unsupported_parameters), Lock()

    def request_response(prompt: str) -> ChatResponse:
        with lock:
            omitted_parameters = frozenset(known_unsupported)
        response = _request_completion(create_completion, credentials, prompt, max_tokens, omitted_parameters)
        with lock:
            known_unsupported.update(response.unsupported_parameters)
        return response

    with credentials.redact_logs(), client:
        yield request_response


def _request_completion(
    create_completion: Callable[..., Any],
    credentials: EndpointCredentials,
    prompt: str,
    max_tokens: int,
    omitted_parameters: frozenset[str],
) -> ChatResponse:
    openai = import_openai()
    messages = [{"role": "user", "content": prompt.encode(errors="replace").decode()}]
    # Raise outside the except blocks: the client's exception may contain credentials and must not be chained.
    while True:
        try:
            parameters = build_request_parameters(max_tokens, omitted_parameters)
            choice = create_completion(messages=messages, **parameters).choices[0]
            if response := _parse_choice(choice, credentials, prompt):
                return replace(response, unsupported_parameters=omitted_parameters)
            failure = "returned message content that is not text."
        except openai.APIStatusError as error:
            if newly_unsupported := _find_unsupported_parameters(error) - omitted_parameters:
                omitted_parameters |= newly_unsupported
                continue
            server_message = _format_server_message(_get_error_message(error), credentials)
            if _is_prompt_rejection(error):
                # No omission is recorded: only an accepted request proves that a parameter caused the error.
                return ChatResponse("", rejection=server_message)
            failure = _describe_status_error(error.status_code, server_message, credentials)
        except openai.APITimeoutError:
            failure = "timed out."
        except openai.APIConnectionError as error:
            failure = f"could not be reached: {credentials.redact_secrets(str(error.__cause__ or error)).rstrip('.')}."
        except (openai.OpenAIError, ValueError, AttributeError, LookupError, TypeError):
            failure = "did not return a chat completion. Most servers' URLs end in /v1."
        raise QarrError(f"{credentials.redacted_url} {failure}")


def _parse_choice(choice: Any, credentials: EndpointCredentials, prompt: str) -> ChatResponse | None:
    """Return the response in `choice`, or None if its content is neither a string nor a list of parts."""
    if choice.finish_reason == "content_filter":
        return ChatResponse("", rejection="finish_reason is content_filter")
    content, refusal = choice.message.content or "", choice.message.refusal
    if isinstance(content, list):
        refusal = refusal or "".join(part["refusal"] for part in content if part["type"] == "refusal")
        content = "".join(part["text"] for part in content if part["type"] == "text")
    if refusal:
        return ChatResponse("", rejection=_format_server_message(refusal, credentials))
    if not isinstance(content, str):
        return None
    return ChatResponse(
        credentials.redact_secrets(content, public_text=prompt), truncated=choice.finish_reason == "length"
    )


def _find_unsupported_parameters(error: Any) -> set[str]:
    description = f"{error.code} {error.param} {_get_error_message(error)}"
    if error.status_code in (400, 422) and _UNSUPPORTED_PARAMETER_PATTERN.search(description):
        return set(re.findall(r"\b(?:max_tokens|temperature)\b", description))
    return set()


def _is_prompt_rejection(error: Any) -> bool:
    if error.status_code == 400:
        return bool(_PROMPT_REJECTION_PATTERN.search(str(error.body or error)))
    return error.status_code in (413, 422)


def _format_server_message(message: str, credentials: EndpointCredentials) -> str:
    return " ".join(credentials.redact_secrets(message).split())[:_MAX_MESSAGE_LENGTH]


def _get_error_message(error: Any) -> str:
    body = error.body
    server_message = (body.get("message") or body.get("detail") or body) if isinstance(body, dict) else body
    return str(server_message or error)


def _describe_status_error(status_code: int, server_message: str, credentials: EndpointCredentials) -> str:
    if status_code == 401:
        # The server's message is omitted, because it often contains the prefix and suffix of the key.
        if credentials.authorization is None:
            return f"requires an API key (401). Set {API_KEY_VARIABLE}."
        source = API_KEY_VARIABLE if credentials.authorization.startswith("Bearer") else "the URL's user and password"
        return f"rejected the credentials (401). Check {source}."
    hints = {
        404: " Check --model and the URL, which for most servers ends in /v1.",
        429: " Try a lower --concurrency.",
    }
    return f"returned status {status_code}: {server_message.rstrip('.')}.{hints.get(status_code, '')}"
