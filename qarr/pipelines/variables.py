"""Pipeline variables: overriding their defaults and substituting them for `${name}`."""

import re
import tomllib
from collections.abc import Mapping
from typing import Any

from qarr.errors import QarrError

BLANK = ""  # TOML has no null, so a blank option or sweep value is omitted.
_PLACEHOLDER = re.compile(r"\$\{([^{}]*)\}")


def apply_overrides(variables: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return `variables` with `overrides` applied. A string override is parsed as the type of the default."""
    variables = normalize_keys(variables)
    for name, value in normalize_keys(overrides).items():
        if name not in variables:
            raise QarrError(f"there is no variable {name} to set. It has {', '.join(variables) or 'none'}.")
        variables[name] = _parse_override(value, variables[name]) if isinstance(value, str) else value
    return variables


def _parse_override(text: str, default: Any) -> Any:
    if isinstance(default, list) and not text.lstrip().startswith("["):
        item_default = default[0] if default else BLANK
        return [_parse_override(item.strip(), item_default) for item in text.split(",") if item.strip()]
    if isinstance(default, str) and default != BLANK:
        return text
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text  # Option validation rejects it if a number is required.
    return value if isinstance(value, int | float | list | dict | str) else text  # A path may parse as a TOML date.


def substitute_variables(value: Any, scope: Mapping[str, Any]) -> Any:
    """Replace each `${name}` in `value`. A string that is exactly one placeholder takes the variable's type."""

    def resolve_placeholder(match: re.Match[str]) -> Any:
        name = match[1].strip().replace("-", "_")
        if name not in scope:
            raise QarrError(f"{match[0]} is neither a variable nor swept. In scope: {', '.join(scope) or 'none'}.")
        return scope[name]

    if isinstance(value, list):
        return [substitute_variables(item, scope) for item in value]
    if isinstance(value, dict):
        return {key: substitute_variables(item, scope) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    if full_match := _PLACEHOLDER.fullmatch(value):
        return resolve_placeholder(full_match)
    return _PLACEHOLDER.sub(lambda match: str(resolve_placeholder(match)), value)


def normalize_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """Replace hyphens in keys with underscores, so that keys may be spelled as CLI options."""
    result: dict[str, Any] = {}
    for key, value in table.items():
        if key.replace("-", "_") in result:
            raise QarrError(f"{key} is set twice, in two spellings.")
        result[key.replace("-", "_")] = value
    return result
