"""Rules for the operators that the catalogue has whole: products, softmax, norms, attention and pools."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from .graph import HALVES, Number, UntraceableError, Value
from .reductions import reduce
from .rules import Call, rule

# Products


def _product(a: Value, b: Value, shape: Sequence[int], dtype: torch.dtype) -> Value:
    left, right = (a.graph.transposes.get((x.number, x.shape)) for x in (a, b))
    return a.graph.add(
        "matmul",
        left or a,
        right or b,
        shape=shape,
        dtype=dtype,
        transpose_a=bool(left),
        transpose_b=bool(right),
    )


@rule("mm bmm mv dot vdot _int_mm")
def product(call: Call, x: Value, **others: Any) -> Value:
    other = next(value for value in others.values() if isinstance(value, Value))
    return _product(x, other, call.shape, call.dtype)


@rule("addmm baddbmm addmv")
def product_and_sum(call: Call, x: Value, beta: Number, alpha: Number, **factors: Value) -> Value:
    a, b = factors.values()
    weight = call.graph.transposes.get((b.number, b.shape))
    if call.name == "addmm" and x.shape == call.shape[1:] and alpha == beta == 1:
        return call.graph.add("linear", a, weight or b.permute([1, 0]), x, shape=call.shape)
    result = _product(a, b, call.shape, call.dtype)
    scaled = result if alpha == 1 else result * alpha
    return scaled if beta == 0 else scaled + (x if beta == 1 else x * beta)


@rule("convolution", gradients="x weight bias")
def convolution(call: Call, x: Value, weight: Value, bias: Value | None, **settings: Any) -> Value:
    is_transposed, extra = settings.pop("transposed"), settings.pop("output_padding")
    op = f"conv{'_transpose' * is_transposed}{len(x.shape) - 2}d"
    result = call.graph.add(
        op,
        x,
        weight,
        bias,
        shape=call.shape,
        output_padding=extra if is_transposed else None,
        **settings,
    )
    return result


# Softmax


@rule("_softmax _log_softmax", gradients="x")
def softmax(call: Call, x: Value, dim: int, **_: Any) -> Value:
    return x.to(call.dtype).apply(call.name.removeprefix("_"), dim=dim)


@rule("_safe_softmax", gradients="x")
def safe_softmax(call: Call, x: Value, dim: int, **_: Any) -> Value:
    """A row that is all masked gives zeros."""
    scores = x.to(call.dtype)
    has_key = reduce("amax", scores, dim).compare("ne", -math.inf)
    return has_key.pick(has_key.pick(scores, 0).apply("softmax", dim=dim), 0)


@rule(
    "_scaled_dot_product_flash_attention_for_cpu _scaled_dot_product_flash_attention "
    "_scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention",
    gradients="query key value attn_bias",
)
def attention(
    call: Call, query: Value, key: Value, value: Value, **settings: Any
) -> list[Value | None]:
    if settings["dropout_p"]:
        raise UntraceableError("its attention draws random numbers for dropout")
    mask = settings.get("attn_mask") or settings.get("attn_bias")
    if mask and mask.is_float != mask.stored.is_floating_point:
        mask = mask.copy()
    result = call.graph.add(
        "attention",
        query,
        key,
        value,
        mask,
        shape=call.shape,
        is_causal=settings["is_causal"],
        scale=settings["scale"],
    )
    if call.is_half_on_cpu:
        # It adds each block of queries onto the stored gradients of the keys and values.
        call.graph.nodes[-1].rough_gradients |= dict.fromkeys((1, 2), "stores_partial_sums")
    return [result]


# Norms


def _flat(x: Value | None) -> Value | None:
    return x and x.reshape(-1)


@rule("native_layer_norm", gradients="x weight bias")
def layer_norm(
    call: Call, x: Value, normalized_shape: list[int], eps: float, **affine: Value | None
) -> list[Value]:
    rows = x.reshape(-1, math.prod(normalized_shape))
    result = call.graph.add(
        "layer_norm", rows, _flat(affine["weight"]), _flat(affine["bias"]), eps=eps
    )
    return [
        result,
        *(call.graph.add_result(rows.shape[:1], x.wide().dtype) for _ in ("mean", "rstd")),
    ]


@rule("_fused_rms_norm", gradients="x weight")
def rms_norm(
    call: Call, x: Value, normalized_shape: list[int], weight: Value | None, eps: float | None
) -> Value:
    rows = x.reshape(-1, math.prod(normalized_shape))
    return call.graph.add(
        "rms_norm", rows, _flat(weight), eps=torch.finfo(x.wide().dtype).eps if eps is None else eps
    )


@rule("native_group_norm", gradients="x weight bias")
def group_norm(
    call: Call, x: Value, weight: Value | None, bias: Value | None, **sizes: Any
) -> Value:
    planes = x.reshape(sizes["N"], sizes["C"], sizes["HxW"])
    return call.graph.add(
        "group_norm", planes, weight, bias, num_groups=sizes["group"], eps=sizes["eps"]
    )


@rule("native_batch_norm _native_batch_norm_legit cudnn_batch_norm", gradients="x weight bias")
def batch_norm(
    call: Call, x: Value, weight: Value | None, bias: Value | None, **state: Any
) -> Value:
    planes = x.reshape(*x.shape[:2], -1)
    eps = state.get("eps", state.get("epsilon"))
    mean, variance = state.get("running_mean"), state.get("running_var")
    if not state["training"]:
        assert mean
        assert variance
        # Kernels fold the statistics into a factor and a shift.
        factor = (variance.wide() + eps).apply("rsqrt")
        factor = (factor * weight if weight else factor).reshape(-1, 1)
        shift = -(factor * mean.reshape(-1, 1))
        return planes.wide() * factor + (shift + bias.reshape(-1, 1) if bias else shift)
    share = state.get("momentum", state.get("exponential_average_factor"))
    for name, op, old in (("running_mean", "mean", mean), ("running_var", "var", variance)):
        if old:
            fresh = reduce(op, planes, [0, 2]).reshape(-1)
            call.updates[name] = fresh.to(old.dtype) * share + old * (1 - share)
    return call.graph.add("batch_norm", planes, weight, bias, eps=eps)


# Pools and samplers


def _planes(x: Value, axes: int) -> Value:
    return x.reshape(1, -1, *x.shape[-axes:])


@rule("max_pool2d_with_indices max_pool3d_with_indices avg_pool2d avg_pool3d", gradients="x")
def pool(call: Call, x: Value, stride: list[int], **settings: Any) -> Value:
    op = call.name.removesuffix("_with_indices")
    if settings.pop("divisor_override", None):
        raise UntraceableError("divisor_override has no definition here")
    axes = int(op[-2])
    result = call.graph.add(
        op, _planes(x, axes), shape=call.shape, stride=stride or None, **settings
    )
    if call.dtype in HALVES:
        call.gradients_round_each_step(0)  # Windows that overlap add onto the stored gradient.
    return result


@rule(
    "_adaptive_avg_pool2d _adaptive_avg_pool3d adaptive_max_pool2d adaptive_max_pool3d",
    gradients="x",
)
def adaptive_pool(call: Call, x: Value, output_size: list[int]) -> Value:
    """One axis at a time, since each window is a box."""
    op = "amax" if "max" in call.name else "mean"
    result = x
    for axis, count in enumerate(output_size, len(x.shape) - len(output_size)):
        length = x.shape[axis]
        if length % count == 0:
            split = result.reshape(
                *result.shape[:axis], count, length // count, *result.shape[axis + 1 :]
            )
            result = (
                reduce(op, split, axis + 1).reshape(
                    *result.shape[:axis], count, *result.shape[axis + 1 :]
                )
                if count < length
                else result
            )
            continue
        ends = [(i * length // count, -((i + 1) * length // -count)) for i in range(count)]
        result = call.graph.concat(
            [reduce(op, result.narrow(axis, start, end - start), axis) for start, end in ends], axis
        )
    return result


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
