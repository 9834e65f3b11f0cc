"""Lay out a report as tables of unescaped text, which each renderer escapes for its format."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain
from statistics import fmean
from typing import Any, Literal

from qarr.evaluation.comparison import format_shots, group_by_shots
from qarr.metrics.scoring import ANSWERABILITY_GROUPS
from qarr.reports.builder import ReportContents, TrainedModel
from qarr.reports.sections import Section, get_difference_notes

type CellStyle = Literal["best", "published", "heading"]  # A heading is the only text in its row.

_LOSS_WINDOW_STEPS = 10


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    text_column_count: int = 1  # The remaining columns are numeric.
    notes: list[str] = field(default_factory=list)
    styles: dict[tuple[int, int], CellStyle] = field(default_factory=dict)  # By row index and column index.

    @property
    def alignments(self) -> list[Literal["left", "right"]]:
        return ["left" if column < self.text_column_count else "right" for column in range(len(self.header))]

    def format_rows[Cell](self, format_cell: Callable[[str, CellStyle | None], Cell]) -> list[list[Cell]]:
        """Return the result of `format_cell` for the text and the style of each cell."""
        return [
            [format_cell(text, self.styles.get((index, column))) for column, text in enumerate(row)]
            for index, row in enumerate(self.rows)
        ]


@dataclass(frozen=True)
class Part:
    """The tables of one test set, or of the trained models."""

    title: str
    tables: list[Table]
    caveats: list[str]
    summaries: list[tuple[str, str]] = field(default_factory=list)  # Each is a title and a paragraph.


def build_parts(contents: ReportContents) -> list[Part]:
    section_parts = [_build_section_part(section) for section in contents.sections]
    return [*section_parts, _build_training_part(contents.trained_models)] if contents.trained_models else section_parts


def _build_section_part(section: Section) -> Part:
    f1_table, *other_tables = (_build_score_table(section, key) for key in section.score_names)
    tables = [f1_table, *_build_difference_tables(section), *other_tables]
    tables += [_build_answerability_table(section), _build_type_table(section)]
    return Part(section.title, [table for table in tables if table.rows], section.caveats)


def _build_training_part(trained_models: list[TrainedModel]) -> Part:
    rows = [
        [
            *(run.label, run.kind, run.result.model, run.result.data, f"{run.result.rows:,}", f"{run.result.steps:,}"),
            f"{fmean(run.result.losses[-_LOSS_WINDOW_STEPS:]):.3f}" if run.result.losses else "",
            f"{run.result.seconds / 60:.1f}",
        ]
        for run in trained_models
    ]
    header = ["Run", "Stage", "Model", "Data", "Rows", "Steps", "Loss", "Minutes"]
    note = f"The loss is the mean of the last {_LOSS_WINDOW_STEPS} steps."
    summaries = [
        (f"Summary of {run.label}", " ".join(run.result.summary)) for run in trained_models if run.result.summary
    ]
    return Part("Training", [Table("Trained models", header, rows, 4, [note])], [], summaries)


def _build_score_table(section: Section, key: str) -> Table:
    summaries = {
        row: {shots: summary for shots, summary in row.summaries.items() if key in summary} for row in section.rows
    }
    shot_counts = sorted(set(chain(*summaries.values())), key=lambda shots: (shots is None, shots))
    count_columns = {"Seeds": "seeds"} if any(shot_counts) else {}
    count_columns |= {"Second rounds": "second_rounds"} if section.has_repeats else {}
    rows = [
        [
            row.label,
            *(_format_summary(by_shots.get(shots), key) for shots in shot_counts),
            *(_format_counts(by_shots, count_key) for count_key in count_columns.values()),
        ]
        for row, by_shots in summaries.items()
        if by_shots
    ]
    header = ["Run", *(format_shots(shots).capitalize() for shots in shot_counts), *count_columns]
    has_std = key == "f1" and any("±" in text for row in rows for text in row[1:])
    note = f"Mean ± standard deviation over seeds{' and second rounds' * section.has_repeats}."
    return Table(section.score_names[key], header, rows, notes=[note] * has_std)


def format_score(mean: float, std: float | None) -> str:
    return f"{mean:.1f}" if std is None else f"{mean:.1f} ± {std:.1f}"


def _format_summary(summary: dict[str, Any] | None, key: str) -> str:
    return "" if summary is None else format_score(summary[f"{key}_mean"], summary[f"{key}_std"])


def _format_counts(summaries: dict[int | None, dict[str, Any]], key: str) -> str:
    """Return the number of distinct `seeds` or `second_rounds` at each shot count, or once if they are all equal."""
    counts = [len(set(summary[key])) for summary in summaries.values() if summary[key]]
    return str(counts[0]) if len(set(counts)) == 1 else ", ".join(map(str, counts))


def _build_difference_tables(section: Section) -> list[Table]:
    """Return one table per baseline."""
    tables = []
    for baseline in dict.fromkeys(difference["baseline"] for difference in section.differences):
        note_numbers: dict[str, int] = {}
        rows = []
        for entry in (difference for difference in section.differences if difference["baseline"] == baseline):
            notes = get_difference_notes(entry, section.count)
            references = sorted(note_numbers.setdefault(note, len(note_numbers) + 1) for note in notes)
            values = f"{entry['difference']:+.1f}", f"{entry['low']:+.1f} to {entry['high']:+.1f}"
            rows.append([entry["run"], format_shots(entry["shots"]), *values, " ".join(map("({})".format, references))])
        header = ["Run", "At", "Difference", "95% interval", "Notes"][: 5 if note_numbers else 4]
        footnotes = [f"A paired bootstrap over {'second rounds, ' * section.has_repeats}seeds and questions."]
        footnotes += [f"({note_number}) {note}" for note, note_number in note_numbers.items()]
        title = f"{section.score_names['f1']} against {baseline}"
        tables.append(Table(title, header, [row[: len(header)] for row in rows], 2, footnotes))
    return tables


def _build_answerability_table(section: Section) -> Table:
    rows, counts = [], dict.fromkeys(ANSWERABILITY_GROUPS, 0.0)
    for row in section.rows:
        for shots, trials in group_by_shots(row.trials).items():
            if groups := section.split_scores(trials):
                values = (f"{groups[name]['f1']:.1f}" if name in groups else "" for name in counts)
                rows.append([row.label, format_shots(shots), *values])
                counts |= {name: max(counts[name], scores["count"]) for name, scores in groups.items()}
    totals = [["Questions", "", *(f"{count:,.0f}" for count in counts.values())]] if rows else []
    header = ["Run", "At", *map(str.capitalize, counts)]
    return Table(f"{section.score_names['f1']} on answerable and unanswerable questions", header, rows + totals, 2)


def _build_type_table(section: Section) -> Table:
    counts = section.type_counts
    rows = []
    for row, trials in section.featured_trials:
        if scores := section.compute_f1_by_type(trials):
            values = (f"{scores[name]:.1f}" if name in scores else "" for name in counts)
            rows.append([row.label, format_shots(trials[0].shots), *values])
    totals = [["Questions", "", *(f"{question_count:,}" for question_count in counts.values())]] if rows else []
    header = ["Run", "At", *(name.capitalize() for name in counts)]
    return Table(f"{section.score_names['f1']} by question type", header, rows + totals, 2)
