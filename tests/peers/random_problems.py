"""Random shapes, attributes and values for each operator."""

import random
from collections.abc import Callable

import torch
from problem import Json, Problem


class Draw:
    """`size` scales the shapes: 1 gives a few hundred elements."""

    def __init__(self, seed: int, size: int, *, plain: bool = False) -> None:
        self.choices = random.Random(seed)
        self.generator = torch.Generator().manual_seed(seed)
        self.size = size
        self.plain = plain

    def length(self, least: int, most: int) -> int:
        return self.choices.randint(least, most * self.size)

    def pair(self, least: int, most: int) -> list[int]:
        return [self.choices.randint(least, most) for _ in range(2)]

    def flag(self) -> bool:
        return self.choices.random() < 0.5

    def normal(self, *shape: int) -> torch.Tensor:
        return torch.randn(shape, generator=self.generator, dtype=torch.float64)

    def uniform(self, *shape: int) -> torch.Tensor:
        return torch.rand(shape, generator=self.generator, dtype=torch.float64)

    def values(self, *shape: int) -> torch.Tensor:
        """Mostly normal; otherwise a kind whose roundings do not average out."""
        kinds: list[Callable[[], torch.Tensor]] = [
            lambda: self.uniform(*shape),
            lambda: torch.full(shape, self.choices.uniform(0.05, 2), dtype=torch.float64),
            lambda: self.normal(*shape).flatten().sort().values.reshape(shape),
            lambda: 10 + self.normal(*shape) / 10,
            lambda: (2 * self.normal(*shape)).round(),
            lambda: self.normal(*shape) / 1000,
        ]
        if self.plain or self.choices.random() < 0.6:
            return self.normal(*shape)
        return self.choices.choice(kinds)()

    def coordinates(self, spread: float, *shape: int) -> torch.Tensor:
        """Sometimes in quarters, which land exactly on pixel edges."""
        values = spread * self.normal(*shape)
        return (
            (4 * values).round() / 4 if not self.plain and self.choices.random() < 0.2 else values
        )

    def images(self, channels: int) -> torch.Tensor:
        return self.values(
            self.choices.randint(1, 2), channels, self.length(5, 7), self.length(5, 7)
        )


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
    scale, boxes = draw.choices.choice([1, 0.25, 0.3, 1 / 14]), draw.length(2, 4)
    extent = torch.tensor([data.shape[3], data.shape[2]]) / scale
    centres, halves = draw.uniform(boxes, 2) * extent, draw.uniform(boxes, 2) * extent / 2
    rois = torch.cat(
        [(draw.uniform(boxes, 1) * len(data)).floor(), centres - halves, centres + halves], 1
    )
    attrs = {
        "output_size": draw.pair(1, 5),
        "spatial_scale": scale,
        "sampling_ratio": draw.choices.choice([-1, -1, 1, 2, 3]),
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
        "mode": draw.choices.choice(["bilinear", "nearest", "bicubic"]),
        "padding_mode": draw.choices.choice(["zeros", "border", "reflection"]),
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
    return Problem("linear", inputs | ({"bias": draw.values(out)} if draw.flag() else {}))


def relu(draw: Draw) -> Problem:
    return Problem("relu", {"data": draw.values(draw.length(2, 9), draw.length(9, 30))})


def flatten(draw: Draw) -> Problem:
    attrs = {"start_dim": draw.choices.choice([0, 1, -3]), "end_dim": draw.choices.choice([-1, 2])}
    return Problem("flatten", {"data": draw.images(3)}, attrs)


def cast(draw: Draw) -> Problem:
    # PyTorch rounds f64 to 16 bits through f32, which rounds twice. From f32 values that is one.
    data = draw.values(draw.length(2, 9), draw.length(9, 30)).float().double()
    return Problem("cast", {"data": data}, {"dtype": draw.choices.choice(["f32", "f16", "bf16"])})


def rmsprop(draw: Draw) -> Problem:
    shape = (draw.length(2, 9), draw.length(9, 20))
    attrs: Json = {
        "lr": draw.choices.choice([1e-3, 0.05]),
        "alpha": draw.choices.choice([0.9, 0.99]),
        "momentum": 0.9,
        "eps": draw.choices.choice([1e-8, 1e-4]),
        "eps_placement": "outside",
        "centered": draw.flag(),
        "rescale_grad": draw.choices.choice([1, 0.14]),
        "weight_decay": draw.choices.choice([0, 0.07]),
        "clip_gradient": draw.choices.choice([None, 0.4]),
        "clip_weights": draw.choices.choice([None, None, 0.9]),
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


MAKERS: dict[str, Callable[[Draw], Problem]] = {
    maker.__name__: maker
    for maker in (
        deform_conv2d,
        roi_align,
        affine_grid,
        grid_sample,
        spatial_transformer,
        linear,
        relu,
        flatten,
        cast,
        rmsprop,
        graph,
    )
}
