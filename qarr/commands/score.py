"""`score`: an official metric, or Q², for which each short answer is first rewritten as a statement."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from qarr import metrics
from qarr.commands.options import accept_options
from qarr.datasets.config import DatasetConfig
from qarr.datasets.formats.prediction_files import PredictedAnswer, read_predictions
from qarr.errors import QarrError
from qarr.evaluation.evaluator import build_evaluation_set, sample_test_examples
from qarr.evaluation.score_runs import ReportedSystem, ScoringTask, read_scores, save_score_run
from qarr.examples import Examples, sample_in_order
from qarr.metrics import Scores, q2
from qarr.metrics.scoring import count_missing_predictions
from qarr.models.registry import ModelSource
from qarr.runs.records import PathLike
from qarr.runs.run import Run
from qarr.validation import check_choice, check_range

log = logging.getLogger("qarr")

METRICS = (*metrics.METRICS, "q2")


@accept_options(DatasetConfig)
def score(
    predictions: str | Path | Mapping[str, PredictedAnswer],
    data: Any,
    *,
    metric: str | None = None,
    limit: int | None = None,
    out: PathLike | None = None,
    name: str | None = None,
    predictions_encoding: str | None = None,
    q2_generator: ModelSource | None = None,
    q2_prompt: str | None = None,
    q2_answerer: ModelSource | None = None,
    q2_nli: ModelSource | None = None,
    q2_parser: str | None = None,
    device: str | None = None,
    precision: str | None = None,
    **dataset_options: Any,
) -> Scores:
    """Score predictions as the data set's official script does, or with Q².

    Args:
        predictions: A predictions file, or a mapping of question id to an answer or a list of its spans.
        data: The gold data: any source that `load_examples` accepts. A source with splits defaults to `dev`.
        metric: squad, squad2, mrqa, drop, quoref, multispanqa or q2. Defaults to the metric of `data`.
        limit: The size of a fixed random sample of the questions, the same as in `evaluate`.
        out: If given, the directory of a run that `report` compares with other runs on the same questions.
        name: The name of that run's row in a report. Defaults to the name of the predictions file.
        predictions_encoding: The text encoding of the predictions file, if not UTF-8.
        q2_generator, q2_prompt, q2_answerer, q2_nli, q2_parser: The fields of `qarr.metrics.q2.Q2Models`.
        device, precision: Where and in which precision Q²'s models run.
        **dataset_options: The fields of `DatasetConfig`: how to read `data`, as in `load_examples`.

    Returns:
        Scores from 0 to 100. A missing prediction scores 0 and is counted in `missing`.

    Raises:
        QarrError: If an input is invalid, `data` has no labels for an official metric, a Q² option is
            set for another metric, or `out` holds other files or another run.
    """
    options = _omit_none(metric=metric, q2_generator=q2_generator, q2_prompt=q2_prompt, q2_answerer=q2_answerer)
    options |= _omit_none(q2_nli=q2_nli, q2_parser=q2_parser, device=device, precision=precision)
    check_score_options(options, name)
    if name is not None and out is None:
        raise QarrError("--name applies only to --out: it names that run's row in a report.")
    predicted = read_predictions(predictions, predictions_encoding)
    examples = DatasetConfig(**dataset_options).load_examples(data, default_split="dev")
    path = None if isinstance(predictions, Mapping) else Path(predictions).expanduser()
    task = ScoringTask(predicted, path, examples, options)
    if out is None:
        return _compute_scores(_apply_limit(task, limit))
    return read_scores(run_scoring_task(task, data, limit, name or (path.name if path else "predictions"), out))


def check_score_options(options: Mapping[str, Any], name: str | None) -> None:
    """Validate the row `name`, and `options`: the given keywords that select the metric and Q²'s models."""
    check_choice("metric", options.get("metric"), METRICS)
    if options.get("metric") != "q2" and (q2_options := [key for key in options if key != "metric"]):
        raise QarrError(f"--{q2_options[0].replace('_', '-')} applies only to --metric q2.")
    if name is not None and options.get("metric") == "q2":
        raise QarrError("--name does not apply to --metric q2, whose runs are not in reports.")
    if name is not None and not name.strip():
        raise QarrError("--name is blank.")


def run_scoring_task(
    task: ScoringTask, source: Any, limit: int | None, name: str | None, output_directory: PathLike | None
) -> Run:
    """Score `task` in a run directory. Reports show it as `name`, unless that is None or the metric is Q²."""
    system, metric = None, task.options.get("metric", task.examples.metric)
    if name is not None and metric != "q2":
        examples = task.examples.copy()
        examples.metric = metric
        system = ReportedSystem(name, build_evaluation_set(examples, limit, source))
    return save_score_run(_apply_limit(task, limit), _compute_scores, system, output_directory)


def _apply_limit(task: ScoringTask, limit: int | None) -> ScoringTask:
    """Keep the questions that `evaluate` selects for `limit`, and drop the predictions for the other questions."""
    if limit is None:
        return task
    check_range("limit", limit, 1)
    if any(example.answers is not None for example in task.examples):
        sample = sample_test_examples(task.examples, limit)
    else:  # Q² needs no labels.
        sample = task.examples.subset(sample_in_order(task.examples, limit, seed=0))
    excluded_ids = {example.id for example in task.examples} | {note.id for note in task.examples.notes}
    excluded_ids -= {example.id for example in sample}
    predictions = {id: answer for id, answer in task.predictions.items() if id not in excluded_ids}
    return replace(task, predictions=predictions, examples=sample)


def _compute_scores(task: ScoringTask) -> Scores:
    options = dict(task.options)
    if (metric := options.pop("metric", None)) != "q2":
        return metrics.score_predictions(task.predictions, task.examples, metric)
    models = {key.removeprefix("q2_"): options.pop(key) for key in task.options if key.startswith("q2_")}
    return _score_q2(task.predictions, task.examples, q2.Q2Models(**models), options)


def _omit_none(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _score_q2(
    predicted: dict[str, list[str]], examples: Examples, models: q2.Q2Models, device_options: dict[str, Any]
) -> Scores:
    """Score with each passage as the knowledge. No gold answer is used, so unlabelled questions are scored too."""
    from qarr.models.device import configure_process  # Deferred, because it imports torch.

    missing_count = count_missing_predictions(predicted, [example.id for example in examples], examples)
    if missing_count == len(examples):
        raise QarrError(f"None of the predictions is for a question of {examples.name}. Check --data and --split.")
    responses, fallback_count = _build_responses(predicted, examples)
    if empty_count := len(examples) - missing_count - len(responses):
        log.warning("%d questions have an empty answer, which scores 0.", empty_count)
    if fallback_count:
        log.warning("%d answers have no statement, so their response is the question and the answer.", fallback_count)
    pairs = [(responses.get(example.id, ""), example.context) for example in examples]
    configure_process()
    scores = q2.score_pairs(pairs, models, **device_options)
    # Hashes the questions, not the responses, so that two systems on one test set have the same signature.
    questions = [(example.id, example.question, example.context) for example in examples]
    return replace(
        scores,
        missing=missing_count,
        signature=q2.format_signature(questions, models, scores.details["precision"]),
        per_question={
            example.id: {**row, "prediction": predicted.get(example.id)}
            for example, row in zip(examples, scores.per_question.values(), strict=True)
        },
        details={**scores.details, "declined": empty_count, "without_statement": fallback_count},
    )


def _build_responses(predicted: dict[str, list[str]], examples: Examples) -> tuple[dict[str, str], int]:
    """Return each non-empty answer as a statement, by id, and the count of answers that could not be rewritten."""
    from qarr.augmenting.rewriting import rewrite_all  # Deferred, because it imports spaCy.

    pairs_by_id = {
        example.id: (example.question, parts)
        for example in examples
        if (parts := [part.strip() for part in predicted.get(example.id, ()) if part.strip()])
    }
    responses, fallback_count = {}, 0
    for (id, (question, parts)), result in zip(pairs_by_id.items(), rewrite_all(pairs_by_id.values()), strict=True):
        fallback_count += result.statement is None
        response = result.statement or f"{question.strip().rstrip('? ')}? {' and '.join(parts)}"
        responses[id] = response if response.endswith((".", "!", "?")) else f"{response}."
    return responses, fallback_count
