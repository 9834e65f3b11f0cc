"""Templates, which format a question, a context and an answer as a model's input and target."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from os import PathLike
from string import Formatter
from typing import Any

from qarr.errors import QarrError
from qarr.resources import read_toml

MASK = "<mask>"  # For display only: each model adapter substitutes its own mask token.
DEFAULT_TEMPLATE = "predefined"
# The required and the optional placeholders of each pattern.
_PLACEHOLDERS = {"input": ({"question", "context"}, {"mask", "sep"}), "target": ({"answer"}, {"question"})}


@dataclass(frozen=True)
class Template:
    name: str
    input: str
    target: str
    # The space makes this semicolon's token differ from that of a semicolon inside a span.
    separator: str = " ; "
    unanswerable: str = "no answer"
    lists: bool = False  # The prompt requests a list, so even an untrained model's answer is split at the separator.

    @property
    def has_mask(self) -> bool:
        return "mask" in _list_placeholders(self.input)

    def to_record(self) -> dict[str, Any]:
        """Return the stored form, which `Template(**record)` reads."""
        return {key: getattr(self, key) for key in ("name", "input", "target", "separator", "unanswerable", "lists")}

    def split_input(self, question: str) -> list[tuple[str, str | None]]:
        """Return pairs of literal text and the next placeholder: "mask", "sep", "context", or None at the end."""
        return _split_pattern(self.input, question)

    def split_target(self, question: str) -> tuple[str, str]:
        """Return the target's text before and after the answer."""
        (prefix, _), (suffix, _) = _split_pattern(self.target, question)
        return prefix, suffix

    def render_input(self, question: str, context: str) -> str:
        return self.input.format(question=question, context=context, mask=MASK, sep="\n")

    def render_target(self, question: str, answer: Sequence[str]) -> str:
        return self.target.format(question=question, answer=self.separator.join(answer) or self.unanswerable)


TemplateSource = str | PathLike[str] | Template


def load_template(source: TemplateSource) -> Template:
    """Load a bundled template by name, or a TOML file by path. Raise QarrError if it is missing or invalid."""
    if isinstance(source, Template):
        return source
    path, values = read_toml("template", source)
    try:
        return _parse_template(path.stem, values)
    except ValueError as error:
        raise QarrError(f"{path} is not a valid template: {error}.") from None


def _parse_template(name: str, values: dict[str, Any]) -> Template:
    known_keys = [field.name for field in fields(Template) if field.name != "name"]
    for key, value in values.items():
        if key not in known_keys:
            raise ValueError(f"unknown key {key!r} (known: {', '.join(known_keys)})")
        if key == "lists":
            if not isinstance(value, bool):
                raise ValueError("lists must be true or false")
        elif not isinstance(value, str) or not value.strip():
            raise ValueError(f"{key} must be a nonblank string")
    for key, (required, optional) in _PLACEHOLDERS.items():
        counts = Counter(_list_placeholders(values.get(key, "")))
        if not required <= set(counts) <= required | optional or max(counts.values()) > 1:
            lists = (" and ".join(f"{{{item}}}" for item in sorted(names)) for names in (required, optional))
            raise ValueError("{} must contain {} once, may contain {}, and no other braces".format(key, *lists))
    if _list_placeholders(values["target"])[-1] != "answer":
        raise ValueError("in target, {question} must come before {answer}")
    return Template(name, **values)


def _list_placeholders(pattern: str) -> list[str]:
    parsed = Formatter().parse(pattern)
    return [name + (spec or "") + (conversion or "") for _, name, spec, conversion in parsed if name is not None]


def _split_pattern(pattern: str, question: str) -> list[tuple[str, str | None]]:
    segments: list[tuple[str, str | None]] = []
    text = ""
    for literal, placeholder, _, _ in Formatter().parse(pattern):
        text += literal
        if placeholder == "question":
            text += question
        elif placeholder is not None:
            segments.append((text, placeholder))
            text = ""
    return [*segments, (text, None)]
