"""A planned few-shot grid: running its pending trials and assembling the result of its run."""

import logging
import shutil
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from qarr.errors import QarrError, TrainingError
from qarr.evaluation.caveats import build_caveats, describe_reader
from qarr.evaluation.comparison import compute_differences
from qarr.evaluation.evaluator import EvaluationSet, get_inference_settings
from qarr.evaluation.shortfall import describe_shortfall
from qarr.evaluation.summary import average_answerability, summarize_scores
from qarr.experiments.base_model import BaseTrial
from qarr.experiments.executors.serial import TrialExecutor
from qarr.experiments.trial import Trial, TrialConfig, TrialRecord
from qarr.metrics.base import get_metric
from qarr.models.loading import ModelLoader
from qarr.models.registry import compute_model_fingerprint
from qarr.models.settings import get_model_settings
from qarr.progress import ProgressLogger
from qarr.runs.directory import delete_working_files, open_run_directory
from qarr.runs.integrity import find_trial_damage
from qarr.runs.questions import save_questions
from qarr.runs.records import PathLike
from qarr.runs.run import Run
from qarr.storage import (
    CHECKPOINT_FILE,
    CONTROL_DIRECTORY,
    TRIAL_FILE,
    find_disk_full_reason,
    read_record,
    sync_paths,
    write_record,
)
from qarr.version import __version__

log = logging.getLogger("qarr")

_HINT = "To shorten this run, pass --limit, or fewer --shots or --seeds. If interrupted, the same command resumes it."


@dataclass(frozen=True)
class Grid:
    loader: ModelLoader
    trials: list[Trial]  # The zero-shot trial, if there is one, is at index 0.
    config: TrialConfig
    test_set: EvaluationSet
    protocol: str
    settings: dict[str, Any]
    control: "Grid | None" = None
    base: BaseTrial | None = None

    def find_pending_trials(self, directory: Path) -> list[Trial]:
        return [trial for trial in self.trials if find_trial_damage(directory / trial.name, self.settings)]

    def find_base_duplicate(self, directory: Path) -> Path | None:
        """Return the directory of a zero-shot trial with the base trial's model, settings and questions, if any."""
        if self.base is None or self.base.loader is None:
            return None
        expected = (self.base.loader.config, self.base.trial.test_examples)
        for grid, grid_directory in ((self, directory), (self.control, directory / CONTROL_DIRECTORY)):
            if grid and (grid.loader.config, grid.trials[0].test_examples) == expected:
                return grid_directory / grid.trials[0].name
        return None

    def compute_pending_cost(self, directory: Path) -> float:
        """Return the cost of the pending trials, including those of the control grid and the base trial."""
        control_cost = self.control.compute_pending_cost(directory / CONTROL_DIRECTORY) if self.control else 0
        base_cost = self.base.trial.cost if self.base and not self.find_base_duplicate(directory) else 0
        return control_cost + base_cost + sum(trial.cost for trial in self.find_pending_trials(directory))

    def get_scores(self, record: TrialRecord) -> dict[str, Any]:
        """Return the metric's primary and secondary score as `f1` and `exact_match`, and those by answerability."""
        metric = get_metric(self.test_set.examples.metric)
        scores = {"f1": record[metric.primary_key], "exact_match": record[metric.secondary_key]}
        return scores | average_answerability([record])


def run_grid(
    grid: Grid, executor: TrialExecutor, output_directory: PathLike | None, progress: ProgressLogger | None = None
) -> Run:
    """Run the pending trials of `grid`, then its control grid as a nested run, then its base trial."""
    settings = grid.settings | get_model_settings(grid.loader, executor.device_config)
    settings["control"] = grid.control and compute_model_fingerprint(grid.control.loader.name)
    with open_run_directory("fewshot", settings, output_directory, parents={"model": grid.loader.name}) as run:
        if not run.is_complete:
            progress = progress or ProgressLogger(grid.compute_pending_cost(run.path), hint=_HINT)
            save_questions(grid.test_set.examples, run.path)
            _run_pending_trials(grid, executor, run.path, progress)
            result = _build_result(grid, [read_record(run.path / trial.name / TRIAL_FILE) for trial in grid.trials])
            if grid.control:
                control_run = run_grid(grid.control, executor, run.path / CONTROL_DIRECTORY, progress)
                result["control"] = {key: control_run[key] for key in ("model", "results", "zero_shot")}
                result["control"]["differences"] = compute_differences(run.path, control_run)
            if grid.base:
                result["base"], base_caveats = _run_base_trial(grid, grid.base, executor, run.path, progress)
                result["caveats"] = list(dict.fromkeys(result["caveats"] + base_caveats + _compare_with_base(result)))
            run.save_result(result)
    return run.to_run()


def upgrade_result(run: Run) -> Run:
    """Return `run` with the result keys of this release, without changing the files of an earlier one."""
    result = deepcopy(run.result)
    for summary in result["results"] + (result.get("control") or {}).get("results", []):
        if len(summary["f1"]) == 1:
            summary |= {"f1_std": None, "exact_match_std": None}
    if "base" not in result and run.settings.get("zero_shot", True):
        result["caveats"].append(
            f"This grid was run by qarr {run.settings['qarr']}, which did not score the untrained base in its own "
            "template. Run it with another --out to get that row."
        )
    return replace(run, result=result | {"base": result.get("base")})


def _run_pending_trials(grid: Grid, executor: TrialExecutor, directory: Path, progress: ProgressLogger) -> None:
    trials, loader, examples = grid.find_pending_trials(directory), grid.loader, grid.test_set.examples
    log.info(
        "%d of %d trials to run for %s (%s template, %s), each tested on %d questions of %s",
        *(len(trials), len(grid.trials), loader.name, loader.config.template.name, executor.device_config),
        *(len(examples), examples.name),
    )
    for trial, record in executor.run_trials(loader, trials, grid.config, directory, progress) if trials else ():
        _save_trial_record(record, directory / trial.name)
        log.info("%s: F1 %.1f", trial.title, grid.get_scores(record)["f1"])


def _save_trial_record(record: TrialRecord, directory: Path) -> None:
    sync_paths(*directory.rglob("*"))  # The record marks the trial as complete, so its other files are flushed first.
    write_record(directory / TRIAL_FILE, record)
    delete_working_files(directory, CHECKPOINT_FILE)


def _run_base_trial(
    grid: Grid, base: BaseTrial, executor: TrialExecutor, directory: Path, progress: ProgressLogger
) -> tuple[dict[str, Any] | None, list[str]]:
    """Return the base row and its caveats, or None and a caveat if the base model can't be loaded."""
    trial_directory, loader = directory / base.trial.name, base.loader
    caveat = f"The untrained base, {base.model_name}, has no row because it could not be loaded."
    if find_trial_damage(trial_directory, grid.settings):
        if loader is None:
            return None, [f"{caveat} {base.error}"]
        if duplicate := grid.find_base_duplicate(directory):
            shutil.copytree(duplicate, trial_directory, ignore=shutil.ignore_patterns(TRIAL_FILE), dirs_exist_ok=True)
            record = read_record(duplicate / TRIAL_FILE)
        else:
            try:
                [(_, record)] = executor.run_trials(loader, [base.trial], grid.config, directory, progress)
            except QarrError as error:
                if isinstance(error, TrainingError) or find_disk_full_reason(error):
                    raise  # Repeating the command can recover from these.
                return None, [f"{caveat} {error}"]
        # The keys of an `evaluate` run, so that a report merges this row with one.
        settings = get_inference_settings(grid.config.get_zero_shot_inference(loader), loader.config)
        settings |= get_model_settings(loader, executor.device_config) | {"qarr": __version__}
        caveats = build_caveats(loader.config.base, grid.test_set, [record])
        _save_trial_record(record | {"model": loader.name, "caveats": caveats, "settings": settings}, trial_directory)
    record = read_record(trial_directory / TRIAL_FILE)
    row = {"model": record["model"], "template": record["settings"]["template"]["name"]} | grid.get_scores(record)
    return row, describe_reader(grid.loader.config.base, grid.test_set, [record])


def _compare_with_base(result: dict[str, Any]) -> list[str]:
    if not (base := result["base"]):
        return []
    f1_by_shots: dict[int | None, float] = {0: result["zero_shot"]["f1"]} if result["model"] != base["model"] else {}
    f1_by_shots |= {summary["shots"]: summary["f1_mean"] for summary in result["results"]}
    return describe_shortfall(base["model"], base["template"], base["f1"], f1_by_shots)


def _build_result(grid: Grid, records: list[TrialRecord]) -> dict[str, Any]:
    caveats = build_caveats(grid.loader.config.base, grid.test_set, records, grid.loader.config.history)
    for trial in grid.trials:
        if trial.plan and (example_count := len(trial.plan.example_ids)) != trial.shots:
            caveats.append(f"{trial.name} trained on {example_count} examples: its {TRIAL_FILE} says why.")
    return {
        "results": [_summarize_trials(grid, shots, records) for shots in grid.settings["shots"]],
        "zero_shot": next((grid.get_scores(record) for record in records if not record["shots"]), None),
        "base": None,
        "control": None,
        "model": grid.loader.name,
        "test": grid.test_set.examples.name,
        "count": len(grid.test_set.examples),
        "metric": grid.test_set.examples.metric,
        "protocol": grid.protocol,
        "abstention_disabled": any(record.get("abstention_disabled") for record in records),
        "caveats": caveats,
    }


def _summarize_trials(grid: Grid, shots: int, records: list[TrialRecord]) -> dict[str, Any]:
    scores_by_seed = {record["seed"]: grid.get_scores(record) for record in records if record["shots"] == shots}
    values = {key: [scores[key] for scores in scores_by_seed.values()] for key in ("f1", "exact_match")}
    groups = average_answerability(list(scores_by_seed.values()))
    return {"shots": shots, "seeds": list(scores_by_seed)} | summarize_scores(values) | groups
