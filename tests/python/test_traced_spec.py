"""A spec whose reference is traced, under each of the commands."""

import json

import pytest

CODE = """import torch
def plain(x, w):
    weights = (x @ w.T).softmax(-1)
    return weights @ w.flip(0), weights.argmax(-1)
def fast(x, w):
    scores = torch.einsum("ik,jk->ij", x, w)
    return scores.softmax(-1).flip(-1) @ w, scores.argmax(-1)
def short(x, w):
    output, indices = fast(x, w)
    return output * (1 + 0.5 * (torch.arange(x.shape[1]) == 2)), indices
def shifted(x): return (x + 1e3) - 1e3
def causal(q, k, v):
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
"""


def spec_of(call="fast", dtypes=("f32",), **keys):
    return {
        "op": "custom",
        "inputs": {"x": [6, 8], "w": {"shape": [5, 8], "std": 0.4}},
        "reference": {"call": "k.py:plain"},
        "contexts": [
            {"backend": "python", "dtype": dtype, "call": f"k.py:{call}"} for dtype in dtypes
        ],
    } | keys


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"grad_req": {"x": "add", "w": "null"}, "head_grad": "output"},
        {"sizes": {"K": {"min": 2, "max": 9}}, "inputs": {"x": [6, "K"], "w": [5, "K"]}},
    ],
)
def test_each_context_is_judged_by_a_trace_in_its_own_dtype(check, keys):
    report = check(spec_of(dtypes=("f64", "f32", "f16", "bf16"), **keys), CODE, "--seeds=0..3")
    assert (report["verdict"], report["cases"][0]["tolerance"]) == ("pass", "derived")
    assert {"output", "output1", "x.grad"} <= {m["tensor"] for m in report["cases"][0]["margins"]}


def test_a_failure_is_shrunk_and_saved_and_replays_without_the_code(tool, check, tmp_path):
    assert check(spec_of("short"), CODE, "--save=saved")["verdict"] == "fail"
    shrunk = json.loads(tool("shrink", "spec.json").stdout)
    assert shrunk["inputs"]["x"].get(
        "shape", [1, len(shrunk["inputs"]["x"].get("values", [[]])[0])]
    ) == [1, 3]

    (tmp_path / "k.py").unlink()
    replayed = tool("saved", python="no-such-python")
    assert replayed.returncode == 1
    assert "output comes from mm at k.py:4" in replayed.stdout


def test_power_plants_faults_in_the_trace_and_a_sample_is_judged(tool, check):
    report = check(spec_of(inputs={"x": [300, 8], "w": [5, 8]}), CODE, "--sample=100")
    assert report["verdict"] == "pass"
    assert report["cases"][0]["tensors"][0]["judged"] < 200
    done = tool("power", "spec.json", "--seeds=0..1")
    assert done.returncode == 0, done.stderr
    assert "mm at k.py:3" in done.stdout


def test_a_pair_that_differs_by_rounding_is_explained_by_its_line(check):
    spec = spec_of(
        "shifted",
        ("f64", "f32"),
        inputs={"x": [20]},
        reference={"call": "k.py:shifted"},
        tolerance="pytorch",
    )
    (failure, *_) = check(spec, CODE)["failures"]
    assert failure["cause"] in ("cancellation", "amplification")
    assert "at k.py:11" in failure["explanation"]


def test_the_estimate_holds_where_the_true_value_is_zero(check):
    inputs = dict.fromkeys("qkv", (1, 2, 24, 16))
    spec = spec_of(
        "causal",
        ("f32", "bf16"),
        inputs=inputs,
        reference={"call": "k.py:causal"},
        tolerance="estimated",
    )
    report = check(spec, CODE, "--seeds=0..3")
    assert (report["verdict"], report["cases"][0]["tolerance"]) == ("pass", "estimated")


PROBLEM = """import torch
from torch import nn
class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear = nn.Linear(width, width)
    def forward(self, x):
        return self.linear(x).softmax(-1)
batch, width = 1 << 20, 1 << 20
shape = (batch, width)
def get_inputs(): return [torch.rand(*shape)]
def get_init_inputs(): return [width]
"""
SOLUTION = """import torch
from torch import nn
class ModelNew(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.fc = nn.Linear(width, width)
    def forward(self, x):
        powers = (x @ self.fc.weight.T + self.fc.bias).exp()
        return powers / powers[:, SUMMED].sum(-1, keepdim=True)
"""


def test_module_takes_kernelbenchs_files(tool, tmp_path):
    (tmp_path / "problem.py").write_text(PROBLEM)
    (tmp_path / "right.py").write_text(SOLUTION.replace("SUMMED", ":"))
    (tmp_path / "wrong.py").write_text(SOLUTION.replace("SUMMED", ":-1"))
    sizes = ["--set", "batch=4", "--set", "width=300"]

    right = tool("module", "problem.py", "right.py", *sizes, "--backward")
    assert right.returncode == 0, right.stdout + right.stderr
    assert "linear.weight.grad" in right.stdout
    wrong = tool("module", "problem.py", "wrong.py", *sizes)
    assert wrong.returncode == 1
    assert "module problem.py wrong.py --set=batch=4 --set=width=300 --seed 0" in wrong.stdout

    mistake = tool("module", "problem.py", "right.py", "--set", "bacth=4")
    assert mistake.returncode == 2
    assert 'has no "bacth". It has batch, shape, width.' in mistake.stderr


def test_shards_of_different_modules_are_not_merged(tool, tmp_path):
    solution = SOLUTION.replace("SUMMED", ":")
    files = {"problem.py": PROBLEM, "solution.py": solution}

    def run_shard(index, edited=None):
        for name, text in files.items():
            (tmp_path / name).write_text(text + ("# Edited.\n" if name == edited else ""))
        options = ["--set=batch=2", "--set=width=8", "--seeds=0..2", f"--shard={index}/2"]
        done = tool("module", *files, *options, f"--report={index}.json")
        assert done.returncode == 0, done.stderr

    run_shard(0)
    for edited, code in (None, 0), ("problem.py", 2), ("solution.py", 2):
        run_shard(1, edited)
        assert tool("merge", "0.json", "1.json").returncode == code, edited


def test_later_contexts_are_fitted_to_a_reference_that_cannot_be_traced(check):
    code = CODE + "def untraced(x, w): return torch.fft.fft(x @ w.T).real, x * 2\n"
    spec = spec_of("untraced", ("f64", "f32"), reference={"call": "k.py:untraced"})
    (case,) = check(spec, code)["cases"]
    assert (case["verdict"], case["tolerance"]) == ("pass", "estimated")
    assert [context.get("missing", []) for context in case["contexts"]] == [[], []]
