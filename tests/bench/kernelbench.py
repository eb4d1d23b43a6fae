"""KernelBench's levels 1 and 2 at reduced sizes: eager PyTorch and torch.compile must pass, and
zeros must not.

The problems are not part of this project. Give the folder that holds level1 and level2.
"""

import argparse
import ast
import contextlib
import io
import multiprocessing
import os
import random
import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from consistency_check import CouldNotTest, assert_consistent
from consistency_check.worker.kernelbench import Recipe, assigned_by, load, parse
from crashes import is_crash
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.flop_counter import FlopCounterMode

TARGET = 190
MOST_ELEMENTS, MOST_FLOPS = 40_000, 4e6
LEAST_SIZE = 4
ZERO_OUTPUT = re.compile("Warning: output.*(all-zero answer|all zero)")


class LargestTensor(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # A group of one element would make the output zero.
        if (
            func is torch.ops.aten.native_group_norm.default
            and args[4] * args[5] < LEAST_SIZE * args[6]
        ):
            raise ValueError
        made = func(*args, **(kwargs or {}))
        sizes = [x.numel() for x in tree_leaves(made) if isinstance(x, Tensor)]
        self.elements = max([self.elements, *sizes])
        return made


def recipe(problem: Path, sizes: dict[str, object], device: str = "cpu") -> Recipe:
    return Recipe(problem, problem, "Model", sizes, None, device, is_training=True)


def cost(problem: Path, sizes: dict[str, object]) -> float:
    """As a multiple of what is wanted. Infinite where the sizes do not fit together."""
    try:
        with (
            torch.device("meta"),
            LargestTensor() as largest,  # type: ignore[no-untyped-call]
            FlopCounterMode(display=False) as flops,
        ):
            plan = recipe(problem, sizes, "meta")
            if not plan.build()(*plan.inputs()).numel():
                return float("inf")
    except Exception:
        return float("inf")
    return float(max(largest.elements / MOST_ELEMENTS, flops.get_total_flops() / MOST_FLOPS))


def reduced_sizes(problem: Path) -> dict[str, object]:
    """Halves the largest size, alone or with its equals, for as long as the problem is
    too large and still runs."""

    def halved(value: Any, largest: int) -> Any:
        return tree_map_only(int, lambda size: size // 2 if size == largest else size, value)

    written = [line for line in parse(problem).body if isinstance(line, ast.Assign)]
    # What is computed from other sizes follows them.
    names = sorted(
        name
        for line in written
        if not any(isinstance(x, ast.Name) for x in ast.walk(line.value))
        for name in assigned_by(line)
    )
    sizes: dict[str, object] = {}
    while (now := cost(problem, sizes)) > 1:
        values = {
            name: value
            for name in names
            if isinstance(value := getattr(load(problem, sizes), name), int | tuple | list)
        }
        numbers = sorted(
            {x for x in tree_leaves(values) if isinstance(x, int) and x >= 2 * LEAST_SIZE},
            reverse=True,
        )
        tries = []
        for number in numbers:
            equals = {
                name: halved(value, number)
                for name, value in values.items()
                if number in tree_leaves(value)
            }
            tries += [{name: value} for name, value in equals.items()] + [equals]
        smaller = next(
            (sizes | change for change in tries if cost(problem, sizes | change) < now), None
        )
        smaller = smaller or next(
            (sizes | change for change in tries if cost(problem, sizes | change) == now), None
        )
        if smaller is None:
            break
        sizes = smaller
    return sizes


class Wrapped(nn.Module):
    def __init__(self, model: nn.Module, how: str) -> None:
        super().__init__()
        self.model, self.how = model, how
        self.compiled: Callable[..., Tensor] | None = None

    def forward(self, *inputs: object) -> Tensor:
        if self.how == "compiled":
            self.compiled = self.compiled or torch.compile(self.model.forward)
            return self.compiled(*inputs)
        output: Tensor = self.model(*inputs)
        return torch.zeros_like(output) if self.how == "zeros" else output


def expected_of(how: str) -> str:
    return "fail" if how == "zeros" else "pass"


def is_wrong(how: str, outcome: str) -> bool:
    return outcome in ("pass", "fail", "crashed") and outcome != expected_of(how)


def judge(plan: Recipe, how: str, seed: int) -> tuple[str, str]:
    model = plan.build()
    del sys.modules[type(model).__module__]  # So that its class is pickled whole.
    try:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            assert_consistent(
                Wrapped(model, how),
                reference=model,
                inputs=plan.inputs(),
                gradients=False,
                seeds=seed,
            )
        text = printed.getvalue()
        # `module` exits 3 for these.
        outcome = "true output is zero" if ZERO_OUTPUT.search(text) else "pass"
    except AssertionError as failure:
        outcome, text = "crashed" if is_crash(failure) else "fail", str(failure)
    except (CouldNotTest, ValueError) as problem:
        outcome, text = "not tested", str(problem)
    is_untraced = "cannot be traced" in text and not is_wrong(how, outcome)
    return "not traced" if is_untraced else outcome, text


def run_problem(problem: Path, compiled: list[Path], seed: int) -> list[tuple[Path, str, str, str]]:
    warnings.simplefilter("ignore")
    plan = recipe(problem, reduced_sizes(problem))
    if cost(problem, plan.sizes) > 1000:
        return [(problem, "eager", "too large", str(plan.sizes))]
    return [
        (problem, how, *judge(plan, how, seed))
        for how in ("eager", "zeros", *["compiled"] * (problem in compiled))
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool")
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--seed", type=int, default=0, help="of the inputs, and of the sample for torch.compile"
    )
    parser.add_argument(
        "--compiled", type=int, default=30, help="how many problems also go through torch.compile"
    )
    parser.add_argument("--only", default="*", help="a pattern for the files' names")
    options = parser.parse_args()
    os.environ |= {
        "CONSISTENCY_CHECK": options.tool,
        "OMP_NUM_THREADS": "1",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
    }
    torch.set_num_threads(1)

    problems = sorted(options.folder.absolute().glob(f"level[12]/{options.only}.py"))
    if not problems:
        parser.error(f"{options.folder} has no level1 or level2 with {options.only}.py in it")
    compiled = random.Random(options.seed).sample(problems, min(options.compiled, len(problems)))
    counts: Counter[tuple[str, str]] = Counter()
    wrong = 0
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        for outcomes in pool.imap_unordered(
            partial(run_problem, compiled=compiled, seed=options.seed), problems
        ):
            # Where eager PyTorch passes, the other solutions must get a verdict too.
            is_testable = outcomes[0][2] == "pass"
            for problem, how, outcome, text in outcomes:
                counts[how, outcome] += 1
                if outcome != expected_of(how):
                    wrong += is_testable or is_wrong(how, outcome)
                    print(
                        f"== {problem.parent.name}/{problem.name}, {how}: {outcome}\n{text}",
                        flush=True,
                    )
    print(
        ", ".join(f"{how}: {count} {outcome}" for (how, outcome), count in sorted(counts.items()))
    )
    return 0 if counts["eager", "pass"] >= TARGET * len(problems) / 200 and not wrong else 1


if __name__ == "__main__":
    sys.exit(main())
