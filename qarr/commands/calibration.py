"""`calibration_data`: fitting a trained model's calibration on held-out labels."""

import logging
from dataclasses import dataclass, replace

from qarr.errors import QarrError
from qarr.evaluation.reliability import MIN_CORRECT_F1
from qarr.examples import Examples
from qarr.inference.calibration import extract_features, fit_calibration
from qarr.inference.queries import Query, build_queries
from qarr.inference.reader import Reader
from qarr.metrics.scoring import score_predictions
from qarr.models.config import QarrModelConfig
from qarr.models.history import create_stage, find_overlap
from qarr.models.windows import PromptEncoder
from qarr.training.labels import select_labels

log = logging.getLogger("qarr")

_STAGE_KIND = "calibration"
_MIN_LABEL_COUNT = 16


@dataclass(frozen=True)
class CalibrationSet:
    examples: Examples
    queries: list[Query]  # One for each example.


def prepare_calibration_set(examples: Examples, prompt_encoder: PromptEncoder) -> CalibrationSet:
    """Select the usable `examples`. The history of `prompt_encoder` must include the stage about to be trained."""
    training_stages = [stage for stage in prompt_encoder.config.history if stage.kind != _STAGE_KIND]
    trained_ids = set(find_overlap(training_stages, examples).questions)
    held_out = {
        example.id: example
        for example in select_labels(examples)[0]
        if example.answers is not None and example.id not in trained_ids
    }
    queries = [query for query in build_queries(prompt_encoder, list(held_out.values())) if query.windows]
    usable = examples.subset(held_out[query.id] for query in queries)
    invalid_count = len(examples) - len(trained_ids) - len(usable)
    summary = (
        f"{len(usable):,} of the {len(examples):,} questions of {examples.name} are usable for calibration "
        f"({len(trained_ids):,} are in the training data, {invalid_count:,} are unreadable or have no valid label)"
    )
    if len(usable) < _MIN_LABEL_COUNT:
        raise QarrError(f"{summary}, and --calibration-data needs at least {_MIN_LABEL_COUNT}.")
    if not any(example.answers for example in usable):
        raise QarrError(f"{examples.name} has no answerable question, and --calibration-data needs some.")
    if len(usable) < len(examples):
        log.warning("%s", summary)
    return CalibrationSet(usable, queries)


def calibrate_reader(reader: Reader, calibration_set: CalibrationSet) -> tuple[QarrModelConfig, int]:
    """Return the model's configuration with a fitted calibration, and the number of questions that it was fitted on."""
    queries = calibration_set.queries
    log.info("Calibrating on %s questions", f"{len(queries):,}")
    features, predictions = [], {}
    for query, ranking in zip(queries, reader.rank_candidates(queries), strict=True):
        if ranking:
            features.append(extract_features(query, ranking[0], can_abstain=reader.can_abstain))
            predictions[query.id] = [part.text for part in ranking[0].candidate.parts]
    examples = calibration_set.examples.subset(item for item in calibration_set.examples if item.id in predictions)
    if not examples:
        log.warning("The model has no candidate for any question of %s, so it is not calibrated", examples.name)
        return reader.config, 0
    scores = score_predictions(predictions, examples).per_question
    is_correct = [scores[example.id]["f1"] >= MIN_CORRECT_F1 for example in examples]
    calibration = fit_calibration(features, [bool(item.answers) for item in examples], is_correct, reader.calibration)
    history = (*reader.config.history, create_stage(_STAGE_KIND, examples.name, 0, examples))
    return replace(reader.config, calibration=calibration, history=history), len(examples)
