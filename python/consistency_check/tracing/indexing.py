"""Rules for the operators that move elements, by indices or in some fixed pattern."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from .graph import HALVES, UntraceableError, Value
from .rules import Call, rule

_PADS = [f"{kind}_pad{axes}d" for kind in ("reflection", "replication") for axes in (1, 2, 3)]
_UPSAMPLES = [
    f"{kind}{axes}d"
    for kind in ("upsample_nearest", "_upsample_nearest_exact")
    for axes in (1, 2, 3)
]
REPEATING_MOVES = frozenset([*_PADS, *_UPSAMPLES, "im2col"])
"""They are kept whole, since their gradients are sums."""
MOVES = REPEATING_MOVES | frozenset(
    [
        "constant_pad_nd",
        "flip",
        "roll",
        "rot90",
        "repeat",
        "tril",
        "triu",
        "diag_embed",
        "pixel_shuffle",
        "pixel_unshuffle",
        "channel_shuffle",
        "index",
        "masked_select",
        "index_select",
        "take",
        "block_diag",
    ]
)
"""Each only picks elements of `x`, in a pattern that its other arguments fix."""


def follow_move(call: Call, x: Value, run: Callable[[dict[str, Any]], object]) -> Value:
    """Finds the pattern by running the operator on the elements' own numbers. A zero is
    a filler."""
    real = call.arguments["x"]
    numbers = torch.arange(1, x.size + 1, dtype=torch.float64, device=real.device).reshape(x.shape)
    filler = {"value": 0} if "value" in call.arguments else {}
    (picked,) = tree_leaves(tree_map_only(Tensor, Tensor.long, run({"x": numbers, **filler})))
    table = x.reshape(-1)
    if (picked == 0).any():
        table = call.graph.concat(
            [call.graph.number(call.arguments.get("value", 0), x.dtype, [1]), table], 0
        )
    else:
        picked -= 1
    result = call.graph.add(
        "gather", table, call.graph.constant(picked.flatten()), shape=[picked.numel()], dim=0
    )
    if call.dtype in HALVES:
        call.gradients_round_each_step(0)
    return result


@rule("cat stack")
def join(call: Call, tensors: list[Value], dim: int) -> Value:
    shape = list(call.shape)
    shape[dim] = -1
    return call.graph.concat(
        [part.to(call.dtype).reshape(*shape) for part in tensors if part.size], dim
    )


def _at_least_1d(x: Value) -> Value:
    return x if x.shape else x.reshape(1)


@rule("gather")
def gather(call: Call, x: Value, dim: int, index: Value, **_: Any) -> Value:
    return call.graph.add("gather", _at_least_1d(x), _at_least_1d(index), shape=call.shape, dim=dim)


def _scatter(call: Call, x: Value, dim: int, index: Value, src: Value, *, adds: bool) -> Value:
    if not index.size:
        return x
    if adds and x.is_float and call.stores_in:
        x, src = x.to(call.stores_in), src.to(call.stores_in)
    result = call.graph.add(
        "scatter_add" if adds else "scatter", *map(_at_least_1d, (x, index, src)), dim=dim
    )
    if adds and x.dtype in HALVES:
        call.rounds_each_step()  # On any device, each term is added to the stored total.
    return result


@rule("scatter scatter_add")
def scatter(call: Call, x: Value, dim: int, index: Value, **source: Any) -> Value:
    if source.get("reduce") not in (None, "add"):
        raise UntraceableError("a scatter that multiplies has no definition here")
    src = source.get("src") or call.graph.number(source["value"], x.dtype, index.shape)
    return _scatter(call, x, dim, index, src, adds=call.name == "scatter_add" or "reduce" in source)


def _rows(table: Value, indices: Value) -> Value:
    return table.graph.add(
        "embedding", indices, table, shape=[*indices.shape, table.shape[1]], dtype=table.dtype
    )


@rule("embedding")
def embedding(_call: Call, weight: Value, indices: Value, **_: Any) -> Value:
    return _rows(weight.reshape(weight.shape[0], -1), indices)


class _Indexed:
    """x[indices], as rows of a table: the indexed axes come first, and are joined."""

    def __init__(self, x: Value, indices: Sequence[Value | None]) -> None:
        picks = {axis: index for axis, index in enumerate(indices) if index}
        if any(index.dtype in (torch.bool, torch.uint8) for index in picks.values()):
            raise UntraceableError(
                "a shape depends on the data, through a mask that is used as an index"
            )
        rest = [axis for axis in range(len(x.shape)) if axis not in picks]
        self.order = [*picks, *rest]
        self.table = x.permute(self.order).reshape(math.prod(x.shape[axis] for axis in picks), -1)
        rows: Value | None = None
        for axis, index in picks.items():
            given = index.to(torch.int64)
            own = given.compare("lt", 0).pick(given + x.shape[axis], given)
            rows = rows * x.shape[axis] + own if rows else own
        assert rows is not None
        self.rows = rows
        self.picked_shape = (*rows.shape, *(x.shape[axis] for axis in rest))
        # Neighbouring indices leave their axes in place. Otherwise those come first.
        ahead = min(picks) if max(picks) - min(picks) == len(picks) - 1 else 0
        axes, count = list(range(len(self.picked_shape))), len(rows.shape)
        self.result_order = axes[count : count + ahead] + axes[:count] + axes[count + ahead :]


def _inverse(order: list[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


@rule("index _unsafe_index")
def index(_call: Call, x: Value, indices: list[Value | None]) -> Value:
    at = _Indexed(x, indices)
    return _rows(at.table, at.rows).reshape(*at.picked_shape).permute(at.result_order)


@rule("index_select")
def index_select(call: Call, x: Value, dim: int, index: Value) -> Value:
    data = _at_least_1d(x)
    along = [index.size if axis == dim % len(data.shape) else 1 for axis in range(len(data.shape))]
    return gather(call, data, dim, index.reshape(*along).expand(call.shape or (1,)))  # type: ignore[return-value]


@rule("index_put _unsafe_index_put _index_put_impl")
def index_put(
    call: Call, x: Value, indices: list[Value | None], values: Value, *, accumulate: bool, **_: Any
) -> Value:
    mask = indices[-1]
    if mask and mask.dtype == torch.bool and not any(indices[:-1]) and values.size == 1:
        trailing = len(x.shape) - len(indices) + 1 - len(mask.shape)
        number = values.to(x.dtype).reshape()
        return mask.reshape(*mask.shape, *[1] * trailing).pick(
            x + number if accumulate else number, x
        )
    at = _Indexed(x, indices)
    shape = [at.picked_shape[axis] for axis in at.result_order]
    src = values.to(x.dtype).reshape(*values.shape[-len(shape) :] if shape else ()).expand(shape)
    src = src.permute(_inverse(at.result_order)).reshape(at.rows.size, at.table.shape[1])
    table = _scatter(
        call, at.table, 0, at.rows.reshape(-1, 1).expand(src.shape), src, adds=accumulate
    )
    return table.reshape(*(x.shape[axis] for axis in at.order)).permute(_inverse(at.order))
