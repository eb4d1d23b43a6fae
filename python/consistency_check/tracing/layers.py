"""Rules for the operators that the catalogue has whole: products, softmax, attention and norms."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from .graph import Number, UntraceableError, Value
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


@rule("_scaled_mm")
def scaled_product(
    call: Call,
    x: Value,
    mat2: Value,
    scale_a: Value,
    scale_b: Value,
    bias: Value | None,
    scale_result: Value | None,
    **_: Any,  # The context, and not use_fast_accum, says how a kernel may add.
) -> Value:
    formats = {torch.float8_e4m3fn: "fp8", torch.float8_e5m2: "fp8_e5m2"}
    if not {x.dtype, mat2.dtype} <= formats.keys() or scale_a.dtype != torch.float32:
        raise UntraceableError("its _scaled_mm has swizzled block scales")
    a_scale, b_scale = (
        scale.reshape(1, 1) if scale.size == 1 else scale for scale in (scale_a, scale_b)
    )
    result = call.graph.add(
        "scaled_matmul",
        x,
        a_scale,
        mat2,
        b_scale,
        bias,
        shape=call.shape,
        dtype=torch.float32 if call.dtype in formats else call.dtype,
        a_format=formats[x.dtype],
        b_format=formats[mat2.dtype],
    )
    return result / scale_result if scale_result and call.dtype in formats else result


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
    if call.is_half_on_cpu:
        # Through im2col, each tap's part of an image is stored and then added. Without oneDNN,
        # so is each image's part of the weight's gradient.
        node, onednn = call.graph.nodes[-1], torch.ops.mkldnn
        has_onednn = torch.backends.mkldnn.is_available() and (
            onednn._is_mkldnn_bf16_supported()
            if call.dtype == torch.bfloat16
            else onednn._is_mkldnn_fp16_supported()
        )
        has_taps = math.prod(weight.shape[2:]) > 1
        if has_taps and is_transposed:
            node.keys["stores_partial_sums"] = True
        rough = [0] * (has_taps and not is_transposed) + [1, 2] * (not has_onednn)
        node.rough_gradients |= dict.fromkeys(rough, "stores_partial_sums")
    return result


# Softmax


@rule("_softmax _log_softmax", gradients="x")
def softmax(call: Call, x: Value, dim: int, **_: Any) -> Value:
    if call.name == "_softmax" or not call.is_half_on_cpu:
        result = x.to(call.dtype).apply(call.name.removeprefix("_"), dim=dim)
        # Off the last axis it stores each power before it divides.
        return (
            result * 1
            if call.is_half_on_cpu and x.shape and dim % len(x.shape) < len(x.shape) - 1
            else result
        )
    # It stores the sum and its logarithm, which is at most that of the count.
    call.is_whole = False
    error = torch.finfo(call.dtype).eps / 2 * (1 + math.log(x.shape[dim] if x.shape else 1))
    return x.to(call.dtype).wide().apply("log_softmax", dim=dim) + call.graph.constant(
        torch.zeros(()), error
    )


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


@rule(
    "native_batch_norm _native_batch_norm_legit _batch_norm_with_update cudnn_batch_norm",
    gradients="x weight bias",
)
def batch_norm(
    call: Call, x: Value, weight: Value | None, bias: Value | None, **state: Any
) -> Value:
    planes = x.reshape(*x.shape[:2], -1)
    eps: Any = state.get("eps", state.get("epsilon"))
    mean, variance = state.get("running_mean"), state.get("running_var")

    def normalised(centre: Value, factor: Value) -> Value:
        """Kernels fold the statistics into a factor and a shift."""
        scale = (factor.wide() * weight if weight else factor.wide()).reshape(-1, 1)
        shift = -(scale * centre.reshape(-1, 1))
        return planes.wide() * scale + (shift + bias.reshape(-1, 1) if bias else shift)

    if not state.get("training", True):
        assert mean
        assert variance
        return normalised(
            mean, ((variance if call.is_half_on_cpu else variance.wide()) + eps).apply("rsqrt")
        )
    share: Any = state.get("momentum", state.get("exponential_average_factor"))
    for name, op, old in (("running_mean", "mean", mean), ("running_var", "var", variance)):
        if old:
            fresh = reduce(op, planes, [0, 2]).reshape(-1)
            call.updates[name] = fresh.to(old.dtype) * share + old * (1 - share)
    call.differentiated = call.graph.add("batch_norm", planes, weight, bias, eps=eps)
    if not call.is_half_on_cpu or call.results[1].dtype != call.dtype:
        return call.differentiated
    # The forward pass too reads the statistics as it has stored them.
    spread = reduce("var", planes, [0, 2], correction=0).reshape(-1).wide() + eps
    return normalised(reduce("mean", planes, [0, 2]), spread.apply("rsqrt").to(call.dtype))
