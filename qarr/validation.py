"""Validation of parameter values and keywords, shared by the Python API and the CLI."""

import inspect
import math
from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from functools import wraps

from qarr.errors import InvalidParameterError, QarrError


def check_range(parameter: str, value: float | None, minimum: float, maximum: float = math.inf) -> None:
    if value is not None and not (minimum <= value <= maximum and math.isfinite(value)):
        constraint = f"at least {minimum}" if maximum == math.inf else f"between {minimum} and {maximum}"
        raise InvalidParameterError(parameter, value, constraint)


def check_choice(parameter: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise InvalidParameterError(parameter, value, f"one of {', '.join(choices)}")


def check_keywords(keywords: Iterable[str], valid_keywords: Collection[str]) -> None:
    """Raise QarrError for the first of `keywords` that is not in `valid_keywords`, naming the closest match."""
    for keyword in keywords:
        if keyword not in valid_keywords:
            matches = get_close_matches(keyword, list(valid_keywords), n=1)
            valid_list = ", ".join(sorted(valid_keywords))
            hint = f"Did you mean {matches[0]!r}?" if matches else f"Valid keywords: {valid_list}."
            raise QarrError(f"Unknown keyword argument {keyword!r}. {hint}")


def reject_unknown_keywords[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Make `function` raise QarrError, not TypeError, for a keyword that its signature lacks.

    A function with `**kwargs` is returned unchanged: it has to call `check_keywords` itself.
    On a class method, apply this decorator below `@classmethod`.
    """
    parameters = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return function
    valid_keywords = parameters.keys() - {"self", "cls"}

    @wraps(function)
    def call_function(*args: P.args, **kwargs: P.kwargs) -> R:
        check_keywords(kwargs, valid_keywords)
        return function(*args, **kwargs)

    return call_function
