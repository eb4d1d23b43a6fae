"""The operators that jax.numpy, jax.nn, jax.lax and jax.image have."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax, nn

Json = dict[str, Any]
Arrays = dict[str, Array]

DTYPES = {
    "f64": jnp.float64,
    "f32": jnp.float32,
    "f16": jnp.float16,
    "bf16": jnp.bfloat16,
    "e4m3": jnp.float8_e4m3fn,
    "e5m2": jnp.float8_e5m2,
}

PLAIN: dict[str, Callable[..., Any]] = {
    **{name: getattr(nn, name) for name in ("relu", "silu", "sigmoid")},
    **{
        name: getattr(jnp, name) for name in ("tanh", "exp", "log", "sqrt", "abs", "round", "floor")
    },
    **{name: getattr(jnp, name) for name in ("add", "maximum", "remainder")},
    "rsqrt": lax.rsqrt,
    "sub": jnp.subtract,
    "mul": jnp.multiply,
    "div": jnp.divide,
    "pow": jnp.power,
}


def convolution(op: str, attrs: Json, x: Arrays) -> Array:
    weight, groups, dilation = x["weight"], attrs["groups"], attrs["dilation"]
    padding = [(p, p) for p in attrs["padding"]]
    strides, spread = attrs["stride"], [1, 1]
    if op == "conv_transpose2d":
        strides, spread = spread, strides
        reach = [
            d * (k - 1) - p
            for d, k, p in zip(dilation, weight.shape[2:], attrs["padding"], strict=True)
        ]
        padding = [(r, r + extra) for r, extra in zip(reach, attrs["output_padding"], strict=True)]
        grouped = weight.reshape(groups, -1, *weight.shape[1:]).swapaxes(1, 2)
        weight = grouped.reshape(-1, *grouped.shape[2:])[..., ::-1, ::-1]
    output = lax.conv_general_dilated(
        x["data"], weight, strides, padding, spread, dilation, None, groups
    )
    return output + x["bias"][:, None, None] if "bias" in x else output


def pooling(op: str, attrs: Json, data: Array) -> Array:
    kernel, padding = attrs["kernel_size"], attrs["padding"]
    is_dilated = attrs.get("dilation", [1, 1]) != [1, 1]
    if attrs["ceil_mode"] or is_dilated or not attrs.get("count_include_pad", True):
        raise NotImplementedError(
            "JAX's windows have no ceil_mode, no gradient with dilation, and count the padding"
        )
    window = (
        (1, 1, *kernel),
        (1, 1, *(attrs["stride"] or kernel)),
        [(p, p) for p in (0, 0, *padding)],
    )
    if op == "max_pool2d":
        output = lax.reduce_window(data, -jnp.inf, lax.max, *window)
    else:
        output = lax.reduce_window(data, 0.0, lax.add, *window) / (kernel[0] * kernel[1])
    return jnp.asarray(output)


def attention(attrs: Json, x: Arrays) -> Array:
    query, mask = x["query"], x.get("attn_mask")
    is_boolean = mask is not None and mask.dtype == bool
    if (
        query.ndim != 4
        or x["value"].shape[-1] != query.shape[-1]
        or is_boolean
        or query.dtype == "float64"
    ):
        raise NotImplementedError(
            "JAX's attention needs four axes, one width, at most f32, and no boolean mask"
        )
    q, k, v = (x[name].swapaxes(1, 2) for name in ("query", "key", "value"))
    bias = None if mask is None else mask.reshape((1,) * (4 - mask.ndim) + mask.shape)
    output: Array = nn.dot_product_attention(q, k, v, bias=bias, **attrs)
    return output.swapaxes(1, 2)


def standardized(op: str, attrs: Json, x: Arrays) -> Array:
    data = x["data"]
    if op == "layer_norm":
        normal, spread = nn.standardize(data, -1, epsilon=attrs["eps"]), 0
    else:
        sets = data.reshape(len(data), attrs["num_groups"], -1)
        normal, spread = (
            nn.standardize(sets, -1, epsilon=attrs["eps"]).reshape(data.shape),
            data.ndim - 2,
        )
    weight, bias = (
        x[n].reshape(-1, *[1] * spread) if n in x else x0 for n, x0 in (("weight", 1), ("bias", 0))
    )
    return jnp.asarray(normal * weight + bias)


def reduction(op: str, attrs: Json, data: Array) -> Array:
    function: Callable[..., Array] = nn.logsumexp if op == "logsumexp" else getattr(jnp, op)
    extra = {"correction": attrs["correction"]} if op == "var" else {}
    axes = tuple(attrs["dim"]) if attrs["dim"] and data.ndim else None
    return function(data, axis=axes, keepdims=attrs["keepdim"], **extra)


def rearrangement(op: str, attrs: Json, x: Arrays) -> Array:
    match op:
        case "embedding":
            return jnp.take(x["weight"], x["indices"], 0)
        case "gather" | "scatter_add":
            places = list(jnp.indices(x["index"].shape, sparse=True))
            places[attrs["dim"]] = x["index"]
            picked = x["data"].at[tuple(places)]
            src = x.get("src", x["index"])[tuple(slice(size) for size in x["index"].shape)]
            return picked.get() if op == "gather" else picked.add(src)
        case "reshape":
            return x["data"].reshape(attrs["shape"])
        case "flatten":
            data = jnp.atleast_1d(x["data"])
            return lax.collapse(
                data, attrs["start_dim"] % data.ndim, attrs["end_dim"] % data.ndim + 1
            )
        case "transpose":
            return x["data"].swapaxes(attrs["dim0"], attrs["dim1"])
        case "concat":
            return jnp.concatenate([x["a"], x["b"]], attrs["dim"])
    cut = slice(attrs["start"], attrs["stop"], attrs["step"])
    return jnp.moveaxis(jnp.moveaxis(x["data"], attrs["dim"], 0)[cut], 0, attrs["dim"])


def of_data(op: str, attrs: Json, data: Array) -> Array:
    output: Array
    match op:
        case "gelu":
            output = nn.gelu(data, attrs["approximate"] == "tanh")
        case "clamp":
            output = jnp.clip(data, attrs["min"], attrs["max"])
        case "cast":
            if attrs["saturate"] or (attrs["saturate"] is None and attrs["dtype"] == "e4m3"):
                raise NotImplementedError("JAX's cast does not saturate")
            output = data.astype(DTYPES.get(attrs["dtype"], data.dtype)).astype(data.dtype)
        case "softmax" | "log_softmax" | "cumsum":
            function = jnp.cumsum if op == "cumsum" else getattr(nn, op)
            output = function(jnp.atleast_1d(data), attrs["dim"])
        case "max_pool2d" | "avg_pool2d":
            output = pooling(op, attrs, data)
        case "interpolate":
            if attrs["mode"] != "bilinear" or attrs["align_corners"]:
                raise NotImplementedError(
                    "JAX's resize agrees only for bilinear, without align_corners"
                )
            output = jax.image.resize(
                data, (*data.shape[:2], *attrs["size"]), "linear", antialias=False
            )
        case _:
            output = reduction(op, attrs, data)
    return output


def run(op: str, attributes: Json, x: Arrays) -> Arrays:
    attrs = {name: value for name, value in attributes.items() if name != "training"}
    if any(isinstance(v, Array) and "float8" in v.dtype.name for v in x.values()):
        raise NotImplementedError("JAX would keep the result of fp8 inputs in fp8")
    match op:
        case _ if op in PLAIN:
            output = PLAIN[op](*x.values())
        case "linear":
            output = x["data"] @ x["weight"].T + x.get("bias", 0)
        case "matmul":
            output = jnp.matmul(*(x[n].mT if attrs[f"transpose_{n}"] else x[n] for n in "ab"))
        case "conv2d" | "conv_transpose2d":
            output = convolution(op, attrs, x)
        case "attention":
            output = attention(attrs, x)
        case "layer_norm" | "group_norm":
            output = standardized(op, attrs, x)
        case (
            "embedding"
            | "gather"
            | "scatter_add"
            | "reshape"
            | "flatten"
            | "transpose"
            | "concat"
            | "slice"
        ):
            output = rearrangement(op, attrs, x)
        case _:
            output = of_data(op, attrs, x["data"])
    return {"output": output}
