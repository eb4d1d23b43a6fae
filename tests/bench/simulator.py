"""How fast the PTX engine is, with its checks on. The peer is the translation for g++,
on the same kernel: this program's, or with --release an earlier one's."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TRITON = Path(__file__).parents[2] / "cuda/bundle/triton_product.py"
NAIVE = """
#include <chrono>
#include <cstdio>
#include <dlfcn.h>
__global__ void naive(const float* a, const float* b, float* c, int n) {
  const int row = blockIdx.y * 16 + threadIdx.y, column = blockIdx.x * 16 + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}
void product(const float* a, const float* b, float* c, int n) {
  const auto count = reinterpret_cast<unsigned long (*)()>(
      dlsym(RTLD_DEFAULT, "consistency_sim_instructions"));
  const auto start = std::chrono::steady_clock::now();
  naive<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(a, b, c, n);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  static bool has_said = false;
  if (count && !has_said) std::fprintf(stderr, "rate %f\\n", count() / taken.count());
  has_said = true;
}
"""


def run(tool: Path, spec: Path, seeds: int, compiler: str) -> tuple[float, str]:
    environment = os.environ | {"CUDACXX": compiler, "CONSISTENCY_PYTHON": sys.executable}
    start = time.perf_counter()
    done = subprocess.run(
        [tool, spec, f"--seeds=0..{seeds}", "--jobs=1"],
        env=environment,
        capture_output=True,
        text=True,
        check=True,
    )
    return time.perf_counter() - start, done.stderr


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path)
    parser.add_argument("--release", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "naive.cu").write_text(NAIVE)

        def seconds_a_seed(
            size: int, context: dict[str, object], compiler: str = "", tool: Path = options.tool
        ) -> tuple[float, str]:
            """Beyond the first, which compiles and starts the worker."""
            spec = Path(folder, "spec.json")
            inputs = {"a": [size, size], "b": [size, size]}
            spec.write_text(
                json.dumps(
                    {
                        "op": "matmul",
                        "inputs": inputs,
                        "grad_req": "null",
                        "contexts": [context | {"device": "cuda-sim"}],
                    }
                )
            )
            _, (one, _), (four, said) = (run(tool, spec, seeds, compiler) for seeds in (1, 1, 4))
            if four <= one:
                raise RuntimeError(f"four seeds took {four:.2f} s, and one took {one:.2f} s")
            return (four - one) / 3, said

        source: dict[str, object] = {
            "backend": "source",
            "dtype": "f32",
            "file": "naive.cu",
            "call": "product",
            "args": ["a", "b", "output", "a.shape[0]"],
        }
        translated, _ = seconds_a_seed(256, source, "none", options.release or options.tool)
        engine, said = seconds_a_seed(256, source)
        triton, _ = seconds_a_seed(
            512, {"backend": "python", "dtype": "f16", "call": f"{TRITON}:product"}
        )

    print("| a seed of | seconds | against the first |\n|---|--:|--:|")
    for name, seconds in [
        ("a naive 256³ f32 product, translated", translated),
        ("the same as PTX", engine),
        ("a 512³ f16 Triton product", triton),
    ]:
        print(f"| {name} | {seconds:.2f} | {translated / seconds:.1f}× as quick |")
    millions = float(said.split()[-1]) / 1e6
    print(f"The naive product runs {millions:.1f} million warp-instructions a second.")
    return 0 if translated >= 10 * engine and triton < translated else 1


if __name__ == "__main__":
    sys.exit(main())
