"""The estimate behind --max-memory, against the peak that the kernel reports."""

import json
import re
import subprocess
from pathlib import Path

import pytest

TOOL = Path(__file__).parents[2] / "build/consistency-check"
PROGRAM_MIB = 30
FAILING = {"contexts": ["cpu:f64", "cpu:f32"], "tolerance": {"rtol": 0, "atol": 0}}
POOLING = {"kernel_size": 5, "stride": 1}
LAYERS = [
    {"op": "linear", "inputs": {"data": "x", "weight": "w"}, "output": "code"},
    {"op": "tanh", "inputs": {"data": "code"}, "output": "y"},
]


@pytest.mark.parametrize(
    "comparison", [{"contexts": ["cpu:f32"]}, {"contexts": ["cpu:f16"]}, FAILING], ids=str
)
@pytest.mark.parametrize(
    "problem",
    [
        {"op": "tanh", "inputs": {"data": [2_000_000]}},
        {"op": "sum", "attrs": {"dim": 1}, "inputs": {"data": [2000, 2000]}},
        {"op": "softmax", "inputs": {"data": [1_000_000]}},
        {"op": "conv2d", "inputs": {"data": [1, 1, 300, 300], "weight": [1, 1, 7, 7]}},
        {"op": "avg_pool2d", "attrs": POOLING, "inputs": {"data": [1, 1, 500, 500]}},
        {"graph": LAYERS, "inputs": {"x": [125_000, 4], "w": [4, 4]}},
    ],
    ids=lambda problem: problem.get("op", "graph"),
)
def test_the_estimate_covers_the_peak(tool, tmp_path, problem, comparison):
    spec = tmp_path / "spec.json"
    spec.write_text(json.dumps(problem | comparison))
    estimate = float(re.search(r"about ([\d.]+) MiB", tool(spec, "--max-memory=1").stderr)[1])

    # Through GNU time, since a child of this process would start from this one's peak.
    timed = ["time", "--quiet", "--format=%M", TOOL, spec, "--seed=0"]
    timed.append(f"--max-memory={estimate + 1}M")
    done = subprocess.run(timed, capture_output=True, check=False)
    assert done.returncode == (1 if comparison is FAILING else 0)
    peak = int(done.stderr) / 1024
    assert peak - PROGRAM_MIB <= estimate <= 6 * peak
