"""Lay out the paper table and its notes as unescaped text."""

from collections.abc import Iterable, Sequence

from qarr.evaluation.comparison import format_shots
from qarr.reports.paper import PaperComparison, PaperEntry
from qarr.reports.sections import group_notes
from qarr.reports.tables import CellStyle, Part, Table, format_score

_MARKS = {"higher": "↑", "lower": "↓", "neither": "", None: ""}


def build_paper_part(paper: PaperComparison) -> Part:
    """Test sets are columns, and each shot count is a block of rows. With one test set, shot counts are columns."""
    entries, tests = paper.entries, list(paper.sections)
    sources = list(dict.fromkeys(entry.source for entry in entries if entry.source))
    shot_counts = sorted({entry.shots for entry in entries}, key=lambda shots: (shots is None, shots))
    shot_titles = {shots: format_shots(shots).capitalize() for shots in shot_counts}
    if len(tests) == 1:
        header, blocks = list(shot_titles.values()), {"": [(tests[0], shots) for shots in shot_counts]}
    else:
        header, blocks = tests, {title: [(test, shots) for test in tests] for shots, title in shot_titles.items()}
    methods: dict[tuple[str, str | None], dict[tuple[str, int | None], PaperEntry]] = {}
    for entry in entries:
        methods.setdefault((entry.method, entry.source), {})[entry.test, entry.shots] = entry

    rows: list[list[tuple[str, CellStyle | None]]] = []
    for title, keys in blocks.items():
        if title:
            rows.append([(title, "heading"), *[("", None)] * len(keys)])
        for (name, source), method_entries in methods.items():
            if method_entries.keys() & keys:
                label = f"{name} (published [{sources.index(source) + 1}])" if source else name
                cells = (_build_cell(method_entries.get(key)) for key in keys)
                rows.append([(label, "published" if source else None), *cells])
    styles = {
        (index, column): style for index, row in enumerate(rows) for column, (_, style) in enumerate(row) if style
    }
    notes = [*_describe_scores(paper), *_describe_marks(entries), *_describe_sources(sources)]
    title = f"F1 on {', '.join(tests)}, by method and number of labelled questions"
    table = Table(title, ["Method", *header], [[text for text, _ in row] for row in rows], 1, notes, styles)
    return Part("Paper table", [table], _list_caveats(paper))


def _build_cell(entry: PaperEntry | None) -> tuple[str, CellStyle | None]:
    if entry is None:
        return "", None
    text = format_score(entry.f1, entry.f1_std) + _MARKS[entry.significance]
    return text, "published" if entry.source else "best" if entry.best else None


def _describe_scores(paper: PaperComparison) -> list[str]:
    notes = group_notes(
        {
            test: [f"{section.score_names['f1']} on {section.count:,} questions, {section.test_set.metric} metric."]
            for test, section in paper.sections.items()
        }
    )
    factors = []
    if max(seed_counts := [entry.seeds or 0 for entry in paper.entries]) > 1:
        factors.append(f"{_format_range(seed_counts)} seeds")
    if max(round_counts := [entry.second_rounds or 0 for entry in paper.entries]) > 1:
        factors.append(f"{_format_range(round_counts)} second rounds (if the method has any)")
    if factors:
        notes.append(f"Mean ± standard deviation over {' and '.join(factors)}.")
    if any(entry.best for entry in paper.entries):
        notes.append("Bold: the highest measured mean for a test set and number of shots.")
    return notes


def _format_range(counts: Iterable[int]) -> str:
    lowest, *others = sorted({*counts} - {0})
    return f"{lowest} to {others[-1]}" if others else str(lowest)


def _describe_marks(entries: Sequence[PaperEntry]) -> list[str]:
    compared = [entry for entry in entries if entry.baseline]
    if not any(entry.significance for entry in compared):
        return []
    baselines: dict[str, dict[str, list[str]]] = {}
    for entry in compared:
        baselines.setdefault(entry.test, {})[entry.method] = [f"The baseline is {entry.baseline}."]
    notes = [
        "↑ and ↓: the paired 95% bootstrap interval of the difference from the baseline is above or below zero, "
        "with no correction for multiple comparisons.",
        *group_notes({test: group_notes(by_method) for test, by_method in baselines.items()}),
    ]
    untested = (f"{entry.test}, {format_shots(entry.shots)}" for entry in compared if entry.significance is None)
    if columns := "; ".join(dict.fromkeys(untested)):
        notes.append(f"For lack of comparable predictions, some scores have no interval and no mark: {columns}.")
    return notes


def _describe_sources(sources: Sequence[str]) -> list[str]:
    note = (
        "Published figures, in italics, are copied from their source and were not measured here. "
        "Their test questions and protocol may differ, so they are not ranked or tested."
    )
    references = (f"[{number}] {source.removesuffix('.')}." for number, source in enumerate(sources, 1))
    return [note, *references] if sources else []


def _list_caveats(paper: PaperComparison) -> list[str]:
    caveats_by_test = {}
    for test, section in paper.sections.items():
        caveats_by_method: dict[str, list[str]] = {}
        for entry in paper.entries:
            if entry.test == test and entry.origin == "measured":
                caveats_by_method.setdefault(entry.method, []).extend(entry.caveats)
        caveats_by_test[test] = group_notes(caveats_by_method) + section.notices
    return group_notes(caveats_by_test) + paper.notices
