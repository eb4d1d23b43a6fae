"""Answers a request for a trace of the reference."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from consistency_check._example import Caller
from consistency_check.tracing.trace import Reference, Tensors, trace

from .arrays import Json
from .results import named, names_for
from .server import MEMORY

Invoke = Callable[[Json, Tensors, tuple[object, ...]], object]


def answer(request: Json, function: object, invoke: Invoke, device: str) -> Json:
    """The constants go into the shared memory, in f64."""
    stated = request.get("shapes")

    def forward(inputs: Tensors) -> dict[str, Any]:
        returned = invoke(request["forward"], inputs, ())
        names = request["results"] if stated else names_for(returned)
        results = named(returned, names)
        if not names or (lacking := [name for name in names if name not in results]):
            raise ValueError(f"it returns no {lacking[0] if names else 'tensor'}")
        if wrong := [
            name for name in stated or () if list(results[name].shape) != request["shapes"][name]
        ]:
            raise ValueError(
                f'{wrong[0]} has shape {list(results[wrong[0]].shape)}, unlike in "outputs"'
            )
        return {name: results[name] for name in names}

    def backward(values: Tensors, heads: Sequence[Tensor]) -> Tensors:
        incoming = {f"{request['results'][0]}.grad": heads[0]}
        return named(
            invoke(request["function"], values | incoming, tuple(heads)), request["gradients"]
        )

    reference = Reference(
        forward, backward if "function" in request else None, request["has_one_head"], device
    )
    if isinstance(function, Caller):
        reference.real_inputs = function.real_inputs()
    traced = trace(
        reference,
        request["examples"],
        request["wanted"],
        needs_gradients=request["needs_gradients"],
    )
    with os.fdopen(MEMORY, "r+b", closefd=False) as memory:
        memory.seek(0)
        for values in traced.constants.values():
            memory.write(values.numpy().data)
        return {"trace": traced.graph | {"bytes": memory.tell()}}
