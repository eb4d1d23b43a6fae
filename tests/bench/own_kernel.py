"""What it costs to check a kernel of the user's: the first compile, a cached start, and a call."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from processes import median_seconds

KERNELS = Path(__file__).parents[1] / "kernels"
RELU = {"op": "relu", "inputs": {"data": [16]}, "grad_req": "null"}
CALL = {"call": "relu", "args": ["output", "data", "data.size"]}
ON_CPU = "void relu(float* y, const float* x, int n) { while (n--) y[n] = x[n] < 0 ? 0 : x[n]; }"
SEEDS = 20000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path)
    tool = parser.parse_args().tool
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"CONSISTENCY_CACHE": folder, "CUDACXX": "none"}
        Path(folder, "relu.cpp").write_text(ON_CPU)

        def seconds(context: dict[str, object], runs: int, seeds: int = 1) -> float:
            spec = Path(folder, "spec.json")
            spec.write_text(json.dumps(RELU | {"contexts": [context | {"dtype": "f32"}]}))
            return median_seconds([tool, spec, f"--seeds=0..{seeds}", "--jobs=1"], runs)

        file = str(KERNELS / "elementwise.cu")
        simulated: dict[str, object] = {
            "backend": "source",
            "file": file,
            "device": "cuda-sim",
            **CALL,
        }
        first, cached = seconds(simulated, 1), seconds(simulated, 21)
        built_in = seconds({"backend": "cuda-sim"}, 21)
        on_cpu: dict[str, object] = {"backend": "source", "file": "relu.cpp", **CALL}
        outside, inside = seconds(on_cpu, 3, SEEDS), seconds({"backend": "cpu"}, 3, SEEDS)

    added = (outside - inside) / (2 * SEEDS)  # A seed makes a call in each pass.
    print("| what | time | against the built-in kernel |\n|---|--:|--:|")
    print(f"| a first compile for the simulator, and one seed | {first:.1f} s | |")
    print(f"| one seed, cached | {cached * 1e3:.0f} ms | {cached / built_in:.1f}× |")
    print(
        f"| added to a call by the child process | {added * 1e6:.0f} µs | {outside / inside:.1f}× |"
    )
    return 0 if first < 5 and cached < 0.1 and added < 50e-6 else 1


if __name__ == "__main__":
    sys.exit(main())
