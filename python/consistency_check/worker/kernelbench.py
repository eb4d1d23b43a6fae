"""Writes the spec for `consistency-check module`, from a KernelBench problem and its solution."""

import argparse
import ast
import json
import pickle
import sys
import traceback
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from consistency_check._example import describe
from consistency_check._job import write_job
from consistency_check.tracing.graph import FLOATS

SEED = 42
"""KernelBench's. Both models are built under it, and so start with the same parameters."""
DTYPES = {
    spelling: dtype
    for dtype, name in FLOATS.items()
    for spelling in (name, "fp" + name[1:], str(dtype).removeprefix("torch."))
}


class MistakeError(Exception):
    """In the command's arguments or its files."""


def assigned_by(statement: ast.stmt) -> set[str]:
    if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
        return set()
    return {
        x.id
        for x in ast.walk(statement)
        if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)
    }


def parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), path)
    except OSError as error:
        raise MistakeError(f"{path} cannot be read: {error.strerror}.") from None
    except SyntaxError as error:
        raise MistakeError(f"{path}:{error.lineno}: {error.msg}.") from None


def load(path: Path, sizes: dict[str, object]) -> ModuleType:
    """Each size is set as soon as the file has assigned it, so that what is computed
    from it follows."""
    tree = parse(path)
    tree.body = [
        line
        for statement in tree.body
        for line in (
            statement,
            *(
                ast.parse(f"{name} = {sizes[name]!r}").body[0]
                for name in sorted(assigned_by(statement) & sizes.keys())
            ),
        )
    ]
    module = sys.modules[f"kernelbench_{path.stem}"] = ModuleType(f"kernelbench_{path.stem}")
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    exec(compile(tree, path, "exec"), vars(module))
    return module


def member(module: ModuleType, name: str) -> Any:
    if not hasattr(module, name):
        raise MistakeError(f"{module.__file__} does not define {name}.")
    return getattr(module, name)


@dataclass
class Recipe:
    """How to build a model. A worker builds its own, since an extension cannot be pickled."""

    problem: Path
    file: Path
    name: str
    sizes: dict[str, object]
    dtype: torch.dtype | None
    device: str
    is_training: bool

    def build(self) -> nn.Module:
        problem = load(self.problem, self.sizes)
        model_type = member(
            problem if self.file == self.problem else load(self.file, self.sizes), self.name
        )
        torch.manual_seed(SEED)
        arguments = member(problem, "get_init_inputs")()
        torch.manual_seed(SEED)
        model: nn.Module = model_type(*arguments)
        return model.to(self.device, self.dtype).train(self.is_training)

    def inputs(self) -> Any:
        problem = load(self.problem, self.sizes)
        torch.manual_seed(SEED)
        inputs = member(problem, "get_inputs")()
        return tree_map_only(
            Tensor,
            lambda x: x.to(self.device, self.dtype if x.is_floating_point() else None),
            inputs,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return build, tuple(vars(self).values())


def build(*fields: Any) -> nn.Module:
    return Recipe(*fields).build()


def read_sizes(settings: list[str], problem: Path) -> dict[str, object]:
    known = sorted(set().union(*map(assigned_by, parse(problem).body)))
    sizes = {}
    for setting in settings:
        name, _, value = (part.strip() for part in setting.partition("="))
        if name not in known:
            raise MistakeError(
                f'--set: {problem} has no "{name}". It has {", ".join(known) or "no sizes"}.'
            )
        try:
            sizes[name] = ast.literal_eval(value)
        except (SyntaxError, ValueError):
            raise MistakeError(
                f'--set: "{setting}" must be NAME=VALUE, with a value such as 16 or (8, 8).'
            ) from None
    return sizes


def write_spec(options: argparse.Namespace) -> None:
    if options.dtype not in (None, *DTYPES):
        raise MistakeError(f'--dtype: unknown dtype "{options.dtype}". Use f64, f32, f16 or bf16.')
    if options.device not in ("cpu", "cuda", "cuda-sim", "gpu"):
        raise MistakeError(
            f'--device: unknown device "{options.device}". Use cpu, cuda, cuda-sim or gpu.'
        )
    parse(options.solution)
    shared = (
        read_sizes(options.set, options.problem),
        DTYPES.get(options.dtype),
        "cpu" if options.device == "cpu" else "cuda",
        not options.eval,
    )
    problem = options.problem.absolute()
    reference = Recipe(problem, problem, "Model", *shared)
    solution = Recipe(problem, options.solution.absolute(), "ModelNew", *shared)

    spec, kernel_call, reference_call = describe(
        solution.build(),
        reference.build(),
        reference.inputs(),
        options.folder,
        gradients=options.backward,
        compares_buffers=False,
    )
    kernel_call.function, reference_call.function = solution, reference
    write_job(options.folder, pickle.dumps, kernel=kernel_call, reference=reference_call)
    spec["contexts"][0] |= {
        "tf32": "tf32" in options.allow,
        "allow": [name for name in options.allow if name != "tf32"],
    }
    (options.folder / "spec.json").write_text(json.dumps({"name": problem.stem, "seed": 0} | spec))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("folder", "problem", "solution"):
        parser.add_argument(name, type=Path)
    for name in ("--set", "--allow"):
        parser.add_argument(name, action="append", default=[])
    for name in ("--backward", "--eval"):
        parser.add_argument(name, action="store_true")
    parser.add_argument("--dtype")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args(sys.argv[2:])
    try:
        write_spec(options)
    except MistakeError as error:
        (options.folder / "mistake.txt").write_text(str(error))
        sys.exit(2)
    except Exception:
        sys.exit(f"building the models raised an exception\n{traceback.format_exc()}")
