"""Random shapes, attributes and values for each operator."""

import math
from collections.abc import Callable
from functools import partial

import torch
from draw import Draw
from problem import Json, Problem, Tensors


def deform_conv2d(draw: Draw) -> Problem:
    groups, offset_groups = draw.pair(1, 2)
    data = draw.images(2 * draw.length(1, 2))
    kernel = draw.pair(1, 3)
    attrs = {"stride": draw.pair(1, 2), "padding": draw.pair(0, 2), "dilation": draw.pair(1, 2)}
    out = [
        (data.shape[2 + i] + 2 * attrs["padding"][i] - attrs["dilation"][i] * (kernel[i] - 1) - 1)
        // attrs["stride"][i]
        + 1
        for i in range(2)
    ]
    filters, maps = groups * draw.length(1, 2), offset_groups * kernel[0] * kernel[1]
    inputs = {
        "data": data,
        "offset": draw.coordinates(1.5, len(data), 2 * maps, *out),
        "weight": draw.values(filters, data.shape[1] // groups, *kernel),
    }
    if draw.flag():
        inputs["bias"] = draw.values(filters)
    if draw.flag():
        inputs["mask"] = draw.uniform(len(data), maps, *out)
    return Problem("deform_conv2d", inputs, dict(attrs))


def roi_align(draw: Draw) -> Problem:
    data = draw.images(draw.length(1, 3))
    scale, boxes = draw.one_of(1, 0.25, 0.3, 1 / 14), draw.length(2, 4)
    extent = torch.tensor([data.shape[3], data.shape[2]]) / scale
    centres, halves = draw.uniform(boxes, 2) * extent, draw.uniform(boxes, 2) * extent / 2
    rois = torch.cat(
        [(draw.uniform(boxes, 1) * len(data)).floor(), centres - halves, centres + halves], 1
    )
    attrs = {
        "output_size": draw.pair(1, 5),
        "spatial_scale": scale,
        "sampling_ratio": draw.one_of(-1, -1, 1, 2, 3),
        "aligned": draw.flag(),
    }
    return Problem(
        "roi_align", {"data": data, "rois": rois.round() if draw.flag() else rois}, attrs
    )


def affine_grid(draw: Draw) -> Problem:
    attrs = {"output_size": [draw.length(2, 9), draw.length(2, 9)], "align_corners": draw.flag()}
    return Problem("affine_grid", {"theta": draw.values(draw.length(1, 3), 2, 3)}, attrs)


def grid_sample(draw: Draw) -> Problem:
    data = draw.images(draw.length(1, 3))
    attrs = {
        "mode": draw.one_of("bilinear", "nearest", "bicubic"),
        "padding_mode": draw.one_of("zeros", "border", "reflection"),
        "align_corners": draw.flag(),
    }
    grid = draw.coordinates(0.8, len(data), draw.length(2, 6), draw.length(2, 6), 2)
    return Problem("grid_sample", {"data": data, "grid": grid}, attrs)


def spatial_transformer(draw: Draw) -> Problem:
    data = draw.images(draw.length(1, 3))
    inputs = {"data": data, "theta": draw.coordinates(0.5, len(data), 6)}
    return Problem(
        "spatial_transformer", inputs, {"output_size": [draw.length(2, 7), draw.length(2, 7)]}
    )


def linear(draw: Draw) -> Problem:
    width, out = draw.length(2, 40), draw.length(2, 9)
    inputs = {
        "data": draw.values(draw.choices.randint(1, 2), draw.length(1, 4), width),
        "weight": draw.values(out, width),
    }
    inputs = with_fp8(draw, inputs, ["data", "weight"])
    return Problem("linear", inputs | ({"bias": draw.values(out)} if draw.flag() else {}))


def with_fp8(draw: Draw, inputs: Tensors, names: list[str]) -> Tensors:
    if not draw.rarely(0.15):
        return inputs
    formats = (torch.float8_e4m3fn, torch.float8_e5m2)
    return inputs | {name: inputs[name].to(draw.one_of(*formats)) for name in names}


def unary(op: str, draw: Draw) -> Problem:
    data = draw.data(*draw.shape())
    if op in ("log", "sqrt", "rsqrt") and not draw.rarely(0.1):
        data = data.abs()
    attrs: dict[str, list[Json]] = {
        "gelu": [{}, {"approximate": "tanh"}],
        "clamp": [{"min": -0.3}, {"max": 1}, {"min": 0, "max": 0.7}, {"min": -1, "max": 10.01}],
    }
    return Problem(op, {"data": data}, draw.one_of(*attrs.get(op, [{}])))


def cast(draw: Draw) -> Problem:
    target = draw.one_of("f32", "f16", "bf16", "e4m3", "e5m2")
    inputs = with_fp8(draw, {"data": draw.data(*draw.shape())}, ["data"])
    return Problem("cast", inputs, {"dtype": target})


def binary(op: str, draw: Draw) -> Problem:
    whole = draw.shape()
    part = [n if draw.flag() else 1 for n in whole[draw.one_of(0, 0, 1) :]]
    a, b = (draw.data(*s) for s in draw.one_of((whole, whole), (whole, part), (part, whole)))
    return Problem(op, {"a": a.abs() if op == "pow" and not draw.rarely(0.2) else a, "b": b})


def reduction(op: str, draw: Draw) -> Problem:
    shape = [max(n, 1) if op == "amax" else n for n in draw.shape()]
    several = [axis - len(shape) * draw.flag() for axis in range(len(shape)) if draw.flag()]
    attrs = {"dim": draw.one_of(None, draw.axis(shape), several or -1), "keepdim": draw.flag()}
    if op == "var":
        attrs["correction"] = draw.one_of(0, 1, 1, 1.5)
    return Problem(op, {"data": draw.data(*shape)}, attrs)


def along_an_axis(op: str, draw: Draw) -> Problem:
    shape = draw.shape()
    return Problem(op, {"data": draw.data(*shape)}, {"dim": draw.axis(shape)})


def cross_entropy(draw: Draw) -> Problem:
    classes = max(draw.extent(40), 1)
    targets = [draw.extent(6), *draw.one_of([], [], [3], [2, 3])] * (not draw.rarely(0.05))
    attrs = {
        "reduction": draw.one_of("mean", "sum", "none"),
        "ignore_index": draw.one_of(-100, 1),
        "label_smoothing": draw.one_of(0, 0, 0.1),
    }
    data = draw.data(*targets[:1], classes, *targets[1:])
    return Problem(
        "cross_entropy", {"data": data, "target": draw.indices(classes, *targets)}, attrs
    )


def normalisation(op: str, draw: Draw) -> Problem:
    attrs: Json = {"eps": draw.one_of(1e-5, 1e-5, 1e-6, 1e-3)}
    if op in ("layer_norm", "rms_norm"):
        channels = max(draw.extent(60), 1)
        shape = [*draw.one_of([], [draw.extent(4)], [2, draw.extent(3)]), channels]
    else:
        groups = draw.choices.randint(1, 3)
        channels = groups * draw.length(1, 2)
        places = draw.one_of([draw.length(2, 20)], [3, draw.length(1, 7)])
        shape = [draw.length(2, 3), channels, *places * (not draw.rarely(0.15))]
        attrs |= {"num_groups": groups} if op == "group_norm" else {"momentum": 0.3}
    inputs = {"data": draw.data(*shape)}
    inputs |= {name: draw.values(channels) for name in ("weight", "bias") if draw.flag()}
    if op == "batch_norm" and draw.flag():
        inputs |= {"running_mean": draw.values(channels), "running_var": draw.uniform(channels)}
    return Problem(op, inputs, attrs)


def matmul(draw: Draw) -> Problem:
    rows, depth, columns = draw.extent(6), draw.extent(40), draw.extent(6)
    batches = draw.one_of(([], []), ([2], [2]), ([3], []), ([], [2]), ([2, 1], [3]))
    inputs, attrs = {}, {}
    for name, batch, matrix in zip("ab", batches, ([rows, depth], [depth, columns]), strict=True):
        if draw.rarely(0.1):
            inputs[name] = draw.data(depth)
            continue
        attrs[f"transpose_{name}"] = is_transposed = draw.flag()
        inputs[name] = draw.data(*batch, *(matrix[::-1] if is_transposed else matrix))
    return Problem("matmul", with_fp8(draw, inputs, ["a", "b"]), attrs)


def convolution(op: str, draw: Draw) -> Problem:
    groups, own, others = draw.choices.randint(1, 3), draw.length(1, 2), draw.length(1, 2)
    data = draw.spoiled(draw.images(groups * own))
    attrs: Json = {
        "stride": draw.pair(1, 3),
        "padding": draw.pair(0, 2),
        "dilation": draw.pair(1, 2),
        "groups": groups,
    }
    planes = [groups * others, own]
    if op == "conv_transpose2d":
        planes = [groups * own, others]
        attrs["output_padding"] = [draw.choices.randrange(step) for step in attrs["stride"]]
    inputs = {"data": data, "weight": draw.values(*planes, *draw.pair(1, 3))}
    if draw.flag():
        inputs["bias"] = draw.values(groups * others)
    return Problem(op, inputs, attrs)


def pooling(op: str, draw: Draw) -> Problem:
    kernel = draw.pair(1, 3 if op == "max_pool2d" else 5)
    attrs = {
        "kernel_size": kernel,
        "stride": draw.one_of(None, draw.pair(1, 3)),
        "padding": [draw.choices.randint(0, side // 2) for side in kernel],
        "ceil_mode": draw.flag(),
    }
    attrs |= (
        {"dilation": draw.pair(1, 2)} if op == "max_pool2d" else {"count_include_pad": draw.flag()}
    )
    return Problem(op, {"data": draw.spoiled(draw.images(draw.length(1, 3)))}, attrs)


def interpolate(draw: Draw) -> Problem:
    attrs: Json = {"size": [draw.length(1, 14), draw.length(1, 14)], "mode": "nearest"}
    if draw.plain or draw.choices.random() < 0.7:
        attrs |= {"mode": "bilinear", "align_corners": draw.flag()}
    return Problem("interpolate", {"data": draw.spoiled(draw.images(draw.length(1, 2)))}, attrs)


def attention(draw: Draw) -> Problem:
    batch, key_heads, group = (draw.choices.randint(1, 2) for _ in range(3))
    queries, keys, width = draw.extent(6), draw.extent(10), draw.length(2, 6)
    inputs = {
        "query": draw.values(batch, key_heads * group, queries, width),
        "key": draw.values(batch, key_heads, keys, width),
        "value": draw.values(batch, key_heads, keys, draw.one_of(width, width, 3)),
    }
    attrs = {"is_causal": draw.choices.random() < 0.3, "scale": draw.one_of(None, None, 0.3, 1)}
    if not attrs["is_causal"] and draw.flag():
        shape = [*draw.one_of([], [batch, 1], [key_heads * group]), draw.one_of(1, queries), keys]
        seen = draw.uniform(*shape) < draw.one_of(0.3, 0.8)
        bias = draw.values(*shape)
        inputs["attn_mask"] = draw.one_of(seen, bias, bias.masked_fill(~seen, -math.inf))
    return Problem("attention", inputs, attrs)


def rope(draw: Draw) -> Problem:
    data = draw.data(draw.extent(2), 2, draw.extent(20), 2 * draw.length(1, 4))
    attrs = {"base": draw.one_of(10000, 500000, 3.5), "interleaved": draw.flag()}
    return Problem("rope", {"data": data}, attrs)


def embedding(draw: Draw) -> Problem:
    rows = draw.length(1, 9)
    indices = draw.indices(rows, *draw.shape()[:2])
    return Problem("embedding", {"indices": indices, "weight": draw.data(rows, draw.extent(9))})


def indexing(op: str, draw: Draw) -> Problem:
    shape = [max(n, 1) for n in draw.shape(1)]
    dim = draw.axis(shape)
    # PyTorch's scatter_add has a backward pass only where src has the index's shape.
    picked = [n if draw.plain else draw.choices.randint(1, n) for n in shape]
    picked[dim] = draw.extent(12)
    inputs = {"data": draw.data(*shape), "index": draw.indices(shape[dim], *picked)}
    if op == "scatter_add":
        inputs["src"] = draw.data(*picked)
    return Problem(op, inputs, {"dim": dim})


def layout(op: str, draw: Draw) -> Problem:
    shape = draw.shape(1)
    one, other = draw.axis(shape), draw.axis(shape)
    if op == "concat":
        longer = list(shape)
        longer[one] = draw.extent(5)
        return Problem(op, {"a": draw.data(*shape), "b": draw.data(*longer)}, {"dim": one})
    first, last = sorted([one, other], key=lambda axis: axis % len(shape))
    attrs: dict[str, Json] = {
        "flatten": {"start_dim": first, "end_dim": last},
        "reshape": {"shape": [*shape[:0:-1], -1 if all(shape) else shape[0]]},
        "transpose": {"dim0": one, "dim1": other},
        "slice": {
            "dim": one,
            "start": draw.one_of(0, 1, -2),
            "stop": draw.one_of(None, None, -1, 99),
            "step": draw.choices.randint(1, 3),
        },
    }
    return Problem(op, {"data": draw.data(*shape)}, attrs[op])


def descent(op: str, draw: Draw) -> Problem:
    shape = draw.shape()
    inputs = {"weight": draw.values(*shape), "grad": draw.data(*shape)}
    attrs = {
        "lr": draw.one_of(1e-3, 0.05),
        "weight_decay": draw.one_of(0, 0.07),
        "maximize": draw.rarely(0.2),
        "steps": draw.choices.randint(1, 3),
    }
    if op == "sgd":
        momenta: list[Json] = [{}, {"dampening": 0.2}, {"nesterov": True}]
        attrs |= draw.one_of({}, *({"momentum": 0.9, **more} for more in momenta))
        if "momentum" in attrs and draw.flag():
            inputs["momentum_buffer"] = draw.values(*shape)
        return Problem(op, inputs, attrs)
    attrs |= {
        "betas": draw.one_of([0.9, 0.999], [0.8, 0.95]),
        "eps": draw.one_of(1e-8, 1e-4),
        "amsgrad": draw.flag(),
        "decoupled_weight_decay": draw.flag(),
    }
    if draw.flag():
        attrs["step"] = draw.one_of(1, 7, 5000)
        inputs |= {"exp_avg": draw.values(*shape), "exp_avg_sq": draw.uniform(*shape)}
        if attrs["amsgrad"]:
            inputs["max_exp_avg_sq"] = draw.uniform(*shape)
    return Problem(op, inputs, attrs)


def rmsprop(draw: Draw) -> Problem:
    shape = (draw.length(2, 9), draw.length(9, 20))
    attrs: Json = {
        "lr": draw.one_of(1e-3, 0.05),
        "alpha": draw.one_of(0.9, 0.99),
        "momentum": 0.9,
        "eps": draw.one_of(1e-8, 1e-4),
        "eps_placement": "outside",
        "centered": draw.flag(),
        "rescale_grad": draw.one_of(1, 0.14),
        "weight_decay": draw.one_of(0, 0.07),
        "clip_gradient": draw.one_of(None, 0.4),
        "clip_weights": draw.one_of(None, None, 0.9),
        "steps": draw.choices.randint(1, 3),
    }
    return Problem("rmsprop", {"weight": draw.values(*shape), "grad": draw.values(*shape)}, attrs)


def graph(draw: Draw) -> Problem:
    """A localisation network in front of a spatial transformer. The data is used twice."""
    data = draw.normal(2, draw.length(1, 2), draw.length(4, 5), draw.length(4, 5))
    width, hidden = data[0].numel(), draw.length(3, 6)
    inputs = {
        "data": data,
        "w1": draw.normal(hidden, width) / width**0.5,
        "w2": draw.normal(6, hidden) / (3 * hidden**0.5),
        "b2": torch.tensor([0.8, 0, 0, 0, 0.8, 0], dtype=torch.float64),
    }
    nodes: list[Json] = [
        {"op": "flatten", "inputs": {"data": "data"}, "output": "flat"},
        {"op": "linear", "inputs": {"data": "flat", "weight": "w1"}, "output": "code"},
        {"op": "relu", "inputs": {"data": "code"}, "output": "hidden"},
        {
            "op": "linear",
            "inputs": {"data": "hidden", "weight": "w2", "bias": "b2"},
            "output": "theta",
        },
        {
            "op": "spatial_transformer",
            "attrs": {"output_size": [draw.length(2, 5), draw.length(2, 5)]},
            "inputs": {"data": "data", "theta": "theta"},
            "output": "output",
        },
    ]
    return Problem("graph", inputs, nodes=nodes)


FAMILIES: dict[Callable[[str, Draw], Problem], str] = {
    unary: "relu gelu silu sigmoid tanh exp log sqrt rsqrt abs round floor clamp",
    binary: "add sub mul div pow maximum remainder",
    reduction: "sum mean var amax logsumexp",
    along_an_axis: "softmax log_softmax cumsum",
    normalisation: "layer_norm rms_norm group_norm batch_norm",
    convolution: "conv2d conv_transpose2d",
    pooling: "max_pool2d avg_pool2d",
    indexing: "gather scatter_add",
    layout: "flatten reshape transpose slice concat",
    descent: "sgd adam",
}

MAKERS: dict[str, Callable[[Draw], Problem]] = {
    maker.__name__: maker
    for maker in (
        deform_conv2d,
        roi_align,
        affine_grid,
        grid_sample,
        spatial_transformer,
        interpolate,
        linear,
        matmul,
        cross_entropy,
        attention,
        rope,
        embedding,
        cast,
        rmsprop,
        graph,
    )
}
MAKERS |= {op: partial(family, op) for family, ops in FAMILIES.items() for op in ops.split()}
