"""Scoring predictions against loaded examples, with a signature that identifies the metric and the data."""

import hashlib
import json
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from math import fsum
from pathlib import Path
from typing import Any

import numpy as np

from qarr.errors import QarrError
from qarr.examples import SKIPPED_NO_ANSWER, Examples
from qarr.metrics.base import Metric, References, get_metric
from qarr.metrics.bootstrap import Array
from qarr.outputs import write_scores_file
from qarr.version import __version__

log = logging.getLogger("qarr")


# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han, which put no spaces between words.
_UNSPACED_SCRIPT = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uff66-\uff9f\U00020000-\U000323af]{2}"
)
_MIN_UNSPACED_FRACTION = 0.01  # English data sets quote an occasional name in these scripts.
ANSWERABILITY_GROUPS = ("answerable", "unanswerable")

type _Gold = tuple[str, References]  # A question's id and its references.


@dataclass(frozen=True)
class Scores:
    """Scores from 0 to 100 over `count` questions, of which `missing` had no prediction."""

    metric: str
    values: dict[str, float]
    count: int
    missing: int
    signature: str
    per_question: dict[str, dict[str, Any]] = field(repr=False)
    details: dict[str, Any] = field(default_factory=dict)  # Such as `answerable`, or Q²'s models.

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `--json` prints."""
        summary = {"count": self.count, "missing": self.missing, "signature": self.signature}
        return {"metric": self.metric, **self.values, **summary, **self.details}

    def write_per_question(self, path: str | Path) -> None:
        """Write one JSON line per question. Raise `QarrError` if `path` is a file that this method did not write."""
        lines = (json.dumps({"id": id, **row}) + "\n" for id, row in self.per_question.items())
        write_scores_file(Path(path), "".join(lines))


def score_predictions(
    predictions: Mapping[str, str | Sequence[str]], examples: Examples, metric_name: str | None = None
) -> Scores:
    """Score `predictions`, by question id, with `metric_name` or `examples.metric`. A missing one scores 0."""
    metric = get_metric(metric_name or examples.metric)
    predicted = {id: [answer] if isinstance(answer, str) else list(answer) for id, answer in predictions.items()}
    golds = _collect_golds(examples, metric)
    missing_count = count_missing_predictions(predicted, [id for id, _ in golds], examples)
    if metric.name == "drop":
        # DROP's script keeps a question with a blank answer in the denominator, where nothing can match it.
        golds += [(note.id, [("",)]) for note in examples.notes if note.reason == SKIPPED_NO_ANSWER]

    statistics = np.array([metric.compute_statistics(predicted.get(id), references) for id, references in golds])
    totals = np.array([fsum(column) for column in statistics.T])  # fsum makes the result independent of the order.
    values = {key: float(value) for key, value in metric.aggregate_statistics(totals).items()}
    columns = metric.aggregate_statistics(statistics)
    columns["f1"] = columns[metric.primary_key]
    per_question = {
        id: {key: float(column[index]) for key, column in columns.items()}
        | {"prediction": predicted.get(id), "references": [list(texts) for texts in references]}
        for index, (id, references) in enumerate(golds)
    }
    signature = f"metric:{metric.name}|{format_data_signature(golds)}"
    groups = score_by_answerability(metric, statistics, np.array([bool(references) for _, references in golds]))
    return Scores(metric.name, values, len(golds), missing_count, signature, per_question, groups)


def score_by_answerability(metric: Metric, statistics: Array, is_answerable: np.ndarray) -> dict[str, dict[str, float]]:
    """Return SQuAD 2.0's HasAns and NoAns scores, or nothing if every question is answerable. Omit an empty group."""
    groups: dict[str, dict[str, float]] = {}
    for name, mask in zip(ANSWERABILITY_GROUPS, (is_answerable, ~is_answerable), strict=True):
        if mask.any() and not is_answerable.all():
            values = metric.aggregate_statistics(np.array([fsum(column) for column in statistics[mask].T]))
            f1, exact_match = float(values[metric.primary_key]), float(values[metric.secondary_key])
            groups[name] = {"count": int(mask.sum()), "f1": f1, "exact_match": exact_match}
    return groups


def _collect_golds(examples: Examples, metric: Metric) -> list[_Gold]:
    """Return the id and references of each labelled example, and warn where `metric` does not suit them."""
    golds: list[_Gold] = [
        (example.id, example.references or [answer.texts for answer in example.answers or ()])
        for example in examples
        if example.answers is not None or example.references
    ]
    if not golds:
        raise QarrError(
            f"{examples.name} has no answers to score against. If it has a column of them, "
            "name it with --columns answer=COLUMN."
        )
    if unlabelled_count := len(examples) - len(golds):
        log.warning("%s has %d unlabelled questions, which are left out of the score.", examples.name, unlabelled_count)
    if not metric.has_null_answer and (null_count := sum(not references for _, references in golds)):
        log.warning("%d unanswerable questions score 0 with %s. --metric squad2 scores them.", null_count, metric.name)
    if metric.is_single_string and any(len(texts) > 1 for _, references in golds for texts in references):
        log.warning("%s compares one string, so each multi-span answer is joined into one.", metric.name)
    unspaced_count = sum(any(map(_UNSPACED_SCRIPT.search, chain(*references))) for _, references in golds)
    if metric.is_word_based and unspaced_count >= _MIN_UNSPACED_FRACTION * len(golds):
        log.warning(
            f"{metric.name} splits at spaces, and {unspaced_count} of {len(golds)} questions have answers in a script "
            "without spaces, so F1 gives them no partial credit. --metric multispanqa measures character overlap."
        )
    if examples.format == "hub-drop":
        log.warning("The Hub's DROP runs a question's accepted answers together, so this is not the official score.")
    if metric.name == "quoref" and examples.format == "squad":
        log.info("Quoref's metric reads all of a question's answers as the spans of one answer.")
        return [(id, [tuple(chain(*references))] if references else []) for id, references in golds]
    return golds


def count_missing_predictions(predictions: Mapping[str, Any], ids: Sequence[str], examples: Examples) -> int:
    """Return the count of `ids` without a prediction. Warn about those, and about ids that `examples` lacks."""
    if missing_ids := [id for id in ids if id not in predictions]:
        message = "%d of %d questions have no prediction and score 0 (first: %s)."
        log.warning(message, len(missing_ids), len(ids), missing_ids[0])
    known_ids = {example.id for example in examples} | {note.id for note in examples.notes}
    if unknown_ids := [id for id in predictions if id not in known_ids]:
        message = "%d predictions are for ids that %s doesn't have (first: %s)."
        log.warning(message, len(unknown_ids), examples.name, unknown_ids[0])
    return len(missing_ids)


def format_data_signature(rows: Sequence[Any]) -> str:
    """Return the end of a signature: a hash of `rows` that ignores their order, their count and qarr's version."""
    digest = hashlib.sha256("\n".join(sorted(map(json.dumps, rows))).encode()).hexdigest()[:12]
    return f"data:{digest}|count:{len(rows)}|qarr:{__version__}"
