"""Rules for reductions, scans and orderings."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from .graph import UntraceableError, Value
from .rules import Call, rule

Axes = int | Sequence[int] | None


def reduce(op: str, x: Value, dim: Axes, **attrs: Any) -> Value:
    """Keeps the axes. The recorder gives a result its real shape."""
    axes = [dim] if isinstance(dim, int) else dim or range(len(x.shape))
    reduced = sorted({axis % len(x.shape) for axis in axes}) if x.shape else []
    shape = [1 if axis in reduced else size for axis, size in enumerate(x.shape)]
    return x.graph.add(op, x, shape=shape, dim=reduced, keepdim=True, **attrs)


def _terms(call: Call, x: Value) -> Value:
    return x.to(call.dtype) if call.dtype.is_floating_point else x.to(call.dtype).to(torch.int64)


@rule("sum mean")
def total(call: Call, x: Value, dim: Axes = None, **_: Any) -> Value:
    if (
        call.stores_in
        and call.results[0].is_cpu
        and any(name.startswith("nll_loss") for name in call.part_of)
    ):
        # It adds in a cascade of stored sums.
        result = reduce(call.name, x.to(call.stores_in), dim)
        call.graph.nodes[-1].keys["stores_partial_sums"] = True
        return result
    return reduce(call.name, _terms(call, x), dim)


@rule("prod logsumexp amax amin", gradients="x")
def whole_reduction(call: Call, x: Value, dim: Axes = None, **_: Any) -> Value:
    result = reduce(call.name, _terms(call, x), dim)
    if call.name in ("prod", "logsumexp") and call.is_half_on_cpu:
        call.rounds_each_step()
        call.gradients_round_each_step(0)
    return result


@rule("any all")
def any_or_all(call: Call, x: Value, dim: Axes = None, **_: Any) -> Value:
    mask = x.to(torch.bool)
    if dim is not None and not isinstance(dim, int) and not dim:
        return mask
    counted = mask if call.name == "any" else mask.apply("logical_not")
    return reduce("sum", counted.to(torch.int64), dim).compare(
        "ne" if call.name == "any" else "eq", 0
    )


@rule("var std", gradients="x")
def spread(
    call: Call, x: Value, dim: Axes = None, correction: float | None = None, **_: Any
) -> Value:
    variance = reduce("var", x, dim, correction=1 if correction is None else correction)
    return variance.apply("sqrt") if call.name == "std" else variance


@rule("var_mean std_mean")
def spread_and_mean(
    call: Call, x: Value, dim: Axes = None, correction: float | None = None, **_: Any
) -> list[Value]:
    variance = reduce("var", x.wide(), dim, correction=1 if correction is None else correction)
    return [variance.apply("sqrt") if call.name == "std_mean" else variance, reduce("mean", x, dim)]


@rule("cumsum")
def cumsum(call: Call, x: Value, dim: int, **_: Any) -> Value:
    return _terms(call, x).apply("cumsum", dim=dim)


@rule("cumprod", gradients="x")
def cumprod(call: Call, x: Value, dim: int, **_: Any) -> Value:
    """In doubling steps, which round as often as a loop does."""
    result = _terms(call, x)
    length = x.shape[dim] if x.shape else 1
    for step in (1 << k for k in range(max(length - 1, 0).bit_length())):
        later = result.narrow(dim, step, length - step) * result.narrow(dim, 0, length - step)
        result = call.graph.concat([result.narrow(dim, 0, step), later], dim)
    return result


def _ordered(op: str, x: Value, dim: int, count: int, **attrs: Any) -> list[Value]:
    shape = [count if axis == dim % len(x.shape) else size for axis, size in enumerate(x.shape)]
    values = x.graph.add(op, x, shape=shape, dim=dim, **attrs)
    return [values, x.graph.add_result(shape, torch.int64)]


@rule("sort", gradients="x")
def sort(
    _call: Call, x: Value, dim: int, *, descending: bool, stable: bool | None = None
) -> list[Value]:
    return _ordered(
        "sort", x, dim, x.shape[dim] if x.shape else 1, descending=descending, stable=stable
    )


@rule("topk", gradients="x")
def topk(_call: Call, x: Value, k: int, dim: int, **order: bool) -> list[Value]:
    return _ordered("topk", x, dim, k, k=k, **order)


@rule("max min", gradients="x")
def extreme(call: Call, x: Value, dim: int | None = None, **_: Any) -> list[Value]:
    if dim is None:
        return [reduce("a" + call.name, x, None)]
    if call.name == "max" or not x.is_float:
        return _ordered("topk", x, dim, 1, k=1, largest=call.name == "max")
    # Unlike in topk, a NaN is the least.
    negated, indices = _ordered("topk", -x, dim, 1, k=1)
    return [-negated, indices]


@rule("argmax argmin")
def extreme_index(call: Call, x: Value, dim: int | None, **_: Any) -> Value:
    line = x.reshape(-1) if dim is None else x
    return call.graph.add(call.name, line, shape=call.shape, dtype=torch.int64, dim=dim)


@rule("kthvalue median", gradients="x")
def of_one_rank(
    call: Call, x: Value, dim: int | None = None, k: int | None = None, **_: Any
) -> list[Value]:
    line, axis = (x.reshape(-1), 0) if dim is None or not x.shape else (x, dim)
    if math.prod(line.shape) == 0:
        raise UntraceableError("it takes the median of nothing")
    rank = (line.shape[axis] - 1) // 2 if k is None else k - 1
    ordered = _ordered("sort", line, axis, line.shape[axis])
    if k is None and x.is_float:
        # A median is NaN if any element is, and those sort last.
        last = [value.narrow(axis, line.shape[axis] - 1, 1) for value in ordered]
        has_nan = last[0].apply("isnan", dtype=torch.bool)
        return [
            has_nan.pick(end, value.narrow(axis, rank, 1))
            for end, value in zip(last, ordered, strict=True)
        ]
    return [value.narrow(axis, rank, 1) for value in ordered]
