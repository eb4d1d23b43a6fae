"""Judges PyTorch's results, and our own kernels', on random specs under the derived tolerance.

Every other spec gets its inputs from `--edges`. A failure is a false alarm, unless it is one of
PyTorch's known faults.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytorch_ops
import torch
from draw import Draw
from problem import DTYPES, Json, Problem, Recording, check, record, rounded_results, write_spec
from pytorch_faults import known_fault
from random_problems import MAKERS
from safetensors.torch import load_file

ROUNDS_EACH_STEP = {
    *("deform_conv2d", "roi_align", "affine_grid", "grid_sample", "spatial_transformer", "graph"),
    *("rmsprop", "sgd", "adam", "conv2d", "conv_transpose2d", "max_pool2d", "avg_pool2d"),
    *("softmax", "log_softmax", "cross_entropy", "logsumexp", "layer_norm", "batch_norm"),
    *("interpolate", "embedding", "rsqrt", "remainder"),
}
"""PyTorch's 16-bit CPU kernels for these round some steps to 16 bits, and are declared so."""

USES_BF16_INSTRUCTIONS = {
    "conv2d",
    "conv_transpose2d",
    "linear",
    "matmul",
    "attention",
    "gelu",
    "graph",
}
"""Where a processor has them. They flush subnormal numbers to zero."""

PROBLEMS_PER_CALL = 48


@dataclass
class Count:
    figures: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    alarms: list[str] = field(default_factory=list)


def with_edges(problems: dict[int, Problem], tool: Path, folder: Path) -> dict[int, Problem]:
    """The same shapes and attributes, with the inputs that the tool draws under `--edges`."""
    paths = {seed: folder / f"{seed}.edges" for seed in problems}
    for seed, problem in problems.items():
        inputs = {
            name: {"shape": x.shape} | ({"dist": "boolean"} if x.dtype == torch.bool else {})
            for name, x in problem.inputs.items()
        }
        spec = {"inputs": inputs, "contexts": [problem.context(backend="cpu")], "edges": True}
        paths[seed].write_text(json.dumps(problem.definition() | spec | {"seed": seed // 2}))
    subprocess.run([tool.parent / "tests/draw", *paths.values()], check=True)
    return {
        seed: replace(problem, inputs=load_file(f"{paths[seed]}.safetensors"))
        for seed, problem in problems.items()
    }


def recordings(problem: Problem, seed: int) -> Iterator[tuple[Recording, list[Json]]]:
    """PyTorch's kernel for the dtype, and for 16 bits also its f32 kernel with a cast each side."""
    ours = [problem.context(backend=backend) for backend in ("cpu", "cuda-sim")]
    wide = torch.promote_types(problem.storage, torch.float32)
    yield rounded_results(record(problem, pytorch_ops.run, wide, seed)), [problem.context(), *ours]
    if wide == problem.storage:
        return
    if problem.storage == torch.bfloat16 and problem.op in ("deform_conv2d", "roi_align"):
        return  # torchvision has no such kernel.
    context = problem.context()
    if problem.op in ROUNDS_EACH_STEP:
        context["accumulate"] = context["dtype"]
    if problem.storage == torch.bfloat16 and problem.op in USES_BF16_INSTRUCTIONS:
        context["flush_subnormals"] = True
    yield record(problem, pytorch_ops.run, problem.storage, seed), [context]


def measure(op: str, dtype: str, options: argparse.Namespace) -> Count:
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", UserWarning)
    count = Count()
    seeds = range(options.first_seed, options.first_seed + options.problems)
    for start in range(0, len(seeds), PROBLEMS_PER_CALL):
        problems = {
            seed: MAKERS[op](Draw(seed, size=1 + seed // 2 % options.size)).stored_as(DTYPES[dtype])
            for seed in seeds[start : start + PROBLEMS_PER_CALL]
        }
        with tempfile.TemporaryDirectory() as folder:
            odd = {seed: problem for seed, problem in problems.items() if seed % 2}
            problems |= with_edges(odd, options.tool, Path(folder))
            written: dict[str, Recording] = {}
            for seed, problem in problems.items():
                for variant, (recording, contexts) in enumerate(recordings(problem, seed)):
                    path = Path(folder, f"{op}-{dtype}-{seed}-{variant}.json")
                    write_spec(path, recording, contexts)
                    written[str(path)] = recording
            report = check(options.tool, folder, "--seed", "0")
            count.figures["problems"] += len(problems)
            count_elements(report, written, count)
            sort_failures(report, written, count, options.keep)
    return count


def count_elements(report: Json, written: dict[str, Recording], count: Count) -> None:
    """Tensors whose true value is all zero, and undecidable elements, do not count as checked."""
    count.figures["recordings"] += len(written)
    sizes = {
        (index, name): x.numel()
        for index, case in enumerate(report["cases"])
        for name, x in written[case["file"]].results.items()
    }
    for warning in report["warnings"]:
        key = (warning["case"], warning["tensor"])
        if warning["kind"] in ("all_zero", "undecidable") and key in sizes:
            sizes[key] = max(sizes[key] - warning["affected_elements"], 0)
            count.figures[warning["kind"]] += warning["affected_elements"]
    count.figures["decided"] += sum(sizes.values())
    for case in report["cases"]:
        own = [tensor for tensor in case["tensors"] if tensor["context"] == 0]
        has_edges = int(Path(case["file"]).stem.split("-")[2]) % 2
        is_narrow = case["contexts"][0]["accumulate"] in ("f16", "bf16")
        kind = "edges" if has_edges else "plain, 16-bit arithmetic" if is_narrow else "plain"
        count.figures[f"{kind} tensors"] += len(own)
        count.figures[f"{kind} undecided"] += sum(not tensor["decided"] for tensor in own)


def sort_failures(
    report: Json, written: dict[str, Recording], count: Count, keep: Path | None
) -> None:
    faults = set()
    for failure in report["failures"]:
        path = Path(report["cases"][failure["case"]]["file"])
        if failure["a_context"] == 0 and (fault := known_fault(written[str(path)], failure)):
            faults.add((path, fault))
            continue
        count.alarms.append(
            f"{path.name}: ctx {failure['a_context']}: {failure['tensor']}{failure['location']}: "
            f"Error {failure['error']}. {failure['explanation']}"
        )
        if keep:
            shutil.copy(path, keep)
            shutil.copy(path.with_suffix(".safetensors"), keep)
    count.faults.update(fault for _, fault in faults)


def row(label: str, counts: list[Count]) -> str:
    figures = sum((count.figures for count in counts), Counter[str]())
    cells = [figures[key] for key in ("problems", "recordings", "decided", "undecidable")]
    cells += [sum(c.faults.total() for c in counts), sum(len(c.alarms) for c in counts)]
    return f"| {label} | " + " | ".join(f"{cell:,}" for cell in cells) + " |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path)
    parser.add_argument("--problems", type=int, default=96, help="for each operator and dtype")
    parser.add_argument("--size", type=int, default=5, help="the largest scale of shapes")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for the specs that raise false alarms")
    parser.add_argument("--ops", nargs="+", default=list(MAKERS))
    options = parser.parse_args()

    cells = [(op, dtype) for op in options.ops for dtype in DTYPES]
    with ProcessPoolExecutor() as pool:
        jobs = [pool.submit(measure, op, dtype, options) for op, dtype in cells]
        counts = dict(zip(cells, (job.result() for job in jobs), strict=True))

    print(f"PyTorch {torch.__version__}\n")
    print(
        "| operator | specs | recordings | elements decided | undecidable "
        "| PyTorch's faults | false alarms |"
    )
    print("|---" + "|--:" * 6 + "|")
    for op in options.ops:
        print(row(op, [counts[op, dtype] for dtype in DTYPES]))
    print(row("all", list(counts.values())), end="\n\n")
    total = sum((count.figures for count in counts.values()), Counter[str]())
    for kind in ("plain", "plain, 16-bit arithmetic", "edges"):
        undecided, tensors = total[f"{kind} undecided"], total[f"{kind} tensors"]
        print(f"Undecided ({kind}): {undecided:,} of {tensors:,} tensors")
    for fault, specs in sum((c.faults for c in counts.values()), Counter[str]()).most_common():
        print(f"PyTorch's fault in {specs}: {fault}")
    alarms = [alarm for count in counts.values() for alarm in count.alarms]
    print(*alarms, sep="\n")
    return 1 if alarms else 0


if __name__ == "__main__":
    sys.exit(main())
