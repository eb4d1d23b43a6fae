"""Measures the test of whole tensors, and the smallest error that a pass claims to see."""

import argparse
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytorch_ops
import torch
from deep_graphs import GRAPHS
from draw import Draw
from problem import DTYPES, Json, Recording, Tensors, check, record, rounded_results, write_spec
from random_problems import MAKERS
from torch import Tensor

FAULTS: dict[str, Callable[[Tensor], Tensor]] = {
    "wrong sign": lambda x: -x,
    "zeros": torch.zeros_like,
    "20% too small": lambda x: 0.8 * x,
    "a quarter lost": lambda x: x * (torch.arange(x.numel()) % 4 > 0).reshape(x.shape),
}
"""Each is planted in every result and gradient."""

LEAST_CAUGHT = 0.9
"""Of each fault, over all the graphs."""

MULTIPLES = (0.25, 0.5, 1, 2)


def judged(tool: Path, recording: Recording, changed: Tensors | None = None) -> Json:
    """The report on the recording, with some of its results replaced."""
    results = {n: (changed or {}).get(n, x).to(x.dtype) for n, x in recording.results.items()}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "spec.json")
        write_spec(path, replace(recording, results=results), [recording.problem.context()])
        return check(tool, path, "--seed", "0", "--jobs", "1")


def failed_tensors(report: Json) -> set[str]:
    return {failure["tensor"] for failure in report["failures"]}


def count_claims(tool: Path, recording: Recording, report: Json, counts: Counter[str]) -> None:
    """A tensor that fails as it is would count as caught at any multiple, and is left out."""
    claims = {
        tensor["tensor"]: float(tensor["smallest_error"])
        for tensor in report["cases"][0]["tensors"]
        if float(tensor["smallest_error"]) < 1 and tensor["tensor"] not in failed_tensors(report)
    }
    counts["claims"] += len(claims)
    for multiple in MULTIPLES:
        scaled = {n: recording.results[n].double() * (1 + multiple * e) for n, e in claims.items()}
        counts[f"{multiple}×"] += len(failed_tensors(judged(tool, recording, scaled)) & set(claims))


def measure_graph(name: str, dtype: str, seed: int, tool: Path) -> Counter[str]:
    """On PyTorch's eager kernels, which store each node's result, or on its f32 ones."""
    torch.set_num_threads(1)
    problem = GRAPHS[name](Draw(seed, size=1)).stored_as(DTYPES[dtype])
    compute = problem.storage if seed % 4 else torch.float32
    recording = rounded_results(record(problem, pytorch_ops.run, compute, seed))
    report = judged(tool, recording)
    tensors = report["cases"][0]["tensors"]
    counts = Counter(tensors=len(tensors), alarms=len(failed_tensors(report)))
    counts["undecided"] = sum(not tensor["decided"] for tensor in tensors)
    for failure in report["failures"]:
        print(f"{name}, {dtype}, seed {seed}: {failure['explanation']}", file=sys.stderr)
    if seed % 8 < 2:
        nonzero = {n for n, x in recording.results.items() if x.count_nonzero() > 0}
        counts["planted"] = len(nonzero)
        for fault, change in FAULTS.items():
            faulty = judged(tool, recording, {n: change(x) for n, x in recording.results.items()})
            counts[fault] = len(failed_tensors(faulty) & nonzero)
        count_claims(tool, recording, report, counts)
    return counts


def measure_operator(op: str, dtype: str, seed: int, tool: Path) -> Counter[str]:
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", UserWarning)
    problem = MAKERS[op](Draw(seed, size=2)).stored_as(DTYPES[dtype])
    recording = rounded_results(record(problem, pytorch_ops.run, torch.float32, seed))
    counts: Counter[str] = Counter()
    count_claims(tool, recording, judged(tool, recording), counts)
    return counts


def shares(counts: Counter[str], keys: list[str], of: str) -> str:
    return " | ".join(f"{counts[key] / counts[of]:.1%}" for key in keys)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path)
    parser.add_argument("--seeds", type=int, default=64, help="for each graph and dtype")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)

    with ProcessPoolExecutor() as pool:
        graph_jobs = {
            name: [
                pool.submit(measure_graph, name, dtype, seed, options.tool)
                for dtype in ("f16", "bf16")
                for seed in seeds
            ]
            for name in GRAPHS
        }
        operator_jobs = [
            pool.submit(measure_operator, op, dtype, seed, options.tool)
            for op in MAKERS
            for dtype in ("f32", "f16", "bf16")
            for seed in seeds[::8]
        ]
        graphs = {
            name: sum((job.result() for job in jobs), Counter[str]())
            for name, jobs in graph_jobs.items()
        }
        operators = sum((job.result() for job in operator_jobs), Counter[str]())

    print(f"| graph | tensors | false alarms | undecided | {' | '.join(FAULTS)} |")
    print("|---" + "|--:" * (3 + len(FAULTS)) + "|")
    for name, counts in graphs.items():
        figures = " | ".join(f"{counts[key]:,}" for key in ("tensors", "alarms", "undecided"))
        print(f"| {name} | {figures} | {shares(counts, list(FAULTS), 'planted')} |")

    all_graphs = sum(graphs.values(), Counter[str]())
    multiples = [f"{multiple}×" for multiple in MULTIPLES]
    print(f"\n| | tensors | {' | '.join(multiples)} |\n|---" + "|--:" * (1 + len(multiples)) + "|")
    for label, counts in (("each operator", operators), ("the graphs", all_graphs)):
        print(f"| {label} | {counts['claims']:,} | {shares(counts, multiples, 'claims')} |")
    catches = all(all_graphs[fault] >= LEAST_CAUGHT * all_graphs["planted"] for fault in FAULTS)
    return 0 if catches and not all_graphs["alarms"] else 1


if __name__ == "__main__":
    sys.exit(main())
