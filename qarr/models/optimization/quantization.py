"""int8 matrix multiplication through oneDNN, for inference on x86 CPUs."""

import weakref
from collections.abc import Callable
from contextlib import ExitStack

import torch
from torch import nn

_MAX_MAGNITUDE, _ZERO_POINT = 127, 128
_SMOOTHING = 0.7


class ActivationQuantizer:
    """Quantizes a layer's input with one scale for each token, so that an answer doesn't depend on its batch.

    Outlier channels would take all of a token's range. So the mean of `sample` moves into the layer's bias, and most
    of an outlier channel's deviation into its weights, as in SmoothQuant.
    """

    def __init__(self, sample: torch.Tensor | None = None) -> None:
        self.mean: torch.Tensor | None = None
        self.is_shared = False  # The query, key and value layers have one input, which is then quantized once.
        self._cache: tuple[weakref.ref[torch.Tensor], torch.Tensor, torch.Tensor] | None = None
        if sample is not None:
            std, self.mean = torch.std_mean(sample.flatten(0, -2), dim=0, correction=0)
            self.smoothing = (std / std.square().mean().sqrt().clamp(min=1e-12)).clamp(min=1) ** _SMOOTHING
            self._shift, self._factor = -self.mean / self.smoothing, 1 / self.smoothing

    def __call__(self, states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return a uint8 row for each token, and each row's scale."""
        if (cache := self._cache) and cache[0]() is states:
            return cache[1:]
        rows, buffer = states.reshape(-1, states.shape[-1]), None
        if self.mean is not None:
            rows = buffer = torch.addcmul(self._shift, rows, self._factor)
        scales = _compute_absmax(rows).div_(_MAX_MAGNITUDE)
        # torch converts to int8 four times as fast as to uint8.
        integers = torch.mul(rows, scales.reciprocal(), out=buffer).round_().to(torch.int8)
        quantized = integers.view(torch.uint8).add_(_ZERO_POINT)
        if self.is_shared:
            self._cache = weakref.ref(states), quantized, scales
        return quantized, scales


class Int8Linear(nn.Module):
    """A linear layer with one weight scale for each output channel."""

    def __init__(self, layer: nn.Linear, quantizer: ActivationQuantizer) -> None:
        super().__init__()
        weight, bias = layer.weight, layer.bias
        if quantizer.mean is not None:
            weight, bias = weight * quantizer.smoothing, layer(quantizer.mean)
        self._bias, self._quantizer = bias, quantizer
        # A CPU without VNNI sums the products of two adjacent weights in int16. Rounding adds at most 1 to the limit
        # on a pair's sum, and 128 * 255 < 2**15, so no input saturates.
        pair_sums = weight[:, :-1:2] + weight[:, 1::2]
        self._scales = torch.maximum(_compute_absmax(weight), _compute_absmax(pair_sums))[:, 0] / _MAX_MAGNITUDE
        self._zeros = torch.zeros(layer.out_features, dtype=torch.long)
        self._packed = torch.ops.onednn.qlinear_prepack((weight / self._scales[:, None]).round_().to(torch.int8), None)
        self.weight = torch.empty(0)  # T5 casts its input to the dtype of this attribute.

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        rows, scales = self._quantizer(states)
        output = torch.ops.onednn.qlinear_pointwise(
            rows, 1.0, _ZERO_POINT, self._packed, self._scales, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        output = output.mul_(scales) if self._bias is None else torch.addcmul(self._bias, output, scales, out=output)
        return output.view(*states.shape[:-1], -1)


def _compute_absmax(rows: torch.Tensor) -> torch.Tensor:
    return torch.maximum(rows.amax(-1, keepdim=True), rows.amin(-1, keepdim=True).neg_()).clamp_(min=1e-12)


@torch.no_grad()
def quantize_model(model: nn.Module, run_sample_pass: Callable[[], object]) -> None:
    """Replace every linear layer of `model`. `run_sample_pass` runs it on typical text."""
    layers = {name: layer for name, layer in model.named_modules() if type(layer) is nn.Linear}
    samples: dict[nn.Module, torch.Tensor] = {}
    with ExitStack() as hooks:
        for layer in layers.values():
            # The input of a feed-forward block's second layer is sparse, so one sample doesn't represent it.
            if layer.in_features <= 2 * layer.out_features:
                hooks.enter_context(layer.register_forward_pre_hook(lambda key, args: samples.update({key: args[0]})))
        run_sample_pass()
    quantizers: dict[torch.Tensor, ActivationQuantizer] = {}
    for name, layer in layers.items():
        if (sample := samples.get(layer)) is None:
            quantizer = ActivationQuantizer()
        elif sample in quantizers:
            quantizer = quantizers[sample]
            quantizer.is_shared = True
        else:
            quantizer = quantizers[sample] = ActivationQuantizer(sample)
        model.set_submodule(name, Int8Linear(layer, quantizer))
