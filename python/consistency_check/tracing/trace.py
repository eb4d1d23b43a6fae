"""Traces one call of a reference. docs/architecture.md has the format that it gives."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from .escapes import EscapeWatcher
from .export import Export, Json
from .graph import FLOATS, FP8, INTEGERS, PACKED, UntraceableError, Value, dtype_name
from .recorder import Recorder

Tensors = dict[str, Tensor]

DTYPES = {name: dtype for dtype, name in (FLOATS | FP8 | INTEGERS).items()} | {
    "i64": torch.int64,
    "bool": torch.bool,
}


@dataclass
class Reference:
    forward: Callable[[Tensors], dict[str, Any]]
    backward: Callable[[Tensors, Sequence[Tensor]], Tensors] | None
    """From the inputs and results, and the incoming gradients. None for autograd."""
    has_one_head: bool
    device: str
    real_inputs: list[Tensor] | None = None
    """Otherwise it is traced on made-up values."""


@dataclass
class Trace:
    graph: Json
    constants: Tensors = field(default_factory=dict)


def _tiled(tensor: Tensor, shape: list[int]) -> Tensor:
    """As a spec's "tile_to"."""
    for axis, size in enumerate(shape):
        if size != tensor.shape[axis]:
            tensor = tensor.index_select(axis, torch.arange(size) % tensor.shape[axis])
    return tensor.contiguous()


def _example(entry: Json, integer: int, device: str) -> Tensor:
    """Only its shape and dtype matter, but it must not make the reference raise an error."""
    if entry["dtype"] not in DTYPES:
        raise UntraceableError(
            f"{entry['name']} is {entry['dtype']}. Give it as PyTorch holds it, "
            "as u8 with half the last size"
        )
    dtype = DTYPES[entry["dtype"]]
    if not dtype.is_floating_point:
        return torch.full(
            entry["shape"], 1 if dtype == torch.bool else integer, dtype=dtype, device=device
        )
    values = torch.rand(
        entry["shape"],
        generator=torch.Generator().manual_seed(0),
        dtype=torch.float32,
        device="cpu",
    )
    return (0.1 + 0.8 * values).to(device, dtype)


class Tracing:
    def __init__(
        self, reference: Reference, examples: list[Json], wanted: list[str], integer: int
    ) -> None:
        self.reference, self.examples = reference, examples
        self.recorder = Recorder(sys._getframe(1))
        self.graph, self.memory = self.recorder.graph, self.recorder.memory
        self.leaves = {}
        for place, entry in enumerate(examples):
            real = reference.real_inputs
            leaf = (
                _tiled(real[place], entry["shape"]).to(reference.device, DTYPES[entry["dtype"]])
                if real
                else _example(entry, integer, reference.device)
            )
            self.leaves[entry["name"]] = leaf.detach().requires_grad_(entry["name"] in wanted)
        # Copies, since autograd lets nothing change a leaf.
        self.inputs = {name: leaf.clone() for name, leaf in self.leaves.items()}
        self.sources = {name: self._source(x) for name, x in self.inputs.items()}
        self.results: Tensors = {}
        self.overwritten: list[str] = []
        self.heads: dict[str, Value] = {}
        self.values: dict[str, Value] = {}
        self.gradients: dict[str, Value] = {}
        self.forward_nodes = 0

    def _source(self, tensor: Tensor) -> Value:
        value = self.graph.tensor(tensor.shape, tensor.dtype)
        if tensor.numel():
            self.memory.write(tensor, value, depends_on_inputs=True)
        return value

    def _final(self, tensor: Tensor) -> Value:
        """A tensor of its own, which no other result shares."""
        self.memory.check_untouched(tensor)
        return self.memory.read(tensor).copy()

    def run(self) -> None:
        with torch.enable_grad(), torch.autograd.set_multithreading_enabled(False):
            self._run_forward()
            self.forward_nodes = len(self.graph.nodes)
            self._run_backward()

    def _run_forward(self) -> None:
        with EscapeWatcher(self.recorder), self.recorder:
            self.results = self.reference.forward(self.inputs)
        if odd := [name for name, x in self.results.items() if not isinstance(x, Tensor)]:
            raise UntraceableError(f"its result {odd[0]} is not a tensor")
        self.results = {
            name: x.view(torch.uint8) if x.dtype == PACKED else x
            for name, x in self.results.items()
        }
        returned = {
            x.untyped_storage().data_ptr()
            for x in self.results.values()
            if x.layout == torch.strided
        }
        for name, tensor in self.inputs.items():
            if (
                self.memory.contents(tensor).written <= 1
                and not tensor._version
                and self.memory.is_untouched(tensor)
            ):
                continue
            # A kernel need not overwrite an input that is returned anyway.
            if (
                tensor.untyped_storage().data_ptr() in returned
                or self.recorder.problem
                or tensor.dtype == torch.bool
            ):
                self.overwritten.append(name)
            else:
                self.results.setdefault(name, tensor.detach())
        with self.recorder.paused():
            self.values = {name: self._final(x) for name, x in self.results.items()}

    def _run_backward(self) -> None:
        names = list(self.results)[: 1 if self.reference.has_one_head else None]
        wanted = [name for name, leaf in self.leaves.items() if leaf.requires_grad]
        backward = self.reference.backward
        names = [
            n
            for n in names
            if self.results[n].requires_grad
            or (backward and wanted and self.results[n].is_floating_point())
        ]
        heads = [
            torch.ones(
                self.results[n].shape, dtype=self.results[n].dtype, device=self.results[n].device
            )
            for n in names
        ]
        self.heads = {name: self._source(head) for name, head in zip(names, heads, strict=True)}
        if not names or self.recorder.problem:
            return
        results = [self.results[name] for name in names]
        self.recorder.keep_whole_in_backward(results)
        with EscapeWatcher(self.recorder), self.recorder:
            if backward:
                given = backward(
                    {n: x.detach() for n, x in (self.results | self.inputs).items()}, heads
                )
                found = [given.get(f"{name}.grad") for name in wanted]
            else:
                found = list(
                    torch.autograd.grad(
                        results, [self.leaves[name] for name in wanted], heads, allow_unused=True
                    )
                )
        with self.recorder.paused():
            for name, gradient in zip(wanted, found, strict=True):
                if gradient is None and backward:
                    raise UntraceableError(f"its backward function gives no {name}.grad")
                self.gradients[name] = self._final(
                    torch.zeros_like(self.leaves[name]) if gradient is None else gradient
                )

    def trace(self) -> Trace:
        results = [
            {
                "name": name,
                "shape": x.shape,
                "dtype": dtype_name(x.dtype),
                "differentiable": name in self.heads,
            }
            for name, x in self.results.items()
        ]
        outline = {"results": results, "overwrites": self.overwritten}
        if self.recorder.problem:
            return Trace(outline | {"problem": self.recorder.problem, "shapes_may_vary": True})

        export = Export(
            self.graph.nodes, {x.number for x in (*self.values.values(), *self.gradients.values())}
        )
        for result, name in zip(results, self.results, strict=True):
            result["tensor"] = export.number(self.values[name])
            result["head"] = self.heads[name].number if name in self.heads else None
        inputs: list[Json] = [x | {"tensor": self.sources[x["name"]].number} for x in self.examples]
        for entry in inputs:
            if gradient := self.gradients.get(entry["name"]):
                entry["gradient"] = export.number(gradient)
        forward = set(map(id, self.graph.nodes[: self.forward_nodes]))
        constants = {
            key: self.graph.constants[key]
            for node in export.nodes
            if (key := node.keys.get("values"))
        }
        graph = {
            "inputs": inputs,
            "constants": {name: values.numel() for name, values in constants.items()},
            "forward_nodes": sum(id(node) in forward for node in export.nodes),
            "nodes": [export.node(node) for node in export.nodes],
        }
        return Trace(outline | graph, constants)


def _attempt(reference: Reference, examples: list[Json], wanted: list[str]) -> Tracing:
    """Zero is always a valid index, and one a valid divisor."""
    try:
        tracing = Tracing(reference, examples, wanted, 0)
        tracing.run()
    except (RuntimeError, ZeroDivisionError):
        if reference.real_inputs or all(entry["dtype"] != "i64" for entry in examples):
            raise
        tracing = Tracing(reference, examples, wanted, 1)
        tracing.run()
    return tracing


def _first_line(error: BaseException) -> str:
    lines = str(error).strip().splitlines() or [""]
    return f"{type(error).__name__}: {lines[0]}"


def trace(
    reference: Reference, examples: list[Json], wanted: list[str], *, needs_gradients: bool
) -> Trace:
    """Gradients that were not asked for in so many words are left out where PyTorch has none."""
    try:
        try:
            tracing = _attempt(reference, examples, wanted)
            has_floats = any(x.is_floating_point() for x in tracing.results.values())
            reason = "no result has one" if wanted and has_floats and not tracing.heads else ""
        except (RuntimeError, NotImplementedError) as error:
            if needs_gradients or not wanted:
                raise
            tracing, reason = _attempt(reference, examples, []), f"it raised {_first_line(error)}"
        if reason and needs_gradients:
            raise UntraceableError("it gives no gradient")
        traced = tracing.trace()
    except UntraceableError as error:
        return Trace({"problem": str(error), "shapes_may_vary": True})
    except Exception as error:
        # On made-up values it may raise where on the spec's it would not.
        verdict = "has_no_result" if reference.real_inputs else "shapes_may_vary"
        return Trace({"problem": f"it raised {_first_line(error)}", verdict: True})
    if reason:
        traced.graph["note"] = (
            f"is checked forward only, since the reference has no gradient: {reason}"
        )
    return traced
