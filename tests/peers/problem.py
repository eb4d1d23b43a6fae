"""A spec with concrete inputs, and the files that carry a framework's results to the tool."""

import json
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

Json = dict[str, Any]
Tensors = dict[str, torch.Tensor]
Forward = Callable[[str, Json, Tensors], Tensors]
"""From an operator's name, attributes and inputs to its results."""

DTYPES = {"f64": torch.float64, "f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


@dataclass(frozen=True)
class Problem:
    """One operator, or a graph where `nodes` is set."""

    op: str
    inputs: Tensors
    attrs: Json = field(default_factory=dict)
    nodes: list[Json] = field(default_factory=list)

    def stored_as(self, dtype: torch.dtype) -> "Problem":
        return replace(self, inputs={name: x.to(dtype) for name, x in self.inputs.items()})

    def has_gradient(self, name: str) -> bool:
        return self.op != "rmsprop" and name != "rois"

    def forward(self, run: Forward, inputs: Tensors) -> Tensors:
        if not self.nodes:
            return run(self.op, self.attrs, inputs)
        known = dict(inputs)
        for node in self.nodes:
            operands = {port: known[name] for port, name in node["inputs"].items()}
            known[node["output"]] = run(node["op"], node.get("attrs", {}), operands)["output"]
        return {"output": known["output"]}


@dataclass(frozen=True)
class Recording:
    problem: Problem
    results: Tensors
    head_grad: torch.Tensor | None

    def elements(self) -> int:
        return sum(x.numel() for x in self.results.values())


def record(problem: Problem, run: Forward, compute: torch.dtype, seed: int) -> Recording:
    """Runs forward and backward in `compute`, with a head gradient that the inputs' type holds."""
    storage = next(iter(problem.inputs.values())).dtype
    leaves = {
        name: x.to(compute, copy=True).requires_grad_(problem.has_gradient(name))
        for name, x in problem.inputs.items()
    }
    results = problem.forward(run, leaves)
    head_grad = None
    if "output" in results:
        generator = torch.Generator().manual_seed(seed)
        head_grad = torch.randn(results["output"].shape, generator=generator).to(storage)
        torch.autograd.backward(results["output"], head_grad.to(compute))
        results |= {f"{name}.grad": x.grad for name, x in leaves.items() if x.grad is not None}
    return Recording(problem, {name: x.detach() for name, x in results.items()}, head_grad)


def write_spec(path: Path, recording: Recording, contexts: list[Json | str]) -> Json:
    """Writes `path` and its tensor file. A context that is an object gets the recording."""
    problem = recording.problem
    file = path.with_suffix(".safetensors").name
    # An optimizer's inputs share their names with its results.
    tensors = {f"input/{name}": x for name, x in problem.inputs.items()} | recording.results
    spec: Json = (
        {"graph": problem.nodes} if problem.nodes else {"op": problem.op, "attrs": problem.attrs}
    )
    spec["inputs"] = {name: {"file": file, "tensor": f"input/{name}"} for name in problem.inputs}
    if recording.head_grad is not None:
        tensors["output.grad"] = recording.head_grad
        spec["head_grad"] = {"file": file}
    spec["contexts"] = [
        {"backend": "recorded", **context, "file": file}
        if isinstance(context, Mapping)
        else context
        for context in contexts
    ]
    save_file({name: x.contiguous().clone() for name, x in tensors.items()}, path.parent / file)
    path.write_text(json.dumps(spec) + "\n")
    return spec


def check(tool: Path, *arguments: str | Path) -> Json:
    """The tool's JSON report. Raises where it refuses a spec."""
    done = subprocess.run(
        [tool, *arguments, "--format", "json"], capture_output=True, text=True, check=False
    )
    if done.returncode not in (0, 1, 3):
        raise RuntimeError(f"exit {done.returncode}: {done.stderr}")
    report: Json = json.loads(done.stdout)
    return report
