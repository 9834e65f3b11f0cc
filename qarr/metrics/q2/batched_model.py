"""A transformers model with its tokenizer: loading it, splitting long texts into windows, and batching by length."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from qarr.errors import QarrError
from qarr.models.device import DeviceConfig
from qarr.models.pretrained import is_offline, load_pretrained, load_tokenizer
from qarr.models.registry import ModelSource, resolve_model
from qarr.progress import ProgressLogger

MAX_LENGTH = 512  # Some of these models accept more tokens, but none was trained on more.
_TOKEN_MARGIN = 4  # The edges of a window can be tokenized differently after slicing.
_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 1024, 8192


class BatchedModel:
    """The base of Q²'s generator and NLI model. `token_budget` is the maximum token count of one row's texts."""

    def __init__(self, source: ModelSource, auto_class: Any, option: str, device_config: DeviceConfig) -> None:
        self.name = resolve_model(source)
        is_local = is_offline(self.name)
        dtype = torch.bfloat16 if device_config.precision == "bf16" else torch.float32
        self.model, missing_keys = load_pretrained(auto_class, self.name, dtype, is_local, option)
        if missing_keys:
            raise QarrError(f"{self.name} was not trained for the task of {option}: it lacks {missing_keys[0]}.")
        self.tokenizer = load_tokenizer(self.name, is_local, option)
        self.tokenizer.padding_side = "right"
        self.model.to(device_config.device).eval()
        self._device_config = device_config
        max_positions = getattr(self.model.config, "max_position_embeddings", MAX_LENGTH)
        self._max_length = min(self.tokenizer.model_max_length, max_positions, MAX_LENGTH)
        self.token_budget = self._max_length - self.tokenizer.num_special_tokens_to_add(pair=True) - _TOKEN_MARGIN

    def count_tokens(self, text: str) -> int:
        return len(self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    def split_windows(self, text: str, window_size: int) -> list[str]:
        """Split `text` into windows of at most `window_size` tokens that overlap by a quarter."""
        encoding = self.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        offsets = encoding["offset_mapping"]
        if len(offsets) <= window_size:
            return [text]
        step = window_size - window_size // 4
        return [
            text[offsets[start_index][0] : offsets[min(start_index + window_size, len(offsets)) - 1][1]]
            for start_index in range(0, len(offsets) - window_size + step, step)
        ]

    def map_batches[R](
        self, rows: Sequence[tuple[str, ...]], process_batch: Callable[[Any], list[R]], description: str
    ) -> list[R]:
        """Return one result per row. `process_batch` gets a tokenized batch of rows of similar length."""
        device = self._device_config.device
        lengths = [min(sum(map(self.count_tokens, row)) + _TOKEN_MARGIN, self._max_length) for row in rows]
        batch_tokens = _CPU_BATCH_TOKENS if device.type == "cpu" else _GPU_BATCH_TOKENS
        sorted_indices = sorted(range(len(rows)), key=lambda index: -lengths[index])
        progress = ProgressLogger(sum(lengths))
        progress.record_progress(0)
        results: dict[int, R] = {}
        while (start := len(results)) < len(rows):
            indices = sorted_indices[start : start + max(batch_tokens // lengths[sorted_indices[start]], 1)]
            columns = [list(column) for column in zip(*(rows[index] for index in indices), strict=True)]
            batch = self.tokenizer(
                *columns, padding=True, truncation=True, max_length=self._max_length, return_tensors="pt"
            )
            with torch.inference_mode(), self._device_config.autocast():
                results.update(zip(indices, process_batch(batch.to(device)), strict=True))
            message = f"Q²: {description}, {len(results):,} of {len(rows):,}"
            progress.record_progress(sum(lengths[index] for index in indices), message)
        return [results[index] for index in range(len(rows))]
