"""A driver for Triton that hands each kernel's PTX to the simulator."""

import ctypes
import importlib
import struct
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from . import runtime

FLOAT_FORMATS = {"fp16": "<e", "fp32": "<f", "f32": "<f", "fp64": "<d"}


def parameters(kind: Any, value: Any) -> Iterator[int]:
    """The bits of each parameter that one argument becomes."""
    if isinstance(kind, tuple):
        for pair in zip(kind, value, strict=True):
            yield from parameters(*pair)
    elif kind == "constexpr":
        return
    elif kind.startswith("tensordesc"):
        # Without TMA, a descriptor is passed as its parts.
        yield from (value.base.data_ptr(), *value.shape, *value.strides, value.padding == "nan")
        if hasattr(value, "round_f32_to_tf32"):
            yield value.round_f32_to_tf32
        yield from (*value.shape, *value.strides)
    elif kind.startswith("*"):
        if not getattr(value, "is_cuda", True) and value.numel() and not value.is_pinned():
            raise ValueError("a Triton kernel was given a tensor that is on the CPU")
        yield value.data_ptr() if hasattr(value, "data_ptr") else value or 0
    elif kind == "bf16":
        yield int.from_bytes(struct.pack("<f", value), "little") >> 16
    elif kind in FLOAT_FORMATS:
        yield int.from_bytes(struct.pack(FLOAT_FORMATS[kind], value), "little")
    else:
        yield int(value)


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self.signature, self.metadata = source.signature, metadata
        cache = importlib.import_module("triton.runtime.cache").get_cache_manager(metadata.hash)
        (ptx,) = Path(cache.cache_dir).glob("*.ptx")
        self.kernel = runtime.load(ptx.read_bytes(), metadata.name.encode())

    def __call__(self, x: int, y: int, z: int, stream: int, *rest: Any) -> None:
        if x * y * z == 0:
            return
        # Before the arguments come the function, two kinds of metadata and two hooks.
        values = list(parameters(tuple(self.signature.values()), rest[5:]))
        for name, value in zip(self.signature, rest[5:], strict=True):
            if getattr(value, "is_cuda", False):
                runtime.name_tensor(
                    value.data_ptr(), str(name), value.itemsize, value.shape, value.stride()
                )
        metadata = self.metadata
        if metadata.global_scratch_size:
            allocator = importlib.import_module("triton.runtime._allocation")._allocator.get()
            scratch = allocator(
                x * y * z * metadata.global_scratch_size, metadata.global_scratch_align, stream
            )
            values.append(scratch.data_ptr())
        sizes = (ctypes.c_uint * 6)(x, y, z, 32 * metadata.num_warps, 1, 1)
        arguments = (ctypes.c_uint64 * len(values))(*values)
        if error := runtime.launch(
            self.kernel,
            sizes,
            metadata.shared,
            stream,
            metadata.launch_cooperative_grid,
            arguments,
            len(values),
        ):
            raise RuntimeError(f"the launch of {metadata.name} failed with CUDA error {error}")


class Utilities:
    def get_device_properties(self, device: int) -> dict[str, int]:
        properties = importlib.import_module("torch").cuda.get_device_properties(device)
        return {
            "max_shared_mem": properties.shared_memory_per_block_optin,
            "max_num_regs": properties.regs_per_multiprocessor,
            "multiprocessor_count": properties.multi_processor_count,
            "warpSize": properties.warp_size,
            "sm_clock_rate": 1_000_000,
            "mem_clock_rate": 1_000_000,
            "mem_bus_width": 256,
        }

    def load_binary(self, *_: object) -> tuple[int, ...]:
        """The module, the function, its registers and spills, and its most threads."""
        return 1, 1, 32, 0, 1024


def time_once(
    call: Callable[[], object], quantiles: Sequence[float] | None = None, **_: object
) -> float | list[float]:
    """An autotuner thus runs each configuration under the guards, and always picks the same one."""
    before = runtime.instructions()
    call()
    cost = float(runtime.instructions() - before)
    return [cost] * len(quantiles) if quantiles else cost


def install() -> None:
    nvidia: Any = importlib.import_module("triton.backends.nvidia.driver")

    def start(driver: Any) -> None:
        driver.utils, driver.launcher_cls = Utilities(), Launcher
        nvidia.GPUDriver.__init__(driver)

    # Its own class, since libraries and torch.compile look for that.
    nvidia.CudaDriver.__init__ = start
    nvidia.CudaDriver.get_benchmarker = lambda _: time_once
