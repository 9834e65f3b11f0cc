"""The interface of architectures that generate their answers."""

from abc import abstractmethod
from dataclasses import dataclass
from inspect import signature
from typing import Any

import torch

from qarr.models.adapters.base import ModelAdapter, Tensors


@dataclass(frozen=True)
class TargetAffixes:
    """The token ids of a target before and after its answer."""

    prefix_ids: list[int]
    suffix_ids: list[int]
    stop_ids: frozenset[int]  # Any of these ends an answer.


@dataclass
class DecoderState:
    """The inputs of one decoding step. `decoder_mask` masks the left padding of all tokens up to `token_ids`."""

    encoder_states: torch.Tensor
    encoder_mask: torch.Tensor
    token_ids: torch.Tensor
    decoder_mask: torch.Tensor
    cache: Any = None

    @property
    def position_ids(self) -> torch.Tensor:
        return (self.decoder_mask.cumsum(1) - 1).clamp(min=0)[:, -self.token_ids.shape[1] :]


class GenerativeAdapter(ModelAdapter):
    supports_decoder_padding = True  # Whether decoder prompts of different lengths can share a batch.
    is_decoder_only = False

    @property
    @abstractmethod
    def max_target_length(self) -> int: ...

    @abstractmethod
    def build_affixes(self, prefix: list[int], suffix: list[int], objective: str, has_mask: bool) -> TargetAffixes:
        """Return the affixes for a template whose target has the ids `prefix` and `suffix` around the answer."""

    @abstractmethod
    def compute_training_logits(self, model: Any, inputs: Tensors, targets: torch.Tensor) -> tuple[Any, Any]:
        """Return the logits for each token of the padded `targets`, and the last hidden state of each input token."""

    @abstractmethod
    def encode_inputs(self, model: Any, inputs: Tensors) -> torch.Tensor:
        """Return the `encoder_states` for decoding."""

    @abstractmethod
    def get_decoder_prompt(self, input_ids: list[int]) -> list[int]:
        """Return the decoder's input before the target."""

    @abstractmethod
    def compute_next_logits(self, model: Any, state: DecoderState) -> torch.Tensor:
        """Return the logits of the token after `state.token_ids`, and update `state.cache`."""

    def run_sample_pass(self, model: Any, inputs: Tensors, answer_ids: list[int]) -> None:
        self.compute_training_logits(model, inputs, torch.tensor([answer_ids]))


def forward_with_cache(model: Any, state: DecoderState, **inputs: Any) -> torch.Tensor:
    """Compute logits at the last position only, because the output layer is the decoder's largest."""
    cache_name = "cache" if "cache" in signature(model.forward).parameters else "past_key_values"  # LED's is "cache".
    with model.get_output_embeddings().register_forward_pre_hook(lambda _, args: (args[0][:, -1:],)):
        output = model(**inputs, use_cache=True, **{cache_name: state.cache})
    state.cache = output[cache_name]
    return output.logits[:, -1]
