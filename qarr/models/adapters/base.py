"""The interface between qarr and a model architecture."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch

from qarr.templates import DEFAULT_TEMPLATE

type Tensors = dict[str, torch.Tensor]


class ModelAdapter(ABC):
    """What is needed to load a model and to build its inputs."""

    auto_class: Any  # The transformers class that loads the model.
    objectives: tuple[str, ...]  # The first is the default.
    learning_rate: float
    lora_targets: tuple[str, ...] = ("q_proj", "v_proj")
    window_size = 384  # Passage tokens in each window of a passage that exceeds `max_length`.
    window_overlap = 96  # Enough for an answer and its sentence to be complete in one window.
    max_answer_tokens = 64
    preserves_layout = False  # Whether a template's line breaks reach the model.
    supports_cuda_graphs = True  # Whether tensor shapes alone determine the kernels of a training step.
    supports_int8 = True
    cacheable_layer_count = 0  # The layers of which a lower part can be frozen and its output cached.

    def __init__(self, hf_config: Any, tokenizer: Any) -> None:
        self.hf_config, self.tokenizer = hf_config, tokenizer
        self.pad_id: int = tokenizer.pad_token_id
        self.mask_id: int | None = None
        # The special tokens at the start of an input, at a template's {sep}, and at the end.
        self.start_ids: list[int] = []
        self.separator_ids = self.end_ids = [tokenizer.eos_token_id]

    @property
    @abstractmethod
    def max_length(self) -> int:
        """The maximum number of input tokens."""

    def get_default_template(self, base: str) -> str:
        return DEFAULT_TEMPLATE

    def patch_model(self, model: Any) -> None:  # noqa: B027 (optional hook)
        """Correct the checkpoint's configuration after loading."""

    def build_extra_inputs(self, passage_positions: Sequence[range], attention_mask: torch.Tensor) -> Tensors:
        """Return the architecture's additional input tensors for a batch."""
        return {}

    def prepare_quantization(self, model: Any) -> Any:
        """Return the module to quantize, after replacing layers by faster ones that only support inference."""
        return model

    @abstractmethod
    def run_sample_pass(self, model: Any, inputs: Tensors, answer_ids: list[int]) -> None:
        """Run every linear layer once, so that quantization can observe its inputs."""
