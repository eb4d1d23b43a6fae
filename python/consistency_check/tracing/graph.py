"""The graph that a trace builds: tensors, and the checker's operators between them."""

from __future__ import annotations

import hashlib
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

Shape = tuple[int, ...]
Number = bool | int | float

HALVES = (torch.float16, torch.bfloat16)
FP8 = {torch.float8_e4m3fn: "e4m3", torch.float8_e5m2: "e5m2", torch.float8_e8m0fnu: "e8m0"}
INTEGERS = {torch.int8: "i8", torch.uint8: "u8", torch.int16: "i16", torch.int32: "i32"}
PACKED = torch.float4_e2m1fn_x2
"""PyTorch only moves such a tensor about, so a trace takes it for bytes."""
FLOATS = {torch.float64: "f64", torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16"}


class UntraceableError(Exception):
    """Its text completes "the reference cannot be traced: "."""


def dtype_name(dtype: torch.dtype) -> str:
    """The checker holds an integer as i64, unless it is a byte and so may be a code."""
    if dtype in (torch.int8, torch.uint8):
        return INTEGERS[dtype]
    if dtype.is_complex or (dtype.is_floating_point and dtype not in FLOATS | FP8):
        raise UntraceableError(f"it has a tensor of {dtype}")
    return (FLOATS | FP8).get(dtype, "bool" if dtype == torch.bool else "i64")


def holds(wide: torch.dtype, narrow: torch.dtype) -> bool:
    """Whether converting to `wide` changes no value. Integers are taken to fit in f32."""
    if not narrow.is_floating_point and wide.is_floating_point:
        return wide.itemsize >= 4 or (narrow.itemsize == 1 and wide not in FP8)
    if wide in FP8 or narrow in FP8:
        return wide == narrow or (
            wide in FLOATS and (wide, narrow) != (torch.float16, torch.float8_e8m0fnu)
        )
    return torch.promote_types(wide, narrow) == wide


def broadcast(*shapes: Shape) -> Shape:
    axes = itertools.zip_longest(*map(reversed, shapes), fillvalue=1)
    return tuple(0 if 0 in sizes else max(sizes) for sizes in axes)[::-1]


def row_major(shape: Sequence[int]) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True)
class Value:
    """One tensor of the graph, as a node sees it. Reshaping or widening it makes no node."""

    graph: Graph = field(repr=False)
    number: int
    shape: Shape
    dtype: torch.dtype
    stored: torch.dtype
    """That of the tensor itself, which `dtype` holds."""
    operand: int = 0
    """Tells apart the arguments of one call, which may be the same tensor, for their gradients."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype.is_floating_point

    def reshape(self, *shape: int) -> Value:
        known = math.prod(size for size in shape if size != -1)
        sizes = tuple(self.size // max(known, 1) if size == -1 else size for size in shape)
        if math.prod(sizes) != self.size:
            raise UntraceableError(f"a tensor of shape {self.shape} was expected to have {sizes}")
        return replace(self, shape=sizes)

    def strided(self, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Value:
        axes = [axis for axis in zip(shape, strides, row_major(shape), strict=True) if axis[0] != 1]
        if (
            offset == 0
            and math.prod(shape) == self.size
            and all(own == usual for _, own, usual in axes)
        ):
            return self.reshape(*shape)
        size, stride = [axis[0] for axis in axes], [axis[1] for axis in axes]
        copy = self.graph.add(
            "as_strided", self, shape=shape, size=size, stride=stride, offset=offset
        )
        if len(shape) > 1 and offset == 0 and math.prod(shape) == self.size:
            swapped = (*shape[:-2], shape[-1], shape[-2])
            if tuple(strides) == (*row_major(swapped)[:-2], 1, shape[-2]):
                self.graph.transposes[copy.number, copy.shape] = self.reshape(*swapped)
        return copy

    def permute(self, order: Sequence[int]) -> Value:
        strides = row_major(self.shape)
        return self.strided([self.shape[i] for i in order], [strides[i] for i in order])

    def expand(self, shape: Sequence[int]) -> Value:
        own = (1,) * (len(shape) - len(self.shape)) + self.shape
        strides = [0 if size == 1 else step for size, step in zip(own, row_major(own), strict=True)]
        return self.strided(shape, strides)

    def narrow(self, axis: int, start: int, length: int) -> Value:
        shape, strides = list(self.shape), row_major(self.shape)
        shape[axis] = length
        return self.strided(shape, strides, start * strides[axis])

    def copy(self, dtype: torch.dtype | None = None) -> Value:
        return self.graph.add("reshape", self, dtype=dtype, shape_attribute=self.shape)

    def wide(self) -> Value:
        """In the type that a kernel computes in, so that what follows is not stored."""
        return self if self.dtype == torch.float64 else self.to(torch.float32)

    def to(self, dtype: torch.dtype) -> Value:
        if holds(dtype, self.stored):
            return replace(self, dtype=dtype)
        if dtype == torch.bool:
            return self.compare("ne", 0)
        if dtype == torch.float8_e8m0fnu:
            bits = self.to(torch.float32).apply("abs").bits_as(torch.int32).to(torch.int64)
            exponent = (bits + (1 << 22)).apply("right_shift", 23)
            return replace(exponent, dtype=torch.uint8, stored=torch.uint8).bits_as(dtype)
        if dtype in FP8:
            rounded = self.graph.add("cast", self.wide(), dtype_attribute=FP8[dtype])
            return replace(rounded, dtype=dtype, stored=dtype)
        if dtype.is_floating_point:
            return self.copy(dtype)
        if self.stored.is_floating_point and dtype.itemsize == 1:
            self.graph.mark_codes(self)
        whole = (
            self.truncated().copy(torch.int64)
            if self.stored.is_floating_point
            else self.to(torch.int64)
        )
        if dtype != torch.int64:
            limits = torch.iinfo(dtype)
            whole = (whole - limits.min).apply("bitwise_and", limits.max - limits.min) + limits.min
        return replace(whole, dtype=dtype, stored=dtype)

    def bits_as(self, dtype: torch.dtype) -> Value:
        if not self.is_float and not dtype.is_floating_point:
            return self.to(dtype)
        names = FLOATS | FP8 | INTEGERS
        if self.dtype not in names or dtype not in names or dtype.itemsize > 4:
            raise UntraceableError(f"it reads the bits of {self.dtype} as {dtype}")
        attrs: dict[str, Any] = {"from": names[self.dtype], "to": names[dtype]}
        return self.graph.add("bitcast", self, dtype=dtype, **attrs)

    def truncated(self) -> Value:
        return self.compare("lt", 0).pick(-(-self).apply("floor"), self.apply("floor"))

    def apply(self, op: str, *others: Value | Number, **attrs: Any) -> Value:
        """An operator on single elements, with a result of this one's dtype."""
        operands = [self, *map(self.like, others)]
        return self.graph.add(op, *operands, shape=broadcast(*(x.shape for x in operands)), **attrs)

    def compare(self, op: str, other: Value | Number) -> Value:
        return self.apply(op, other, dtype=torch.bool)

    def pick(self, if_true: Value, if_false: Value | Number) -> Value:
        return self.to(torch.bool).apply(
            "where", if_true, if_true.like(if_false), dtype=if_true.dtype
        )

    def like(self, other: Value | Number) -> Value:
        return other if isinstance(other, Value) else self.graph.number(other, self.dtype)

    def __neg__(self) -> Value:
        return self.apply("neg")

    def __add__(self, other: Value | Number) -> Value:
        return self.apply("add", other)

    def __sub__(self, other: Value | Number) -> Value:
        return self.apply("sub", other)

    def __mul__(self, other: Value | Number) -> Value:
        return self.apply("mul", other)

    def __truediv__(self, other: Value | Number) -> Value:
        return self.apply("div", other)

    def __rsub__(self, other: Number) -> Value:
        return self.like(other).apply("sub", self, dtype=self.dtype)

    def __rtruediv__(self, other: Number) -> Value:
        return self.like(other).apply("div", self, dtype=self.dtype)


@dataclass
class Node:
    op: str
    inputs: list[Value | None]
    outputs: list[Value | None]
    """Its results. For a node with an incoming gradient, the gradients of its inputs."""
    dtype: torch.dtype
    """The narrowest type that it reads or writes, or a whole type if it computes with integers."""
    keys: dict[str, Any]
    """Its other keys in the trace."""
    incoming: Value | None = None
    indices: Value | None = None
    rough_gradients: dict[int, str] = field(default_factory=dict)
    """By input, how PyTorch's kernel for that gradient is less accurate than its
    operator's reference."""

    def reads(self) -> list[Value]:
        return [x for x in (*self.inputs, self.incoming, self.indices) if x is not None]


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.constants: dict[str, torch.Tensor] = {}
        self.transposes: dict[tuple[int, Shape], Value] = {}
        """What each copy is the transpose of, since a product can read that as it lies."""
        self.source = {"what": "", "where": ""}
        self._numbers = itertools.count()
        self._known: dict[object, Value] = {}

    def tensor(self, shape: Sequence[int], dtype: torch.dtype) -> Value:
        dtype_name(dtype)
        return Value(self, next(self._numbers), tuple(shape), dtype, dtype)

    def add(
        self,
        op: str,
        *inputs: Value | None,
        shape: Sequence[int] | None = None,
        dtype: torch.dtype | None = None,
        **attrs: Any,
    ) -> Value:
        """By default the result is like the first input. An attribute called shape or dtype is
        passed with "_attribute" after its name."""
        first = next(x for x in inputs if x is not None)
        dtype = dtype or first.dtype
        result = self.tensor(first.shape if shape is None else shape, dtype)
        computes_in = dtype if dtype.is_floating_point or op == "where" else first.dtype
        if computes_in in FP8:
            computes_in = torch.float32
        named = {key.removesuffix("_attribute"): x for key, x in attrs.items() if x is not None}
        self.nodes.append(
            Node(op, list(inputs), [result], computes_in, self.source | {"attrs": named})
        )
        return result

    def mark_codes(self, value: Value) -> None:
        """Finds the rounding that a value comes from, past any clamp, shift or view."""
        wanted = {value.number}
        for node in reversed(self.nodes):
            if not node.outputs[0] or node.outputs[0].number not in wanted:
                continue
            if node.op == "round":
                node.keys["gives_codes"] = True
            elif node.op in ("maximum", "minimum", "add", "reshape", "as_strided"):
                wanted |= {x.number for x in node.reads()}

    def add_result(self, shape: Sequence[int], dtype: torch.dtype) -> Value:
        """The next result of the last node."""
        result = self.tensor(shape, dtype)
        self.nodes[-1].outputs.append(result)
        return result

    def number(self, value: Number, held_in: torch.dtype, shape: Sequence[int] = ()) -> Value:
        """A kernel may use it as it is, or as `held_in` rounds it."""
        if isinstance(value, complex):
            raise UntraceableError("it computes with a complex number")
        if not held_in.is_floating_point:
            return self._constant(shape, held_in, {"value": int(value)})
        keys: dict[str, Any] = {"value": float(value) if math.isfinite(value) else str(value)}
        if held_in in HALVES:
            error = abs(torch.tensor(float(value)).to(held_in).item() - value)
            keys |= {"error": error} if 0 < error < math.inf else {}
        return replace(self._constant(shape, torch.float64, keys), dtype=held_in, stored=held_in)

    def constant(self, tensor: torch.Tensor, error: float = 0) -> Value:
        dtype_name(tensor.dtype)
        values = tensor.detach().to("cpu", torch.float64).contiguous().flatten()
        keys: dict[str, Any] = {"error": error} if error else {}
        if values.numel() == 0 or (values.view(torch.int64) == values[:1].view(torch.int64)).all():
            only = values[0].item() if values.numel() else 0
            keys["value"] = only if math.isfinite(only) else str(only)
        else:
            keys["values"] = hashlib.sha256(values.numpy().data).hexdigest()[:16]
            self.constants[keys["values"]] = values.clone()
        return self._constant(tensor.shape, tensor.dtype, keys)

    def _constant(self, shape: Sequence[int], dtype: torch.dtype, keys: dict[str, Any]) -> Value:
        identity = (math.prod(shape), dtype, repr(keys))
        if identity not in self._known:
            value = self._known[identity] = self.tensor(shape, dtype)
            self.nodes.append(
                Node("constant", [], [value], dtype, self.source | keys | {"shape": list(shape)})
            )
        return self._known[identity].reshape(*shape)

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        if len(parts) == 1:
            return parts[0]
        shape = list(parts[0].shape)
        shape[axis] = sum(part.shape[axis] for part in parts)
        return self.add("concat", *parts, shape=shape, dim=axis)

    def pull_back(
        self, tape: Sequence[Node], result: Value, incoming: Value, operands: set[int]
    ) -> dict[int, Value]:
        """The gradients of some operands of the call that made `tape`, by its
        operators' own backward passes."""

        def key(value: Value) -> int:
            return -value.operand or value.number

        needed = {-operand for operand in operands}
        for node in tape:
            first = node.outputs[0]
            if first and first.is_float and any(x and key(x) in needed for x in node.inputs):
                needed.add(first.number)

        gradients = {key(result): incoming}
        for node in reversed(tape):
            first = node.outputs[0]
            if first is None or first.number not in needed or first.number not in gradients:
                continue
            ports = [(port, x) for port, x in enumerate(node.inputs) if x and key(x) in needed]
            for roughness in dict.fromkeys(node.rough_gradients.get(port) for port, _ in ports):
                parts = {
                    port: self.tensor(x.shape, x.dtype)
                    for port, x in ports
                    if node.rough_gradients.get(port) == roughness
                }
                keys = {"attrs": node.keys["attrs"], **self.source} | (
                    {roughness: True} if roughness else {}
                )
                indices = node.outputs[-1] if node.op in ("sort", "topk") else None
                outputs = [parts.get(port) for port in range(len(node.inputs))]
                self.nodes.append(
                    Node(
                        node.op,
                        node.inputs,
                        outputs,
                        node.dtype,
                        keys,
                        gradients[first.number].reshape(*first.shape),
                        indices,
                    )
                )
                for port, x in ports:
                    if port in parts:
                        earlier = gradients.get(key(x))
                        gradients[key(x)] = (
                            earlier.reshape(*x.shape) + parts[port] if earlier else parts[port]
                        )
        return {operand: gradients[-operand] for operand in operands if -operand in gradients}
