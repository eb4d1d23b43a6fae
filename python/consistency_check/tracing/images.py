"""Rules for pooling, sampling and resizing."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .graph import HALVES, UntraceableError, Value
from .reductions import reduce
from .rules import Call, Result, rule


def _planes(x: Value, axes: int) -> Value:
    return x.reshape(1, -1, *x.shape[-axes:])


class _Windows:
    """A copy of each window of some planes, as [planes, positions, taps]."""

    def __init__(self, planes: Value, taps_by_axis: list[tuple[Tensor, Tensor]]) -> None:
        """For each axis it takes the pixels as [positions, taps], and whether each counts."""
        pixels, counts = torch.zeros(1, 1, dtype=torch.int64), torch.ones(1, 1, dtype=torch.bool)
        for size, (along, is_inside) in zip(planes.shape[2:], taps_by_axis, strict=True):
            pixels = (pixels[:, None, :, None] * size + along[:, None]).flatten(2).flatten(0, 1)
            counts = (counts[:, None, :, None] & is_inside[:, None]).flatten(2).flatten(0, 1)
        # A tap that does not count stands for one that does.
        pixels = pixels.where(counts, pixels.gather(1, counts.int().argmax(1, keepdim=True)))
        self.graph, self.counts = planes.graph, counts
        shape = (planes.shape[1], *pixels.shape)
        self.pixels = self.graph.constant(pixels).expand(shape)
        self.values = self.graph.add(
            "gather",
            planes.reshape(shape[0], -1),
            self.pixels.reshape(shape[0], -1),
            shape=(shape[0], pixels.numel()),
            dim=1,
        ).reshape(*shape)

    def places_of_maxima(self) -> Value:
        shape = (*self.values.shape[:2], 1)
        taps = self.graph.add("argmax", self.values, shape=shape, dtype=torch.int64, keepdim=True)
        return self.graph.add("gather", self.pixels, taps, shape=shape, dim=2)


def _pool_indices(call: Call, planes: Value) -> Value:
    sizes, taps = planes.shape[2:], []
    for axis, size in enumerate(sizes):
        lists = (
            call.arguments[name] or call.arguments["kernel_size"]
            for name in ("kernel_size", "stride", "padding", "dilation")
        )
        kernel, stride, padding, dilation = (values[axis % len(values)] for values in lists)
        along = (
            torch.arange(call.shape[axis - len(sizes)])[:, None] * stride
            - padding
            + torch.arange(kernel) * dilation
        )
        taps.append((along, (along >= 0) & (along < size)))
    return _Windows(planes, taps).places_of_maxima()


@rule("max_pool2d_with_indices max_pool3d_with_indices avg_pool2d avg_pool3d", gradients="x")
def pool(call: Call, x: Value, stride: list[int], **settings: Any) -> list[Result]:
    op = call.name.removesuffix("_with_indices")
    if settings.pop("divisor_override", None):
        raise UntraceableError("divisor_override has no definition here")
    axes = int(op[-2])
    result = call.graph.add(
        op, _planes(x, axes), shape=call.shape, stride=stride or None, **settings
    )
    if call.dtype in HALVES:
        call.gradients_round_each_step(0)  # Windows that overlap add onto the stored gradient.
    return [result, partial(_pool_indices, call, _planes(x, axes))]


@rule(
    "_adaptive_avg_pool2d _adaptive_avg_pool3d adaptive_max_pool2d adaptive_max_pool3d",
    gradients="x",
)
def adaptive_pool(call: Call, x: Value, output_size: list[int]) -> list[Result]:
    planes, taps = _planes(x, len(output_size)), []
    for size, count in zip(planes.shape[2:], output_size, strict=True):
        starts, ends = (
            torch.arange(count) * size // count,
            (torch.arange(1, count + 1) * size + count - 1) // count,
        )
        along = starts[:, None] + torch.arange(int((ends - starts).max()))
        taps.append((along, along < ends[:, None]))
    windows = _Windows(planes, taps)
    if call.dtype in HALVES:
        call.gradients_round_each_step(0)
    if "max" in call.name:
        return [reduce("amax", windows.values, 2), windows.places_of_maxima]
    total = reduce("sum", call.graph.constant(windows.counts).pick(windows.values, 0), 2)
    if call.is_half_on_cpu and len(output_size) == 3:
        call.rounds_each_step()
    # Kernels divide by one side after another.
    for axis, (_, is_inside) in enumerate(taps):
        sides = call.graph.constant(is_inside.sum(1)).reshape(-1, *[1] * (len(taps) - axis - 1))
        total = total.reshape(-1, *output_size) / sides
    return [total]


@rule("grid_sampler_2d cudnn_grid_sampler", gradients="x grid")
def grid_sample(call: Call, x: Value, grid: Value, **settings: Any) -> Value:
    result = call.graph.add(
        "grid_sample",
        x,
        grid,
        shape=call.shape,
        mode=("bilinear", "nearest", "bicubic")[settings.get("interpolation_mode", 0)],
        padding_mode=("zeros", "border", "reflection")[settings.get("padding_mode", 0)],
        align_corners=settings.get("align_corners", True),
    )
    if call.dtype in HALVES:
        call.rounds_each_step()
        call.gradients_round_each_step(0, 1)
    return result


def _resizing_weights(call: Call, axis: int) -> Tensor:
    """For each pixel of the result along one axis, the weight of each of the input's,
    from PyTorch in f64."""
    axes, length = len(call.shape) - 2, call.arguments["x"].shape[axis]

    def along(size: int, others: int) -> list[int]:
        return [size if other == axis else others for other in range(2, 2 + axes)]

    scales = [x for name, x in call.arguments.items() if name.startswith("scales")]
    own_scale = [scale if other == axis else None for other, scale in enumerate(scales, 2)]
    pixels = (
        torch.eye(length, dtype=torch.float64)
        .reshape(1, length, *along(length, 1))
        .expand(1, length, *along(length, 2))
    )
    resize = getattr(torch.ops.aten, call.name).default
    weights: Tensor = resize(
        pixels, along(call.shape[axis], 2), call.arguments["align_corners"], *own_scale
    )
    return weights.movedim(axis, 2).reshape(length, call.shape[axis], -1)[..., 0].T


@rule(
    "upsample_linear1d upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d "
    "_upsample_bilinear2d_aa _upsample_bicubic2d_aa",
    gradients="x",
)
def resize(call: Call, x: Value, **_: Any) -> Value:
    """One axis at a time. A kernel rounds each coordinate, and so each weight, at the
    image's size."""
    if not x.is_float:
        raise UntraceableError("resizing integers has no definition here")
    result = x
    for axis in range(2, len(x.shape)):
        weights, length = _resizing_weights(call, axis), x.shape[axis]
        # One more tap on each side, which a rounded coordinate may reach.
        taps = min(int((weights != 0).sum(1).max()) + 2, length)
        first = ((weights != 0).int().argmax(1) - 1).clamp(0, length - taps)
        pixels = first[:, None] + torch.arange(taps, device="cpu")
        error = 2 * torch.finfo(x.wide().dtype).eps * (length + 4) + (
            torch.finfo(x.dtype).eps / 2 if x.dtype in HALVES else 0
        )

        lines = result.reshape(math.prod(result.shape[:axis]), length, -1)
        shape = (lines.shape[0], pixels.numel(), lines.shape[2])
        picked = call.graph.add(
            "gather",
            lines,
            call.graph.constant(pixels).reshape(-1, 1).expand(shape),
            shape=shape,
            dim=1,
        )
        if x.dtype in HALVES:
            call.gradients_round_each_step(0)
        terms = picked.reshape(shape[0], *pixels.shape, shape[2]) * call.graph.constant(
            weights.gather(1, pixels), error
        ).reshape(*pixels.shape, 1)
        result = reduce("sum", terms, 2).reshape(
            *result.shape[:axis], -1, *result.shape[axis + 1 :]
        )
    return result
