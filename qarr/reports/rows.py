"""The rows of a report. Runs that differ only in shots, seeds and the seeds of their second round are merged."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from qarr.evaluation.caveats import format_caveats
from qarr.evaluation.comparison import group_by_shots
from qarr.evaluation.shortfall import SHORTFALL_PREFIX
from qarr.evaluation.summary import summarize_scores
from qarr.reports.lineage import Lineage
from qarr.runs.discovery import StoredRun
from qarr.runs.records import TrialResult

# `data` is the hash of a grid's training samples, so it changes with shots and seeds.
_JOB_SETTINGS = {"shots", "seeds", "data", "keep_models", "zero_shot", "control", "fitted_answer_tokens"}
_NON_METHOD_KEYS = _JOB_SETTINGS | {"test", "test_name", "data_name", "questions", "metric"}


@dataclass(eq=False)
class Row:
    runs: list[StoredRun]
    trials: list[TrialResult]
    label: str = ""
    lineage: Lineage = field(default_factory=lambda: Lineage(""))
    notices: list[str] = field(default_factory=list)
    repeats: list["Row"] = field(default_factory=list)  # One row for each second round, if there are several.

    @property
    def kind(self) -> str:
        return self.runs[0].kind

    @property
    def settings(self) -> dict[str, Any]:
        return get_method_settings(self.runs[0].settings)

    @property
    def is_control(self) -> bool:
        return any(run.is_control for run in self.runs)

    @property
    def is_base(self) -> bool:
        """Whether this row is an untrained checkpoint in its own template."""
        return any(run.result.get("is_base") for run in self.runs)

    @property
    def base_model(self) -> str:
        result = self.runs[0].result
        base = result.get("base")
        return str(base.get("model") if isinstance(base, dict) else result.get("base_model", self.lineage.base))

    @property
    def template_name(self) -> str:
        return str(self.settings.get("template", {}).get("name"))

    @property
    def second_rounds(self) -> dict[Path, str]:
        """The name of each trial's second round, by trial directory. Empty if the model has no second round."""
        rows = (row for row in self.repeats or [self] if row.lineage.second_round)
        return {trial.directory: row.lineage.second_round for row in rows for trial in row.trials}

    @property
    def caveats(self) -> list[str]:
        caveats = self._describe_missing_trials()
        # The stored shortfall is dropped, because a report recomputes it over the merged trials.
        caveats += [caveat for run in self.runs for caveat in run.caveats if not caveat.startswith(SHORTFALL_PREFIX)]
        return list(dict.fromkeys([*caveats, *self._derive_caveats(), *self.notices]))

    @property
    def summaries(self) -> dict[int | None, dict[str, Any]]:
        """The scores at each shot count, in ascending order."""
        groups, second_rounds = group_by_shots(self.trials), self.second_rounds
        return {shots: _summarize_trials(trials, second_rounds) for shots, trials in groups.items()}

    def has_run(self, directory: Path) -> bool:
        return any(run.directory.resolve() == directory.resolve() for run in self.runs)

    def is_nested_in(self, other: "Row", subdirectory: str) -> bool:
        return any(self.has_run(run.directory / subdirectory) for run in other.runs)

    def _describe_missing_trials(self) -> list[str]:
        planned, finished = set(), set()
        for index, row in enumerate(self.repeats or [self]):
            grids = [run.evaluation_settings for run in row.runs]
            planned |= {(index, *key) for grid in grids for key in product(grid.shots, grid.seeds)}
            finished |= planned & {(index, trial.shots, trial.seed) for trial in row.trials}
        if finished == planned:
            return []
        cause = "Incomplete" if all(run.result for run in self.runs) else "Unfinished"
        return [f"{cause}: the scores come from {len(finished)} of {len(planned)} cells."]

    def _derive_caveats(self) -> list[str]:
        """Return the caveats that follow from the trials of an unfinished run, which has not stored its own yet."""
        if all(run.result for run in self.runs):
            return []
        test_set, used_count = self.runs[0].evaluation_settings, self.trials[0].count + self.trials[0].left_out
        counts = {key: max(getattr(trial, key) for trial in self.trials) for key in ("left_out", "shared_passages")}
        return format_caveats(
            self.lineage.base, test_set.test_name, used_count, test_set.question_count, counts, is_upper_bound=True
        )


def _summarize_trials(trials: list[TrialResult], second_rounds: dict[Path, str]) -> dict[str, Any]:
    """Return the scores of one shot count, with their mean and standard deviation over the trials."""
    scores = {
        "f1": [trial.primary_score for trial in trials],
        "exact_match": [trial.secondary_score for trial in trials],
        "tag_f1": [trial.tag_f1 for trial in trials if trial.tag_f1 is not None],
    }
    seeds = [trial.seed for trial in trials if trial.seed is not None]
    names = [second_rounds[trial.directory] for trial in trials if second_rounds]
    return {"shots": trials[0].shots, "seeds": seeds, "second_rounds": names, **summarize_scores(scores)}


def get_method_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that determine a trial's result, excluding its shots, seed and test set."""
    return {key: value for key, value in settings.items() if key not in _NON_METHOD_KEYS and value is not None}


def merge_runs(runs: Iterable[tuple[StoredRun, list[TrialResult]]]) -> list[Row]:
    """Merge the runs of one test set, each paired with its finished trials, into rows."""
    rows: list[Row] = []
    for run, trials in runs:
        if (row := next((row for row in rows if _is_mergeable(run, trials, row)), None)) is None:
            rows.append(Row([run], list(trials)))
            continue
        row.runs.append(run)
        existing_trials = {(trial.shots, trial.seed): trial for trial in row.trials}
        for trial in trials:
            if (existing := existing_trials.get((trial.shots, trial.seed))) is None:
                row.trials.append(trial)
            elif abs(existing.primary_score - trial.primary_score) > 0.05:
                scores = f"{existing.primary_score:.1f} and {trial.primary_score:.1f}"
                row.notices.append(f"{trial.directory.name} was run twice, with F1 {scores}. The first counts.")
    return rows


def merge_repeats(rows: Iterable[Row]) -> list[Row]:
    """Merge the rows that differ only in the seeds of their second round. Rows with different labels stay apart."""
    groups: list[list[Row]] = []
    for row in rows:
        if group := next((group for group in groups if all(_is_repeat(row, other) for other in group)), None):
            group.append(row)
        else:
            groups.append([row])
    return [group[0] if len(group) == 1 else _combine_repeats(group) for group in groups]


def _combine_repeats(repeats: list[Row]) -> Row:
    return Row(
        runs=[run for row in repeats for run in row.runs],
        trials=[trial for row in repeats for trial in row.trials],
        label=max(row.label for row in repeats),  # All the non-empty labels are equal.
        lineage=repeats[0].lineage,
        notices=[notice for row in repeats for notice in row.notices],
        repeats=repeats,
    )


def _is_repeat(row: Row, other: Row) -> bool:
    if len({row.label, other.label} - {""}) > 1 or not row.lineage.is_repeat_of(other.lineage):
        return False
    has_same_settings = row.settings | {"model": None} == other.settings | {"model": None}
    return has_same_settings and all(_has_same_protocol(run, row.trials, other) for run in row.runs)


def _is_mergeable(run: StoredRun, trials: list[TrialResult], row: Row) -> bool:
    return get_method_settings(run.settings) == row.settings and _has_same_protocol(run, trials, row)


def _has_same_protocol(run: StoredRun, trials: list[TrialResult], row: Row) -> bool:
    """Return whether `run` and `row` are of one kind, and were trained and tested on the same questions."""
    if run.kind != row.kind:
        return False
    if run.kind == "evaluate" and trials[0].count != row.trials[0].count:  # Grids' base rows omit different questions.
        return False
    example_ids = {(trial.shots, trial.seed): trial.example_ids for trial in row.trials}
    if any(example_ids.get((trial.shots, trial.seed)) not in (None, trial.example_ids) for trial in trials):
        return False
    return not any(_has_different_data(run, other) for other in row.runs)


def _has_different_data(run: StoredRun, other: StoredRun) -> bool:
    grid, other_grid = run.evaluation_settings, other.evaluation_settings
    is_same_grid = (grid.shots, grid.seeds) == (other_grid.shots, other_grid.seeds)
    protocols = {protocol for item in (run, other) if isinstance(protocol := item.result.get("protocol"), str)}
    return len(protocols) > 1 or (is_same_grid and run.settings.get("data") != other.settings.get("data"))
