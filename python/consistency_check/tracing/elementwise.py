"""Rules for the operators on single elements."""

import math
from typing import Any

import torch

from .graph import Number, Value
from .rules import Call, rule

Operand = Value | Number


def _in(call: Call, dtype: torch.dtype, *operands: Operand) -> list[Value]:
    """Integers are computed in 64 bits, and wrap as the result is stored."""
    values = [
        x.to(dtype) if isinstance(x, Value) else call.graph.number(x, dtype) for x in operands
    ]
    return (
        values
        if dtype.is_floating_point or dtype == torch.bool
        else [x.to(torch.int64) for x in values]
    )


def _promoted(call: Call, *operands: Operand) -> list[Value]:
    return _in(call, call.dtype, *operands)


def _sign(x: Value) -> Value:
    return x.compare("gt", 0).to(x.dtype) - x.compare("lt", 0).to(x.dtype)


# Conversions


@rule(
    "clone alias_copy detach_copy lift_fresh_copy _to_copy _conj_physical resolve_conj resolve_neg"
)
def convert(_call: Call, x: Value, **_: Any) -> Value:
    return x


@rule("copy")
def copy(call: Call, src: Operand, **_: Any) -> Value:
    return (
        src.expand(call.shape)
        if isinstance(src, Value)
        else call.graph.number(src, call.dtype, call.shape)
    )


@rule("fill")
def fill(call: Call, value: Operand, **_: Any) -> Value:
    return copy(call, value)  # type: ignore[return-value]


# Arithmetic


@rule("add sub rsub")
def add(call: Call, x: Operand, other: Operand, alpha: Number = 1) -> Value:
    a, b = _promoted(call, *((other, x) if call.name == "rsub" else (x, other)))
    if call.dtype == torch.bool:
        return a.apply("logical_or", b) if alpha else a.expand(call.shape)
    return a.apply("add" if call.name == "add" else "sub", b if alpha == 1 else b * alpha)


@rule("mul")
def mul(call: Call, x: Operand, other: Operand) -> Value:
    a, b = _promoted(call, x, other)
    return a * b


@rule("div floor_divide")
def div(call: Call, x: Operand, other: Operand, rounding_mode: str | None = None) -> Value:
    a, b = _promoted(call, x, other)
    floors = rounding_mode == "floor" or call.name == "floor_divide"
    if a.is_float:
        return (a / b).apply("floor") if floors else (a / b).truncated() if rounding_mode else a / b
    if floors:
        return a.apply("floor_divide", b)
    return a.apply("abs").apply("floor_divide", b.apply("abs")) * _sign(a) * _sign(b)


@rule("remainder", gradients="x other")
def remainder(call: Call, x: Operand, other: Operand) -> Value:
    a, b = _promoted(call, x, other)
    return a.apply("remainder", b)


@rule("fmod")
def fmod(call: Call, x: Operand, other: Operand) -> Value:
    a, b = _promoted(call, x, other)
    rest = a.apply("abs").apply("remainder", b.apply("abs"))
    return a.compare("lt", 0).pick(-rest, rest)


@rule("pow")
def power(call: Call, x: Operand, exponent: Operand) -> Value:
    a, b = _promoted(call, x, exponent)
    # PyTorch has a formula of its own for each of these.
    match exponent if a.is_float and not isinstance(exponent, Value) else None:
        case 1:
            return a
        case 2:
            return a * a
        case 3:
            return a * a * a
        case -2:
            return 1 / (a * a)
        case 0.5:
            return a.apply("sqrt")
        case -0.5:
            return 1 / a.apply("sqrt")
    return a.apply("pow", b)


@rule("maximum minimum", gradients="x other")
def extreme(call: Call, x: Value, other: Value) -> Value:
    a, b = _promoted(call, x, other)
    return a.apply(call.name, b)


@rule("clamp clamp_min clamp_max", gradients="x min max")
def clamp(call: Call, x: Value, **limits: Operand | None) -> Value:
    (result,) = _promoted(call, x)
    for name, op in (("min", "maximum"), ("max", "minimum")):
        if (limit := limits.get(name)) is not None:
            result = result.apply(op, *_promoted(call, limit))
    return result


@rule("hardtanh", gradients="x")
def hardtanh(call: Call, x: Value, min_val: Number, max_val: Number) -> Value:
    return clamp(call, x, min=min_val, max=max_val)  # type: ignore[return-value]


@rule("neg exp expm1 log log1p sqrt sin cos asin acos atan tanh sigmoid erf erfc")
def function(call: Call, x: Value) -> Value:
    return _promoted(call, x)[0].apply(call.name)


@rule("rsqrt")
def rsqrt(call: Call, x: Value) -> Value:
    (a,) = _promoted(call, x)
    return 1 / a.apply("sqrt") if call.is_half_on_cpu else a.apply("rsqrt")


@rule("floor ceil round trunc")
def whole_number(call: Call, x: Value) -> Value:
    if not x.is_float:
        return x
    if call.name == "trunc":
        return x.truncated()
    return -(-x).apply("floor") if call.name == "ceil" else x.apply(call.name)


@rule("sign sgn")
def sign(call: Call, x: Value) -> Value:
    return x if x.dtype == torch.bool else _sign(*_promoted(call, x))


@rule("reciprocal exp2 log2 log10 tan sinh cosh asinh acosh atanh")
def composed(call: Call, x: Value) -> Value:
    a = _promoted(call, x)[0].wide()
    formulas = {
        "reciprocal": lambda: 1 / a,
        "exp2": lambda: (a * math.log(2)).apply("exp"),
        "log2": lambda: a.apply("log") / math.log(2),
        "log10": lambda: a.apply("log") / math.log(10),
        "tan": lambda: a.apply("sin") / a.apply("cos"),
        "sinh": lambda: (a.apply("expm1") - (-a).apply("expm1")) / 2,
        "cosh": lambda: (a.apply("exp") + (-a).apply("exp")) / 2,
        "asinh": lambda: (
            _sign(a) * (a.apply("abs") + a * a / ((a * a + 1).apply("sqrt") + 1)).apply("log1p")
        ),
        "acosh": lambda: (a - 1 + (a - 1).apply("sqrt") * (a + 1).apply("sqrt")).apply("log1p"),
        "atanh": lambda: (a.apply("log1p") - (-a).apply("log1p")) / 2,
    }
    return formulas[call.name]()


@rule("hypot")
def hypot(call: Call, x: Value, other: Value) -> Value:
    a, b = (value.wide() for value in _promoted(call, x, other))
    return (a * a + b * b).apply("sqrt")


@rule("atan2")
def atan2(call: Call, x: Value, other: Value) -> Value:
    up, across = (value.wide() for value in _promoted(call, x, other))
    is_steep = up.apply("abs").compare("gt", across.apply("abs"))
    turn = up.compare("lt", 0).pick(up.like(-math.pi), math.pi)
    flat = (up / across).apply("atan") + across.compare("lt", 0).pick(turn, 0)
    at_origin = up.compare("eq", 0).apply("logical_and", across.compare("eq", 0))
    return at_origin.pick(up.like(0), is_steep.pick(turn / 2 - (across / up).apply("atan"), flat))


# Activations


@rule("abs relu gelu silu mish leaky_relu elu softplus hardsigmoid hardswish", gradients="x")
def activation(call: Call, x: Value, **attrs: Any) -> Value:
    if x.dtype == torch.bool:
        return x
    result = _promoted(call, x)[0].apply(call.name, **attrs)
    if call.name == "hardsigmoid" and call.dtype == torch.float64:
        call.graph.nodes[-1].dtype = torch.float32  # Its gradient has 1/6 in f32.
    return result


@rule("celu", gradients="x")
def celu(_call: Call, x: Value, alpha: float) -> Value:
    return x.apply("elu", alpha=alpha, input_scale=1 / alpha)


@rule("log_sigmoid_forward", gradients="x")
def log_sigmoid(_call: Call, x: Value) -> list[Value | None]:
    return [x.apply("log_sigmoid"), None]


@rule("sigmoid_backward tanh_backward")
def gradient_from_result(call: Call, grad_output: Value, output: Value) -> Value:
    y = output if call.dtype == torch.float16 else output.wide()
    return (
        (1 - y) * y * grad_output if call.name == "sigmoid_backward" else (1 - y * y) * grad_output
    )


# Masks and bits


@rule("eq ne lt le gt ge")
def compare(call: Call, x: Operand, other: Operand) -> Value:
    a, b = _in(call, torch.result_type(call.arguments["x"], call.arguments["other"]), x, other)
    return a.compare(call.name, b)


@rule("isnan")
def isnan(_call: Call, x: Value) -> Value:
    return x.apply("isnan", dtype=torch.bool)


@rule("signbit")
def signbit(_call: Call, x: Value) -> Value:
    a = x.wide()
    return a.compare("eq", 0).pick(1 / a, a).compare("lt", 0)


@rule("where")
def where(call: Call, condition: Value, x: Operand, other: Operand) -> Value:
    return condition.pick(*_promoted(call, x, other))


@rule("masked_fill")
def masked_fill(call: Call, x: Value, mask: Value, value: Operand) -> Value:
    return mask.pick(*_promoted(call, value, x))


@rule("logical_and logical_or logical_xor")
def logical(call: Call, x: Value, other: Value) -> Value:
    return x.to(torch.bool).apply(call.name, other.to(torch.bool))


@rule("logical_not bitwise_not")
def opposite(call: Call, x: Value) -> Value:
    return (
        x.to(torch.bool).apply("logical_not")
        if call.dtype == torch.bool
        else -1 - x.to(torch.int64)
    )


@rule(
    "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift __lshift__ "
    "__rshift__"
)
def bits(call: Call, x: Operand, other: Operand) -> Value:
    a, b = _promoted(call, x, other)
    if "shift" in call.name:
        return a.apply(
            "right_shift" if "right" in call.name or call.name == "__rshift__" else "left_shift", b
        )
    return a.apply(
        call.name.replace("bitwise", "logical") if call.dtype == torch.bool else call.name, b
    )
