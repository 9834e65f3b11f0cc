"""Keywords of the public commands that are declared once, as the fields of a configuration class."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import fields
from inspect import Parameter, signature
from typing import Any

from qarr.validation import reject_unknown_keywords


def accept_options[F: Callable[..., Any]](*config_classes: Any, exclude: Collection[str] = ()) -> Callable[[F], F]:
    """Replace `**options` in a command's signature with the fields of `config_classes`, except those in `exclude`.

    `help()` and `get_option_types` then list these keywords, and any other keyword raises QarrError.
    """

    def decorate_command(function: Any) -> Any:
        declared = signature(function)
        parameters = {name: value for name, value in declared.parameters.items() if value.kind != value.VAR_KEYWORD}
        for config_class in config_classes:
            for name, parameter in signature(config_class).parameters.items():
                if name not in exclude:
                    annotation = Any if name == "columns" else parameter.annotation  # `parse_columns` validates it.
                    parameters.setdefault(name, parameter.replace(kind=Parameter.KEYWORD_ONLY, annotation=annotation))
        function.__signature__ = declared.replace(parameters=list(parameters.values()))
        return reject_unknown_keywords(function)

    return decorate_command


def get_option_types(function: Callable[..., Any]) -> dict[str, Any]:
    """Return the type annotation of every keyword that `function` accepts."""
    parameters = signature(function).parameters.values()
    return {p.name: p.annotation for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def build_config[T](config_class: type[T], options: Mapping[str, Any]) -> T:
    """Instantiate the dataclass `config_class` from the items of `options` that name its fields."""
    names = {field.name for field in fields(config_class)}  # type: ignore[arg-type]
    return config_class(**{name: value for name, value in options.items() if name in names})
