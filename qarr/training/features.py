"""Training features: for each labelled example, a window that contains its answer, and the labels for that window."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from qarr.examples import DataIssue, Example, Span
from qarr.models.adapters.encoder import EncoderAdapter
from qarr.models.config import QarrModelConfig
from qarr.models.coverage import UNKNOWN_TEXT, is_readable
from qarr.models.history import TrainingStage
from qarr.models.targets import TargetEncoder
from qarr.models.tokenization import TokenizedText
from qarr.models.windows import PromptEncoder, Window
from qarr.retrieval.bm25 import compute_bm25

# Free-form data with a larger fraction of unlocated answers, such as DROP's arithmetic, turns grounding off.
_MAX_UNLOCATED_FRACTION = 0.1


@dataclass(frozen=True, slots=True)
class TrainingFeature:
    example: Example
    window: Window
    answer_positions: tuple[int, ...] | None  # Positions in the input. None if a span of the answer is unlocated.
    answer_token_count: int = 0
    target_ids: list[int] = field(default_factory=list)  # The decoder's target, if the model has a decoder.
    # For an encoder model, the first and last position of each accepted answer in the window. Empty for no answer.
    answer_bounds: tuple[tuple[int, int], ...] = ()


def build_features(
    encoder: PromptEncoder, examples: Sequence[Example]
) -> tuple[list[TrainingFeature], list[DataIssue]]:
    """Return a feature for each example that can be trained on, and an issue for each other example."""
    passages = encoder.tokenize_passages(example.context for example in examples)
    add_labels = (
        _add_answer_bounds
        if isinstance(encoder.adapter, EncoderAdapter)
        else partial(_add_target, TargetEncoder(encoder))
    )
    features, rejections = [], []
    for example in examples:
        feature = _build_feature(encoder, example, passages[example.context])
        feature = feature if isinstance(feature, str) else add_labels(feature)
        if isinstance(feature, str):
            rejections.append(DataIssue(example.id, feature))
        else:
            features.append(feature)
    return features, rejections


def build_negative_features(encoder: PromptEncoder, features: Sequence[TrainingFeature]) -> list[TrainingFeature]:
    """Return a "no answer" feature for each passage that has a window without any of its question's answers."""
    target_encoder = None if isinstance(encoder.adapter, EncoderAdapter) else TargetEncoder(encoder)
    negatives = []
    for feature in features:
        windows = encoder.split_windows(feature.window.prompt, feature.window.passage)
        windows = _filter_negative_windows(feature.example, windows)
        if feature.example.answers and windows and feature.answer_positions is not None:
            negative = TrainingFeature(replace(feature.example, answers=()), _find_most_similar(windows), ())
            negatives.append(_add_target(target_encoder, negative) if target_encoder else negative)
    return [negative for negative in negatives if isinstance(negative, TrainingFeature)]


def select_negative_windows(
    features: Sequence[TrainingFeature], examples: Sequence[Example], rankings: Sequence[Sequence[Window]], rank: int
) -> list[TrainingFeature]:
    """Give each "no answer" feature the window of this `rank`, cyclically, among its example's that lack an answer."""
    selected_windows: dict[tuple[str, str], Window] = {}
    for example, ranking in zip(examples, rankings, strict=True):
        if windows := _filter_negative_windows(example, ranking):
            selected_windows[example.id, example.context] = windows[rank % len(windows)]
    return [
        item
        if item.example.answers
        else replace(item, window=selected_windows.get((item.example.id, item.example.context), item.window))
        for item in features
    ]


def _filter_negative_windows(example: Example, windows: Sequence[Window]) -> list[Window]:
    spans = [span for answer in example.answers or () for span in answer.spans]
    return [window for window in windows if not any(_has_span(window, span) for span in spans)]


def _has_span(window: Window, span: Span) -> bool:
    start, end = window.char_span
    return span.text in window.text or max(start, span.start or 0) < min(end, span.end or 0)


def _find_most_similar(windows: list[Window]) -> Window:
    """Return the window that matches its question best, which is the hardest negative."""
    scores = compute_bm25(windows[0].prompt.question, [window.text for window in windows])
    return windows[scores.index(max(scores))]


def _add_answer_bounds(feature: TrainingFeature) -> TrainingFeature | str:
    if feature.answer_positions is None or len(_get_spans(feature.example)) > 1:
        return "an encoder model needs an answer that is one span of its passage"
    window, answers = feature.window, feature.example.answers or ()
    ranges = [_find_tokens(answer.spans[0], window.passage) for answer in answers if len(answer.spans) == 1]
    shift = len(window.prompt.prefix_ids) - window.start_index
    bounds = [
        (indexes[0] + shift, indexes[-1] + shift)
        for indexes in ranges
        if indexes and window.start_index <= indexes.start and indexes.stop <= window.end_index
    ]
    return replace(feature, answer_bounds=tuple(dict.fromkeys(bounds)))


def update_model_config(
    config: QarrModelConfig, stage: TrainingStage, features: Sequence[TrainingFeature], head: str = "none"
) -> QarrModelConfig:
    """Return the configuration after `stage`, whose `features` determine the kind of answer that the model gives."""
    answers = [feature.example.answers[0] for feature in features if feature.example.answers]
    unlocated_count = sum(not answer.is_located for answer in answers)
    return replace(
        config,
        grounding="free" if unlocated_count > _MAX_UNLOCATED_FRACTION * len(answers) else "passage",
        lists=config.template.lists or any(len(answer.spans) > 1 for answer in answers),
        abstains=len(answers) < len(features) or (config.abstains and config.objective in EncoderAdapter.objectives),
        head=head,
        history=(*config.history, stage),
        calibration=None,
    )


def _build_feature(encoder: PromptEncoder, example: Example, passage: TokenizedText) -> TrainingFeature | str:
    """Return the feature, or the reason that there is none."""
    if example.answers is None:
        return "no answer given"
    token_ranges = [_find_tokens(span, passage) for span in _get_spans(example)]
    window = _select_window(encoder, example.question, passage, token_ranges)
    if window is None:
        return "passage too long to read whole, and no window is known to hold the answer"
    if not is_readable(encoder, window):
        return UNKNOWN_TEXT
    shift = len(window.prompt.prefix_ids) - window.start_index
    positions = tuple(sorted({index + shift for indexes in token_ranges for index in indexes}))
    return TrainingFeature(example, window, positions if all(token_ranges) else None, len(positions))


def _add_target(encoder: TargetEncoder, feature: TrainingFeature) -> TrainingFeature | str:
    passage, spans = feature.window.passage, _get_spans(feature.example)
    ids = [] if spans else list(encoder.unanswerable_ids)
    for span in spans:
        ids += encoder.separator_ids if ids else []
        # The passage's own ids make answering a copy task, unless they cover more text than the span.
        indexes = _find_tokens(span, passage)
        if indexes and _normalize_text(passage.get_span(indexes.start, indexes.stop).text) == _normalize_text(
            span.text
        ):
            ids += passage.ids[indexes.start : indexes.stop]
        else:
            ids += encoder.encode_answer(span.text)
    affixes = encoder.get_affixes(feature.window.prompt.question)
    if len(ids) > encoder.get_answer_token_budget(affixes):
        return "answer longer than the model can write"
    return replace(feature, answer_token_count=len(ids), target_ids=affixes.prefix_ids + ids + affixes.suffix_ids)


def _get_spans(example: Example) -> tuple[Span, ...]:
    return example.answers[0].spans if example.answers else ()


def _find_tokens(span: Span, passage: TokenizedText) -> range:
    return range(0) if span.start is None or span.end is None else passage.get_token_range(span.start, span.end)


def _normalize_text(text: str) -> str:
    """Keep letters and digits only, so that punctuation in a span's last token doesn't prevent copying that token."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def _select_window(encoder: PromptEncoder, question: str, passage: TokenizedText, ranges: list[range]) -> Window | None:
    """Return the inference window with `ranges` nearest its center, or else a wider window that contains them all."""
    prompt = encoder.build_prompt(question)
    windows = encoder.split_windows(prompt, passage)
    if len(windows) <= 1:
        return windows[0] if windows else None
    if not ranges:
        return _find_most_similar(windows)
    if not all(ranges):
        return None
    start, end = min(indexes.start for indexes in ranges), max(indexes.stop for indexes in ranges)
    window = max(windows, key=lambda window: min(start - window.start_index, window.end_index - end))
    if window.start_index <= start and end <= window.end_index:
        return window
    size = encoder.get_context_token_budget(prompt)
    start_index = min(max((start + end - size + 1) // 2, 0), len(passage.ids) - size)
    return Window(prompt, passage, start_index, start_index + size) if end - start <= size else None
