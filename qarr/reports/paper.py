"""The entries of the paper table: each method's F1 on each test set at each shot count, measured or published."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, Literal

from qarr.errors import QarrError
from qarr.reports.published import PublishedRow
from qarr.reports.rows import Row
from qarr.reports.sections import Section, get_difference_notes

log = logging.getLogger("qarr")

type Significance = Literal["higher", "lower", "neither"]

PUBLISHED_CAVEAT = "Copied from the source, not measured here: the test questions and the protocol may differ."


@dataclass(frozen=True)
class PaperEntry:
    """One score of the paper table. The field names are those of the JSON and CSV output."""

    test: str
    method: str
    origin: Literal["measured", "published"]
    shots: int | None
    f1: float
    f1_std: float | None = None
    seeds: int | None = None
    second_rounds: int | None = None
    best: bool = False
    baseline: str | None = None
    significance: Significance | None = None  # None if there is no interval.
    source: str | None = None
    caveats: list[str] = field(default_factory=list)


class PaperComparison:
    """Compares methods across `sections`. Rows with the same label in `labels` are one method."""

    def __init__(
        self,
        sections: Sequence[Section],
        labels: Mapping[Row, str],
        published: Sequence[PublishedRow],
        notices: Sequence[str],
    ) -> None:
        self.sections = _name_sections(sections)
        self.notices = list(notices)
        self._labels = labels
        self._published_entries = list(self._generate_published_entries(published))
        if published and not self._published_entries:
            raise QarrError(f"No published figure is for a test set of this report ({self._list_test_names()}).")

    @cached_property
    def entries(self) -> list[PaperEntry]:
        measured = (entry for test in self.sections for entry in self._generate_measured_entries(test))
        return [*measured, *self._published_entries]

    def _generate_measured_entries(self, test: str) -> Iterator[PaperEntry]:
        section = self.sections[test]
        summaries = {row: row.summaries for row in section.rows}
        baselines = {row: section.get_baseline_row(row) for row in section.rows}
        # The baseline of other rows has no marks, although the other tables compare it with its untrained base.
        reference_rows = [section.baseline] if section.baseline else list(baselines.values())
        for row in section.rows:
            baseline = None if row in reference_rows else baselines[row]
            for shots, summary in summaries[row].items():
                means = [round(other[shots]["f1_mean"], 1) for other in summaries.values() if shots in other]
                differences = _select_differences(section, row, baseline, shots) if baseline else []
                notes = [note for difference in differences for note in get_difference_notes(difference, section.count)]
                yield PaperEntry(
                    test=test,
                    method=self._labels[row],
                    origin="measured",
                    shots=shots,
                    f1=summary["f1_mean"],
                    f1_std=summary["f1_std"],
                    seeds=len(set(summary["seeds"])),
                    second_rounds=len(set(summary["second_rounds"])),
                    best=len(means) > 1 and round(summary["f1_mean"], 1) == max(means),
                    baseline=self._labels[baseline] if baseline else None,
                    significance=_classify_differences(differences),
                    caveats=list(dict.fromkeys([*row.caveats, *notes])),
                )

    def _generate_published_entries(self, rows: Sequence[PublishedRow]) -> Iterator[PaperEntry]:
        for row in rows:
            used_tests: set[str] = set()
            for name, scores in row.scores.items():
                tests = self._find_tests(name)
                if not tests:
                    message = "%s: %r is left out, because it is not a test set of this report (%s)"
                    log.warning(message, row.location, name, self._list_test_names())
                if repeated_tests := used_tests.intersection(tests):
                    raise QarrError(f"{row.location}: f1 names the test set {min(repeated_tests)!r} twice.")
                used_tests.update(tests)
                for test, (shots, f1) in product(tests, scores.items()):
                    yield PaperEntry(
                        test, row.name, "published", shots, f1, source=row.source, caveats=[PUBLISHED_CAVEAT]
                    )

    def _find_tests(self, name: str) -> list[str]:
        return [test for test in self.sections if test.casefold() == name.casefold()]

    def _list_test_names(self) -> str:
        return ", ".join(map(repr, self.sections)) or "none"


def _name_sections(sections: Sequence[Section]) -> dict[str, Section]:
    """Return the sections by a unique name. Test sets that share a name are numbered."""
    name_counts, numbers = Counter(section.name for section in sections), Counter[str]()
    sections_by_name = {}
    for section in sections:
        numbers[section.name] += 1
        suffix = f" ({numbers[section.name]})" if name_counts[section.name] > 1 else ""
        sections_by_name[section.name + suffix] = section
    return sections_by_name


def _select_differences(section: Section, row: Row, baseline: Row, shots: int | None) -> list[dict[str, Any]]:
    """Return the differences of one score. That of an `evaluate` run has one for each shot count of `baseline`."""
    return [
        difference
        for difference in section.differences
        if (difference["run"], difference["baseline"]) == (row.label, baseline.label)
        if shots in (None, difference["shots"])
    ]


def _classify_differences(differences: Sequence[dict[str, Any]]) -> Significance | None:
    if not differences:
        return None
    if all(difference["low"] > 0 for difference in differences):
        return "higher"
    return "lower" if all(difference["high"] < 0 for difference in differences) else "neither"
