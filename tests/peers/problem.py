"""A spec with concrete inputs, and the files that carry a framework's results to the tool."""

import json
import subprocess
from collections.abc import Callable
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
FP8 = {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2}
OPTIMIZERS = ("rmsprop", "sgd", "adam")


@dataclass(frozen=True)
class Problem:
    """One operator, or a graph where `nodes` is set."""

    op: str
    inputs: Tensors
    attrs: Json = field(default_factory=dict)
    nodes: list[Json] = field(default_factory=list)
    storage: torch.dtype = torch.float64

    def stored_as(self, dtype: torch.dtype) -> "Problem":
        """Indices, masks and fp8 inputs keep their types."""
        inputs = {n: x.to(dtype) if x.dtype == self.storage else x for n, x in self.inputs.items()}
        return replace(self, inputs=inputs, storage=dtype)

    def has_gradient(self, name: str) -> bool:
        return self.op not in OPTIMIZERS and name not in ("rois", "running_mean", "running_var")

    def definition(self) -> Json:
        return {"graph": self.nodes} if self.nodes else {"op": self.op, "attrs": self.attrs}

    def context(self, **settings: str) -> Json:
        """With its dtype, and those of its fp8 inputs."""
        names = {dtype: name for name, dtype in (DTYPES | FP8).items()}
        fp8 = {n: names[x.dtype] for n, x in self.inputs.items() if x.dtype in FP8.values()}
        return {**settings, "dtype": names[self.storage]} | ({"dtypes": fp8} if fp8 else {})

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
    compute: torch.dtype


def record(problem: Problem, run: Forward, compute: torch.dtype, seed: int) -> Recording:
    """Runs forward and backward in `compute`, with a head gradient that the inputs' type holds."""
    leaves = {
        name: x.to(compute, copy=True).requires_grad_(problem.has_gradient(name))
        if x.is_floating_point()
        else x
        for name, x in problem.inputs.items()
    }
    results = problem.forward(run, leaves)
    head_grad = None
    if "output" in results:
        generator = torch.Generator().manual_seed(seed)
        head_grad = torch.randn(results["output"].shape, generator=generator).to(problem.storage)
        torch.autograd.backward(results["output"], head_grad.to(compute))
        results |= {f"{name}.grad": x.grad for name, x in leaves.items() if x.grad is not None}
    return Recording(problem, {name: x.detach() for name, x in results.items()}, head_grad, compute)


def rounded_results(recording: Recording) -> Recording:
    """As a kernel that computed in a wider type stores them. It saves statistics in f32."""
    storage = recording.problem.storage
    kept = ("mean", "rstd") if recording.problem.op.endswith("_norm") else ()
    results = {n: x if n in kept else x.to(storage) for n, x in recording.results.items()}
    return replace(recording, results=results)


def write_spec(path: Path, recording: Recording, contexts: list[Json]) -> Json:
    """Writes `path` and its tensor file. A context without a backend gets the recording."""
    problem = recording.problem
    file = path.with_suffix(".safetensors").name
    # An optimizer's inputs share their names with its results.
    tensors = {f"input/{name}": x for name, x in problem.inputs.items()} | recording.results
    spec = problem.definition()
    spec["inputs"] = {name: {"file": file, "tensor": f"input/{name}"} for name in problem.inputs}
    if recording.head_grad is not None:
        tensors["output.grad"] = recording.head_grad
        spec["head_grad"] = {"file": file}
    spec["contexts"] = [
        context if "backend" in context else {"backend": "recorded", **context, "file": file}
        for context in contexts
    ]
    save_file({name: x.contiguous().clone() for name, x in tensors.items()}, path.parent / file)
    path.write_text(json.dumps(spec) + "\n")
    return spec


def check(tool: Path, *arguments: str | Path) -> Json:
    """The tool's JSON report. Raises where it refuses a spec or cannot test one."""
    done = subprocess.run(
        [tool, *arguments, "--format", "json"], capture_output=True, text=True, check=False
    )
    if done.returncode not in (0, 1, 3):
        raise RuntimeError(f"exit {done.returncode}: {done.stderr}")
    report: Json = json.loads(done.stdout)
    if untested := [error for error in report["errors"] if error["kind"] != "undecided"]:
        raise RuntimeError(f"exit {done.returncode}: {untested}")
    return report
