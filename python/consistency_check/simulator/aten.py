"""Runs PyTorch's own CUDA operators on the CPU, on the simulated device's memory. Its kernels come
without PTX, and are not what is being tested."""

import ctypes
import warnings
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves, tree_map

from . import runtime

KEPT = frozenset(
    [
        "empty",
        "empty_strided",
        "resize_",
        "set_",
        "record_stream",
        "is_set_to",
        "is_pinned",
        "_pin_memory",
        "_reshape_alias",
        "_efficientzerotensor",
    ]
)
"""These launch no kernel."""
CHOOSERS = ("copy_", "convolution", "convolution_backward", "_convolution")
"""These pick a device's kernel themselves, without the dispatcher."""
_libraries: list[torch.library.Library] = []


def host_view(x: Tensor, *, is_written: bool) -> Tensor:
    if x.numel() == 0:
        return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="cpu")
    span = 1 + sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    size = span * x.itemsize
    memory = (ctypes.c_char * size).from_address(runtime.touch(x.data_ptr(), size, is_written))
    view = torch.frombuffer(memory, dtype=x.dtype).as_strided(x.shape, x.stride())
    view = view.conj() if x.is_conj() else view
    return torch._neg_view(view) if x.is_neg() else view


def on_device(x: Tensor) -> Tensor:
    if x.layout != torch.strided:
        raise NotImplementedError("the simulator has no sparse tensors")
    copy = torch.empty_like(x, device="cuda")
    host_view(copy, is_written=True).copy_(x)
    return copy


class Call:
    """The arguments of one call, as the CPU's kernel takes them."""

    def __init__(self) -> None:
        self.originals: dict[int, tuple[Tensor, Tensor]] = {}

    def argument(self, value: Any, *, is_written: bool) -> Any:
        if isinstance(value, torch.device):
            return torch.device("cpu")
        if isinstance(value, torch.Generator):
            return value if value.device.type == "cpu" else None
        if not isinstance(value, Tensor):
            return value
        view = host_view(value, is_written=is_written) if value.is_cuda else value
        self.originals[id(view)] = view, value
        return view

    def fill_resized(self) -> None:
        for view, original in self.originals.values():
            if view.shape != original.shape:
                host_view(original.resize_(view.shape), is_written=True).copy_(view)

    def result(self, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        return self.originals[id(value)][1] if id(value) in self.originals else on_device(value)


def as_the_cpu_takes_it(op: OpOverload, args: list[Any]) -> Any:
    """Only CUDA's softmax widens its input by itself."""
    name = op._schema.name.removeprefix("aten::")
    if name in ("_softmax", "_log_softmax") and args[2]:
        return [args[0].float(), args[1], False]
    if name.endswith("softmax_backward_data") and args[3] != args[0].dtype:
        return None
    return args


def run_on_cpu(op: OpOverload, *args: Any, **kwargs: Any) -> Any:
    runtime.enqueue(torch._C._cuda_getCurrentRawStream(0), f"PyTorch's {op._schema.name}".encode())
    call = Call()
    written = {a.name for a in op._schema.arguments if a.is_write}

    def converted(name: str, value: Any) -> Any:
        return tree_map(partial(call.argument, is_written=name in written), value)

    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction(), torch.no_grad():
        own = [
            converted(a.name, value) for a, value in zip(op._schema.arguments, args, strict=False)
        ]
        keywords = {name: converted(name, value) for name, value in kwargs.items()}
        if (taken := as_the_cpu_takes_it(op, own)) is None:
            results = op(*own[:3], own[0].dtype, **keywords).to(own[3])
        else:
            results = op(*taken, **keywords)
        call.fill_resized()
        results = tree_map(call.result, results)
    # What the host is given, it has waited for.
    if any(
        x is not None and not (isinstance(x, Tensor) and x.is_cuda) for x in tree_leaves(results)
    ):
        torch.cuda.current_stream().synchronize()
    return results


def install() -> None:
    if torch.version.cuda is None:
        return
    library = torch.library.Library("aten", "IMPL")
    _libraries.append(library)
    names = torch._C._dispatch_get_registrations_for_dispatch_key("CUDA")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for full_name in {*names, *(f"aten::{name}" for name in CHOOSERS)}:
            namespace, _, name = full_name.partition("::")
            packet, _, overload = name.partition(".")
            if namespace != "aten" or packet in KEPT:
                continue
            op = getattr(getattr(torch.ops.aten, packet), overload or "default")
            if not op.is_view:
                library.impl(name, partial(run_on_cpu, op), "CUDA", allow_override=True)
    # Their operators have no twins on the CPU.
    torch.backends.cudnn.enabled = False
    torch.backends.cuda.enable_flash_sdp(False)
    torch.backends.cuda.enable_mem_efficient_sdp(False)
    torch.backends.cuda.enable_cudnn_sdp(False)
