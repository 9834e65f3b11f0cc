"""Batched greedy decoding. It replaces `generate`, so no checkpoint's beams, n-gram bans or minimum length apply."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import batched
from typing import Any

import torch

from qarr.inference.constraints import Constraint
from qarr.inference.outputs import DecoderOutput
from qarr.models.adapters.generative import DecoderState
from qarr.models.batching import build_range_mask, collate_windows, pad_sequences
from qarr.models.device import DeviceConfig, has_bf16
from qarr.models.optimization.cpu_kernels import create_bf16_attention
from qarr.models.targets import TargetEncoder
from qarr.models.windows import Window

_TOKENS_PER_THREAD = 768


@dataclass(frozen=True)
class EncodedBatch:
    """Windows with their encoder states."""

    windows: Sequence[Window]
    states: torch.Tensor
    mask: torch.Tensor

    def select_rows(self, rows: list[int]) -> "EncodedBatch":
        return EncodedBatch([self.windows[row] for row in rows], self.states[rows], self.mask[rows])

    @classmethod
    def from_states(cls, windows: Sequence[Window], batch_states: Sequence[torch.Tensor]) -> "EncodedBatch":
        """Concatenate the states of several batches that have different widths."""
        width = max(map(len, windows))
        states = torch.cat([torch.nn.functional.pad(item, (0, 0, 0, width - item.shape[1])) for item in batch_states])
        mask = build_range_mask([range(len(window)) for window in windows], width)
        return cls(windows, states, mask.long().to(states.device))


@dataclass(frozen=True)
class GreedyDecoder:
    model: Any
    target_encoder: TargetEncoder
    device_config: DeviceConfig

    def encode_windows(self, windows: Sequence[Window]) -> EncodedBatch:
        """A CPU encodes a few windows at a time, which needs less padding and fits its caches."""
        adapter, device = self.target_encoder.adapter, self.model.device
        cpu_batch_size = max(_TOKENS_PER_THREAD * torch.get_num_threads() // max(map(len, windows)), 1)
        batches = batched(windows, cpu_batch_size if device.type == "cpu" else len(windows))
        with create_bf16_attention() if self.device_config.precision == "int8" and has_bf16(device) else nullcontext():
            states = [adapter.encode_inputs(self.model, collate_windows(adapter, batch, device)) for batch in batches]
        return EncodedBatch.from_states(windows, states)

    def decode_batch(
        self,
        batch: EncodedBatch,
        constraints: Sequence[Constraint] = (),
        *,
        outputs: Sequence[DecoderOutput] = (),
        max_unfinished: int = 0,
    ) -> list[DecoderOutput]:
        """Decode until at most `max_unfinished` rows remain. Passing their `outputs` to a later call continues them.

        The target's prefix, which repeats the question, takes one forward pass. Finished rows leave the batch.
        """
        adapter, device = self.target_encoder.adapter, self.model.device
        outputs = list(outputs or [DecoderOutput(self.target_encoder, window) for window in batch.windows])
        prompts = [
            adapter.get_decoder_prompt(row.window.input_ids) + row.affixes.prefix_ids + row.ids for row in outputs
        ]
        token_ids = pad_sequences(prompts, adapter.pad_id, side="left").to(device)
        decoder_mask = pad_sequences([[1] * len(prompt) for prompt in prompts], 0, side="left").to(device)
        state, rows = DecoderState(batch.states, batch.mask, token_ids, decoder_mask), list(range(len(outputs)))
        while True:
            logits = adapter.compute_next_logits(self.model, state)
            scores, token_ids = _select_tokens(logits, [constraints[row] for row in rows] if constraints else [])
            for row, token_id, score in zip(rows, token_ids.tolist(), scores.tolist(), strict=True):
                outputs[row].append_token(token_id, score)
            unfinished = [index for index, row in enumerate(rows) if not outputs[row].is_finished]
            if len(unfinished) <= max_unfinished:
                return outputs
            state.token_ids = token_ids[:, None]
            state.decoder_mask = torch.nn.functional.pad(state.decoder_mask, (0, 1), value=1)
            if len(unfinished) < len(rows):
                rows, indexes = [rows[index] for index in unfinished], torch.tensor(unfinished, device=device)
                state.cache.batch_select_indices(indexes)
                state.encoder_states, state.encoder_mask = state.encoder_states[indexes], state.encoder_mask[indexes]
                state.token_ids, state.decoder_mask = state.token_ids[indexes], state.decoder_mask[indexes]


def _select_tokens(logits: torch.Tensor, constraints: Sequence[Constraint]) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the log-probability among all tokens, and the id, of each row's best allowed token."""
    scores = logits.float().log_softmax(-1)
    if not constraints:
        return scores.max(-1)
    options = [constraint.get_allowed_ids() for constraint in constraints]
    width = max(map(len, options))
    allowed_ids = torch.tensor([ids + ids[:1] * (width - len(ids)) for ids in options], device=logits.device)
    best_scores, columns = scores.gather(1, allowed_ids).max(-1)
    token_ids = allowed_ids.gather(1, columns[:, None])[:, 0]
    for constraint, token_id in zip(constraints, token_ids.tolist(), strict=True):
        constraint.accept_token(token_id)
    return best_scores, token_ids
