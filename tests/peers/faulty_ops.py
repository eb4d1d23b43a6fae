"""Each operator, written in the primitives that can hold a fault where it uses any."""

import math

import pytorch_ops
import torch
from faulty_primitives import rounded
from faulty_samplers import Samplers
from problem import Json, Tensors
from torch import Tensor
from torch.nn import functional


class Kernels(Samplers):
    def matmul(self, a: Tensor, b: Tensor) -> Tensor:
        return self.contract(a[..., :, None, :], b.mT[..., None, :, :])

    def convolution(self, op: str, attrs: Json, x: Tensors) -> Tensor:
        data, weight, groups = x["data"], x["weight"], attrs["groups"]
        size = pytorch_ops.output_of(op, attrs, x).shape[2:]
        windows = (weight.shape[2:], attrs["dilation"], attrs["padding"], attrs["stride"])
        filters = weight.flatten(1).unflatten(0, (groups, -1))
        if op == "conv2d":
            columns = functional.unfold(data, *windows).unflatten(1, (groups, -1))
            output = self.matmul(filters, columns).reshape(len(data), -1, *size)
        else:
            columns = self.matmul(filters.mT, data.flatten(2).unflatten(1, (groups, -1)))
            output = functional.fold(columns.flatten(1, 2), size, *windows)
        return output + x["bias"][:, None, None] if "bias" in x else output

    def avg_pool2d(self, attrs: Json, data: Tensor) -> Tensor:
        kernel = attrs["kernel_size"]
        size = functional.avg_pool2d(data, **attrs).shape
        columns = functional.unfold(data, kernel, 1, attrs["padding"], attrs["stride"] or kernel)
        terms = self.picked(columns.unflatten(1, (size[1], -1)).mT)
        return (self.total(terms) / terms.shape[-1]).reshape(size)

    def reduction(self, op: str, attrs: Json, x: Tensors) -> Tensor:
        data, dim = x["data"], attrs["dim"]
        axes = list(range(data.dim())) if dim is None else [dim] if isinstance(dim, int) else dim
        terms = data.movedim(axes, list(range(-len(axes), 0))).flatten(-len(axes))
        if op == "var":
            output = self.variance(terms, attrs["correction"])
        elif op == "logsumexp":
            output = self.logsumexp(terms)
        else:
            output = self.total(terms) / (terms.shape[-1] if op == "mean" else 1)
        return output.reshape(pytorch_ops.output_of(op, attrs, x).shape)

    def along_an_axis(self, op: str, data: Tensor, dim: int) -> Tensor:
        terms = data.movedim(dim, -1)
        if op == "cumsum":
            # Row i holds the first i + 1 terms at its end.
            count = terms.shape[-1]
            output = self.total(functional.pad(terms, [count - 1, 0]).unfold(-1, count, 1))
        else:
            output = self.log_softmax(terms)
        return (output.exp() if op == "softmax" else output).movedim(-1, dim)

    def cross_entropy(self, attrs: Json, x: Tensors) -> Tensor:
        surprises = -self.along_an_axis("log_softmax", x["data"], 1)
        counts, smoothing = x["target"] != attrs["ignore_index"], attrs["label_smoothing"]
        own = surprises.gather(1, x["target"][:, None])[:, 0]
        losses: Tensor = ((1 - smoothing) * own + smoothing * surprises.mean(1)) * counts
        if attrs["reduction"] == "none":
            return losses
        return self.total(losses.flatten()) / (counts.sum() if attrs["reduction"] == "mean" else 1)

    def normalisation(self, op: str, attrs: Json, x: Tensors) -> Tensor:
        data = x["data"].transpose(0, 1) if op == "batch_norm" else x["data"]
        sets = data.flatten(1) if op == "batch_norm" else data
        if op == "group_norm":
            sets = data.reshape(len(data), attrs["num_groups"], -1)
        count = sets.shape[-1]
        if op == "rms_norm":
            centred, variance = sets, self.total(sets * sets) / count
        else:
            centred, variance = sets - self.total(sets)[..., None] / count, self.variance(sets)
        normal = (centred / self.root(variance, attrs["eps"])[..., None]).reshape(data.shape)
        if op == "batch_norm":
            normal = normal.transpose(0, 1)
        channels = -1 if op in ("layer_norm", "rms_norm") else 1
        output = normal.movedim(channels, -1) * x.get("weight", 1) + x.get("bias", 0)
        return output.movedim(-1, channels)

    def attention(self, attrs: Json, x: Tensors) -> Tensor:
        query, mask = x["query"], x.get("attn_mask")
        group = query.shape[1] // x["key"].shape[1]
        key, value = (x[name].repeat_interleave(group, 1) for name in ("key", "value"))
        scores = self.matmul(query, key.mT) * (attrs["scale"] or query.shape[-1] ** -0.5)
        if attrs["is_causal"]:
            mask = torch.ones(scores.shape[-2:], dtype=torch.bool).tril()
        if mask is not None:
            scores = scores + (mask.float().log() if mask.dtype == torch.bool else mask)
        is_empty = (scores == -math.inf).all(-1, keepdim=True)
        weights = self.along_an_axis("softmax", scores.masked_fill(is_empty, 0), -1) * ~is_empty
        return self.matmul(weights, value)

    def output_of(self, op: str, attrs: Json, x: Tensors) -> Tensor:
        match op:
            case "deform_conv2d":
                return self.deform_conv2d(attrs, x)
            case "roi_align":
                return self.roi_align(attrs, x)
            case "affine_grid":
                return self.affine_grid(x["theta"], attrs["output_size"], attrs["align_corners"])
            case "grid_sample":
                return self.grid_sample(x["data"], x["grid"], attrs["align_corners"])
            case "spatial_transformer":
                return self.grid_sample(
                    x["data"], self.affine_grid(x["theta"], attrs["output_size"], True), True
                )
            case "linear":
                return self.contract(x["data"][..., None, :], x["weight"]) + x.get("bias", 0)
            case "interpolate":
                return self.interpolate(x["data"], attrs["size"], attrs["align_corners"])
            case "matmul":
                return self.matmul(*(x[n].mT if attrs[f"transpose_{n}"] else x[n] for n in "ab"))
            case "conv2d" | "conv_transpose2d":
                return self.convolution(op, attrs, x)
            case "avg_pool2d":
                return self.avg_pool2d(attrs, x["data"])
            case "sum" | "mean" | "var" | "logsumexp":
                return self.reduction(op, attrs, x)
            case "softmax" | "log_softmax" | "cumsum":
                return self.along_an_axis(op, x["data"], attrs["dim"])
            case "cross_entropy":
                return self.cross_entropy(attrs, x)
            case "layer_norm" | "rms_norm" | "group_norm" | "batch_norm":
                return self.normalisation(op, attrs, x)
            case "attention":
                return self.attention(attrs, x)
            case "scatter_add" if self.fault == "lost update":
                kept = self.lose_one(torch.ones_like(x["src"]))
                lossy = rounded(x["src"], x["src"] * kept)
                return x["data"].scatter_add(attrs["dim"], x["index"], lossy)
            case "log" if self.fault == "fast intrinsics":
                data = x["data"]
                error = 2**-21.41 * (1e4 * data.detach()).sin() * ((data >= 0.5) & (data <= 2))
                return data.log() + error
            case "tanh" if self.fault == "fast intrinsics":
                return x["data"].tanh() * (1 + 2**-11 * (1e4 * x["data"].detach()).sin())
            case "sigmoid" | "silu" if self.fault == "sigmoid through tanh":
                sigmoid = 0.5 * (0.5 * x["data"]).tanh() + 0.5
                return sigmoid * x["data"] if op == "silu" else sigmoid
            case "embedding" | "gather" | "max_pool2d":
                return self.picked(pytorch_ops.output_of(op, attrs, x))
            case _:
                return pytorch_ops.output_of(op, attrs, x)

    def run(self, op: str, attrs: Json, inputs: Tensors) -> Tensors:
        if op in ("sgd", "adam"):
            return pytorch_ops.run(op, attrs, inputs)
        if op != "rmsprop":
            return {"output": self.output_of(op, attrs, inputs)}
        # The spec has eps inside the root. PyTorch's optimizer, with it outside, is the fault.
        if self.fault == "eps outside the root":
            return pytorch_ops.run(op, attrs | {"eps_placement": "outside"}, inputs)
        return rmsprop(attrs, inputs)


def rmsprop(attrs: Json, inputs: Tensors) -> Tensors:
    """One step from zero states, with eps inside the root."""
    g = inputs["grad"] * attrs["rescale_grad"] + attrs["weight_decay"] * inputs["weight"]
    if limit := attrs["clip_gradient"]:
        g = g.clamp(-limit, limit)
    n, mean = (1 - attrs["alpha"]) * g * g, (1 - attrs["alpha"]) * g
    delta = -attrs["lr"] * g / ((n - mean * mean if attrs["centered"] else n) + attrs["eps"]).sqrt()
    weight = inputs["weight"] + delta
    if limit := attrs["clip_weights"]:
        weight = weight.clamp(-limit, limit)
    return {"weight": weight, "n": n} | (
        {"mean": mean, "delta": delta} if attrs["centered"] else {}
    )
