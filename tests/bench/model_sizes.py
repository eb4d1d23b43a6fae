"""The time to judge recorded results at real sizes, beside PyTorch's f64 run and allclose."""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from processes import Command, peak_bytes, seconds_of
from pytorch_loop import keep_freed_memory
from safetensors.torch import load_file, save_file
from torch import Tensor

SAMPLE = 4096


@dataclass(frozen=True)
class Case:
    op: str
    shapes: dict[str, list[int]]
    forward: Callable[..., Tensor]
    target: float
    dtype: torch.dtype = torch.bfloat16
    attrs: dict[str, Any] = field(default_factory=dict)
    is_tf32: bool = False
    is_wrong: bool = False
    is_sampled: bool = False
    codes: tuple[str, ...] = ()
    """The inputs that are fp8. A case that has some has no backward pass."""


def matmul(rows: int, depth: int, columns: int, target: float) -> Case:
    return Case("matmul", {"a": [rows, depth], "b": [depth, columns]}, torch.matmul, target)


def attention(shape: list[int], target: float) -> Case:
    shapes = dict.fromkeys(("query", "key", "value"), shape)
    return Case("attention", shapes, F.scaled_dot_product_attention, target)


PRODUCT = matmul(1536, 2048, 1536, target=2)
CASES = {
    "matmul 1536×2048×1536, bf16": PRODUCT,
    "the same in f32, with `tf32`": replace(PRODUCT, dtype=torch.float32, is_tf32=True),
    "the same in bf16, 5% off, explained": replace(PRODUCT, is_wrong=True, target=5),
    "scaled_matmul 1536×2048×1536, fp8 to bf16": Case(
        "scaled_matmul",
        {"a": [1536, 2048], "a_scale": [1536, 1], "b": [2048, 1536], "b_scale": [1, 1536]},
        lambda a, a_scale, b, b_scale: a @ b * a_scale * b_scale,
        target=2,
        attrs={"a_format": "fp8", "b_format": "fp8"},
        codes=("a", "b"),
    ),
    "attention 1×4×1024×128, bf16": attention([1, 4, 1024, 128], target=4),
    "conv2d 16×64×56×56, 64 3×3 filters, bf16": Case(
        "conv2d",
        {"data": [16, 64, 56, 56], "weight": [64, 64, 3, 3]},
        lambda data, weight: F.conv2d(data, weight, padding=1),
        target=2,
        attrs={"padding": 1},
    ),
    "log_softmax 384×50,257, bf16": Case(
        "log_softmax", {"data": [384, 50257]}, lambda data: F.log_softmax(data, -1), target=2
    ),
    "matmul 8192³, bf16, sampled": replace(matmul(8192, 8192, 8192, 0.2), is_sampled=True),
    "attention 1×32×4096×128, bf16, sampled": replace(
        attention([1, 32, 4096, 128], target=0.2), is_sampled=True
    ),
}


def results_of(case: Case, sources: dict[str, Tensor], dtype: torch.dtype) -> dict[str, Tensor]:
    """Adds the incoming gradient to `sources`, if they have none."""
    if case.codes:
        return {"output": case.forward(*(sources[name].to(dtype) for name in case.shapes))}
    inputs = [sources[name].to(dtype).detach().requires_grad_() for name in case.shapes]
    output = case.forward(*inputs)
    if "output.grad" not in sources:
        sources["output.grad"] = torch.randn(output.shape).to(case.dtype)
    gradients = torch.autograd.grad(output, inputs, sources["output.grad"].to(dtype))
    names = ["output", *(f"{name}.grad" for name in case.shapes)]
    return dict(zip(names, [output.detach(), *gradients], strict=True))


def cut_to_tf32(tensor: Tensor) -> Tensor:
    return (tensor.view(torch.int32) & -(1 << 13)).view(torch.float32)


def record(case: Case, folder: Path) -> Path:
    """Writes the results of a kernel that computes in f32, and a spec that judges them."""
    torch.manual_seed(0)
    sources = {name: torch.randn(shape).to(case.dtype) for name, shape in case.shapes.items()}
    sources |= {name: sources[name].to(torch.float8_e4m3fn) for name in case.codes}
    results = results_of(case, sources, torch.float32)
    if case.is_tf32:
        results = results_of(case, {k: cut_to_tf32(v) for k, v in sources.items()}, torch.float32)
    factor = 1.05 if case.is_wrong else 1
    stored = {name: (factor * x).to(case.dtype).contiguous() for name, x in results.items()}
    save_file(sources | stored, folder / "run.safetensors")
    context = {"backend": "recorded", "dtype": str(case.dtype), "tf32": case.is_tf32}
    spec = {
        "op": case.op,
        "attrs": case.attrs,
        "inputs": case.shapes,
        "head_grad": None if case.codes else {"file": "run.safetensors"},
        "contexts": [context | {"file": "run.safetensors"}],
        "seed": 0,
    }
    (folder / "spec.json").write_text(json.dumps(spec))
    return folder / "spec.json"


def peer_seconds(case: Case, folder: Path) -> float:
    start = time.perf_counter()
    recorded = load_file(folder / "run.safetensors")
    for name, truth in results_of(case, recorded, torch.float64).items():
        torch.allclose(recorded[name].double(), truth, rtol=1e-2, atol=1e-2)
    return time.perf_counter() - start


def compare(tool: Path, name: str, folder: Path) -> bool:
    case = CASES[name]
    options = ["--jobs=1", *([f"--sample={SAMPLE}"] if case.is_sampled else [])]
    command: Command = [tool, record(case, folder), *options]
    torch.set_num_threads(1)
    rounds = [
        (peer_seconds(case, folder), seconds_of(command, int(case.is_wrong)))
        for _ in range(1 if case.is_sampled else 5)
    ]
    peer, own = (statistics.median(times) for times in zip(*rounds, strict=True))
    holds: bool = own <= case.target * peer
    verdict = f"{own / peer:.2g}× ({'' if holds else 'MISSES '}{case.target:g})"
    print(f"| {name} | {peer:.2f} | {own:.2f} | {verdict} |", flush=True)
    return holds


def sampled_memory_holds(tool: Path, folder: Path) -> bool:
    elements = 1 << 30
    spec = {"op": "relu", "inputs": {"data": [elements]}, "grad_req": "null"}
    (folder / "spec.json").write_text(json.dumps(spec | {"contexts": ["cpu:f16"]}))
    tensors = 2 * 2 * elements
    limit = 2 * tensors + 10**9
    options = ["--seed=0", f"--sample={SAMPLE}", f"--max-memory={limit}"]
    peak = peak_bytes([tool, folder / "spec.json", *options])
    print(
        f"\nA sampled f16 `relu` whose tensors take {tensors / 1e9:.2f} GB needs"
        f" {peak / 1e9:.2f} GB ({'' if peak <= limit else 'MISSES '}{limit / 1e9:.2f})."
    )
    return peak <= limit


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path)
    parser.add_argument("--only", default="", help="the cases whose name has this text")
    options = parser.parse_args()
    names = [name for name in CASES if options.only in name]
    if not names:
        parser.error(f"no case has {options.only!r} in its name")
    keep_freed_memory()
    print("| case | PyTorch, s | ours, s | ours ÷ PyTorch |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        holds = [compare(options.tool, name, Path(folder)) for name in names]
        if not options.only:
            holds.append(sampled_memory_holds(options.tool, Path(folder)))
    return 0 if all(holds) else 1


if __name__ == "__main__":
    sys.exit(main())
