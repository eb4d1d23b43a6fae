"""A real call, with its arguments and a module's state, as a spec and the functions
that it names."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from ._job import MODULE
from .tracing.graph import FLOATS, PACKED, UntraceableError, dtype_name

Json = dict[str, Any]
Function = Callable[..., object]
Inputs = Sequence[object] | Mapping[str, object]


@dataclass(frozen=True)
class Slot:
    """One input of the spec, and how the user's own tensor differed from what a worker gets."""

    place: int
    dtype: torch.dtype
    device: torch.device
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None

    def restore(self, tensor: Tensor, *, moves: bool) -> Tensor:
        device = self.device if moves else tensor.device
        if self.dtype == PACKED:
            return tensor.to(device, torch.uint8).view(PACKED)
        # A hunt gives other shapes and layouts.
        if self.strides is None or tensor.shape != self.shape or not tensor.is_contiguous():
            return tensor.to(device, self.dtype)
        return torch.empty_strided(
            tensor.shape, self.strides, dtype=self.dtype, device=device
        ).copy_(tensor)


@dataclass
class Caller:
    """Calls a function or a module with the spec's inputs, in the way that the user did."""

    function: Any
    slots: list[Slot]
    arguments: tuple[list[object], dict[str, object]]
    """By position and by keyword, with a Slot for each tensor."""
    state: dict[str, Slot]
    private: set[Slot]
    """The state whose updates are not compared."""
    file: Path
    keeps_devices: bool = True
    """Otherwise every tensor stays on the worker's device."""

    def real_inputs(self) -> list[Tensor]:
        with np.load(self.file) as arrays:
            return [torch.from_numpy(arrays[f"t{slot.place}"]) for slot in self.slots]

    def __call__(self, *given: Tensor) -> object:
        own = {
            slot: slot.restore(x, moves=self.keeps_devices)
            for slot, x in zip(self.slots, given, strict=True)
        }
        own |= {slot: own[slot].clone() for slot in self.private}
        versions = {slot: x._version for slot, x in own.items()}
        args, kwargs = pytree.tree_map_only(Slot, own.__getitem__, self.arguments)
        if isinstance(self.function, nn.Module):
            if not self.keeps_devices:
                self.function.to(given[0].device)
            # The buffers that are no inputs, such as a count of batches, start afresh on each call.
            state = {
                name: x.clone()
                for name, x in self.function.named_buffers()
                if name not in self.state
            }
            returned = torch.func.functional_call(
                self.function,
                state | {name: own[slot] for name, slot in self.state.items()},
                tuple(args),
                kwargs,
            )
        else:
            returned = self.function(*args, **kwargs)
        for slot, tensor in zip(self.slots, given, strict=True):
            if (
                own[slot] is not tensor
                and own[slot]._version != versions[slot]
                and slot not in self.private
            ):
                tensor.copy_(own[slot])
        if isinstance(returned, Mapping) and all(isinstance(x, Tensor) for x in returned.values()):
            return {str(name): x for name, x in returned.items()}
        return [x for x in pytree.tree_leaves(returned) if isinstance(x, Tensor)]


def _state_of(function: Function) -> dict[str, Tensor]:
    if not isinstance(function, nn.Module):
        return {}
    return {
        name: x
        for name, x in (*function.named_parameters(), *function.named_buffers())
        if x.is_floating_point()
    }


def _match_state(kernel: dict[str, Tensor], reference: dict[str, Tensor]) -> dict[str, str]:
    """For the kernel's parameters and buffers, the reference's: by name, or else by
    their values."""
    matches = {
        name: name
        for name, x in kernel.items()
        if name in reference and x.shape == reference[name].shape
    }
    for name, x in kernel.items():
        free = (
            other
            for other in reference
            if other not in matches.values() and x.shape == reference[other].shape
        )
        if name not in matches and (
            twin := next((other for other in free if torch.equal(x, reference[other].to(x))), None)
        ):
            matches[name] = twin
    return matches


def _argument_names(function: Function, count: int) -> list[str]:
    try:
        parameters = inspect.signature(
            function.forward if isinstance(function, nn.Module) else function
        ).parameters
    except (TypeError, ValueError):
        parameters = {}  # type: ignore[assignment]
    names = [
        name
        for name, p in parameters.items()
        if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
    ]
    return [names[i] if i < len(names) else f"input{i}" for i in range(count)]


@dataclass
class Example:
    """The tensors of one call, each once and by a name of the spec's."""

    tensors: dict[str, Tensor] = field(default_factory=dict)
    slots: dict[str, Slot] = field(default_factory=dict)

    def add(self, name: str, tensor: Tensor) -> Slot:
        for known, other in self.tensors.items():
            if other is tensor:
                return self.slots[known]
        dtype = tensor.dtype
        if dtype == PACKED:
            tensor = tensor.view(torch.uint8)
        try:
            dtype_name(tensor.dtype)
        except UntraceableError:
            raise ValueError(f"{name} is {tensor.dtype}, which cannot be checked") from None
        while (
            name in self.tensors
            or name.startswith("output")
            and not name.endswith("_")
            or name.endswith(".grad")
        ):
            name += "_"
        is_usual = tensor.is_contiguous() or 0 in tensor.stride()
        self.tensors[name] = tensor
        self.slots[name] = Slot(
            len(self.slots),
            dtype,
            tensor.device,
            tuple(tensor.shape),
            None if is_usual else tensor.stride(),
        )
        return self.slots[name]

    def dtype(self) -> torch.dtype:
        """The context's: the narrowest, though a single number does not count beside a tensor."""
        floats = [x for x in self.tensors.values() if x.dtype in FLOATS]
        dtypes = (
            [x.dtype for x in floats if x.numel() > 1]
            or [x.dtype for x in floats]
            or [torch.float32]
        )
        return max(dtypes, key=lambda dtype: torch.finfo(dtype).eps)

    def save(self, file: Path) -> None:
        def as_array(x: Tensor) -> Any:
            return (
                x.detach()
                .to("cpu", torch.float32 if x.is_floating_point() and x.itemsize < 4 else x.dtype)
                .numpy()
            )

        np.savez(
            file,
            **{f"t{slot.place}": as_array(self.tensors[name]) for name, slot in self.slots.items()},
        )


def describe(
    fast: Function,
    reference: Function,
    inputs: Inputs,
    folder: Path,
    *,
    gradients: bool | None,
    compares_buffers: bool = True,
    device: str | None = None,
) -> tuple[Json, Caller, Caller]:
    """Gives the spec, and what its kernel and its reference are to call. The inputs go into
    `folder`.

    With `device`, the kernel runs there, wherever the inputs are.
    """
    args, kwargs = ([], dict(inputs)) if isinstance(inputs, Mapping) else (list(inputs), {})
    names = _argument_names(reference, len(args))
    example = Example()
    keyed, structure = pytree.tree_flatten_with_path((args, kwargs))
    leaves: list[object] = []
    for (_, argument, *inner), leaf in keyed:
        parts = [
            str(getattr(key, "key", getattr(key, "idx", getattr(key, "name", ""))))
            for key in (argument, *inner)
        ]
        parts[0] = names[argument.idx] if isinstance(argument, pytree.SequenceKey) else parts[0]
        leaves.append(example.add(".".join(parts), leaf) if isinstance(leaf, Tensor) else leaf)
    template = pytree.tree_unflatten(leaves, structure)
    arguments = set(example.slots.values())

    state = {name: example.add(name, x) for name, x in _state_of(reference).items()}
    if not example.tensors:
        raise ValueError("inputs must have at least one PyTorch tensor")
    kernel_state = {
        name: state[twin]
        for name, twin in _match_state(_state_of(fast), _state_of(reference)).items()
    }
    unshared = set(state.values()) - set(kernel_state.values()) - arguments
    buffers = {
        slot
        for name, slot in example.slots.items()
        if slot not in arguments and not isinstance(example.tensors[name], nn.Parameter)
    }

    entries: Json = {}
    requests: Json = {}
    is_asked = gradients or any(
        example.tensors[name].requires_grad
        for name, slot in example.slots.items()
        if slot in arguments
    )
    for name, slot in example.slots.items():
        tensor = example.tensors[name]
        entries[name] = {"file": "inputs.npz", "tensor": f"t{slot.place}"}
        if not tensor.is_floating_point():
            kind = dtype_name(tensor.dtype)
            entries[name] |= {"bool": {}, "i64": {"indices": True}}.get(kind, {"dtype": kind})
            continue
        entries[name] |= {"dist": "like"} if slot in arguments else {}
        is_wanted = tensor.requires_grad or (slot in arguments and (gradients or not is_asked))
        if gradients is False or not is_wanted or slot in unshared or tensor.itemsize == 1:
            requests[name] = "null"
        elif is_asked:
            requests[name] = "write"
    example.save(folder / "inputs.npz")

    dtype = example.dtype()
    # Under `simulate`, this process's device is the simulated one.
    cuda = "cuda-sim" if "CONSISTENCY_RUNTIME" in os.environ else "cuda"
    place = {
        "framework": "torch",
        "device": cuda if any(x.is_cuda for x in example.tensors.values()) else "cpu",
    }
    others = {
        name: dtype_name(x.dtype)
        for name, x in example.tensors.items()
        if x.is_floating_point() and x.dtype != dtype
    }
    spec = {
        "op": "custom",
        "inputs": entries,
        "grad_req": requests,
        # A module was built for its parameters' shapes.
        "requires": {
            "sizes": {
                f"{name}.shape[{axis}]": size
                for name, slot in example.slots.items()
                if slot not in arguments
                for axis, size in enumerate(slot.shape)
            }
        },
        "reference": {"call": f"{MODULE}:reference", **place},
        "contexts": [
            {
                "backend": "python",
                "dtype": dtype_name(dtype),
                "dtypes": others,
                "call": f"{MODULE}:kernel",
                **place,
                **({"device": device} if device else {}),
            }
        ],
    }
    slots, private = (
        list(example.slots.values()),
        buffers & unshared if compares_buffers else buffers,
    )
    return (
        spec,
        Caller(fast, slots, template, kernel_state, private, folder / "inputs.npz", device is None),
        Caller(reference, slots, template, state, private, folder / "inputs.npz"),
    )
