"""Shared code of the speed benchmarks: process isolation, peak memory and the CPU's peak matrix throughput."""

import json
import multiprocessing
import resource
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from time import perf_counter
from timeit import repeat
from typing import Any

import torch

from qarr.models.loading import ModelLoader
from qarr.models.optimization.quantization import Int8Linear

Benchmark = Callable[[], dict[str, Any]]


@dataclass(frozen=True)
class BenchmarkConfig:
    model: str
    data: str
    random_weights: bool

    def load_model(self, loader: ModelLoader) -> Any:
        device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        if not self.random_weights:
            return loader.load_model(device)
        torch.manual_seed(0)
        with device:
            return loader.adapter.auto_class.from_config(loader.adapter.hf_config).eval()


def compare_throughput(config: BenchmarkConfig, benchmarks: dict[str, Benchmark], names: list[str]) -> None:
    """Run the benchmarks in `names` sequentially, and print one JSON line for each."""
    reference_throughput = None
    for name in names:
        result = run_in_subprocess(benchmarks[name])
        reference_throughput = reference_throughput or result["per_second"]
        row = {"model": config.model, "side": name, "slowdown": reference_throughput / result["per_second"], **result}
        rounded = {key: round(value, 2) if isinstance(value, float) else value for key, value in row.items()}
        print(json.dumps(rounded), flush=True)


def run_in_subprocess(benchmark: Benchmark) -> dict[str, Any]:
    """Run `benchmark` in a new process, so that it inherits no allocator settings or memory from another one."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["qarr.models.loading", "transformers.trainer_seq2seq"])
    with ProcessPoolExecutor(1, context) as executor:
        return executor.submit(_measure_peak_memory, benchmark).result()


def _measure_peak_memory(benchmark: Benchmark) -> dict[str, Any]:
    result = benchmark() | {"threads": torch.get_num_threads()}
    if torch.cuda.is_available():
        return result | {"peak_gpu_mb": torch.cuda.max_memory_reserved() >> 20}
    return result | {"peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10}


def get_synchronized_time() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return perf_counter()


class OperationCounter:
    """Counts the arithmetic operations of a CPU model's linear layers, padding included."""

    def __init__(self, model: torch.nn.Module, precision: str) -> None:
        self.operation_count = 0
        self._precision = precision
        for layer in model.modules():
            if isinstance(layer, torch.nn.Linear | Int8Linear) and not torch.cuda.is_available():
                layer.register_forward_hook(self._count_operations)

    def _count_operations(self, layer: Any, inputs: tuple[torch.Tensor], output: torch.Tensor) -> None:
        product_count = 1 + inputs[0].requires_grad + (output.requires_grad and layer.weight.requires_grad)
        self.operation_count += 2 * product_count * inputs[0].numel() * output.shape[-1]

    def compute_utilization(self, seconds: float) -> dict[str, Any]:
        if not self.operation_count:
            return {"precision": self._precision}
        peak_throughput = _measure_peak_throughput(self._precision)
        share = self.operation_count / seconds / peak_throughput
        return {"precision": self._precision, "peak_g_per_second": peak_throughput / 1e9, "share_of_peak": share}


def _measure_peak_throughput(precision: str) -> float:
    """Return the maximum operations per second of one matrix product of BART's feed-forward size."""
    inputs, weight = torch.randn(1024, 768), torch.randn(3072, 768)
    if precision == "int8":
        packed_weight = torch.ops.onednn.qlinear_prepack(weight.to(torch.int8), None)
        input_arguments = (inputs.abs().to(torch.uint8), 1.0, 128)
        weight_arguments = (packed_weight, torch.ones(3072), torch.zeros(3072, dtype=torch.long), None)
        arguments = (*input_arguments, *weight_arguments, 1.0, 0, torch.float32, "none", [], "")
        linear = torch.ops.onednn.qlinear_pointwise
    else:
        dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        linear, arguments = torch.nn.functional.linear, (inputs.to(dtype), weight.to(dtype))
    return 2 * 1024 * 768 * 3072 / min(repeat(lambda: linear(*arguments), number=1, repeat=20))
