"""Planning a training stage: everything that can be computed, or can fail, before any weights are loaded."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from qarr.datasets.formats.answer_table import CONFIRMED, CORRECTED, SKIPPED_UNCHECKED
from qarr.errors import InvalidParameterError, QarrError
from qarr.examples import REJECTION_PREFIX, DataIssue, Examples
from qarr.models.adapters.encoder import EncoderAdapter
from qarr.models.config import QarrModelConfig
from qarr.models.coverage import UNKNOWN_TEXT, UNKNOWN_TEXT_HINT
from qarr.models.history import create_stage
from qarr.models.loading import ModelLoader
from qarr.progress import format_ids
from qarr.retrieval.negatives import generate_unanswerable_examples
from qarr.training.config import TrainingConfig
from qarr.training.features import TrainingFeature, build_features, build_negative_features, update_model_config
from qarr.training.labels import select_labels

log = logging.getLogger("qarr")

_NEGATIVE_RATIO = 0.25
_SUMMARIZED_REASONS = (CONFIRMED, CORRECTED, SKIPPED_UNCHECKED)  # The loader of an answer table logs their counts.


@dataclass(frozen=True)
class AugmentSources:
    """What an `augment` dataset was built from: its texts' hashes and fingerprints, and its paraphrase generators."""

    hashes: Sequence[str] = ()
    fingerprints: Sequence[str] = ()
    generators: Sequence[str] = ()


@dataclass(frozen=True)
class TrainingPlan:
    config: TrainingConfig
    features: list[TrainingFeature]
    step_count: int
    issues: dict[str, list[str]]  # The ids of repaired and rejected examples, by reason.
    model_config: QarrModelConfig  # Of the trained model.

    @property
    def example_ids(self) -> list[str]:
        return list(dict.fromkeys(feature.example.id for feature in self.features))


def plan_training(
    loader: ModelLoader, examples: Examples, config: TrainingConfig, kind: str, sources: AugmentSources | None = None
) -> TrainingPlan:
    """Build the features of `examples`, and log the examples that were repaired or rejected.

    `kind` is "pretrain", "finetune" or "fewshot". `sources` is given for an `augment` dataset.
    """
    is_encoder = isinstance(loader.adapter, EncoderAdapter)
    if is_encoder and config.head != "none":
        raise InvalidParameterError("head", config.head, "none for an encoder model, which has its own span head")
    if sources:
        examples.notes = ()  # The tail of a rewritten question is often not in the passage, which is not an error.
    selected_examples, rejections = select_labels(examples, is_augmented=sources is not None)
    features, feature_rejections = build_features(loader.prompt_encoder, selected_examples)
    rejections += feature_rejections
    issues = _log_issues(examples, rejections)
    if not features and any(issue.reason == UNKNOWN_TEXT for issue in rejections):
        raise QarrError(f"Cannot train on {examples.name}: {UNKNOWN_TEXT}. {UNKNOWN_TEXT_HINT}")
    if not features:
        raise QarrError(f"{examples.name} has no labelled question to train on.")
    if rejections:
        log.warning("Training on %s of %s examples", f"{len(examples) - len(rejections):,}", f"{len(examples):,}")
    if not all(feature.example.answers for feature in features):
        features += build_negative_features(loader.prompt_encoder, features)
    elif is_encoder:  # Training only on windows that have an answer would stop it from abstaining.
        negatives = generate_unanswerable_examples([item.example for item in features], _NEGATIVE_RATIO, config.seed)
        features += build_negative_features(loader.prompt_encoder, features)
        features += build_features(loader.prompt_encoder, list(negatives))[0]
    step_count = config.compute_step_count(len(features), is_pretraining=kind == "pretrain")
    sources = sources or AugmentSources()
    stage = create_stage(kind, examples.name, step_count, examples, sources.hashes, sources.fingerprints)
    stage = replace(stage, generators=tuple(sources.generators))
    model_config = update_model_config(loader.config, stage, features, config.head)
    if kind != "pretrain" and loader.prompt_config.max_answer_tokens is None:
        max_label_tokens = max(feature.answer_token_count for feature in features)
        model_config = replace(model_config, max_answer_tokens=max(model_config.max_answer_tokens, max_label_tokens))
    return TrainingPlan(config, features, step_count, issues, model_config)


def _log_issues(examples: Examples, rejections: Sequence[DataIssue]) -> dict[str, list[str]]:
    ids_by_reason = defaultdict(list)
    for issue in (*examples.notes, *(DataIssue(issue.id, REJECTION_PREFIX + issue.reason) for issue in rejections)):
        ids_by_reason[issue.reason].append(issue.id)
    for reason, ids in ids_by_reason.items():
        if reason not in _SUMMARIZED_REASONS and ids_by_reason.get(REJECTION_PREFIX + reason) != ids:
            log.warning("%s: %s (%s): %s", examples.name, reason, f"{len(ids):,}", format_ids(ids))
    return dict(ids_by_reason)
