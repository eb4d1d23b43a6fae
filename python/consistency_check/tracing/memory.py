"""What each storage holds, so that views and in-place updates need no rules of their own."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef

from .graph import PACKED, Graph, Shape, UntraceableError, Value, dtype_name, row_major

Layout = tuple[Shape, Shape, int]


def _layout(tensor: Tensor) -> Layout:
    return tuple(tensor.shape), tuple(tensor.stride()), int(tensor.storage_offset())


def _whole(tensor: Tensor) -> Tensor:
    """All of its storage."""
    return tensor.as_strided([tensor.untyped_storage().nbytes() // tensor.itemsize], [1], 0)


def _fingerprint(tensor: Tensor) -> int:
    return hash(_whole(tensor)[: 1 << 12].view(torch.uint8).cpu().numpy().tobytes())


def _key(tensor: Tensor) -> StorageWeakRef:
    if tensor.layout != torch.strided or type(tensor) not in (Tensor, torch.nn.Parameter):
        raise UntraceableError("it has a sparse tensor, or one of a subclass")
    if tensor.dtype != PACKED:
        dtype_name(tensor.dtype)
    return StorageWeakRef(tensor.untyped_storage())


@dataclass
class Contents:
    dtype: torch.dtype
    fingerprint: int
    views: dict[Layout, Value] = field(default_factory=dict)
    """The first covers the storage. None for a constant, whose values are the real tensor's."""
    depends_on_inputs: bool = False
    missing: str = ""
    """Why it cannot be read."""
    make: Callable[[], None] | None = None
    """Writes it, for a result that is seldom read."""
    written: int = 0
    """How often an operator has changed it."""


class Memory:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._contents: dict[StorageWeakRef, Contents] = {}

    def contents(self, tensor: Tensor) -> Contents:
        return self._contents.get(_key(tensor)) or Contents(tensor.dtype, 0)

    def is_untouched(self, tensor: Tensor) -> bool:
        known = self._contents.get(_key(tensor))
        return not known or tensor.dtype != known.dtype or known.fingerprint == _fingerprint(tensor)

    def check_untouched(self, tensor: Tensor) -> None:
        if not self.is_untouched(tensor):
            raise UntraceableError(
                "a tensor is written outside PyTorch's operators, as by an extension"
            )

    def set_constant(self, tensor: Tensor, missing: str = "") -> None:
        self._contents[_key(tensor)] = Contents(tensor.dtype, _fingerprint(tensor), missing=missing)

    def read(self, tensor: Tensor) -> Value:
        if tensor.dtype == PACKED:
            return self.read(tensor.view(torch.uint8))
        if make := self.contents(tensor).make:
            make()
        contents = self.contents(tensor)
        if tensor.numel() and contents.missing:
            raise UntraceableError(contents.missing)
        if not tensor.numel() or not contents.views:
            return self.graph.constant(tensor)
        if tensor.dtype != contents.dtype:
            if tensor.itemsize != contents.dtype.itemsize:
                raise UntraceableError("it reads a tensor's bits as a dtype of another size")
            return self.read(tensor.view(contents.dtype)).bits_as(tensor.dtype)
        layout = _layout(tensor)
        if layout not in contents.views:
            contents.views[layout] = self._in_storage_order(tensor).strided(*layout)
        return contents.views[layout]

    def before_write(self, tensor: Tensor) -> Value | None:
        """What its storage holds, if writing the tensor leaves some of that."""
        if self._covers(tensor):
            return None
        if self.contents(tensor).dtype != tensor.dtype:
            raise UntraceableError("it writes part of a tensor as another dtype")
        return (
            self._in_storage_order(tensor)
            if self.contents(tensor).views
            else self.graph.constant(_whole(tensor))
        )

    def write(
        self, tensor: Tensor, value: Value, *, depends_on_inputs: bool, rest: Value | None = None
    ) -> None:
        """Call it once the real tensor has its new values. `rest` is from `before_write`."""
        if tensor.dtype == PACKED:
            tensor = tensor.view(torch.uint8)
        old = self.contents(tensor)
        layout = shape, strides, offset = _layout(tensor)
        value = value.to(tensor.dtype).reshape(*shape)
        if not self._covers(tensor):
            rest = rest or self.graph.number(0, tensor.dtype, _whole(tensor).shape)
            value = self.graph.add(
                "as_strided_scatter", rest, value, size=shape, stride=strides, offset=offset
            )
            layout = (value.size,), (1,), 0
            value = value.reshape(-1)
            depends_on_inputs |= old.depends_on_inputs
        self._contents[_key(tensor)] = Contents(
            tensor.dtype,
            _fingerprint(tensor),
            {layout: value},
            depends_on_inputs,
            written=old.written + 1,
        )

    @staticmethod
    def _covers(tensor: Tensor) -> bool:
        axes = sorted(
            (axis for axis in zip(tensor.stride(), tensor.shape, strict=True) if axis[1] != 1),
            reverse=True,
        )
        is_dense = tuple(stride for stride, _ in axes) == row_major([size for _, size in axes])
        return is_dense and math.prod(tensor.shape) == _whole(tensor).numel()

    def _in_storage_order(self, tensor: Tensor) -> Value:
        views = self.contents(tensor).views
        (_, strides, _), value = next(iter(views.items()))
        flat = (value.size,), (1,), 0
        if flat not in views:
            order = sorted(range(len(strides)), key=lambda axis: -strides[axis])
            views[flat] = value.permute(order).reshape(-1)
        return views[flat]
