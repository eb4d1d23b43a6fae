"""Peak memory on large specs, and the time of one small seed as a whole process."""

import argparse
import json
import math
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from processes import Command, median_seconds, peak_bytes

BYTES = {"f64": 8, "f32": 4, "f16": 2, "bf16": 2}
REPORTS = Path(__file__).parents[2] / "configs" / "reports"
# How many times as quick as the PyTorch script one small case must be.
START_TARGET = 100

PYTORCH_SCRIPT = """
import torch, torchvision
shapes = [2, 2, 7, 7], [2, 18, 3, 3], [3, 2, 3, 3], [3]
inputs = [torch.randn(shape, dtype=torch.float64) for shape in shapes]
def results(dtype):
    leaves = [x.to(dtype, copy=True).requires_grad_() for x in inputs]
    output = torchvision.ops.deform_conv2d(*leaves, stride=2)
    output.backward(output)
    return [output, *(x.grad for x in leaves)]
pairs = zip(results(torch.float32), results(torch.float64))
all(torch.allclose(a, b.float(), 1e-3, 1e-3) for a, b in pairs)
"""


@dataclass(frozen=True)
class Large:
    """`computed` are the shapes of the results and intermediates."""

    name: str
    spec: dict[str, Any]
    computed: list[list[int]]

    def elements(self) -> int:
        """With a gradient for each tensor, except an optimizer's."""
        shapes = [*self.spec["inputs"].values(), *self.computed]
        return sum(map(math.prod, shapes)) * (1 if self.spec.get("op") == "rmsprop" else 2)


def chain(*nodes: tuple[str, dict[str, str]]) -> list[dict[str, Any]]:
    names = ["data", *(f"t{i}" for i in range(len(nodes)))]
    return [
        {"op": op, "inputs": {"data": names[i], **others}, "output": names[i + 1]}
        for i, (op, others) in enumerate(nodes)
    ]


WIDE = [4096, 2048]
TALL = [524288, 4]
MAPS = [8, 8, 256, 256]
LARGE = [
    Large("relu", {"op": "relu", "inputs": {"data": WIDE}}, [WIDE]),
    Large("rmsprop", {"op": "rmsprop", "inputs": {"weight": WIDE, "grad": WIDE}}, [WIDE, WIDE]),
    Large("softmax", {"op": "softmax", "inputs": {"data": [1024, 2048]}}, [[1024, 2048]]),
    Large("sum", {"op": "sum", "inputs": {"data": WIDE}}, [[]]),
    Large("linear", {"op": "linear", "inputs": {"data": TALL, "weight": [4, 4]}}, [TALL]),
    Large(
        "grid_sample",
        {"op": "grid_sample", "inputs": {"data": MAPS, "grid": [8, 256, 256, 2]}},
        [MAPS],
    ),
    Large(
        "deform_conv2d",
        {
            "op": "deform_conv2d",
            "attrs": {"padding": 1},
            "inputs": {
                "data": [2, 4, 256, 256],
                "offset": [2, 18, 256, 256],
                "weight": [4, 4, 3, 3],
            },
        },
        [[2, 4, 256, 256]],
    ),
    Large(
        "linear, relu, linear",
        {
            "graph": chain(
                ("linear", {"weight": "w1"}), ("relu", {}), ("linear", {"weight": "w2"})
            ),
            "inputs": {"data": TALL, "w1": [4, 4], "w2": [4, 4]},
        },
        [TALL] * 3,
    ),
]


def measure_memory(tool: Path) -> bool:
    """A pass under `derived`, and a failure that must be explained: no tolerance, against f64."""
    print("| spec | contexts | outcome | tensors, MB | peak, MB | limit, MB |")
    print("|---|---|---|--:|--:|--:|")
    within = True
    for large in LARGE:
        for dtypes in (["f32"], ["f16"], ["f32", "f64"]):
            fails = len(dtypes) > 1 and large.name != "relu"
            tolerance = {"rtol": 0, "atol": 0} if len(dtypes) > 1 else "derived"
            with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
                json.dump(
                    large.spec | {"contexts": [f"cpu:{d}" for d in dtypes], "tolerance": tolerance},
                    file,
                )
                file.flush()
                peak = peak_bytes([tool, file.name, "--seed", "0"], int(fails))
            own = large.elements() * sum(BYTES[dtype] for dtype in dtypes)
            limit = 10 * own + 100e6
            within &= peak <= limit
            outcome = "explained" if fails else "pass"
            megabytes = " | ".join(f"{size / 1e6:.0f}" for size in (own, peak, limit))
            print(f"| {large.name} | {', '.join(dtypes)} | {outcome} | {megabytes} |", flush=True)
    return within


def measure_start(tool: Path) -> bool:
    """On a seed that fails where there is one, so that the time includes the explanation."""
    seeds = {
        "deform_conv_1969284661": 1969284661,
        "deform_conv_search": 2542,
        "spatial_transformer_1234": 265,
        "roi_align_forward": 1784,
        "roi_align_backward": 2536,
        "rmsprop": 0,
    }
    peer = median_seconds([sys.executable, "-c", PYTORCH_SCRIPT], 5)
    print("| one seed of | its own tolerance, ms | derived, ms | PyTorch script ÷ the slower |")
    print("|---|--:|--:|--:|")
    holds = True
    for name, seed in seeds.items():
        is_matrix = name == "rmsprop"  # Its 144 cases all pass, and have no target.
        command: Command = [tool, REPORTS / f"{name}.json", "--seed", str(seed)]
        own = median_seconds(command, 21, exit_code=0 if is_matrix else 1)
        derived = median_seconds([*command, "--tolerance", "derived"], 21)
        ratio = peer / max(own, derived)
        misses = ratio < START_TARGET and not is_matrix
        holds &= not misses
        verdict = f"{ratio:.0f}×{f' (MISSES {START_TARGET})' if misses else ''}"
        print(f"| {name} | {own * 1e3:.1f} | {derived * 1e3:.1f} | {verdict} |")
    print(f"\nThe PyTorch script took {peer * 1e3:.0f} ms.\n")
    return holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path)
    tool = parser.parse_args().tool
    holds = [measure_start(tool), measure_memory(tool)]
    return 0 if all(holds) else 1


if __name__ == "__main__":
    sys.exit(main())
