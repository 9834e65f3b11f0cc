"""The processes that `torchrun` or `accelerate launch` has started to train one model."""

import atexit
import logging
import os
from dataclasses import dataclass
from typing import Any

import torch
from torch import distributed

from qarr.models.device import DeviceConfig


@dataclass(frozen=True)
class DistributedState:
    """Only the main process, rank 0, reads and writes the run directory, so no shared disk is needed."""

    rank: int = 0
    size: int = 1

    @property
    def is_main_process(self) -> bool:
        return self.rank == 0

    def broadcast_object(self, value: Any = None) -> Any:
        """Return the main process's `value`. Every process must call this."""
        objects = [value]
        if self.size > 1:
            distributed.broadcast_object_list(objects)
        return objects[0]

    def sum_tensor(self, value: torch.Tensor) -> torch.Tensor:
        if self.size > 1:
            distributed.all_reduce(value)
        return value


SINGLE_PROCESS = DistributedState()


def is_distributed() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1


def init_distributed(device_config: DeviceConfig) -> DistributedState:
    if not is_distributed():
        return SINGLE_PROCESS
    if not distributed.is_initialized():
        is_cuda = device_config.device.type == "cuda"
        if is_cuda:
            torch.cuda.set_device(device_config.device)
        distributed.init_process_group("nccl" if is_cuda else "gloo")
        atexit.register(distributed.destroy_process_group)
    state = DistributedState(distributed.get_rank(), distributed.get_world_size())
    if not state.is_main_process:
        logging.getLogger("qarr").setLevel(logging.ERROR)
    return state
