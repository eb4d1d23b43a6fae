"""What the worker needs of each framework: arrays on the shared memory, and autograd."""

import importlib
import mmap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

Json = dict[str, Any]
Function = Callable[..., Sequence[Any]]


def are_bits(values: Any, view: Any) -> bool:
    """Kernels return codes as bytes or as small floats, whichever their framework has."""
    names = [str(x.dtype).removeprefix("torch.") for x in (values, view)]
    return "uint8" in names and any(name.startswith(("float8", "float4")) for name in names)


class NumPy:
    """Arrays are views of the shared memory, so the guards see whatever a kernel does to them."""

    name = "numpy"
    observed: Json = {}  # noqa: RUF012
    """What the simulator said of the last call."""

    def __init__(self, device: str) -> None:
        if device != "cpu":
            raise NotImplementedError(f"{self.name} runs only on the CPU here")

    def dtype(self, name: str) -> Any:
        if hasattr(np, name) or name == "bool":
            return np.dtype(name)
        try:
            return np.dtype(getattr(importlib.import_module("ml_dtypes"), name))
        except ModuleNotFoundError:
            raise NotImplementedError(f"NumPy has {name} only with ml_dtypes installed") from None

    @contextmanager
    def views(self, memory: mmap.mmap, request: Json) -> Iterator[list[Any]]:
        """One for each of the request's tensors."""
        views: list[Any] = []
        for tensor in request["tensors"]:
            dtype = self.dtype(tensor["array_dtype"])
            start = tensor["start"] + tensor["offset"] * dtype.itemsize
            strides = [stride * dtype.itemsize for stride in tensor["strides"]]
            views.append(np.ndarray(tensor["shape"], dtype, memory, start, strides))
        yield views

    def argument(self, view: Any) -> Any:
        """What a kernel gets for a view."""
        return view

    def copy(self, value: Any) -> Any:
        """One that autograd follows."""
        return value.copy()

    def to_host(self, value: Any) -> Any:
        return np.asarray(value)

    def from_host(self, values: Any) -> Any:
        return values

    def store(self, view: Any, value: Any, *, adds: bool) -> None:
        values = self.to_host(value).reshape(view.shape)
        if are_bits(values, view):
            values = values.view(view.dtype)
        view[...] = view + values if adds else values

    def gradients(self, function: Function, inputs: list[Any], heads: list[Any]) -> Sequence[Any]:
        """Of the results of `function(*inputs)`, weighted by `heads`."""
        del function, inputs, heads
        raise NotImplementedError(
            'NumPy has no autograd. Add a "backward", or set "grad_req" to "null"'
        )


class Torch(NumPy):
    name = "torch"

    def __init__(self, device: str) -> None:
        self.torch = importlib.import_module("torch")
        self.device = device
        if device == "cuda" and not self.torch.cuda.is_available():
            raise NotImplementedError("PyTorch finds no CUDA device")

    @contextmanager
    def views(self, memory: mmap.mmap, request: Json) -> Iterator[list[Any]]:
        torch = self.torch
        host = torch.frombuffer(memory, dtype=torch.uint8, count=max(request["bytes"], 1))
        block = host.to(self.device)
        views = []
        for tensor in request["tensors"]:
            dtype = getattr(torch, tensor["array_dtype"])
            # A storage of its own, which starts where it does. In a view of the block, autograd
            # would see a write to one tensor in them all.
            storage = block.untyped_storage()[tensor["start"] :]
            view = torch.empty(0, dtype=dtype, device=self.device)
            views.append(view.set_(storage, tensor["offset"], tensor["shape"], tensor["strides"]))
        yield views
        if block is not host:
            host.copy_(block)

    def copy(self, value: Any) -> Any:
        return value.clone()

    def to_host(self, value: Any) -> Any:
        return self.torch.as_tensor(value).detach().cpu().double().numpy()

    def from_host(self, values: Any) -> Any:
        return self.torch.as_tensor(values, device=self.device)

    def store(self, view: Any, value: Any, *, adds: bool) -> None:
        values = self.torch.as_tensor(value).detach().reshape(view.shape)
        if are_bits(values, view):
            values = values.view(view.dtype)
        view.copy_(view + values if adds else values.clone())

    def gradients(self, function: Function, inputs: list[Any], heads: list[Any]) -> Sequence[Any]:
        leaves = [x.detach().requires_grad_() for x in inputs]
        pairs = [
            (result, head.to(result.dtype))
            for result, head in zip(function(*leaves), heads, strict=True)
            if getattr(result, "requires_grad", False)
        ]
        if not pairs:
            return [None] * len(leaves)
        results, weights = zip(*pairs, strict=True)
        try:
            return list(self.torch.autograd.grad(results, leaves, weights, materialize_grads=True))
        except RuntimeError as error:
            if "not implemented" in str(error) or "no autograd formula" in str(error):
                raise NotImplementedError(str(error)) from error
            raise


class Jax(NumPy):
    """Its arrays are copies, and cannot be changed."""

    name = "jax"

    def __init__(self, device: str) -> None:
        self.jax = importlib.import_module("jax")
        try:
            self.device = self.jax.devices(device)[0]
        except RuntimeError:
            raise NotImplementedError("JAX finds no CUDA device") from None

    @contextmanager
    def views(self, memory: mmap.mmap, request: Json) -> Iterator[list[Any]]:
        # With 64-bit types on, a user's constants and new arrays would be wider than in real use.
        has_f64 = any(tensor["dtype"] == "f64" for tensor in request["tensors"])
        is_users = "function" in request or "forward" in request
        self.jax.config.update("jax_enable_x64", val=has_f64 or not is_users)
        with super().views(memory, request) as views:
            yield views

    def argument(self, view: Any) -> Any:
        return self.from_host(view)

    def from_host(self, values: Any) -> Any:
        return self.jax.device_put(np.array(values), self.device)

    def gradients(self, function: Function, inputs: list[Any], heads: list[Any]) -> Sequence[Any]:
        results, pull_back = self.jax.vjp(lambda *leaves: list(function(*leaves)), *inputs)
        return list(pull_back([h.astype(r.dtype) for h, r in zip(heads, results, strict=True)]))


class MXNet(NumPy):
    name = "mxnet"

    def __init__(self, device: str) -> None:
        self.mx = importlib.import_module("mxnet")
        if device == "cuda" and self.mx.context.num_gpus() == 0:
            raise NotImplementedError("MXNet finds no CUDA device")
        self.context = self.mx.gpu() if device == "cuda" else self.mx.cpu()

    def argument(self, view: Any) -> Any:
        if view.size == 0:
            raise NotImplementedError("MXNet's arrays cannot be empty")
        values = np.atleast_1d(view.astype(np.float32) if view.dtype == bool else view)
        return self.mx.nd.array(values, self.context, values.dtype)

    def to_host(self, value: Any) -> Any:
        return value.asnumpy()

    def gradients(self, function: Function, inputs: list[Any], heads: list[Any]) -> Sequence[Any]:
        for leaf in inputs:
            leaf.attach_grad()
        with self.mx.autograd.record():
            results = list(function(*inputs))
        shaped = [head.reshape(r.shape) for head, r in zip(heads, results, strict=True)]
        self.mx.autograd.backward(results, shaped)
        return [leaf.grad for leaf in inputs]


FRAMEWORKS = {framework.name: framework for framework in (NumPy, Torch, Jax, MXNet)}
