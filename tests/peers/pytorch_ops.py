"""The torch context's operators, with every step of an optimizer."""

import torch
from consistency_check.adapters import torch as adapter
from problem import OPTIMIZERS, Json, Tensors


def output_of(op: str, attrs: Json, inputs: Tensors) -> torch.Tensor:
    return adapter.run(op, attrs, inputs)["output"]


def run(op: str, attrs: Json, inputs: Tensors) -> Tensors:
    if op not in OPTIMIZERS:
        return adapter.run(op, attrs, inputs)
    results: Tensors = {}
    for step in range(1, attrs["steps"] + 1):
        after = adapter.run(op, attrs | {"step": attrs.get("step", 0) + step - 1}, inputs)
        inputs = inputs | after
        suffix = "" if step == attrs["steps"] else f".step{step}"
        results |= {name + suffix: x for name, x in after.items()}
    return results
