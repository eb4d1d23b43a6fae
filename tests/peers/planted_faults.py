"""Plants faults in correct kernels, and counts how many each tolerance catches on one seed."""

import argparse
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import torch
from draw import Draw
from faulty_ops import Kernels
from problem import DTYPES, Json, Problem, Recording, check, record, write_spec
from random_problems import MAKERS

SAMPLERS = ["deform_conv2d", "roi_align", "grid_sample", "spatial_transformer", "interpolate"]
CENTRING = ["var", "layer_norm", "group_norm", "batch_norm"]
CONTRACTING = [
    *("deform_conv2d", "spatial_transformer", "affine_grid", "linear", "matmul", "attention"),
    *("conv2d", "conv_transpose2d"),
]
SUMMING = [
    *dict.fromkeys([*SAMPLERS, *CENTRING, *CONTRACTING]),
    *("rms_norm", "sum", "mean", "logsumexp", "softmax", "log_softmax", "cumsum"),
    *("cross_entropy", "avg_pool2d"),
]
SCATTERING = [*SAMPLERS, "embedding", "gather", "scatter_add", "max_pool2d", "avg_pool2d"]
EVERY = [op for op in MAKERS if op != "graph"]
NARROW = ["f32", "f16", "bf16"]
NO_FAULT = "none (false alarms)"

FAULTS = {
    "last term dropped": (SUMMING, NARROW),
    "16-bit accumulator": (SUMMING, NARROW),
    "last tile dropped": (SUMMING, NARROW),
    "partial sums in 16 bits": (SUMMING, ["f16", "bf16"]),
    "stochastic rounding": (EVERY, ["f16", "bf16"]),
    "fast intrinsics": (["log", "tanh"], ["f32"]),
    "sigmoid through tanh": (["sigmoid", "silu"], ["f32"]),
    "softmax as exp(x - lse) at mean 1000": (["softmax", "log_softmax", "cross_entropy"], ["f32"]),
    "TF32 operands": (CONTRACTING, ["f32"]),
    "eps outside the root": (["rmsprop", "rms_norm", *CENTRING[1:]], NARROW),
    "n - 1 variance": (CENTRING, NARROW),
    "one-pass variance at mean 100": (CENTRING, NARROW),
    "truncating cast": (EVERY, ["f16", "bf16"]),
    "scaled by 1 + 1e-4": (EVERY, ["f32"]),
    "bilinear corner missing": (SAMPLERS, NARROW),
    "lost update": (SCATTERING, NARROW),
    "last elements unwritten": (EVERY, NARROW),
    "all zeros": (EVERY, NARROW),
    "gradient of the wrong sign": ([*EVERY, "graph"], NARROW),
    NO_FAULT: (EVERY, NARROW),
}
"""The operators and dtypes to which each fault applies."""

OWN_INPUTS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "one-pass variance at mean 100": lambda data: data + 100,
    "softmax as exp(x - lse) at mean 1000": lambda data: data + 1000,
    "sigmoid through tanh": lambda data: data * 4,
    "eps outside the root": lambda data: data / 100,
}
"""What is done to the data, so that these faults show."""

NO_STORES = "derived, forbidding `stored_intermediates`"
TOLERANCES = ["derived", NO_STORES, "mxnet", "pytorch"]


def make_problem(op: str, dtype: str, fault: str, seed: int) -> Problem:
    problem = MAKERS[op](Draw(seed, size=2, plain=True))
    narrowed: dict[str, Json] = {
        "grid_sample": {"mode": "bilinear", "padding_mode": "zeros"},
        "avg_pool2d": {"ceil_mode": False, "count_include_pad": True},
        "rmsprop": {"eps_placement": "inside", "steps": 1},
    }
    inputs = dict(problem.inputs)
    if fault in OWN_INPUTS and "data" in inputs:
        inputs["data"] = OWN_INPUTS[fault](inputs["data"])
    attrs = {**problem.attrs, **narrowed.get(op, {})}
    return replace(problem, inputs=inputs, attrs=attrs).stored_as(DTYPES[dtype])


def run_with(fault: str, problem: Problem, dtype: str, seed: int) -> Recording:
    kernels = Kernels(fault, DTYPES[dtype], seed)
    recording = record(problem, kernels.run, torch.float32, seed)
    is_negated = fault == "gradient of the wrong sign"
    results = {
        name: kernels.store(-x if is_negated and name.endswith(".grad") else x)
        for name, x in recording.results.items()
    }
    return replace(recording, results=results)


def count_failures(tool: Path, recordings: dict[int, Recording], dtype: str, tolerance: str) -> int:
    if not recordings:
        return 0
    own = {"dtype": dtype, "forbid": ["stored_intermediates"] * (tolerance == NO_STORES)}
    with tempfile.TemporaryDirectory() as folder:
        for seed, recording in recordings.items():
            contexts: list[Json] = [own, {"backend": "reference", "dtype": "f64"}]
            write_spec(Path(folder, f"{seed}.json"), recording, contexts)
        name = "derived" if tolerance == NO_STORES else tolerance
        report = check(tool, folder, "--seed", "0", "--tolerance", name)
    return sum(case["verdict"] == "fail" for case in report["cases"])


def measure(fault: str, op: str, dtype: str, options: argparse.Namespace) -> Counter[str]:
    """Runs planted, and caught by each tolerance. One that changes no stored value is no fault."""
    torch.set_num_threads(1)
    controls: dict[int, Recording] = {}
    planted: dict[int, Recording] = {}
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        problem = make_problem(op, dtype, fault, seed)
        correct, faulty = (run_with(which, problem, dtype, seed) for which in (NO_FAULT, fault))
        if fault == NO_FAULT or any(
            not x.allclose(faulty.results[name], 0, 0, equal_nan=True)
            for name, x in correct.results.items()
        ):
            controls[seed], planted[seed] = correct, faulty
    counts = Counter(planted=len(planted))
    for tolerance in TOLERANCES:
        counts[tolerance] = count_failures(options.tool, planted, dtype, tolerance)
    if fault == NO_FAULT:
        counts["alarms"] = counts["derived"] + counts[NO_STORES]
    elif fault in OWN_INPUTS or op not in EVERY:
        # NO_FAULT does not run these problems, and a false alarm on one would count as a catch.
        counts["alarms"] = sum(
            count_failures(options.tool, controls, dtype, x) for x in ("derived", NO_STORES)
        )
    return counts


def row(label: str, counts: list[Counter[str]]) -> str:
    total = sum(counts, Counter[str]())
    shares = " | ".join(f"{total[tolerance] / total['planted']:.1%}" for tolerance in TOLERANCES)
    return f"| {label} | {total['planted']:,} | {shares} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path)
    parser.add_argument("--seeds", type=int, default=8, help="for each fault, operator and dtype")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--target", type=float, default=0.97, help="the share to be caught")
    options = parser.parse_args()

    cells = [
        (fault, op, dtype)
        for fault, (ops, dtypes) in FAULTS.items()
        for op in ops
        for dtype in dtypes
    ]
    with ProcessPoolExecutor() as pool:
        jobs = [pool.submit(measure, *cell, options) for cell in cells]
        counts = dict(zip(cells, (job.result() for job in jobs), strict=True))
    faulty = {cell: count for cell, count in counts.items() if cell[0] != NO_FAULT}

    print(f"| fault | runs | {' | '.join(TOLERANCES)} |\n|---|--:|--:|--:|--:|--:|")
    for fault in FAULTS:
        if fault == NO_FAULT:
            print(row("**all faults**", list(faulty.values())))
        print(row(fault, [count for cell, count in counts.items() if cell[0] == fault]))
    print("\nMissed under derived:")
    for cell, count in faulty.items():
        if missed := count["planted"] - count["derived"]:
            print(f"- {', '.join(cell)}: {missed} of {count['planted']}")

    total = sum(faulty.values(), Counter[str]())
    alarmed = [cell for cell, count in counts.items() if count["alarms"]]
    for cell in alarmed:
        print(f"False alarm, with no fault planted, on the problems of: {', '.join(cell)}")
    return 0 if total["derived"] >= options.target * total["planted"] and not alarmed else 1


if __name__ == "__main__":
    sys.exit(main())
