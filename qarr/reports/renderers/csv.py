"""Render CSV files, escaping text that a spreadsheet would evaluate as a formula."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, fields
from typing import Any

from qarr.evaluation.prediction_scorer import get_accepted_answers
from qarr.reports.builder import ReportContents
from qarr.reports.paper import PaperEntry
from qarr.reports.sections import get_difference_notes
from qarr.text.sanitization import INVISIBLE_MARKS, sanitize_line

_SCORE_COLUMNS = [f"{score}_{statistic}" for score in ("f1", "exact_match", "tag_f1") for statistic in ("mean", "std")]
_FORMULA_START = re.compile(rf"[\s{INVISIBLE_MARKS}]*[-=+@]")


def render_scores(contents: ReportContents) -> str:
    rows = [
        [
            *(section.name, section.count, section.test_set.metric, row.label, shots, len(set(summary["seeds"]))),
            *map(summary.get, _SCORE_COLUMNS),
            " ".join([*row.caveats, *section.notices, *contents.notices]),
            len(set(summary["second_rounds"])),
        ]
        for section in contents.sections
        for row in section.rows
        for shots, summary in row.summaries.items()
    ]
    header = ["test", "questions", "metric", "run", "shots", "seeds", *_SCORE_COLUMNS, "caveats", "second_rounds"]
    return _render_trials_csv(contents, header, rows)


def render_paper(contents: ReportContents) -> str:
    records = (asdict(entry) | {"caveats": " ".join(entry.caveats)} for entry in contents.paper.entries)
    return _render_csv([field.name for field in fields(PaperEntry)], ([*record.values()] for record in records))


def render_differences(contents: ReportContents) -> str:
    keys = ["run", "baseline", "shots", "difference", "low", "high", "questions"]
    rows = []
    for section in contents.sections:
        caveats = {row.label: row.caveats for row in section.rows}
        for difference in section.differences:
            notes = get_difference_notes(difference, section.count)
            notes += caveats[difference["run"]] + caveats[difference["baseline"]]
            rows.append([section.name, *(difference[key] for key in keys), " ".join(dict.fromkeys(notes))])
    return _render_csv(["test", *keys, "caveats"], rows)


def render_losses(contents: ReportContents) -> str:
    curves: list[tuple[list[Any], Sequence[float], str | None]] = [
        ([model.label, model.kind, None, None], model.result.losses, None) for model in contents.trained_models
    ]
    for row in (row for section in contents.sections for row in section.rows):
        curves += [
            ([row.label, row.kind, trial.shots, trial.seed], trial.losses, row.second_rounds.get(trial.directory))
            for trial in row.trials
        ]
    rows = ([*key, step, loss, name] for key, losses, name in curves for step, loss in enumerate(losses, 1))
    return _render_trials_csv(contents, ["run", "stage", "shots", "seed", "step", "loss", "second_round"], rows)


def render_predictions(contents: ReportContents) -> str:
    header = ["test", "run", "shots", "seed", "id", "type", "question", "expected", "answer", "f1", "second_round"]
    return _render_trials_csv(contents, header, _generate_prediction_rows(contents))


def _generate_prediction_rows(contents: ReportContents) -> Iterator[list[Any]]:
    for section in contents.sections:
        if section.scorer is None:
            continue
        questions = [
            (example.id, question_type, example.question, " | ".join(get_accepted_answers(example)))
            for example, question_type in zip(section.scorer.questions, section.question_types.tolist(), strict=True)
        ]
        for row in section.rows:
            for trial in row.trials:
                scores, key = section.scorer.score_trial(trial), (section.name, row.label, trial.shots, trial.seed)
                second_round = row.second_rounds.get(trial.directory)
                for question, answer, f1 in zip(questions, scores.answers, scores.f1.tolist(), strict=True):
                    if answer is not None:
                        yield [*key, *question, "; ".join(answer), f1, second_round]


def _render_trials_csv(contents: ReportContents, header: list[str], rows: Iterable[Sequence[Any]]) -> str:
    """Render a table whose last column is about second rounds, and is omitted unless a row has several."""
    width = len(header) if any(section.has_repeats for section in contents.sections) else len(header) - 1
    return _render_csv(header[:width], (row[:width] for row in rows))


def _render_csv(header: list[str], rows: Iterable[Sequence[Any]]) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(map(_escape_field, row) for row in rows)
    return buffer.getvalue()


def _escape_field(value: Any) -> Any:
    if isinstance(value, str):
        value = sanitize_line(value, keep_marks=True)
        return f"'{value}" if _FORMULA_START.match(value) else value
    return round(value, 4) if isinstance(value, float) else value
