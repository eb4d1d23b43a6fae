"""Each operator as PyTorch or torchvision computes it."""

import torch
from problem import DTYPES, FP8, Json, Tensors
from torch.nn import functional
from torchvision import ops


def affine_grid(theta: torch.Tensor, size: list[int], align_corners: bool) -> torch.Tensor:
    return functional.affine_grid(theta.reshape(-1, 2, 3), [len(theta), 1, *size], align_corners)


def rmsprop(attrs: Json, inputs: Tensors) -> Tensors:
    """torch.optim's, which has eps outside the root, within MXNet's scaling and clipping."""
    assert attrs["eps_placement"] == "outside"
    weight = inputs["weight"].clone()
    centered, lr = attrs["centered"], attrs["lr"]
    optimizer = torch.optim.RMSprop(
        [weight],
        lr,
        attrs["alpha"],
        attrs["eps"],
        momentum=attrs["momentum"] if centered else 0,
        centered=centered,
    )
    results: Tensors = {}
    for step in range(1, attrs["steps"] + 1):
        weight.grad = inputs["grad"] * attrs["rescale_grad"] + attrs["weight_decay"] * weight
        if limit := attrs["clip_gradient"]:
            weight.grad.clamp_(-limit, limit)
        optimizer.step()
        if limit := attrs["clip_weights"]:
            weight.clamp_(-limit, limit)
        state = optimizer.state[weight]
        after = {"weight": weight, "n": state["square_avg"]}
        if centered:
            after |= {"mean": state["grad_avg"], "delta": -lr * state["momentum_buffer"]}
        suffix = "" if step == attrs["steps"] else f".step{step}"
        results |= {name + suffix: x.clone() for name, x in after.items()}
    return results


def descent(op: str, attrs: Json, inputs: Tensors) -> Tensors:
    settings = dict(attrs)
    steps, steps_before = settings.pop("steps"), settings.pop("step", 0)
    weight = inputs["weight"].clone()
    optimizer = (torch.optim.SGD if op == "sgd" else torch.optim.Adam)([weight], **settings)
    state = optimizer.state[weight]
    state |= {name: x.clone() for name, x in inputs.items() if name not in ("weight", "grad")}
    if op == "adam" and state:
        state["step"] = torch.tensor(float(steps_before))
    results: Tensors = {}
    for step in range(1, steps + 1):
        weight.grad = inputs["grad"].clone()
        optimizer.step()
        suffix = "" if step == steps else f".step{step}"
        after = {"weight": weight, **state}
        results |= {name + suffix: x.clone() for name, x in after.items() if name != "step"}
    return results


def normalisation(op: str, attrs: Json, x: Tensors) -> Tensors:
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
    output = functional.batch_norm(data, *statistics, weight, bias, True, attrs["momentum"], eps)
    return {"output": output, **running}


def rope(data: torch.Tensor, base: float, interleaved: bool) -> torch.Tensor:
    """As language models write it: the angles in at least f32, and their tables in the data's type."""
    positions, width = data.shape[2:]
    wide = torch.promote_types(data.dtype, torch.float32)
    frequencies = 1 / base ** (torch.arange(0, width, 2, dtype=wide) / width)
    angles = torch.arange(positions, dtype=wide)[:, None] * frequencies
    cos, sin = angles.cos().to(data.dtype), angles.sin().to(data.dtype)
    u, v = (data[..., ::2], data[..., 1::2]) if interleaved else data.split(width // 2, -1)
    return torch.stack([u * cos - v * sin, v * cos + u * sin], -1 if interleaved else -2).flatten(
        -2
    )


def output_of(op: str, attrs: Json, x: Tensors) -> torch.Tensor:
    output: torch.Tensor
    match op:
        case "deform_conv2d":
            output = ops.deform_conv2d(
                x["data"], x["offset"], x["weight"], x.get("bias"), mask=x.get("mask"), **attrs
            )
        case "roi_align":
            output = ops.roi_align(x["data"], x["rois"], **attrs)
        case "affine_grid":
            output = affine_grid(x["theta"], attrs["output_size"], attrs["align_corners"])
        case "grid_sample":
            output = functional.grid_sample(x["data"], x["grid"], **attrs)
        case "spatial_transformer":
            grid = affine_grid(x["theta"], attrs["output_size"], align_corners=True)
            output = functional.grid_sample(x["data"], grid, align_corners=True)
        case "linear":
            output = functional.linear(x["data"], x["weight"], x.get("bias"))
        case "matmul":
            a, b = (x[name].mT if attrs.get(f"transpose_{name}") else x[name] for name in "ab")
            output = a @ b
        case "conv2d" | "conv_transpose2d":
            output = getattr(functional, op)(x["data"], x["weight"], x.get("bias"), **attrs)
        case "cross_entropy":
            output = functional.cross_entropy(x["data"], x["target"], **attrs)
        case "attention":
            output = functional.scaled_dot_product_attention(
                x["query"], x["key"], x["value"], x.get("attn_mask"), enable_gqa=True, **attrs
            )
        case "rope":
            output = rope(x["data"], **attrs)
        case "embedding":
            output = functional.embedding(x["indices"], x["weight"])
        case "gather":
            output = x["data"].gather(attrs["dim"], x["index"])
        case "scatter_add":
            output = x["data"].scatter_add(attrs["dim"], x["index"], x["src"])
        case "sum" | "mean" | "var" | "amax" | "logsumexp":
            every_axis = list(range(max(x["data"].dim(), 1)))
            dim = every_axis if attrs["dim"] is None else attrs["dim"]
            output = getattr(torch, op)(x["data"], **attrs | {"dim": dim})
        case "add" | "sub" | "mul" | "div" | "pow" | "maximum" | "remainder":
            output = getattr(torch, op)(x["a"], x["b"])
        case "flatten":
            output = torch.flatten(x["data"], **{"start_dim": 1} | attrs)
        case "concat":
            output = torch.cat([x["a"], x["b"]], attrs["dim"])
        case "slice":
            cut = slice(attrs["start"], attrs["stop"], attrs["step"])
            output = x["data"].movedim(attrs["dim"], 0)[cut].movedim(0, attrs["dim"])
        case "cast":
            output = x["data"].to((DTYPES | FP8)[attrs["dtype"]]).to(x["data"].dtype)
        case _:
            output = (getattr(functional, op, None) or getattr(torch, op))(x["data"], **attrs)
    return output


def run(op: str, attrs: Json, inputs: Tensors) -> Tensors:
    if op == "rmsprop":
        return rmsprop(attrs, inputs)
    if op in ("sgd", "adam"):
        return descent(op, attrs, inputs)
    if op.endswith("_norm"):
        return normalisation(op, attrs, inputs)
    return {"output": output_of(op, attrs, inputs)}
