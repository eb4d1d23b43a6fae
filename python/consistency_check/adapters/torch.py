"""Each operator as PyTorch or torchvision computes it."""

import importlib
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Json = dict[str, Any]
Tensors = dict[str, Tensor]

DTYPES = {
    "f64": torch.float64,
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "e4m3": torch.float8_e4m3fn,
    "e5m2": torch.float8_e5m2,
}

# By default cuBLAS may add partial sums in 16 bits, which this context does not declare.
torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False


def vision(op: str, *arguments: object, **keywords: object) -> Tensor:
    try:
        output: Tensor = getattr(importlib.import_module("torchvision.ops"), op)(
            *arguments, **keywords
        )
    except ModuleNotFoundError:
        raise NotImplementedError(f"{op} needs torchvision") from None
    return output


def affine_grid(theta: Tensor, size: list[int], *, align_corners: bool) -> Tensor:
    return functional.affine_grid(theta.reshape(-1, 2, 3), [len(theta), 1, *size], align_corners)


def rmsprop(attrs: Json, x: Tensors) -> Tensors:
    """torch.optim's, within MXNet's scaling and clipping. Its momentum buffer is delta / -lr."""
    if attrs["eps_placement"] != "outside" or attrs.get("multi_precision"):
        raise NotImplementedError(
            "PyTorch's RMSprop has eps outside the root, and no master weights"
        )
    weight, centered, lr = x["weight"].clone(), attrs["centered"], attrs["lr"]
    momentum = attrs["momentum"] if centered else 0
    optimizer = torch.optim.RMSprop(
        [weight], lr, attrs["alpha"], attrs["eps"], 0, momentum, centered
    )
    n, mean, delta = (
        x.get(name, torch.zeros_like(weight)).clone() for name in ("n", "mean", "delta")
    )
    state = {
        "step": torch.tensor(0.0),
        "square_avg": n,
        "grad_avg": mean,
        "momentum_buffer": delta / -lr,
    }
    optimizer.state[weight] = state
    weight.grad = x["grad"] * attrs["rescale_grad"] + attrs["weight_decay"] * weight
    if limit := attrs["clip_gradient"]:
        weight.grad.clamp_(-limit, limit)
    optimizer.step()
    if limit := attrs["clip_weights"]:
        weight.clamp_(-limit, limit)
    results = {"weight": weight, "n": n} | ({"mean": mean} if centered else {})
    return results | ({"delta": -lr * state["momentum_buffer"]} if momentum else {})


def descent(op: str, attrs: Json, x: Tensors) -> Tensors:
    settings = {name: value for name, value in attrs.items() if name not in ("step", "steps")}
    weight = x["weight"].clone()
    optimizer = (torch.optim.SGD if op == "sgd" else torch.optim.Adam)([weight], **settings)
    states = {name: state.clone() for name, state in x.items() if name not in ("weight", "grad")}
    if op == "adam":
        kept = ["exp_avg", "exp_avg_sq"] + ["max_exp_avg_sq"] * attrs["amsgrad"]
        states = {name: torch.zeros_like(weight) for name in kept} | states
        states["step"] = torch.tensor(float(attrs["step"]))
    optimizer.state[weight] = states
    weight.grad = x["grad"].clone()
    optimizer.step()
    return {"weight": weight} | {name: state for name, state in states.items() if name != "step"}


def normalisation(op: str, attrs: Json, x: Tensors, *, training: bool) -> Tensors:
    data, weight, bias, eps = x["data"], x.get("weight"), x.get("bias"), attrs["eps"]
    if op == "layer_norm":
        output, mean, rstd = torch.native_layer_norm(data, data.shape[-1:], weight, bias, eps)
        return {"output": output, "mean": mean, "rstd": rstd}
    if op == "rms_norm":
        if bias is None:
            return {"output": functional.rms_norm(data, [data.shape[-1]], weight, eps)}
        # PyTorch's has no bias. It is added as a fused kernel would, before the result is stored.
        wide = torch.promote_types(data.dtype, torch.float32)
        scale = None if weight is None else weight.to(wide)
        scaled = functional.rms_norm(data.to(wide), [data.shape[-1]], scale, eps)
        return {"output": (scaled + bias).to(data.dtype)}
    if op == "group_norm":
        if weight is None and bias is not None:
            weight = torch.ones_like(bias)  # Its backward pass raises an error without one.
        return {"output": functional.group_norm(data, attrs["num_groups"], weight, bias, eps)}
    running = {name: x[name].clone() for name in x if name.startswith("running_")}
    statistics = running.get("running_mean"), running.get("running_var")
    training = training or not running
    output = functional.batch_norm(
        data, *statistics, weight, bias, training, attrs["momentum"], eps
    )
    return {"output": output, **running}


def rope(data: Tensor, base: float, *, interleaved: bool) -> Tensor:
    """As language models write it: the angles in at least f32, their tables in the data's type."""
    positions, width = data.shape[2:]
    wide = torch.promote_types(data.dtype, torch.float32)
    frequencies = 1 / base ** (torch.arange(0, width, 2, dtype=wide, device=data.device) / width)
    angles = torch.arange(positions, dtype=wide, device=data.device)[:, None] * frequencies
    cos, sin = angles.cos().to(data.dtype), angles.sin().to(data.dtype)
    u, v = (data[..., ::2], data[..., 1::2]) if interleaved else data.chunk(2, -1)
    turned = torch.stack([u * cos - v * sin, v * cos + u * sin], -1 if interleaved else -2)
    return turned.flatten(-2)


def attention(attrs: Json, x: Tensors) -> Tensor:
    if attrs["is_causal"] and "attn_mask" in x:
        raise NotImplementedError("PyTorch's attention takes a mask or is_causal, and not both")
    operands = x["query"], x["key"], x["value"]
    has_heads = x["query"].dim() > 2
    return functional.scaled_dot_product_attention(
        *operands, x.get("attn_mask"), enable_gqa=has_heads, **attrs
    )


def cast(attrs: Json, data: Tensor) -> Tensor:
    if attrs.get("saturate") is not None:
        raise NotImplementedError("PyTorch's cast has no choice of saturating")
    return data.to(DTYPES.get(attrs["dtype"], data.dtype)).to(data.dtype)


def sampler(op: str, attrs: Json, x: Tensors) -> Tensor:
    match op:
        case "deform_conv2d":
            settings = dict(attrs)
            if settings.pop("border", "zeros") != "zeros":
                raise NotImplementedError('torchvision has only "border": "zeros"')
            operands = x["data"], x["offset"], x["weight"], x.get("bias")
            return vision(op, *operands, mask=x.get("mask"), **settings)
        case "roi_align":
            return vision(op, x["data"], x["rois"], **attrs)
        case "affine_grid":
            return affine_grid(
                x["theta"], attrs["output_size"], align_corners=attrs["align_corners"]
            )
        case "grid_sample":
            return functional.grid_sample(x["data"], x["grid"], **attrs)
        case "spatial_transformer":
            grid = affine_grid(x["theta"], attrs["output_size"], align_corners=True)
            return functional.grid_sample(x["data"], grid, align_corners=True)
    aligned = attrs.get("align_corners") or None
    output: Tensor = functional.interpolate(x["data"], attrs["size"], None, attrs["mode"], aligned)
    return output


def rearrangement(op: str, attrs: Json, x: Tensors) -> Tensor:
    match op:
        case "embedding":
            return functional.embedding(x["indices"], x["weight"])
        case "gather":
            return x["data"].gather(attrs["dim"], x["index"])
        case "scatter_add":
            # Its backward pass needs a src of the index's shape.
            src = x["src"][tuple(slice(size) for size in x["index"].shape)]
            return x["data"].scatter_add(attrs["dim"], x["index"], src)
        case "scatter":
            src = x["src"][tuple(slice(size) for size in x["index"].shape)]
            return x["data"].scatter(attrs["dim"], x["index"], src)
        case "flatten":
            return torch.flatten(x["data"], **{"start_dim": 1} | attrs)
        case "concat":
            return torch.cat([x["a"], x["b"]], attrs["dim"])
    cut = slice(attrs["start"], attrs["stop"], attrs["step"])
    return x["data"].movedim(attrs["dim"], 0)[cut].movedim(0, attrs["dim"])


def primitive(op: str, attrs: Json, x: Tensors) -> Tensor | None:
    """The operators that have a reference alone, where a call by their own name will not do."""
    match op:
        case "as_strided" | "as_strided_scatter":
            # torch.as_strided_scatter gives its data the wrong gradient.
            data = x["data"].clone()
            view = data.as_strided(attrs["size"], attrs["stride"], attrs["offset"])
            if op == "as_strided":
                return view
            view.copy_(x["src"])
            return data
        case "kl_div":
            terms = functional.kl_div(x["data"], x["target"], reduction="none")
            return {"none": terms, "sum": terms.sum(), "mean": terms.mean()}[attrs["reduction"]]
        case "elu":
            settings = (attrs[name] for name in ("alpha", "scale", "input_scale"))
            return torch.ops.aten.elu(x["data"], *settings)  # type: ignore[no-any-return]
        case "log_sigmoid":
            return functional.logsigmoid(x["data"])
        case "bce_with_logits":
            return functional.binary_cross_entropy_with_logits(x["data"], x["target"], **attrs)
        case "left_shift" | "right_shift":
            return getattr(torch, f"bitwise_{op}")(x["a"], x["b"])  # type: ignore[no-any-return]
        case "prod":
            data = x["data"]
            for axis in sorted(
                (axis % max(data.dim(), 1) for axis in attrs["dim"] or range(data.dim())),
                reverse=True,
            ):
                data = data.prod(axis, attrs["keepdim"])
            return data
    return None


def output_of(op: str, attrs: Json, x: Tensors) -> Tensor:
    output: Tensor
    match op:
        case (
            "deform_conv2d"
            | "roi_align"
            | "affine_grid"
            | "grid_sample"
            | "spatial_transformer"
            | "interpolate"
        ):
            output = sampler(op, attrs, x)
        case "embedding" | "gather" | "scatter_add" | "scatter" | "flatten" | "concat" | "slice":
            output = rearrangement(op, attrs, x)
        case _ if op == "linear" or op.startswith("conv"):
            output = getattr(functional, op)(x["data"], x["weight"], x.get("bias"), **attrs)
        case "matmul":
            a, b = (x[name].mT if attrs.get(f"transpose_{name}") else x[name] for name in "ab")
            output = a @ b
        case "cross_entropy":
            output = functional.cross_entropy(x["data"], x["target"], **attrs)
        case "attention":
            output = attention(attrs, x)
        case "rope":
            output = rope(x["data"], **attrs)
        case "sum" | "mean" | "var" | "amax" | "amin" | "logsumexp":
            every_axis = list(range(max(x["data"].dim(), 1)))
            dim = every_axis if attrs["dim"] in (None, []) else attrs["dim"]
            output = getattr(torch, op)(x["data"], **attrs | {"dim": dim})
        case "add" | "sub" | "mul" | "div" | "pow" | "maximum" | "minimum" | "remainder":
            # A graph may give a number for either, which maximum does not take.
            as_tensors = op.endswith("imum") or not isinstance(x["a"], Tensor)
            a, b = (
                torch.tensor(x[n], dtype=torch.float64)
                if as_tensors and not isinstance(x[n], Tensor)
                else x[n]
                for n in "ab"
            )
            output = getattr(torch, op)(a, b)
        case "cast":
            output = cast(attrs, x["data"])
        case _:
            output = (getattr(functional, op, None) or getattr(torch, op))(*x.values(), **attrs)
    return output


def run(op: str, attributes: Json, inputs: Tensors) -> Tensors:
    """An optimizer makes one step, after `step` earlier ones."""
    attrs = dict(attributes)
    training = attrs.pop("training", True)
    if any(
        isinstance(x, Tensor) and x.is_floating_point() and x.itemsize == 1 for x in inputs.values()
    ):
        raise NotImplementedError("PyTorch's own operators take no fp8 inputs")
    if op == "rmsprop":
        return rmsprop(attrs, inputs)
    if op in ("sgd", "adam"):
        return descent(op, attrs, inputs)
    if op.endswith("_norm"):
        return normalisation(op, attrs, inputs, training=training)
    if op in ("sort", "topk"):
        return dict(
            zip(("output", "indices"), getattr(torch, op)(inputs["data"], **attrs), strict=True)
        )
    special = primitive(op, attrs, inputs)
    return {"output": output_of(op, attrs, inputs) if special is None else special}
