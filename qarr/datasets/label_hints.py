"""Recognising labels that the column names and options do not declare."""

import logging
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from qarr.datasets.formats.columns import ANSWER_FIELDS, Columns, normalize_name
from qarr.examples import DataIssue, Example
from qarr.text.alignment import locate_answer
from qarr.text.boundaries import is_inside_word

log = logging.getLogger("qarr")

_MARKER = re.compile(r"(no|cannot|cant)answer|unanswerable|not(found|stated|given|mentioned|applicable)|na|none|null|")
_MIN_MATCH_FRACTION = 0.5
_OFFSET_TOLERANCE = 1  # For a label that starts with a space, or an offset that counts from 1.
_MIN_MARKER_FRACTION = 0.05
_MIN_UNKNOWN_MARKER_FRACTION = 0.2


def infer_answer_column(rows: Sequence[dict[str, Any]], columns: Columns, source_name: str) -> Columns:
    """Return `columns`, with the answer mapped to an unused column whose text is at `answer_start` in the context.

    If there is no such column, but one whose text is somewhere in the context, suggest it in a warning.
    """
    fields = {field: names[0] for field, names in columns.find_candidates(rows[0] if rows else ()).items()}
    if "context" not in fields or fields.keys() & ANSWER_FIELDS:
        return columns
    offset_fractions, match_fractions = {}, {}
    for name in (name for name in rows[0] if name not in fields.values() and normalize_name(name) not in ("", "title")):
        cells = [(text, row) for row in rows if (text := str(row.get(name) or "").strip())]
        offset_count = match_count = 0
        for text, row in cells:
            start = _parse_start(row.get(fields["answer_start"])) if "answer_start" in fields else None
            span = locate_answer(text, context := str(row.get(fields["context"])), start, whole_words=True)
            is_located = span.end is not None and not is_inside_word(context, span.end)
            offset_count += is_located and start is not None and abs((span.start or 0) - start) <= _OFFSET_TOLERANCE
            match_count += is_located and len(text) > 2
        offset_fractions[name], match_fractions[name] = (n / max(len(cells), 1) for n in (offset_count, match_count))
    if max(offset_fractions.values(), default=0) >= _MIN_MATCH_FRACTION:
        name = max(offset_fractions, key=offset_fractions.__getitem__)
        log.info("Reading the column %s of %s as the answer: it is the text at answer_start.", name, source_name)
        return replace(columns, mapping={**columns.mapping, "answer": name})
    if max(match_fractions.values(), default=0) >= _MIN_MATCH_FRACTION:
        name = max(match_fractions, key=match_fractions.__getitem__)
        log.warning("%s has no answer column. To name one, give --columns answer=%s.", source_name, name)
    return columns


def _parse_start(value: Any) -> int | None:
    try:
        return int(float(value))
    except (TypeError, ValueError, OverflowError):
        return None


def find_marker_issues(examples: Sequence[Example]) -> list[DataIssue]:
    """Return a note for each question whose answer is probably a marker for "no answer", such as NOANSWER."""
    labelled = [example for example in examples if example.answers and example.answers[0].kind == "span"]
    issues = []
    for texts, count in Counter(example.answers[0].texts for example in labelled if example.answers).most_common(3):
        if len(texts) != 1 or count < max(2, _MIN_MARKER_FRACTION * len(labelled)):
            continue
        matches = [example for example in labelled if example.answers and example.answers[0].texts == texts]
        # Some data sets append their marker to every passage, so that it is a span.
        is_outside_text = all(
            texts[0] not in e.context.strip().removesuffix(texts[0]).removeprefix(texts[0]) for e in matches
        )
        is_frequent = count >= max(3, _MIN_UNKNOWN_MARKER_FRACTION * len(labelled))
        is_yes_or_no = normalize_name(texts[0]) in ("yes", "no", "true", "false")
        if _MARKER.fullmatch(normalize_name(texts[0])) or (is_frequent and is_outside_text and not is_yes_or_no):
            reason = (
                f"{texts[0]} is the answer to {count:,} of {len(examples):,} questions; "
                f'if it means "no answer", give --no-answer-text {shlex.quote(texts[0])}'
            )
            issues += [DataIssue(example.id, reason) for example in matches]
    return issues
