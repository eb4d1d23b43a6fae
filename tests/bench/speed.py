"""Seeds a second beside a PyTorch loop, and how time and memory scale."""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from processes import Command, median_seconds, peak_bytes
from pytorch_loop import CASES, seeds_per_second

SPECS = Path(__file__).parents[2] / "configs" / "speed"
DERIVED = ["--context", "cpu:f32", "--tolerance", "derived"]
NEVER_FAILS = ["--tolerance", '{"rtol": 1e9, "atol": 1e9}']
ROUNDS = 3
# Of time and memory, at ten times the work. Larger tensors fall out of the caches.
MOST_GROWTH = 12
# The least multiples of PyTorch's rate: under the fixed tolerance, and under derived.
TARGETS = {
    "deform_conv2d": (30, 3),
    "roi_align": (10, 2),
    "spatial_transformer": (10, 2),
    "softmax": (2, 0.3),
    "matmul": (1, 0.3),
    "conv2d": (1, 0.3),
}


def sweep_rate(command: Command, seconds: float, jobs: int = 1) -> float:
    """With the start of the process, and the explanation of each seed that fails."""
    start = time.perf_counter()
    options = ["--seed=0", f"--for={seconds}", f"--jobs={jobs}", "--format=json"]
    done = subprocess.run([*command, *options], capture_output=True, check=False)
    elapsed = time.perf_counter() - start
    if done.returncode not in (0, 1):
        raise RuntimeError(done.stderr.decode())
    return float(json.loads(done.stdout)["seeds"]["run"] / elapsed)


def ratio_cell(ratio: float, target: float) -> str:
    return f"{ratio:.3g}× ({'' if ratio >= target else 'MISSES '}{target:g})"


def compare_with_pytorch(tool: Path, seconds: float) -> bool:
    print("| case | PyTorch | fixed | `derived` | fixed ÷ PyTorch | `derived` ÷ PyTorch |")
    print("|---|--:|--:|--:|--:|--:|")
    holds = True
    for name, targets in TARGETS.items():
        command: Command = [tool, SPECS / f"{name}.json"]
        rounds = [
            (
                seeds_per_second(CASES[name], seconds),
                sweep_rate(command, seconds),
                sweep_rate([*command, *DERIVED], seconds),
            )
            for _ in range(ROUNDS)
        ]
        peer, *own = (statistics.median(rates) for rates in zip(*rounds, strict=True))
        ratios = [(rate / peer, target) for rate, target in zip(own, targets, strict=True)]
        holds &= all(ratio >= target for ratio, target in ratios)
        cells = [*(f"{rate:,.0f}" for rate in (peer, *own)), *(ratio_cell(*r) for r in ratios)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
        if name == "spatial_transformer":
            calm = statistics.median(sweep_rate([*command, *NEVER_FAILS], seconds) for _ in rounds)
            print(f"| the same, where no seed fails | | {calm:,.0f} | | {calm / peer:.3g}× | |")
    return holds


def write_spec(folder: Path, op: str, inputs: dict[str, Any]) -> Path:
    spec = json.loads((SPECS / f"{op}.json").read_text())
    (folder / "spec.json").write_text(json.dumps(spec | {"inputs": spec["inputs"] | inputs}))
    return folder / "spec.json"


def one_seed(command: Command, jobs: int) -> float:
    """In seconds."""
    return median_seconds([*command, "--seed=0", f"--jobs={jobs}", "--quiet"], ROUNDS)


def cpu_seconds(command: Command) -> float:
    """Of one seed on one thread. Unlike the time on the clock, a busy host hardly adds to it."""

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    def once() -> float:
        before = used()
        subprocess.run([*command, "--seed=0", "--jobs=1", "--quiet"], check=True)
        return used() - before

    return statistics.median(once() for _ in range(ROUNDS))


def compare_cores(tool: Path, folder: Path, seconds: float) -> bool:
    print("\n| two cores ÷ one | fixed | `derived` |\n|---|--:|--:|")
    ratios = []
    for name in ("deform_conv2d", "matmul"):
        commands: list[Command] = [
            [tool, SPECS / f"{name}.json", *extra] for extra in ([], DERIVED)
        ]
        ratios += [
            statistics.median(
                sweep_rate(c, seconds, 2) / sweep_rate(c, seconds) for _ in range(ROUNDS)
            )
            for c in commands
        ]
        print(f"| a sweep of {name} | {' | '.join(ratio_cell(r, 1.8) for r in ratios[-2:])} |")
    for op, inputs in {
        "softmax": {"data": [8192, 4096]},
        "matmul": {"a": [3072, 3072], "b": [3072, 3072]},
    }.items():
        commands = [[tool, write_spec(folder, op, inputs), *extra] for extra in ([], DERIVED)]
        ratios += [one_seed(c, 1) / one_seed(c, 2) for c in commands]
        shape = "×".join(map(str, next(iter(inputs.values()))))
        print(
            f"| one seed of {op} {shape} | {' | '.join(ratio_cell(r, 1.8) for r in ratios[-2:])} |"
        )
    return min(ratios) >= 1.8


def compare_sizes(tool: Path, folder: Path) -> bool:
    """Each grows along an axis in which the operator's own work is linear."""
    print("\n| ten times the work | fixed: time | memory | `derived`: time | memory |")
    print("|---|--:|--:|--:|--:|")
    holds = True
    for op, name, shape in (
        ("softmax", "data", [4096, 1024]),
        ("matmul", "a", [4096, 512]),
        ("conv2d", "data", [64, 32, 28, 28]),
    ):
        growths = []
        for extra in ([], DERIVED):
            costs = []
            for scale in (1, 10):
                spec = write_spec(folder, op, {name: [scale * shape[0], *shape[1:]]})
                command: Command = [tool, spec, *extra]
                memory = peak_bytes([*command, "--seed=0", "--jobs=1"])
                costs.append((cpu_seconds(command), memory))
            growths += [large / small for small, large in zip(*costs, strict=True)]
        holds &= max(growths) <= MOST_GROWTH
        cells = [
            f"{g:.1f}×{'' if g <= MOST_GROWTH else f' (MISSES {MOST_GROWTH})'}" for g in growths
        ]
        print(f"| {op} | {' | '.join(cells)} |", flush=True)
    return holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path)
    parser.add_argument("--seconds", type=float, default=2, help="for each timing")
    options = parser.parse_args()
    holds = compare_with_pytorch(options.tool, options.seconds)
    with tempfile.TemporaryDirectory() as folder:
        holds &= compare_cores(options.tool, Path(folder), options.seconds)
        holds &= compare_sizes(options.tool, Path(folder))
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
