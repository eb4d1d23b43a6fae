"""Judges PyTorch's own results under the derived tolerance. Any failure is a false alarm."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytorch_ops
import torch
from problem import DTYPES, Json, Problem, Recording, check, record, write_spec
from random_problems import MAKERS, Draw

ACCUMULATES_IN_F32 = {"linear", "relu", "flatten", "cast"}
"""PyTorch's other 16-bit CPU kernels round after each operation, and are declared so."""

SPECS_PER_CALL = 40


@dataclass
class Count:
    specs: int = 0
    elements: int = 0
    undecidable: int = 0
    alarms: list[str] = field(default_factory=list)


def recordings(problem: Problem, dtype: str, seed: int) -> Iterator[tuple[Recording, Json]]:
    """PyTorch's kernel for the dtype, and for 16 bits also its f32 kernel with a cast each side."""
    storage = DTYPES[dtype]
    stored = problem.stored_as(storage)
    is_half = storage.itemsize == 2
    if is_half:
        widened = record(stored, pytorch_ops.run, torch.float32, seed)
        yield (
            replace(widened, results={name: x.to(storage) for name, x in widened.results.items()}),
            {"dtype": dtype},
        )
    if dtype == "bf16" and problem.op in ("deform_conv2d", "roi_align"):
        return  # torchvision has no such kernel.
    promise = {"accumulate": dtype} if is_half and problem.op not in ACCUMULATES_IN_F32 else {}
    yield record(stored, pytorch_ops.run, storage, seed), {"dtype": dtype, **promise}


def measure(op: str, dtype: str, elements: int, options: argparse.Namespace) -> Count:
    torch.set_num_threads(1)
    count = Count()
    seed = options.first_seed
    while count.elements < elements:
        with tempfile.TemporaryDirectory() as folder:
            sizes: dict[str, dict[str, int]] = {}
            while (
                len(sizes) < SPECS_PER_CALL
                and sum(sum(s.values()) for s in sizes.values()) < elements - count.elements
            ):
                seed += 1
                problem = MAKERS[op](Draw(seed, size=1 + seed % options.size))
                for variant, (recording, context) in enumerate(recordings(problem, dtype, seed)):
                    path = Path(folder, f"{op}-{dtype}-{seed}-{variant}.json")
                    write_spec(path, recording, [context])
                    sizes[str(path)] = {name: x.numel() for name, x in recording.results.items()}
            tally(check(options.tool, folder, "--seed", "0"), sizes, count, options.keep)
    return count


def tally(report: Json, sizes: dict[str, dict[str, int]], count: Count, keep: Path | None) -> None:
    """Tensors whose true value is all zero, and undecidable elements, do not count as checked."""
    count.specs += len(sizes)
    files = [case["file"] for case in report["cases"]]
    for warning in report["warnings"]:
        if warning["kind"] in ("all_zero", "undecidable"):
            held = sizes[files[warning["case"]]]
            held[warning["tensor"]] = max(held[warning["tensor"]] - warning["affected_elements"], 0)
        if warning["kind"] == "undecidable":
            count.undecidable += warning["affected_elements"]
    count.elements += sum(sum(held.values()) for held in sizes.values())
    for failure in report["failures"]:
        path = Path(files[failure["case"]])
        count.alarms.append(
            f"{path.name}: {failure['tensor']}: Error {failure['error']}. {failure['explanation']}"
        )
        if keep:
            shutil.copy(path, keep)
            shutil.copy(path.with_suffix(".safetensors"), keep)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path)
    parser.add_argument("--elements", type=float, default=1e8, help="in all, split evenly")
    parser.add_argument("--size", type=int, default=8, help="the largest scale of shapes")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for the specs that fail")
    parser.add_argument("--ops", nargs="+", default=list(MAKERS))
    options = parser.parse_args()

    cells = [(op, dtype) for op in options.ops for dtype in DTYPES]
    with ProcessPoolExecutor() as pool:
        jobs = [
            pool.submit(measure, op, dtype, int(options.elements / len(cells)), options)
            for op, dtype in cells
        ]
        counts = dict(zip(cells, (job.result() for job in jobs), strict=True))

    print(f"PyTorch {torch.__version__}\n")
    print("| operator | specs | elements decided | undecidable | false alarms |")
    print("|---|--:|--:|--:|--:|")
    for row in [*options.ops, "all"]:
        own = [count for (op, _), count in counts.items() if row in (op, "all")]
        sums = [
            sum(c.specs for c in own),
            sum(c.elements for c in own),
            sum(c.undecidable for c in own),
            sum(len(c.alarms) for c in own),
        ]
        print(f"| {row} | " + " | ".join(f"{n:,}" for n in sums) + " |")
    alarms = [alarm for count in counts.values() for alarm in count.alarms]
    print(*alarms, sep="\n")
    return 1 if alarms else 0


if __name__ == "__main__":
    sys.exit(main())
