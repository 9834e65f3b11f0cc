"""Hashes of a run's inputs. They are stored in manifests and name run directories, so they must never change."""

import hashlib
import json
from collections.abc import Iterable

from qarr.examples import Answer, Example


def hash_values(values: Iterable[object]) -> str:
    """Return 16 hexadecimal digits that identify a sequence of JSON values."""
    digest = hashlib.sha256()
    for value in values:
        digest.update(json.dumps(value, sort_keys=True).encode())
    return digest.hexdigest()[:16]


def hash_examples(examples: Iterable[Example]) -> str:
    return hash_values(
        (example.id, example.question, example.context, _serialize_answers(example.answers), example.references)
        for example in examples
    )


def _serialize_answers(answers: tuple[Answer, ...] | None) -> str:
    return "None" if answers is None else _format_tuple([_serialize_answer(answer) for answer in answers])


def _serialize_answer(answer: Answer) -> str:
    spans = [f"Span(text={span.text!r}, start={span.start!r}, end={span.end!r})" for span in answer.spans]
    return f"Answer(spans={_format_tuple(spans)}, kind={answer.kind!r})"


def _format_tuple(items: list[str]) -> str:
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"
