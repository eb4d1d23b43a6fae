"""Hunts in PyTorch functions."""

import json

import pytest
import torch
from consistency_check import assert_consistent
from torch import nn

pytestmark = pytest.mark.usefixtures("built_program")

DOUBLE = """
import torch
def double(data): return data + data
def backward(incoming, data):
    is_transposed = incoming.stride(0) == 1
    return 2 * (incoming.as_strided(data.shape, data.stride()) if is_transposed else incoming)
"""


def test_the_layout_of_an_incoming_gradient_is_varied_and_survives_shrinking(tool, tmp_path):
    context = {
        "backend": "python",
        "dtype": "f32",
        "forward": "k.py:double",
        "backward": "k.py:backward",
    }
    spec = {
        "op": "custom",
        "inputs": {"data": [4, 6]},
        "reference": {"call": "k.py:double"},
        "contexts": [context],
    }
    (tmp_path / "k.py").write_text(DOUBLE)
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    done = tool("hunt", "spec.json", "--skip=values,shapes", "--trials=20", "--format=json")
    finding = json.loads(done.stdout)["cases"][0]["finding"]
    assert finding["rule"] == "fails where output.grad is transposed"

    (tmp_path / "found.json").write_text(json.dumps(finding["spec"]))
    (tmp_path / "small.json").write_text(tool("shrink", "found.json").stdout)
    assert '"layout": "transposed"' in (tmp_path / "small.json").read_text()
    assert tool("small.json").returncode == 1


def test_a_hunt_resizes_real_tensors_and_finds_the_tail():
    def by_fours(x, weight):
        width = x.shape[-1] // 4 * 4
        return x[:, :width] @ weight[:width]

    call = {
        "reference": lambda x, weight: x @ weight,
        "inputs": [torch.randn(8, 16), torch.randn(16)],
    }
    assert_consistent(by_fours, **call)
    with pytest.raises(AssertionError, match=r"x.shape\[1\] is no multiple of 4") as failure:
        assert_consistent(by_fours, **call, hunt=20, spec={"requires": {"layouts": []}})
    assert "hunt=20)" in str(failure.value)


def test_a_module_keeps_its_parameters_shapes_and_a_refusal_is_listed():
    class Picky(nn.Linear):
        def forward(self, x):
            assert x.is_contiguous(), "contiguous only"
            return super().forward(x)

    plain, picky = nn.Linear(6, 3), Picky(6, 3)
    picky.load_state_dict(plain.state_dict())
    report = assert_consistent(picky, reference=plain, inputs=[torch.randn(4, 6)], hunt=4)
    record = report["hunt"]["cases"][0]["hunt"]
    (varied,) = record["tried"][0]["varied"]
    assert varied.startswith("input.shape[0] at ")
    assert "AssertionError: contiguous only" in record["not_supported"][0]["reason"]
