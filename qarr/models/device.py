"""Selecting the device and the precision."""

import ctypes
import logging
import os
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from qarr.errors import QarrError
from qarr.models.adapters.base import ModelAdapter
from qarr.validation import check_choice

log = logging.getLogger("qarr")

PRECISIONS = ("auto", "int8", "bf16", "fp32")  # Never fp16: T5 overflows in it.
# Not cuDNN's, which plans anew for every shape, and batches without fixed padding rarely repeat one.
_ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


@dataclass(frozen=True)
class DeviceConfig:
    device: torch.device
    precision: str
    int8: bool = False  # Whether inference uses it, for the adapters that support it. Training never does.
    _logged_messages: set[str] = field(default_factory=set, compare=False, repr=False)

    def __str__(self) -> str:
        return f"{self.device} in {self.precision}"

    def log_once(self, message: str) -> None:
        """Skips a repeated `message`. A command calls `select_device` once, so a grid's trials share this state."""
        if message not in self._logged_messages:
            self._logged_messages.add(message)
            log.info("%s", message)

    @contextmanager
    def autocast(self) -> Iterator[None]:
        """Runs matrix products in the selected precision. The weights stay fp32."""
        # With AVX2 alone, oneDNN's GELU takes twice as long as torch's own.
        is_avx2 = self.precision != "bf16" and torch.backends.cpu.get_cpu_capability() == "AVX2"
        with (
            torch.backends.mkldnn.flags(enabled=False, allow_tf32=None) if is_avx2 else nullcontext(),
            torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bf16"),
            sdpa_kernel(_ATTENTION_BACKENDS),
        ):
            yield

    def for_inference(self, adapter: ModelAdapter) -> "DeviceConfig":
        return replace(self, precision="int8") if self.int8 and adapter.supports_int8 else self


def select_device(device: str = "auto", precision: str = "auto") -> DeviceConfig:
    check_choice("precision", precision, PRECISIONS)
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    if device == "cuda" and "LOCAL_RANK" in os.environ:  # torchrun starts a process for each GPU.
        device = f"cuda:{os.environ['LOCAL_RANK']}"
    try:
        torch_device = torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError):
        raise QarrError(f"--device {device} is not available here. Use cpu, cuda, cuda:N, mps or auto.") from None
    if precision in ("bf16", "fp32"):
        return DeviceConfig(torch_device, precision)
    int8 = torch_device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if precision == "int8" and not int8:
        raise QarrError("--precision int8 needs --device cpu, and an x86 CPU with AVX2.")
    return DeviceConfig(torch_device, "bf16" if has_bf16(torch_device) else "fp32", int8)


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware itself multiplies bf16. Emulating it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    get_capabilities: Callable[[], Any] = getattr(torch.cpu, "get_capabilities", dict)  # Not in older torch.
    return device.type == "cpu" and bool(get_capabilities().get("avx512_bf16"))


def configure_process() -> None:
    """Tune the allocator and oneDNN for this whole process. Commands and workers call it; `Reader` does not."""
    # By default glibc returns each large tensor to the kernel, and every step then faults the pages in again.
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)  # glibc 2.34 and older reject an M_MMAP_THRESHOLD above 32 MiB.
        libc.mallopt(_M_TRIM_THRESHOLD, (1 << 31) - 1)
    # oneDNN caches 1,024 kernels, one for each shape. Batches rarely repeat a shape, and old kernels fragment the heap.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "128")
