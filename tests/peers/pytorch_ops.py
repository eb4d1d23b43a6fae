"""Each operator as PyTorch or torchvision computes it."""

import torch
from problem import Json, Tensors
from torch.nn import functional
from torchvision import ops

CAST_TARGETS = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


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
        case "relu":
            output = functional.relu(x["data"])
        case "flatten":
            output = torch.flatten(x["data"], attrs.get("start_dim", 1), attrs.get("end_dim", -1))
        case "cast":
            output = x["data"].to(CAST_TARGETS[attrs["dtype"]]).to(x["data"].dtype)
        case _:
            raise ValueError(f"no PyTorch form of {op}")
    return output


def run(op: str, attrs: Json, inputs: Tensors) -> Tensors:
    return rmsprop(attrs, inputs) if op == "rmsprop" else {"output": output_of(op, attrs, inputs)}
