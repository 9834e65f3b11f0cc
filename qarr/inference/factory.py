"""Selecting the span predictor for a model and a decoding method."""

from functools import partial
from typing import Any

from qarr.errors import InvalidParameterError
from qarr.inference.calibration import select_calibration
from qarr.inference.config import ENCODER_DECODINGS, GENERATIVE_DECODINGS, InferenceConfig
from qarr.inference.decoding import GreedyDecoder
from qarr.inference.generation import GenerativePredictor
from qarr.inference.head_prediction import HeadPredictor
from qarr.inference.predictor import SpanPredictor
from qarr.inference.span_prediction import EncoderPredictor, compute_window_logits
from qarr.models.adapters.encoder import EncoderAdapter
from qarr.models.device import DeviceConfig
from qarr.models.span_head import SpanHead
from qarr.models.targets import TargetEncoder
from qarr.models.windows import PromptEncoder


def check_decoding(decoding: str | None, prompt_encoder: PromptEncoder, *, has_head: bool) -> None:
    if isinstance(prompt_encoder.adapter, EncoderAdapter):
        choices, kind = list(ENCODER_DECODINGS), "an encoder model"
    else:
        choices = list(GENERATIVE_DECODINGS if has_head else GENERATIVE_DECODINGS[:1])
        kind = f"a generative model {'with' if has_head else 'without'} a span head"
    if decoding not in (None, *choices):
        raise InvalidParameterError("decoding", decoding, f"{' or '.join(choices)} for {kind}")


def create_predictor(
    model: Any, encoder: PromptEncoder, device_config: DeviceConfig, config: InferenceConfig, head: SpanHead | None
) -> SpanPredictor:
    check_decoding(config.decoding, encoder, has_head=head is not None)
    if isinstance(encoder.adapter, EncoderAdapter):
        return EncoderPredictor(
            partial(compute_window_logits, model, encoder.adapter),
            encoder.adapter,
            encoder.config.max_answer_tokens,
            use_argmax=config.decoding == "argmax",
            length_weight=select_calibration(encoder, config.decoding).length_weight,
        )
    decoder = GreedyDecoder(model, TargetEncoder(encoder), device_config)
    generator = GenerativePredictor(decoder, requires_span=(config.grounding or encoder.config.grounding) == "passage")
    if head is None or config.decoding in (None, "generate"):
        return generator
    return HeadPredictor(decoder, head, generator if config.decoding == "rerank" else None)
