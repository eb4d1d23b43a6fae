"""Triton kernels and extensions on the simulated device. These need PyPI's PyTorch,
which is built for CUDA."""

import sys
from pathlib import Path

import pytest
import torch
from consistency_check import assert_consistent

BUNDLE = Path(__file__).parents[2] / "cuda/bundle"
pytestmark = pytest.mark.usefixtures("built_program")

KERNELS = """
import torch, triton, triton.language as tl

@triton.autotune([triton.Config({}, num_warps=w) for w in (1, 4)], key=["n"], restore_value=["x"])
@triton.jit
def double_in_place(x, n, overrun: tl.constexpr):
    i = tl.arange(0, 32)
    tl.store(x + i, 2 * tl.load(x + i, i < n + overrun), i < n)

@triton.jit
def rotate_in_place(x):
    i = tl.arange(0, 256)
    tl.store(x + i, tl.load(x + (i + 128) % 256))

@triton.jit
def double_both(x, y):
    i = tl.arange(0, 32)
    first, second = tl.load(x + tl.arange(0, 128)), tl.load(y + i)
    tl.store(x + tl.arange(0, 128), 2 * first)
    tl.store(y + i, 2 * second)

def double_parts(x):
    y = x.clone()
    double_both[(1,)](y, y[128:])
    return y

def double(x, overrun=0):
    y = x.clone()
    double_in_place[(1,)](y, len(y), overrun)
    return y
"""


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    (tmp_path / "kernels.py").write_text(KERNELS)
    monkeypatch.syspath_prepend(tmp_path)
    sys.modules.pop("kernels", None)


def call(name, *arguments):
    return lambda x: getattr(__import__("kernels"), name)(x, *arguments)


def test_a_triton_product_passes_in_each_dtype_and_tf32_is_only_reported(tool, check):
    done = tool(BUNDLE / "triton_product.json")
    assert done.returncode == 0, done.stdout + done.stderr
    context = {
        "backend": "python",
        "dtype": "f32",
        "device": "cuda-sim",
        "call": f"{BUNDLE}/triton_product.py:product",
    }
    report = check(
        {
            "op": "matmul",
            "inputs": {"a": [64, 64], "b": [64, 64]},
            "grad_req": "null",
            "contexts": [context],
        }
    )
    assert report["failures"][0]["patterns"] == ["tf32"]
    (note,) = report["cases"][0]["contexts"][0]["observed"]
    assert note.startswith("ran TF32 products, at triton_product.py:")


@pytest.mark.usefixtures("kernels")
def test_an_autotuned_kernel_is_guarded_and_its_idle_threads_do_not_race():
    keys = {
        "reference": lambda x: 2 * x,
        "inputs": [torch.randn(30)],
        "device": "cuda-sim",
        "gradients": False,
    }
    assert_consistent(call("double"), **keys)
    assert_consistent(call("double_parts"), **keys | {"inputs": [torch.randn(160)]})
    with pytest.raises(
        AssertionError, match=r"reads x\[30\] at kernels.py:8, but x has 30 elements"
    ):
        assert_consistent(call("double", 1), **keys)


@pytest.mark.usefixtures("kernels")
def test_simulate_guards_a_test_suite(tool, tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import torch, kernels\n"
        "def test_right(): assert kernels.double(torch.ones(5, device='cuda')).sum() == 10\n"
        "def test_racy(): kernels.rotate_in_place[(1,)](torch.randn(256, device='cuda'))\n"
    )
    done = tool("simulate", "--", sys.executable, "-m", "pytest", "-v")
    assert "test_right PASSED" in done.stdout
    assert done.returncode == 1
    assert "(data_race): in rotate_in_place" in done.stderr


def test_pytorchs_own_operators_run_forward_and_backward():
    nn = torch.nn
    model = nn.Sequential(
        nn.Conv2d(2, 4, 3),
        nn.BatchNorm2d(4),
        nn.GELU(),
        nn.Flatten(),
        nn.Linear(16, 3),
        nn.LogSoftmax(-1),
    )
    report = assert_consistent(
        model, reference=model, inputs=[torch.randn(5, 2, 4, 4)], device="cuda-sim", seeds=0
    )
    assert "on cuda-sim" in report["cases"][0]["contexts"][0]["detail"]
    assert "0.weight.grad" in {tensor["tensor"] for tensor in report["cases"][0]["tensors"]}


def test_the_torch_context_runs_on_the_simulated_device(check):
    context = {"backend": "torch", "dtype": "f32", "device": "cuda-sim"}
    report = check({"op": "softmax", "inputs": {"data": [3, 20]}, "contexts": [context]})
    assert (report["failures"], report["errors"]) == ([], [])
    assert "on cuda-sim" in report["cases"][0]["contexts"][0]["detail"]


def test_the_interpreter_is_warned_of(check, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    context = {"backend": "python", "dtype": "f32", "call": f"{BUNDLE}/triton_product.py:product"}
    report = check(
        {
            "op": "matmul",
            "inputs": {"a": [8, 8], "b": [8, 8]},
            "grad_req": "null",
            "contexts": [context],
        }
    )
    assert "TRITON_INTERPRET" in report["cases"][0]["contexts"][0]["observed"][0]


PROBLEM = """import torch
class Model(torch.nn.Module):
    def forward(self, x): return x.relu()
width = 128
def get_inputs(): return [torch.randn(width)]
def get_init_inputs(): return []
"""
SOLUTION = '''import torch
from torch.utils.cpp_extension import load_inline
load_inline("relu", "", """#include <ATen/ops/zeros_like.h>
#include <torch/library.h>
__global__ void rectify(const float* x, float* y) {
  const int i = blockIdx.x * 64 + threadIdx.x;
  y[i] = fmaxf(x[i], 0);
}
at::Tensor relu(at::Tensor x) {
  at::Tensor y = at::zeros_like(x);
  rectify<<<(x.numel() + 63) / 64, 64>>>(x.data_ptr<float>(), y.data_ptr<float>());
  return y;
}
TORCH_LIBRARY(own, library) { library.def("relu", relu); }""",
            is_python_module=False, no_implicit_headers=True)
class ModelNew(torch.nn.Module):
    def forward(self, x): return torch.ops.own.relu(x)
'''


def test_an_extension_is_built_and_guarded(tool, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path / "built"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    (tmp_path / "problem.py").write_text(PROBLEM)
    (tmp_path / "solution.py").write_text(SOLUTION)
    right = tool("module", "problem.py", "solution.py", "--device=cuda-sim")
    assert right.returncode == 0, right.stdout + right.stderr
    wrong = tool("module", "problem.py", "solution.py", "--device=cuda-sim", "--set=width=100")
    assert wrong.returncode == 1
    assert "in rectify, thread 36 of block 1 reads x[100] at cuda.cu:5" in wrong.stdout
