"""CUDA graphs. A small batch spends its time launching thousands of kernels, and a graph launches them as one."""

from collections.abc import Callable, Sequence

import torch

from qarr.models.adapters.base import ModelAdapter, Tensors
from qarr.training.features import TrainingFeature

# Past these sizes the arithmetic outweighs the launches, and padding to fixed shapes would only add to it.
_MAX_TOKENS, _MAX_HIDDEN_SIZE = 16384, 1024


def is_graph_capture_useful(
    adapter: ModelAdapter, device: torch.device, features: Sequence[TrainingFeature], batch_size: int
) -> bool:
    token_count = batch_size * max(len(feature.window) for feature in features)
    is_small = token_count <= _MAX_TOKENS and adapter.hf_config.hidden_size <= _MAX_HIDDEN_SIZE
    return device.type == "cuda" and adapter.supports_cuda_graphs and is_small


class CudaGraphRunner:
    """Captures a forward and backward pass once for each shape of batch. Gradients must be zeroed, never freed."""

    def __init__(self, run_pass: Callable[[Tensors], torch.Tensor], device: torch.device) -> None:
        self._run_pass = run_pass
        self._device = device
        self._stream = torch.cuda.Stream(device)
        self._pool = torch.cuda.graph_pool_handle()  # One graph runs at a time, so they can share their memory.
        self._graphs: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, Tensors, torch.Tensor]] = {}

    def __call__(self, batch: Tensors) -> torch.Tensor:
        shapes = tuple(tensor.shape for tensor in batch.values())
        with torch.cuda.device(self._device):
            if shapes not in self._graphs:
                return self._capture_graph(shapes, batch)
            graph, inputs, loss = self._graphs[shapes]
            for name, tensor in batch.items():
                inputs[name].copy_(tensor)
            graph.replay()
            return loss

    def _capture_graph(self, shapes: tuple[torch.Size, ...], batch: Tensors) -> torch.Tensor:
        # Capturing computes nothing, so the required warm-up pass also computes this batch's gradients.
        graph = torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            loss = self._run_pass(batch)
        with torch.cuda.graph(graph, self._pool, self._stream):
            self._graphs[shapes] = graph, batch, self._run_pass(batch)
        return loss
