"""Parsing a list or dict that JSON, Python or NumPy printed into a cell."""

import ast
import json
import re
import warnings
from typing import Any

_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_NUMPY_SYNTAX = re.compile(
    rf"(?P<value>{_STRING}|-?\d[\d.]*+)(?P<gap>\s+(?=['\"\d-]))?"  # NumPy separates items with spaces.
    rf"|(?P<call>\b(?:array|list|np\.\w+)(?=\()|,\s*+(?:dtype=(?:\w+|{_STRING})|shape=\([\d, ]*\)))"
    r"|(?<=[\]}])(?P<container_gap>\s+)(?=[\[{]|array)"
)


def looks_like_literal(value: Any) -> bool:
    return isinstance(value, str) and value.strip()[:1] + value.strip()[-1:] in ("[]", "{}")


def parse_literal(value: Any) -> Any:
    """Return the list or dict that the string `value` contains, or `value` itself if it contains none."""
    if not looks_like_literal(value):
        return value
    try:
        return json.loads(value, parse_float=str)
    except (ValueError, RecursionError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(_NUMPY_SYNTAX.sub(_convert_numpy_syntax, value.strip()))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return value


def _convert_numpy_syntax(match: re.Match[str]) -> str:
    return (match["value"] or "") + ("," if match["gap"] or match["container_gap"] else "")


def is_span_list(value: Any) -> bool:
    """Return whether `value` is a nonempty list of objects that each have an offset."""
    keys = {"start", "start_offset", "answer_start"}
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) and keys & v.keys() for v in value)
