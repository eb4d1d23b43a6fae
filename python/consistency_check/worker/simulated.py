"""PyTorch on the simulated device, where each tensor has an allocation of its own."""

import ctypes
import json
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from consistency_check.simulator import runtime

from .arrays import Json, Torch


class SimulatedTorch(Torch):
    def __init__(self) -> None:
        try:
            super().__init__("cuda")
        except NotImplementedError:
            raise NotImplementedError(
                "the simulator needs a PyTorch that was built for CUDA, such as PyPI's"
            ) from None

    def storage_for(self, memory: mmap.mmap, tensor: Json, itemsize: int) -> Any:
        lead = tensor["offset"] * itemsize
        size = tensor["span"] * itemsize - lead
        start = ctypes.addressof(ctypes.c_char.from_buffer(memory)) + tensor["start"] + lead
        address = runtime.lend(start, size, lead)
        runtime.name_tensor(address, tensor["name"], itemsize, tensor["shape"], tensor["strides"])
        return self.torch._C._construct_storage_from_data_pointer(
            address, self.torch.device("cuda", 0), size
        )

    @contextmanager
    def views(self, memory: mmap.mmap, request: Json) -> Iterator[list[Any]]:
        runtime.begin_call(request["schedule"], False)
        storages: dict[int, Any] = {}
        views = []
        for tensor in request["tensors"]:
            view = self.torch.empty(
                0, dtype=getattr(self.torch, tensor["array_dtype"]), device="cuda"
            )
            if tensor["start"] not in storages:
                storages[tensor["start"]] = self.storage_for(memory, tensor, view.itemsize)
            views.append(
                view.set_(storages[tensor["start"]], 0, tensor["shape"], tensor["strides"])
            )
        try:
            yield views
        finally:
            self.observed = json.loads(runtime.end_call() or "{}")
