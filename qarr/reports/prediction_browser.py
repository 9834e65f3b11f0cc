"""Build the JSON of the HTML page's prediction browser. Passages and answers are deduplicated."""

import json
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from qarr.errors import QarrError
from qarr.evaluation.comparison import format_shots, group_by_shots
from qarr.evaluation.prediction_scorer import PredictionScorer, get_accepted_answers
from qarr.examples import Span
from qarr.reports.sections import Section
from qarr.runs.records import ANSWERS_FILE, TrialResult, parse_record
from qarr.text.sanitization import sanitize_line, sanitize_text

type _AnswerTable = dict[tuple[Any, ...], int]  # One question's distinct (text, F1, offsets) and their indices.

_sanitize_line = partial(sanitize_line, keep_marks=True)


class _AnswerRecord(BaseModel):
    id: str
    confidence: float | None
    spans: list[Span]


def build_browser_data(section: Section, scorer: PredictionScorer) -> dict[str, Any]:
    """Return the data for page.js. Offsets count code points; a trial's `answers` index each question's, or are -1."""
    answer_tables: list[_AnswerTable] = [{} for _ in scorer.questions]
    trials: list[dict[str, Any]] = []
    trial_indices: dict[Path, int] = {}
    for row in section.rows:
        second_rounds = row.second_rounds
        for trial in chain(*group_by_shots(row.trials).values()):
            name = format_shots(trial.shots) + (f", seed {trial.seed}" if trial.seed is not None else "")
            name += f" ({second_rounds[trial.directory]})" if row.repeats else ""
            trial_indices[trial.directory] = len(trials)
            answers = _index_answers(trial, scorer, answer_tables)
            trials.append({"run": _sanitize_line(row.label), "name": name, **answers})
    passage_indices: dict[str, int] = {}
    questions = [
        {
            "id": _sanitize_line(example.id),
            "text": _sanitize_line(example.question),
            "type": str(question_type),
            "passage": passage_indices.setdefault(example.context, len(passage_indices)),
            "gold": list(map(_sanitize_line, get_accepted_answers(example))),
            "spans": _get_offsets(example.context, [span for answer in example.answers or () for span in answer.spans]),
            "answers": list(table),
        }
        for example, question_type, table in zip(scorer.questions, section.question_types, answer_tables, strict=True)
    ]
    featured_indices = {row: trial_indices[group[0].directory] for row, group in section.featured_trials}
    default_row = next((row for row in section.rows if section.get_baseline_row(row)), section.rows[0])
    baseline = section.get_baseline_row(default_row)
    return {
        "passages": [sanitize_text(text, keep_marks=True) for text in passage_indices],
        "questions": questions,
        "trials": trials,
        "selected": featured_indices[default_row],
        "compared": featured_indices[baseline] if baseline else -1,
    }


def _index_answers(trial: TrialResult, scorer: PredictionScorer, tables: list[_AnswerTable]) -> dict[str, list[int]]:
    scores, records = scorer.score_trial(trial), _read_answers(trial.directory / ANSWERS_FILE)
    answer_indices, percentages = [], []
    for example, texts, f1, table in zip(scorer.questions, scores.answers, scores.f1.tolist(), tables, strict=True):
        record = records.get(example.id)
        offsets = _get_offsets(example.context, record.spans if record else [])
        answer = (_sanitize_line("; ".join(texts or ())), round(f1, 1), offsets)
        answer_indices.append(-1 if texts is None else table.setdefault(answer, len(table)))
        confidence = record.confidence if record else None  # An endpoint run stores -1.
        percentages.append(round(100 * confidence) if confidence is not None and 0 <= confidence <= 1 else -1)
    return {"answers": answer_indices, "confidence": percentages}


def _get_offsets(context: str, spans: list[Span]) -> tuple[tuple[int | None, int | None], ...]:
    aligned_spans = (span for span in spans if span.start is not None and context[span.start : span.end] == span.text)
    return tuple(dict.fromkeys((span.start, span.end) for span in aligned_spans))


def _read_answers(path: Path) -> dict[str, _AnswerRecord]:
    """Return the records of `path` by question id. If it is missing, the page highlights no answer spans."""
    try:
        lines = path.read_bytes().splitlines() if path.is_file() else []
    except OSError as error:
        raise QarrError(f"Could not read {path}: {error.strerror}.") from None
    answers = {}
    for line_number, line in enumerate(lines, 1):
        if line.strip():
            try:
                answer = parse_record(_AnswerRecord, json.loads(line), f"{path}, line {line_number},")
            except ValueError as error:
                raise QarrError(f"{path}, line {line_number}, is not JSON: {error}.") from None
            answers[answer.id] = answer
    return answers
