"""Collating windows into padded tensors."""

from collections.abc import Iterator, Sequence

import torch

from qarr.models.adapters.base import ModelAdapter, Tensors
from qarr.models.windows import Window


def pad_sequences(rows: Sequence[Sequence[int]], value: int, *, width: int = 0, side: str = "right") -> torch.Tensor:
    """Pad `rows` with `value` to the longest row's length, or to `width` if that is greater."""
    tensors = [torch.tensor(row, dtype=torch.long) for row in (*rows, [value] * width)]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=value, padding_side=side)[:-1]


def collate_windows(adapter: ModelAdapter, windows: Sequence[Window], device: torch.device, width: int = 0) -> Tensors:
    ids = pad_sequences([window.input_ids for window in windows], adapter.pad_id, width=width)
    mask = build_range_mask([range(len(window)) for window in windows], ids.shape[1]).long()
    extras = adapter.build_extra_inputs([window.passage_positions for window in windows], mask)
    return {name: tensor.to(device) for name, tensor in {"input_ids": ids, "attention_mask": mask, **extras}.items()}


def build_range_mask(ranges: Sequence[range], width: int) -> torch.Tensor:
    """Return a boolean row for each range that is true at its positions."""
    starts, ends = torch.tensor([[positions.start, positions.stop] for positions in ranges]).T[..., None]
    return (starts <= torch.arange(width)) & (torch.arange(width) < ends)


def batch_by_length(windows: Sequence[Window], max_tokens: int, groups: Sequence[int] = ()) -> Iterator[list[int]]:
    """Yield batches of window indexes, longest first. Windows of different `groups` never share a batch."""
    groups = groups or [0] * len(windows)
    batch: list[int] = []
    for index in sorted(range(len(windows)), key=lambda index: (groups[index], -len(windows[index]))):
        if batch and (groups[index] != groups[batch[0]] or (len(batch) + 1) * len(windows[batch[0]]) > max_tokens):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
