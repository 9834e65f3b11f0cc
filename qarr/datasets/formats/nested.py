"""Recognising the nested layouts of DROP, SQuAD and Quoref."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from qarr.errors import QarrError


def list_articles(document: dict[Any, Any]) -> list[dict[str, Any]]:
    data = document.get("data")
    return [entry for entry in data if isinstance(entry, dict) and "paragraphs" in entry] if type(data) is list else []


def detect_nested_format(document: dict[Any, Any], source_name: str) -> str | None:
    if any(isinstance(entry, dict) and "qa_pairs" in entry for entry in islice(document.values(), 10)):
        return "drop"
    if not (articles := list_articles(document)):
        return None
    paragraphs = list(_iterate_children(articles, "paragraphs"))
    quoref_markers = [any("url" in article for article in articles), any("context_id" in entry for entry in paragraphs)]
    if all(quoref_markers):
        return "quoref"
    answers = (entry.get("answers") for entry in _iterate_children(paragraphs, "qas"))
    if any(quoref_markers) and any(isinstance(answer_list, list) and len(answer_list) > 1 for answer_list in answers):
        raise QarrError(
            f"{source_name} could be SQuAD, where a question's answers are alternatives, or Quoref, where they make up "
            "one answer. Specify --format squad or --format quoref."
        )
    return "squad"


def _iterate_children(parents: Iterable[dict[str, Any]], key: str) -> Iterator[dict[str, Any]]:
    lists = (parent[key] for parent in parents if isinstance(parent.get(key), list))
    return (child for child in chain.from_iterable(lists) if isinstance(child, dict))


def has_squad_layout(rows: list[dict[str, Any]], *, is_expected: bool = False) -> bool:
    """Return whether `rows` are SQuAD's files, articles or paragraphs. `is_expected` decides the ambiguous case."""
    if any(map(list_articles, rows)) or any("qas" in entry for entry in _iterate_children(rows, "paragraphs")):
        return True
    # MRQA's lines have `qas` too, and may have `is_impossible`, but their answers are strings.
    questions = list(_iterate_children(rows, "qas"))
    if not questions or "qas" not in rows[0]:
        return False
    has_squad_keys = all("is_impossible" in entry and not entry.get("answers") for entry in questions)
    return is_expected or has_squad_keys or any(_iterate_children(questions, "answers"))


def build_squad_document(rows: list[Any]) -> dict[str, Any]:
    """Return the one SQuAD file that has the files, articles or paragraphs `rows`."""
    if isinstance(rows[0], dict) and "qas" in rows[0]:
        return {"data": [{"paragraphs": rows}]}
    article_lists = (row["data"] if isinstance(row, dict) and type(row.get("data")) is list else [row] for row in rows)
    return {"data": list(chain.from_iterable(article_lists))}
