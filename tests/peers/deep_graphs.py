"""Graphs in which the bounds of single elements grow past the values."""

from collections.abc import Callable

from draw import Draw
from problem import Json, Problem, Tensors


class Network:
    """Each method adds a node, with weights of the usual scale, and gives its result's name."""

    def __init__(self, draw: Draw, *shape: int) -> None:
        self.draw = draw
        self.inputs: Tensors = {"x": draw.normal(*shape)}
        self.nodes: list[Json] = []

    def node(self, op: str, attrs: Json | None = None, **inputs: str) -> str:
        name = f"t{len(self.nodes)}"
        self.nodes.append({"op": op, "attrs": attrs or {}, "inputs": inputs, "output": name})
        return name

    def weight(self, *shape: int) -> str:
        name = f"w{len(self.inputs)}"
        values = self.draw.normal(*shape)
        self.inputs[name] = values / values[0].numel() ** 0.5
        return name

    def linear(self, data: str, width: int, into: int) -> str:
        return self.node("linear", data=data, weight=self.weight(into, width))

    def normalised(self, data: str) -> str:
        return self.node(self.draw.one_of("layer_norm", "rms_norm"), {"eps": 1e-5}, data=data)

    def perceptron(self, data: str, width: int) -> str:
        hidden = self.linear(self.normalised(data), width, 3 * width)
        active = self.node(self.draw.one_of("relu", "relu", "silu"), data=hidden)
        return self.node("add", a=data, b=self.linear(active, 3 * width, width))

    def problem(self) -> Problem:
        self.nodes[-1]["output"] = "output"
        return Problem("graph", self.inputs, nodes=self.nodes)


def transformer_block(draw: Draw) -> Problem:
    width = draw.one_of(16, 32, 48)
    net = Network(draw, 1, 1, draw.length(1, 8), width)
    normal = net.normalised("x")
    projections = {port: net.linear(normal, width, width) for port in ("query", "key", "value")}
    attended = net.node("attention", {"is_causal": draw.flag()}, **projections)
    net.perceptron(net.node("add", a="x", b=net.linear(attended, width, width)), width)
    return net.problem()


def residual_layers(draw: Draw) -> Problem:
    width = draw.one_of(8, 16, 32)
    net = Network(draw, draw.length(1, 6), width)
    data = "x"
    for _ in range(draw.length(2, 5)):
        data = net.perceptron(data, width)
    if draw.flag():
        net.node("mean", {"dim": None, "keepdim": False}, data=data)
    return net.problem()


def convolutions(draw: Draw) -> Problem:
    channels = draw.one_of(2, 4, 8)
    net = Network(draw, 1, channels, 8, 8)
    data = "x"
    for _ in range(draw.length(2, 3)):
        data = net.node(
            "conv2d", {"padding": 1}, data=data, weight=net.weight(channels, channels, 3, 3)
        )
        data = net.node("relu", data=data)
    net.node("max_pool2d", {"kernel_size": 2, "stride": 2, "padding": 0}, data=data)
    return net.problem()


def fp8_result(draw: Draw) -> Problem:
    net = Network(draw, draw.length(2, 16), 64)
    attrs = {"dtype": draw.one_of("e4m3", "e5m2"), "saturate": None}
    net.node("cast", attrs, data=net.normalised("x"))
    return net.problem()


GRAPHS: dict[str, Callable[[Draw], Problem]] = {
    "a transformer block": transformer_block,
    "2 to 5 residual layers, or their mean": residual_layers,
    "convolutions, `relu` and pooling": convolutions,
    "a norm cast to fp8": fp8_result,
}
