"""Build a report's contents from stored runs."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from qarr.errors import QarrError
from qarr.evaluation.prediction_scorer import PredictionScorer, load_saved_questions
from qarr.evaluation.shortfall import describe_shortfall
from qarr.examples import Examples
from qarr.reports.labels import build_labels
from qarr.reports.lineage import LineageResolver
from qarr.reports.paper import PaperComparison
from qarr.reports.published import PublishedRow
from qarr.reports.rows import Row, merge_repeats, merge_runs
from qarr.reports.sections import Section
from qarr.runs.discovery import StoredRun
from qarr.runs.migrations import find_matching_questions
from qarr.runs.records import PREDICTIONS_FILE, TRAINING_KINDS, TrainingResult, TrialResult


@dataclass(frozen=True)
class TrainedModel:
    """A finished `pretrain`, `finetune` or `train` run and its display name."""

    label: str
    kind: str
    result: TrainingResult


@dataclass(frozen=True)
class ReportContents:
    """The format-independent contents of a report."""

    sections: list[Section]
    trained_models: list[TrainedModel]
    notices: list[str]
    paper: PaperComparison

    def to_dict(self) -> dict[str, Any]:
        tests = [section.to_dict() for section in self.sections]
        training = [{"name": run.label, "kind": run.kind, **run.result.model_dump()} for run in self.trained_models]
        paper = list(map(asdict, self.paper.entries))
        return {"tests": tests, "paper": paper, "training": training, "notices": self.notices}


def build_contents(
    runs: Sequence[StoredRun],
    datasets: Sequence[Examples],
    names: Mapping[Path, str],
    baseline: str | None,
    published_rows: Sequence[PublishedRow],
) -> ReportContents:
    """Group `runs` by test set, label the rows and select their baselines. `names` is keyed by resolved directory."""
    if unknown_directories := names.keys() - {run.directory.resolve() for run in runs}:
        raise QarrError(f"--name is for {min(unknown_directories)}, which is not a run of this report.")
    trained_models, notices = [], []
    runs_by_test: dict[tuple[str, str], list[tuple[StoredRun, list[TrialResult]]]] = {}
    for run in runs:
        if run.kind in TRAINING_KINDS and run.result:
            label = names.get(run.directory.resolve(), run.name)
            trained_models.append(TrainedModel(label, run.kind, run.training_result))
        elif run.kind not in TRAINING_KINDS and (trials := run.read_trials()):
            test_set = run.evaluation_settings
            runs_by_test.setdefault((test_set.test_hash, test_set.metric), []).append((run, trials))
        else:
            notices.append(f"{run.name} has no result yet, and is left out. Repeat its command to finish it.")
    if not trained_models and not runs_by_test:
        raise QarrError(f"There is nothing to report. {notices[0]}")

    resolver = LineageResolver(runs)
    sections = [_build_section(merge_runs(group), resolver, names) for group in runs_by_test.values()]
    methods = build_labels([section.rows for section in sections])  # Before the rows get their per-section labels.
    paper = PaperComparison(sections, methods, published_rows, notices)
    _attach_scorers(sections, datasets)
    for section in sections:
        for row, label in build_labels([section.rows]).items():
            row.label = label
        _add_base_caveats(section)
    if baseline is not None:
        _set_baseline(sections, baseline, methods)
    if len(sections) > 1:
        notices.append(f"These runs have {len(sections)} different test sets. Scores are compared only within each.")
    return ReportContents(sections, trained_models, notices, paper)


def _build_section(rows: list[Row], resolver: LineageResolver, names: Mapping[Path, str]) -> Section:
    """Resolve the lineages of `rows`, apply `names`, and merge the repeats of each method."""
    for row in rows:
        row.lineage = resolver.resolve_lineage(next((run for run in row.runs if run.result), row.runs[0]))
        row.label = next((name for directory, name in names.items() if row.has_run(directory)), "")
    rows = merge_repeats(rows)
    labels = [row.label for row in rows if row.label]
    if duplicates := [name for name in labels if labels.count(name) > 1]:
        raise QarrError(f"--name assigns {duplicates[0]!r} to two different rows. Row names must be unique.")
    return Section(rows)


def _add_base_caveats(section: Section) -> None:
    """Add a caveat to each row that scores below its untrained base, and a notice for each base without a row."""
    hints: dict[str, str] = {}
    for row in section.rows:
        run, model = row.runs[0], row.base_model
        is_trained = run.result.get("model", model) != model
        if base := section.get_base_row(row):
            scores = {shots: summary["f1_mean"] for shots, summary in row.summaries.items() if shots or is_trained}
            row.notices += describe_shortfall(base.base_model, base.template_name, base.trials[0].primary_score, scores)
        elif row.kind == "evaluate" and is_trained:
            hints[model] = f"Run `qarr evaluate --model {model}` with the same --data and --limit, and report it too."
        elif row.kind == "fewshot" and run.result and "base" not in run.result:
            hints.setdefault(model, "Grids of qarr 0.5.0 and earlier lack it: run one again with another --out.")
    section.notices += [f"No row shows {model} untrained in its own template. {hint}" for model, hint in hints.items()]


def _attach_scorers(sections: Sequence[Section], datasets: Sequence[Examples]) -> None:
    """Give each section a scorer for its test set, which comes from its runs or else from `datasets`."""
    unused_datasets = list(datasets)
    for section in sections:
        questions = load_saved_questions([run for row in section.rows for run in row.runs])
        for examples in datasets:
            if matching_examples := find_matching_questions(examples, section.test_set, section.trials):
                questions = questions or matching_examples
                unused_datasets = [other for other in unused_datasets if other is not examples]
        if questions:
            section.scorer = PredictionScorer(questions)
            for row in section.rows:
                row.notices += _find_score_mismatches(row, section.scorer)
        else:
            section.notices.append(
                f"These runs did not keep their questions. Give {section.name} as --data for differences, "
                "question types and predictions."
            )
    if unused_datasets:
        test_names = ", ".join(section.name for section in sections) or "none"
        name = unused_datasets[0].name
        raise QarrError(f"{name} does not hold the questions that these runs were tested on ({test_names}).")


def _find_score_mismatches(row: Row, scorer: PredictionScorer) -> list[str]:
    return [
        f"{trial.directory.name} recorded F1 {trial.primary_score:.2f}, but its {PREDICTIONS_FILE} scores {f1:.2f}."
        for trial in row.trials
        if abs((f1 := scorer.recompute_score(trial)) - trial.primary_score) > 0.01
    ]


def _set_baseline(sections: Sequence[Section], baseline: str, methods: Mapping[Row, str]) -> None:
    """Give each section the row that `baseline` names, or else its row of the same method."""
    matches = [row for row in methods if row.label == baseline or row.has_run(Path(baseline))]
    baseline_methods = {baseline, *(methods[row] for row in matches)}
    for section in sections:
        candidates = (row for row in section.rows if methods[row] in baseline_methods)
        section.baseline = min(candidates, key=lambda row: row not in matches, default=None)
    if not any(section.baseline for section in sections):
        labels = "; ".join(row.label for section in sections for row in section.rows) or "none"
        raise QarrError(f"--baseline {baseline} is not the directory or the name of a row. The rows are: {labels}.")
