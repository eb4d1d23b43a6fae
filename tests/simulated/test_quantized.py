"""A Triton product with four-bit weights, on the simulated device."""

KERNEL = """
import torch, triton, triton.language as tl

@triton.jit
def product(c, a, b, scales, zero_points, n, k, first_shift: tl.constexpr):
    rows, columns = tl.arange(0, 16), tl.program_id(0) * 16 + tl.arange(0, 16)
    total = tl.zeros((16, 16), tl.float32)
    for start in range(0, k, 32):
        depth = start + tl.arange(0, 32)
        pairs = tl.load(b + columns[None, :] * (k // 2) + depth[:, None] // 2)
        codes = (pairs >> ((depth[:, None] % 2 * 4) ^ first_shift)) & 15
        group = columns * (k // 32) + start // 32
        steps = codes.to(tl.float32) - tl.load(zero_points + group)[None, :]
        weights = steps * tl.load(scales + group)[None, :]
        total += tl.dot(tl.load(a + rows[:, None] * k + depth[None, :]), weights.to(tl.float16))
    tl.store(c + rows[:, None] * n + columns[None, :], total)

def run(a, b, b_scale, b_zero_point, first_shift=0):
    c = a.new_empty(16, len(b))
    product[(len(b) // 16,)](c, a, b, b_scale, b_zero_point, len(b), a.shape[1], first_shift)
    return c

def swapped(*inputs):
    return run(*inputs, first_shift=4)
"""


def test_a_dequantising_product_passes_and_swapped_nibbles_are_named(check):
    context = {
        "backend": "python",
        "dtype": "f16",
        "device": "cuda-sim",
        "args": ["a", "b", "b_scale", "b_zero_point"],
    }
    spec = {
        "op": "scaled_matmul",
        "attrs": {"b_format": "uint4", "transpose_b": True},
        "inputs": {"a": [16, 128], "b": [32, 128], "b_scale": [32, 4], "b_zero_point": [32, 4]},
        "contexts": [context | {"call": f"k.py:{name}"} for name in ("run", "swapped")],
    }
    report = check(spec, KERNEL)
    assert report["errors"] == []
    assert {failure["a_context"] for failure in report["failures"]} == {1}
    assert report["failures"][0]["patterns"] == ["swapped_nibbles"]
