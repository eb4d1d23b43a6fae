"""Answers one request: calls the user's function or a library's, and keeps the results."""

import argparse
import importlib
import importlib.abc
import importlib.util
import inspect
import mmap
import os
import sys
from collections.abc import Callable
from functools import reduce
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from consistency_check._job import Pickled

from .arrays import FRAMEWORKS, Json, NumPy
from .estimate import estimate
from .results import Values, named

QUANTIZED = ("quantize", "dequantize", "scaled_matmul")


class OldAdapterNames(importlib.abc.MetaPathFinder):
    """Files that `init --python` wrote in version 0.1 import an adapter as `consistency_torch`."""

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if name not in ("consistency_torch", "consistency_jax", "consistency_mxnet"):
            return None
        file = Path(__file__).parents[1] / "adapters" / f"{name.removeprefix('consistency_')}.py"
        return importlib.util.spec_from_file_location(name, file)


def load_module(name: str, folder: Path) -> ModuleType:
    if not name.endswith(".py"):
        return importlib.import_module(name)
    path = folder / name
    if path.stem not in sys.modules or sys.modules[path.stem].__file__ != str(path):
        found = importlib.util.spec_from_file_location(path.stem, path)
        assert found is not None
        assert found.loader is not None
        sys.path.insert(0, str(path.parent))
        sys.modules[path.stem] = importlib.util.module_from_spec(found)
        try:
            found.loader.exec_module(sys.modules[path.stem])
        except BaseException:
            del sys.modules[path.stem]  # Or the next case would take it half loaded.
            raise
    return sys.modules[path.stem]


def as_python(value: object, *, is_list: bool = True) -> object:
    """A pair or a list as a tuple, unless the spec wrote it as one number."""
    if not isinstance(value, list):
        return value
    return tuple(value) if is_list else value[0]


class Session:
    def __init__(self, options: argparse.Namespace) -> None:
        self.functions: dict[str, Callable[..., object]] = {}
        self.library = options.library and importlib.import_module(
            f"consistency_check.adapters.{options.library}"
        )
        sys.meta_path.append(OldAdapterNames())
        if options.folder:
            sys.path.insert(0, options.folder)
        self.modules = {name: load_module(name, Path(options.folder)) for name in options.load}
        imported = [name for name in ("torch", "jax") if name in sys.modules]
        self.framework_name = options.framework or (*imported, "numpy")[0]
        importlib.import_module(self.framework_name)
        self.device = options.device
        self.framework: NumPy | None = None

    def find_functions(self, calls: list[str]) -> None:
        for call in calls:
            module, _, attribute = call.rpartition(":")
            owner: Any = self.modules[module]
            found = reduce(getattr, attribute.split("."), owner)
            self.functions[call] = found.load() if isinstance(found, Pickled) else found

    def trace(self, request: Json, framework: NumPy) -> Json:
        if self.framework_name != "torch":
            return {"refusal": "it is not a PyTorch function"}
        traces = importlib.import_module("consistency_check.worker.traces")
        function = self.functions[request["forward"]["call"]]
        return dict(
            traces.answer(
                request,
                function,
                Call(self, framework, request, []).invoke,
                self.device.removesuffix("-sim"),
            )
        )

    def open_framework(self) -> NumPy:
        if self.device != "cuda-sim":
            return FRAMEWORKS[self.framework_name](self.device)
        if self.framework_name != "torch":
            raise NotImplementedError(
                f"{self.framework_name} finds no CUDA device, and only PyTorch runs on "
                "the simulator"
            )
        simulated: NumPy = importlib.import_module(
            "consistency_check.worker.simulated"
        ).SimulatedTorch()
        return simulated

    def answer(self, request: Json, memory: mmap.mmap) -> Json:
        self.framework = self.framework or self.open_framework()
        if request["action"] == "trace":
            return self.trace(request, self.framework)
        try:
            with self.framework.views(memory, request) as views:
                reply = Call(self, self.framework, request, views).make()
        except Exception as error:
            if not self.library or isinstance(error, NotImplementedError):
                raise
            reason = " ".join(str(error).split())[-300:]
            raise NotImplementedError(f"{self.framework_name} refused it: {reason}") from error
        if request["action"] == "setup":
            version = sys.modules[self.framework_name].__version__
            reply["greeting"] = f"{self.framework_name} {version} on {self.device}"
        if os.environ.get("TRITON_INTERPRET", "0") != "0" and "triton" in sys.modules:
            return reply | {
                "notes": [
                    "ran under TRITON_INTERPRET, whose arithmetic is not a GPU's, least "
                    "of all in bf16"
                ]
            }
        return reply | self.framework.observed


class Call:
    def __init__(self, session: Session, framework: NumPy, request: Json, views: list[Any]) -> None:
        self.session, self.framework, self.request = session, framework, request
        self.tensors = [
            {**t, "view": view} for t, view in zip(request["tensors"], views, strict=True)
        ]

    def with_role(self, *roles: str) -> dict[str, Json]:
        return {tensor["name"]: tensor for tensor in self.tensors if tensor["role"] in roles}

    def arguments(self, *roles: str) -> Values:
        return {n: self.framework.argument(t["view"]) for n, t in self.with_role(*roles).items()}

    def make(self) -> Json:
        action = self.request["action"]
        if action == "setup":
            if "function" in self.request:
                self.invoke(self.request["function"], {})
            return {}
        is_backward = bool(self.with_role("head"))
        compute = self.backward if is_backward else self.forward
        targets = self.with_role("gradient" if is_backward else "result")
        values = self.arguments("gradient", "result", "buffer", "head", "input")
        if action == "estimate":
            views = {tensor["name"]: tensor["view"] for tensor in self.tensors}
            inputs = list(self.with_role("input", "head"))
            results = estimate(self.framework, compute, views, inputs, self.request["attributes"])
            targets |= self.with_role("buffer")
        else:
            results = compute(values)
        for name in results.keys() & targets.keys():
            self.store(targets[name], results[name])
        absent = [name for name in targets if name not in results and not self.is_filled(name)]
        if is_backward and "function" in self.request and not results and absent == list(targets):
            raise ValueError("the backward function returned no gradient")
        return {"absent": absent}

    def is_filled(self, name: str) -> bool:
        """Whether the function was handed this result's memory, or must give it in any case."""
        if self.session.library or self.request["action"] == "estimate":
            return False
        passed = self.request.get("function", {}).get("args", self.request["inputs"])
        required = self.request["results"][: None if self.request["op"] == "custom" else 1]
        return name in required or name in passed or self.request["in_place"].get(name) in passed

    def store(self, target: Json, value: Any) -> None:
        shape, expected = tuple(getattr(value, "shape", ())), tuple(target["shape"])
        # Frameworks disagree on whether a statistic keeps the axis that it was taken over.
        is_loose = target["optional"] or self.session.library or target["role"] == "buffer"
        if shape != expected and self.request["shapes_may_vary"]:
            raise NotImplementedError(
                f"{target['name']} has shape {shape}, and not {expected}. "
                "A result's shape must not depend on the data"
            )
        if shape != expected and not is_loose:
            remedy = ' If that is meant, state it in "outputs".' * (self.request["op"] == "custom")
            raise ValueError(
                f"{target['name']} has shape {shape}, but must have {expected}.{remedy}"
            )
        if "complex" in str(getattr(value, "dtype", type(value))):
            raise ValueError(f"{target['name']} is complex, but must be real")
        if value is not target["view"]:
            self.framework.store(target["view"], value, adds=target["adds"])

    def invoke(self, function: Json, values: Values, leading: tuple[object, ...] = ()) -> object:
        attributes = self.request["attributes"]
        stated = self.request["stated"]
        call = self.session.functions[function["call"]]
        if "args" in function:
            known = {n: as_python(x, is_list=stated.get(n, True)) for n, x in attributes.items()}
            return call(*((known | values).get(name) for name in function["args"]))
        inputs = [values.get(name) for name in self.request["inputs"]]
        while inputs and inputs[-1] is None:
            inputs.pop()
        keywords = {n: as_python(attributes[n], is_list=is_list) for n, is_list in stated.items()}
        if self.request["op"] in QUANTIZED:
            # Such attributes mostly describe a kernel that is written for one format.
            named_by_it = inspect.signature(call).parameters
            keywords = {name: x for name, x in keywords.items() if name in named_by_it}
        return call(*leading, *inputs, **keywords)

    def forward(self, values: Values) -> Values:
        if self.session.library:
            return self.run_library(values)
        function = self.request["forward"]
        results = named(self.invoke(function, values), self.request["results"])
        in_place = {
            name: values[host] for name, host in self.request["in_place"].items() if host in values
        }
        return in_place | results

    def run_library(self, values: Values) -> Values:
        request, run = self.request, self.session.library.run
        training = {"training": request["attributes"]["training"]}
        known = {name: values[name] for name in self.with_role("input")}
        if "nodes" not in request:
            return dict(run(request["op"], request["attributes"], known))
        for node in request["nodes"]:
            operands = {
                port: known[source] if isinstance(source, str) else source
                for port, source in node["inputs"].items()
            }
            results = run(node["op"], node["attributes"] | training, operands)
            known |= {
                node["results"][port]: x for port, x in results.items() if port in node["results"]
            }
        return known

    def backward(self, values: Values) -> Values:
        heads = [name.removesuffix(".grad") for name in self.with_role("head")]
        weights = [values[f"{name}.grad"] for name in heads]
        if "function" in self.request:
            if self.request["action"] == "estimate":
                values = self.forward(values) | values
            returned = self.invoke(self.request["function"], values, tuple(weights))
            return named(returned, self.request["gradients"])

        wanted = [name.removesuffix(".grad") for name in self.with_role("gradient")]
        if self.request["in_place"] or set(heads) & set(
            self.request.get("forward", {}).get("args", [])
        ):
            raise NotImplementedError(
                "autograd cannot follow a function that writes into its arguments"
            )

        # The forward pass runs again, and must not change the inputs of this call.
        changed = self.with_role("input").keys() & {
            *self.request["results"],
            *self.request["may_overwrite"],
        }

        def results_of(*leaves: object) -> list[Any]:
            arguments = values | dict(zip(wanted, leaves, strict=True))
            results = self.forward(
                arguments | {name: self.framework.copy(arguments[name]) for name in changed}
            )
            if lacking := [name for name in heads if name not in results]:
                raise NotImplementedError(
                    f'it returns no {lacking[0]}. Return that, or state its results in "outputs"'
                )
            return [results[name] for name in heads]

        gradients = self.framework.gradients(results_of, [values[name] for name in wanted], weights)
        return {
            f"{name}.grad": x for name, x in zip(wanted, gradients, strict=True) if x is not None
        }
