"""Faster CPU implementations of three torch functions.

torch's dropout generates random numbers serially. Its attention gains nothing from bf16, and uses fp32 with dropout.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_RANDOM_LEVELS = 2**16
_VECTOR_WIDTH = 32  # bf16 values in a register. Softmax processes a row's remainder serially.


class FunctionOverrides(TorchFunctionMode):
    """A context in which calls of the given torch functions are redirected."""

    def __init__(self, replacements: dict[Callable[..., Any], Callable[..., Any]]) -> None:
        super().__init__()
        self._replacements = replacements

    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._replacements.get(function, function)(*args, **kwargs or {})


def create_training_kernels() -> FunctionOverrides:
    """The result caches a bf16 copy of each frozen matrix, so it is valid for one training stage."""
    return FunctionOverrides(
        {
            functional.dropout: apply_dropout,
            functional.scaled_dot_product_attention: _compute_training_attention,
            functional.linear: partial(_apply_linear, cache(torch.Tensor.bfloat16)),
        }
    )


def create_bf16_attention() -> FunctionOverrides:
    return FunctionOverrides(
        {functional.scaled_dot_product_attention: partial(compute_attention, dtype=torch.bfloat16)}
    )


def apply_dropout(states: torch.Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> torch.Tensor:
    if not (training and 0 < p < 1):
        return functional.dropout(states, p, training)
    # bf16 rounds the scale, so the keep probability is derived from it, which preserves the mean.
    scale = torch.tensor(1 / (1 - p), dtype=states.dtype)
    count, seed = states.numel(), int(torch.randint(2**62, ()))
    random_values = np.random.SFC64(seed).random_raw(-(-count // 4)).view(np.uint16)[:count]
    keep_mask = torch.from_numpy((random_values < round(_RANDOM_LEVELS / scale.item())).view(np.uint8))
    return states * keep_mask.to(states.dtype).mul_(scale).view(states.shape)


def compute_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    *,
    dtype: torch.dtype,
) -> torch.Tensor:
    """`scaled_dot_product_attention` as two plain products in `dtype`."""
    query_count, key_count = query.shape[-2], key.shape[-2]
    if attn_mask is None:
        attn_mask = (
            torch.ones(query_count, key_count, dtype=torch.bool).tril_() if is_causal else torch.zeros(key_count)
        )
    if attn_mask.dtype == torch.bool:
        attn_mask = attn_mask.view(torch.uint8).to(dtype).sub_(1).mul_(torch.finfo(dtype).max)
    padding = -key_count % _VECTOR_WIDTH
    key, value = (functional.pad(part.to(dtype), (0, 0, 0, padding)) for part in (key, value))
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    scores = (query if scale == 1 else query * scale).to(dtype) @ key.mT
    scores += functional.pad(attn_mask.to(dtype), (0, padding), value=-torch.inf)
    return (apply_dropout(scores.softmax(-1), dropout_p) @ value).to(query.dtype)


def _compute_training_attention(query: torch.Tensor, *args: Any, **options: Any) -> torch.Tensor:
    if options.get("dropout_p") and not options.get("enable_gqa"):
        return compute_attention(query, *args, dtype=query.dtype, **options)
    # Without dropout torch's kernel is fused and stores no score matrix, which a long input needs.
    return functional.scaled_dot_product_attention(query, *args, **options)


def _apply_linear(
    to_bf16: Callable[[torch.Tensor], torch.Tensor],
    states: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
) -> torch.Tensor:
    """Autocast would convert a frozen matrix, such as the output layer's, again at every step."""
    is_frozen = isinstance(weight, torch.nn.Parameter) and not weight.requires_grad
    return functional.linear(
        states, to_bf16(weight) if is_frozen and torch.is_autocast_enabled("cpu") else weight, bias
    )
