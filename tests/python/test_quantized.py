"""Quantised formats against other people's implementations, and as traced definitions."""

import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch
from consistency_check import assert_consistent

sys.path.insert(0, str(Path(__file__).parents[1] / "peers"))
from quantized_cases import READERS, WRITERS

pytestmark = pytest.mark.usefixtures("built_program")
FP8 = torch.float8_e4m3fn


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    "name", [*READERS, *(x for x in WRITERS if x.startswith(("gguf", "torchao mx")))]
)
def test_the_cpu_kernels_give_the_libraries_bits(name, tool, tmp_path):
    case = (READERS | WRITERS)[name](16, 256)
    exact = {"rtol": 0, "atol": 0}
    spec = case.write(tmp_path, case.compute(**case.inputs), f"cpu:{case.dtype}", tolerance=exact)
    done = tool(spec)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("kind", "format_name", "count"),
    [
        (ml_dtypes.float8_e4m3fn, "fp8", 256),
        (ml_dtypes.float8_e5m2, "fp8_e5m2", 256),
        (ml_dtypes.float4_e2m1fn, "mxfp4", 16),
        (ml_dtypes.int4, "int4", 16),
        (ml_dtypes.uint4, "uint4", 16),
    ],
)
def test_every_code_of_ml_dtypes_has_its_value(kind, format_name, count, check, tmp_path):
    codes = (np.arange(256) % count).astype(np.uint8).view(kind)
    is_mx = format_name.startswith("mx")
    scale = np.full(8, 0.25).astype(ml_dtypes.float8_e8m0fnu if is_mx else np.float32)
    np.savez(tmp_path / "run.npz", data=codes, scale=scale, output=codes.astype(np.float32) / 4)
    spec = {
        "op": "dequantize",
        "attrs": {"format": format_name},
        "inputs": {name: {"file": "run.npz"} for name in ("data", "scale")},
        "contexts": [{"backend": "recorded", "dtype": "f32", "file": "run.npz"}, "reference:f32"],
        "tolerance": {"rtol": 0, "atol": 0},
    }
    assert check(spec)["verdict"] == "pass"


def norm_to_fp8(x, weight, largest=lambda y: y.abs().amax(-1, keepdim=True)):
    y = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * weight
    scale = largest(y) / 448
    return (y / scale).clamp(-448, 448).to(FP8), scale


def test_a_fused_norm_and_quantiser_is_judged_code_by_code():
    def fused(x, weight):
        y = torch.nn.functional.rms_norm(x, x.shape[-1:], weight, 1e-6)
        scale = y.abs().amax(-1, keepdim=True) * (1 / 448)
        return (y * scale.reciprocal()).clamp(-448, 448).to(FP8), scale

    def without_abs(x, weight):
        return norm_to_fp8(x, weight, lambda y: y.amax(-1, keepdim=True))

    def truncating(x, weight):
        codes, scale = norm_to_fp8(x, weight)
        y = torch.nn.functional.rms_norm(x, x.shape[-1:], weight, 1e-6) / scale
        rounded_up = codes.float().abs() > y.abs() * 1.001
        return (codes.view(torch.uint8) - rounded_up.byte()).view(FP8), scale

    call = {
        "reference": lambda x, weight: norm_to_fp8(x, weight),
        "inputs": [torch.randn(64, 512), torch.randn(512)],
        "gradients": False,
    }
    report = assert_consistent(fused, **call)
    assert report["cases"][0]["tolerance"] == "derived"
    assert 0.01 < report["cases"][0]["quantization_loss"][0]["relative_error"] < 0.05
    with pytest.raises(AssertionError, match="a wrong maximum"):
        assert_consistent(without_abs, **call)
    with pytest.raises(AssertionError, match="truncation"):
        assert_consistent(truncating, **call)


def test_a_traced_integer_product_is_exact():
    a, b = (torch.randint(-128, 128, shape, dtype=torch.int8) for shape in ((32, 4096), (4096, 16)))
    call = {"reference": lambda a, b: torch._int_mm(a, b), "inputs": [a, b]}
    assert_consistent(lambda a, b: (a.long() @ b.long()).int(), **call)
    with pytest.raises(AssertionError, match="(?s)exceeds tolerance.*defect"):
        assert_consistent(lambda a, b: torch._int_mm(a, b) | 1, **call)


def test_a_traced_scaled_product_lets_a_kernel_dequantise_first():
    def plain(a, b, a_scale, b_scale):
        return torch._scaled_mm(a, b.T, a_scale, b_scale, out_dtype=torch.bfloat16)

    def first(a, b, a_scale, b_scale, depth=256):
        return ((a.float() * a_scale)[:, :depth] @ (b.float() * b_scale)[:, :depth].T).bfloat16()

    inputs = [*(torch.randn(32, 256).to(FP8) for _ in "ab"), torch.tensor(0.3), torch.tensor(1.7)]
    report = assert_consistent(first, reference=plain, inputs=inputs, gradients=False)
    assert report["cases"][0]["tolerance"] == "derived"
    with pytest.raises(AssertionError, match="(?s)exceeds tolerance.*defect"):
        assert_consistent(
            lambda *x: first(*x, 255), reference=plain, inputs=inputs, gradients=False
        )
